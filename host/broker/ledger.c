#include "host/broker/ledger.h"

#include <endian.h>
#include <fcntl.h>
#include <libgen.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"

#define MAGIC 0x3147444c4c525243ULL /* "CRRLLDG1" */
#define MAX_UNITS (LEDGER_MAX_BITS * LEDGER_UNITS_PER_BIT)

/* The file is these little-endian words. They lie in one sector, which a disk writes whole. */
enum {
    WORD_MAGIC,
    WORD_ADDED,
    WORD_SPENT,
    WORD_CHECKSUM,
    WORD_COUNT
};

struct record {
    uint64_t added, spent;
};

uint64_t ledger_units(double bits)
{
    if (!(bits < LEDGER_MAX_BITS))
        return MAX_UNITS;
    return bits > 0 ? (uint64_t)ceil(bits * LEDGER_UNITS_PER_BIT) : 0;
}

double ledger_bits(uint64_t units)
{
    return (double)units / LEDGER_UNITS_PER_BIT;
}

static uint64_t checksum(const uint64_t *words)
{
    return htole64(crc32(0, (const Bytef *)words, WORD_CHECKSUM * sizeof(*words)));
}

static int record_read(int fd, struct record *record, struct error *err)
{
    uint64_t words[WORD_COUNT];
    if (fd_read_at(fd, words, sizeof(words), 0))
        return errno == ENODATA ? error_set(err, "it is cut off") : error_errno(err, "cannot read");
    *record = (struct record){le64toh(words[WORD_ADDED]), le64toh(words[WORD_SPENT])};
    if (le64toh(words[WORD_MAGIC]) != MAGIC || words[WORD_CHECKSUM] != checksum(words) ||
        record->added > MAX_UNITS)
        return error_set(err, "it is damaged");
    return 0;
}

static int record_put(int fd, const struct record *record, struct error *err)
{
    uint64_t words[WORD_COUNT] = {htole64(MAGIC), htole64(record->added), htole64(record->spent)};
    words[WORD_CHECKSUM] = checksum(words);
    return fd_write_at(fd, words, sizeof(words), 0) ? error_errno(err, "cannot write") : 0;
}

static int record_write(int fd, const struct record *record, struct error *err)
{
    if (record_put(fd, record, err))
        return -1;
    return fdatasync(fd) ? error_errno(err, "cannot write") : 0;
}

/* A ledger file is created atomically, so an empty one is damaged, and never a new budget. */
struct draft {
    int directory, fd;
};

#define AUTO_DRAFT __attribute__((cleanup(draft_close)))

static void draft_close(struct draft *draft)
{
    fd_close(&draft->directory);
    fd_close(&draft->fd);
}

static int draft_write(struct draft *draft, const char *path, const struct record *record,
                       struct error *err)
{
    AUTO_FREE char *folder = alloc_text(path);
    draft->directory = directory_make(AT_FDCWD, dirname(folder), err);
    draft->fd = draft->directory < 0 ? -1 : file_draft(draft->directory, err);
    return draft->fd < 0 ? -1 : record_write(draft->fd, record, err);
}

static int draft_publish(const struct draft *draft, const char *path, struct error *err)
{
    AUTO_FREE char *name = alloc_text(path);
    return file_publish(draft->fd, draft->directory, basename(name), false, err);
}

/* It is no error if another process makes the file first. */
static int create(const char *path, struct error *err)
{
    AUTO_DRAFT struct draft draft;
    if (draft_write(&draft, path, &(struct record){0}, err))
        return -1;
    return draft_publish(&draft, path, err) && errno != EEXIST ? -1 : 0;
}

/* Returns the file, locked until it is closed. */
static int open_record(const char *path, struct record *record, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT) {
        if (create(path, err))
            return -1;
        fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    }
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)))
        return error_errno(err, "cannot open");
    return record_read(fd, record, err) ? -1 : fd_take(&fd);
}

static int fail(const struct ledger *ledger, struct error *err)
{
    return error_wrap(err, "budget ledger '%s'", ledger->path);
}

static struct balance balance_of(const struct ledger *ledger, const struct record *record)
{
    uint64_t total = MIN(ledger->grant, MAX_UNITS) + record->added;
    return (struct balance){total, record->spent, total - MIN(total, record->spent)};
}

int ledger_read(const struct ledger *ledger, struct balance *balance, struct error *err)
{
    struct record record = {0};
    if (access(ledger->path, F_OK) == 0 || errno != ENOENT) {
        AUTO_CLOSE int fd = open_record(ledger->path, &record, err);
        if (fd < 0)
            return fail(ledger, err);
    }
    *balance = balance_of(ledger, &record);
    return 0;
}

uint64_t ledger_spent_in(int fd)
{
    struct error ignored;
    struct record record = {0};
    return record_read(fd, &record, &ignored) ? 0 : record.spent;
}

int ledger_add(const struct ledger *ledger, uint64_t amount, struct error *err)
{
    struct record record = {0};
    AUTO_CLOSE int fd = open_record(ledger->path, &record, err);
    if (fd < 0)
        return fail(ledger, err);
    if (amount > MAX_UNITS - record.added)
        return error_set(err, "at most %llu bits can be added to a budget", LEDGER_MAX_BITS);
    record.added += amount;
    return record_write(fd, &record, err) ? fail(ledger, err) : 0;
}

int ledger_split(const struct ledger *ledger, uint64_t shares, const char *path, struct error *err)
{
    struct record record = {0};
    AUTO_CLOSE int fd = open_record(ledger->path, &record, err);
    if (fd < 0)
        return fail(ledger, err);
    struct balance balance = balance_of(ledger, &record);
    uint64_t share = balance.left / shares;
    struct record taken = {record.added, record.spent + balance.left - share};
    record.spent += share;
    /* Write the new ledger first, so that a full disk fails before anything is taken from the
     * old. */
    AUTO_DRAFT struct draft draft;
    if (draft_write(&draft, path, &taken, err) || record_write(fd, &record, err) ||
        draft_publish(&draft, path, err))
        return fail(ledger, err);
    return 0;
}

int ledger_debit(const struct ledger *ledger, const uint64_t *costs, bool *paid, size_t count,
                 struct error *err)
{
    struct record record = {0};
    memset(paid, 0, count * sizeof(*paid));
    AUTO_CLOSE int fd = open_record(ledger->path, &record, err);
    if (fd < 0)
        return fail(ledger, err);

    uint64_t spent_before = record.spent;
    for (size_t i = 0; i < count; i++) {
        paid[i] = costs[i] <= balance_of(ledger, &record).left;
        record.spent += paid[i] ? costs[i] : 0;
    }
    if (record.spent == spent_before || record_put(fd, &record, err) == 0) {
        flock(fd, LOCK_UN);
        return fd_take(&fd);
    }
    memset(paid, 0, count * sizeof(*paid));
    return fail(ledger, err);
}

int ledger_sync(const struct ledger *ledger, int fd, struct error *err)
{
    if (fdatasync(fd) == 0)
        return 0;
    error_errno(err, "cannot flush");
    return fail(ledger, err);
}
