session_sources += files('cdp.c', 'listener.c', 'visitor.c')

cdp_needs = [proxy, cc.find_library('wslay', has_headers: 'wslay/wslay.h')]
cdp = declare_dependency(dependencies: cdp_needs,
  link_with: static_library('cdp', 'helper/handshake.c', 'helper/relay.c', dependencies: cdp_needs))

programs += {'carrel-cdp': {'sources': files('helper/main.c'), 'dependencies': cdp, 'static': false}}
