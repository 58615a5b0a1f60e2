/* What is built on sorting: selections, sets, runs of keys, order statistics and permutations. */
#include "support/harness.h"

#define F32(...) VECTOR(PLAIT_F32, __VA_ARGS__)
#define I32(...) VECTOR(PLAIT_I32, __VA_ARGS__)
#define MATRIX(...) TENSOR(PLAIT_F32, PLAIT_SHAPE(2, NUMBER_COUNT(__VA_ARGS__) / 2), __VA_ARGS__)
#define CHECK_SHAPE(tensor, ...)                                                                   \
    CHECK_EQUAL(shape_equal(plait_shape_of(tensor), PLAIT_SHAPE(__VA_ARGS__)), true)

static void keys_carry_their_values(void) {
    plait_tensor keys;
    plait_tensor values;
    CHECK_OK(plait_sort_by_key(F32(3, NAN, 1, 3), I32(0, 1, 2, 3), -1, true, &keys, &values));
    CHECK_VALUES(keys, NAN, 3, 3, 1);
    CHECK_VALUES(values, 1, 0, 3, 2);
    CHECK_OK(plait_sort_by_key(F32(2, 1), MATRIX(1, 2, 3, 4, 5, 6), 0, false, NULL, &values));
    CHECK_VALUES(values, 4, 5, 6, 1, 2, 3);
    CHECK_STATUS(plait_sort_by_key(F32(2, 1), MATRIX(1, 2, 3, 4, 5, 6), 1, false, &keys, NULL),
                 PLAIT_ERROR_SHAPE);
    CHECK_ERROR(keys, PLAIT_ERROR_SHAPE);
}

