/* Random integers, and the Bernoulli, binomial and exponential distributions. */
#include "support/harness.h"

enum { DRAWS = 20000 };
#define KEY plait_int(7)
#define MANY PLAIT_SHAPE(DRAWS)
#define INTEGERS(dtype, ...) plait_random_integers(target.device, dtype, MANY, KEY, __VA_ARGS__)
#define BERNOULLI(probability) plait_random_bernoulli(target.device, MANY, KEY, probability)
#define BINOMIAL(dtype, ...) plait_random_binomial(target.device, dtype, MANY, KEY, __VA_ARGS__)

/* Pearson's test of whole numbers below `count`, with rare outcomes taken together. A right
 * distribution fails it less than once in 10^5. */
static void check_chances(plait_tensor draws, const double *chances, int count) {
    const Array *got = array_download(draws);
    if (!CHECK_OK(got->status)) return;
    int64_t *tallies = allocate_zeroed((size_t)count * sizeof *tallies);
    for (int64_t i = 0; i < got->size; i++) {
        const double outcome = array_number(got, i);
        if (CHECK_RANGE(outcome, 0, count - 1)) tallies[(int)outcome]++;
    }
    double statistic = 0, seen = 0, expected = 0, left = DRAWS, classes = 0;
    for (int i = 0; i < count; i++) {
        seen += (double)tallies[i];
        expected += chances[i] * DRAWS;
        left -= chances[i] * DRAWS;
        if (i < count - 1 && (expected < 20 || left < 20)) continue;
        statistic += (seen - expected) * (seen - expected) / expected;
        seen = expected = 0;
        classes++;
    }
    CHECK_RANGE(statistic, 0, classes + (5 * sqrt(2 * classes)) + 10);
    free(tallies);
}

static void check_even(plait_tensor draws, int count) {
    double chances[256];
    for (int i = 0; i < count; i++) chances[i] = 1.0 / count;
    check_chances(draws, chances, count);
}

static void integers(void) {
    if (!case_sample(3, "%s", __func__)) return;
    check_even(INTEGERS(PLAIT_U8, plait_int(0), plait_int(256)), 256);
    check_even(plait_add(INTEGERS(PLAIT_I32, plait_int(-3), VECTOR(PLAIT_I8, 4)), plait_int(3)), 7);
    /* A remainder, or a product with too few bits, would favour a third of these. */
    plait_tensor wide = INTEGERS(PLAIT_I64, plait_int(INT64_MIN), plait_int(INT64_C(1) << 62));
    check_even(plait_remainder(wide, plait_int(3)), 3);
    check_even(plait_add(plait_bitwise_right_shift(wide, plait_int(62)), plait_int(2)), 3);
    CHECK_VALUES(INTEGERS(PLAIT_I32, plait_int(5), VECTOR(PLAIT_I8, 4)), 5);

    plait_device cpu = plait_device_open("cpu");
    check_tensor(
        "as on the CPU", wide,
        array_download(plait_random_integers(cpu, PLAIT_I64, MANY, KEY, plait_int(INT64_MIN),
                                             plait_int(INT64_C(1) << 62))));
    CHECK_OK(plait_device_close(cpu));
    CHECK_ERROR(INTEGERS(PLAIT_U8, plait_int(0), plait_int(257)), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(INTEGERS(PLAIT_I32, plait_int(2), plait_int(2)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(INTEGERS(PLAIT_F32, plait_int(0), plait_int(2)), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(INTEGERS(PLAIT_I32, plait_int(0), ONES(PLAIT_I32, 2, 1)), PLAIT_ERROR_SHAPE);
}

static void bernoulli(void) {
    if (!case_sample(3, "%s", __func__)) return;
    check_chances(BERNOULLI(plait_float(0.3)), NUMBERS(0.7, 0.3), 2);
    check_chances(BERNOULLI(VECTOR(PLAIT_F16, 0.75)), NUMBERS(0.25, 0.75), 2);
    CHECK_VALUES(BERNOULLI(plait_int(1)), 1);
    CHECK_VALUES(BERNOULLI(plait_float(0)), 0);
    CHECK_ERROR(BERNOULLI(plait_float(NAN)), PLAIT_ERROR_ARGUMENT);
}

static void check_binomial(int64_t trials, double probability) {
    enum { OUTCOMES = 1001 };
    double chances[OUTCOMES];
    double logarithm = (double)trials * log1p(-probability);
    const int count = trials < OUTCOMES ? (int)trials + 1 : OUTCOMES;
    for (int k = 0; k < count; k++) {
        chances[k] = exp(logarithm);
        logarithm += log((double)(trials - k) / (k + 1) * probability / (1 - probability));
    }
    check_chances(BINOMIAL(PLAIT_I64, plait_int(trials), plait_float(probability)), chances, count);
}

static void binomial(void) {
    check_binomial(1, 0.5);
    check_binomial(7, 0.01);
    check_binomial(20, 0.85);
    check_binomial(1000, 0.4);
    check_binomial(INT64_MAX, 3e-18);

    /* The spread is 2^30, yet the mean and the last bits are right. */
    plait_tensor huge =
        BINOMIAL(PLAIT_I64, plait_int((INT64_C(1) << 62) + (INT64_C(1) << 30)), plait_float(0.5));
    plait_tensor scores =
        plait_div(plait_sub(huge, plait_int(INT64_C(1) << 61)), plait_int(1 << 30));
    CHECK_NEAR(plait_mean(scores, PLAIT_ALL_AXES), 0.035, 0.5);
    CHECK_NEAR(plait_std(scores, PLAIT_ALL_AXES, 0), 0.025, 1);
    check_even(plait_bitwise_and(huge, plait_int(15)), 16);

    CHECK_VALUES(plait_random_binomial(target.device, PLAIT_F32, PLAIT_SHAPE(2, 3), KEY,
                                       TENSOR(PLAIT_I8, PLAIT_SHAPE(2, 1), 9, -1),
                                       VECTOR(PLAIT_F32, 0, 1, NAN)),
                 0, 9, 0, 0, 0, 0);
    CHECK_ERROR(BINOMIAL(PLAIT_I32, plait_int(-1), plait_float(0.5)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(BINOMIAL(PLAIT_I8, plait_int(200), plait_float(0.5)), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(BINOMIAL(PLAIT_I32, plait_int(2), plait_float(1.5)), PLAIT_ERROR_ARGUMENT);
}

static void exponential(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor draws = plait_random_exponential(target.device, PLAIT_F32, MANY, KEY);
    check_even(plait_floor(plait_mul(plait_expm1(plait_neg(draws)), plait_int(-64))), 64);
    CHECK_NEAR(
        plait_mean(plait_random_exponential(target.device, PLAIT_F16, MANY, KEY), PLAIT_ALL_AXES),
        0.035, 1);
}

FUNCTION(draw_counts, plait_random_binomial(target.device, PLAIT_I32, PLAIT_SHAPE(9), x[0],
                                            plait_int(900), plait_float(0.2)))

static void a_program_takes_new_keys(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_program program = plait_compile(draw_counts, NULL, 1, 0, 1);
    for (int i = 0; i < 2; i++) {
        plait_tensor key = plait_int(i);
        plait_tensor expected = NO_TENSOR;
        draw_counts(NULL, &key, &expected);
        check_tensor("compiled", run_on(program, key), array_download(expected));
    }
    CHECK_OK(plait_program_release(program));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(integers), TEST(bernoulli), TEST(binomial), TEST(exponential),
                                 TEST(a_program_takes_new_keys)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
