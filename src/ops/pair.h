/* Complex functions, composed from operations on the two parts, which have one dtype and are not
 * weak.
 *
 * Their gradients follow from the composition. So the side of a choice that is not taken must stay
 * finite, or its zero cotangent would turn to NaN; and a formula must be smooth up to the axes. */
#ifndef PLAIT_OPS_PAIR_H
#define PLAIT_OPS_PAIR_H

#include "ops/maths.h"

#include <math.h>

typedef struct {
    Node *real;
    Node *imaginary;
} Pair;

/* complex.c */
Node *pair_apply(Pair (*function)(Pair), Node *z);

/* complex_arithmetic.c */
Pair pair_multiply(Pair a, Pair b);
Pair pair_divide(Pair a, Pair b);
Pair pair_sign(Pair z);
Pair pair_sqrt(Pair z);
/* For parts that are finite, and far from overflowing. */
Pair pair_moderate_sqrt(Pair z);

/* A power of two that moves a number away from overflow and from the subnormals. */
typedef struct {
    Node *is_huge;
    Node *is_tiny;
    Node *factor; /* HUGE_FACTOR, TINY_FACTOR or 1. */
} Rescaling;

#define HUGE_FACTOR 0x1p-4
#define TINY_FACTOR 0x1p64

Rescaling pair_rescaling(Pair z);
/* One of three numbers, in the dtype of the factor. */
Node *rescaling_choose(Rescaling rescaling, double if_huge, double if_tiny, double otherwise);

/* complex_exponential.c */
Pair pair_exp(Pair z);
Pair pair_expm1(Pair z);
Pair pair_log(Pair z);
Pair pair_log1p(Pair z);
Pair pair_log2(Pair z);
Pair pair_log10(Pair z);
Pair pair_sinh(Pair z);
Pair pair_cosh(Pair z);
Pair pair_tanh(Pair z);
Pair pair_sin(Pair z);
Pair pair_cos(Pair z);
Pair pair_tan(Pair z);

/* complex_inverse.c */
Pair pair_asin(Pair z);
Pair pair_acos(Pair z);
Pair pair_atan(Pair z);
Pair pair_asinh(Pair z);
Pair pair_acosh(Pair z);
Pair pair_atanh(Pair z);

/* i conj(z). On both sides of an odd function it turns sinh into sin, and so on. */
static inline Pair swapped(Pair z) {
    return (Pair){z.imaginary, z.real};
}

static inline Pair each_part(ScalarOp op, Pair z, Node *real) {
    return (Pair){op_binary(op, z.real, real), op_binary(op, z.imaginary, real)};
}

static inline Pair pair_where(Node *condition, Pair a, Pair b) {
    return (Pair){op_where(condition, a.real, b.real),
                  op_where(condition, a.imaginary, b.imaginary)};
}

static inline Node *modulus(Pair z) {
    return op_binary(OP_HYPOT, z.real, z.imaginary);
}

/* |x|, with the slope at 0 that the sign of that zero gives. */
static inline Node *folded(Node *x) {
    return op_binary(OP_COPYSIGN, x, weak_int(1));
}

/* -x where `sign` has its sign bit set, so that -0 lies on the lower side of a branch cut. */
static inline Node *times_sign(Node *x, Node *sign) {
    return op_mul(x, op_binary(OP_COPYSIGN, weak_int(1), sign));
}

/* On an axis, a part has a known `value` even where infinity or NaN in the other has spoilt it. */
static inline Node *on_axis(Node *part, Node *coordinate, Node *value) {
    return op_where(both(op_isnan(part), equals(coordinate, 0)), value, part);
}

#endif
