subdir('net')
subdir('proxy')
