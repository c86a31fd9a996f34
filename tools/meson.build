subdir('cli')
subdir('bench')
