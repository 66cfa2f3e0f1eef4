lib_sources += files('flatbuffer.c', 'flexbuffer.c')
lib_sources += files('textproto.c')
lib_sources += files('npy.c')
