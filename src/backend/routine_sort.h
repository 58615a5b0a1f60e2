#ifndef PLAIT_BACKEND_ROUTINE_SORT_H
#define PLAIT_BACKEND_ROUTINE_SORT_H

#include "core/common.h"

/* Sorts each row as plait_sort() does. Bindings: the keys, then each result that is wanted. */
typedef struct {
    plait_dtype dtype; /* Any that is not complex. */
    int64_t rows;
    int64_t length;
    bool is_descending;
    bool gives_keys;
    bool gives_positions; /* As i64. */
} Sort;

#endif
