#include <sys/socket.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/socket.h"
#include "tests/base/scratch.h"

TestSuite(file, .init = scratch_enter, .fini = scratch_leave);

static int count_entry(void *count, UNUSED const char *name)
{
    ++*(int *)count;
    return 0;
}

Test(file, a_draft_has_no_name_until_it_is_published)
{
    struct error err;
    AUTO_CLOSE int directory = directory_make(AT_FDCWD, "a/b", &err);
    AUTO_CLOSE int draft = file_draft(directory, &err);
    int count = 0;
    cr_assert_eq(fd_write_all(draft, "new", 3), 0);
    directory_each(directory, ".", count_entry, &count);
    cr_assert_eq(count, 0);

    cr_assert_eq(file_write(directory, "f", "old", 3, &err), 0);
    cr_assert(file_publish(draft, directory, "f", false, &err) == -1 && errno == EEXIST);
    cr_assert(scratch_holds("a/b/f", "old"));
    cr_assert_eq(file_publish(draft, directory, "f", true, &err), 0);
    cr_assert(scratch_holds("a/b/f", "new"));
    directory_each(directory, ".", count_entry, &count);
    cr_assert_eq(count, 1);
}

/* As file_draft() makes one where there is no O_TMPFILE. */
static int draft_that_cannot_be_linked(int directory)
{
    int draft = openat(directory, "gone", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    cr_assert(draft >= 0 && unlinkat(directory, "gone", 0) == 0);
    return draft;
}

Test(file, a_draft_that_cannot_be_linked_is_copied_with_its_holes)
{
    struct error err;
    struct stat status;
    char middle[4] = "";
    int count = 0;
    AUTO_CLOSE int directory = directory_make(AT_FDCWD, "a", &err);
    AUTO_CLOSE int draft = draft_that_cannot_be_linked(directory);
    cr_assert(!fd_write_at(draft, "new", 3, 64 * MIB) && !ftruncate(draft, 128 * MIB));
    cr_assert_eq(file_write(directory, "f", "old", 3, &err), 0);
    cr_assert(file_publish(draft, directory, "f", false, &err) == -1 && errno == EEXIST);
    cr_assert(scratch_holds("a/f", "old"));

    cr_assert_eq(file_publish(draft, directory, "f", true, &err), 0, "%s", err.text);
    AUTO_CLOSE int copy = open("a/f", O_RDONLY | O_CLOEXEC);
    cr_assert(!fstat(copy, &status) && !fd_read_at(copy, middle, 3, 64 * MIB));
    cr_assert_str_eq(middle, "new");
    cr_assert(status.st_size == 128 * MIB && status.st_blocks * S_BLKSIZE < 8 * (off_t)MIB);
    cr_assert_eq(fd_try_lock(copy), 0);
    directory_each(directory, ".", count_entry, &count);
    cr_assert_eq(count, 1);
}

Test(file, reading_stops_at_the_limit)
{
    struct error err;
    AUTO_BUFFER struct buffer bytes = {0};
    cr_assert_eq(file_read(AT_FDCWD, "/dev/zero", 1000, &bytes, &err), -1);
    cr_assert_str_eq(err.text, "'/dev/zero' is larger than 1000 bytes");
}

Test(file, removing_a_tree_follows_no_link)
{
    struct error err;
    cr_assert(!mkdir("kept", 0700) && !mkdir("doomed", 0700) && !symlink("../kept", "doomed/link"));
    scratch_write("kept/file", "here");
    cr_assert_eq(tree_remove(AT_FDCWD, "doomed", &err), 0);
    cr_assert(access("doomed", F_OK) != 0 && scratch_holds("kept/file", "here"));
}

Test(file, a_socket_path_may_be_long)
{
    struct error err;
    AUTO_FREE char *folder = alloc_format("%0200d", 0);
    AUTO_FREE char *path = alloc_format("%s/control.sock", folder);
    cr_assert_eq(mkdir(folder, 0700), 0);
    AUTO_CLOSE int listener = socket_listen(path, &err);
    AUTO_CLOSE int client = socket_connect(path, &err);
    cr_assert(listener >= 0 && client >= 0 && access(path, F_OK) == 0, "%s", err.text);
}
