watch_files = []
foreach name : ['index.html', 'style.css', 'main.js', 'connection.js', 'dom.js', 'input.js',
                'outline.js', 'screen.js', 'timeline.js', 'tree.js']
  watch_files += custom_target(input: 'page' / name, output: name + '.inc', capture: true,
    command: bytes_as_initialiser)
endforeach

watch = declare_dependency(dependencies: websocket,
  link_with: static_library('watch', 'files.c', 'service.c', watch_files, dependencies: websocket))

programs += {'carrel-watch': {'sources': files('main.c'), 'dependencies': watch, 'static': false}}
