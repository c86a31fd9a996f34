/* A device's line to the guest's interrupt controller. */
#pragma once

#include "base/common.h"

struct interrupt {
    void (*pulse)(void *context, uint32_t irq); /* NULL if the line leads nowhere */
    void *context;
    uint32_t irq;
};

/* One rising edge. A device raises its line from one thread at a time. */
static inline void interrupt_raise(const struct interrupt *line)
{
    if (line->pulse)
        line->pulse(line->context, line->irq);
}
