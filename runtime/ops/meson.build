lib_sources += files(
  'elements.c',
  'functions.c',
  'requant.c',
)
