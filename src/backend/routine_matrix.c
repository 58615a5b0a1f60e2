#include "backend/routine_matrix.h"

#include "core/dtype.h"

#include <string.h>

void matrix_item_bytes(const MatrixRoutine *routine, int64_t *bytes) {
    const int64_t element = (int64_t)plait_dtype_size(routine->dtype);
    const int64_t real = element / dtype_part_count(routine->dtype);
    const int64_t integer = sizeof(int32_t);
    const int64_t side = min_i64(routine->rows, routine->columns);
    const int64_t a = element * routine->rows * routine->columns;
    const int64_t b = element * routine->rows * routine->extent;
    const int64_t vectors = routine->gives_vectors ? element * side * side : 0;
    const int64_t table[][MAX_MATRIX_BINDINGS] = {
        [MATRIX_LU] = {a, integer * side},
        [MATRIX_LU_SOLVE] = {a, integer * side, b},
        [MATRIX_TRIANGULAR_SOLVE] = {a, b},
        [MATRIX_CHOLESKY] = {a, integer},
        [MATRIX_QR] = {a, element * side},
        [MATRIX_EXPAND_Q] = {element * routine->extent, a},
        [MATRIX_SVD] = {a, integer, real * side, vectors ? b : 0, vectors},
        [MATRIX_EIGH] = {a, integer, real * side},
        [MATRIX_EIG] = {a, integer, 2 * real * side, vectors},
    };
    memcpy(bytes, table[routine->task], sizeof table[0]);
}

int matrix_precision(plait_dtype dtype) {
    return 2 * dtype_is_complex(dtype) + (dtype_part(dtype) == PLAIT_F64);
}

const void *matrix_one(plait_dtype dtype) {
    static _Alignas(16) const float NARROW[] = {1, 0};
    static _Alignas(16) const double WIDE[] = {1, 0};
    return dtype_part(dtype) == PLAIT_F64 ? (const void *)WIDE : NARROW;
}
