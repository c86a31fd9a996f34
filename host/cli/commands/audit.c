/* `carrel audit`. It reads the log's file, so it works whether or not the session still exists. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/socket.h"
#include "host/audit/timeline.h"
#include "host/cli/sessions.h"
#include "host/state/claim.h"

struct reading {
    const struct store *store;
    struct audit_timeline timeline;
    bool as_json;
    json_t *sessions; /* the ids met so far, as keys, in order */
    bool has_fault;
    struct error fault; /* the first */
};

/* Quoted unless it is one plain word, so that no value can pose as another detail. */
static void append_value(struct buffer *line, const json_t *value)
{
    const char *text = json_string_value(value);
    if (text && *text && !text[strcspn(text, " \t\n\"=\\")]) {
        buffer_format(line, "%s", text);
        return;
    }
    AUTO_FREE char *quoted =
        json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    buffer_format(line, "%s", quoted ? quoted : "?");
}

static void print_record(json_t *record)
{
    static const char *const columns[] = {"time", "session", "event"};
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        buffer_format(&line, "%s", i ? "  " : "");
        append_value(&line, json_object_get(record, columns[i]));
    }
    const char *key;
    json_t *value;
    json_object_foreach(record, key, value) {
        if (record_owns_key(key))
            continue;
        buffer_format(&line, " %.*s=", (int)strcspn(key, "\n"), key);
        append_value(&line, value);
    }
    print_text((const char *)line.data, line.length);
}

static void note_fault(struct reading *reading, const char *session,
                       const struct audit_entry *entry)
{
    if (reading->has_fault || (entry && !entry->fault))
        return;
    reading->has_fault = true;
    if (entry)
        error_set(&reading->fault, "audit log of '%s', line %" PRIu64 ": %s", session,
                  entry->line_number, entry->fault);
    else
        error_set(&reading->fault, "the audit log of the fork '%s' is missing", session);
}

static void show_entry(void *context, const char *session, const struct audit_entry *entry)
{
    struct reading *reading = context;
    note_fault(reading, session, entry);
    if (!entry || !entry->record)
        return;
    if (reading->as_json)
        print_text(entry->line, entry->length - (entry->line[entry->length - 1] == '\r'));
    else
        print_record(entry->record);
    putchar('\n');
}

static void collect_session(void *context, const char *session, const struct audit_entry *entry)
{
    struct reading *reading = context;
    note_fault(reading, session, entry);
    json_object_set_new(reading->sessions, session, json_true());
}

/* Why the log ends at its last record. */
enum ending {
    ENDED,
    SUSPENDED,
    RUNNING,
    CRASHED,
    UNEXPLAINED
};

static const struct {
    const char *state, *verdict, *note;
} endings[] = {
    [ENDED] = {"ended", "ok", ""},
    [SUSPENDED] = {"suspended", "ok", "; the session was suspended"},
    [RUNNING] = {"running", "ok so far", "; the session is running"},
    [CRASHED] = {"crashed", "unfinished",
                 "; the session crashed or was killed, and recorded no end"},
};

/* A supervisor removes its socket when it ends, unless it is killed. */
static enum ending ending_by_socket(const struct store *store, const char *session)
{
    AUTO_FREE char *path = store_session_path(store, session, CONTROL_SOCKET);
    AUTO_CLOSE int fd = socket_connect(path, &(struct error){0});
    if (fd >= 0 || errno == EAGAIN)
        return RUNNING;
    return errno == ECONNREFUSED ? CRASHED : UNEXPLAINED;
}

static void print_verdict(const struct reading *reading, const char *session,
                          const struct audit_summary *summary, enum ending ending)
{
    if (reading->as_json) {
        AUTO_JSON json_t *result =
            json_pack("{ss ss sI ss sI ss sb sI}", "session", session, "tenant",
                      reading->timeline.tenant, "records", (json_int_t)summary->head.seq, "head",
                      summary->head.hash, "unfinished_bytes", (json_int_t)summary->unfinished_bytes,
                      "state", endings[ending].state, "counted", summary->counted, "unended_runs",
                      (json_int_t)summary->unended_runs);
        print_json(result);
        return;
    }
    printf("%s: %s, %" PRId64 " records, head %s%s%s%s%s\n", session, endings[ending].verdict,
           summary->head.seq, summary->head.hash,
           summary->unfinished_bytes ? ", then an unfinished line" : "", endings[ending].note,
           ending == CRASHED && !summary->counted
               ? "; it cannot be told whether later records were removed"
               : "",
           summary->unended_runs ? "; an earlier run recorded no end" : "");
}

