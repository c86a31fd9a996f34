/* Files that are cut off, altered, forged, or paired with the wrong template. */
#include <fcntl.h>

#include "base/file.h"
#include "snapshot/format.h"
#include "snapshot/working_set.h"
#include "tests/snapshot/fixture.h"

static int open_and_verify(int fd, struct error *err)
{
    struct snapshot snapshot;
    return snapshot_open(&snapshot, fd, err) ? -1 : snapshot_verify(&snapshot, err);
}

/* Every byte of the small parts, and a seeded choice among the pages. */
static uint64_t next_offset(uint64_t offset, uint64_t *seed)
{
    return offset + 1 + (offset < 512 ? 0 : next_random(seed) % 200);
}

Test(refusal, any_changed_bit_fails_verification)
{
    struct error err = {0};
    struct sample sample = make_sample();
    const int files[] = {sample.template.fd, sample.diff.fd};
    uint64_t seed = 7;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        uint64_t size = file_size(files[i]);
        for (uint64_t offset = 0; offset < size; offset = next_offset(offset, &seed)) {
            unsigned bit = next_random(&seed) % 8;
            flip_bit(files[i], offset, bit);
            cr_assert_eq(open_and_verify(files[i], &err), -1, "byte %ju", (uintmax_t)offset);
            flip_bit(files[i], offset, bit);
        }
        SUCCEEDS(open_and_verify(files[i], &err));
    }
}

Test(refusal, reason_names_the_part_that_changed)
{
    struct error err = {0};
    struct sample sample = make_sample();
    struct format_layout at = format_layout(&sample.template.header);
    const struct {
        uint64_t offset;
        const char *reason;
    } cases[] = {
        {0, "not a Carrel snapshot"},
        {9, "version 257, which needs a newer Carrel"},
        {60, "its header was altered"},
        {at.note, "its note was altered"},
        {at.state, "its machine state was altered"},
        {at.index + 3, "its page index was altered"},
        {at.pages - 1, "should be empty"},
        {at.pages + 2 * PAGE, "its page 2 was altered"},
        {at.pages + 3 * PAGE, "should be empty"},
        {at.working_set - 1, "should be empty"},
        {at.working_set, "its working set was altered"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        flip_bit(sample.template.fd, cases[i].offset, 0);
        REFUSED(open_and_verify(sample.template.fd, &err), cases[i].reason);
        flip_bit(sample.template.fd, cases[i].offset, 0);
    }
}

Test(refusal, file_of_any_other_length_does_not_open)
{
    struct error err = {0};
    struct sample sample = make_sample();
    const int files[] = {sample.template.fd, sample.diff.fd};
    struct snapshot snapshot;
    uint64_t seed = 3;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        uint64_t size = file_size(files[i]);
        cr_assert_eq(ftruncate(files[i], (off_t)size + 1), 0);
        REFUSED(snapshot_open(&snapshot, files[i], &err), "was altered");
        for (uint64_t cut = 1; size > 0; cut = size < 700 ? 1 : 1 + next_random(&seed) % 400) {
            size -= cut;
            cr_assert_eq(ftruncate(files[i], (off_t)size), 0);
            REFUSED(snapshot_open(&snapshot, files[i], &err), "cut off");
        }
    }
}

Test(refusal, restoring_a_diff_checks_its_pages)
{
    struct error err = {0};
    struct sample sample = make_sample();
    uint8_t *memory = restore(&sample.template, NULL);
    flip_bit(sample.diff.fd, file_size(sample.diff.fd) - 1, 7);
    REFUSED(snapshot_read_diff(&sample.diff, &sample.template, memory, &err),
            "page 15 was altered");
    cr_assert_eq(ftruncate(sample.diff.fd, PAGE), 0);
    REFUSED(snapshot_read_diff(&sample.diff, &sample.template, memory, &err), "cut off");
}

Test(refusal, diff_needs_its_own_template)
{
    struct error err = {0};
    struct sample one = make_sample();
    struct sample other = make_sample();
    REFUSED(snapshot_read_diff(&one.diff, &other.template, one.memory, &err), "another template");
    REFUSED(snapshot_read_diff(&one.diff, NULL, one.memory, &err), "template is missing");
    REFUSED(snapshot_read_diff(&one.template, NULL, one.memory, &err), "not a diff");
    REFUSED(snapshot_check_template(&one.template, &other.template, &err), "does not lie over");
    one.diff.header.memory_size *= 2;
    REFUSED(snapshot_check_template(&one.diff, &one.template, &err), "another template");
    cr_assert_null(snapshot_map(&one.diff, NULL, &err));
    cr_assert_str_eq(err.text, "it is a diff, not a template");
}

