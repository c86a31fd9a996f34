suites += {'proxy': {'dependencies': [proxy], 'sources': files(
  'address.c',
  'cookie_jar.c',
  'http_reader.c',
  'rules.c',
  'sandbox.c',
  'scrubber.c',
  'session.c',
  'sigv4.c',
  'spec.c',
  'swap.c',
  'websocket.c',
)}}
