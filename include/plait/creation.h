/* Tensors with a pattern. They take no memory until they are evaluated. */
#ifndef PLAIT_CREATION_H
#define PLAIT_CREATION_H

#include <plait/base.h>

/** plait_full() with the device, dtype and shape of `x`, and split as that is if it is on a group.
 *  It does not evaluate `x`, or depend on its values. Fails for a scalar without a device. */
PLAIT_API plait_tensor plait_full_like(plait_tensor x, plait_tensor value);

/** plait_empty() with the device, dtype and shape of `x`, likewise. */
PLAIT_API plait_tensor plait_empty_like(plait_tensor x);

/** plait_full_like() with 0. */
PLAIT_API plait_tensor plait_zeros_like(plait_tensor x);

/** plait_full_like() with 1. */
PLAIT_API plait_tensor plait_ones_like(plait_tensor x);

/** For each of the integers `indices`, `count` elements of `dtype` along a new last axis: 1 at that
 *  index, and 0 elsewhere. An index that is negative or too large gives all zeros. Fails for a
 *  scalar without a device. */
PLAIT_API plait_tensor plait_one_hot(plait_tensor indices, int64_t count, plait_dtype dtype);

/** A matrix with ones on the diagonal that is `offset` above the main one, and zeros elsewhere. */
PLAIT_API plait_tensor plait_eye(plait_device device, plait_dtype dtype, int64_t rows,
                                 int64_t columns, int64_t offset);

/** plait_arange() for real bounds: ceil((stop - start) / step) elements. For an integer `dtype`,
 *  the first two are truncated and set the step, as in NumPy. */
PLAIT_API plait_tensor plait_arange_float(plait_device device, plait_dtype dtype, double start,
                                          double stop, double step);

/** `count` evenly spaced values from `start` to `stop`, two real or complex scalars without a
 *  device. `stop` is the last value if `includes_stop` is set, and else the one after the last.
 *  `dtype` is a float or complex, and complex if a bound is. */
PLAIT_API plait_tensor plait_linspace(plait_device device, plait_dtype dtype, plait_tensor start,
                                      plait_tensor stop, int64_t count, bool includes_stop);

/** Each matrix of `x` with zeros above the diagonal that is `offset` above the main one. */
PLAIT_API plait_tensor plait_tril(plait_tensor x, int64_t offset);

/** Each matrix of `x` with zeros below the diagonal that is `offset` above the main one. */
PLAIT_API plait_tensor plait_triu(plait_tensor x, int64_t offset);

/** Sets `grids[i]` to a view that repeats the vector `vectors[i]` along every axis but axis i. With
 *  `is_cartesian`, the first two axes are swapped, as by NumPy's indexing="xy". */
PLAIT_API plait_status plait_meshgrid(const plait_tensor *vectors, size_t count, bool is_cartesian,
                                      plait_tensor *grids);

#endif
