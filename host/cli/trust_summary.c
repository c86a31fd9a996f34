#include "host/cli/trust_summary.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "host/spec/vocabulary/vocabulary.h"

#define LISTED_SELECTORS 4

static int describe_file(const char *path, struct buffer *out, size_t *rules, struct error *err)
{
    AUTO_CLOSE int fd = vocabulary_open(path, err);
    struct vocabulary *vocabulary = fd < 0 ? NULL : vocabulary_read(fd, path, err);
    if (!vocabulary)
        return -1;
    struct vocabulary_counts counts = vocabulary_count(vocabulary);
    buffer_format(out, "%zu phrases and %zu images of %s", counts.phrases, counts.images, path);
    if (counts.candidates)
        buffer_format(out, " (not its %zu candidate%s)", counts.candidates,
                      counts.candidates == 1 ? "" : "s");
    *rules += json_array_size(vocabulary_rules(vocabulary));
    vocabulary_free(vocabulary);
    return 0;
}

static void describe_trusted(const json_t *trusted, struct buffer *out)
{
    size_t count = json_array_size(trusted);
    buffer_format(out, "ANY TEXT in ");
    for (size_t i = 0; i < MIN(count, LISTED_SELECTORS); i++)
        buffer_format(out, "%s'%s'", i ? ", " : "", json_string_value(json_array_get(trusted, i)));
    if (count > LISTED_SELECTORS)
        buffer_format(out, " and %zu more", count - LISTED_SELECTORS);
}

static int describe(const struct trust_entry *entry, struct buffer *out, struct error *err)
{
    bool has_free_text = json_array_size(entry->trusted) > 0;
    size_t rules = json_array_size(entry->untrusted);
    buffer_format(out, "%s shows ", entry->origin);
    if (has_free_text)
        describe_trusted(entry->trusted, out);
    for (size_t i = 0; i < entry->vocabulary_count; i++) {
        buffer_format(out, "%s", i || has_free_text ? ", and " : "only ");
        if (strcmp(entry->vocabularies[i], VOCABULARY_COMMON) == 0)
            buffer_format(out, "the common names of controls");
        else if (describe_file(entry->vocabularies[i], out, &rules, err))
            return -1;
    }
    if (!has_free_text && entry->vocabulary_count == 0)
        buffer_format(out, "no text");
    if (rules)
        buffer_format(out, "; %zu untrusted %s", rules, rules == 1 ? "rule" : "rules");
    return 0;
}

int trust_summarise(const struct page_spec *pages, struct buffer *out, struct error *err)
{
    for (size_t i = 0; i < pages->trust_count; i++) {
        AUTO_BUFFER struct buffer line = {0};
        if (describe(&pages->trust[i], &line, err))
            return -1;
        size_t size = 4 * line.length + 1;
        AUTO_FREE char *safe = alloc_zeroed(1, size);
        text_escape(safe, size, buffer_text(&line), line.length);
        buffer_format(out, "%s\n", safe);
    }
    return 0;
}
