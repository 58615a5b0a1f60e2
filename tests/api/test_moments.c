/* Moments, counts and histograms. The expected values are NumPy's and SciPy's. */
#include "support/derivatives.h"
#include "support/literal.h"

#define EVERY PLAIT_ALL_AXES

static void moments(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 4), 1, 2, 3, 10, 5, 5, 5, 5);
    CHECK_TENSOR(plait_var(x, plait_keepdims(PLAIT_AXES(-1)), 0), PLAIT_F32, PLAIT_SHAPE(2, 1),
                 12.5, 0);
    CHECK_NEAR(plait_std(x, PLAIT_AXES(0), 1.5), 1e-6, 4, 3, 2, 5);
    CHECK_NEAR(plait_skew(x, PLAIT_AXES(1)), 1e-6, 1.01823376, NAN);
    CHECK_NEAR(plait_kurtosis(plait_mul(x, plait_float(1e12)), PLAIT_AXES(1)), 2e-6, -0.7696, NAN);
    CHECK_TENSOR(plait_var(VECTOR(PLAIT_F16, -200, 200, -200, 200), EVERY, 0), PLAIT_F16,
                 PLAIT_SHAPE(), 40000);
    CHECK_TENSOR(plait_var(plait_mul(VECTOR(PLAIT_F32, 0, 2), plait_complex(1, 2)), EVERY, 0),
                 PLAIT_F32, PLAIT_SHAPE(), 5);
    CHECK_VALUES(plait_var(x, PLAIT_AXES(0), 2), NAN);
    CHECK_VALUES(plait_var(ONES(PLAIT_F32, 0), EVERY, 0), NAN);
    CHECK_ERROR(plait_skew(ONES(PLAIT_COMPLEX64, 2), EVERY), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_std(x, PLAIT_AXES(2), 0), PLAIT_ERROR_SHAPE);
}

static void a_large_mean_costs_no_accuracy(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor cycle = plait_remainder(counting(PLAIT_I64, 40000), plait_int(4));
    plait_tensor floats = plait_add(plait_astype(cycle, PLAIT_F32), plait_int(10000));
    CHECK_NEAR(plait_var(floats, EVERY, 0), 1e-4, 1.25);
    CHECK_NEAR(plait_skew(floats, EVERY), 1e-5, 0);
    CHECK_NEAR(plait_var(plait_add(cycle, plait_int(INT64_MAX - 3)), EVERY, 0), 1e-6, 1.25);
    CHECK_VALUES(plait_std(VECTOR(PLAIT_I32, INT32_MIN, INT32_MAX), EVERY, 0), 0x1p31);
}

static void covariances(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = TENSOR(PLAIT_I32, PLAIT_SHAPE(1, 2, 3), 0, 1, 2, 6, 0, 0);
    CHECK_TENSOR(plait_cov(x, 1), PLAIT_F32, PLAIT_SHAPE(1, 2, 2), 1, -3, -3, 12);
    CHECK_TENSOR(plait_cov(VECTOR(PLAIT_F16, 1, 5), 0), PLAIT_F16, PLAIT_SHAPE(), 4);
    plait_tensor z = plait_add(
        TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 2), 1, -1, 0, 0),
        plait_mul(TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 2), 0, 0, 1, -1), plait_complex(0, 1)));
    CHECK_VALUES(plait_imag(plait_cov(z, 1)), 0, -2, 2, 0);
    CHECK_ERROR(plait_cov(ONES(PLAIT_F32, ), 1), PLAIT_ERROR_SHAPE);
}

static void counts(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = VECTOR(PLAIT_U8, 3, 0, 3, 1);
    CHECK_TENSOR(plait_count_nonzero(VECTOR(PLAIT_F32, NAN, -0.0, 2), EVERY), PLAIT_I64,
                 PLAIT_SHAPE(), 2);
    CHECK_TENSOR(plait_bincount(x, NO_TENSOR, 5), PLAIT_I64, PLAIT_SHAPE(5), 1, 1, 0, 2, 0);
    CHECK_TENSOR(plait_bincount(x, VECTOR(PLAIT_F16, 0.5, 1, 2, 3), 0), PLAIT_F16, PLAIT_SHAPE(4),
                 1, 3, 0, 2.5);
    CHECK_TENSOR(plait_bincount(x, VECTOR(PLAIT_I8, 100, 1, 100, -3), 0), PLAIT_I64, PLAIT_SHAPE(4),
                 1, -3, 0, 200);
    CHECK_TENSOR(plait_bincount(ONES(PLAIT_I32, 0), ONES(PLAIT_F32, 0), 0), PLAIT_F32,
                 PLAIT_SHAPE(0), 0);
    CHECK_ERROR(plait_bincount(VECTOR(PLAIT_I32, 1, -1), NO_TENSOR, 0), PLAIT_ERROR_INDEX);
    CHECK_ERROR(plait_bincount(VECTOR(PLAIT_U64, 0x1p63), NO_TENSOR, 0), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_bincount(ONES(PLAIT_F32, 1), NO_TENSOR, 0), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_bincount(x, ONES(PLAIT_F32, 3), 0), PLAIT_ERROR_SHAPE);

    plait_tensor samples = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 4), -1, 0, 0.5, 1, 3, 4, NAN, 2);
    plait_tensor edges = VECTOR(PLAIT_F32, 0, 1, 1, 3);
    CHECK_TENSOR(plait_histogram(samples, edges, NO_TENSOR), PLAIT_I64, PLAIT_SHAPE(3), 2, 0, 3);
    CHECK_VALUES(plait_histogram(samples, edges, samples), 0.5, 0, 6);
    CHECK_ERROR(plait_histogram(samples, samples, NO_TENSOR), PLAIT_ERROR_SHAPE);
}

/* One running f32 total would be far out. */
static void many_weights_in_one_bin(void) {
    const plait_shape shape = PLAIT_SHAPE(target.full ? 3000000 : 300000);
    plait_tensor weights = plait_full(target.device, PLAIT_F32, shape, plait_float(0.1));
    plait_tensor sums = plait_bincount(plait_zeros(target.device, PLAIT_I32, shape), weights, 0);
    CHECK_NEAR(plait_div(sums, plait_int(shape.dims[0])), 2e-6, 0.1);
}

FUNCTION(spread, plait_std(x[0], PLAIT_AXES(1), 1))
FUNCTION(skewness, plait_skew(plait_exp(x[0]), EVERY))
FUNCTION(peakedness, plait_kurtosis(x[0], EVERY))
FUNCTION(covariance, plait_cov(x[0], 1))
FUNCTION(weighed, plait_histogram(COUNTING(PLAIT_I32, 2, 4), VECTOR(PLAIT_I32, 1, 3, 6), x[0]))

static void gradients_and_programs(void) {
    const plait_function functions[] = {spread, skewness, peakedness, covariance, weighed};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!case_sample(12, "statistic %zu", i)) continue;
        check_derivatives(functions[i], NULL, PLAIT_SHAPE(2, 4));
        check_compiled(functions[i], NULL, PLAIT_SHAPE(2, 4));
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(moments), TEST(a_large_mean_costs_no_accuracy), TEST(covariances),
        TEST(counts),  TEST(many_weights_in_one_bin),        TEST(gradients_and_programs)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
