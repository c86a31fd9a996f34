#include "host/audit/audit.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"
#include "host/audit/timeline.h"

#define LOG "job.jsonl"

struct fixture {
    char path[32];
    int directory;
    struct audit *audit;
    struct audit_summary summary;
    struct error err;
};

static void reopen(struct fixture *f)
{
    audit_close(f->audit);
    f->audit = audit_open(f->directory, "acme", "job", &f->err);
    cr_assert_not_null(f->audit, "%s", f->err.text);
}

static struct fixture start(int records)
{
    struct fixture f = {.path = "/tmp/carrel-audit-XXXXXX"};
    f.directory = open(mkdtemp(f.path), O_RDONLY | O_DIRECTORY);
    reopen(&f);
    for (int i = 0; i < records; i++)
        cr_assert_eq(audit_record(f.audit, "exec", json_pack("{s:i}", "job", i), &f.err), 0);
    return f;
}

static void finish(struct fixture *f)
{
    audit_close(f->audit);
    close(f->directory);
    tree_remove(AT_FDCWD, f->path, &f->err);
}

#define FIXTURE __attribute__((cleanup(finish))) struct fixture

static int verify(struct fixture *f, const char *head)
{
    return audit_verify(f->directory, "acme", "job", head, &f->summary, &f->err);
}

static struct buffer contents(struct fixture *f)
{
    struct buffer text = {0};
    cr_assert_eq(file_read(f->directory, LOG, 16 * MIB, &text, &f->err), 0);
    return text;
}

static void overwrite(struct fixture *f, const void *data, size_t length)
{
    AUTO_CLOSE int fd = openat(f->directory, LOG, O_WRONLY | O_TRUNC);
    cr_assert_eq(fd_write_all(fd, data, length), 0);
}

static void forget_count(struct fixture *f)
{
    AUTO_CLOSE int fd = openat(f->directory, LOG, O_WRONLY);
    record_count_write(fd, 0);
}

/* Rewrites the log as the lines that `order` names by digit. */
static void arrange(struct fixture *f, const struct buffer *text, const char *order)
{
    AUTO_BUFFER struct buffer out = {0};
    for (; *order; order++) {
        const char *line = (const char *)text->data;
        for (int i = '1'; i < *order; i++)
            line = strchr(line, '\n') + 1;
        buffer_append(&out, line, strcspn(line, "\n") + 1);
    }
    overwrite(f, out.data, out.length);
}

static json_t *last_record(struct fixture *f)
{
    struct audit_reader *reader = audit_reader_open(f->directory, "acme", "job", &f->err);
    struct audit_entry entry;
    json_t *last = NULL;
    while (audit_reader_next(reader, &entry, &f->err) > 0) {
        cr_assert_null(entry.fault, "%s", entry.fault);
        json_decref(last);
        last = json_incref(entry.record);
    }
    audit_reader_close(reader);
    return last;
}

