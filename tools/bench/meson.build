if static
  executable('floor', 'floor.c', dependencies: [base, snapshot], pie: false, link_args: '-static')

  # make-initramfs starts the program of this name.
  peer_init = executable('carrel-init', 'peer_init.c', '../../guest/init/network.c',
    '../../guest/init/root.c', dependencies: base, pie: false, link_args: '-static')
  custom_target('peer-initramfs', output: 'peer-initramfs.cpio', input: peer_init,
    build_by_default: true, command: [files('../../guest/make-initramfs'), '@OUTPUT@', '@INPUT@'])
endif
