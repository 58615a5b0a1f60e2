/* Sizes, views and numbers that other tensor libraries have got wrong. */
#include "support/inputs.h"

static void past_the_integers_of_f32(void) {
    plait_tensor x = plait_add(input(counting(PLAIT_I32, (1 << 24) + 3)), plait_int(1));
    CHECK_VALUES(part_of(input(x), -1, PLAIT_OPEN), 16777219);
}

static void more_batches_than_groups(void) {
    plait_tensor x = input(ONES(PLAIT_F32, 70001, 2, 2));
    CHECK_VALUES(plait_matmul(x, x), 2);
}

static void absurd_sizes_are_errors(void) {
    CHECK_ERROR(ONES(PLAIT_F32, 65536, 65536, 65536, 65536), PLAIT_ERROR_SHAPE);
    plait_tensor one = input(ONES(PLAIT_F32, 1));
    CHECK_ERROR(plait_broadcast_to(one, PLAIT_SHAPE(65536, 65536, 65536, 65536)),
                PLAIT_ERROR_SHAPE);
    assert_false(fits_the_device(plait_mul(ONES(PLAIT_F32, INT64_C(1) << 40), one)));
    CHECK_VALUES(sum_of(input(ONES(PLAIT_F32, 3))), 3);
}

static void just_past_the_smallest_binding(void) {
    const int64_t count = (1 << 25) + 1;
    plait_tensor x = counting(PLAIT_I32, count), doubled = plait_add(x, x);
    if ((inputs_are_lazy || fits_the_device(x)) && fits_the_device(doubled))
        CHECK_VALUES(plait_slice_axis(doubled, 0, 0, PLAIT_OPEN, 1 << 24), 0, 1 << 25, 1 << 26);
}

static void more_operands_than_bindings(void) {
    plait_tensor rows[40], sum = plait_int(0);
    for (int k = 1; k <= 40; k++) {
        rows[k - 1] = input(plait_full(target.device, PLAIT_F32, PLAIT_SHAPE(1, 8), plait_int(k)));
        sum = plait_add(sum, rows[k - 1]);
    }
    CHECK_VALUES(sum, 820);
    CHECK_VALUES(plait_sum(plait_concat(rows, 40, 0), PLAIT_AXES(0)), 820);
    for (int k = 1; k <= 40; k++) rows[k - 1] = plait_add(rows[0], rows[k - 1]);
    CHECK_OK(plait_eval_all(rows, 40));
    CHECK_VALUES(rows[39], 42);
}

static void a_very_long_inner_axis(void) {
    CHECK_VALUES(plait_matmul(input(ONES(PLAIT_F32, 2, 200000)), input(ONES(PLAIT_F32, 200000, 2))),
                 200000);
}

static void empty_operands(void) {
    plait_tensor empty = input(ONES(PLAIT_F32, 3, 0));
    CHECK_VALUES(plait_matmul(empty, input(ONES(PLAIT_F32, 0, 2))), 0, 0, 0, 0, 0, 0);
    CHECK_VALUES(sum_of(empty), 0);
    CHECK_VALUES(plait_prod(empty, PLAIT_ALL_AXES), 1);
    CHECK_ERROR(plait_max(empty, PLAIT_ALL_AXES), PLAIT_ERROR_SHAPE);
}

static void a_view_with_an_offset(void) {
    plait_tensor x = plait_reshape(input(counting(PLAIT_I32, 40)), PLAIT_SHAPE(8, 5));
    CHECK_VALUES(plait_sum(part_of(x, 3, 5), PLAIT_AXES(1)), 85, 110);
}

static void stores_narrower_than_a_word(void) {
    plait_tensor nines = input(plait_full(target.device, PLAIT_U8, PLAIT_SHAPE(8), plait_int(9)));
    CHECK_VALUES(with_part(nines, 1, 4, given(VECTOR(PLAIT_U8, 1, 2, 3))), 9, 1, 2, 3, 9, 9, 9, 9);
    const uint8_t bytes[] = {1, 0, 2, 255, 0, 128, 1};
    plait_tensor bools = plait_from_host(target.device, PLAIT_BOOL, PLAIT_SHAPE(7), bytes);
    CHECK_VALUES(input(plait_copy(bools)), 1, 0, 1, 1, 0, 1, 1);
    CHECK_VALUES(sum_of(bools), 5);
    CHECK_VALUES(given(VECTOR(PLAIT_F16, 1, -2, 65504)), 1, -2, 65504);
}

