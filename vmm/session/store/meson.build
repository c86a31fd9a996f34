session_sources += files('claim.c', 'image.c', 'origin.c', 'snapshots.c', 'store.c', 'tenant.c',
  'volume.c')
