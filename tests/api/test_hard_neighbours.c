/* Faults of the same kinds as the hard cases, in other operations. */
#include "support/inputs.h"

#include <float.h>

#define EVERY PLAIT_ALL_AXES
#define PICK(indices)                                                                              \
    { .kind = PLAIT_SUBSCRIPT_TENSOR, .tensor = (indices) }

/* Long enough for several blocks and passes. */
enum { LONG = 300000 };

FUNCTION(product, plait_prod(x[0], EVERY))
FUNCTION(last_product, sum_of(part_of(plait_cumulative_prod(x[0], 0, false), -1, PLAIT_OPEN)))

static void check_value_while_differentiating(plait_function function, plait_tensor x) {
    plait_tensor value = NO_TENSOR, gradient = NO_TENSOR;
    CHECK_OK(plait_value_and_grad(function, NULL, &x, 1, &value, &gradient));
    CHECK_VALUES(value, 0);
}

/* -2, -1, 0, 1, 2, ...: any stretch of the later factors overflows. */
static plait_tensor through_zero(int64_t count) {
    return input(plait_sub(counting(PLAIT_F32, count), plait_int(2)));
}

static void a_zero_absorbs_a_product(void) {
    CHECK_VALUES(plait_prod(through_zero(LONG), EVERY), 0);
    plait_tensor x =
        plait_reshape(F32(0, -1e30, 1e30, 1e30, 0, 1, INFINITY, 1, 1e30, 1e30, 2, -1, 1, 2, 3, 4),
                      PLAIT_SHAPE(4, 4));
    CHECK_VALUES(plait_reciprocal(plait_prod(x, PLAIT_AXES(1))), -INFINITY, NAN, 0, 1.0F / 24);
    check_value_while_differentiating(product, through_zero(100));
    CHECK_VALUES(part_of(gradient_of(product, NULL, through_zero(100)), 3, PLAIT_OPEN), 0);
}

static void a_zero_absorbs_a_running_product(void) {
    plait_tensor products = evaluated(plait_cumulative_prod(through_zero(LONG), 0, false));
    CHECK_VALUES(part_of(products, 0, 2), -2, 2);
    CHECK_VALUES(part_of(products, 2, PLAIT_OPEN), 0);
    plait_tensor x = F32(3, 0, 1e30, -1e30, 1e30, INFINITY);
    CHECK_VALUES(plait_reciprocal(plait_cumulative_prod(x, 0, false)), 1.0F / 3, INFINITY, INFINITY,
                 -INFINITY, -INFINITY, NAN);
    check_value_while_differentiating(last_product, F32(0, 1, 1e30, 1e30));
}

static void a_zero_absorbs_only_its_run(void) {
    CHECK_VALUES(plait_scan_by_key(I32(1, 1, 1, 1, 2, 2), F32(0, 1, 1e30, 1e30, 2, 3), 0,
                                   PLAIT_COMBINE_PROD),
                 0, 0, 0, 0, 2, 6);
}

/* `first` and `second` in turn. A device that takes every other factor meets only one of them. */
static plait_tensor alternating(plait_dtype dtype, int64_t count, double first, double second) {
    plait_tensor is_even =
        plait_equal(plait_remainder(counting(PLAIT_I32, count), plait_int(2)), plait_int(0));
    plait_tensor firsts = plait_full(target.device, dtype, PLAIT_SHAPE(count), plait_float(first));
    return input(plait_where(is_even, firsts, plait_float(second)));
}

static void parts_of_a_product_overflow(void) {
    plait_tensor x = alternating(PLAIT_F32, LONG, -2, 0.5);
    CHECK_VALUES(plait_prod(x, EVERY), 1);
    plait_tensor pairs = plait_reshape(x, PLAIT_SHAPE(LONG / 2, 2));
    CHECK_VALUES(plait_prod(pairs, EVERY), 1);
    CHECK_VALUES(plait_prod(pairs, PLAIT_AXES(0)), INFINITY, 0);
    CHECK_VALUES(plait_prod(alternating(PLAIT_F16, 1001, 256, 1.0 / 256), EVERY), 256);
    CHECK_NEAR(plait_prod(alternating(PLAIT_F32, 2000, 3, 0.33203125), EVERY), 1e-5,
               pow(3 * 0.33203125, 1000));
    if (target.info.features & PLAIT_FEATURE_F64)
        CHECK_NEAR(plait_prod(alternating(PLAIT_F64, 200, 1e200, -2e-200), EVERY), 0x1p100 * 1e-13,
                   0x1p100);
}

static void parts_of_a_complex_product_overflow(void) {
    plait_tensor x = plait_mul(alternating(PLAIT_F32, 1001, 4, 0.25), plait_complex(0, 1));
    plait_tensor z = evaluated(plait_prod(x, EVERY));
    CHECK_VALUES(plait_real(z), 0);
    CHECK_VALUES(plait_imag(z), 4);
}

static void products_reach_the_ends_of_the_range(void) {
    plait_tensor x =
        F32(FLT_MAX, 1, 1, 1, 0x1p100, 0x1p100, 0x1p-100, 3, 0x1p-100, 0x1p-100, 0x1p74, 1, 0x1p100,
            0x1p27, -2, 1, INFINITY, 0x1p-100, 0x1p-100, -1, NAN, 0, 1, 1);
    CHECK_VALUES(plait_prod(plait_reshape(x, PLAIT_SHAPE(6, 4)), PLAIT_AXES(1)), FLT_MAX, 0x3p100,
                 0x1p-126, -INFINITY, -INFINITY, NAN);
}