/* Nothing else sees `x` once the scope has ended, so its memory is free to be reused. */
static void adding_a_transpose_in_place(void) {
    plait_scope scope = plait_scope_begin();
    plait_tensor x = input(plait_reshape(counting(PLAIT_F32, 512 * 512), PLAIT_SHAPE(512, 512)));
    x = plait_scope_return(scope, plait_add(x, plait_matrix_transpose(x)));
    Array *expected = array_new(PLAIT_F32, PLAIT_SHAPE(512, 512));
    for (int i = 0; i < 512 * 512; i++) {
        int row = i / 512, column = i % 512;
        expected->at[i].real = 513 * (row + column);
    }
    check_tensor("x + x.T", x, expected);
}

static void adding_a_shifted_self_in_place(void) {
    plait_scope scope = plait_scope_begin();
    plait_tensor y = input(ONES(PLAIT_F32, 100000));
    plait_tensor sums = plait_add(part_of(y, 1, PLAIT_OPEN), part_of(y, 0, -1));
    y = plait_scope_return(scope, with_part(y, 1, PLAIT_OPEN, sums));
    CHECK_OK(plait_eval(y));
    CHECK_VALUES(part_of(y, 0, 1), 1);
    CHECK_VALUES(part_of(y, 1, PLAIT_OPEN), 2);
}

/* The result has the shape of `v`, which every term of the sums still needs. */
static void reducing_into_an_operand(void) {
    for (int axis = 0; axis < 2; axis++) {
        plait_scope scope = plait_scope_begin();
        plait_tensor v = input(ONES(PLAIT_F32, 300));
        plait_tensor terms = plait_mul(input(ONES(PLAIT_F32, 300, 300)), v);
        CHECK_VALUES(plait_scope_return(scope, plait_add(plait_sum(terms, PLAIT_AXES(axis)), v)),
                     301);
    }
}

static void lazy_readers_see_the_old_value(void) {
    plait_tensor a = F32(1, 2), b = plait_mul(a, plait_int(10));
    plait_tensor twice = plait_concat((plait_tensor[]){a, a}, 2, 0);
    plait_tensor cleared = with_part(a, PLAIT_OPEN, PLAIT_OPEN, plait_int(0));
    plait_release(a);
    CHECK_VALUES(cleared, 0, 0);
    CHECK_VALUES(b, 10, 20);
    CHECK_VALUES(twice, 1, 2, 1, 2);

    float changing = 1;
    plait_tensor copied = plait_from_host(target.device, PLAIT_F32, PLAIT_SHAPE(), &changing);
    changing = 2;
    CHECK_VALUES(copied, changing - 1);
}

static void indices_at_the_edge_and_in_collision(void) {
    plait_tensor x = input(counting(PLAIT_I32, 4));
    CHECK_READ(plait_take(x, I32(4), 0), PLAIT_ERROR_INDEX);
    CHECK_VALUES(plait_take(x, I32(-1), 0), 3);
    plait_tensor places = input(plait_remainder(counting(PLAIT_I32, 30000), plait_int(3)));
    CHECK_VALUES(plait_scatter_add(input(ZEROS(PLAIT_F32, 3)), places, plait_int(1), 0), 10000);
}

static void nan_and_infinity(void) {
    plait_tensor x = F32(2, NAN, 7, NAN);
    CHECK_VALUES(plait_max(x, PLAIT_ALL_AXES), NAN);
    CHECK_VALUES(plait_argmax(x, PLAIT_ALL_AXES), 1);
    CHECK_VALUES(plait_mul(F32(INFINITY, NAN, 3), plait_int(0)), NAN, NAN, 0);
    CHECK_VALUES(plait_where(F32(1, 0), plait_int(5), plait_float(-INFINITY)), 5, -INFINITY);
    CHECK_VALUES(plait_reciprocal(plait_neg(F32(0, -0.0))), -INFINITY, INFINITY);
}

static void nan_sorts_last(void) {
    CHECK_VALUES(plait_sort(F32(2, NAN, 7, NAN), 0, false), 2, 7, NAN, NAN);
    CHECK_VALUES(plait_argsort(F32(-NAN, INFINITY, NAN, -1), 0, false), 3, 1, 0, 2);
}

