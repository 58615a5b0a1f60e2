#include "backend/cpu/matmul.h"

#include "backend/cpu/templates.h"

#include <stdlib.h>

/* The register tiles keep pace with OpenBLAS, whose threads and OpenMP's each spin for a while
 * after their work and take processors from the other. So BLAS gets only products of at least this
 * many multiply-adds, which outlast that spinning. */
static const double BLAS_THRESHOLD = 0x1p33;

static void add_axis(Fusion *fusion, Geometry *geometry, int64_t size, int64_t in_a, int64_t in_b) {
    geometry->sizes[fusion->rank] = size;
    geometry->accesses[0].strides[fusion->rank] = in_a;
    geometry->accesses[1].strides[fusion->rank++] = in_b;
}

static void lay_out_reduction(const Matmul *matmul, Fusion *fusion, Geometry *geometry) {
    const MatrixLayout *a = &matmul->a;
    const MatrixLayout *b = &matmul->b;
    geometry->accesses[0].offset = a->offset;
    geometry->accesses[1].offset = b->offset;
    for (int i = 0; i < matmul->batch_rank; i++) {
        add_axis(fusion, geometry, matmul->batch[i], a->batch_strides[i], b->batch_strides[i]);
    }
    if (matmul->m > 1 || matmul->n == 1) add_axis(fusion, geometry, matmul->m, a->row_stride, 0);
    if (matmul->n > 1) add_axis(fusion, geometry, matmul->n, 0, b->column_stride);
    fusion->kept_rank = fusion->rank;
    int64_t stride = 1;
    for (int axis = fusion->kept_rank - 1; axis >= 0; axis--) {
        geometry->accesses[2].strides[axis] = stride;
        stride *= geometry->sizes[axis];
    }
    add_axis(fusion, geometry, matmul->k, a->column_stride, b->row_stride);
    if (matmul->m == 1 && matmul->n > 1) {
        fusion->reduces_across = llabs(b->column_stride) < llabs(b->row_stride);
    } else if (matmul->n == 1 && matmul->m > 1) {
        fusion->reduces_across = llabs(a->row_stride) < llabs(a->column_stride);
    }
}

/* Where no element is used often enough to repay packing, the product is just a fused sum. */
static plait_status run_as_reduction(Cpu *cpu, const Matmul *matmul, const Span *bindings) {
    const uint8_t stored = (uint8_t)matmul->dtype;
    const uint8_t computed = (uint8_t)dtype_computed(matmul->dtype);
    Fusion fusion = {
        .template_kind = TEMPLATE_REDUCE,
        .binding_count = 3,
        .access_count = 3,
        .term_count = 5,
        .terms = {{TERM_LOAD, .dtype = stored},
                  {TERM_LOAD, .dtype = stored, .slot = 1, .binding = 1},
                  {TERM_APPLY, OP_MUL, computed, .args = {0, 1}},
                  {TERM_REDUCE, OP_ADD, computed, true, .args = {2}},
                  /* Narrowing for the store is itself the one rounding. */
                  {TERM_STORE, 0, stored, true, .args = {3}, .slot = 2, .binding = 2}},
    };
    Geometry geometry = {0};
    lay_out_reduction(matmul, &fusion, &geometry);
    Program program;
    TRY(program_build(&fusion, cpu->loops, &program));
    return templates_run(cpu, &program, &geometry, bindings);
}

plait_status matmul_run(Cpu *cpu, const Matmul *matmul, const Span *bindings) {
    enum { FEW_PRODUCTS = 32 };
    double products = (double)matmul->m * (double)matmul->n * (double)matmul->k;
    if (matmul->m == 1 || matmul->n == 1 || products <= FEW_PRODUCTS) {
        return run_as_reduction(cpu, matmul, bindings);
    }
    if (cpu->allows_blas && products >= BLAS_THRESHOLD && blas_run(cpu, matmul, bindings)) {
        return PLAIT_OK;
    }
    return gemm_run(cpu, matmul, bindings);
}
