#include "host/audit/timeline.h"

#include <string.h>

#include "base/alloc.h"
#include "host/audit/audit.h"
#include "host/audit/prune.h"

/* A log that is being read, and its next entry. */
struct source {
    char *session;
    struct audit_reader *reader;
    struct audit_entry entry;
    const char *time; /* the entry's */
    size_t number;    /* of two at one time, the log that was opened first comes first */
};

struct merge {
    const struct audit_timeline *timeline;
    struct source **heap; /* a binary min-heap, by time */
    size_t count;
    json_t *seen; /* the sessions, as keys */
};

static bool comes_before(const struct source *one, const struct source *other)
{
    int order = strcmp(one->time, other->time);
    return order < 0 || (order == 0 && one->number < other->number);
}

static void heap_push(struct merge *merge, struct source *source)
{
    size_t at = merge->count++;
    for (; at > 0 && comes_before(source, merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = source;
}

static struct source *heap_pop(struct merge *merge)
{
    struct source **heap = merge->heap;
    struct source *first = heap[0];
    struct source *last = heap[--merge->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < merge->count; at = child) {
        child += child + 1 < merge->count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void source_free(struct source *source)
{
    audit_reader_close(source->reader);
    free(source->session);
    free(source);
}

/* Takes `source`: reads its next entry and puts it on the heap, or frees it at its end. */
static int advance(struct merge *merge, struct source *source, struct error *err)
{
    int got = audit_reader_next(source->reader, &source->entry, err);
    if (got <= 0) {
        source_free(source);
        return got;
    }
    source->time = json_text_at(source->entry.record, "time", "");
    heap_push(merge, source);
    return 0;
}

static int add_source(struct merge *merge, const char *session, struct error *err)
{
    const struct audit_timeline *timeline = merge->timeline;
    json_object_set_new(merge->seen, session, json_true());
    struct audit_reader *reader =
        audit_reader_open(timeline->directory, timeline->tenant, session, err);
    if (!reader)
        return -1;
    size_t number = json_object_size(merge->seen);
    struct source *source = NEW(struct source);
    *source = (struct source){.session = alloc_text(session), .reader = reader, .number = number};
    merge->heap = alloc_resize(merge->heap, number, sizeof(struct source *));
    return advance(merge, source, err);
}

static int follow_fork(struct merge *merge, const json_t *record, struct error *err)
{
    const char *child = json_text_at(record, "child", NULL);
    if (strcmp(json_text_at(record, "event", ""), AUDIT_EVENT_FORK) != 0 || !child ||
        strchr(child, '/') || json_object_get(merge->seen, child) ||
        add_source(merge, child, err) == 0)
        return 0;
    if (errno != ENOENT)
        return -1;
    if (!audit_may_be_pruned(merge->timeline->directory, json_text_at(record, "time", "")))
        merge->timeline->visit(merge->timeline->context, child, NULL);
    return 0;
}

static int visit_in_order(struct merge *merge, struct error *err)
{
    const struct audit_timeline *timeline = merge->timeline;
    while (merge->count > 0) {
        struct source *next = heap_pop(merge);
        timeline->visit(timeline->context, next->session, &next->entry);
        if (timeline->with_forks && follow_fork(merge, next->entry.record, err)) {
            source_free(next);
            return -1;
        }
        if (advance(merge, next, err))
            return -1;
    }
    return 0;
}

int audit_timeline_read(const struct audit_timeline *timeline, struct error *err)
{
    AUTO_JSON json_t *seen = json_object();
    struct merge merge = {.timeline = timeline, .seen = seen};
    int result = add_source(&merge, timeline->session, err) ? -1 : visit_in_order(&merge, err);
    while (merge.count > 0)
        source_free(heap_pop(&merge));
    free(merge.heap);
    return result;
}
