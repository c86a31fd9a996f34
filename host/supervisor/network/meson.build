supervisor_sources += files(
  'calls.c',
  'card.c',
  'codes.c',
  'events.c',
  'gateway.c',
  'key.c',
  'network.c',
  'secrets.c',
  'spare_cas.c',
  'trust.c',
)
