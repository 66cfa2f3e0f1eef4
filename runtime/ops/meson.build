lib_sources += files(
  'elements.c',
  'functions.c',
  'requant.c',
)
lib_sources += files('bitcast.c', 'detection.c')
