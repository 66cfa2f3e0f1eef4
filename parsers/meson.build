subdir('common')
subdir('onnx')
subdir('tflite')
