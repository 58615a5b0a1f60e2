/* Each way of multiplying matrices against three plain loops. Operands are small integers, so every
 * order of summation gives exactly the same answer. */
#include "support.h"

#include "backend/cpu/matmul.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

typedef enum { ROW_MAJOR, COLUMN_MAJOR, SPACED_AND_REVERSED, FORM_COUNT } Form;

typedef plait_status (*Way)(Cpu *cpu, const Matmul *matmul, const Span *bindings);

/* Of the two batch axes, the operand varies only along `batch_axis`. */
static Span make_operand(const Matmul *matmul, MatrixLayout *layout, int64_t rows, int64_t columns,
                         Form form, int batch_axis) {
    int64_t area = rows * columns * (form == SPACED_AND_REVERSED ? 2 : 1);
    *layout = (MatrixLayout){3, columns, 1, {0}};
    if (form == COLUMN_MAJOR) *layout = (MatrixLayout){0, 1, rows, {0}};
    if (form == SPACED_AND_REVERSED) *layout = (MatrixLayout){area - 1, -2 * columns, -2, {0}};
    layout->batch_strides[batch_axis] = area;
    int64_t count = 3 + area * matmul->batch[batch_axis];
    Span span = span_new(count, matmul->dtype);
    for (int64_t i = 0; i < count; i++)
        span_set(span, matmul->dtype, i, (double)random_below(7) - 3);
    return span;
}

static double element(const Matmul *matmul, const MatrixLayout *layout, Span span, int64_t batch,
                      int64_t row, int64_t column) {
    return span_get(span, matmul->dtype,
                    layout->offset + batch / matmul->batch[1] * layout->batch_strides[0] +
                        batch % matmul->batch[1] * layout->batch_strides[1] +
                        row * layout->row_stride + column * layout->column_stride);
}

static void check_product(Cpu *cpu, Way way, Matmul matmul, Form a_form, Form b_form) {
    int64_t count = matmul_batch_count(&matmul) * matmul.m * matmul.n;
    Span spans[] = {make_operand(&matmul, &matmul.a, matmul.m, matmul.k, a_form, 0),
                    make_operand(&matmul, &matmul.b, matmul.k, matmul.n, b_form, 1),
                    span_new(count, matmul.dtype)};
    memset(span_data(spans[2]), 0xFF, spans[2].size);
    assert_int_equal(way(cpu, &matmul, spans), PLAIT_OK);
    for (int64_t i = 0; i < count; i++) {
        int64_t batch = i / matmul.n / matmul.m;
        double sum = 0;
        for (int64_t k = 0; k < matmul.k; k++) {
            sum += element(&matmul, &matmul.a, spans[0], batch, i / matmul.n % matmul.m, k) *
                   element(&matmul, &matmul.b, spans[1], batch, k, i % matmul.n);
        }
        if (span_get(spans[2], matmul.dtype, i) == rounded_to(matmul.dtype, sum)) continue;
        fail_msg("%s %d x %d x %d in forms %d and %d is wrong at %d",
                 plait_dtype_name(matmul.dtype), (int)matmul.m, (int)matmul.k, (int)matmul.n,
                 a_form, b_form, (int)i);
    }
    for (size_t i = 0; i < COUNT_OF(spans); i++) span_free(spans[i]);
}

static Matmul shaped(plait_dtype dtype, int64_t m, int64_t k, int64_t n, bool is_batched) {
    return (Matmul){
        dtype, is_batched ? 2 : 0, {is_batched ? 2 : 1, is_batched ? 3 : 1}, .m = m, .n = n,
        .k = k};
}

static void check_every_dtype_and_form(Cpu *cpu) {
    static const int64_t SHAPES[][3] = {
        {1, 1, 1},  {2, 2, 2},    {1, 3000, 1}, {1, 70, 130}, {130, 70, 1},  {7, 1, 9},
        {6, 8, 16}, {13, 300, 5}, {50, 33, 71}, {3, 20, 530}, {1100, 3, 10}, {2, 1500, 2},
    };
    for (plait_dtype dtype = PLAIT_I8; dtype <= PLAIT_F64; dtype++) {
        for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
            for (int forms = 0; forms < FORM_COUNT * FORM_COUNT; forms++) {
                const int64_t *shape = SHAPES[i];
                omp_set_num_threads(1 + (int)random_below(2));
                check_product(cpu, matmul_run,
                              shaped(dtype, shape[0], shape[1], shape[2], !random_below(4)),
                              forms / FORM_COUNT, forms % FORM_COUNT);
            }
        }
    }
}

static void check_patches_for_many_threads(Cpu *cpu) {
    for (int threads = 1; threads < 8; threads += 2) {
        omp_set_num_threads(threads);
        cpu->alone_until = 0; /* However busy the machine. */
        check_product(cpu, matmul_run,
                      shaped(threads == 3 ? PLAIT_BF16 : PLAIT_F32, 101, 270, 290, false),
                      threads / 2 % 2, threads / 4);
    }
}

/* No BLAS has narrower vectors than these. */
static const Cpu PLAIN_CPU = {.loops = &LOOPS_BASELINE};

static plait_status through_blas(Cpu *cpu, const Matmul *matmul, const Span *bindings) {
    (void)cpu;
    return blas_run(&PLAIN_CPU, matmul, bindings) ? PLAIT_OK : PLAIT_ERROR_UNSUPPORTED;
}

static void blas_gives_the_same_answers(void **state) {
    (void)state;
    float numbers[] = {2, 0};
    Span spans[] = {
        {(Memory *)numbers, 0, 4}, {(Memory *)numbers, 0, 4}, {(Memory *)numbers, 4, 4}};
    Matmul probe = {PLAIT_F32, .m = 1, .n = 1, .k = 1, .a = {0, 1, 1, {0}}, .b = {0, 1, 1, {0}}};
    if (!blas_run(&PLAIN_CPU, &probe, spans)) skip();
    for (int i = 0; i < 8; i++) {
        check_product(NULL, through_blas, shaped(i & 4 ? PLAIT_F64 : PLAIT_F32, 37, 50, 21, true),
                      i & 1, i >> 1 & 1);
    }
    probe.a.row_stride = probe.a.column_stride = -1;
    assert_false(blas_run(&PLAIN_CPU, &probe, spans));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILD_TEST(check_every_dtype_and_form),
        BUILD_TEST(check_patches_for_many_threads),
        cmocka_unit_test(blas_gives_the_same_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
