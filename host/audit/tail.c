#include "host/audit/tail.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"

json_t *audit_tail(int directory, const char *session, int64_t *offset, struct error *err)
{
    AUTO_FREE char *name = alloc_format("%s.jsonl", session);
    AUTO_FREE char *text = alloc_zeroed(AUDIT_TAIL_BYTES, 1);
    AUTO_CLOSE int log = openat(directory, name, O_RDONLY | O_CLOEXEC);
    struct stat about;
    ssize_t length = -1;
    if (log >= 0 && fstat(log, &about) == 0) {
        if (*offset == AUDIT_TAIL_LATEST)
            *offset = MAX(about.st_size - (int64_t)AUDIT_TAIL_BYTES, 0);
        length = pread(log, text, AUDIT_TAIL_BYTES, *offset);
    }
    if (length < 0) {
        error_errno(err, "cannot read the audit log of '%s'", session);
        return NULL;
    }
    /* The first line may be the end of a record, which does not decode. */
    json_t *records = json_array();
    const char *line = text;
    for (const char *end; (end = memchr(line, '\n', (size_t)(text + length - line)));
         line = end + 1)
        json_array_append_new(records,
                              record_decode(line, (size_t)(end - line), &(struct record_link){0}));
    *offset += line - text;
    return records;
}
