subdir('audit')
