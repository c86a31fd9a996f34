supervisor_sources += files(
  'ask.c',
  'budget.c',
  'call.c',
  'guest.c',
  'helper.c',
  'ledger_flush.c',
  'model_request.c',
  'question.c',
)
