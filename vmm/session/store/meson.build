session_sources += files('claim.c', 'image.c', 'images.c', 'kernel.c', 'modules.c', 'origin.c',
  'snapshots.c', 'store.c', 'tenant.c', 'volume.c')
