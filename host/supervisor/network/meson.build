supervisor_sources += files(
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
