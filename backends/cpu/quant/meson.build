lib_sources += files(
  'average.c',
  'conv.c',
  'conv_transpose.c',
  'convert.c',
  'depthwise.c',
  'depthwise_weights.c',
  'dynamic_range.c',
  'family.c',
  'image.c',
  'map.c',
  'matmul.c',
  'matmul_integer.c',
  'packing.c',
  'product.c',
  'quant.c',
  'resize.c',
  'table.c',
  'winograd.c',
  'winograd_weights.c',
)
cpu_kernels += {
  'sources': files('depthwise_kernels.c', 'product_kernels.c'),
  'levels': cpu_all_levels,
}
cpu_kernels += {
  'sources': files('blend_kernels.c', 'map_kernels.c', 'tail_kernels.c', 'winograd_kernels.c'),
  'levels': cpu_simd_levels,
}
