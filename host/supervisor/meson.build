supervisor_sources = files(
  'disk_use.c',
  'events.c',
  'module.c',
  'module_list.c',
  'notes.c',
  'session.c',
  'tenancy.c',
  'tree.c',
  'watchdog.c',
)
subdir('life')
subdir('rpc')
subdir('jobs')
subdir('children')
subdir('remote')
subdir('web')
subdir('ask')
subdir('page')
subdir('network')
subdir('cdp')
subdir('person')
subdir('login')

supervisor_needs = [state, broker, digest, page_messages]
supervisor = declare_dependency(dependencies: supervisor_needs,
  link_with: static_library('supervisor', supervisor_sources, dependencies: supervisor_needs))
