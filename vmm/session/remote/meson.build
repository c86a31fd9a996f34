session_sources += files('bucket.c', 'handover.c', 'head.c', 'luggage.c', 'templates.c')

sealing = declare_dependency(dependencies: [base, zlib, dependency('libcrypto')],
  link_with: static_library('sealing', 'helper/sealing.c',
    dependencies: [base, zlib, dependency('libcrypto')]))

programs += {'carrel-store': {
  'sources': files('helper/main.c', 'helper/purge.c', 'helper/s3.c'),
  'dependencies': [protocol, sealing, dependency('libcurl', version: '>=7.87'), dependency('expat')],
  'static': false,
}}
