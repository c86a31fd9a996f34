/* Who a command runs as, from the guest's /etc/passwd and /etc/group. Either may be missing. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/common.h"

#define ACCOUNT_MAX_GROUPS 1024

struct account {
    uid_t user;
    gid_t groups[ACCOUNT_MAX_GROUPS]; /* the first is its own */
    size_t group_count;
    char home[PATH_MAX];
};

/* `text` is USER or USER:GROUP, each a name or a number. As in a container, a number need not be
 * listed, and naming a group leaves the user no other. Returns whether every name was found. */
bool account_find(const char *text, struct account *account);
