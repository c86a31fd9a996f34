#include <fcntl.h>
#include <sys/wait.h>
#include <zlib.h>

#include "base/file.h"
#include "snapshot/export.h"
#include "snapshot/format.h"
#include "snapshot/working_set.h"
#include "tests/snapshot/fixture.h"

static struct snapshot import(int stream)
{
    struct error err = {0};
    struct snapshot imported;
    int fd = empty_file();
    SUCCEEDS(snapshot_import(stream, fd, SNAPSHOT_MAX_MEMORY, NO_SINK, NULL, &err));
    SUCCEEDS(snapshot_open(&imported, fd, &err));
    SUCCEEDS(snapshot_verify(&imported, &err));
    return imported;
}

static int try_import(int stream, struct error *err)
{
    AUTO_CLOSE int fd = empty_file();
    cr_assert_eq(lseek(stream, 0, SEEK_SET), 0);
    return snapshot_import(stream, fd, SAMPLE_SIZE, NO_SINK, NULL, err);
}

Test(export, diff_arrives_as_a_template_that_needs_nothing)
{
    struct sample sample = make_sample();
    struct snapshot imported = import(export_of(&sample.diff, &sample.template));
    cr_assert_eq(imported.header.kind, SNAPSHOT_TEMPLATE);
    cr_assert_eq(imported.header.stored_pages, 3);
    cr_assert_eq(imported.header.created_ns, sample.diff.header.created_ns);
    cr_assert_eq(imported.header.state_crc, sample.diff.header.state_crc);
    cr_assert_str_eq(imported.note, NOTE);
    cr_assert_arr_eq(restore(&imported, NULL), sample.memory, SAMPLE_SIZE);
}

Test(export, template_keeps_its_working_set_but_not_its_id)
{
    struct error err = {0};
    struct sample sample = make_sample();
    struct snapshot imported = import(export_of(&sample.template, NULL));
    AUTO_FREE struct snapshot_run *runs = snapshot_read_working_set(&imported, &err);
    const struct snapshot_run expected[] = {{1, 2, 0, WORKING_WAKE}, {9, 1, 1, WORKING_WAKE}};
    cr_assert_eq(imported.header.working_set_count, 2);
    cr_assert_arr_eq(runs, expected, sizeof(expected));
    REFUSED(snapshot_check_template(&sample.diff, &imported, &err), "another template");
}

Test(export, large_snapshot_passes_through_a_pipe)
{
    const uint64_t size = 6 * MIB;
    uint64_t seed = 5;
    uint8_t *memory = zeroed_memory(size);
    for (uint64_t i = 0; i < 5 * MIB; i += 7)
        memory[i] = (uint8_t)next_random(&seed);
    struct snapshot diff = capture(SNAPSHOT_DIFF, memory, size, NULL);
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0)
        _exit(snapshot_export(&diff, NULL, "", NO_DISKS, ends[1], &(struct error){0}) ? 1 : 0);
    close(ends[1]);
    struct snapshot imported = import(ends[0]);
    cr_assert_eq(waitpid(child, NULL, 0), child);
    cr_assert_eq(memcmp(restore(&imported, NULL), memory, size), 0);
}

Test(export, damaged_snapshot_is_not_exported)
{
    struct error err = {0};
    struct sample sample = make_sample();
    REFUSED(snapshot_export(&sample.diff, NULL, NOTE, NO_DISKS, empty_file(), &err),
            "template is missing");
    flip_bit(sample.template.fd, format_layout(&sample.template.header).pages + PAGE, 1);
    REFUSED(snapshot_export(&sample.diff, &sample.template, NOTE, NO_DISKS, empty_file(), &err),
            "its template: its page 1 was altered");
}

Test(export, full_disk_is_reported)
{
    struct error err = {0};
    struct sample sample = make_sample();
    REFUSED(
        snapshot_export(&sample.template, NULL, NOTE, NO_DISKS, open("/dev/full", O_WRONLY), &err),
        "No space left on device");
}

