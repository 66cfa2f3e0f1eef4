prefix = get_option('prefix')
units = prefix / 'lib/systemd/system'
if get_option('systemd_units') != ''
  units = get_option('systemd_units')
endif

custom_target(
  input: 'tern.service',
  output: 'tern.service',
  command: ['sed', 's|/usr/bin/tern|@0@|'.format(prefix / get_option('bindir') / 'tern'), '@INPUT@'],
  capture: true,
  install: true,
  install_dir: units,
)
install_data('tern.socket', install_dir: units)
install_data('tern.sysusers', rename: 'tern.conf', install_dir: prefix / 'lib/sysusers.d')
install_data('gpu.conf', '../config/tern.json', install_dir: get_option('datadir') / 'tern')
meson.add_install_script('install_settings.sh', files('../config/tern.json'))
