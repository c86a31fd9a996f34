protocol_sources += files('spec_qmodel.c')
