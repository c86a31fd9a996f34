programs += {'carrel-init': {
  'sources': files('drivers.c', 'jobs.c', 'main.c', 'network.c', 'page_service.c', 'root.c', 'trust.c',
    'wake.c'),
  'dependencies': protocol,
  'static': true,
}}
