if static
  executable('subject', 'subject.c', dependencies: protocol, pie: false,
    link_args: ['-static', '-s'])
endif
