session_sources += files(
  'claim.c',
  'collect.c',
  'image.c',
  'images.c',
  'kernel.c',
  'modules.c',
  'origin.c',
  'record.c',
  'snapshots.c',
  'store.c',
  'tenant.c',
  'volume.c',
)
