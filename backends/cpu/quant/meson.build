lib_sources += files('family.c')
