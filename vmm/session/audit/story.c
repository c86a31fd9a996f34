#include "vmm/session/audit/story.h"

#include <string.h>
#include <sys/queue.h>

#include "base/alloc.h"
#include "vmm/session/audit/audit.h"

/* A log that is being read, and its next entry. */
struct strand {
    char *session;
    struct audit_reader *reader;
    struct audit_entry entry;
    TAILQ_ENTRY(strand) link;
};

struct telling {
    const struct audit_story *story;
    TAILQ_HEAD(, strand) strands;
    json_t *seen; /* the sessions, as keys */
};

static void drop_strand(struct telling *telling, struct strand *strand)
{
    TAILQ_REMOVE(&telling->strands, strand, link);
    audit_reader_close(strand->reader);
    free(strand->session);
    free(strand);
}

static int advance(struct telling *telling, struct strand *strand, struct error *err)
{
    int got = audit_reader_next(strand->reader, &strand->entry, err);
    if (got == 0)
        drop_strand(telling, strand);
    return got < 0 ? -1 : 0;
}

static int add_strand(struct telling *telling, const char *session, struct error *err)
{
    const struct audit_story *story = telling->story;
    json_object_set_new(telling->seen, session, json_true());
    struct audit_reader *reader = audit_reader_open(story->directory, story->tenant, session, err);
    if (!reader)
        return -1;
    struct strand *strand = NEW(struct strand);
    *strand = (struct strand){.session = alloc_text(session), .reader = reader};
    TAILQ_INSERT_TAIL(&telling->strands, strand, link);
    return advance(telling, strand, err);
}

static int follow_fork(struct telling *telling, const json_t *record, struct error *err)
{
    const char *child = json_text_at(record, "child", NULL);
    if (strcmp(json_text_at(record, "event", ""), AUDIT_EVENT_FORK) != 0 || !child ||
        strchr(child, '/') || json_object_get(telling->seen, child) ||
        add_strand(telling, child, err) == 0)
        return 0;
    if (errno != ENOENT)
        return -1;
    telling->story->visit(telling->story->context, child, NULL);
    return 0;
}

static struct strand *earliest(struct telling *telling)
{
    struct strand *first = TAILQ_FIRST(&telling->strands);
    struct strand *strand;
    TAILQ_FOREACH(strand, &telling->strands, link) {
        if (strcmp(json_text_at(strand->entry.record, "time", ""),
                   json_text_at(first->entry.record, "time", "")) < 0)
            first = strand;
    }
    return first;
}

static int tell(struct telling *telling, struct error *err)
{
    const struct audit_story *story = telling->story;
    struct strand *next;
    while ((next = earliest(telling))) {
        story->visit(story->context, next->session, &next->entry);
        if ((story->with_forks && follow_fork(telling, next->entry.record, err)) ||
            advance(telling, next, err))
            return -1;
    }
    return 0;
}

int audit_story_read(const struct audit_story *story, struct error *err)
{
    AUTO_JSON json_t *seen = json_object();
    struct telling telling = {.story = story, .seen = seen};
    TAILQ_INIT(&telling.strands);
    int result = add_strand(&telling, story->session, err) ? -1 : tell(&telling, err);
    while (!TAILQ_EMPTY(&telling.strands))
        drop_strand(&telling, TAILQ_FIRST(&telling.strands));
    return result;
}
