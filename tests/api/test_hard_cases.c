/* Small inputs that other tensor libraries have got wrong. Each runs with lazy inputs, which fuse
 * away, and again with evaluated ones. */
#include "support/harness.h"

static bool lazy;

static plait_tensor input(plait_tensor x) {
    return lazy ? x : evaluated(x);
}

#define F32(...) given(VECTOR(PLAIT_F32, __VA_ARGS__))
#define I32(...) given(VECTOR(PLAIT_I32, __VA_ARGS__))

static plait_tensor given(plait_tensor uploaded) {
    return lazy ? plait_mul(uploaded, plait_int(1)) : uploaded;
}

static void past_the_integers_of_f32(void) {
    plait_tensor x = plait_add(input(counting(PLAIT_I32, (1 << 24) + 3)), plait_int(1));
    CHECK_VALUES(part_of(input(x), -1, PLAIT_OPEN), 16777219);
}

static void more_batches_than_groups(void) {
    plait_tensor x = input(ONES(PLAIT_F32, 70001, 2, 2));
    CHECK_VALUES(plait_matmul(x, x), 2);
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
    CHECK_VALUES(with_part(nines, 1, 4, VECTOR(PLAIT_U8, 1, 2, 3)), 9, 1, 2, 3, 9, 9, 9, 9);
    const uint8_t bytes[] = {1, 0, 2, 255, 0, 128, 1};
    plait_tensor bools = plait_from_host(target.device, PLAIT_BOOL, PLAIT_SHAPE(7), bytes);
    CHECK_VALUES(input(bools), 1, 0, 1, 1, 0, 1, 1);
    CHECK_VALUES(sum_of(bools), 5);
    CHECK_VALUES(input(VECTOR(PLAIT_F16, 1, -2, 65504)), 1, -2, 65504);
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
    if (target.info.max_tensor_bytes >= 160000000) tall = input(tall);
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

static void lazy_and_evaluated(void) {
    static const Test cases[] = {TEST(past_the_integers_of_f32),
                                 TEST(more_batches_than_groups),
                                 TEST(more_operands_than_bindings),
                                 TEST(a_very_long_inner_axis),
                                 TEST(empty_operands),
                                 TEST(a_view_with_an_offset),
                                 TEST(stores_narrower_than_a_word),
                                 TEST(adding_a_transpose_in_place),
                                 TEST(adding_a_shifted_self_in_place),
                                 TEST(reducing_into_an_operand),
                                 TEST(lazy_readers_see_the_old_value),
                                 TEST(indices_at_the_edge_and_in_collision),
                                 TEST(nan_and_infinity),
                                 TEST(maths_far_from_zero),
                                 TEST(softmax_of_a_masked_row),
                                 TEST(integer_division),
                                 TEST(long_sums_do_not_stall),
                                 TEST(narrowing_rounds_even_when_fused),
                                 TEST(scalars_keep_every_bit)};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        lazy = i >= COUNT_OF(cases);
        const Test *test = &cases[i % COUNT_OF(cases)];
        /* The large cases take a software GPU many seconds, so it runs a sample of the repeats. */
        bool is_repeat = lazy || target.variant != VARIANT_PLAIN;
        int odds = is_repeat && target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU ? 5 : 1;
        if (case_sample(odds, "%s, %s", test->name, lazy ? "lazy" : "evaluated")) test->run();
    }
}

enum { CHAIN_LENGTH = 500000 };

static plait_tensor long_chain(plait_tensor start) {
    plait_tensor x = plait_keep(start);
    for (int turn = 0; turn < CHAIN_LENGTH; turn++) {
        plait_scope scope = plait_scope_begin();
        plait_assign(&x, plait_add(x, plait_int(1)));
        plait_scope_end(scope);
    }
    plait_tensor result = sum_of(x);
    plait_release(x);
    return result;
}

FUNCTION(chain_function, long_chain(x[0]))

static void very_long_chains(void) {
    if (case_begin("chain read")) CHECK_VALUES(long_chain(VECTOR(PLAIT_F32, 0)), CHAIN_LENGTH);
    if (case_sample(4, "chain freed")) CHECK_OK(plait_release(long_chain(VECTOR(PLAIT_F32, 0))));
    if (case_sample(4, "chain differentiated"))
        CHECK_VALUES(gradient_of(chain_function, NULL, VECTOR(PLAIT_F32, 0)), 1);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(lazy_and_evaluated), TEST(very_long_chains)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
