# The command's own objects, linked once more so that a test sees each move of a session's life.
executable('carrel', 'traced_life.c', objects: built['carrel'].extract_all_objects(recursive: false),
  dependencies: programs['carrel']['dependencies'],
  link_args: '-Wl,--wrap=life_next,--wrap=idle_arm,--wrap=proc_file_write')