Test(audit, hash_is_sha256)
{
    char hash[RECORD_HASH_DIGITS + 1];
    record_hash("abc", 3, hash);
    cr_assert_str_eq(hash, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

Test(audit, details_cannot_pose_as_another_session)
{
    FIXTURE f = start(0);
    cr_assert_eq(audit_record(f.audit, "x", json_pack("{s:s}", "session", "other"), &f.err), 0);
    AUTO_JSON json_t *record = last_record(&f);
    cr_assert_str_eq(json_text_at(record, "session", ""), "job");
    cr_assert_str_eq(json_text_at(record, "tenant", ""), "acme");
    cr_assert_str_eq(json_text_at(record, "detail_session", ""), "other");
}

Test(audit, reopening_continues_the_chain)
{
    FIXTURE f = start(2);
    reopen(&f);
    cr_assert_eq(audit_record(f.audit, "resume", NULL, &f.err), 0);
    cr_assert_eq(verify(&f, NULL), 0, "%s", f.err.text);
    cr_assert_eq(f.summary.head.seq, 3);
    cr_assert_str_eq(f.summary.head.hash, audit_head(f.audit));
}

Test(audit, a_log_has_one_writer)
{
    FIXTURE f = start(1);
    cr_assert_null(audit_open(f.directory, "acme", "job", &f.err));
    cr_assert_not_null(strstr(f.err.text, "another process"));
}

Test(audit, any_changed_byte_is_found)
{
    FIXTURE f = start(2);
    AUTO_BUFFER struct buffer text = contents(&f);
    for (size_t i = 0; i < text.length - 1; i++) {
        text.data[i] ^= 1;
        overwrite(&f, text.data, text.length);
        cr_assert_eq(verify(&f, NULL), -1, "byte %zu", i);
        text.data[i] ^= 1;
    }
}

Test(audit, removed_reordered_and_repeated_records_are_found)
{
    FIXTURE f = start(4);
    AUTO_BUFFER struct buffer text = contents(&f);
    const char *const orders[] = {"234", "134", "1324", "2134", "1243", "12234", "12344"};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        arrange(&f, &text, orders[i]);
        cr_assert_eq(verify(&f, NULL), -1, "%s", orders[i]);
        cr_assert_not_null(strstr(f.err.text, "removed or reordered"), "%s", f.err.text);
    }
    arrange(&f, &text, "1234");
    cr_assert_eq(verify(&f, NULL), 0);
}

Test(audit, a_replaced_record_with_a_right_hash_is_found)
{
    FIXTURE f = start(2);
    AUTO_BUFFER struct buffer text = contents(&f);
    AUTO_BUFFER struct buffer forged = {0};
    struct record_link link = record_origin();
    record_encode(&forged, &(struct record_heading){"acme", "job", "other", 0}, NULL, &link);
    buffer_format(&forged, "%s", strchr((char *)text.data, '\n') + 1);
    overwrite(&f, forged.data, forged.length);
    cr_assert_eq(verify(&f, NULL), -1);
    cr_assert_not_null(strstr(f.err.text, "line 2"), "%s", f.err.text);
}

Test(audit, another_tenants_log_is_not_accepted)
{
    FIXTURE f = start(1);
    cr_assert_eq(audit_verify(f.directory, "other", "job", NULL, &f.summary, &f.err), -1);
}

Test(audit, a_cut_off_tail_is_found_from_a_kept_head)
{
    FIXTURE f = start(3);
    AUTO_FREE char *head = alloc_text(audit_head(f.audit));
    cr_assert_eq(audit_record(f.audit, "end", NULL, &f.err), 0);
    cr_assert_eq(verify(&f, head), 0);
    AUTO_BUFFER struct buffer text = contents(&f);
    arrange(&f, &text, "12");
    forget_count(&f);
    cr_assert_eq(verify(&f, NULL), 0);
    cr_assert_eq(verify(&f, head), -1);
}

Test(audit, a_cut_at_any_byte_is_found_even_after_the_log_is_continued)
{
    for (size_t cut = 2;; cut += 7) {
        FIXTURE f = start(2);
        AUTO_BUFFER struct buffer text = contents(&f);
        if (cut > text.length)
            break;
        overwrite(&f, text.data, text.length - cut);
        cr_assert_eq(verify(&f, NULL), -1, "%zu bytes", cut);
        reopen(&f);
        cr_assert_eq(audit_record(f.audit, "end", NULL, &f.err), 0);
        cr_assert_eq(verify(&f, NULL), -1, "%zu bytes", cut);
        cr_assert_not_null(strstr(f.err.text, "cut short"), "%s", f.err.text);
    }
}

Test(audit, a_crash_at_any_byte_leaves_a_chain_that_continues)
{
    FIXTURE f = start(2);
    AUTO_BUFFER struct buffer text = contents(&f);
    for (size_t length = 0; length <= text.length; length++) {
        overwrite(&f, text.data, length);
        forget_count(&f); /* a record is counted only once it is whole */
        reopen(&f);
        cr_assert_eq(audit_record(f.audit, "resume", NULL, &f.err), 0);
        cr_assert_eq(verify(&f, NULL), 0, "at %zu: %s", length, f.err.text);
        cr_assert_eq(f.summary.unfinished_bytes, 0);
    }
}

Test(audit, a_full_disk_fails_the_record_and_spares_the_chain)
{
    FIXTURE f = start(2);
    AUTO_BUFFER struct buffer before = contents(&f);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){before.length + 40, usual.rlim_max});
    int result = audit_record(f.audit, "exec", NULL, &f.err);
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_assert_eq(result, -1);
    AUTO_BUFFER struct buffer after = contents(&f);
    cr_assert_eq(after.length, before.length);
    cr_assert_eq(audit_record(f.audit, "exec", NULL, &f.err), 0);
    cr_assert_eq(verify(&f, NULL), 0);
    cr_assert_eq(f.summary.head.seq, 3);
}

