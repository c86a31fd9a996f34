/* The files in format-1/ were written once, from make_sample(). Users hold such files: if one of
 * these tests fails, raise SNAPSHOT_FORMAT and keep reading the old one. */
#include <fcntl.h>

#include "base/file.h"
#include "snapshot/export.h"
#include "snapshot/format.h"
#include "tests/snapshot/fixture.h"

static struct snapshot open_pinned(const char *path)
{
    struct error err = {0};
    struct snapshot snapshot;
    SUCCEEDS(snapshot_open(&snapshot, open(path, O_RDONLY), &err));
    SUCCEEDS(snapshot_verify(&snapshot, &err));
    return snapshot;
}

Test(format, pinned_files_restore)
{
    struct snapshot template = open_pinned(PINNED "/template");
    struct snapshot diff = open_pinned(PINNED "/diff");
    cr_assert_str_eq(diff.note, NOTE);
    cr_assert_eq(diff.header.cpus, 2);
    cr_assert_arr_eq(restore(&diff, &template), make_sample().memory, SAMPLE_SIZE);
}

Test(format, pinned_export_imports)
{
    struct error err = {0};
    struct snapshot imported;
    int fd = empty_file();
    SUCCEEDS(
        snapshot_import(open(PINNED "/export", O_RDONLY), fd, SAMPLE_SIZE, NO_SINK, NULL, &err));
    SUCCEEDS(snapshot_open(&imported, fd, &err));
    cr_assert_arr_eq(restore(&imported, NULL), make_sample().memory, SAMPLE_SIZE);
}

static void assert_same_but_for_ids_and_time(struct snapshot fresh, const char *path)
{
    struct error err = {0};
    struct snapshot pinned = open_pinned(path);
    memcpy(fresh.header.id, pinned.header.id, SNAPSHOT_ID_SIZE);
    memcpy(fresh.header.template_id, pinned.header.template_id, SNAPSHOT_ID_SIZE);
    fresh.header.created_ns = pinned.header.created_ns;
    SUCCEEDS(format_write_header(fresh.fd, &fresh.header, &err));

    AUTO_BUFFER struct buffer written = {0};
    AUTO_BUFFER struct buffer expected = {0};
    cr_assert_eq(lseek(fresh.fd, 0, SEEK_SET), 0);
    cr_assert_eq(fd_read_all(fresh.fd, MIB, &written), 0);
    SUCCEEDS(file_read(AT_FDCWD, path, MIB, &expected, &err));
    cr_assert_eq(written.length, expected.length);
    cr_assert_arr_eq(written.data, expected.data, expected.length);
}

Test(format, what_is_written_today_equals_the_pinned_files)
{
    struct sample sample = make_sample();
    assert_same_but_for_ids_and_time(sample.template, PINNED "/template");
    assert_same_but_for_ids_and_time(sample.diff, PINNED "/diff");
}
