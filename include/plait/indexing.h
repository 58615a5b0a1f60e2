/* NumPy's x[...] in full. Indices are checked as plait_take()'s are. */
#ifndef PLAIT_INDEXING_H
#define PLAIT_INDEXING_H

#include <plait/manipulation.h>

/** What stands between two commas of x[...]. */
typedef enum plait_subscript_kind {
    PLAIT_SUBSCRIPT_RANGE = 0, /**< The slice `range`. */
    PLAIT_SUBSCRIPT_AT = 1,    /**< The one position `range.start`. Its axis is dropped. */
    PLAIT_SUBSCRIPT_TENSOR =
        2, /**< `tensor`: integer indices, or a mask of as many axes as it has. */
    PLAIT_SUBSCRIPT_NEW_AXIS = 3, /**< Python's None. */
    PLAIT_SUBSCRIPT_REST = 4      /**< Python's "...": the axes that no other subscript names. */
} plait_subscript_kind;

/** One subscript. The fields that its kind does not name are ignored. */
typedef struct plait_subscript {
    plait_subscript_kind kind;
    plait_range range;
    plait_tensor tensor;
} plait_subscript;

/** x[subscripts...]. Without tensors among them it is a view. With a mask, its shape depends on the
 *  data. The indices' axes take the place of their subscripts if those are adjacent, and else come
 *  first. PLAIT_ERROR_INDEX is for a position out of range, a mask or indices whose shapes do not
 *  fit, and more subscripts than `x` has axes for, or than 64. */
PLAIT_API plait_tensor plait_index(plait_tensor x, const plait_subscript *subscripts, size_t count);

/** `x` with x[subscripts...] replaced by `value`, which broadcasts and is converted to the dtype of
 *  `x`. Of equal indices, the last wins. If the only tensor among the subscripts is a mask, and
 *  `value` is the same for all that it selects, this does not wait and can be compiled. */
PLAIT_API plait_tensor plait_index_update(plait_tensor x, const plait_subscript *subscripts,
                                          size_t count, plait_tensor value);

/** plait_index_update() that adds every value to its place, as plait_scatter_add() does. */
PLAIT_API plait_tensor plait_index_add(plait_tensor x, const plait_subscript *subscripts,
                                       size_t count, plait_tensor value);

/** The coordinates of the n non-zero elements in row-major order, as i64 of shape (rank, n). The
 *  shape depends on the data. Fails for rank 0. */
PLAIT_API plait_tensor plait_nonzero(plait_tensor x);

#endif