static void top_k_takes_the_earliest_extremes(void) {
    const plait_tensor x = MATRIX(4, 9, 4, 1, 0, NAN, -2, 0);
    plait_tensor values;
    plait_tensor positions;
    CHECK_OK(plait_top_k(x, 2, 1, true, &values, &positions));
    CHECK_VALUES(values, 9, 4, NAN, 0);
    CHECK_VALUES(positions, 1, 0, 1, 0);
    CHECK_OK(plait_top_k(x, 1, 0, false, &values, NULL));
    CHECK_VALUES(values, 0, 9, -2, 0);
    CHECK_OK(plait_top_k(x, 0, 1, false, &values, &positions));
    CHECK_SHAPE(positions, 2, 0);
    CHECK_STATUS(plait_top_k(x, 5, 1, true, &values, NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_top_k(x, -1, 1, true, &values, NULL), PLAIT_ERROR_ARGUMENT);
}

static void sorts_take_views_and_refuse_the_rest(void) {
    const plait_tensor x = evaluated(F32(5, 1, 4, 2, 3, 0, 9));
    CHECK_VALUES(plait_sort(part_of(x, 1, 5), 0, false), 1, 2, 3, 4);
    CHECK_VALUES(plait_argsort(plait_slice_axis(x, 0, 6, PLAIT_OPEN, -2), -1, false), 1, 2, 3, 0);
    CHECK_VALUES(x, 5, 1, 4, 2, 3, 0, 9);
    CHECK_SHAPE(plait_argsort(ONES(PLAIT_F32, 0, 3), 1, false), 0, 3);
    CHECK_ERROR(plait_sort(x, 1, false), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_sort(plait_float(1), 0, false), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_sort(ONES(PLAIT_COMPLEX64, 2), 0, false), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_sort(ONES(PLAIT_U8, INT64_C(1) << 31), 0, false), PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE("2^31 - 1");
    CHECK_VALUES(plait_searchsorted(I32(1, 2, 2, 3), plait_float(2.5), false), 3);
    CHECK_ERROR(plait_searchsorted(MATRIX(1, 2), x, false), PLAIT_ERROR_SHAPE);
}

static void unique_describes_each_distinct_element(void) {
    plait_tensor found[4];
    const plait_tensor x = MATRIX(7, NAN, -0.0, 7, 0, NAN, 2, 7);
    CHECK_OK(plait_unique(x, &found[0], &found[1], &found[2], &found[3]));
    CHECK_VALUES(found[0], -0.0, 2, 7, NAN, NAN);
    CHECK_VALUES(found[1], 2, 6, 0, 1, 5);
    CHECK_VALUES(found[2], 2, 3, 0, 2, 0, 4, 1, 2);
    CHECK_SHAPE(found[2], 2, 4);
    CHECK_VALUES(found[3], 2, 1, 3, 1, 1);
    CHECK_OK(plait_unique(F32(0x1p-140, 0, 0x1p-141, 0x1p-140), NULL, NULL, NULL, &found[3]));
    CHECK_VALUES(found[3], 1, 1, 2);
    CHECK_OK(plait_unique(ONES(PLAIT_I32, 0, 2), &found[0], &found[1], &found[2], &found[3]));
    CHECK_SHAPE(found[2], 0, 2);
    CHECK_SHAPE(found[3], 0);
    CHECK_OK(plait_unique(sum_of(F32(1, 2)), &found[0], NULL, NULL, &found[3]));
    CHECK_VALUES(found[0], 3);
    CHECK_VALUES(found[3], 1);
}

static void isin_finds_members(void) {
    CHECK_VALUES(plait_isin(MATRIX(1, 9, NAN, 0, 0x1p-140, -3), F32(NAN, 4, -0.0, 1)), 1, 0, 0, 1,
                 0, 0);
    CHECK_VALUES(plait_isin(plait_int(4), F32(9, 4)), 1);
    CHECK_VALUES(plait_isin(F32(9, 4), plait_int(4)), 0, 1);
    CHECK_VALUES(plait_isin(F32(9, 4), ONES(PLAIT_F32, 0)), 0, 0);
}

static void complex_numbers_form_sets(void) {
    if (!case_sample(2, "complex")) return;
    const plait_tensor z = plait_complex_of(F32(2, 1, 2, 1, 2), F32(5, 7, 3, 7, NAN));
    plait_tensor values;
    plait_tensor counts;
    CHECK_OK(plait_unique(z, &values, NULL, NULL, &counts));
    CHECK_VALUES(plait_imag(values), 7, 3, 5, NAN);
    CHECK_VALUES(counts, 2, 1, 1, 1);
    CHECK_VALUES(plait_isin(z, plait_complex_of(F32(1, 2, 2), F32(5, 3, NAN))), 0, 0, 1, 0, 0);
}

static void runs_of_keys_are_combined(void) {
    const plait_tensor keys = I32(5, 5, 2, 5, 5);
    const plait_tensor values = MATRIX(1, 2, 3, 4, 5, 9, 8, 7, -6, 5);
    plait_tensor run_keys;
    plait_tensor totals;
    CHECK_VALUES(plait_scan_by_key(keys, values, -1, PLAIT_COMBINE_SUM), 1, 3, 3, 4, 9, 9, 17, 7,
                 -6, -1);
    CHECK_OK(plait_reduce_by_key(keys, values, 1, PLAIT_COMBINE_MIN, &run_keys, &totals));
    CHECK_VALUES(run_keys, 5, 2, 5);
    CHECK_VALUES(totals, 1, 3, 4, 8, 7, -6);
    CHECK_OK(plait_reduce_by_key(I32(1, 1), VECTOR(PLAIT_I8, 100, 100), 0, PLAIT_COMBINE_PROD, NULL,
                                 &totals));
    CHECK_VALUES(totals, 10000);
    CHECK_OK(plait_reduce_by_key(ONES(PLAIT_I32, 0), ONES(PLAIT_F32, 0, 3), 0, PLAIT_COMBINE_MAX,
                                 &run_keys, &totals));
    CHECK_SHAPE(totals, 0, 3);
    CHECK_ERROR(plait_scan_by_key(keys, values, 0, PLAIT_COMBINE_SUM), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_scan_by_key(keys, values, 1, (plait_combiner)4), PLAIT_ERROR_ARGUMENT);
}

static void medians_and_quantiles_interpolate(void) {
    const plait_tensor x = MATRIX(7, 1, 4, 2, 0, NAN, 3, 5);
    CHECK_VALUES(plait_median(x, PLAIT_AXES(1)), 3, NAN);
    CHECK_VALUES(plait_median(I32(9, 1, 4), PLAIT_ALL_AXES), 4);
    CHECK_VALUES(plait_median(F32(0x1p127, 0x1.8p127), PLAIT_ALL_AXES), 0x1.4p127);
    CHECK_VALUES(plait_median(ONES(PLAIT_F32, 0, 2), PLAIT_AXES(0)), NAN, NAN);
    const plait_tensor each = plait_quantile(x, F32(0, 0.25, 1), plait_keepdims(PLAIT_AXES(1)));
    CHECK_SHAPE(each, 3, 2, 1);
    CHECK_VALUES(each, 1, NAN, 1.75, NAN, 7, NAN);
    CHECK_VALUES(plait_quantile(F32(1, 2, INFINITY), F32(0.5, 0.75, 1), PLAIT_ALL_AXES), 2,
                 INFINITY, INFINITY);
    const plait_tensor half =
        plait_quantile(VECTOR(PLAIT_F16, 10, 0), plait_float(0.25), PLAIT_ALL_AXES);
    CHECK_EQUAL(plait_dtype_of(half), PLAIT_F16);
    CHECK_VALUES(half, 2.5);
    CHECK_ERROR(plait_quantile(x, plait_float(1.5), PLAIT_ALL_AXES), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_quantile(x, x, PLAIT_ALL_AXES), PLAIT_ERROR_SHAPE);
    CHECK_READ(plait_quantile(x, F32(0, -0.25, 1), PLAIT_AXES(1)), PLAIT_ERROR_INDEX);
}

/* An f32 of this size is a multiple of 1/16. */
static void quantiles_of_long_rows_are_precise(void) {
    if (!target_is_cpu() && !target.full) return;
    const int64_t length = (1 << 21) + 2;
    const float q = 1.0F / 3;
    const double place = (double)q * (double)(length - 1);
    const plait_tensor x = plait_sub(counting(PLAIT_F32, length), plait_float(floor(place)));
    CHECK_NEAR(plait_quantile(x, F32(q), PLAIT_ALL_AXES), 1e-6, place - floor(place));
}

static void the_mode_is_the_least_of_the_commonest(void) {
    plait_tensor values;
    plait_tensor counts;
    CHECK_OK(
        plait_mode(MATRIX(8, 3, 8, 1, 3, NAN, 2, NAN, NAN, 2), PLAIT_AXES(1), &values, &counts));
    CHECK_VALUES(values, 3, NAN);
    CHECK_VALUES(counts, 2, 3);
    CHECK_OK(plait_mode(ONES(PLAIT_F32, 0, 2), PLAIT_AXES(1), &values, &counts));
    CHECK_SHAPE(counts, 0);
    CHECK_STATUS(plait_mode(ONES(PLAIT_F32, 0, 2), PLAIT_AXES(0), &values, NULL),
                 PLAIT_ERROR_SHAPE);
}

static void permutations_sort_the_stream(void) {
    enum { COUNT = 100 };
    uint64_t draws[COUNT];
    int64_t order[COUNT] = {0};
    CHECK_OK(plait_read(plait_random_bits(target.device, PLAIT_SHAPE(COUNT, 2), plait_int(7)),
                        draws, sizeof draws));
    CHECK_OK(plait_read(plait_random_permutation(target.device, COUNT, plait_int(7)), order,
                        sizeof order));
    for (int i = 0; i < COUNT && CHECK_RANGE(order[i], 0, COUNT - 1); i++)
        CHECK_EQUAL(i == 0 || draws[order[i - 1]] < draws[order[i]], true);
    CHECK_SHAPE(plait_random_permutation(target.device, 0, plait_int(7)), 0);
    CHECK_ERROR(plait_random_permutation(target.device, -1, plait_int(7)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_random_permutation(target.device, 3, plait_float(7)), PLAIT_ERROR_DTYPE);
}

typedef plait_tensor Expression(plait_tensor x);

static plait_tensor sorted(plait_tensor x) {
    return plait_sort(x, 0, true);
}

static plait_tensor largest(plait_tensor x) {
    plait_tensor values;
    plait_top_k(x, 2, 0, true, &values, NULL);
    return values;
}

static plait_tensor carried(plait_tensor x) {
    plait_tensor keys;
    plait_tensor values;
    plait_sort_by_key(x, plait_exp(x), 0, false, &keys, &values);
    return plait_add(keys, values);
}

static plait_tensor run_products(plait_tensor x) {
    return plait_scan_by_key(I32(0, 0, 0, 1), x, 0, PLAIT_COMBINE_PROD);
}

static plait_tensor run_maxima(plait_tensor x) {
    plait_tensor totals;
    plait_reduce_by_key(I32(0, 0, 0, 1), x, 0, PLAIT_COMBINE_MAX, NULL, &totals);
    return totals;
}

static plait_tensor middle(plait_tensor x) {
    return plait_median(x, PLAIT_ALL_AXES);
}

static plait_tensor own_quantile(plait_tensor x) {
    return plait_quantile(x, part_of(x, 0, 1), PLAIT_ALL_AXES);
}

typedef struct {
    const char *name;
    Expression *expression;
} Case;

static plait_tensor weighted_squares(const Case *own, plait_tensor x) {
    const plait_tensor y = plait_reshape(own->expression(x), PLAIT_SHAPE(-1));
    return sum_of(
        plait_mul(plait_square(y), plait_add(counting(PLAIT_F32, plait_size_of(y)), plait_int(1))));
}

FUNCTION(loss, weighted_squares(context, x[0]))
FUNCTION(slope_sum, sum_of(gradient_of(loss, context, x[0])))

static void check_gradient(plait_function function, Case *own) {
    const double STEP = 1.0 / 128;
    const plait_tensor x = F32(0.5, -1, 1.25, 0.125);
    const Array *gradient = array_download(gradient_of(function, own, x));
    for (int i = 0; i < 4 && CHECK_OK(gradient->status); i++) {
        double sides[2];
        for (int side = 0; side < 2; side++) {
            const plait_tensor moved = evaluated(plait_add(
                x, with_part(ZEROS(PLAIT_F32, 4), i, i + 1, plait_float(side ? STEP : -STEP))));
            plait_tensor value;
            function(own, &moved, &value);
            sides[side] = number_of(value);
        }
        const double slope = (sides[1] - sides[0]) / (2 * STEP);
        const double slack = 2e-3 * (1 + fabs(slope));
        CHECK_RANGE(array_number(gradient, i), slope - slack, slope + slack);
    }
}

static void gradients_match_differences(void) {
    Case cases[] = {{"sort", sorted},
                    {"top k", largest},
                    {"sort by key", carried},
                    {"scan by key", run_products},
                    {"reduce by key", run_maxima},
                    {"median", middle},
                    {"quantile", own_quantile}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (case_sample(4, "%s", cases[i].name)) check_gradient(loss, &cases[i]);
        if (case_sample(8, "%s, twice", cases[i].name)) check_gradient(slope_sum, &cases[i]);
    }
}

static plait_status ranks_and_quantile(void *context, const plait_tensor *x,
                                       plait_tensor *outputs) {
    ++*(int *)context;
    outputs[0] = plait_searchsorted(plait_sort(x[0], 0, false), part_of(x[0], 0, 2), false);
    outputs[1] = plait_quantile(x[0], x[1], PLAIT_ALL_AXES);
    return PLAIT_OK;
}

static plait_status distinct(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    return plait_unique(x[0], outputs, NULL, NULL, NULL);
}

static void programs_sort_new_values(void) {
    enum { LENGTH = 10001 };
    int traces = 0;
    plait_program program = plait_compile(ranks_and_quantile, &traces, 2, 0, 2);
    const plait_tensor rising = counting(PLAIT_F32, LENGTH);
    plait_tensor outputs[2];
    CHECK_OK(plait_run(program, (plait_tensor[]){rising, plait_float(0.25)}, NULL, outputs));
    CHECK_VALUES(outputs[0], 0, 1);
    CHECK_VALUES(outputs[1], 2500);
    CHECK_OK(
        plait_run(program, (plait_tensor[]){plait_neg(rising), plait_float(0.5)}, NULL, outputs));
    CHECK_VALUES(outputs[0], LENGTH - 1, LENGTH - 2);
    CHECK_VALUES(outputs[1], -5000);
    CHECK_EQUAL(traces, 1);
    CHECK_OK(plait_program_release(program));
    program = plait_compile(distinct, NULL, 1, 0, 1);
    CHECK_ERROR(run_on(program, F32(1, 1)), PLAIT_ERROR_TRACE);
    CHECK_OK(plait_program_release(program));
}

int main(int argc, char **argv) {
    static const Test TESTS[] = {
        TEST(keys_carry_their_values),
        TEST(top_k_takes_the_earliest_extremes),
        TEST(sorts_take_views_and_refuse_the_rest),
        TEST(unique_describes_each_distinct_element),
        TEST(isin_finds_members),
        TEST(complex_numbers_form_sets),
        TEST(runs_of_keys_are_combined),
        TEST(medians_and_quantiles_interpolate),
        TEST(quantiles_of_long_rows_are_precise),
        TEST(the_mode_is_the_least_of_the_commonest),
        TEST(permutations_sort_the_stream),
        TEST(gradients_match_differences),
        TEST(programs_sort_new_values),
    };
    return run_on_devices(argc, argv, VARIANTS_USUAL, TESTS, COUNT_OF(TESTS));
}
