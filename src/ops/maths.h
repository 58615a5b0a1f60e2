/* Elementwise operations that are more than one ScalarOp, by the conventions of ops.h. Those that
 * are one, such as OP_HYPOT or OP_COPYSIGN, go through op_unary() and op_binary(). */
#ifndef PLAIT_OPS_MATHS_H
#define PLAIT_OPS_MATHS_H

#include "ops/ops.h"

/* elementwise.c */
/* Records that the operation is not defined for `dtype`. */
Node *refuse_dtype(plait_dtype dtype);
Node *op_isnan(Node *x);
Node *op_isinf(Node *x);
Node *op_isfinite(Node *x);

/* bits.c */
/* The signed integer dtype of the same size as a float one. */
plait_dtype signed_twin(plait_dtype dtype);
Node *op_bitcast(Node *x, plait_dtype dtype);
Node *op_signbit(Node *x);

/* complex.c */
Node *op_conj(Node *x);

static inline Node *magnitude(Node *x) {
    return op_unary(OP_ABS, x);
}

static inline Node *one_minus(Node *x) {
    return op_sub(weak_int(1), x);
}

static inline Node *times(Node *x, double value) {
    return op_mul(x, weak_float(value));
}

static inline Node *equals(Node *x, double value) {
    return op_binary(OP_EQUAL, x, weak_float(value));
}

static inline Node *exceeds(Node *x, double value) {
    return op_binary(OP_LESS, weak_float(value), x);
}

static inline Node *is_under(Node *x, double value) {
    return op_binary(OP_LESS, x, weak_float(value));
}

static inline Node *both(Node *a, Node *b) {
    return op_binary(OP_AND, a, b);
}

static inline Node *either(Node *a, Node *b) {
    return op_binary(OP_OR, a, b);
}

static inline Node *replaced(Node *x, Node *condition, double value) {
    return op_where(condition, weak_float(value), x);
}

/* `x`, or 1 where it is 0: a divisor for a quotient that is not used there. */
static inline Node *non_zero(Node *x) {
    return replaced(x, equals(x, 0), 1);
}

#endif
