/* The logs of a session and of one fork. Each piece of the input is a line as it stands, a line
 * that is given its right hash, or the details of a true record. A log of true records must verify,
 * and must not once any byte of a line has changed.
 *
 * Covers: host/audit/reader.c host/audit/record.c host/audit/timeline.c host/audit/tail.c */
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "host/audit/tail.h"
#include "host/audit/timeline.h"
#include "tests/fuzz/fuzz.h"

#define TENANT "t"

struct log {
    const char *session, *file;
    struct buffer text;
    struct record_link link;
    bool forged;
};

static int folder;

void fuzz_set_up(void)
{
    folder = open(scratch_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void add_record(struct log *log, struct input piece)
{
    struct error err;
    AUTO_JSON json_t *details = json_parse(piece.data, piece.length, &err);
    struct record_heading heading = {TENANT, log->session, "fork", piece.length * 1000};
    size_t start = log->text.length;
    record_encode(&log->text, &heading, details, &log->link);
    for (size_t i = start; i < log->text.length - 1; i++)
        CHECK(log->text.data[i] >= ' ' && log->text.data[i] <= '~');
    CHECK(log->text.length - start <= RECORD_MAX_LINE);
}

static void add_line(struct log *log, uint8_t kind, struct input piece)
{
    if (kind == 'r') {
        add_record(log, piece);
        return;
    }
    log->forged = true;
    buffer_append(&log->text, piece.data, piece.length);
    if (kind == 'h') {
        record_hash(piece.data, piece.length, log->link.hash);
        buffer_format(&log->text, ",\"hash\":\"%s\"}\n", log->link.hash);
    }
}

static void store(const struct log *log)
{
    unlinkat(folder, log->file, 0);
    AUTO_CLOSE int fd = openat(folder, log->file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    CHECK(fd >= 0 && fd_write_all(fd, log->text.data, log->text.length) == 0);
}

static bool verifies(const struct log *log)
{
    struct error err;
    struct audit_summary summary;
    store(log);
    if (audit_verify(folder, TENANT, log->session, log->link.hash, &summary, &err) == 0)
        return true;
    check_error(&err);
    return false;
}

static void visit(UNUSED void *context, const char *session, const struct audit_entry *entry)
{
    CHECK(!strchr(session, '/'));
    CHECK(!entry || entry->fault || json_is_object(entry->record));
}

void fuzz_one(struct input input)
{
    struct error err;
    struct log logs[] = {{"a", "a.jsonl", .link = record_origin()},
                         {"b", "b.jsonl", .link = record_origin()}};
    size_t place = take_number(&input, 2);
    uint8_t flip = take_byte(&input);
    while (input.length > 0) {
        uint8_t kind = take_byte(&input);
        add_line(&logs[kind < 'a'], kind | ('a' - 'A'), take_piece(&input));
    }
    for (struct log *log = logs; log < logs + COUNT_OF(logs); log++) {
        bool is_true = !log->forged && log->text.length > 0;
        CHECK(verifies(log) || !is_true);
        if (is_true && flip) {
            log->text.data[place % log->text.length] ^= flip;
            CHECK(!verifies(log));
        }
        buffer_free(&log->text);
    }
    if (audit_timeline_read(&(struct audit_timeline){folder, TENANT, "a", true, visit, NULL}, &err))
        check_error(&err);
    int64_t offset = flip & 1 ? AUDIT_TAIL_LATEST : (int64_t)place;
    AUTO_JSON json_t *records = audit_tail(folder, "a", &offset, &err);
    CHECK(records && offset >= 0);
}
