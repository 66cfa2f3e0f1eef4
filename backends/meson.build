lib_sources += files('builtin.c', 'ref/backend.c')
subdir('cpu')
