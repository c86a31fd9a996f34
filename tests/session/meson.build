subdir('audit')

suites += {'session': {'sources': files('claim.c', 'rpc.c', 'sealing.c'),
  'dependencies': [session, sealing]}}
