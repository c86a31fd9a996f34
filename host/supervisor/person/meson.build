supervisor_sources += files(
  'handoff.c',
  'person.c',
  'screen.c',
  'show.c',
  'status.c',
  'takeover.c',
  'viewers.c',
)
