/* Attention's kernels on matrices, which no software driver has, against the same kernels on plain
 * arithmetic. */
#include "support.h"

#include "core/half.h"
#include "kernel/compile.h"
#include "kernel/user.h"

#include <math.h>
#include <string.h>

enum { LENGTH = 72, SIZE = 24, COUNT = LENGTH * SIZE };

typedef struct {
    const char *file;
    const char *lanes;
    uint32_t side, groups;
} Products;

typedef struct {
    uint16_t operands[4 * COUNT]; /* q, k, v and the cotangent. */
    float statistics[2 * LENGTH];
    uint16_t written[4 * COUNT]; /* Their gradients, and then the result. */
} Arrays;

/* One causal head. Each of `starts` is in COUNTs, for the fourth placing and those after it. */
static void run_pass(const Products *products, const char *file, const char *pass,
                     const uint32_t starts[3], Arrays *arrays) {
    const Machine machine = {.name = "matrices",
                             .target = {.features = UINT64_MAX,
                                        .max_group_size = 128,
                                        .max_shared_bytes = 48 << 10,
                                        .max_bindings = 4,
                                        .subgroup_size = 32,
                                        .matrix_side = products->side,
                                        .matrix_dtypes = 1 << PLAIT_BF16}};
    Bytes source = {0};
    bytes_print(&source, "%s%s%s%s", kernel_file("attention_joined.pk"),
                kernel_file("attention_common.pk"), kernel_file(products->file), kernel_file(file));
    const plait_constant constants[] = {{"T", "bf16"},
                                        {"SIZE", "32"},
                                        {"VALUE_SIZE", "32"},
                                        {"WIDTH", "8"},
                                        {"LANES", products->lanes},
                                        {"PASS", pass}};
    const UserSource user = {source.data, constants, COUNT_OF(constants), .is_trusted = true};
    Ir ir = {0};
    assert_int_equal(user_compile(&user, &machine.target, &ir), PLAIT_OK);

    enum { FIRST_PLACING = 15 };
    Launch launch = {
        .buffers = {MEMORY(arrays->operands), MEMORY(arrays->operands), MEMORY(arrays->statistics),
                    MEMORY(arrays->written)},
        .params = {products->groups, 1, 1, 1, LENGTH, LENGTH, SIZE, SIZE, 0, f32_bits(0.5F)},
        .groups = products->groups};
    for (uint32_t i = 0; i < 6; i++) {
        launch.params[FIRST_PLACING + 4 * i] = (i < 3 ? i : starts[i - 3]) * COUNT;
        launch.params[FIRST_PLACING + 4 * i + 3] = SIZE;
    }
    interpret(&ir, &machine, &launch);
    ir_free(&ir);
    bytes_free(&source);
}

static void run_passes(const Products *products, Arrays *arrays) {
    run_pass(products, "attention_forward.pk", "0", (uint32_t[]){3, 0, 0}, arrays);
    for (int i = 3 * COUNT; i < 4 * COUNT; i++) {
        arrays->statistics[LENGTH + i % COUNT / SIZE] +=
            bf16_to_f32(arrays->written[i]) * bf16_to_f32(arrays->operands[i]);
    }
    run_pass(products, "attention_backward.pk", "0", (uint32_t[]){3, 0, 0}, arrays);
    run_pass(products, "attention_backward.pk", "1", (uint32_t[]){3, 1, 2}, arrays);
}

TEST(matrices_agree_with_plain_arithmetic) {
    static const Products PLAIN = {"attention_scalars.pk", "8", 16, 5};
    static const Products MATRICES[] = {{"attention_matrices.pk", "2", 16, 2},
                                        {"attention_matrices.pk", "4", 8, 3}};
    static Arrays given, expected, got;
    for (int i = 0; i < 4 * COUNT; i++)
        given.operands[i] = f32_to_bf16((float)(random_bits() % 201) / 100 - 1);
    expected = given;
    run_passes(&PLAIN, &expected);
    float largest = 0;
    for (int i = 0; i < 4 * COUNT; i++)
        largest = fmaxf(largest, fabsf(bf16_to_f32(expected.written[i])));
    assert_true(largest > 1 && largest < 4);
    for (size_t way = 0; way < COUNT_OF(MATRICES); way++) {
        got = given;
        run_passes(&MATRICES[way], &got);
        for (int i = 0; i < 4 * COUNT; i++) {
            const float error = bf16_to_f32(got.written[i]) - bf16_to_f32(expected.written[i]);
            assert_true(fabsf(error) <= largest / 128);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(matrices_agree_with_plain_arithmetic)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
