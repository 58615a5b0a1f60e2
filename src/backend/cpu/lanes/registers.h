/* Where values, variables and masks live. Those that are not live together share memory. */
#ifndef PLAIT_BACKEND_CPU_LANES_REGISTERS_H
#define PLAIT_BACKEND_CPU_LANES_REGISTERS_H

#include "backend/cpu/lanes/analysis.h"
#include "backend/cpu/lanes/script.h"

typedef struct {
    /* For each instruction, an index into `all`: its value, the first word of a load, or the lanes
     * that wait for a masked construct. Variable n has index n. */
    int32_t *index;
    Register *all;
    int64_t bytes; /* Of them all, and of the mask of running lanes, which comes first. */
} Registers;

/* Whether the value is just bits that an earlier instruction has made. */
bool registers_is_alias(const Analysis *analysis, int32_t position);

/* Offsets mean nothing if `bytes` is beyond their range. */
plait_status registers_assign(const Analysis *analysis, Arena *arena, Registers *registers);

#endif
