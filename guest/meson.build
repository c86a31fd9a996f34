subdir('init')
subdir('page')
