/* What the tests of linear algebra share. */
#ifndef TESTS_API_TEST_LINALG_SUPPORT_H
#define TESTS_API_TEST_LINALG_SUPPORT_H

#include "support/harness.h"

static inline plait_dtype real_dtype(plait_dtype dtype) {
    if (!dtype_is_complex(dtype)) return dtype;
    return dtype == PLAIT_COMPLEX64 ? PLAIT_F32 : PLAIT_F64;
}

/* Each part is in (-1, 1). It is made on the host, so that the target builds no kernel for it. */
static inline plait_tensor random_tensor(plait_dtype dtype, plait_shape shape) {
    const int64_t count = shape_size(shape) * (1 + dtype_is_complex(dtype));
    void *data = allocate_zeroed((size_t)count * sizeof(double));
    for (int64_t i = 0; i < count; i++) {
        if (real_dtype(dtype) == PLAIT_F64)
            ((double *)data)[i] = random_real(-1, 1);
        else
            ((float *)data)[i] = (float)random_real(-1, 1);
    }
    plait_tensor x = plait_from_host(target.device, dtype, shape, data);
    free(data);
    return x;
}

static inline plait_tensor adjoint(plait_tensor x) {
    return plait_conj(plait_matrix_transpose(x));
}

/* Skips the running test if the target would need the host's LAPACK, and there is none. */
static inline void require_factorisations(void) {
    plait_tensor determinant = plait_det(ONES(PLAIT_F32, 1, 1));
    if (plait_status_of(determinant) != PLAIT_ERROR_UNSUPPORTED) return;
    CHECK_MESSAGE("LAPACK");
    printf("SKIPPED on %s: %s\n", target.label, plait_last_error());
    skip();
}

#endif
