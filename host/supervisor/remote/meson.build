supervisor_sources += files(
  'bucket.c',
  'bundle.c',
  'keys.c',
  'lease.c',
  'lease_object.c',
  'logins.c',
  'share.c',
  'templates.c',
)
