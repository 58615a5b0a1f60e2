/* Operations on each element, with the meaning that the Python array API standard gives them.
 * They have its names too, but for plait_neg(), plait_sub(), plait_mul() and plait_div().
 *
 * Operands broadcast, must be on one device, and are promoted to a common dtype. An integer with a
 * float gives that float; f16 with bf16 gives f32; u64 with a signed integer is an error. Integers
 * wrap on overflow. An argument outside a function's domain gives NaN, and is no error.
 * <plait/complex.h> says which operations take complex operands. */
#ifndef PLAIT_ELEMENTWISE_H
#define PLAIT_ELEMENTWISE_H

#include <plait/base.h>

/** Converts to `dtype`. Floats round to nearest even. A float becomes an integer by truncation,
 *  saturating at the limits of `dtype`, and NaN becomes 0. Integers wrap. Anything non-zero is
 *  true. A weak scalar stays without a device, and is no longer weak. */
PLAIT_API plait_tensor plait_astype(plait_tensor x, plait_dtype dtype);

/** The same bits as another real `dtype` of the same size. Neither may be bool. It has no gradient.
 *  A NaN of f16 or bf16 is still a NaN, but its other bits may change. */
PLAIT_API plait_tensor plait_bitcast(plait_tensor x, plait_dtype dtype);

/** `a` where `condition` is non-zero, else `b`. */
PLAIT_API plait_tensor plait_where(plait_tensor condition, plait_tensor a, plait_tensor b);

/** `x` limited to [low, high]. Either bound may be "none". */
PLAIT_API plait_tensor plait_clip(plait_tensor x, plait_tensor low, plait_tensor high);

/* These keep the dtype. */

/** -x. Not for bool. */
PLAIT_API plait_tensor plait_neg(plait_tensor x);
/** |x|. Not for bool. */
PLAIT_API plait_tensor plait_abs(plait_tensor x);
/** -1, 0 or 1; NaN stays NaN. Not for bool. */
PLAIT_API plait_tensor plait_sign(plait_tensor x);
/** x * x. */
PLAIT_API plait_tensor plait_square(plait_tensor x);
/** The largest integer not above x. */
PLAIT_API plait_tensor plait_floor(plait_tensor x);
/** The smallest integer not below x. */
PLAIT_API plait_tensor plait_ceil(plait_tensor x);
/** x rounded towards zero. */
PLAIT_API plait_tensor plait_trunc(plait_tensor x);
/** The nearest integer; ties go to the even one. */
PLAIT_API plait_tensor plait_round(plait_tensor x);
/** maximum(x, 0), whose gradient at 0 is 0. Not for bool. */
PLAIT_API plait_tensor plait_relu(plait_tensor x);

/* These take integers and bools as f32. */

