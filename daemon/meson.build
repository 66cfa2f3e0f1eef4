program_deps += dependency('jansson')
program_sources += files(
  'bench.c',
  'command.c',
  'describe.c',
  'inspect.c',
  'inspect_print.c',
  'profile.c',
  'run.c',
)
