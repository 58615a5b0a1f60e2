/* Sorting, searching and sets, computed on the tensor's device. Sorts are stable in both
 * directions. NaN is larger than any number, and -0 equals 0. Complex numbers have no order, so
 * only plait_unique() and plait_isin() take them. Positions are i64.
 *
 * Sorting 2^31 or more elements along an axis is PLAIT_ERROR_UNSUPPORTED. A gradient goes to the
 * element that was moved. All but plait_unique() work in a compiled program. */
#ifndef PLAIT_SORTING_H
#define PLAIT_SORTING_H

#include <plait/base.h>

/** `x` sorted along `axis`. */
PLAIT_API plait_tensor plait_sort(plait_tensor x, int axis, bool is_descending);

/** The positions along `axis` that put `x` in order. */
PLAIT_API plait_tensor plait_argsort(plait_tensor x, int axis, bool is_descending);

/** Sorts `keys` along `axis`, and moves `values` with them. `keys` has the shape of `values`, or is
 *  a vector as long as its `axis`. Either result may be NULL. */
PLAIT_API plait_status plait_sort_by_key(plait_tensor keys, plait_tensor values, int axis,
                                         bool is_descending, plait_tensor *sorted_keys,
                                         plait_tensor *sorted_values);

/** The `k` largest elements along `axis`, or the smallest, with the most extreme first, and their
 *  positions. Of equal elements the earlier comes first. Either result may be NULL. Fails unless
 *  `k` is from 0 to the length of the axis. */
PLAIT_API plait_status plait_top_k(plait_tensor x, int64_t k, int axis, bool is_largest,
                                   plait_tensor *values, plait_tensor *positions);

/** For each of `values`, how many elements of the ascending vector `sorted` are smaller; or, with
 *  `is_right`, not larger. They are compared in their common dtype, and `values` may be a weak
 *  scalar. If `sorted` is out of order, the counts are unspecified but in range. */
PLAIT_API plait_tensor plait_searchsorted(plait_tensor sorted, plait_tensor values, bool is_right);

/** The distinct elements of `x` in ascending order, in which every NaN is distinct; the row-major
 *  position where each first occurs; for each element of `x`, its place among the distinct ones;
 *  and how often each occurs. Their shapes depend on the data. Any may be NULL. Complex numbers are
 *  ordered by their real parts first. */
PLAIT_API plait_status plait_unique(plait_tensor x, plait_tensor *values,
                                    plait_tensor *first_positions, plait_tensor *inverse,
                                    plait_tensor *counts);

/** Whether each element of `x` equals some element of `set`, in their common dtype. NaN equals
 *  nothing. Either may be a weak scalar. */
PLAIT_API plait_tensor plait_isin(plait_tensor x, plait_tensor set);

#endif
