#include "ops/linalg/factorisations.h"
#include "ops/linalg/gradients.h"

#include <math.h>

static Node *power(Node *x, double exponent) {
    return op_binary(OP_POW, x, weak_float(exponent));
}

/* power() of what is not negative, with a gradient of 0 at 0 instead of NaN. */
static Node *flat_power(Node *x, double exponent) {
    if (!x || !x->tapes) return power(x, exponent);
    Node *is_zero = equals(x, 0);
    return op_where(is_zero, weak_float(exponent > 0 ? 0 : INFINITY),
                    power(op_where(is_zero, weak_int(1), x), exponent));
}

/* Scaling by a power of two adds no rounding error. The gradient goes round the scale, whose square
 * is out of range. */
static Node *euclidean_norm(Node *x, uint32_t axes) {
    Node *scale = safe_scale(op_reduce(OP_MAX, larger_part(x), axes));
    Node *total = op_reduce(OP_ADD, squared_magnitude(op_mul(x, scale)), axes);
    Node *norm = op_div(op_unary(OP_SQRT, total), scale);
    return x->tapes ? with_rule(RULE_EUCLIDEAN_NORM, &x, norm) : norm;
}

/* The element that matters most is scaled to 1. A small order's powers stay in range as they are.
 */
static Node *general_norm(Node *sizes, uint32_t axes, double order) {
    Node *unit = weak_int(1);
    if (fabs(order) >= 1) {
        Node *extreme = op_reduce(order > 0 ? OP_MAX : OP_MIN, op_stop_gradient(sizes), axes);
        Node *is_usable = op_binary(OP_AND, op_binary(OP_LESS, weak_int(0), extreme),
                                    op_binary(OP_LESS, extreme, weak_float(INFINITY)));
        unit = op_where(is_usable, extreme, unit);
    }
    Node *total = op_reduce(OP_ADD, flat_power(op_div(sizes, unit), order), axes);
    return op_mul(flat_power(total, 1 / order), unit);
}

/* The largest of no magnitudes is 0, and the smallest is an error. */
static Node *extreme_size(ScalarOp op, Node *sizes, uint32_t axes) {
    bool is_empty = sizes && reduced_count(sizes, axes) == 0;
    return op_reduce(is_empty && op == OP_MAX ? OP_ADD : op, sizes, axes);
}

static Node *wide_norm(Node *x, uint32_t axes, double order) {
    Node *sizes = op_unary(OP_ABS, x);
    if (!sizes) return NULL;
    if (isinf(order)) return extreme_size(order > 0 ? OP_MAX : OP_MIN, sizes, axes);
    if (order == 0) {
        Node *counts = op_cast(op_binary(OP_NOT_EQUAL, x, weak_int(0)), sizes->dtype);
        return op_reduce(OP_ADD, counts, axes);
    }
    if (order == 1) return op_reduce(OP_ADD, sizes, axes);
    if (reduced_count(x, axes) == 0) return power(op_reduce(OP_ADD, sizes, axes), 1 / order);
    return order == 2 ? euclidean_norm(x, axes) : general_norm(sizes, axes, order);
}

/* A norm that was computed in f32 or wider, in the real dtype of its operand. */
static Node *narrowed(Node *norm, const Node *x) {
    return dtype_is_float(x->dtype) && !x->is_weak ? op_cast(norm, x->dtype) : norm;
}

static Node *vector_norm(Node *x, plait_axes axes, double order) {
    uint32_t mask = 0;
    if (!x || axes_mask(&axes, x->rank, &mask) != PLAIT_OK) return NULL;
    if (isnan(order)) return REFUSE(PLAIT_ERROR_ARGUMENT, "the order is NaN");
    return narrowed(op_drop_axes(wide_norm(op_widen(x), mask, order), mask, axes.keepdims), x);
}

static Node *extreme_of_vectors(ScalarOp op, Node *sizes) {
    uint32_t last = sizes ? 1U << (sizes->rank - 1) : 0;
    return op_drop_axes(extreme_size(op, sizes, last), last, false);
}

static Node *row_sums(Node *x) {
    return reduce_vectors(OP_ADD, op_unary(OP_ABS, op_widen(x)));
}

static Node *matrix_norm(Node *x, plait_matrix_norm_kind norm) {
    if (!require_matrix(x)) return NULL;
    switch (norm) {
    case PLAIT_NORM_FROBENIUS: return vector_norm(x, (plait_axes){.count = 2, .axes = {-2, -1}}, 2);
    case PLAIT_NORM_NUCLEAR: return reduce_vectors(OP_ADD, op_singular_values(x));
    case PLAIT_NORM_MAX_SINGULAR: return extreme_of_vectors(OP_MAX, op_singular_values(x));
    case PLAIT_NORM_MIN_SINGULAR: return extreme_of_vectors(OP_MIN, op_singular_values(x));
    case PLAIT_NORM_MAX_COLUMN_SUM:
        return matrix_norm(op_matrix_transpose(x), PLAIT_NORM_MAX_ROW_SUM);
    case PLAIT_NORM_MIN_COLUMN_SUM:
        return matrix_norm(op_matrix_transpose(x), PLAIT_NORM_MIN_ROW_SUM);
    case PLAIT_NORM_MAX_ROW_SUM: return narrowed(extreme_of_vectors(OP_MAX, row_sums(x)), x);
    case PLAIT_NORM_MIN_ROW_SUM: return narrowed(extreme_of_vectors(OP_MIN, row_sums(x)), x);
    }
    return REFUSE(PLAIT_ERROR_ARGUMENT, "%d is not a plait_matrix_norm_kind", (int)norm);
}

plait_tensor plait_vector_norm(plait_tensor x, plait_axes axes, double order) {
    RETURN_TENSOR(vector_norm(call_tensor(x), axes, order));
}

plait_tensor plait_matrix_norm(plait_tensor x, plait_matrix_norm_kind norm) {
    RETURN_TENSOR(matrix_norm(call_tensor(x), norm));
}
