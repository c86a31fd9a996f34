#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "snapshot/format.h"
#include "snapshot/pagemap.h"
#include "tests/snapshot/fixture.h"

Test(capture, header_note_and_state_come_back)
{
    struct error err = {0};
    struct sample sample = make_sample();
    AUTO_BUFFER struct buffer state = {0};
    SUCCEEDS(snapshot_read_state(&sample.diff, &state, &err));
    cr_assert_eq(state.length, strlen(STATE));
    cr_assert_arr_eq(state.data, STATE, state.length);
    cr_assert_str_eq(sample.diff.note, NOTE);
    cr_assert_eq(sample.diff.header.cpus, 2);
    cr_assert_eq(sample.diff.header.memory_size, SAMPLE_SIZE);
    cr_assert_arr_eq(sample.diff.header.template_id, sample.template.header.id, SNAPSHOT_ID_SIZE);
    cr_assert_arr_neq(sample.diff.header.id, sample.template.header.id, SNAPSHOT_ID_SIZE);
    cr_assert(snapshot_needs_template(&sample.diff));
    cr_assert_not(snapshot_needs_template(&sample.template));
}

Test(capture, page_zeroed_over_the_template_stays_zero_through_generations)
{
    struct sample sample = make_sample();
    cr_assert_eq(sample.diff.header.index_count, 3);
    cr_assert_eq(sample.diff.header.stored_pages, 2);
    uint8_t *child = restore(&sample.diff, &sample.template);
    struct snapshot again = capture(SNAPSHOT_DIFF, child, SAMPLE_SIZE, &sample.template);
    uint8_t *grandchild = restore(&again, &sample.template);
    cr_assert(all_zeros(grandchild + 9 * PAGE, PAGE));
    cr_assert_arr_eq(grandchild, sample.memory, SAMPLE_SIZE);
}

Test(capture, diff_leaves_out_pages_that_were_read_or_rewritten_unchanged)
{
    struct sample sample = make_sample();
    uint8_t *memory = restore(&sample.template, NULL);
    cr_assert_not(all_zeros(memory + 2 * PAGE, PAGE));
    fill_page(memory, 1, 1);
    memset(memory + 5 * PAGE, 0, PAGE);
    struct snapshot diff = capture(SNAPSHOT_DIFF, memory, SAMPLE_SIZE, &sample.template);
    cr_assert_eq(diff.header.index_count, 0);
}

Test(capture, changed_page_with_the_templates_checksum_is_kept)
{
    /* Adding the CRC's polynomial to a message leaves its CRC as it was. */
    const uint8_t polynomial[] = {0x41, 0x06, 0x71, 0xdb, 0x01};
    struct sample sample = make_sample();
    uint8_t *memory = restore(&sample.template, NULL);
    uint32_t crc = format_crc(0, memory + PAGE, PAGE);
    for (size_t i = 0; i < sizeof(polynomial); i++)
        memory[PAGE + i] ^= polynomial[i];
    cr_assert_eq(format_crc(0, memory + PAGE, PAGE), crc);
    struct snapshot diff = capture(SNAPSHOT_DIFF, memory, SAMPLE_SIZE, &sample.template);
    cr_assert_arr_eq(restore(&diff, &sample.template), memory, SAMPLE_SIZE);
}

Test(capture, page_that_the_kernel_wrote_for_a_device_is_in_the_diff)
{
    struct sample sample = make_sample();
    uint8_t *memory = restore(&sample.template, NULL);
    cr_assert_eq(fd_read_at(sample.diff.fd, memory + 7 * PAGE, 8, 0), 0);
    struct snapshot diff = capture(SNAPSHOT_DIFF, memory, SAMPLE_SIZE, &sample.template);
    cr_assert_arr_eq(restore(&diff, &sample.template) + 7 * PAGE, "CARRELSN", 8);
}

