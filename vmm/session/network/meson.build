session_sources += files(
  'card.c',
  'events.c',
  'gateway.c',
  'keeper.c',
  'key.c',
  'mint.c',
  'part.c',
  'secrets.c',
  'trust.c',
)
