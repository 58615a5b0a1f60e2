/* Scans. `axis` is not negative, and the result has the dtype of the values. */
#ifndef PLAIT_OPS_SCAN_H
#define PLAIT_OPS_SCAN_H

#include "ops/ops.h"

enum { MAX_SCAN_PARTS = 2 };

/* Sets `joined` to what `earlier` followed by `later` amounts to. It must be associative. */
typedef void Join(ScalarOp op, Node *const *earlier, Node *const *later, Node **joined);

/* Scans tuples of `count` tensors, which have one shape, in place. It takes a few kernels for each
 * halving of the axis, and is made of differentiable operations. On failure a part is NULL. */
void scan_pairwise(Join *join, ScalarOp op, Node **parts, size_t count, int axis);

/* Inclusive, by OP_ADD, OP_MUL, OP_MAX or OP_MIN. */
Node *op_scan(ScalarOp op, Node *x, int axis);

/* op_scan() that starts again wherever `starts`, which broadcasts to `x`, is true. */
Node *op_scan_runs(ScalarOp op, Node *x, Node *starts, int axis);

/* The row-major positions of the true elements of `mask`, as a vector of i32 or, if they need it,
 * i64. It reads their count from the device. */
Node *op_true_positions(Node *mask);

#endif
