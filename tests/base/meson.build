suites += {'base': {
  'sources': files('archive.c', 'channel.c', 'file.c', 'loop.c', 'process.c', 'progress.c',
    'text.c', 'units.c'),
  'dependencies': base,
}}
