snapshot = declare_dependency(dependencies: [base, zlib],
  link_with: static_library('snapshot', dependencies: [base, zlib], sources: [
    'capture.c',
    'export.c',
    'format.c',
    'import.c',
    'page_reader.c',
    'page_writer.c',
    'pagemap.c',
    'snapshot.c',
    'state.c',
    'verify.c',
    'working_set.c',
  ]))
