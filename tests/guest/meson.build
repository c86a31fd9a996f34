suites += {'page': {
  'sources': files('test_outcome.c', 'test_selector.c', 'test_spec_trust.c',
                   '../../vmm/session/page/outcome.c'),
  'dependencies': [protocol],
}}
