websocket_needs = [http, wslay, dependency('libcrypto')]
websocket = declare_dependency(dependencies: websocket_needs,
  link_with: static_library('websocket', 'handshake.c', 'helper.c', 'relay.c',
    dependencies: websocket_needs))
