supervisor_sources += files(
  'address.c',
  'port.c',
)
