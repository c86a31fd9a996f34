audit = declare_dependency(dependencies: digest,
  link_with: static_library('audit', 'audit.c', 'prune.c', 'reader.c', 'record.c', 'tail.c',
    'timeline.c', dependencies: digest))
