cli_sources = [
  'arguments.c',
  'client.c',
  'exec.c',
  'guest_command.c',
  'life.c',
  'list.c',
  'main.c',
  'print.c',
  'run.c',
  'metrics.c',
  'sessions.c',
  'spec_file.c',
  'store.c',
  'tenant.c',
]
cli_sources += run_command('sh', '-c', 'cd "$MESON_SOURCE_ROOT/$MESON_SUBDIR"; ls snapshot*.c page*.c ask*.c audit*.c doctor*.c bench*.c || true', check: true).stdout().split()
cli_all = []
foreach source : cli_sources
  cli_all += files(source)
endforeach
foreach group : ['snapshot', 'page', 'ask', 'audit', 'doctor', 'bench']
  if not import('fs').exists(group + '.c')
    cli_all += configure_file(output: group + '_none.c', capture: true,
      command: ['printf', '#include "tools/cli/cli.h"\nconst struct command %s_commands[1];\n', group])
  endif
endforeach

programs += {'carrel': {'sources': cli_all, 'dependencies': [session, broker], 'static': true}}
