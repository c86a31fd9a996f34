arch_filter_rules = files('filter_rules.c')
arch_sources = files(
  'acpi.c',
  'aml.c',
  'baseline.c',
  'board.c',
  'boot.c',
  'clocks.c',
  'cpu_state.c',
  'cpuid.c',
  'device_tree.c',
  'features.c',
  'irqchip.c',
  'loader.c',
  'machine.c',
  'msr.c',
  'probe.c',
  'running.c',
)
