counts_secrets = declare_dependency(link_args: '-Wl,--wrap=scrubber_add')
suites += {'gateway': {'dependencies': [gateway, counts_secrets], 'sources': files(
  'address.c',
  'bundle.c',
  'cookie_jar.c',
  'http_reader.c',
  'override.c',
  'rate.c',
  'rules.c',
  'sandbox.c',
  'scrubber.c',
  'sigv4.c',
  'spec.c',
  'swap.c',
  'totp.c',
  'websocket.c',
)}}

suites += {'resolver': {
  'sources': files('resolver.c'),
  'dependencies': [gateway, declare_dependency(link_args: '-Wl,--wrap=res_nquery,--wrap=pthread_cond_wait')],
}}
