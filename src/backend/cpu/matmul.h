/* COMMAND_MATMUL, and the ways of doing it. */
#ifndef PLAIT_BACKEND_CPU_MATMUL_H
#define PLAIT_BACKEND_CPU_MATMUL_H

#include "backend/cpu/cpu.h"

/* Picks the fastest way. `bindings` are a, b and c. */
plait_status matmul_run(Cpu *cpu, const Matmul *matmul, const Span *bindings);

/* Any product, from packed panels and register tiles. */
plait_status gemm_run(Cpu *cpu, const Matmul *matmul, const Span *bindings);

/* Through an optimised BLAS. False, with nothing done, if there is none, it has narrower vectors
 * than the register tiles, or it cannot take this. */
bool blas_run(const Cpu *cpu, const Matmul *matmul, const Span *bindings);

static inline int64_t matmul_batch_count(const Matmul *matmul) {
    int64_t count = 1;
    for (int axis = 0; axis < matmul->batch_rank; axis++) count *= matmul->batch[axis];
    return count;
}

/* The first element of an operand's matrix number `batch`, counted in row-major order. */
static inline const char *matmul_matrix(const Matmul *matmul, const MatrixLayout *layout, Span span,
                                        int64_t batch) {
    int64_t offset = layout->offset;
    for (int axis = matmul->batch_rank - 1; axis >= 0; axis--) {
        offset += batch % matmul->batch[axis] * layout->batch_strides[axis];
        batch /= matmul->batch[axis];
    }
    return span_data(span) + offset * (int64_t)plait_dtype_size(matmul->dtype);
}

#endif
