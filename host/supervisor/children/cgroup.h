/* The spec's `limits`, enforced on a tree's helpers by a cgroup (version 2) of their own.
 *
 * It is made under $CARREL_CGROUP, or else under the supervisor's own cgroup, which must have been
 * delegated. The supervisor stays outside, so it outlives a VMM that meets the memory limit. */
#pragma once

#include "host/spec/spec.h"

struct cgroup {
    char *path;         /* NULL if none was made */
    bool has_limit;     /* else the helpers stay outside it */
    json_t *unenforced; /* each limit that does not hold, and why */
};

/* `disk` is any path on the disk whose rate is limited. */
void cgroup_make(struct cgroup *cgroup, const struct spec_limits *limits, const char *disk);
/* The path of the cgroup that the helpers share with others, or NULL if there is none. Free it. */
char *cgroup_around(const struct cgroup *cgroup);
/* Whether it has ever met its own memory limit, with nothing left to reclaim. */
bool cgroup_ran_out_of_memory(const struct cgroup *cgroup);
/* Once its processes are gone. */
void cgroup_remove(struct cgroup *cgroup);
