program_sources += files('flags.c')
