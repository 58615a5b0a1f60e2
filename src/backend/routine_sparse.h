#ifndef PLAIT_BACKEND_ROUTINE_SPARSE_H
#define PLAIT_BACKEND_ROUTINE_SPARSE_H

#include "core/common.h"

/* A matrix in compressed rows times a dense one of `width` columns, summed in a fixed order.
 * Bindings: the starts of the rows and the columns, as i32 that are all in range; the values; the
 * dense matrix; and the result. */
typedef struct {
    plait_dtype dtype; /* f32 or f64. */
    int64_t rows;
    int64_t entries;
    int64_t width;
} SparseProduct;

#endif
