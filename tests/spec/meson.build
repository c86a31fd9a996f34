suites += {'spec': {
  'sources': files('ceiling.c', 'document.c', 'selector.c', 'spec.c', 'trust.c', 'vocabulary.c'),
  'dependencies': [spec, page_messages],
}}
