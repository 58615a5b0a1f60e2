/* Views, joins and indexing. A view shares its base's memory and costs no kernel of its own.
 * Negative axes count from the last. */
#ifndef PLAIT_MANIPULATION_H
#define PLAIT_MANIPULATION_H

#include <plait/base.h>

/** Stands for a bound that a Python slice leaves out, as in x[2:] or x[::-1]. As a step it is 1. */
#define PLAIT_OPEN INT64_MIN

/** A Python slice of one axis. Negative bounds count from the end, and bounds past either end are
 *  clipped. A step of 0 is an error. */
typedef struct plait_range {
    int64_t start;
    int64_t stop;
    int64_t step;
} plait_range;

/** A view with the same elements in row-major order. One size may be -1, to be inferred. */
PLAIT_API plait_tensor plait_reshape(plait_tensor x, plait_shape shape);

/** A view whose axis i is axis `order[i]` of `x`. PLAIT_ALL_AXES reverses the axes. */
PLAIT_API plait_tensor plait_permute_dims(plait_tensor x, plait_axes order);

/** A view with the last two axes swapped. Fails below rank 2. */
PLAIT_API plait_tensor plait_matrix_transpose(plait_tensor x);

/** A view that repeats `x` along new leading axes and along its axes of size 1. */
PLAIT_API plait_tensor plait_broadcast_to(plait_tensor x, plait_shape shape);

/** A view with a new axis of size 1, which is `axis` of the result. */
PLAIT_API plait_tensor plait_expand_dims(plait_tensor x, int axis);

/** A view without `axes`, which must have size 1. PLAIT_ALL_AXES drops every axis of size 1. */
PLAIT_API plait_tensor plait_squeeze(plait_tensor x, plait_axes axes);

/** A view that runs backwards along `axes`. */
PLAIT_API plait_tensor plait_flip(plait_tensor x, plait_axes axes);

/** The view x[ranges[0], ranges[1], ...]. Axes after the first `count` are whole. */
PLAIT_API plait_tensor plait_slice(plait_tensor x, const plait_range *ranges, size_t count);

/** The view start:stop:step along one axis, by the rules of plait_range. */
PLAIT_API plait_tensor plait_slice_axis(plait_tensor x, int axis, int64_t start, int64_t stop,
                                        int64_t step);

/** `x` with x[ranges...] replaced by `value`, which broadcasts and is converted to the dtype of
 *  `x`. The result takes over the memory of `x` if nothing else can still see it. */
PLAIT_API plait_tensor plait_slice_update(plait_tensor x, const plait_range *ranges, size_t count,
                                          plait_tensor value);

/** `length` elements along `axis` from `start`, an integer tensor of rank 0 or a weak integer. A
 *  compiled program can take `start` as an input, and change it without a new trace. The window
 *  must lie inside the axis; if not, reading the result fails with PLAIT_ERROR_INDEX. */
PLAIT_API plait_tensor plait_window(plait_tensor x, int axis, plait_tensor start, int64_t length);

/** `x` with the window at `start` replaced by `value`, whose size along `axis` is the window's
 *  length. `value` has the rank of `x` and broadcasts along the other axes. */
PLAIT_API plait_tensor plait_window_update(plait_tensor x, int axis, plait_tensor start,
                                           plait_tensor value);

/** The same values, which evaluate into row-major memory of their own even if `x` is a view. */
PLAIT_API plait_tensor plait_copy(plait_tensor x);

/** Joins at least one tensor along `axis`. Their other sizes must agree; dtypes are promoted. */
PLAIT_API plait_tensor plait_concat(const plait_tensor *tensors, size_t count, int axis);

/** Joins at least one tensor of one shape along a new axis, which is `axis` of the result. */
PLAIT_API plait_tensor plait_stack(const plait_tensor *tensors, size_t count, int axis);

/** Cuts `axis` into `count` views and puts them in `parts`. `sizes` are their lengths, which must
 *  add up to the axis's. If it is NULL they are equal, and `count` must divide the axis. To split a
 *  tensor over devices, see plait_split_over(). */
PLAIT_API plait_status plait_split(plait_tensor x, int axis, const int64_t *sizes, size_t count,
                                   plait_tensor *parts);

/** A view in which the axes `from` are at the places `to`, and the others keep their order. */
PLAIT_API plait_tensor plait_moveaxis(plait_tensor x, plait_axes from, plait_axes to);

/** A view of x[..., i, i + offset], in place of the last two axes. */
PLAIT_API plait_tensor plait_diagonal(plait_tensor x, int64_t offset);

