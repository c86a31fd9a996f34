/* How long this host's kernel takes over the calls that every start and stop makes. */
#pragma once

#include "base/buffer.h"

/* Appends the times to `detail`, with a remedy if one is known. Returns whether all are short. */
bool kvm_times_describe(struct buffer *detail);
