install_headers('include/tern/tern.h', subdir: 'tern')

lib_sources += files(
  'base/blob.c',
  'base/key.c',
  'base/options.c',
  'base/region.c',
  'base/status.c',
  'base/tensor.c',
  'base/type.c',
  'graph/builder.c',
  'graph/constant.c',
  'graph/graph.c',
  'graph/model.c',
  'graph/reading.c',
  'graph/slots.c',
  'graph/trace.c',
)
subdir('ops')
