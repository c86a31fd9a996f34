suites += {'snapshot': {
  'sources': files('fixture.c', 'test_capture.c', 'test_disk.c', 'test_export.c',
                   'test_format.c', 'test_full_disk.c', 'test_refusal.c', 'test_state.c'),
  'dependencies': [snapshot, declare_dependency(link_args: '-Wl,--wrap=pwrite64',
    compile_args: '-DPINNED="@0@"'.format(meson.current_source_dir() / 'format-1'))],
}}

if static
  executable('witness', 'witness.c', dependencies: [base, threads], pie: false,
    link_args: ['-static', '-s'])
endif
