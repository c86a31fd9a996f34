programs += {'carrel-init': {
  'sources': files('account.c', 'browser_root.c', 'drivers.c', 'jobs.c', 'launch.c', 'main.c',
    'name.c', 'network.c', 'page_service.c', 'root.c', 'trust.c', 'upgrade.c', 'wake.c', 'wipe.c'),
  'dependencies': base,
  'static': true,
}}
