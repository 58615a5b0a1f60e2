/* The binary exponents of f32 and f64 tensors. Scaling by a power of two is exact, so it can move
 * a value into the dtype's range and back. */
#ifndef PLAIT_OPS_EXPONENT_H
#define PLAIT_OPS_EXPONENT_H

#include "ops/ops.h"

#include <float.h>

/* That of the largest finite number of `real`, which is f32 or f64. */
static inline int highest_exponent(plait_dtype real) {
    return (real == PLAIT_F64 ? DBL_MAX_EXP : FLT_MAX_EXP) - 1;
}

/* floor(log2(x)) of an `x` without a sign, as integers. It is -highest_exponent() for 0 and the
 * subnormals, and highest_exponent() + 1 for an infinity and NaN. */
Node *op_exponent_of(Node *x);

/* 2^exponent, for an `exponent` that is smaller in size than highest_exponent(). */
Node *op_power_of_two(Node *exponent, plait_dtype real);

#endif
