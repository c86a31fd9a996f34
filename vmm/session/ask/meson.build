session_sources += files('ask.c', 'budget.c', 'consultation.c', 'guest.c', 'helper.c', 'inquiry.c',
  'question.c')
session_dependencies += [broker]
