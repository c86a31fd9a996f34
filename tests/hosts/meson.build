executable('refuse', 'refuse.c', dependencies: base)
