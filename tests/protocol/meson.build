suites += {'protocol': {
  'sources': files('archive.c', 'document.c', 'spec.c'),
  'dependencies': protocol,
}}
