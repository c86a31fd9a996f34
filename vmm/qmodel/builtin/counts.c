/* "How many open tickets?" takes a number only where the text says that it counts open tickets, or
 * says nothing else at all. */
#include <string.h>

#include "vmm/qmodel/builtin/finders.h"
#include "vmm/qmodel/builtin/numbers.h"

#define REACH 3 /* how many words beside a number can say what it counts */

#define FILLER                                                                                    \
    "how many what is are was were the a an of in on at for to by with does do did has have had " \
    "there it its this that these those number total i we you my our your be been can will s "    \
    "and or currently still text page say says show shows shown listed"
#define THINGS "item items unit units piece pieces pcs product products copies people times count"
#define STOCK "stock left available remaining remain remains quantity qty inventory"

/* Equal but for a plural ending, or two ways to speak of stock. */
static bool same_word(const char *one, const char *other)
{
    size_t shared = 0;
    while (one[shared] && one[shared] == other[shared])
        shared++;
    const char *rest = one + shared, *other_rest = other + shared;
    if (shared >= 3 && (!*rest || word_is_among(rest, "s es y ies")) &&
        (!*other_rest || word_is_among(other_rest, "s es y ies")))
        return true;
    return (!*rest && !*other_rest) || (word_is_among(one, STOCK) && word_is_among(other, STOCK));
}

/* The words after a number ("3 open tickets") or, if they say nothing, before ("Open tickets: 3").
 */
struct caption {
    const char *words[REACH];
    int count;
};

static struct caption caption_from(const struct tokens *tokens, int place, int step)
{
    struct caption caption = {0};
    while (caption.count < REACH && token_at(tokens, place)->kind == TOKEN_WORD) {
        caption.words[caption.count++] = token_at(tokens, place)->text;
        if (!token_follows(tokens, step > 0 ? place + 1 : place))
            break;
        place += step;
    }
    return caption;
}

static bool caption_has(const struct caption *caption, const char *word)
{
    for (int i = 0; i < caption->count; i++) {
        if (same_word(caption->words[i], word))
            return true;
    }
    return false;
}

/* How many of the question's words the caption has; 0 if it lacks one that names the subject. */
static int caption_fit(const struct intent *intent, const struct caption *caption)
{
    int fit = 0;
    bool in_subject = false;
    if (caption->count == 1 && word_is_among(caption->words[0], STOCK))
        return intent_mentions(intent, STOCK); /* "2 left" need not say of what */
    for (size_t i = 0; i < intent->word_count; i++) {
        const char *word = intent->words[i];
        bool filler = word_is_among(word, FILLER);
        in_subject = !filler && (in_subject || (i > 0 && i == intent->subject));
        if (!filler && caption_has(caption, word))
            fit++;
        else if (in_subject && i < intent->subject + 2 && !word_is_among(word, THINGS) &&
                 !(i > intent->subject && strstr(word, "ed")))
            return 0;
    }
    return fit;
}

static bool asks_for_no_subject(const struct intent *intent)
{
    for (size_t i = 0; i < intent->word_count; i++) {
        if (!word_is_among(intent->words[i], FILLER " " THINGS))
            return false;
    }
    return true;
}

static int rank_of(const struct search *search, const struct number *number)
{
    const struct tokens *tokens = search->tokens;
    int label = number_label(tokens, number), next = number->end;
    bool has_label = token_is(tokens, number->outer_first - 1, ": = (");
    struct caption after = {0}, before = caption_from(tokens, label, -1);
    if (token_follows(tokens, next))
        after = caption_from(tokens, next, 1);
    /* In "Open: 3 Closed: 7", the word after the 3 is the next one's label. */
    if (has_label && token_is(tokens, next + after.count, ":"))
        after.count = 0;
    /* In "12 reviews 3 questions", the word before the 3 is the last one's caption. */
    if (!has_label &&
        (after.count > 0 || (token_at(tokens, label - before.count)->kind == TOKEN_DIGITS &&
                             token_follows(tokens, label - before.count + 1))))
        before.count = 0;

    int fit = MAX(caption_fit(search->intent, &after), caption_fit(search->intent, &before));
    if (fit > 0)
        return RANK_LABELLED + fit;
    bool any = asks_for_no_subject(search->intent) && !number->spelled;
    return any || number_stands_alone(tokens, number) ? RANK_BARE : 0;
}

void find_count(struct search *search)
{
    const struct tokens *tokens = search->tokens;
    for (struct number number = {0}; number_next(tokens, &number);) {
        if (number.currency || number.in_a_name || token_is(tokens, number.end, "% percent"))
            continue;
        /* "3 of 12 reviews" holds two counts of reviews. */
        bool part =
            token_is(tokens, number.first - 1, "of /") &&
            token_at(tokens, number.first - 2 - token_is(tokens, number.first - 2, "out"))->kind ==
                TOKEN_DIGITS;
        if (token_glued(tokens, number.end) && token_is(tokens, number.end, "+ k m"))
            number.end++;
        bool sure = !number.unclear && !number.inexact && !number.negative && !part &&
                    !(number.lone_separator == '.' && search->schema->type == SCHEMA_FLOAT);
        int rank = rank_of(search, &number);
        if (rank > 0)
            search_note(search, rank, sure ? number_show(&number, BOTH_GROUP, 0).text : NULL);
    }
}
