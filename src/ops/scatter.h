/* Scatters that are built from the one atomic operation that every device has: the maximum of i32.
 * Their arguments are as op_scatter()'s, with at least one index. */
#ifndef PLAIT_OPS_SCATTER_H
#define PLAIT_OPS_SCATTER_H

#include "ops/ops.h"

/* Of equal indices, the last wins. */
Node *scatter_last(Node *base, Node *values, Node *indices, int axis);

/* By OP_MAX or OP_MIN, for any real dtype. */
Node *scatter_extreme(ScalarOp op, Node *base, Node *values, Node *indices, int axis);

/* Whether to add into `base` by scatter_sorted_sums(), rather than by atomics. */
bool scatter_must_sort(const Node *base);
/* Adds real floats in a fixed order. */
Node *scatter_sorted_sums(Node *base, Node *values, Node *indices, int axis);

#endif
