/* The eventfds that carry kicks. */
#pragma once

#include <sys/eventfd.h>

#include "base/error.h"

/* Returns the descriptor. */
static inline int event_new(struct error *err)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return fd < 0 ? error_errno(err, "cannot make an eventfd") : fd;
}

/* This fails only when the counter is full, and then it is signalled already. */
static inline void event_signal(int fd)
{
    (void)eventfd_write(fd, 1);
}

static inline void event_clear(int fd)
{
    eventfd_t count;
    (void)eventfd_read(fd, &count);
}
