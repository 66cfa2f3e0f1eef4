lib_sources += files('textproto.c')
