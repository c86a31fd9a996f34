# The benchmark's floor and its peers are x86-64's.
if static and not is_arm64
  executable('floor', 'floor.c', dependencies: [base, snapshot], pie: false, link_args: '-static-pie')

  # make-initramfs starts the program of this name.
  peer_init = executable('carrel-init', 'peer_init.c', '../../guest/init/network.c',
    '../../guest/init/root.c', dependencies: base, pie: false, link_args: '-static-pie')
  custom_target('peer-initramfs', output: 'peer-initramfs.cpio', input: peer_init,
    build_by_default: true, command: make_initramfs)
endif