Test(import, stream_cut_off_anywhere_is_refused)
{
    struct error err = {0};
    struct sample sample = make_sample();
    int stream = export_of(&sample.template, NULL);
    off_t size = (off_t)file_size(stream);
    cr_assert_eq(ftruncate(stream, size + 1), 0);
    REFUSED(try_import(stream, &err), "data follows its end");
    while (size-- > 0) {
        cr_assert_eq(ftruncate(stream, size), 0);
        REFUSED(try_import(stream, &err), "cut off");
    }
}

static size_t inflate_file(int fd, uint8_t *out, size_t size)
{
    uint8_t packed[4 * KIB];
    ssize_t length = pread(fd, packed, sizeof(packed), 0);
    uLongf inflated = size;
    return uncompress(out, &inflated, packed, (uLong)length) == Z_OK ? inflated : 0;
}

/* Deflate has spare bits, and more than one way to say the same. */
Test(import, changed_bit_is_refused_unless_the_stream_means_the_same)
{
    struct error err = {0};
    struct sample sample = make_sample();
    int stream = export_of(&sample.template, NULL);
    uint8_t original[4 * PAGE];
    uint8_t changed[4 * PAGE];
    size_t length = inflate_file(stream, original, sizeof(original));
    uint64_t seed = 11;
    for (uint64_t offset = 0; offset < file_size(stream); offset++) {
        unsigned bit = next_random(&seed) % 8;
        flip_bit(stream, offset, bit);
        bool same = inflate_file(stream, changed, sizeof(changed)) == length &&
                    memcmp(changed, original, length) == 0;
        cr_assert_eq(try_import(stream, &err), same ? 0 : -1, "byte %ju", (uintmax_t)offset);
        flip_bit(stream, offset, bit);
    }
}

static int deflated(const uint8_t *bytes, size_t length)
{
    uint8_t packed[4 * KIB];
    uLongf size = sizeof(packed);
    cr_assert_eq(compress(packed, &size, bytes, length), Z_OK);
    int fd = empty_file();
    cr_assert_eq(fd_write_all(fd, packed, size), 0);
    return fd;
}

Test(import, forged_stream_with_a_right_zlib_checksum)
{
    struct error err = {0};
    struct sample sample = make_sample();
    uint8_t bytes[4 * PAGE] = {0};
    size_t length = inflate_file(export_of(&sample.template, NULL), bytes, sizeof(bytes));
    size_t last_page = length - 2 * sizeof(struct index_entry) - PAGE;
    const struct {
        size_t offset;
        uint8_t value;
        const char *reason;
    } cases[] = {
        {8, 2, "needs a newer Carrel"},
        {FORMAT_HEADER_SIZE, 0, "its note was altered"},
        {FORMAT_HEADER_SIZE + strlen(NOTE), 0, "its machine state was altered"},
        {FORMAT_HEADER_SIZE + strlen(NOTE STATE), 0, "its working set was altered"},
        {last_page, 2, "its page 2 is out of order"},
        {last_page, 16, "beyond its memory"},
        {last_page + 100, 0, "its page 9 was altered"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint8_t kept = bytes[cases[i].offset];
        bytes[cases[i].offset] = cases[i].value;
        REFUSED(try_import(deflated(bytes, length), &err), cases[i].reason);
        bytes[cases[i].offset] = kept;
    }
    REFUSED(try_import(deflated(bytes, length + 1), &err), "data follows its end");
    REFUSED(try_import(deflated(bytes, length - 1), &err), "cut off");
    format_encode_header(sample.diff.header, FORMAT_STREAM, bytes);
    REFUSED(try_import(deflated(bytes, length), &err), "holds a diff");
}

Test(import, too_much_memory_is_refused_before_any_write)
{
    struct error err = {0};
    struct sample sample = make_sample();
    int fd = empty_file();
    REFUSED(snapshot_import(export_of(&sample.template, NULL), fd, 8 * PAGE, NO_SINK, NULL, &err),
            "the limit is 32");
    cr_assert_eq(file_size(fd), 0);
}

Test(import, other_files_are_named_as_such)
{
    struct error err = {0};
    REFUSED(try_import(make_sample().template.fd, &err), "not an exported snapshot");
    REFUSED(try_import(deflated((const uint8_t *)"hello", 5), &err), "not a Carrel snapshot");
    REFUSED(snapshot_import(open("/", O_RDONLY), empty_file(), PAGE, NO_SINK, NULL, &err),
            "Is a directory");
}
