/* A snapshot file, made from an input's header, index and working set with its checksums right.
 * One that verifies must restore, and must export to the same memory.
 *
 * Covers: snapshot/snapshot.c snapshot/format.c snapshot/page_reader.c snapshot/verify.c
 * snapshot/export.c snapshot/working_set.c */
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "snapshot/export.h"
#include "snapshot/working_set.h"
#include "tests/fuzz/forgery.h"

#define MAX_RESTORED (256 * KIB)
#define MAX_FILE (64 * MIB)

static struct snapshot template;

static int forge_file(struct input *input)
{
    struct error err;
    struct forgery forgery = forgery_take(input);
    struct snapshot_header *header = &forgery.header;
    AUTO_CLOSE int fd = input_file(take_bytes(input, 0));
    AUTO_BUFFER struct buffer index = {0};
    struct format_layout layout = format_layout(header);
    bool fits = header->memory_size <= MAX_FILE && layout.end <= MAX_FILE;

    uint8_t page[SNAPSHOT_PAGE_SIZE];
    uint32_t stored = 0;
    while (fits && index.length / sizeof(struct index_entry) < MIN(header->index_count, 96)) {
        struct index_entry entry = forgery_take_page(input, page);
        buffer_append(&index, &entry, sizeof(entry));
        uint64_t slot = header->kind == SNAPSHOT_DIFF ? stored : entry.page;
        stored += !(entry.page & INDEX_ZERO);
        if (!(entry.page & INDEX_ZERO) && slot < MAX_FILE / sizeof(page))
            fd_write_at(fd, page, sizeof(page), layout.pages + slot * sizeof(page));
    }
    header->index_crc = format_crc(0, index.data, index.length);
    fd_write_at(fd, forgery.note.data, forgery.note.length, layout.note);
    fd_write_at(fd, forgery.state.data, forgery.state.length, layout.state);
    if (fits) {
        fd_write_at(fd, index.data, index.length, layout.index);
        fd_write_at(fd, forgery.runs.data, forgery.runs.length, layout.working_set);
        CHECK(ftruncate(fd, (off_t)layout.end) == 0);
    }
    CHECK(format_write_header(fd, header, &err) == 0);

    /* What is left of the input is damage, which no checksum is mended for. */
    uint64_t offset = take_number(input, 2);
    fd_write_at(fd, input->data, input->length, offset);
    if (input->length == 0 && offset > 0)
        CHECK(ftruncate(fd, (off_t)offset) == 0);
    return fd_take(&fd);
}

/* Of 16 pages, one of which is not zeros. */
void fuzz_set_up(void)
{
    struct error err;
    struct snapshot_header header = {.kind = SNAPSHOT_TEMPLATE,
                                     .cpus = 1,
                                     .id = {1},
                                     .memory_size = 16 * SNAPSHOT_PAGE_SIZE,
                                     .index_count = 1,
                                     .stored_pages = 1};
    const uint8_t page[SNAPSHOT_PAGE_SIZE] = {'t'};
    struct index_entry entry = {0, format_crc(0, page, sizeof(page))};
    struct format_layout layout = format_layout(&header);
    header.index_crc = format_crc(0, &entry, sizeof(entry));
    int fd = input_file((struct input){page, 0});
    CHECK(!fd_write_at(fd, &entry, sizeof(entry), layout.index) &&
          !fd_write_at(fd, page, sizeof(page), layout.pages) && !ftruncate(fd, (off_t)layout.end));
    CHECK(!format_write_header(fd, &header, &err) && !snapshot_open(&template, fd, &err));
}

/* NULL if it is refused. */
static void *restore(const struct snapshot *snapshot, const struct snapshot *under,
                     struct error *err)
{
    size_t size = snapshot->header.memory_size;
    if (snapshot->header.kind == SNAPSHOT_TEMPLATE)
        return snapshot_map(snapshot, NULL, err);
    if (snapshot_check_template(snapshot, under, err))
        return NULL;
    void *memory =
        under ? snapshot_map(under, NULL, err)
              : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (snapshot_read_diff(snapshot, under, memory, err) == 0)
        return memory;
    munmap(memory, size);
    return NULL;
}

static void check_export(int exported, const void *memory, size_t size)
{
    struct error err;
    struct snapshot copy;
    AUTO_CLOSE int fd = input_file((struct input){memory, 0});
    CHECK(lseek(exported, 0, SEEK_SET) == 0 &&
          snapshot_import(exported, fd, size, (struct disk_sink){0}, NULL, &err) == 0);
    CHECK(snapshot_open(&copy, fd, &err) == 0);
    void *same = restore(&copy, NULL, &err);
    CHECK(same && memcmp(memory, same, size) == 0);
    munmap(same, size);
}

void fuzz_one(struct input input)
{
    struct error err;
    struct snapshot snapshot;
    AUTO_CLOSE int fd = forge_file(&input);
    if (snapshot_open(&snapshot, fd, &err)) {
        check_error(&err);
        return;
    }
    bool sound = snapshot_verify(&snapshot, &err) == 0;
    size_t size = snapshot.header.memory_size;
    if (size > MAX_RESTORED)
        return;

    const struct snapshot *under = snapshot_needs_template(&snapshot) ? &template : NULL;
    sound &= snapshot_check_template(&snapshot, under, &err) == 0;
    AUTO_CLOSE int exported = input_file(take_bytes(&input, 0));
    bool exports =
        snapshot_export(&snapshot, under, "note", (struct disk *[]){NULL}, exported, &err) == 0;
    void *memory = restore(&snapshot, under, &err);
    CHECK(!sound || (exports && memory));
    if (sound)
        check_export(exported, memory, size);
    else
        check_error(&err);
    if (memory)
        munmap(memory, size);
}
