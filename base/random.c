#include "base/random.h"

#include <sys/random.h>

int random_fill(void *out, size_t length, struct error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = TEMP_FAILURE_RETRY(getrandom((char *)out + done, length - done, 0));
        if (got < 0)
            return error_errno(err, "cannot get random bytes");
        done += (size_t)got;
    }
    return 0;
}
