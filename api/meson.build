program_sources += files('log.c')
