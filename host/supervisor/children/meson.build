supervisor_sources += files(
  'cgroup.c',
  'children.c',
  'console.c',
  'growth.c',
  'guest.c',
  'host_memory.c',
  'keeper.c',
  'kvm_check.c',
  'late_close.c',
  'mint.c',
  'proc_file.c',
  'vm.c',
)