/** `x` rotated by `shifts[i]` along the i-th of `axes`. PLAIT_ALL_AXES rotates the elements in
 *  row-major order by `shifts[0]`. An axis may be named twice. Any other `count` of shifts is
 *  PLAIT_ERROR_SHAPE. */
PLAIT_API plait_tensor plait_roll(plait_tensor x, const int64_t *shifts, size_t count,
                                  plait_axes axes);

/** `x` repeated whole, `times.dims[i]` times along axis i. The shorter of the two shapes gets
 *  leading ones. */
PLAIT_API plait_tensor plait_tile(plait_tensor x, plait_shape times);

/** Repeats each element along `axis`. `repeats` is a weak integer, or an integer tensor of one
 *  element or of one for each; none may be negative. With a tensor, the result's shape depends on
 *  the data. With either, `repeats` cannot be an input of a compiled program. */
PLAIT_API plait_tensor plait_repeat(plait_tensor x, plait_tensor repeats, int axis);

/** What lies beyond an edge, shown for the elements 1 2 3. */
typedef enum plait_pad_mode {
    PLAIT_PAD_CONSTANT = 0,  /**< v v | 1 2 3 */
    PLAIT_PAD_EDGE = 1,      /**< 1 1 | 1 2 3 */
    PLAIT_PAD_REFLECT = 2,   /**< 3 2 | 1 2 3 */
    PLAIT_PAD_SYMMETRIC = 3, /**< 2 1 | 1 2 3 */
    PLAIT_PAD_WRAP = 4       /**< 2 3 | 1 2 3 */
} plait_pad_mode;

/** `x` with `widths[2 * i]` elements before axis i and `widths[2 * i + 1]` after it, for each of
 *  its axes, so `count` must be twice its rank. None may be negative. `value` is the constant, of
 *  rank 0; "none" is 0. Only a constant can pad an empty axis. */
PLAIT_API plait_tensor plait_pad(plait_tensor x, const int64_t *widths, size_t count,
                                 plait_pad_mode mode, plait_tensor value);

/** x[i + 1] - x[i] along `axis`, taken `times` times. For bool, whether the two differ. An axis
 *  that is too short becomes empty. Otherwise, more than 1,024 times is PLAIT_ERROR_UNSUPPORTED. */
PLAIT_API plait_tensor plait_diff(plait_tensor x, int axis, int64_t times);

/* Indices may be of any integer dtype, and negative ones count from the end. One that is out of
 * range touches no memory. It makes reading the result, or anything computed from the result, fail
 * with PLAIT_ERROR_INDEX. Only the indices that are used are sure to be checked: not those that a
 * later slice leaves out. If the result of plait_take() or plait_index() is empty, they are checked
 * at once, which waits, or in a compiled program not at all. */

/** Picks `indices` along `axis`. The shape of `indices` takes the place of that axis. */
PLAIT_API plait_tensor plait_take(plait_tensor x, plait_tensor indices, int axis);

/** result[i, j] = x[i, indices[i, j]] for axis 1, and so on. `indices` has the rank of `x`, and the
 *  two broadcast along the other axes. */
PLAIT_API plait_tensor plait_take_along_axis(plait_tensor x, plait_tensor indices, int axis);

/** `x` with x[i, indices[i, j]] = values[i, j] for axis 1, and so on. `indices` has the rank of
 *  `x`. It and `values` broadcast to the shape of `x` along the other axes, and to each other along
 *  `axis`. `values` is converted to the dtype of `x`. Of equal indices, the last wins. */
PLAIT_API plait_tensor plait_scatter(plait_tensor x, plait_tensor indices, plait_tensor values,
                                     int axis);

/** plait_scatter() that adds every value to its place. Floats that meet in one place are added in
 *  no fixed order on a GPU, so their last bits may differ between runs, unless the device was
 *  opened as `deterministic`. f16 and bf16 are added as f32, in new memory. Not for bool. */
PLAIT_API plait_tensor plait_scatter_add(plait_tensor x, plait_tensor indices, plait_tensor values,
                                         int axis);

/** plait_scatter() that keeps the largest of what meets in a place, the element of `x` included, or
 *  NaN. A tie shares the gradient equally. Not for complex. */
PLAIT_API plait_tensor plait_scatter_max(plait_tensor x, plait_tensor indices, plait_tensor values,
                                         int axis);

/** plait_scatter_max() for the smallest. */
PLAIT_API plait_tensor plait_scatter_min(plait_tensor x, plait_tensor indices, plait_tensor values,
                                         int axis);

#endif