Test(audit, a_deleted_log_records_nothing)
{
    FIXTURE f = start(1);
    cr_assert_eq(unlinkat(f.directory, LOG, 0), 0);
    cr_assert_eq(audit_record(f.audit, "exec", NULL, &f.err), -1);
}

Test(audit, a_flood_of_denials_is_counted)
{
    FIXTURE f = start(0);
    for (int i = 0; i < 10000; i++)
        audit_denial(f.audit, "dns.denied", json_pack("{s:i}", "name", i / 2));
    cr_assert_eq(audit_flush(f.audit, &f.err), 0);
    AUTO_JSON json_t *record = last_record(&f);
    cr_assert_str_eq(json_text_at(record, "event", ""), "denials.counted");
    cr_assert_eq(json_integer_at(json_object_get(record, "counts"), "dns.denied", 0),
                 10000 - AUDIT_DENIALS_IN_WINDOW);
    cr_assert_eq(json_integer_at(record, "seq", 0), AUDIT_DENIALS_IN_WINDOW + 1);
}

Test(audit, a_list_past_its_limit_ends_in_dots)
{
    FIXTURE f = start(0);
    for (size_t count = RECORD_MAX_ITEMS; count <= RECORD_MAX_ITEMS + 1; count++) {
        json_t *list = json_array();
        while (json_array_size(list) < count)
            json_array_append_new(list, json_string("item"));
        cr_assert_eq(audit_record(f.audit, "exec", json_pack("{so}", "list", list), &f.err), 0);
        AUTO_JSON json_t *record = last_record(&f);
        const json_t *kept = json_object_get(record, "list");
        cr_assert_eq(json_array_size(kept), count);
        cr_assert_str_eq(json_string_value(json_array_get(kept, count - 1)),
                         count > RECORD_MAX_ITEMS ? "..." : "item");
    }
}

Test(audit, a_line_is_printable_and_bounded_whatever_the_details)
{
    FIXTURE f = start(0);
    AUTO_FREE char *long_text = alloc_zeroed(100001, 1);
    memset(long_text, '\x7f', 100000);
    json_t *argv = json_array();
    for (int i = 0; i < 20; i++)
        json_array_append_new(argv, json_string(long_text));
    json_t *details =
        json_pack("{s:o, s:s, s:s}", "argv", argv, "long", long_text, "odd", "\n\033[2J\u00e9");
    cr_assert_eq(audit_record(f.audit, "exec", details, &f.err), 0);

    AUTO_BUFFER struct buffer text = contents(&f);
    cr_assert_leq(text.length, RECORD_MAX_LINE);
    for (size_t i = 0; i < text.length - 1; i++)
        cr_assert(text.data[i] >= ' ' && text.data[i] <= '~');
    AUTO_JSON json_t *record = last_record(&f);
    cr_assert(json_true_at(record, "cut"));
    cr_assert_eq(strlen(json_text_at(record, "long", "")), RECORD_MAX_TEXT + 3);
    cr_assert_str_eq(json_text_at(record, "odd", ""), "\n\033[2J\u00e9");
}

static void note_entry(void *told, const char *session, const struct audit_entry *entry)
{
    buffer_format(told, "%s:%s ", session,
                  entry ? json_text_at(entry->record, "event", "") : "missing");
}

static void record_fork(struct audit *parent, const char *child)
{
    struct error err;
    cr_assert_eq(audit_record(parent, AUDIT_EVENT_FORK, json_pack("{s:s}", "child", child), &err),
                 0);
}

Test(audit, a_tree_is_told_in_order_and_each_log_once)
{
    FIXTURE f = start(1);
    struct audit *child = audit_open(f.directory, "acme", "child", &f.err);
    record_fork(f.audit, "child");
    record_fork(child, "job");
    record_fork(child, "lost");
    usleep(2); /* times are in microseconds */
    cr_assert_eq(audit_record(f.audit, "end", NULL, &f.err), 0);
    usleep(2);
    cr_assert_eq(audit_record(child, "end", NULL, &f.err), 0);
    audit_close(child);

    AUTO_BUFFER struct buffer told = {0};
    struct audit_timeline timeline = {f.directory, "acme", "job", true, note_entry, &told};
    cr_assert_eq(audit_timeline_read(&timeline, &f.err), 0);
    cr_assert_str_eq((char *)told.data,
                     "job:exec job:fork child:fork child:fork lost:missing job:end child:end ");
}