Test(capture, swapped_page_counts_as_written)
{
    const uint64_t present = 1ULL << 63;
    cr_assert(pagemap_is_written(1ULL << 62));
    cr_assert(pagemap_is_written(present));
    cr_assert_not(pagemap_is_written(present | 1ULL << 61));
    cr_assert_not(pagemap_is_written(1ULL << 55)); /* soft-dirty alone */
}

Test(capture, shared_zero_page_and_empty_parts_of_huge_pages_are_left_out)
{
    const uint64_t size = 8 * MIB;
    uint8_t *memory = zeroed_memory(size);
    madvise(memory, size, MADV_HUGEPAGE);
    cr_assert(all_zeros(memory, 4 * MIB));
    fill_page(memory, 1300, 1);
    struct snapshot diff = capture(SNAPSHOT_DIFF, memory, size, NULL);
    cr_assert_eq(diff.header.index_count, 1);
    cr_assert_not(snapshot_needs_template(&diff));
    cr_assert_eq(memcmp(restore(&diff, NULL), memory, size), 0);
}

static uint64_t bytes_on_disk(int fd)
{
    struct stat status;
    cr_assert_eq(fstat(fd, &status), 0);
    return (uint64_t)status.st_blocks * 512;
}

static bool is_mapped(const uint8_t *address)
{
    struct error err = {0};
    uint64_t entry = 0;
    AUTO_CLOSE int pagemap = source_of(SNAPSHOT_DIFF, NULL, 0, NULL).pagemap;
    SUCCEEDS(pagemap_read(pagemap, address, 1, &entry, &err));
    return entry >> 63;
}

Test(capture, largest_guest_is_captured_without_touching_what_it_did_not)
{
    const uint64_t size = SNAPSHOT_MAX_MEMORY;
    const uint64_t pages[] = {0, 3 * GIB / PAGE, 4 * GIB / PAGE + 1, size / PAGE - 1};
    uint8_t *booted = zeroed_memory(size);
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        fill_page(booted, pages[i], i);
    struct snapshot first = capture(SNAPSHOT_TEMPLATE, booted, size, NULL);
    cr_assert_not(is_mapped(booted + 8 * GIB));
    cr_assert_eq(format_layout(&first.header).pages % (2 * MIB), 0);

    uint8_t *restored = restore(&first, NULL);
    fill_page(restored, 5 * GIB / PAGE, 5);
    struct snapshot second = capture(SNAPSHOT_TEMPLATE, restored, size, &first);
    cr_assert_not(is_mapped(restored + 8 * GIB));
    cr_assert_not(is_mapped(restored));
    cr_assert_lt(bytes_on_disk(first.fd), 16 * MIB);
    cr_assert_lt(bytes_on_disk(second.fd), 16 * MIB);

    uint8_t *copy = restore(&second, NULL);
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        cr_assert_arr_eq(copy + pages[i] * PAGE, booted + pages[i] * PAGE, PAGE);
    cr_assert_arr_eq(copy + 5 * GIB, restored + 5 * GIB, PAGE);
}

/* Writes, zeroes and frees runs of pages, as a guest with a balloon does. */
static void run_guest(uint8_t *memory, uint64_t pages, uint64_t *seed)
{
    for (int step = 0; step < 30; step++) {
        uint64_t first = next_random(seed) % pages;
        uint64_t wanted = 1 + next_random(seed) % 150;
        uint64_t count = MIN(wanted, pages - first);
        uint64_t action = next_random(seed) % 5;
        if (action == 0)
            memset(memory + first * PAGE, 0, count * PAGE);
        else if (action == 1)
            madvise(memory + first * PAGE, count * PAGE, MADV_DONTNEED);
        for (uint64_t i = 0; action > 1 && i < count; i++)
            fill_page(memory, first + i, next_random(seed));
    }
}

