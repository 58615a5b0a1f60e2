/* Addresses that depend on data, for gathers and scatters. */
#ifndef PLAIT_BACKEND_CPU_INDEXED_H
#define PLAIT_BACKEND_CPU_INDEXED_H

#include "backend/cpu/loops.h"
#include "kernel/fusion.h"

/* Adds each index, a signed integer of `size` bytes, times the access's index stride to its
 * address. Returns false if one is out of range: it counts as 0, or with `skips`, its address
 * becomes -1. */
bool indexed_resolve(int64_t *addresses, const Operand *indices, int size, int64_t count,
                     const Access *access, bool skips);

/* Combines `values`, of the computed type, into memory of `dtype` in order, as TERM_SCATTER says.
 */
void indexed_scatter(void *memory, const int64_t *addresses, const void *values, int64_t count,
                     ScalarOp op, plait_dtype dtype);

#endif
