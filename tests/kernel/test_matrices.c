/* Matrices of 16 in subgroups of 32, as GPUs have them and no software driver does. */
#include "support.h"

#include "core/half.h"
#include "kernel/compile.h"

#include <string.h>

#define Launch FusionLaunch /* The interpreter has one of its own. */
#include "kernel/fusion_source.h"
#undef Launch

/* As software, it takes the large tile even when there is only one. */
static const Machine GPU = {.name = "matrices",
                            .target = {.features = UINT64_MAX,
                                       .max_group_size = 1024,
                                       .max_shared_bytes = 48 << 10,
                                       .max_bindings = MAX_BINDINGS,
                                       .subgroup_size = 32,
                                       .matrix_side = 16,
                                       .matrix_dtypes = 1 << PLAIT_F16 | 1 << PLAIT_BF16,
                                       .is_software = true}};

typedef struct {
    int64_t m, n, k;
    bool turns_a, turns_b;
    uint8_t dtype;
    int tile_rows, passes;
} Product;

static float value_at(int side, int64_t index) {
    return (float)((index * index + 3 * index + side) % 13 - 6);
}

static Memory make_factor(int side, int64_t count, plait_dtype dtype) {
    Memory memory = {.bytes = (size_t)round_up(2 * count, 4)};
    uint16_t *bits = memory.data = test_malloc(memory.bytes);
    for (int64_t i = 0; i < count; i++) {
        bits[i] = (dtype == PLAIT_F16 ? f32_to_f16 : f32_to_bf16)(value_at(side, i));
    }
    return memory;
}

static void run_passes(const Product *product, const Geometry *geometry, Launch launch) {
    const Fusion fusion = {
        .template_kind = TEMPLATE_MATMUL,
        .rank = 2,
        .kept_rank = 2,
        .binding_count = 3,
        .access_count = 3,
        .term_count = 4,
        .terms = {{TERM_OPERAND, .dtype = product->dtype},
                  {TERM_OPERAND, .dtype = product->dtype, .slot = 1, .binding = 1},
                  {TERM_PRODUCT, .dtype = PLAIT_F32, .args = {0, 1}},
                  {TERM_STORE, .dtype = PLAIT_F32, .args = {2}, .slot = 2, .binding = 2}}};
    FusionLaunch passes[MAX_PASSES];
    uint64_t partial_bytes = 0;
    assert_int_equal(fusion_tile(&fusion, geometry, &GPU.target, passes, &partial_bytes),
                     product->passes);
    assert_true(passes[0].tiling.uses_matrices);
    assert_int_equal(passes[0].tiling.tile_rows, product->tile_rows);
    launch.buffers[3] = (Memory){test_malloc(partial_bytes), partial_bytes};
    for (int i = 0; i < product->passes; i++) {
        Bytes source = {0};
        Params params;
        fusion_write_source(&fusion, geometry, &passes[i], &source);
        fusion_write_params(&fusion, geometry, &passes[i], &params, NULL);
        assert_in_range(params.count, 1, COUNT_OF(launch.params));
        memcpy(launch.params, params.words, params.count * sizeof(uint32_t));
        launch.groups = (uint32_t)passes[i].group_count;
        run(&GPU, source.data, launch);
        bytes_free(&source);
    }
    test_free(launch.buffers[3].data);
}

