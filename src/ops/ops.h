/* The operations on nodes that several files build on. Each follows the conventions of call.h and
 * has the meaning of its public namesake, unless said. */
#ifndef PLAIT_OPS_OPS_H
#define PLAIT_OPS_OPS_H

#include "core/dtype.h"
#include "ops/call.h"

#include <plait/plait.h>

/* creation.c */
Node *host_scalar(plait_dtype dtype, Scalar value);

Node *weak_float(double value);
Node *weak_int(int64_t value);
Node *op_full(Device *device, plait_dtype dtype, plait_shape shape, Node *value);
Node *op_blank(Device *device, plait_dtype dtype, plait_shape shape);
Node *op_from_host(Device *device, plait_dtype dtype, plait_shape shape, const void *data);
Node *op_zeros_like(const Node *x);
/* 0, 1, 2, ... over `shape`, as i32 if they fit and else i64. */
Node *op_positions(Device *device, plait_shape shape);
/* 0, 1, 2, ... along `axis`, in a shape of `rank` whose other sizes are 1. */
Node *op_positions_along(Device *device, int rank, int axis, int64_t length);
Node *op_to_device(Node *x, Device *device);
/* The CPU, with a reference for the caller to release; or NULL. */
Device *open_host(void);

/* reading.c. These wait without letting other threads in, so the call's nodes last. Whatever the
 * call has made so far is kept if it is stored, so read early. */
plait_status op_read(Node *x, void *out);
/* Of a tensor of one element. */
plait_status op_read_integer(Node *x, int64_t *value);

/* promotion.c */
/* Checks that the operands that have a device share one, and gives it or NULL. */
plait_status common_device(Node *const *operands, size_t count, Device **device);
plait_status common_dtype(Node *const *operands, size_t count, plait_dtype *dtype);
plait_status common_shape(Node *const *operands, size_t count, plait_shape *shape);
/* The dtype of a weak scalar that no tensor decides for it. */
plait_dtype settled_dtype(plait_dtype weak);
/* Converts both to `dtype`. Two weak scalars stay weak. */
void convert_pair(Node **a, Node **b, plait_dtype dtype);
/* Gives a new node without a device its value. */
Node *compute_on_host(Node *node);
/* One ScalarOp on operands of the right dtypes, which it broadcasts. The result has `dtype`. */
Node *op_apply(ScalarOp op, plait_dtype dtype, Node *a, Node *b, Node *c);
Node *op_cast(Node *x, plait_dtype dtype);
/* op_cast(), but a weak integer that does not fit is an error. */
Node *op_convert(Node *x, plait_dtype dtype);
/* `x` as f32 or wider; and as its own float dtype, or else f32. */
Node *op_widen(Node *x);
Node *op_to_float(Node *x);
/* `x` in the dtype that plait_sum() gives. */
Node *op_accumulator(Node *x);
/* Fails for a scalar without a device, which can have no other shape. */
Node *on_device(Node *x);
/* Fails for a lazy tensor that is larger than its device's memory. It is for what waits for a pass
 * over `x` to learn a shape, which could otherwise take days. */
Node *within_memory(Node *x);

/* elementwise.c */
Node *op_unary(ScalarOp op, Node *x);
Node *op_binary(ScalarOp op, Node *a, Node *b);
Node *op_where(Node *condition, Node *a, Node *b);
Node *op_sign(Node *x);

/* complex.c. The complex_ functions are what the op_ ones turn to for complex operands. */
Node *op_part(Node *z, Part part);
Node *op_complex(Node *real, Node *imaginary);
Node *complex_cast(Node *x, plait_dtype dtype);
Node *complex_unary(ScalarOp op, Node *x);
Node *complex_binary(ScalarOp op, Node *a, Node *b, plait_dtype dtype);
Node *complex_sign(Node *x);
Node *complex_reduce(ScalarOp op, Node *x, uint32_t axes);
Node *complex_matmul(Node *a, Node *b, plait_dtype dtype);

/* rule.c */
/* Replaces `outputs` by equal nodes, which are differentiated by `rule` alone. */
plait_status attach_rule(GradientRule rule, Node *const *inputs, Node **outputs);

/* views.c */
Node *op_reshape(Node *x, plait_shape shape);
Node *op_permute(Node *x, const uint8_t *order);
Node *op_matrix_transpose(Node *x);
Node *op_broadcast(Node *x, plait_shape shape);
/* A new node for the same value, with exactly these additions to its place in differentiation. */
Node *op_alias(Node *x, uint64_t added_tapes, bool stops_gradient);

/* Part of a row-major array: element c of `shape` is its element offset + c . strides. */
typedef struct {
    plait_shape shape;
    int64_t offset;
    int64_t strides[PLAIT_MAX_RANK];
} Region;

plait_status region_of_ranges(const plait_shape *whole, const plait_range *ranges, size_t count,
                              Region *region);
plait_status region_along_axis(const plait_shape *whole, int axis, plait_range range,
                               Region *region);
/* What a slice shows, or an update replaces. */
Region region_of_node(Node *node);
Node *op_slice(Node *x, const Region *region);
Node *op_slice_axis(Node *x, int axis, plait_range range);

static inline Node *op_part_along(Node *x, int axis, int64_t start, int64_t stop) {
    return op_slice_axis(x, axis, (plait_range){start, stop, 1});
}

/* indexing.c */
Node *op_concat(Node *const *parts, size_t count, int axis);
Node *op_update(Node *x, const Region *region, Node *value);
/* One step of building a tensor of `shape` from parts that do not overlap. At first `whole` is
 * NULL, which here is no error, and then `part` must not be empty. */
Node *op_fill_in(Node *whole, const plait_shape *shape, int axis, plait_range range, Node *part);
Node *op_take(Node *x, Node *indices, int axis);
Node *op_take_along_axis(Node *x, Node *indices, int axis);
/* plait_scatter() for OP_CAST, and its namesakes for OP_ADD, OP_MAX and OP_MIN. */
Node *op_scatter_along(ScalarOp op, Node *x, Node *indices, Node *values, int axis);
/* The primitives: shapes and dtypes are as NODE_GATHER and NODE_SCATTER need. */
Node *op_gather(Node *table, Node *indices, int axis);
Node *op_scatter(ScalarOp op, Node *base, Node *values, Node *indices, int axis);

/* reduction.c */
/* Keeps the reduced axes and the dtype. */
Node *op_reduce(ScalarOp op, Node *x, uint32_t axes);
/* Of a float or complex tensor, likewise. */
Node *op_mean(Node *x, uint32_t axes);
int64_t reduced_count(const Node *x, uint32_t axes);
/* Takes the reduced `axes` from a result that keeps them, unless `keepdims` is set. */
Node *op_drop_axes(Node *result, uint32_t axes, bool keepdims);

/* matmul.c */
Node *op_matmul(Node *a, Node *b);

static inline Node *op_neg(Node *x) {
    return op_unary(OP_NEG, x);
}

static inline Node *op_add(Node *a, Node *b) {
    return op_binary(OP_ADD, a, b);
}

static inline Node *op_sub(Node *a, Node *b) {
    return op_binary(OP_SUB, a, b);
}

static inline Node *op_mul(Node *a, Node *b) {
    return op_binary(OP_MUL, a, b);
}

static inline Node *op_div(Node *a, Node *b) {
    return op_binary(OP_DIV, a, b);
}

static inline Node *op_stop_gradient(Node *x) {
    return x && x->tapes ? op_alias(x, 0, true) : x;
}

#endif
