project('carrel', 'c',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized',
                    'b_pie=true'])

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'
is_arm64 = host_machine.cpu_family() == 'aarch64'
if not is_arm64 and host_machine.cpu_family() != 'x86_64'
  error('Carrel runs on x86-64 and arm64, not on ' + host_machine.cpu_family())
endif
# What runs this build's programs during the build: nothing, unless a cross file names it.
emulator = meson.get_external_property('emulator', [])
make_initramfs = [files('guest/make-initramfs'), find_program('strip'), '@OUTPUT@', '@INPUT@']
root = include_directories('.')

add_project_arguments('-D_GNU_SOURCE', '-DCARREL_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wvla', '-Wformat=2', '-Wno-format-nonliteral', '-Wmissing-prototypes',
  '-Wstrict-prototypes', '-fstack-protector-strong', '-fstack-clash-protection',
  '-ffunction-sections', '-fdata-sections', language: 'c')
if is_arm64 # The sanitizers and fuzzers have run this code with x86's signed char.
  add_project_arguments('-fsigned-char', language: 'c')
endif
if sanitized
  add_project_arguments('-fno-sanitize-recover=all', language: 'c')
elif get_option('optimization') != '0'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections', language: 'c')

# What lies on the path to a guest's first reply, and what runs in a guest, loads no library.
# Sanitizers need the dynamic loader.
static = not sanitized
jansson = dependency('jansson', static: static)
seccomp = dependency('libseccomp', static: static)
zlib = dependency('zlib', static: static)
threads = dependency('threads')
libm = declare_dependency(link_args: '-lm')

# The installed folders find each other by relative paths, so the whole can be moved.
programs_folder = get_option('prefix') / get_option('libexecdir') / 'carrel'
scripts_folder = get_option('prefix') / get_option('datadir') / 'carrel'
relative = ['realpath', '--canonicalize-missing', '--no-symlinks', '--relative-to']
scripts_from_programs = run_command(relative, programs_folder, scripts_folder,
  check: true).stdout().strip()
configure_file(output: 'carrel-checkout', command: ['echo', meson.project_source_root()],
  capture: true)

# A custom target's command, which writes its input files as the items of a C array.
bytes_as_initialiser = ['sh', '-c', 'od -An -v -tu1 "$@" | sed "s/[0-9][0-9]*/&,/g"', 'sh', '@INPUT@']

# A folder adds its executables here, so that they are all built side by side in the top folder:
# name: {'sources': files, 'dependencies': list, 'static': bool}
programs = {}

subdir('base')
subdir('snapshot')
subdir('devices')
subdir('vmm')
subdir('guest')
subdir('host')
subdir('tools')

guest_programs = ['carrel-init', 'carrel-page']
built = {}
foreach name, program : programs
  alone = static and program['static']
  built += {name: executable(name, program['sources'], dependencies: program['dependencies'],
    pie: not alone, link_args: alone ? ['-static-pie'] : [],
    install: name not in guest_programs, install_dir: programs_folder)}
endforeach

initramfs = custom_target('initramfs', output: 'initramfs.cpio', build_by_default: true,
  input: [built['carrel-init'], built['carrel-page']], command: make_initramfs,
  install: true, install_dir: programs_folder)

# The same programs as `carrel-init unpack` takes them, for guests that an older Carrel booted.
guest_pack = custom_target('guest-pack', output: 'carrel-guest.pack', build_by_default: true,
  input: initramfs, command: [files('guest/make-pack'), '@OUTPUT@', '@INPUT@', emulator],
  install: true, install_dir: programs_folder)

subdir('tools/package')

# What a session needs, without the tests and the benchmark.
needed = [initramfs, guest_pack]
foreach name, program : built
  needed += program
endforeach
alias_target('programs', needed)

if get_option('tests')
  subdir('tests')
endif