Test(refusal, only_a_regular_file_opens)
{
    struct error err = {0};
    struct snapshot snapshot;
    REFUSED(snapshot_open(&snapshot, open("/", O_RDONLY), &err), "not a regular file");
    REFUSED(snapshot_open(&snapshot, -1, &err), "Bad file descriptor");
}

#define FORGED(snapshot, field, value, reason)                       \
    do {                                                             \
        struct snapshot_header forged = (snapshot).header;           \
        forged.field = (value);                                      \
        SUCCEEDS(format_write_header((snapshot).fd, &forged, &err)); \
        REFUSED(open_and_verify((snapshot).fd, &err), (reason));     \
    } while (0)

Test(refusal, forged_header_with_a_right_checksum)
{
    struct error err = {0};
    struct sample sample = make_sample();
    FORGED(sample.diff, kind, 3, "its kind is 3");
    FORGED(sample.diff, cpus, 0, "vCPU count is 0");
    FORGED(sample.diff, memory_size, UINT64_MAX - PAGE + 1, "memory size");
    FORGED(sample.diff, memory_size, SAMPLE_SIZE + 1, "whole number of pages");
    FORGED(sample.diff, note_length, UINT32_MAX, "note's length");
    FORGED(sample.diff, state_length, UINT32_MAX, "state's length");
    FORGED(sample.diff, state_length, SNAPSHOT_MAX_STATE + 1, "state's length");
    FORGED(sample.template, working_set_count, SNAPSHOT_MAX_RUNS + 1, "working set's length");
    FORGED(sample.diff, index_count, 17, "contradicts");
    FORGED(sample.diff, stored_pages, 4, "contradicts");
    FORGED(sample.diff, working_set_count, 1, "contradicts");
    FORGED(sample.template, template_id[0], 1, "contradicts");
    FORGED(sample.template, working_set_count, UINT32_MAX, "working set's length");
}

Test(refusal, forged_index_cannot_write_outside_memory)
{
    struct error err = {0};
    const uint32_t forgeries[][3] = {
        {2, 9 | INDEX_ZERO, 16},
        {2, PAGE_END | INDEX_ZERO, 15},
        {2, 2 | INDEX_ZERO, 15},
        {2, 9 | INDEX_ZERO, 15 | INDEX_ZERO},
    };
    for (size_t i = 0; i < COUNT_OF(forgeries); i++) {
        struct sample sample = make_sample();
        struct index_entry index[3];
        uint64_t offset = format_layout(&sample.diff.header).index;
        cr_assert_eq(fd_read_at(sample.diff.fd, index, sizeof(index), offset), 0);
        for (size_t k = 0; k < COUNT_OF(index); k++)
            index[k].page = forgeries[i][k];
        cr_assert_eq(fd_write_at(sample.diff.fd, index, sizeof(index), offset), 0);
        sample.diff.header.index_crc = format_crc(0, index, sizeof(index));
        REFUSED(snapshot_read_diff(&sample.diff, &sample.template, sample.memory, &err),
                "page index was altered");
    }
}

Test(refusal, working_set_must_lie_within_a_template)
{
    struct error err = {0};
    struct sample sample = make_sample();
    struct snapshot plain = capture(SNAPSHOT_TEMPLATE, zeroed_memory(PAGE), PAGE, NULL);
    const struct snapshot_run wraps = {UINT32_MAX, 2, 0, WORKING_WAKE};
    const struct snapshot_run too_late = {0, 1, 0, WORKING_STAGES};
    REFUSED(snapshot_add_working_set(&plain, &too_late, 1, &err), "out of range");
    REFUSED(snapshot_add_working_set(&plain, &wraps, 1, &err), "out of range");
    REFUSED(snapshot_add_working_set(&sample.diff, &wraps, 1, &err), "only a template");
    REFUSED(snapshot_add_working_set(&sample.template, &wraps, 1, &err), "without a working set");
}
