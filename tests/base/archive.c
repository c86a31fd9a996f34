#include <sys/mman.h>
#include <sys/stat.h>

#include "base/archive.h"
#include "base/directory.h"
#include "tests/base/descriptors.h"
#include "tests/base/scratch.h"

TestSuite(archive, .init = scratch_enter, .fini = scratch_leave);

enum {
    FILE_ENTRY = 1,
    LINK_ENTRY,
    DIRECTORY_ENTRY,
};

static void put_piece(struct buffer *stream, const char *text)
{
    buffer_append(stream, &(uint32_t){(uint32_t)strlen(text)}, sizeof(uint32_t));
    buffer_append(stream, text, strlen(text));
}

static void put_entry(struct buffer *stream, uint32_t kind, const char *name, const char *data)
{
    buffer_append(stream, (uint32_t[]){kind, 04777, 0, 0}, 4 * sizeof(uint32_t));
    put_piece(stream, name);
    if (data)
        put_piece(stream, data);
    if (kind == FILE_ENTRY)
        put_piece(stream, "");
}

static int unpack(const void *data, size_t length, const char *destination, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("stream", MFD_CLOEXEC);
    cr_assert_eq(fd_write_at(fd, data, length, 0), 0);
    return archive_unpack(fd, destination, "name", NULL, err);
}

static void pack(const char *path, struct buffer *stream)
{
    struct error err;
    AUTO_CLOSE int fd = memfd_create("stream", MFD_CLOEXEC);
    cr_assert_eq(archive_pack(path, fd, NULL, &err), 0, "%s", err.text);
    cr_assert(lseek(fd, 0, SEEK_SET) == 0 && fd_read_all(fd, MIB, stream) == 0);
}

Test(archive, a_tree_keeps_its_bytes_modes_and_links)
{
    cr_assert(!mkdir("from", 0755) && !mkdir("from/sub", 0750) && !symlink("sub/run", "from/link"));
    scratch_write("from/sub/run", "script");
    cr_assert_eq(chmod("from/sub/run", 0711), 0);
    AUTO_BUFFER struct buffer stream = {0};
    pack("from", &stream);

    struct error err;
    struct stat status;
    cr_assert_eq(unpack(stream.data, stream.length, "to", &err), 0);
    cr_assert(scratch_holds("to/link", "script"));
    cr_assert(!stat("to/sub/run", &status) && (status.st_mode & 07777) == 0711);
    cr_assert_eq(unpack(stream.data, stream.length, "to", &err), 0);
    cr_assert(scratch_holds("to/name/sub/run", "script"));
}

Test(archive, a_stream_cut_anywhere_leaves_the_old_file)
{
    scratch_write("new", "the new bytes");
    scratch_write("old", "the old bytes");
    AUTO_BUFFER struct buffer stream = {0};
    pack("new", &stream);
    for (size_t length = 0; length < stream.length; length++) {
        struct error err;
        cr_assert_eq(unpack(stream.data, length, "old", &err), -1);
        cr_assert(scratch_holds("old", "the old bytes"));
    }
}

Test(archive, no_name_leads_outside)
{
    static const char *const names[] = {"../escaped", "..", "/tmp/escaped", ""};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct error err;
        AUTO_BUFFER struct buffer stream = {0};
        put_entry(&stream, DIRECTORY_ENTRY, "", NULL);
        put_entry(&stream, DIRECTORY_ENTRY, names[i], NULL);
        put_entry(&stream, FILE_ENTRY, "escaped", "x");
        cr_assert_eq(unpack(stream.data, stream.length, "to", &err), -1);
        cr_assert_neq(access("escaped", F_OK), 0);
        tree_remove(AT_FDCWD, "to", &err);
    }
}

Test(archive, a_link_in_the_stream_is_never_followed)
{
    struct error err;
    struct stat status;
    scratch_write("victim", "safe");
    AUTO_BUFFER struct buffer stream = {0};
    put_entry(&stream, DIRECTORY_ENTRY, "", NULL);
    put_entry(&stream, LINK_ENTRY, "file", "../victim");
    put_entry(&stream, FILE_ENTRY, "file", "overwritten");
    put_entry(&stream, LINK_ENTRY, "up", "..");
    put_entry(&stream, DIRECTORY_ENTRY, "up", NULL);
    put_entry(&stream, FILE_ENTRY, "victim", "overwritten");
    cr_assert_eq(unpack(stream.data, stream.length, "to", &err), -1);
    cr_assert(scratch_holds("victim", "safe") && scratch_holds("to/file", "overwritten"));
    cr_assert(!stat("to/file", &status) && !(status.st_mode & S_ISUID));
}

Test(archive, depth_is_limited_both_ways)
{
    struct error err;
    AUTO_BUFFER struct buffer path = {0};
    AUTO_BUFFER struct buffer stream = {0};
    for (int depth = 0; depth < ARCHIVE_MAX_DEPTH; depth++) {
        buffer_format(&path, "d/");
        cr_assert_eq(mkdir((char *)path.data, 0700), 0);
    }
    pack("d", &stream);
    cr_assert_eq(unpack(stream.data, stream.length, "copy", &err), 0, "%s", err.text);

    buffer_format(&path, "d");
    cr_assert_eq(mkdir((char *)path.data, 0700), 0);
    AUTO_CLOSE int fd = memfd_create("stream", MFD_CLOEXEC);
    cr_assert_eq(archive_pack("d", fd, NULL, &err), -1);
    cr_assert_not_null(strstr(err.text, "deep"), "%s", err.text);

    buffer_free(&stream);
    for (int depth = 0; depth <= ARCHIVE_MAX_DEPTH; depth++)
        put_entry(&stream, DIRECTORY_ENTRY, "d", NULL);
    cr_assert_eq(unpack(stream.data, stream.length, "deeper", &err), -1);
    cr_assert_str_eq(err.text, "the copy is malformed");
}

Test(archive, a_directory_that_cannot_be_listed_is_not_copied_as_empty)
{
    struct error err;
    cr_assert_eq(mkdir("from", 0755), 0);
    scratch_write("from/file", "text");
    AUTO_CLOSE int fd = memfd_create("stream", MFD_CLOEXEC);
    struct rlimit before = descriptors_leave_one();
    int result = archive_pack("from", fd, NULL, &err);
    descriptors_restore(before);
    cr_assert_eq(result, -1);
}
