x86_tests = files('test_acpi.c', 'test_board.c', 'test_boot.c', 'test_cpuid.c', 'test_irqchip.c',
  'test_loader.c')
suites += {'vmm': {
  'sources': files('test_filter.c') + (is_arm64 ? [] : x86_tests),
  'dependencies': [kvm],
}}

if static
  executable('ticker', 'ticker.c', include_directories: root, dependencies: threads, pie: false,
    link_args: '-static')
endif
