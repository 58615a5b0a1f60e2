/* The library's float functions against the C library's in long double. KERNEL_MATHS_SAMPLES sets
 * the number of samples, and prints the largest errors. */
#include "../support/digamma.h"
#include "kernel/fold.h"
#include "support.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    const char *expression;
    long double (*unary)(long double);
    long double (*binary)(long double, long double);
    double bound; /* In ulp. */
    double scale; /* Of the arguments that matter most. */
} Function;

static long double divide(long double a, long double b) {
    return a / b;
}

static long double maximum(long double a, long double b) {
    return isnan(a) || a > b ? a : b;
}

static long double minimum(long double a, long double b) {
    return isnan(a) || a < b ? a : b;
}

static long double floored_remainder(long double a, long double b) {
    long double rest = fmodl(a, b);
    if (rest == 0) return copysignl(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static long double trigamma_of_size(long double a) {
    long double far = fabsl(a) + 200;
    long double z = 1 / (far * far);
    long double sum = (1 + z * (1.0L / 6 - z * (1.0L / 30 - z / 42))) / far + z / 2;
    for (int k = 199; k >= 0; k--) sum += 1 / ((fabsl(a) + k) * (fabsl(a) + k));
    return sum;
}

static const Function FUNCTIONS[] = {
    /* Near the subnormals, these two are about as rough as the machine. */
    {"a / b", NULL, divide, 3.5, 100},
    {"sqrt(a)", sqrtl, NULL, 3, 100},
    {"exp(a)", expl, NULL, 3, 110},
    {"expm1(a)", expm1l, NULL, 3, 3},
    {"log(a)", logl, NULL, 2, 3},
    {"log1p(a)", log1pl, NULL, 2, 2},
    {"sin(a)", sinl, NULL, 3, 5000},
    {"cos(a)", cosl, NULL, 3, 5000},
    {"tanh(a)", tanhl, NULL, 3, 2},
    {"erf(a)", erfl, NULL, 2, 4},
    {"log2(a)", log2l, NULL, 3, 3},
    {"log10(a)", log10l, NULL, 3, 3},
    {"tan(a)", tanl, NULL, 4, 5000},
    {"sinh(a)", sinhl, NULL, 3, 100},
    {"cosh(a)", coshl, NULL, 4, 100},
    {"asinh(a)", asinhl, NULL, 3, 3},
    {"cbrt(a)", cbrtl, NULL, 0.51, 10},
    {"erfc(a)", erfcl, NULL, 4, 12},
    {"gamma(a)", tgammal, NULL, 4, 45},
    {"lgamma(a)", lgammal, NULL, 5, 15},
    {"digamma(a)", exact_digamma, NULL, 6, 15},
    {"zeta(2, abs(a))", trigamma_of_size, NULL, 8, 15},
    {"atan2(a, b)", NULL, atan2l, 3.5, 3},
    {"hypot(a, b)", NULL, hypotl, 1.5, 3},
    {"copysign(a, b)", NULL, copysignl, 0, 1},
    {"pow(a, b)", NULL, powl, 1.5, 30},
    {"remainder(a, b)", NULL, floored_remainder, 0.501, 100},
    {"maximum(a, b)", NULL, maximum, 0, 1},
    {"minimum(a, b)", NULL, minimum, 0, 1},
    {"abs(a)", fabsl, NULL, 0, 1},
    {"floor(a)", floorl, NULL, 0, 10},
    {"ceil(a)", ceill, NULL, 0, 10},
    {"trunc(a)", truncl, NULL, 0, 10},
    {"round(a)", nearbyintl, NULL, 0, 10},
};

static const double SPECIALS[] = {
    0, 1, 2, 3, 0.5, 2.5, 1e-30, 88.7, 88.8, 103.5, 709.7, 709.8, 745, 1e22, 0x1p24 - 1, 0x1p53 - 1,
    FLT_MIN, FLT_MAX, 0x1p-149, DBL_MIN, DBL_MAX, 0x1p-1074, INFINITY, NAN,
    /* The f32 and f64 values nearest to multiples of pi/2. */
    0x1.f9cbe2p7, 0x1.47d0fep34, 0x1.f37c8ap95, 0x1.6c6cbc45dc8dep5, 0x1.6ac5b262ca1ffp849};

enum { SPECIAL_COUNT = 2 * COUNT_OF(SPECIALS), SPECIAL_PAIRS = SPECIAL_COUNT * SPECIAL_COUNT };

typedef struct {
    const Machine *machine;
    IrType type;
    size_t count;
    uint64_t *a;
    uint64_t *b;
    uint64_t *results;
} Trial;

static Trial new_trial(const Machine *machine, IrType type, size_t capacity) {
    uint64_t *room = calloc(3 * capacity, sizeof(uint64_t));
    assert_non_null(room);
    return (Trial){machine, type, 0, room, room + capacity, room + 2 * capacity};
}

static double smallest_normal(IrType type) {
    return type == IR_F32 ? FLT_MIN : DBL_MIN;
}

static bool is_flushed(const Trial *trial, long double value) {
    return trial->machine->flushes_subnormals && value != 0 && fabsl(value) < FLT_MIN;
}

static void add_case(Trial *trial, double a, double b) {
    if (is_flushed(trial, a) || is_flushed(trial, b)) return;
    trial->a[trial->count] = fold_from_double(trial->type, a);
    trial->b[trial->count++] = fold_from_double(trial->type, b);
}

static void run_trial(const Trial *trial, const char *expression) {
    plait_dtype dtype = trial->type == IR_F32 ? PLAIT_F32 : PLAIT_F64;
    evaluate(trial->machine, expression, dtype, dtype, trial->a, trial->b, trial->results,
             trial->count);
}

static double special(size_t index) {
    return index % 2 ? -SPECIALS[index / 2] : SPECIALS[index / 2];
}

/* From -1 to 1. */
static double uniform(void) {
    return (double)(int64_t)random_bits() * 0x1p-63;
}

static double sample(IrType type, double scale) {
    switch (random_bits() % 4) {
    case 0: return fold_to_double(type, random_bits() & ir_all_ones(type));
    case 1: return ldexp(uniform(), (int)(random_bits() % 64) - 32);
    default: return uniform() * scale;
    }
}

static void add_samples(Trial *trial, const Function *function, size_t count) {
    for (size_t i = 0; i < (function->unary ? SPECIAL_COUNT : SPECIAL_PAIRS); i++) {
        add_case(trial, special(i % SPECIAL_COUNT), special(i / SPECIAL_COUNT));
    }
    double range = -log(smallest_normal(trial->type));
    for (size_t i = 0; i < count; i++) {
        double a = sample(trial->type, function->unary == expl ? 1.2 * range : function->scale);
        double b = sample(trial->type, function->scale);
        if (function->binary == powl && i % 2) {
            /* The error of the logarithm counts most near the ends of the range. */
            a = i % 4 == 1 ? fabs(a) : 1.1 + 0.4 * uniform();
            b = uniform() * range / log(a);
        }
        add_case(trial, a, b);
    }
}

static double error_in_ulp(const Trial *trial, double found, long double wanted) {
    double rounded = trial->type == IR_F32 ? (float)wanted : (double)wanted;
    if (isnan(wanted) || isnan(found)) return isnan(wanted) && isnan(found) ? 0 : INFINITY;
    if (!signbit(found) != !signbit(wanted)) return INFINITY;
    if (isinf(rounded) || wanted == 0) return found == rounded ? 0 : INFINITY;
    if (is_flushed(trial, wanted * 0.999999L) && found == 0) return 0;
    int exponent = ilogbl(fmaxl(fabsl(wanted), smallest_normal(trial->type)));
    return (double)(fabsl(found - wanted) /
                    ldexpl(1, exponent - (trial->type == IR_F32 ? 23 : 52)));
}

/* Left of 0 these cross zero again and again, and their error is in ulp of at least this. */
static double size_of_terms(const Function *function, double a) {
    bool has_zeros = function->unary == lgammal || function->unary == exact_digamma;
    return has_zeros && a < 0 ? fmax(4, log(-a)) : 0;
}

static double largest_error(const Machine *machine, IrType type, const Function *function,
                            size_t count) {
    Trial trial = new_trial(machine, type, count + SPECIAL_PAIRS);
    add_samples(&trial, function, count);
    run_trial(&trial, function->expression);
    double largest = 0;
    for (size_t i = 0; i < trial.count; i++) {
        double a = fold_to_double(type, trial.a[i]);
        double b = fold_to_double(type, trial.b[i]);
        double found = fold_to_double(type, trial.results[i]);
        long double wanted = function->unary ? function->unary(a) : function->binary(a, b);
        if (function->binary == floored_remainder && is_flushed(&trial, fmodl(a, b))) continue;
        double error = error_in_ulp(&trial, found, wanted);
        double terms = size_of_terms(function, a);
        if (fabsl(wanted) < terms)
            error = error_in_ulp(&trial, terms, terms + fabsl(found - wanted));
        if (error > function->bound) {
            fail_msg("%s, f%u: %s for %a, %a is %a, not %La (%g ulp)", machine->name,
                     ir_width(type), function->expression, a, b, found, wanted, error);
        }
        largest = fmax(largest, error);
    }
    free(trial.a);
    return largest;
}

static void check_accuracy(void **state) {
    const Function *function = *state;
    const char *asked = getenv("KERNEL_MATHS_SAMPLES");
    size_t count = asked ? strtoul(asked, NULL, 10) : 3000;
    FOR_EACH_MACHINE(machine) {
        IrType widest = machine_has(machine, PLAIT_F64) ? IR_F64 : IR_F32;
        for (IrType type = IR_F32; type <= widest; type++) {
            double error = largest_error(machine, type, function, count);
            if (asked) print_message("f%u, %s: %.2f ulp\n", ir_width(type), machine->name, error);
        }
    }
}

/* Every case of `fill` must give what `wanted` does, correctly rounded. */
static void check_exact(const char *expression, void (*fill)(Trial *),
                        long double (*wanted)(long double, long double)) {
    FOR_EACH_MACHINE(machine) {
        IrType widest = machine_has(machine, PLAIT_F64) ? IR_F64 : IR_F32;
        for (IrType type = IR_F32; type <= widest; type++) {
            Trial trial = new_trial(machine, type, 10000);
            fill(&trial);
            run_trial(&trial, expression);
            for (size_t i = 0; i < trial.count; i++) {
                double a = fold_to_double(type, trial.a[i]);
                double b = fold_to_double(type, trial.b[i]);
                double found = fold_to_double(type, trial.results[i]);
                if (error_in_ulp(&trial, found, wanted(a, b)) <= 0.5001) continue;
                fail_msg("%s: %s for %a, %a is %a", machine->name, expression, a, b, found);
            }
            free(trial.a);
        }
    }
}

static void fill_small_integers(Trial *trial) {
    for (int a = -49; a < 50; a++) {
        for (int b = -49; b < 50; b++) add_case(trial, a * (b % 2 ? b : 1), b);
    }
}

static void fill_ordinary(Trial *trial) {
    for (int i = 0; i < 5000; i++) add_case(trial, ldexp(uniform(), i % 128), ldexp(uniform(), 64));
}

static void fill_squares(Trial *trial) {
    for (int root = 0; root <= 4096; root++) add_case(trial, root * root, root);
}

static void fill_powers(Trial *trial) {
    for (int base = -300; base <= 300; base++) {
        for (int n = 0; n <= 24 && fabs(pow(base, n)) <= 0x1p24; n++) add_case(trial, base, n);
    }
    for (int n = -126; n < 128; n++) add_case(trial, 2, n);
}

static void fill_floor_division(Trial *trial) {
    static const double VALUES[] = {0, 1, 7, 0.75, 2.5, 1000, INFINITY, NAN};
    for (size_t i = 0; i < 4 * COUNT_OF(VALUES) * COUNT_OF(VALUES); i++) {
        add_case(trial, VALUES[i / 4 % COUNT_OF(VALUES)] * (i & 1 ? -1 : 1),
                 VALUES[i / 4 / COUNT_OF(VALUES)] * (i & 2 ? -1 : 1));
    }
    add_case(trial, 1, 0.1); /* 9, although 1 / 0.1 rounds to 10. */
}

static long double floor_divide(long double a, long double b) {
    return floorl(a / b);
}

static long double second(long double a, long double b) {
    (void)a;
    return b;
}

static void fill_zero_and_one(Trial *trial) {
    add_case(trial, 0, 1);
}

static void fill_cubes(Trial *trial) {
    for (int root = -255; root <= 255; root++) add_case(trial, root * root * root, root);
}

static void fill_powers_of_two(Trial *trial) {
    for (int n = -126; n < 128; n++) add_case(trial, ldexp(1, n), n);
}

static void fill_powers_of_ten(Trial *trial) {
    for (int n = 0; n <= (trial->type == IR_F32 ? 10 : 22); n++) add_case(trial, pow(10, n), n);
}

static void fill_factorials(Trial *trial) {
    for (int n = 1, product = 1; n <= 12; product *= n++) add_case(trial, n, product);
}

TEST(whole_results_are_exact) {
    check_exact("cbrt(a)", fill_cubes, second);
    check_exact("log2(a)", fill_powers_of_two, second);
    check_exact("log10(a)", fill_powers_of_ten, second);
    check_exact("gamma(a)", fill_factorials, second);
}

TEST(ordinary_quotients_round_correctly) {
    check_exact("a / b", fill_small_integers, divide);
    check_exact("a / b", fill_ordinary, divide);
}

TEST(perfect_squares_are_exact) {
    check_exact("sqrt(a)", fill_squares, second);
}

TEST(integer_powers_are_exact) {
    check_exact("pow(a, b)", fill_powers, powl);
}

TEST(floor_division_follows_the_standard) {
    check_exact("floor_divide(a, b)", fill_floor_division, floor_divide);
    check_exact("floor_divide(a, b)", fill_small_integers, floor_divide);
}

TEST(identities_are_exact) {
    check_exact("exp(a)", fill_zero_and_one, second);
    check_exact("cos(a)", fill_zero_and_one, second);
    check_exact("tanh(a + 50)", fill_zero_and_one, second);
    check_exact("erf(a + 7)", fill_zero_and_one, second);
}

TEST(the_hot_functions_are_short_and_straight) {
    const char *source = "buffer f32 m; kernel(1) void chain() { const f32 a = m[0], b = m[1];"
                         "m[2] = tanh(a * b + 0.5) * exp(-a * a) + sqrt(abs(b)); }";
    FOR_EACH_MACHINE(machine) {
        size_t count = 0;
        for (IrOp op = IR_NEG; op <= IR_CONVERT; op++) count += count_ops(machine, source, op);
        assert_in_range(count, 1, 45);
        assert_int_equal(count_ops(machine, source, IR_IF), 0);
    }
}

int main(void) {
    struct CMUnitTest accuracy[COUNT_OF(FUNCTIONS)];
    for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++) {
        accuracy[i] = (struct CMUnitTest){FUNCTIONS[i].expression, check_accuracy,
                                          .initial_state = (void *)&FUNCTIONS[i]};
    }
    const struct CMUnitTest exactness[] = {
        cmocka_unit_test(ordinary_quotients_round_correctly),
        cmocka_unit_test(perfect_squares_are_exact),
        cmocka_unit_test(whole_results_are_exact),
        cmocka_unit_test(integer_powers_are_exact),
        cmocka_unit_test(floor_division_follows_the_standard),
        cmocka_unit_test(identities_are_exact),
        cmocka_unit_test(the_hot_functions_are_short_and_straight),
    };
    int failures = cmocka_run_group_tests(accuracy, NULL, NULL);
    return failures + cmocka_run_group_tests(exactness, NULL, NULL);
}
