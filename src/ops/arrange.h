/* Making patterns and moving elements about, by the conventions of ops.h. */
#ifndef PLAIT_OPS_ARRANGE_H
#define PLAIT_OPS_ARRANGE_H

#include "ops/ops.h"

/* creation.c */
Node *op_arange(Device *device, plait_dtype dtype, int64_t start, int64_t stop, int64_t step);

/* patterns.c */
Node *op_eye(Device *device, plait_dtype dtype, int64_t rows, int64_t columns, int64_t offset);
Node *op_tril(Node *x, int64_t offset);
Node *op_triu(Node *x, int64_t offset);

/* views.c */
Region whole_region(plait_shape shape);
/* Fails below rank 2. */
Node *require_matrix(Node *x);
Node *op_expand_dims(Node *x, int axis);
Node *op_flip(Node *x, plait_axes axes);
Node *op_moveaxis(Node *x, plait_axes from, plait_axes to);
Node *op_diagonal(Node *x, int64_t offset);

/* indexing.c */
/* `value` on the device of `like`, with its dtype and the given shape. */
Node *conform(Node *value, const Node *like, plait_shape shape);
/* Indices as i32 or i64 on the device of `x`, and `*axis` made non-negative. */
Node *prepare_indices(Node *x, Node *indices, int *axis);
/* Checks prepared indices that no kernel will see, since what they select is empty. It waits, and
 * passes those that a program is tracing. */
plait_status check_unused_indices(Node *indices, int64_t size);
/* A list of indices, repeated along the other axes of `x`. */
Node *spread_list(Node *list, const Node *x, int axis);
/* The shape of a concatenation along `axis`, which is not negative. */
plait_status joined_shape(Node *const *parts, size_t count, int axis, plait_shape *shape);
Node *op_stack(Node *const *parts, size_t count, int axis);

/* arrange.c */
Node *op_roll(Node *x, const int64_t *shifts, plait_axes axes);
/* Here a NULL `value` is an error that is passed on: give weak_int(0) for none. */
Node *op_pad(Node *x, const int64_t *widths, plait_pad_mode mode, Node *value);

/* Every diagonal outside a matrix is like the first one outside it, which cannot overflow. */
static inline int64_t clamp_diagonal(int64_t offset, int64_t rows, int64_t columns) {
    return max_i64(-rows, min_i64(offset, columns));
}

/* The product of the sizes from `first` up to `end`. */
static inline int64_t size_between(const Node *x, int first, int end) {
    int64_t size = 1;
    for (int axis = first; axis < end; axis++) size *= x->dims[axis];
    return size;
}

static inline Node *op_flatten(Node *x) {
    return x ? op_reshape(x, PLAIT_SHAPE(x->count)) : NULL;
}

/* An index counted from the start of an axis of `size`. It is `size` or more if out of range. */
static inline Node *op_wrap_index(Node *index, int64_t size) {
    if (size > INT32_MAX) index = op_cast(index, PLAIT_I64);
    Node *from_end = op_where(op_binary(OP_LESS, index, weak_int(-size)), weak_int(size),
                              op_add(index, weak_int(size)));
    return op_where(op_binary(OP_LESS, index, weak_int(0)), from_end, index);
}

#endif
