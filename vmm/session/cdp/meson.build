session_sources += files('cdp.c', 'listener.c', 'visitor.c')

programs += {'carrel-cdp': {
  'sources': files('helper/handshake.c', 'helper/main.c', 'helper/relay.c'),
  'dependencies': [proxy, cc.find_library('wslay', has_headers: 'wslay/wslay.h')],
  'static': false,
}}
