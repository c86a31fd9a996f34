# What `meson install` adds to the programs. docs/install.md has the layout.
top = meson.project_source_root()
data_folder = get_option('datadir')
manual_folder = data_folder / 'doc/carrel'

install_symlink('carrel', install_dir: get_option('bindir'),
  pointing_to: run_command(relative, get_option('prefix') / get_option('bindir'),
    programs_folder / 'carrel', check: true).stdout().strip())

# The scripts keep the paths that they have in the checkout. Each folder, and what stays behind.
script_folders = {
  'guest-kernel-config': [],
  'tools/images': [],
  'tools/nomad': ['agents.py', 'cluster', 'local.py', 'sizes', 'sizing.py', 'try_out.py'],
  'tools/python': ['.gitignore', 'build', 'carrel.egg-info', 'carrel/__pycache__',
    'carrel/gym/__pycache__'],
  'tools/rules': [],
  'tools/support': ['arm64-lab-packages', 'checks', 'cross-packages', 'cross-root-packages',
    'cross.py', 'demo', 'gitea_image.py', 'lab', 'packages', 'seaweed.py', 'setup.py',
    'test-packages', 'warm.py'],
}
foreach folder, left : script_folders
  install_subdir(top / folder, install_dir: scripts_folder / folder, strip_directory: true,
    exclude_files: left, exclude_directories: left + ['__pycache__'])
endforeach

install_data(top / 'tools/assets', top / 'tools/image', top / 'tools/kernel', top / 'tools/model',
  install_dir: scripts_folder / 'tools', install_mode: 'rwxr-xr-x')

install_data(top / 'README.md', top / 'COPYING', install_dir: manual_folder)
install_subdir(top / 'docs', install_dir: manual_folder)
install_subdir(top / 'tools/examples', install_dir: manual_folder,
  exclude_directories: '__pycache__')

custom_target('man1', output: 'man1', input: ['manual.py', built['carrel']],
  depend_files: 'carrel.1.in', command: [find_program('python3'), '@INPUT@', '@OUTPUT@', emulator],
  install: true, install_dir: get_option('mandir'))

install_data('completion/carrel.bash', rename: 'carrel',
  install_dir: data_folder / 'bash-completion/completions')
install_data('completion/_carrel', install_dir: data_folder / 'zsh/site-functions')
install_data('completion/carrel.fish', install_dir: data_folder / 'fish/vendor_completions.d')
