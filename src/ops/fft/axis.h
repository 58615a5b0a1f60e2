/* What the files of this folder do along one axis. */
#ifndef PLAIT_OPS_FFT_AXIS_H
#define PLAIT_OPS_FFT_AXIS_H

#include "ops/ops.h"

static inline Node *along(Node *x, int axis, int64_t start, int64_t stop, int64_t step) {
    return op_slice_axis(x, axis, (plait_range){start, stop, step});
}

/* The first `length` elements, or all if there are fewer. */
static inline Node *cut_to(Node *x, int axis, int64_t length) {
    return along(x, axis, 0, length, 1);
}

static inline Node *joined(Node *first, Node *second, int axis) {
    return op_concat((Node *[]){first, second}, 2, axis);
}

static inline Node *zeros_along(const Node *like, int axis, plait_dtype dtype, int64_t length) {
    return op_full(node_device(like), dtype, shape_with_size(node_shape(like), axis, length),
                   weak_int(0));
}

/* For `x` no longer than `length`. */
static inline Node *padded_to(Node *x, int axis, int64_t length) {
    if (!x || x->dims[axis] == length) return x;
    return joined(x, zeros_along(x, axis, x->dtype, length - x->dims[axis]), axis);
}

static inline Node *scaled(Node *x, double scale) {
    return scale == 1 ? x : op_mul(x, weak_float(scale));
}

/* 0, 1, 2, ... along the axis, in a shape that broadcasts to that of `x`. */
static inline Node *positions_of(const Node *x, int axis) {
    return op_positions_along(node_device(x), x->rank, axis, x->dims[axis]);
}

/* Whether each position is 0 or `other`. */
static inline Node *is_first_or(const Node *x, int axis, int64_t other) {
    Node *positions = positions_of(x, axis);
    Node *is_first = op_binary(OP_EQUAL, positions, weak_int(0));
    if (other == 0 || other >= x->dims[axis]) return is_first;
    return op_binary(OP_OR, is_first, op_binary(OP_EQUAL, positions, weak_int(other)));
}

/* `x`, times `factor` at position 0 and at `other`. */
static inline Node *scale_first_and(Node *x, int axis, int64_t other, double factor) {
    return x ? op_where(is_first_or(x, axis, other), scaled(x, factor), x) : NULL;
}

/* A real signal has real amplitudes at frequency 0 and at this one, which may also be 0. */
static inline int64_t unpaired_frequency(int64_t length) {
    return length % 2 == 0 ? length / 2 : 0;
}

static inline Node *with_real_ends(Node *x, int axis, int64_t length) {
    if (!x) return NULL;
    Node *is_end = is_first_or(x, axis, unpaired_frequency(length));
    return op_complex(op_part(x, PART_REAL),
                      op_where(is_end, weak_int(0), op_part(x, PART_IMAGINARY)));
}

#endif