static void check_product(const Product *product) {
    const int64_t m = product->m, n = product->n, k = product->k;
    const Geometry geometry = {
        .sizes = {m, n},
        .accesses = {{0, product->turns_a ? m : 1, k, {product->turns_a ? 1 : k, 0}},
                     {0, product->turns_b ? 1 : n, k, {0, product->turns_b ? k : 1}},
                     {.strides = {n, 1}}}};
    const Access *a = &geometry.accesses[0];
    const Access *b = &geometry.accesses[1];
    float *result = test_malloc((size_t)(m * n) * sizeof(float));
    Launch launch = {.buffers = {make_factor(0, m * k, product->dtype),
                                 make_factor(1, k * n, product->dtype),
                                 {result, (size_t)(m * n) * sizeof(float)}}};
    run_passes(product, &geometry, launch);
    for (int64_t i = 0; i < m * n; i++) {
        float sum = 0;
        for (int64_t j = 0; j < k; j++) {
            sum += value_at(0, i / n * a->strides[0] + j * a->index_stride) *
                   value_at(1, i % n * b->strides[1] + j * b->index_stride);
        }
        if (result[i] != sum)
            fail_msg("element %d of %d rows is %g, not %g", (int)i, (int)m, result[i], sum);
    }
    for (int i = 0; i < 3; i++) test_free(launch.buffers[i].data);
}

TEST(the_template_multiplies_in_each_tile_and_layout) {
    static const Product PRODUCTS[] = {
        {136, 264, 96, false, false, PLAIT_BF16, 128, 1},
        {72, 128, 40, true, true, PLAIT_F16, 128, 1},
        {67, 131, 33, false, true, PLAIT_F16, 128, 1},
        {68, 76, 64, true, false, PLAIT_BF16, 128, 1},
        {17, 70, 5, true, false, PLAIT_BF16, 64, 1},
        {16, 24, 288, false, true, PLAIT_F16, 64, 2},
    };
    for (size_t i = 0; i < COUNT_OF(PRODUCTS); i++) check_product(&PRODUCTS[i]);
}

TEST(sums_are_scaled_by_row) {
    float values[16 * 16];
    for (size_t i = 0; i < COUNT_OF(values); i++) values[i] = (float)i;
    float scaled[16 * 16];
    run(&GPU,
        "buffer f32 m; buffer f32 scaled; kernel(32) void k() {\n"
        "    const auto sums = matrix_elements(matrix_load(matrix_c, m, 0, 16, false));\n"
        "    const auto rows = matrix_elements(matrix_load(matrix_c, m, 4, 0, true));\n"
        "    matrix_store(scaled, 0, 16, false, matrix_of(sums * rows));\n"
        "}",
        (Launch){.buffers = {MEMORY(values), MEMORY(scaled)}});
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_true(scaled[i] == values[i] * values[4 + i / 16]);
}

static void expect_refusal(const Target *target, const char *body, const char *message) {
    Ir ir;
    const char *source = text(
        "buffer f16 h; buffer bf16 b; buffer f32 m; kernel(32) void k() { matrix_c c; %s }", body);
    assert_int_not_equal(kernel_compile(source, target, &ir), PLAIT_OK);
    if (!strstr(plait_last_error(), message)) fail_msg("%s gave: %s", body, plait_last_error());
}

TEST(misuse_is_refused) {
    static const char *const CASES[][2] = {
        {"c = c + c;", "does not take matrix_c"},
        {"c = 0;", "expected matrix_c"},
        {"m[0] = f32(c);", "no cast"},
        {"matrix_multiply_add(c, c, c);", "expected matrix_a"},
        {"matrix_load(f32, m, 0, 16, false);", "f32 is no matrix"},
        {"matrix_load(matrix_a, m, 0, 16, false);", "no matrices of f32"},
        {"matrix_store(h, 0, 16, false, c);", "memory of f32"},
        {"matrix_load(matrix_a, h, 4, 16, false);", "aligned to 16 bytes"},
        {"matrix_load(matrix_a, h, 0, 16, false); matrix_load(matrix_b, b, 0, 16, false);",
         "one type"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        expect_refusal(&GPU.target, CASES[i][0], CASES[i][1]);
    expect_refusal(&PORTABLE_FLOOR, "matrix_store(m, 0, 16, false, c);",
                   "the device has no matrices");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_template_multiplies_in_each_tile_and_layout),
        cmocka_unit_test(sums_are_scaled_by_row), cmocka_unit_test(misuse_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
