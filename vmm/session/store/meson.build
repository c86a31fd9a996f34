session_sources += files('claim.c', 'image.c', 'origin.c', 'store.c', 'volume.c')
