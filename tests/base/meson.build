suites += {'base': {
  'sources': files('channel.c', 'file.c', 'guest_memory.c', 'loop.c', 'process.c', 'progress.c',
    'text.c', 'units.c'),
  'dependencies': base,
}}
