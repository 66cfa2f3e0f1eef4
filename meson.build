project(
  'tern',
  'c',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=release', 'optimization=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTERN_VERSION="@0@"'.format(meson.project_version()),
  '-fvisibility=hidden',
  '-ffunction-sections',
  '-fdata-sections',
  '-fno-math-errno',
  '-Wshadow',
  '-Wvla',
  '-Wmissing-prototypes',
  '-Wstrict-prototypes',
  language: 'c',
)
if get_option('b_sanitize') == 'none'
  # Nothing unwinds the stack, and the tables are a tenth of the program. -g still describes frames.
  add_project_arguments('-fno-asynchronous-unwind-tables', '-fno-unwind-tables', language: 'c')
endif
add_project_link_arguments('-Wl,--gc-sections', '-Wl,--build-id', language: 'c')
if host_machine.cpu_family() == 'x86_64'
  # The operator tables are mostly pointers, whose relocations this shrinks.
  add_project_link_arguments(cc.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'), language: 'c')
endif
includes = include_directories('.', 'runtime/include')

# libtern. Each folder adds to these lists.
lib_sources = []
lib_parts = [] # Static libraries that need compiler flags of their own.
lib_deps = [dependency('threads'), cc.find_library('m')]
subdir('runtime')
subdir('parsers')
subdir('backends')

# The program and the tests link the archive, which also has the internal functions.
lib_archive = static_library(
  'tern_internal',
  lib_sources,
  link_whole: lib_parts,
  include_directories: includes,
  dependencies: lib_deps,
  pic: true,
)
lib_internal = declare_dependency(
  link_with: lib_archive,
  include_directories: includes,
  dependencies: lib_deps,
)
libtern = shared_library(
  'tern',
  link_whole: lib_archive,
  dependencies: lib_deps,
  version: meson.project_version(),
  soversion: '0',
  install: true,
)
static_library('tern', link_whole: lib_archive, install: true)
# As flags, so that users of the shared library need none of their packages.
static_needs = ['-lprotobuf-c', '-lm', '-ldl', '-pthread']
subdir('runtime/cmake')

# The program, apart from main.
program_sources = []
program_deps = [lib_internal]
subdir('api')
subdir('config')
subdir('daemon')

program_archive = static_library('tern_program', program_sources, dependencies: program_deps)
program_internal = declare_dependency(link_with: program_archive, dependencies: program_deps)
tern = executable('tern', 'daemon/main.c', dependencies: program_internal, install: true)

import('pkgconfig').generate(
  name: 'tern',
  description: 'Runs ONNX, TFLite, TensorFlow and Arm NN models',
  libraries: ['-L${libdir}', '-ltern'],
  libraries_private: static_needs,
)
install_man('docs/tern.1')
# Laid out as in the source tree, so that its links and paths hold.
manual = get_option('datadir') / 'doc/tern'
install_data('README.md', 'CHANGELOG.md', install_dir: manual)
install_subdir('docs', exclude_files: 'tern.1', install_dir: manual)
foreach folder : ['bundled', 'deploy', 'monitoring']
  install_subdir('config' / folder, exclude_files: 'train.py', install_dir: manual / 'config')
endforeach
install_data(
  'config/completion.bash',
  rename: 'tern',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
subdir('systemd')

if get_option('tests')
  subdir('tests')
endif
