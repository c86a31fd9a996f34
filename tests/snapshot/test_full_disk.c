/* The linker sends pwrite(2) here, so that a disk can fill at any chosen write. */
#include "snapshot/export.h"
#include "tests/base/wrap.h"
#include "tests/snapshot/fixture.h"

/* Negative for no limit. Each test is a process of its own. */
static int writes_left = -1;

WRAPS(pwrite64);
ssize_t WRAP(pwrite64)(int fd, const void *data, size_t length, off_t offset)
{
    if (writes_left == 0) {
        errno = ENOSPC;
        return -1;
    }
    if (writes_left > 0)
        writes_left--;
    return REAL(pwrite64)(fd, data, length, offset);
}

void fill_disk_after(int writes)
{
    writes_left = writes;
}

static void fill_disk_at_each_write(enum snapshot_kind kind)
{
    struct error err = {0};
    struct sample sample = make_sample();
    struct snapshot_source source = source_of(kind, sample.memory, SAMPLE_SIZE, &sample.template);
    struct snapshot snapshot;
    for (int allowed = 0;; allowed++) {
        AUTO_CLOSE int fd = empty_file();
        writes_left = allowed;
        if (snapshot_capture(fd, &source, &err) == 0) {
            cr_assert_geq(allowed, 5);
            SUCCEEDS(snapshot_open(&snapshot, fd, &err));
            cr_assert_arr_eq(restore(&snapshot, &sample.template), sample.memory, SAMPLE_SIZE);
            return;
        }
        cr_assert_str_eq(err.text, "cannot write the snapshot: No space left on device");
        cr_assert_eq(snapshot_open(&snapshot, fd, &err), -1);
    }
}

Test(full_disk, failed_diff_never_opens_and_the_next_is_whole)
{
    fill_disk_at_each_write(SNAPSHOT_DIFF);
}

Test(full_disk, failed_template_never_opens_and_the_next_is_whole)
{
    fill_disk_at_each_write(SNAPSHOT_TEMPLATE);
}

Test(full_disk, import_reports_it_at_each_write)
{
    struct error err = {0};
    struct sample sample = make_sample();
    int stream = export_of(&sample.template, NULL);
    for (int allowed = 0;; allowed++) {
        AUTO_CLOSE int fd = empty_file();
        cr_assert_eq(lseek(stream, 0, SEEK_SET), 0);
        writes_left = allowed;
        if (snapshot_import(stream, fd, SAMPLE_SIZE, NO_SINK, NULL, &err) == 0) {
            cr_assert_geq(allowed, 5);
            return;
        }
        cr_assert(strstr(err.text, "No space left on device"), "%s", err.text);
    }
}
