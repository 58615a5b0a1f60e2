/* Reductions and the matrix product. f16 and bf16 accumulate in f32 and round once. An axis that
 * is out of range or named twice is PLAIT_ERROR_SHAPE. */
#ifndef PLAIT_REDUCTION_H
#define PLAIT_REDUCTION_H

#include <plait/base.h>

/** The sum, 0 if empty. Bools and signed integers give i64; unsigned integers give u64. */
PLAIT_API plait_tensor plait_sum(plait_tensor x, plait_axes axes);

/** The product, 1 if empty, with the dtype that plait_sum() gives. A zero among finite factors
 *  gives zero. */
PLAIT_API plait_tensor plait_prod(plait_tensor x, plait_axes axes);

/** The mean, NaN if empty. Integers and bools give f32. */
PLAIT_API plait_tensor plait_mean(plait_tensor x, plait_axes axes);

/** The largest element, or NaN if there is one. Fails if a reduced axis is empty. */
PLAIT_API plait_tensor plait_max(plait_tensor x, plait_axes axes);

/** The smallest element, or NaN if there is one. Fails if a reduced axis is empty. */
PLAIT_API plait_tensor plait_min(plait_tensor x, plait_axes axes);

/** The position of the first largest element, or of the first NaN, as i64. Over several axes it is
 *  the row-major position within them. Fails if a reduced axis is empty. */
PLAIT_API plait_tensor plait_argmax(plait_tensor x, plait_axes axes);

/** As plait_argmax(), for the smallest element. */
PLAIT_API plait_tensor plait_argmin(plait_tensor x, plait_axes axes);

/** Whether every element is non-zero; true if empty. */
PLAIT_API plait_tensor plait_all(plait_tensor x, plait_axes axes);

/** Whether some element is non-zero; false if empty. */
PLAIT_API plait_tensor plait_any(plait_tensor x, plait_axes axes);

/** exp(x) / sum(exp(x)) along `axis`, without overflow. Integers and bools give f32. */
PLAIT_API plait_tensor plait_softmax(plait_tensor x, int axis);

/** The logarithm of plait_softmax(), without underflow. */
PLAIT_API plait_tensor plait_log_softmax(plait_tensor x, int axis);

/** The matrix product over the last two axes; leading axes broadcast. An operand of rank 1 is a row
 *  on the left and a column on the right. f32 is computed in full f32, never TF32. Not for bool or
 *  rank 0. */
PLAIT_API plait_tensor plait_matmul(plait_tensor a, plait_tensor b);

#endif
