# Every build compiles it, so that a change which breaks it shows at once. tools/test threads runs it.
executable('threads', 'fake_kvm.c', 'main.c', 'sanitizer.c', dependencies: kvm,
  link_args: '-Wl,--wrap=ioctl,--wrap=syscall,--wrap=pthread_join')
