/* What the `builtin` answerer takes a question to mean.
 *
 * It depends on the question and the schema alone. So the supervisor works it out as well, and can
 * refuse a question in its own words before any content is read or any bit is charged. */
#pragma once

#include "vmm/protocol/schema/schema.h"

#define INTENT_MAX_WORDS 64
#define INTENT_MAX_WORD 32

enum intent_kind {
    INTENT_PHRASE,
    INTENT_OPTION,
    INTENT_DATE,
    INTENT_PRICE,
    INTENT_RATING,
    INTENT_COUNT,
    INTENT_PERCENT,
    INTENT_NUMBER,
};

struct intent {
    enum intent_kind kind;
    const char *phrase; /* for INTENT_PHRASE; points into the question */
    size_t phrase_length;
    /* The question's first words in lower case, without the phrase. */
    char words[INTENT_MAX_WORDS][INTENT_MAX_WORD];
    size_t word_count;
    size_t subject; /* for INTENT_COUNT: the place of the word after "how many" or "number of" */
};

/* The error says what `builtin` can serve with this schema. */
int intent_read(struct intent *intent, const char *question, const struct schema *schema,
                struct error *err);

/* `list` is words with one space between them. */
bool word_is_among(const char *word, const char *list);
bool intent_mentions(const struct intent *intent, const char *list);