static void maths_far_from_zero(void) {
    CHECK_VALUES(plait_tanh(F32(50, -100, 1e4)), 1, -1, 1);
    CHECK_VALUES(plait_pow(F32(-3, -2, 0, -8), F32(2, 3, 0, 0.5)), 9, -8, 1, NAN);
}

static void softmax_of_a_masked_row(void) {
    plait_tensor masked = plait_less(counting(PLAIT_I32, 3000), plait_int(2998));
    plait_tensor x = input(plait_where(masked, plait_float(-INFINITY), plait_float(0)));
    plait_tensor probabilities = evaluated(plait_softmax(x, 0));
    CHECK_VALUES(part_of(probabilities, -2, PLAIT_OPEN), 0.5, 0.5);
    CHECK_VALUES(part_of(probabilities, 0, -2), 0);
}

static void integer_division(void) {
    CHECK_VALUES(plait_floor_divide(I32(-0x1p31, 5), I32(-1, 0)), -0x1p31, 0);
    CHECK_VALUES(plait_remainder(I32(-9, 9), I32(4, -4)), 3, -3);
}

static void long_sums_do_not_stall(void) {
    CHECK_VALUES(sum_of(input(ONES(PLAIT_F16, 5000))), 5000);
    plait_tensor tall = ONES(PLAIT_F32, 20000000, 2);
    if (!inputs_are_lazy) tall = plait_copy(tall);
    if (inputs_are_lazy || fits_the_device(tall))
        CHECK_VALUES(plait_sum(tall, PLAIT_AXES(0)), 2e7, 2e7);
}

static void narrowing_rounds_even_when_fused(void) {
    CHECK_VALUES(plait_astype(input(plait_astype(F32(2049, 70000), PLAIT_F16)), PLAIT_F32), 2048,
                 INFINITY);
}

static void scalars_keep_every_bit(void) {
    uint32_t bits[4] = {0};
    CHECK_OK(
        plait_read(plait_mul(input(ONES(PLAIT_F32, 4)), plait_float(1.0 / 3)), bits, sizeof bits));
    for (int i = 0; i < 4; i++) CHECK_EQUAL(bits[i], 0x3EAAAAAB);
}

/* The largest f16 below 1 is 1 - 2^-11, so rounding a wider number would give 1. */
static void random_numbers_stay_in_range(void) {
    plait_tensor key = input(plait_full(target.device, PLAIT_I32, PLAIT_SHAPE(), plait_int(7)));
    plait_tensor uniform =
        input(plait_random_uniform(target.device, PLAIT_F16, PLAIT_SHAPE(1 << 20), key));
    CHECK_VALUES(plait_max(uniform, PLAIT_ALL_AXES), 1 - 0x1p-11);
    const int64_t count = target_is_thorough() ? 1 << 26 : 1 << 20;
    plait_tensor normals = plait_random_normal(target.device, PLAIT_F32, PLAIT_SHAPE(count), key);
    if (inputs_are_lazy || fits_the_device(normals))
        CHECK_VALUES(plait_all(plait_isfinite(normals), PLAIT_ALL_AXES), true);
}

static void sizes_and_limits(void) {
    static const Test cases[] = {TEST(past_the_integers_of_f32),
                                 TEST(more_batches_than_groups),
                                 TEST(absurd_sizes_are_errors),
                                 TEST(just_past_the_smallest_binding),
                                 TEST(more_operands_than_bindings),
                                 TEST(a_very_long_inner_axis),
                                 TEST(empty_operands)};
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

static void views_and_updates(void) {
    static const Test cases[] = {TEST(a_view_with_an_offset),
                                 TEST(stores_narrower_than_a_word),
                                 TEST(adding_a_transpose_in_place),
                                 TEST(adding_a_shifted_self_in_place),
                                 TEST(reducing_into_an_operand),
                                 TEST(lazy_readers_see_the_old_value),
                                 TEST(indices_at_the_edge_and_in_collision)};
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

static void numbers(void) {
    static const Test cases[] = {TEST(nan_and_infinity),
                                 TEST(nan_sorts_last),
                                 TEST(maths_far_from_zero),
                                 TEST(softmax_of_a_masked_row),
                                 TEST(integer_division),
                                 TEST(long_sums_do_not_stall),
                                 TEST(narrowing_rounds_even_when_fused),
                                 TEST(scalars_keep_every_bit),
                                 TEST(random_numbers_stay_in_range)};
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(sizes_and_limits), TEST(views_and_updates), TEST(numbers)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
