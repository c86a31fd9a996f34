# The part of vmm/arm64/ that any host can run. Its names clash with those of vmm/x86/.
arm64_needs = [snapshot, devices, boot_parts]
arm64_portable = declare_dependency(dependencies: arm64_needs,
  link_with: static_library('arm64', arm64_portable_sources, dependencies: arm64_needs))

suites += {'arm64': {
  'sources': files('test_board.c', 'test_device_tree.c', 'test_loader.c'),
  'dependencies': [arm64_portable],
}}
