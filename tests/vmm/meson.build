suites += {'vmm': {
  'sources': files('test_acpi.c', 'test_board.c', 'test_boot.c', 'test_cpuid.c', 'test_filter.c',
    'test_irqchip.c', 'test_loader.c'),
  'dependencies': [kvm],
}}

if static
  executable('ticker', 'ticker.c', include_directories: root, dependencies: threads, pie: false,
    link_args: '-static')
endif
