#include "vmm/protocol/schema/intent.h"

#include <ctype.h>
#include <string.h>

#define PRICE_WORDS                                                                              \
    "price prices priced cost costs total subtotal amount balance fee fees fare charge charged " \
    "pay paid payment owed due salary rent refund dollars euros pounds cents pence usd eur gbp"
#define RATING_WORDS "rating rated stars star score"
#define OCCURRENCE_WORDS                                                                       \
    "contain contains include includes mention mentions mentioned say says said occur occurs " \
    "appear appears phrase word words string text state states show shows read reads present " \
    "have has there found use uses"
#define NEGATING_WORDS "not no never without lack lacks missing absent omit omits t"
#define POSITION_WORDS "start starts begin begins end ends twice times exactly only before after"
#define ARITHMETIC_WORDS "sum difference combined altogether plus minus twice"
#define LINKING_WORDS "of for with in on at to that which did does do"
#define TALLY_WORDS "words letters characters sentences lines paragraphs vowels digits"

bool word_is_among(const char *word, const char *list)
{
    size_t length = strlen(word);
    while (*list) {
        size_t entry = strcspn(list, " ");
        if (entry == length && memcmp(list, word, length) == 0)
            return true;
        list += entry + (list[entry] == ' ');
    }
    return false;
}

bool intent_mentions(const struct intent *intent, const char *list)
{
    for (size_t i = 0; i < intent->word_count; i++) {
        if (word_is_among(intent->words[i], list))
            return true;
    }
    return false;
}

static bool is_letter(char byte)
{
    return isalnum((unsigned char)byte);
}

static void add_words(struct intent *intent, const char *text, const char *end)
{
    while (text < end && intent->word_count < INTENT_MAX_WORDS) {
        char *word = intent->words[intent->word_count];
        size_t length = 0;
        for (; text < end && is_letter(*text); text++) {
            if (length < INTENT_MAX_WORD - 1)
                word[length++] = (char)tolower((unsigned char)*text);
        }
        if (length > 0)
            intent->word_count++;
        else
            text++;
    }
}

/* The first quoted phrase in `text`, or NULL. A mark inside a word is an apostrophe. */
static const char *find_quoted(const char *text, size_t *length, const char **rest)
{
    static const char *const marks[][2] = {{"\"", "\""}, {"'", "'"}, {"`", "`"}, {"“", "”"},
                                           {"‘", "’"},   {"«", "»"}, {"„", "“"}};
    for (const char *at = text; *at; at++) {
        for (size_t i = 0; i < COUNT_OF(marks) && (at == text || !is_letter(at[-1])); i++) {
            if (strncmp(at, marks[i][0], strlen(marks[i][0])) != 0)
                continue;
            const char *start = at + strlen(marks[i][0]), *end = strstr(start, marks[i][1]);
            while (end && is_letter(end[strlen(marks[i][1])]))
                end = strstr(end + 1, marks[i][1]);
            if (end) {
                *length = (size_t)(end - start);
                *rest = end + strlen(marks[i][1]);
                return start;
            }
        }
    }
    return NULL;
}

static bool read_phrase(struct intent *intent, const char *question)
{
    const char *rest, *ignored;
    size_t length;
    intent->kind = INTENT_PHRASE;
    intent->phrase = find_quoted(question, &intent->phrase_length, &rest);
    if (!intent->phrase || strspn(intent->phrase, " \t\r\n") >= intent->phrase_length ||
        find_quoted(rest, &length, &ignored))
        return false;
    add_words(intent, question, intent->phrase);
    bool is_in = intent->word_count == 1 && strncmp(rest, " in ", strlen(" in ")) == 0;
    add_words(intent, rest, rest + strlen(rest));
    if (intent_mentions(intent, NEGATING_WORDS " " POSITION_WORDS))
        return false;
    return intent->word_count == 0 || is_in || intent_mentions(intent, OCCURRENCE_WORDS);
}

