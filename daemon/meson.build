program_deps += dependency('jansson')
program_sources += files(
  'bench.c',
  'command.c',
  'describe.c',
  'inspect.c',
  'inspect_print.c',
  'photos.c',
  'profile.c',
  'run.c',
)

# tern serve.
program_deps += [dependency('jansson'), dependency('libsystemd'), dependency('libuv')]
program_sources += files(
  'listen.c',
  'metrics.c',
  'notify.c',
  'repository/answers.c',
  'repository/catalog.c',
  'repository/detections.c',
  'repository/folder.c',
  'repository/instance.c',
  'repository/layout.c',
  'repository/loader.c',
  'repository/plan.c',
  'repository/repository.c',
  'repository/room.c',
  'repository/scope.c',
  'repository/served.c',
  'repository/trial.c',
  'repository/waiters.c',
  'repository/watch.c',
  'reserves.c',
  'schedule/batch_choice.c',
  'schedule/batch_costs.c',
  'schedule/queue.c',
  'schedule/runner.c',
  'schedule/scheduler.c',
  'serve.c',
  'service.c',
  'setup.c',
  'tallies.c',
)
