#include "guest/init/name.h"

#include <string.h>

#include "base/alloc.h"
#include "guest/init/messages.h"
#include "guest/init/root.h"

int name_session(const char *id, size_t length, struct error *err)
{
    AUTO_FREE char *line = alloc_format("%.*s\n", (int)length, id);
    if (root_replace_file(GUEST_SESSION_FILE, line, strlen(line), err) == 0)
        return 0;
    unlink(GUEST_SESSION_FILE);
    return -1;
}
