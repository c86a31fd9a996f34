suites += {'protocol': {
  'sources': files('archive.c', 'ceiling.c', 'document.c', 'spec.c'),
  'dependencies': protocol,
}}