static void running_products_come_back_into_range(void) {
    plait_tensor x = F32(0x1p-100, 1, 0x1p100, 0x1p100, 0x1p100, 0x1p-100, 0x1p-100, 5);
    CHECK_VALUES(plait_cumulative_prod(x, 0, false), 0x1p-100, 0x1p-100, 1, 0x1p100, INFINITY,
                 0x1p100, 1, 5);
    CHECK_VALUES(plait_scan_by_key(I32(1, 1, 1, 1, 2, 2, 2, 2), x, 0, PLAIT_COMBINE_PROD), 0x1p-100,
                 0x1p-100, 1, 0x1p100, 0x1p100, 1, 0x1p-100, 0x5p-100);
    plait_tensor products = plait_cumulative_prod(alternating(PLAIT_F32, LONG, 2, 0.5), 0, false);
    CHECK_VALUES(plait_equal(products, alternating(PLAIT_F32, LONG, 2, 1)), true);
}

static void parts_of_a_gradient_overflow(void) {
    plait_tensor x = plait_reshape(alternating(PLAIT_F32, 32, 0x1p20, 0x1p-20), PLAIT_SHAPE(16, 2));
    CHECK_VALUES(plait_mul(gradient_of(product, NULL, x), x), 1);
}

static void running_sums_keep_a_negative_zero(void) {
    static const plait_shape shapes[] = {DIMS(5), DIMS(LONG), DIMS(3000, 32)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        plait_tensor x = input(plait_full(target.device, PLAIT_F32, shapes[i], plait_float(-0.0)));
        CHECK_VALUES(plait_signbit(plait_cumulative_sum(x, 0, false)), true);
    }
    CHECK_VALUES(plait_signbit(plait_cumulative_sum(F32(-0.0, -0.0, 0, -0.0, -1), 0, false)), 1, 1,
                 0, 0, 1);
}

static void colliding_halves_do_not_stall(void) {
    plait_tensor places = input(plait_remainder(counting(PLAIT_I32, 3 * 8192), plait_int(3)));
    for (plait_dtype dtype = PLAIT_F16; dtype <= PLAIT_BF16; dtype++)
        CHECK_VALUES(plait_scatter_add(input(ZEROS(dtype, 3)), places, plait_int(1), 0), 8192);
}

static void bad_indices_of_empty_results(void) {
    plait_tensor x = ONES(PLAIT_F32, 4, 0);
    CHECK_READ(plait_take(x, I32(0, 4), 0), PLAIT_ERROR_INDEX);
    CHECK_MESSAGE("size 4");
    CHECK_READ(plait_take(x, I32(-5, 0), 0), PLAIT_ERROR_INDEX);
    CHECK_READ(plait_take(x, I32(-4, 3), 0), PLAIT_OK);
    CHECK_READ(plait_take(ONES(PLAIT_F32, 0, 0), I32(0, 0), 0), PLAIT_ERROR_INDEX);
    const plait_subscript bad[] = {PICK(I32(0, 4)), PICK(ZEROS(PLAIT_I32, 0, 1))};
    CHECK_READ(plait_index(x, bad, 1), PLAIT_ERROR_INDEX);
    CHECK_READ(plait_index_update(x, bad, 1, plait_int(1)), PLAIT_ERROR_INDEX);
    CHECK_READ(plait_index_add(x, bad, 1, plait_int(1)), PLAIT_ERROR_INDEX);
    CHECK_READ(plait_index(x, bad, 2), PLAIT_OK);
}

static void absurd_sizes_are_refused_at_once(void) {
    plait_tensor x = plait_broadcast_to(I32(1), PLAIT_SHAPE(INT64_C(1) << 50));
    CHECK_ERROR(plait_diff(x, 0, INT64_C(1) << 40), PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE("limit of 1024");
    CHECK_ERROR(plait_bincount(x, NO_TENSOR, 0), PLAIT_ERROR_MEMORY);
    CHECK_ERROR(plait_nonzero(x), PLAIT_ERROR_MEMORY);
    CHECK_ERROR(plait_repeat(x, x, 0), PLAIT_ERROR_MEMORY);
    const plait_subscript mask = PICK(plait_astype(x, PLAIT_BOOL));
    CHECK_ERROR(plait_index(x, &mask, 1), PLAIT_ERROR_MEMORY);
    CHECK_MESSAGE("memory");
}

static void neighbours(void) {
    static const Test cases[] = {TEST(a_zero_absorbs_a_product),
                                 TEST(a_zero_absorbs_a_running_product),
                                 TEST(a_zero_absorbs_only_its_run),
                                 TEST(running_sums_keep_a_negative_zero),
                                 TEST(colliding_halves_do_not_stall),
                                 TEST(bad_indices_of_empty_results),
                                 TEST(absurd_sizes_are_refused_at_once),
                                 TEST(parts_of_a_product_overflow),
                                 TEST(parts_of_a_complex_product_overflow),
                                 TEST(products_reach_the_ends_of_the_range),
                                 TEST(running_products_come_back_into_range),
                                 TEST(parts_of_a_gradient_overflow)};
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(neighbours)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
