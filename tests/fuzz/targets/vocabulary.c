/* A vocabulary's file, and then places and texts to match against it and a fixed one. Whatever is
 * shown must be shown again when the supervisor checks it, and the fixed list lets no "q" through.
 *
 * Covers: host/spec/vocabulary/ host/spec/mask_rule.c */
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "host/spec/vocabulary/vocabulary.h"
#include "tests/fuzz/fuzz.h"

static const char fixed[] =
    "{\"version\": 1, \"phrases\": [[\"Save\", \"form.a button#b\"]], \"anywhere\": [\"{date}\", "
    "\"{number} of {number}\", \"Delete {masked}\", \"{masked} wrote {masked} on {date}\"]}";

static struct vocabulary *read_bytes(const void *data, size_t length)
{
    struct error err;
    AUTO_CLOSE int fd = memfd_create("vocabulary", 0);
    CHECK(fd_write_all(fd, data, length) == 0);
    return vocabulary_read(fd, "fuzz", &err);
}

static void try_text(struct vocabulary *list, const char *place, const char *text, bool is_fixed)
{
    struct phrase_match match = {0};
    struct phrase_match again = {0};
    if (vocabulary_match(&(struct phrase_query){&list, 1, text, place}, &match) && is_fixed) {
        const char *shown = buffer_text(&match.text);
        CHECK(!strchr(shown, 'q'));
        CHECK(vocabulary_match(&(struct phrase_query){&list, 1, shown, NULL}, &again));
    }
    buffer_free(&match.text);
    buffer_free(&again.text);
}

void fuzz_one(struct input input)
{
    struct input file = take_piece(&input);
    struct vocabulary *given = read_bytes(file.data, file.length);
    struct vocabulary *own = read_bytes(fixed, strlen(fixed));
    while (input.length > 0) {
        AUTO_FREE char *place = input_text(take_piece(&input));
        AUTO_FREE char *text = input_text(take_piece(&input));
        try_text(own, place, text, true);
        if (given)
            try_text(given, place, text, false);
    }
    vocabulary_free(given);
    vocabulary_free(own);
}
