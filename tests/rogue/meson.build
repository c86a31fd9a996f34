# None of the project's own flags suits a kernel.
custom_target('rogue', output: 'rogue', build_by_default: true,
  input: files('cpu.c', 'driver.c', 'link.c', 'main.c', 'rings.c', 'start.S'),
  depend_files: files('rogue.h'),
  command: [cc.cmd_array(), '-std=gnu11', '-D_GNU_SOURCE', '-O1', '-Wall', '-Wextra', '-Werror',
    '-ffreestanding', '-fno-pie', '-fno-stack-protector', '-mgeneral-regs-only', '-mno-red-zone',
    '-I', meson.project_source_root(), '-nostdlib', '-static', '-T', files('rogue.ld'),
    '-Wl,--build-id=none,--no-warn-rwx-segments', '-o', '@OUTPUT@', '@INPUT@'])
