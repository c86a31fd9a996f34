fdt = cc.find_library('fdt', static: static)

subdir('arm64')
if not is_arm64
  subdir('x86')
endif

boot_needs = [base, fdt]
boot_parts = declare_dependency(dependencies: boot_needs,
  link_with: static_library('boot_parts', 'boot_file.c', 'fdt_writer.c', dependencies: boot_needs))

filter_program = custom_target('filter_program', output: 'filter_program.inc', capture: true,
  command: executable('filter_rules', 'filter_rules.c', arch_filter_rules, dependencies: base))

kvm_needs = [base, snapshot, devices, boot_parts, threads]
kvm = declare_dependency(dependencies: kvm_needs,
  link_with: static_library('kvm', dependencies: kvm_needs,
    c_args: '-DSANITIZED=@0@'.format(sanitized.to_int()), sources: [
    arch_sources,
    filter_program,
    'disks.c',
    'filter.c',
    'fork_server.c',
    'guest.c',
    'kick.c',
    'kvm_vm.c',
    'machine.c',
    'prefault.c',
    'probe.c',
    'ram.c',
    'server.c',
    'vcpus.c',
  ]))

programs += {'carrel-vmm': {'sources': files('main.c'), 'dependencies': [kvm], 'static': true}}
