/* What the operations of this folder share. */
#ifndef PLAIT_OPS_SORTING_KEYS_H
#define PLAIT_OPS_SORTING_KEYS_H

#include "ops/ops.h"

/* Fails for complex numbers. */
Node *with_order(Node *x);

/* Makes `*axis` non-negative, and checks that `keys` is a vector as long as that axis. */
plait_status check_key_vector(Node *keys, Node *values, int *axis);

/* a == b for tensors of one dtype, even on a device that flushes subnormal f32 values. */
Node *keys_equal(Node *a, Node *b);

/* Whether each element is the first along the last axis, or differs from the one before. */
Node *run_starts(Node *keys, bool joins_nans);

/* From the positions where the runs of a vector start, those just past where they end. */
Node *run_ends(Node *starts, int64_t length);

#endif