/* The place after the two words, or 0. */
static size_t after_pair(const struct intent *intent, const char *firsts, const char *second)
{
    for (size_t i = 1; i < intent->word_count; i++) {
        if (word_is_among(intent->words[i - 1], firsts) && strcmp(intent->words[i], second) == 0)
            return i + 1;
    }
    return 0;
}

static bool read_how_many(struct intent *intent)
{
    const char *subject =
        intent->subject < intent->word_count ? intent->words[intent->subject] : "";
    if (word_is_among(subject, "stars"))
        intent->kind = INTENT_RATING;
    else if (word_is_among(subject, "dollars euros cents pence"))
        intent->kind = INTENT_PRICE;
    else if (word_is_among(subject, "percent"))
        intent->kind = INTENT_PERCENT;
    else
        intent->kind = INTENT_COUNT;
    return !word_is_among(subject, TALLY_WORDS);
}

static bool read_cue(struct intent *intent, size_t place)
{
    static const struct {
        const char *words;
        enum intent_kind kind;
    } cues[] = {
        {"count quantity qty stock", INTENT_COUNT},
        {"percent percentage", INTENT_PERCENT},
        {RATING_WORDS, INTENT_RATING},
        {PRICE_WORDS, INTENT_PRICE},
    };
    for (size_t i = 0; i < COUNT_OF(cues); i++) {
        intent->kind = cues[i].kind;
        if (word_is_among(intent->words[place], cues[i].words))
            return true;
    }
    return false;
}

/* What is asked for is the last noun of the opening phrase, which ends at `head_end`: "the stock
 * price", "the price of the five star hotel". Failing that, it is the first one after. */
static bool read_cues(struct intent *intent, size_t head_end)
{
    for (size_t place = head_end; place-- > 0;) {
        if (read_cue(intent, place))
            return true;
    }
    for (size_t place = head_end; place < intent->word_count; place++) {
        if (read_cue(intent, place))
            return true;
    }
    intent->kind = INTENT_NUMBER;
    return intent_mentions(intent, "number value figure integer");
}

static bool read_number(struct intent *intent)
{
    if (intent_mentions(intent, ARITHMETIC_WORDS))
        return false;
    size_t head_end = 0;
    while (head_end < intent->word_count && !word_is_among(intent->words[head_end], LINKING_WORDS))
        head_end++;
    intent->subject = after_pair(intent, "how", "many");
    if (!intent->subject && after_pair(intent, "number count quantity", "of") == head_end + 1)
        intent->subject = head_end + 1;
    if (intent->subject)
        return read_how_many(intent);
    if (read_cues(intent, head_end))
        return true;
    /* "How much is it?" asks for a price; "how much does she like it?" does not. */
    size_t next = after_pair(intent, "how", "much");
    intent->kind = INTENT_PRICE;
    return next && (next == intent->word_count ||
                    word_is_among(intent->words[next], "is are was were for money"));
}

int intent_read(struct intent *intent, const char *question, const struct schema *schema,
                struct error *err)
{
    *intent = (struct intent){0};
    if (schema->type == SCHEMA_BOOL) {
        if (read_phrase(intent, question))
            return 0;
        return error_set(err, "the builtin answerer gives a bool only for whether one quoted "
                              "phrase occurs, as in: Does it contain \"free shipping\"? For other "
                              "questions, set 'qmodel' in the spec");
    }
    add_words(intent, question, question + strlen(question));
    intent->kind = schema->type == SCHEMA_ENUM ? INTENT_OPTION : INTENT_DATE;
    if (schema->type == SCHEMA_ENUM || schema->type == SCHEMA_DATE || read_number(intent))
        return 0;
    return error_set(err, "the builtin answerer gives a number only for a price, rating, count, "
                          "percentage or lone number that the text states, as in: What is the "
                          "price? For other questions, set 'qmodel' in the spec");
}
