#include "tests/snapshot/fixture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "snapshot/export.h"
#include "snapshot/working_set.h"

int refuse_disk(UNUSED void *context, UNUSED uint64_t size, struct error *err)
{
    return error_set(err, "it has a disk");
}

uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return *seed >> 32;
}

int empty_file(void)
{
    int fd = memfd_create("snapshot", MFD_CLOEXEC);
    cr_assert_geq(fd, 0);
    return fd;
}

uint64_t file_size(int fd)
{
    struct stat status;
    cr_assert_eq(fstat(fd, &status), 0);
    return (uint64_t)status.st_size;
}

void flip_bit(int fd, uint64_t offset, unsigned bit)
{
    uint8_t byte = 0;
    cr_assert_eq(fd_read_at(fd, &byte, 1, offset), 0);
    byte ^= (uint8_t)(1U << bit);
    cr_assert_eq(fd_write_at(fd, &byte, 1, offset), 0);
}

uint8_t *zeroed_memory(uint64_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert_neq(memory, MAP_FAILED);
    return memory;
}

/* Repeats itself, so that it compresses. */
void fill_page(uint8_t *memory, uint64_t page, uint64_t seed)
{
    uint8_t *bytes = memory + page * PAGE;
    for (size_t i = 0; i < PAGE; i++)
        bytes[i] = i < 32 ? (uint8_t)next_random(&seed) : bytes[i - 32];
}

struct snapshot_source source_of(enum snapshot_kind kind, const uint8_t *memory, uint64_t size,
                                 const struct snapshot *template)
{
    return (struct snapshot_source){
        .kind = kind,
        .memory = memory,
        .memory_size = size,
        .template = template,
        .pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC),
        .cpus = 2,
        .note = NOTE,
        .note_length = strlen(NOTE),
        .state = STATE,
        .state_length = strlen(STATE),
    };
}

struct snapshot capture(enum snapshot_kind kind, const uint8_t *memory, uint64_t size,
                        const struct snapshot *template)
{
    struct error err = {0};
    struct snapshot snapshot;
    struct snapshot_source source = source_of(kind, memory, size, template);
    int fd = empty_file();
    SUCCEEDS(snapshot_capture(fd, &source, &err));
    close(source.pagemap);
    SUCCEEDS(snapshot_open(&snapshot, fd, &err));
    SUCCEEDS(snapshot_verify(&snapshot, &err));
    return snapshot;
}

uint8_t *restore(const struct snapshot *snapshot, const struct snapshot *template)
{
    struct error err = {0};
    bool flat = snapshot->header.kind == SNAPSHOT_TEMPLATE;
    uint8_t *memory = zeroed_memory(snapshot->header.memory_size);
    if (flat || template)
        cr_assert_eq(snapshot_map(flat ? snapshot : template, memory, &err), memory, "%s",
                     err.text);
    if (!flat)
        SUCCEEDS(snapshot_read_diff(snapshot, template, memory, &err));
    return memory;
}

struct sample make_sample(void)
{
    struct error err = {0};
    struct sample sample;
    uint8_t *booted = zeroed_memory(SAMPLE_SIZE);
    fill_page(booted, 1, 1);
    fill_page(booted, 2, 2);
    fill_page(booted, 9, 9);
    sample.template = capture(SNAPSHOT_TEMPLATE, booted, SAMPLE_SIZE, NULL);
    const struct snapshot_run runs[] = {{1, 2, 0, WORKING_WAKE}, {9, 1, 1, WORKING_WAKE}};
    SUCCEEDS(snapshot_add_working_set(&sample.template, runs, COUNT_OF(runs), &err));

    sample.memory = restore(&sample.template, NULL);
    fill_page(sample.memory, 2, 102);
    fill_page(sample.memory, 15, 115);
    memset(sample.memory + 9 * PAGE, 0, PAGE);
    sample.diff = capture(SNAPSHOT_DIFF, sample.memory, SAMPLE_SIZE, &sample.template);
    return sample;
}

int export_of(const struct snapshot *snapshot, const struct snapshot *template)
{
    struct error err = {0};
    int fd = empty_file();
    SUCCEEDS(snapshot_export(snapshot, template, NOTE, NO_DISKS, fd, &err));
    cr_assert_eq(lseek(fd, 0, SEEK_SET), 0);
    return fd;
}
