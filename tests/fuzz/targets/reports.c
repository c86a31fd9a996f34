/* What a hostile carrel-net or carrel-gateway reports, a piece each. The audit log must verify, and
 * hold nothing but this session's records of its network.
 *
 * Covers: host/supervisor/network/events.c host/audit/audit.c */
#include <fcntl.h>
#include <string.h>

#include "host/audit/timeline.h"
#include "host/supervisor/events.h"
#include "host/supervisor/network/state.h"
#include "tests/fuzz/fuzz.h"

#define TENANT "t"
#define SESSION "s"

static int folder;

void fuzz_set_up(void)
{
    folder = open(scratch_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

WRAPS(events_emit);
void WRAP(events_emit)(UNUSED const struct tree *tree, UNUSED const struct session *session,
                       UNUSED const char *event, UNUSED json_t *details)
{
}

/* A denial is padded to its size, unless `kind` says to send it as it is. */
static void report(struct session *session, uint8_t kind, struct input piece)
{
    struct net_denial denial = {0};
    struct message message = {.type = kind == 'c' ? NET_COUNTED : NET_DENIED};
    if (kind == 'g') {
        AUTO_JSON json_t *event = json_parse(piece.data, piece.length, &(struct error){0});
        events_from_gateway(session, event);
        return;
    }
    memcpy(&denial, piece.data, MIN(piece.length, sizeof(denial)));
    message.data = kind == 'd' ? (const void *)&denial : piece.data;
    message.length = kind == 'd' ? sizeof(denial) : piece.length;
    message.id = ~denial.address.s_addr;
    events_from_card(session, &message);
}

static void check_record(UNUSED void *context, UNUSED const char *id,
                         const struct audit_entry *entry)
{
    CHECK(entry && !entry->fault);
    const char *event = json_text_at(entry->record, "event", "");
    CHECK(strncmp(event, "egress.", strlen("egress.")) == 0 ||
          strcmp(event, "credential.used") == 0 || strcmp(event, "denials.counted") == 0);
    CHECK(strcmp(json_text_at(entry->record, "session", ""), SESSION) == 0);
    CHECK(strcmp(json_text_at(entry->record, "tenant", ""), TENANT) == 0);
}

void fuzz_one(struct input input)
{
    struct error err;
    struct tree tree = {.loop = loop_new(&err)};
    struct network_session network = {0};
    struct session session = {.tree = &tree, .id = SESSION, .network = &network};
    session.audit = audit_open(folder, TENANT, SESSION, &err);
    CHECK(session.audit);
    audit_set_limit(session.audit, take_number(&input, 2));
    events_start(&session);
    while (input.length > 0) {
        uint8_t kind = take_byte(&input);
        report(&session, kind, take_piece(&input));
    }
    events_end(&session);
    CHECK(audit_record(session.audit, "egress.last", NULL, &err) == 0);
    audit_close(session.audit);
    struct audit_timeline timeline = {folder, TENANT, SESSION, true, check_record, NULL};
    CHECK(audit_timeline_read(&timeline, &err) == 0 && unlinkat(folder, SESSION ".jsonl", 0) == 0);
    loop_free(tree.loop);
}
