protocol_sources += files('page_messages.c', 'selector.c', 'spec_trust.c')
