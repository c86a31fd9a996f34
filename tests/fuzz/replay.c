/* Stands in for libFuzzer's main: runs a target once on each file in the folders that are named. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/directory.h"
#include "base/file.h"
#include "tests/fuzz/fuzz.h"

static int replay(void *folder, const char *name)
{
    AUTO_FREE char *path = alloc_format("%s/%s", (const char *)folder, name);
    AUTO_BUFFER struct buffer bytes = {0};
    /* Not with file_read(), which a target may have replaced. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(fd >= 0 && fd_read_all(fd, 16 * MIB, &bytes) == 0);
    /* With no byte to spare, so that a read past the end is seen. */
    AUTO_FREE uint8_t *exact = alloc_zeroed(bytes.length, 1);
    fprintf(stderr, "Running: %s\n", path);
    return LLVMFuzzerTestOneInput(memcpy(exact, bytes.data, bytes.length), bytes.length);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        CHECK(directory_each(AT_FDCWD, argv[i], replay, argv[i]) == 0);
    return 0;
}
