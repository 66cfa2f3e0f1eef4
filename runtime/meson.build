install_headers('include/tern/tern.h', subdir: 'tern')

lib_sources += files(
  'base/blob.c',
  'base/key.c',
  'base/region.c',
  'base/status.c',
  'base/tensor.c',
  'base/type.c',
)
subdir('ops')
