/* The kernel language's matrices, on devices that have them. */
#include "rig.h"

#include "core/half.h"

enum { STRIDE = 24, ELEMENTS = 16 * STRIDE, CASES = 8 };

/* Subgroup i takes a by columns if bit 0 is set, b if bit 1, and sums if just one of them is. With
 * bit 2 all pass through shared memory. Row r of each product is scaled by start[r]. */
static const char PRODUCTS[] =
    "buffer T a; buffer T b; buffer f32 start; buffer f32 output; param u32 stride;\n"
    "const u32 N = 16 * 24;\n"
    "shared T near_a[N]; shared T near_b[N]; shared f32 near_c[4 * N];\n"
    "matrix_c product(auto left, auto right, u32 CASE) {\n"
    "    matrix_c sums[2];\n"
    "    sums[1] = matrix_load(matrix_c, start, 0, stride, CASE % 3 != 0);\n"
    "    for (u32 turn = 22; turn < stride; turn++) {\n"
    "        sums[1] = matrix_multiply_add(matrix_load(matrix_a, left, 0, stride, CASE % 2 == 1),\n"
    "                                      matrix_load(matrix_b, right, 0, 24, CASE >= 2),\n"
    "                                      sums[1]);\n"
    "    }\n"
    "    const matrix_c scales = matrix_load(matrix_c, start, 0, 0, true);\n"
    "    return matrix_of(matrix_elements(sums[1]) * matrix_elements(scales) +\n"
    "                     matrix_elements(sums[0]));\n"
    "}\n"
    "kernel(4 * SUBGROUP_SIZE) void products() {\n"
    "    for (u32 i = thread_id; i < N; i += group_size) near_a[i] = a[i];\n"
    "    for (u32 i = thread_id * 4; i < N / 2; i += group_size * 4) {\n"
    "        store(reinterpret(u32, near_b), i, load(reinterpret(u32, b), i, 4));\n"
    "    }\n"
    "    barrier();\n"
    "    unroll for (u32 i = 0; i < 4; i++) {\n"
    "        if (thread_id / SUBGROUP_SIZE != i) continue;\n"
    "        matrix_store(output, i * N, stride, i % 3 != 0, product(a, b, i));\n"
    "        matrix_store(near_c, i * N, 24, i % 3 != 0, product(near_a, near_b, i));\n"
    "        matrix_barrier();\n"
    "        const u32 S = MATRIX_SIDE;\n"
    "        for (u32 j = thread_id % SUBGROUP_SIZE; j < S * S; j += SUBGROUP_SIZE) {\n"
    "            const u32 at = i * N + j / S * 24 + j % S;\n"
    "            output[4 * N + at] = near_c[at];\n"
    "        }\n"
    "    }\n"
    "}\n";

static size_t place(size_t row, size_t column, bool by_columns) {
    return by_columns ? column * STRIDE + row : row * STRIDE + column;
}

static void multiply(size_t side, float inputs[3][ELEMENTS], size_t layout, float *result) {
    for (size_t row = 0; row < side; row++) {
        for (size_t column = 0; column < side; column++) {
            size_t at = place(row, column, layout % 3 != 0);
            result[at] = inputs[2][at];
            for (size_t k = 0; k < side; k++) {
                result[at] += 2 * inputs[0][place(row, k, layout % 2)] *
                              inputs[1][place(k, column, layout >= 2)];
            }
            result[at] *= inputs[2][row];
        }
    }
}

static void check_products(Rig *rig, plait_dtype dtype) {
    if (!target_has_matrices(&rig->target, dtype)) skip();
    uint32_t words[3 * ELEMENTS];
    float inputs[3][ELEMENTS];
    uint16_t halves[2][ELEMENTS];
    random_words(words, COUNT_OF(words), dtype);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        /* Positive, so that no zero has a sign to disagree about. */
        float value = inputs[i / ELEMENTS][i % ELEMENTS] = (float)(words[i] % 64 + 1) / 4;
        if (i / ELEMENTS == 2) continue;
        halves[i / ELEMENTS][i % ELEMENTS] =
            dtype == PLAIT_F16 ? f32_to_f16(value) : f32_to_bf16(value);
    }
    float expected[CASES][ELEMENTS] = {{0}};
    for (size_t i = 0; i < CASES; i++)
        multiply(rig->target.matrix_side, inputs, i % 4, expected[i]);

    Bytes source = {0};
    bytes_print(&source, "typedef %s T;\n%s", plait_dtype_name(dtype), PRODUCTS);
    Executable *products = rig_load(rig, source.data, NULL);
    bytes_free(&source);
    Span spans[] = {rig_span_of(rig, halves[0], sizeof halves[0]),
                    rig_span_of(rig, halves[1], sizeof halves[1]),
                    rig_span_of(rig, inputs[2], sizeof inputs[2]),
                    rig_filled_span(rig, sizeof expected, 0)};
    rig_submit(rig, launch_command(products, 1, spans, COUNT_OF(spans), PARAMS(STRIDE)));
    rig_expect(rig, spans[3], expected, sizeof expected);
}

static void f16_products_in_every_layout(void **state) {
    check_products(*state, PLAIT_F16);
}

static void bf16_products_in_every_layout(void **state) {
    check_products(*state, PLAIT_BF16);
}

int main(void) {
    const struct CMUnitTest tests[] = {RIG_TEST(f16_products_in_every_layout),
                                       RIG_TEST(bf16_products_in_every_layout)};
    return rig_combine(rig_run_on(&CUDA_BACKEND, tests, COUNT_OF(tests)),
                       rig_run_on(&VULKAN_BACKEND, tests, COUNT_OF(tests)));
}
