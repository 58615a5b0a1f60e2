#ifndef PLAIT_BACKEND_ROUTINE_SORT_H
#define PLAIT_BACKEND_ROUTINE_SORT_H

#include "core/dtype.h"

/* Sorts each row as plait_sort() does. Bindings: the keys; the result; and working space of
 * sort_space_bytes(), unless that is 0. */
typedef struct {
    plait_dtype dtype; /* Any that is not complex. */
    int64_t rows;
    int64_t length; /* Below 2^31. */
    bool is_descending;
    bool gives_positions; /* As i64, instead of the keys. */
} Sort;

/* Longer rows need working space. */
enum { SORT_SHORT_LENGTH = 1 << 18 };

/* Room for a key, and for its position if that is wanted. */
static inline int64_t sort_item_bytes(const Sort *sort) {
    return (int64_t)(plait_dtype_size(sort->dtype) == 8 ? 8 : 4) << sort->gives_positions;
}

static inline int64_t sort_space_bytes(const Sort *sort) {
    return sort->length > SORT_SHORT_LENGTH ? 2 * sort->length * sort_item_bytes(sort) : 0;
}

/* The bits of positive infinity, or 0 if the dtype is not a float. */
static inline uint64_t sort_infinity_bits(plait_dtype dtype) {
    if (!dtype_is_float(dtype)) return 0;
    return (UINT64_C(1) << (8 * plait_dtype_size(dtype) - 1)) -
           (UINT64_C(1) << (dtype_precision(dtype) - 1));
}

#endif
