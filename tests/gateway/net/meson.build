suites += {'net': {'sources': files('filter.c', 'outbox.c', 'sandbox.c'), 'dependencies': [net]}}