Test(capture, every_generation_equals_its_memory)
{
    const uint64_t size = 2500 * PAGE;
    uint64_t seed = 1;
    struct snapshot template;
    const struct snapshot *under = NULL;
    uint8_t *memory = zeroed_memory(size);
    for (int generation = 1; generation <= 20; generation++) {
        run_guest(memory, size / PAGE, &seed);
        bool flat = generation % 6 == 3;
        struct snapshot taken =
            capture(flat ? SNAPSHOT_TEMPLATE : SNAPSHOT_DIFF, memory, size, under);
        if (flat) {
            template = taken;
            under = &template;
        }
        uint8_t *restored = restore(&taken, under);
        cr_assert_eq(memcmp(restored, memory, size), 0, "generation %d", generation);
        munmap(memory, size);
        memory = restored;
    }
}

Test(capture, forked_process_needs_its_own_page_map)
{
    struct sample sample = make_sample();
    struct snapshot_source inherited =
        source_of(SNAPSHOT_DIFF, sample.memory, SAMPLE_SIZE, &sample.template);
    int fd = empty_file();
    struct error err = {0};
    pid_t child = fork();
    if (child == 0) {
        fill_page(sample.memory, 4, 4);
        if (snapshot_capture(fd, &inherited, &err) == 0 || !strstr(err.text, "another process"))
            _exit(1);
        struct snapshot_source own =
            source_of(SNAPSHOT_DIFF, sample.memory, SAMPLE_SIZE, &sample.template);
        _exit(snapshot_capture(fd, &own, &err) ? 2 : 0);
    }
    int status = 0;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    struct snapshot diff;
    SUCCEEDS(snapshot_open(&diff, fd, &err));
    fill_page(sample.memory, 4, 4);
    cr_assert_arr_eq(restore(&diff, &sample.template), sample.memory, SAMPLE_SIZE);
}

Test(capture, impossible_source_is_refused)
{
    struct error err = {0};
    struct sample sample = make_sample();
    struct snapshot_source source = source_of(SNAPSHOT_DIFF, sample.memory, PAGE, &sample.template);
    REFUSED(snapshot_capture(empty_file(), &source, &err), "not a mapping of that template");
    source.template = NULL;
    source.note_length = SNAPSHOT_MAX_NOTE + 1;
    REFUSED(snapshot_capture(empty_file(), &source, &err), "note's length is 4097");
    source.pagemap = -1;
    REFUSED(snapshot_capture(empty_file(), &source, &err), "cannot read the page map");
}

Test(capture, damage_in_a_template_is_not_passed_on_under_a_new_checksum)
{
    struct error err = {0};
    struct sample sample = make_sample();
    flip_bit(sample.template.fd, format_layout(&sample.template.header).pages + PAGE, 0);
    struct snapshot_source source =
        source_of(SNAPSHOT_TEMPLATE, sample.memory, SAMPLE_SIZE, &sample.template);
    REFUSED(snapshot_capture(empty_file(), &source, &err), "the template: its page 1 was altered");
}

/* The files here are on tmpfs. The larger size has more runs of pages than can be mapped. */
Test(capture, a_template_on_tmpfs_does_not_grow_when_its_holes_are_used)
{
    for (uint64_t pages = 64; pages <= 32768; pages *= 512) {
        uint64_t size = pages * PAGE;
        uint8_t *memory = zeroed_memory(size);
        for (uint64_t page = 1; page < pages; page += page % 64 == 1 ? 1 : 3)
            memory[page * PAGE + page % PAGE] = 1;
        struct snapshot template = capture(SNAPSHOT_TEMPLATE, memory, size, NULL);
        uint64_t before = bytes_on_disk(template.fd);

        uint8_t *mapped = restore(&template, NULL);
        cr_assert_eq(memcmp(mapped, memory, size), 0);
        cr_assert_eq(capture(SNAPSHOT_DIFF, mapped, size, &template).header.index_count, 0);
        mapped[0] = mapped[PAGE] = 7;
        struct snapshot diff = capture(SNAPSHOT_DIFF, mapped, size, &template);
        cr_assert_eq(diff.header.index_count, 2);
        cr_assert_eq(memcmp(restore(&diff, &template), mapped, size), 0);
        cr_assert_eq(bytes_on_disk(template.fd), before);
    }
}
