suites += {'net': {'sources': files('filter.c', 'sandbox.c'), 'dependencies': [net]}}
