supervisor_sources += files(
  'contents.c',
  'login.c',
  'save.c',
  'transfer.c',
)
