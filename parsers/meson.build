lib_sources += files('builtin.c')
subdir('common')
subdir('onnx')
subdir('tflite')
