broker = declare_dependency(dependencies: [protocol, zlib],
  link_with: static_library('broker', 'answer.c', 'decode.c', 'ledger.c',
    dependencies: [protocol, zlib]))
