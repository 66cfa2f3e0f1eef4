# The flags of each instruction-set level. Everything else is built for the baseline.
cpu_level_flags = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  avx2_flags = ['-mavx2', '-mfma', '-mf16c']
  avx512_flags = avx2_flags + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  cpu_level_flags += {
    'avx2': avx2_flags,
    'avx_vnni': avx2_flags + ['-mavxvnni'],
    'avx512': avx512_flags,
    'avx512_vnni': avx512_flags + ['-mavx512vnni'],
  }
elif host_machine.cpu_family() == 'aarch64'
  cpu_level_flags += {
    'neon': [],
    'dotprod': ['-march=armv8.2-a+dotprod'],
    'i8mm': ['-march=armv8.2-a+dotprod+i8mm'],
  }
endif

# A family adds its graph-side code to lib_sources, and its kernels like this:
#   cpu_kernels += {'sources': files('gemm.c'), 'levels': cpu_simd_levels}
# Levels of another architecture are ignored.
cpu_simd_levels = ['portable', 'avx2', 'avx512', 'neon']
cpu_all_levels = cpu_simd_levels + ['avx_vnni', 'avx512_vnni', 'dotprod', 'i8mm']
cpu_kernels = [{'sources': files('activate.c'), 'levels': cpu_all_levels}]

lib_sources += files('backend.c', 'cpu.c', 'detect.c')
subdir('float')
subdir('quant')
subdir('vector')

# The tests build these again, for the levels that they emulate.
cpu_level_builds = {}
foreach level, flags : cpu_level_flags
  sources = []
  foreach kernels : cpu_kernels
    if level in kernels['levels']
      sources += kernels['sources']
    endif
  endforeach
  args = [
    '-ffp-contract=fast',
    '-DTERN_LEVEL_' + level.to_upper(),
    '-DTERN_LEVEL_SUFFIX=' + level,
    '-DTERN_LEVEL_NAME="@0@"'.format(level),
  ]
  if sources.length() > 0
    cpu_level_builds += {level: {'sources': sources, 'args': args}}
    lib_parts += static_library(
      'cpu_' + level,
      sources,
      c_args: args + flags,
      include_directories: includes,
      pic: true,
    )
  endif
endforeach
