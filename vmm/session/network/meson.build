session_sources += files(
  'card.c',
  'events.c',
  'gateway.c',
  'key.c',
  'mint.c',
  'part.c',
  'secrets.c',
  'trust.c',
)
