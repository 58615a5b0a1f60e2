/* Statistics, with the meaning that NumPy and SciPy give them. Where the result is a float,
 * integers and bools give f32. A NaN among the elements gives NaN. */
#ifndef PLAIT_STATISTICS_H
#define PLAIT_STATISTICS_H

#include <plait/base.h>

/** How many elements are non-zero, as i64. */
PLAIT_API plait_tensor plait_count_nonzero(plait_tensor x, plait_axes axes);

/** The sum of squared distances from the mean, over n - correction; NaN unless that is positive. It
 *  is real for complex `x`. */
PLAIT_API plait_tensor plait_var(plait_tensor x, plait_axes axes, double correction);

/** The square root of plait_var(). */
PLAIT_API plait_tensor plait_std(plait_tensor x, plait_axes axes, double correction);

/** The third central moment over the second to the power 1.5, with no correction for bias. NaN if
 *  the elements are equal to within rounding. Not for complex. */
PLAIT_API plait_tensor plait_skew(plait_tensor x, plait_axes axes);

/** The fourth central moment over the square of the second, less 3, with no correction for bias.
 *  NaN and complex are as for plait_skew(). */
PLAIT_API plait_tensor plait_kurtosis(plait_tensor x, plait_axes axes);

/** The covariance matrix of x[..., variable, observation], over n - correction. A vector is one
 *  variable, and gives rank 0. */
PLAIT_API plait_tensor plait_cov(plait_tensor x, double correction);

/** The middle element, or the mean of the middle two; NaN if there are none. This and the next two
 *  sort, so they take no complex numbers and reduce fewer than 2^31 elements to each result. */
PLAIT_API plait_tensor plait_median(plait_tensor x, plait_axes axes);

/** The quantiles `q`, a scalar or a vector in [0, 1], by linear interpolation. The axis of `q`, if
 *  it has one, comes first in the result, whose dtype does not depend on `q`. A `q` out of range is
 *  PLAIT_ERROR_ARGUMENT; or, if it is on a device or given to a compiled program, PLAIT_ERROR_INDEX
 *  when the result is read. There are gradients for both `x` and `q`. */
PLAIT_API plait_tensor plait_quantile(plait_tensor x, plait_tensor q, plait_axes axes);

/** The commonest element, the smallest if there are several, and its i64 count. Either result may
 *  be NULL. NaN counts as a value like any other. Fails if a reduced axis is empty. */
PLAIT_API plait_status plait_mode(plait_tensor x, plait_axes axes, plait_tensor *values,
                                  plait_tensor *counts);

/** How often each integer from 0 occurs in the vector `x`, as i64; or the sum of their `weights`,
 *  unless that is "none". The length is the largest element plus one, so it depends on the data,
 *  and at least `min_length`. A negative element is PLAIT_ERROR_INDEX. `weights` has the shape of
 *  `x`, and gives the dtype of its plait_sum(). */
PLAIT_API plait_tensor plait_bincount(plait_tensor x, plait_tensor weights, int64_t min_length);

/** How many elements lie in each bin [edges[i], edges[i + 1]), as i64; or the sum of their
 *  `weights`, unless that is "none". `edges` is an ascending vector, which is not checked, and the
 *  last bin includes its end. Other elements and NaN are left out. `weights` is as for
 *  plait_bincount(). */
PLAIT_API plait_tensor plait_histogram(plait_tensor x, plait_tensor edges, plait_tensor weights);

#endif
