/* The scan template as the scheduler would launch it. */
#ifndef PLAIT_TESTS_KERNEL_SCANS_H
#define PLAIT_TESTS_KERNEL_SCANS_H

#include "core/bytes.h"
#include "kernel/target.h"

typedef struct {
    bool is_chained;
    Bytes source;
    uint32_t params[64];
    uint32_t groups;
    uint64_t board_bytes;
} RunningSum;

/* The first launch of a sum along each line of buffer 0, into buffer 1. */
RunningSum running_sum(const Target *target, plait_dtype dtype, int64_t lines, int64_t length);

#endif