static int verify_log(const struct reading *reading, const char *session, const char *head,
                      struct error *err)
{
    const struct audit_timeline *timeline = &reading->timeline;
    struct audit_summary summary;
    enum ending ending = ending_by_socket(reading->store, session);
    AUTO_JSON json_t *live =
        ending == RUNNING ? session_describe(reading->store, session, err) : NULL;
    const char *live_head = json_text_at(live, "audit_head", NULL);
    if ((head && live_head &&
         audit_verify(timeline->directory, timeline->tenant, session, live_head, &summary, err)) ||
        audit_verify(timeline->directory, timeline->tenant, session, head ? head : live_head,
                     &summary, err))
        return -1;

    if (summary.ended && !summary.unfinished_bytes)
        ending = summary.suspended ? SUSPENDED : ENDED;
    else if (ending == UNEXPLAINED && summary.counted)
        ending = CRASHED;
    else if (ending == UNEXPLAINED)
        return error_set(
            err,
            "audit log of '%s' has no end after record %" PRId64
            ", and the session is not running: it was cut short, or the session was killed",
            session, summary.head.seq);
    print_verdict(reading, session, &summary, ending);
    return 0;
}

static int verify_logs(const struct reading *reading, const char *head, struct error *err)
{
    const char *session;
    json_t *unused;
    json_object_foreach(reading->sessions, session, unused) {
        bool is_named = strcmp(session, reading->timeline.session) == 0;
        if (verify_log(reading, session, is_named ? head : NULL, err))
            return -1;
    }
    return 0;
}

static int run(struct invocation *call, struct error *err)
{
    const char *session = call->arguments[0];
    const char *head = flag_value(call, "head");
    bool verify = head || flag_given(call, "verify");
    if (name_check("session", session, err))
        return CLI_BAD_USAGE;
    if (head &&
        (strlen(head) != RECORD_HASH_DIGITS || head[strspn(head, "0123456789abcdefABCDEF")]))
        return cli_bad_usage(err, "--head takes a record's hash: 64 hexadecimal digits");

    AUTO_FREE char *path = store_path(&call->store, STORE_AUDIT, NULL);
    AUTO_CLOSE int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return errno == ENOENT ? error_set(err, "tenant '%s' has no audit log of a session '%s'",
                                           call->store.tenant, session)
                               : error_errno(err, "cannot open '%s'", path);
    AUTO_JSON json_t *sessions = json_pack("{sb}", session, true);
    struct reading reading = {.store = &call->store,
                              .timeline = {.directory = directory,
                                           .tenant = call->store.tenant,
                                           .session = session,
                                           .with_forks = flag_given(call, "tree"),
                                           .visit = verify ? collect_session : show_entry,
                                           .context = &reading},
                              .as_json = flag_given(call, "json"),
                              .sessions = sessions};
    fd_raise_limit(); /* a log stays open for each fork that was alive */
    if (audit_timeline_read(&reading.timeline, err))
        return -1;
    if (reading.has_fault)
        return error_set(err, "%s", reading.fault.text);
    return verify ? verify_logs(&reading, head, err) : 0;
}

static const struct flag flags[] = {
    {"tree", NULL, "include every fork of the session, in order of time"},
    {"verify", NULL,
     "check the hash chain and its end, and print its head in place of the records"},
    {"head", "HASH", "verify, and require a record with this hash, kept from earlier"},
    {"json", NULL, "print one JSON object a line"},
    {0},
};

const struct command audit_commands[] = {
    {.name = "audit",
     .usage = "ID",
     .summary = "Show or verify what a session did, even after it has ended",
     .details = "Exits 1 if a record was changed, removed or reordered. With --verify, also if the "
                "log's last records are missing.",
     .flags = flags,
     .min_arguments = 1,
     .max_arguments = 1,
     .run = run},
    {0},
};
