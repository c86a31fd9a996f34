suites += {'qmodel': {
  'sources': files('builtin.c'),
  'dependencies': [builtin, broker, declare_dependency(
    compile_args: '-DCASES="@0@"'.format(meson.current_source_dir() / 'builtin.txt'))],
}}