/** The square root. */
PLAIT_API plait_tensor plait_sqrt(plait_tensor x);
/** 1 / x. */
PLAIT_API plait_tensor plait_reciprocal(plait_tensor x);
/** e to the power x. */
PLAIT_API plait_tensor plait_exp(plait_tensor x);
/** exp(x) - 1, accurate near 0. */
PLAIT_API plait_tensor plait_expm1(plait_tensor x);
/** The natural logarithm. */
PLAIT_API plait_tensor plait_log(plait_tensor x);
/** log(1 + x), accurate near 0. */
PLAIT_API plait_tensor plait_log1p(plait_tensor x);
/** The sine, of radians. */
PLAIT_API plait_tensor plait_sin(plait_tensor x);
/** The cosine, of radians. */
PLAIT_API plait_tensor plait_cos(plait_tensor x);
/** The hyperbolic tangent. */
PLAIT_API plait_tensor plait_tanh(plait_tensor x);
/** The error function. */
PLAIT_API plait_tensor plait_erf(plait_tensor x);
/** 1 / (1 + exp(-x)). */
PLAIT_API plait_tensor plait_sigmoid(plait_tensor x);
/** The tangent, of radians. */
PLAIT_API plait_tensor plait_tan(plait_tensor x);
/** The inverse sine, in [-pi/2, pi/2]. */
PLAIT_API plait_tensor plait_asin(plait_tensor x);
/** The inverse cosine, in [0, pi]. */
PLAIT_API plait_tensor plait_acos(plait_tensor x);
/** The inverse tangent, in [-pi/2, pi/2]. */
PLAIT_API plait_tensor plait_atan(plait_tensor x);
/** The hyperbolic sine. */
PLAIT_API plait_tensor plait_sinh(plait_tensor x);
/** The hyperbolic cosine. */
PLAIT_API plait_tensor plait_cosh(plait_tensor x);
/** The inverse hyperbolic sine. */
PLAIT_API plait_tensor plait_asinh(plait_tensor x);
/** The inverse hyperbolic cosine. */
PLAIT_API plait_tensor plait_acosh(plait_tensor x);
/** The inverse hyperbolic tangent. */
PLAIT_API plait_tensor plait_atanh(plait_tensor x);
/** The logarithm to base 2. Exact for powers of 2. */
PLAIT_API plait_tensor plait_log2(plait_tensor x);
/** The logarithm to base 10. */
PLAIT_API plait_tensor plait_log10(plait_tensor x);
/** The real cube root. Exact for perfect cubes. */
PLAIT_API plait_tensor plait_cbrt(plait_tensor x);
/** 1 - erf(x), accurate for large x. */
PLAIT_API plait_tensor plait_erfc(plait_tensor x);
/** The gamma function: infinite at 0, with its sign, and NaN at the negative integers. */
PLAIT_API plait_tensor plait_gamma(plait_tensor x);
/** The logarithm of the gamma function's magnitude: infinite at 0 and the negative integers. For
 *  x < 0, where it has many zeros, its error is a few ulp of max(|result|, 4, log(-x)). */
PLAIT_API plait_tensor plait_lgamma(plait_tensor x);
/** The derivative of plait_lgamma(), with the same kind of error: -1 / x at 0, and NaN at the
 *  negative integers. Its gradients, of any order, are the polygamma functions. */
PLAIT_API plait_tensor plait_digamma(plait_tensor x);
/** The angle of the point (b, a) from the positive x axis, in [-pi, pi]. Its gradient at the
 *  origin is 0. */
PLAIT_API plait_tensor plait_atan2(plait_tensor a, plait_tensor b);
/** sqrt(a * a + b * b), without overflow or underflow on the way. Its gradient at the origin is
 *  0. */
PLAIT_API plait_tensor plait_hypot(plait_tensor a, plait_tensor b);
/** log(exp(a) + exp(b)), without overflow. Where a and b are both negative the result may be
 *  near 0, and its error is a few ulp of max(|result|, 1). */
PLAIT_API plait_tensor plait_logaddexp(plait_tensor a, plait_tensor b);
/** The magnitude of a with the sign bit of b. Exact for subnormals on every device. */
PLAIT_API plait_tensor plait_copysign(plait_tensor a, plait_tensor b);
/** The next value of the dtype after a, towards b; b if they are equal. Exact for subnormals on
 *  every device. It has no gradient. */
PLAIT_API plait_tensor plait_nextafter(plait_tensor a, plait_tensor b);

/* Arithmetic. */

/** a + b. For bools, or. */
PLAIT_API plait_tensor plait_add(plait_tensor a, plait_tensor b);
/** a - b. Not for bool. */
PLAIT_API plait_tensor plait_sub(plait_tensor a, plait_tensor b);
/** a * b. For bools, and. */
PLAIT_API plait_tensor plait_mul(plait_tensor a, plait_tensor b);
/** a / b. Integers and bools divide as f32. */
PLAIT_API plait_tensor plait_div(plait_tensor a, plait_tensor b);
/** floor(a / b). An integer divided by 0 gives 0, and an infinite operand gives a / b. Not for
 *  bool. */
