supervisor_sources += files('cdp.c')
