subdir('audit')

suites += {'session': {'sources': files('claim.c', 'rpc.c'), 'dependencies': session}}