PLAIT_API plait_tensor plait_floor_divide(plait_tensor a, plait_tensor b);
/** a - b * floor(a / b), with the sign of b. An integer modulo 0 gives 0. Not for bool. */
PLAIT_API plait_tensor plait_remainder(plait_tensor a, plait_tensor b);
/** a to the power b. An integer to a negative power gives 0, unless it is 1 or -1. Not for bool. */
PLAIT_API plait_tensor plait_pow(plait_tensor a, plait_tensor b);
/** The larger, or NaN if either is NaN. */
PLAIT_API plait_tensor plait_maximum(plait_tensor a, plait_tensor b);
/** The smaller, or NaN if either is NaN. */
PLAIT_API plait_tensor plait_minimum(plait_tensor a, plait_tensor b);

/* These give bool. */

/** a == b. */
PLAIT_API plait_tensor plait_equal(plait_tensor a, plait_tensor b);
/** a != b. */
PLAIT_API plait_tensor plait_not_equal(plait_tensor a, plait_tensor b);
/** a < b. */
PLAIT_API plait_tensor plait_less(plait_tensor a, plait_tensor b);
/** a <= b. */
PLAIT_API plait_tensor plait_less_equal(plait_tensor a, plait_tensor b);
/** a > b. */
PLAIT_API plait_tensor plait_greater(plait_tensor a, plait_tensor b);
/** a >= b. */
PLAIT_API plait_tensor plait_greater_equal(plait_tensor a, plait_tensor b);
/** Whether both are non-zero. */
PLAIT_API plait_tensor plait_logical_and(plait_tensor a, plait_tensor b);
/** Whether either is non-zero. */
PLAIT_API plait_tensor plait_logical_or(plait_tensor a, plait_tensor b);
/** Whether exactly one is non-zero. */
PLAIT_API plait_tensor plait_logical_xor(plait_tensor a, plait_tensor b);
/** Whether x is zero. */
PLAIT_API plait_tensor plait_logical_not(plait_tensor x);
/** Whether x is NaN. */
PLAIT_API plait_tensor plait_isnan(plait_tensor x);
/** Whether x is infinite. */
PLAIT_API plait_tensor plait_isinf(plait_tensor x);
/** Whether x is neither NaN nor infinite. */
PLAIT_API plait_tensor plait_isfinite(plait_tensor x);
/** Whether the sign bit of a real x is set, as it is for -0. A NaN that was computed, or is of f16,
 *  may have either sign. */
PLAIT_API plait_tensor plait_signbit(plait_tensor x);
/** Whether |a - b| <= absolute + relative * |b|. Equal infinities are close, and two NaN are if
 *  `equal_nan` is set. The comparison is in f32, unless the operands are of f64 or complex128, but
 *  the difference of integers is taken exactly. */
PLAIT_API plait_tensor plait_isclose(plait_tensor a, plait_tensor b, double relative,
                                     double absolute, bool equal_nan);

/* These take integers and bools only. */

/** a & b. */
PLAIT_API plait_tensor plait_bitwise_and(plait_tensor a, plait_tensor b);
/** a | b. */
PLAIT_API plait_tensor plait_bitwise_or(plait_tensor a, plait_tensor b);
/** a ^ b. */
PLAIT_API plait_tensor plait_bitwise_xor(plait_tensor a, plait_tensor b);
/** a << b. A negative count, or one of the width or more, gives 0. Not for bool. */
PLAIT_API plait_tensor plait_bitwise_left_shift(plait_tensor a, plait_tensor b);
/** a >> b, keeping the sign. Such a count gives 0, or -1 for a negative a. Not for bool. */
PLAIT_API plait_tensor plait_bitwise_right_shift(plait_tensor a, plait_tensor b);
/** ~x. For bool, not. */
PLAIT_API plait_tensor plait_bitwise_invert(plait_tensor x);
/** The greatest common divisor: 0 for two zeros, and not negative unless it wraps. Not for bool. */
PLAIT_API plait_tensor plait_gcd(plait_tensor a, plait_tensor b);
/** The least common multiple, which is not negative unless it wraps. Not for bool. */
PLAIT_API plait_tensor plait_lcm(plait_tensor a, plait_tensor b);

#endif
