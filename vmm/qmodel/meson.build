builtin = declare_dependency(dependencies: protocol,
  link_with: static_library('builtin', dependencies: protocol, sources: [
    'builtin/amounts.c',
    'builtin/builtin.c',
    'builtin/counts.c',
    'builtin/dates.c',
    'builtin/numbers.c',
    'builtin/phrases.c',
    'builtin/tokens.c',
  ]))

qmodel_sandbox = files('sandbox.c')

programs += {'carrel-qmodel': {
  'sources': files('anthropic.c', 'endpoint.c', 'http.c', 'main.c', 'openai.c', 'prompt.c') +
    qmodel_sandbox,
  'dependencies': [builtin, dependency('libcurl', version: '>=7.87')],
  'static': false,
}}
