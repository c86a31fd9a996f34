# These read hostile bytes or only compute, and are built on any host for the tests.
arm64_portable_sources = files('board.c', 'device_tree.c', 'loader.c')

if is_arm64
  arch_filter_rules = files('filter_rules.c')
  arch_sources = arm64_portable_sources + files(
    'boot.c',
    'cpu_state.c',
    'gic.c',
    'machine.c',
    'probe.c',
    'running.c',
  )
endif
