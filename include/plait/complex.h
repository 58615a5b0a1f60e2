/* Complex numbers. An element is its real part followed by its imaginary part, as in C.
 *
 * Complex tensors work in views, indexing, plait_where(), plait_astype(), plait_matmul(), and
 * plait_sum(), plait_prod(), plait_mean(), plait_all() and plait_any(); in add, sub, mul, div, pow,
 * neg, abs, sign, square, reciprocal, round, sqrt, exp, expm1, log, log1p, log2 and log10; in sin,
 * cos, tan, sinh, cosh, tanh and their inverses; and in equal, not_equal, isclose, isnan, isinf,
 * isfinite and the logical operations. Other elementwise functions and whatever needs an order are
 * PLAIT_ERROR_DTYPE, and so is converting to a real dtype other than bool.
 *
 * Branch cuts and special values are those of the array API standard, and the sign of a zero part
 * chooses the side of a cut. In add, sub and mul, and as a divisor, a real operand has no imaginary
 * part, rather than a zero one.
 *
 * With f64 a complex operand gives complex128, and with any other real dtype it keeps its own. The
 * gradient of a real value with respect to x + iy is d/dx + i d/dy, as in PyTorch. */
#ifndef PLAIT_COMPLEX_H
#define PLAIT_COMPLEX_H

#include <plait/base.h>

/** A weak complex scalar. It reads as complex128. */
PLAIT_API plait_tensor plait_complex(double real, double imaginary);

/** real + i imaginary, of two real tensors that broadcast: complex128 for f64, else complex64. */
PLAIT_API plait_tensor plait_complex_of(plait_tensor real, plait_tensor imaginary);

/** The real part. Of a real tensor, the tensor. */
PLAIT_API plait_tensor plait_real(plait_tensor x);

/** The imaginary part. Of a real tensor, zeros. */
PLAIT_API plait_tensor plait_imag(plait_tensor x);

/** The conjugate. Of a real tensor, the tensor. */
PLAIT_API plait_tensor plait_conj(plait_tensor x);

/** The angle from the positive real axis, in [-pi, pi]. Integers and bools give f32. */
PLAIT_API plait_tensor plait_angle(plait_tensor x);

#endif
