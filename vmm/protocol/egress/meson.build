protocol_sources += files('credentials.c', 'names.c', 'paths.c', 'rules.c', 'spec_credentials.c',
  'spec_egress.c', 'within.c')
