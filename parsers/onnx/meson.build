protobuf_c = dependency('libprotobuf-c')
onnx_proto = custom_target(
  'onnx_proto',
  input: 'onnx.proto',
  output: ['onnx.pb-c.c', 'onnx.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)

onnx_sources = files(
  'attributes.c',
  'control.c',
  'external.c',
  'format.c',
  'function.c',
  'graph.c',
  'map.c',
  'message.c',
  'message_text.c',
  'nodes.c',
  'operator.c',
  'parser.c',
  'registry.c',
  'scope.c',
  'tensor.c',
  'ops/binary.c',
  'ops/control.c',
  'ops/conv.c',
  'ops/generate.c',
  'ops/index.c',
  'ops/matmul.c',
  'ops/ms_qlinear.c',
  'ops/norm.c',
  'ops/pool.c',
  'ops/qlinear.c',
  'ops/quantize.c',
  'ops/recurrent.c',
  'ops/reduce.c',
  'ops/resize.c',
  'ops/shape.c',
  'ops/signal.c',
  'ops/slice.c',
  'ops/unary.c',
  'ops/window.c',
)

lib_deps += protobuf_c
lib_parts += static_library(
  'onnx',
  onnx_sources,
  onnx_proto,
  # The lines of the operator tables leave their last fields out.
  c_args: '-Wno-missing-field-initializers',
  include_directories: includes,
  dependencies: protobuf_c,
  pic: true,
)
