/* Whole reads and writes, and files that appear complete or not at all. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define FILE_DRAFT_PREFIX ".draft-"

/* These set errno and return -1, for the caller to say what it was doing. Writing waits on a
 * non-blocking descriptor too. Reading past the end is ENODATA. */
int fd_write_all(int fd, const void *data, size_t length);
int fd_write_at(int fd, const void *data, size_t length, uint64_t offset);
int fd_read_at(int fd, void *data, size_t length, uint64_t offset);
/* To the same offset. A file system that can share blocks between files copies nothing. */
int fd_copy_range(int from, int to, uint64_t offset, uint64_t length);
/* Appends all that is left to `out`. More than `limit` bytes is EFBIG. */
int fd_read_all(int fd, size_t limit, struct buffer *out);
int fd_set_nonblocking(int fd);
/* An exclusive flock(2) that does not wait. NFS gives one only to a writer, so there `fd` is first
 * opened again for writing, which drops any lock that it held. */
int fd_try_lock(int fd);
/* Lets this process open as many descriptors as it may. */
void fd_raise_limit(void);

/* `directory` is a descriptor or AT_FDCWD. A NUL that `length` does not count follows the data. */
int file_read(int directory, const char *path, size_t limit, struct buffer *out, struct error *err);

/* A new file in `directory` with no name, so that a crash leaves nothing. Returns its descriptor.
 */
int file_draft(int directory, struct error *err);
/* Flushes a draft to the disk and names it. Unless `replace`, a name in use is EEXIST. `directory`
 * must be open for reading. Where there is no O_TMPFILE, the name may go to a copy, so write no
 * more to the draft. A crash can leave an unlocked file whose name starts with FILE_DRAFT_PREFIX.
 */
int file_publish(int draft, int directory, const char *name, bool replace, struct error *err);
/* Both steps, for a small file. */
int file_write(int directory, const char *name, const void *data, size_t length, struct error *err);
/* The same, but a name in use is EEXIST. */
int file_create(int directory, const char *name, const void *data, size_t length,
                struct error *err);
