cdp = declare_dependency(dependencies: websocket,
  link_with: static_library('cdp', 'service.c', dependencies: websocket))

programs += {'carrel-cdp': {'sources': files('main.c'), 'dependencies': cdp, 'static': false}}
