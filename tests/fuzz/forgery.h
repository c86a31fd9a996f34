/* The parts of a snapshot as an input gives them, with the checksums that a forger would. */
#pragma once

#include "snapshot/format.h"
#include "tests/fuzz/fuzz.h"

struct forgery {
    struct snapshot_header header;
    struct input note, state, runs;
};

struct forgery forgery_take(struct input *input);
/* Fills `page`, and returns its entry. */
struct index_entry forgery_take_page(struct input *input, uint8_t page[SNAPSHOT_PAGE_SIZE]);
/* Appends the machine state `saved`, with one change that the input gives in each section. */
void forgery_take_state(struct input *input, const struct buffer *saved, struct buffer *out);
