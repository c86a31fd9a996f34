protocol_sources += files('page_messages.c', 'selector.c', 'selector_file.c', 'spec_trust.c')
