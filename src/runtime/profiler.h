/* Per-kernel times by the device's own clock. */
#ifndef PLAIT_RUNTIME_PROFILER_H
#define PLAIT_RUNTIME_PROFILER_H

#include "runtime/kernel_cache.h"

typedef struct {
    const Kernel *kernel;
    uint64_t start; /* Both on the host's clock, in nanoseconds. */
    uint64_t end;
} TimedLaunch;

typedef struct {
    bool is_on;
    LIST(TimedLaunch) events;
    uint64_t first_pending_at; /* When the host submitted it. */
    uint32_t pending_count;    /* Launch i lies between timestamps 2 i and 2 i + 1. */
    Kernel *pending[TIMESTAMP_SLOTS / 2];
} Profiler;

plait_status profiler_switch(Device *device, bool is_on);

/* Submits a command between two timestamps. */
plait_status profiler_submit(Device *device, Kernel *kernel, const Command *command);

/* Waits for the pending launches, and adds their times to their kernels. */
plait_status profiler_collect(Device *device);

#endif
