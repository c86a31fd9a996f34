# The programs' own objects, linked once more with a clock that a test moves.
foreach name : ['carrel', 'carrel-gateway']
  executable(name, 'stopped_clock.c', objects: built[name].extract_all_objects(recursive: false),
    dependencies: programs[name]['dependencies'],
    link_args: '-Wl,--wrap=clock_gettime,--wrap=poll,--wrap=__poll_chk,--wrap=epoll_wait')
endforeach
