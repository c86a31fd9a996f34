protocol_sources = files('archive.c', 'ceiling.c', 'document.c', 'fields.c', 'json.c', 'names.c',
  'place.c', 'spec.c')
subdir('schema')
subdir('egress')
subdir('page')

protocol = declare_dependency(dependencies: [base, jansson, libm],
  link_with: static_library('protocol', protocol_sources, dependencies: [base, jansson]))
