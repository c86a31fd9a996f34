subdir('audit')

session_sources = files(
  'cgroup.c',
  'children.c',
  'end.c',
  'events.c',
  'exec.c',
  'fork.c',
  'guest.c',
  'idle.c',
  'job.c',
  'job_command.c',
  'job_stream.c',
  'kvm_check.c',
  'methods.c',
  'notes.c',
  'parts.c',
  'request.c',
  'rpc.c',
  'session.c',
  'snapshots.c',
  'start.c',
  'suspend.c',
  'tenancy.c',
  'tree.c',
  'vm.c',
)
session_dependencies = [protocol, snapshot, audit]
subdir('store')
foreach part : ['ask', 'page', 'network']
  if import('fs').exists(part / 'meson.build')
    subdir(part)
  else
    session_sources += configure_file(output: part + '_part.c', capture: true,
      command: ['printf', '#include "vmm/session/core.h"\nconst struct part %s_part;\n', part])
  endif
endforeach

session = declare_dependency(dependencies: session_dependencies,
  link_with: static_library('session', session_sources, dependencies: session_dependencies))
