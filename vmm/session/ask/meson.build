# This part and the page's call each other, so they are built together.
if import('fs').exists('../page/meson.build')
  session_sources += files('ask.c', 'budget.c', 'consultation.c', 'guest.c', 'helper.c',
    'inquiry.c', 'question.c')
else
  session_sources += configure_file(output: 'ask_part.c', capture: true,
    command: ['printf', '#include "vmm/session/core.h"\nconst struct part ask_part;\n'])
endif
session_dependencies += [broker]
