snapshot = declare_dependency(dependencies: [base, zlib],
  link_with: static_library('snapshot', dependencies: [base, zlib], sources: [
    'state.c',
  ]))
