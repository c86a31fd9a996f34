subdir('audit')

suites += {'session': {'sources': files('claim.c', 'modules.c', 'rpc.c', 'sealing.c'),
  'dependencies': [session, sealing]}}
