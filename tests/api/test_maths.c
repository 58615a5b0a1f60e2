/* What the table of operations cannot say: bits, exact results, and gradients at the edges. */
#include "support/harness.h"
#include "support/operations.h"

typedef plait_tensor (*Unary)(plait_tensor);

static plait_tensor f32_of_bits(plait_tensor bits) {
    return evaluated(plait_bitcast(bits, PLAIT_F32));
}

static plait_tensor bits_of(plait_tensor x) {
    return plait_bitcast(x, PLAIT_U32);
}

static void bitcast_keeps_the_bytes(void) {
    enum { COUNT = 500 };
    static const plait_dtype PAIRS[][2] = {{PLAIT_I8, PLAIT_U8},   {PLAIT_U16, PLAIT_I16},
                                           {PLAIT_F32, PLAIT_I32}, {PLAIT_U32, PLAIT_F32},
                                           {PLAIT_I64, PLAIT_U64}, {PLAIT_F64, PLAIT_I64},
                                           {PLAIT_U64, PLAIT_F64}};
    uint64_t words[COUNT], found[COUNT];
    for (size_t i = 0; i < COUNT_OF(PAIRS); i++) {
        plait_dtype from = PAIRS[i][0], to = PAIRS[i][1];
        if (!target_has(from) || !target_has(to) ||
            !case_begin("%s as %s", plait_dtype_name(from), plait_dtype_name(to)))
            continue;
        for (int j = 0; j < COUNT; j++) words[j] = random_word() >> (j % 2 ? 0 : j % 64);
        size_t bytes = COUNT * plait_dtype_size(from);
        plait_tensor x = plait_from_host(target.device, from, PLAIT_SHAPE(COUNT), words);
        CHECK_EQUAL(plait_dtype_of(plait_bitcast(x, to)), to);
        CHECK_OK(plait_read(plait_bitcast(x, to), found, bytes));
        CHECK_EQUAL(memcmp(words, found, bytes), 0);
    }
}

/* Every pattern that is not a NaN. */
static void bitcast_of_halves(void) {
    enum { COUNT = 1 << 16 };
    static uint16_t patterns[COUNT], found[COUNT];
    for (plait_dtype half = PLAIT_F16; half <= PLAIT_BF16; half++) {
        int infinity = half == PLAIT_F16 ? 0x7C00 : 0x7F80;
        for (int i = 0; i < COUNT; i++) patterns[i] = (uint16_t)((i & 0x7FFF) > infinity ? 0 : i);
        const plait_dtype dtypes[] = {half, PLAIT_I16};
        for (int from = 0; from < 2; from++) {
            plait_tensor x =
                plait_from_host(target.device, dtypes[from], PLAIT_SHAPE(COUNT), patterns);
            CHECK_OK(plait_read(plait_bitcast(x, dtypes[!from]), found, sizeof found));
            CHECK_EQUAL(memcmp(patterns, found, sizeof found), 0);
        }
        CHECK_VALUES(plait_bitcast(VECTOR(PLAIT_U16, 0xFFFF, infinity + 1), half), NAN);
    }
    CHECK_VALUES(plait_bitcast(VECTOR(PLAIT_F16, 1, -2), PLAIT_BF16), 0x1p-7, -2);
}

static void subnormals_keep_their_bits(void) {
    plait_tensor x = f32_of_bits(VECTOR(PLAIT_U32, 0, 0x80000000, 1, 0x80000001, 0x800000, 7));
    plait_tensor y = f32_of_bits(VECTOR(PLAIT_U32, 0x80000000, 9, 0, 0, 0x80000005, 8));
    CHECK_VALUES(plait_signbit(x), 0, 1, 0, 1, 0, 0);
    CHECK_VALUES(bits_of(plait_copysign(x, y)), 0x80000000, 0, 1, 1, 0x80800000, 7);
    CHECK_VALUES(bits_of(plait_nextafter(x, y)), 0x80000000, 1, 0, 0x80000000, 0x7FFFFF, 8);
    plait_tensor nans = f32_of_bits(VECTOR(PLAIT_U32, 0x7FC00001, 0xFFC00001));
    CHECK_VALUES(plait_signbit(nans), 0, 1);
    CHECK_VALUES(bits_of(plait_copysign(nans, plait_float(-1))), 0xFFC00001);
}

static void whole_results_are_exact(void) {
    CHECK_VALUES(plait_log10(VECTOR(PLAIT_I32, 1, 10, 1000, 1e5, 1e9)), 0, 1, 3, 5, 9);
    CHECK_VALUES(plait_log2(VECTOR(PLAIT_F32, 0x1p-100, 1, 8, 0x1p127)), -100, 0, 3, 127);
    CHECK_VALUES(plait_cbrt(VECTOR(PLAIT_F32, -27, 1000, 0x1p-90, 16581375)), -3, 10, 0x1p-30, 255);
    CHECK_VALUES(plait_gamma(VECTOR(PLAIT_F32, 1, 2, 5, 11, -0.0, -3)), 1, 1, 24, 3628800,
                 -INFINITY, NAN);
    CHECK_VALUES(plait_lgamma(VECTOR(PLAIT_F32, 1, 2, 0, -30)), 0, 0, INFINITY, INFINITY);
    CHECK_VALUES(
        plait_hypot(VECTOR(PLAIT_F32, 0x3p124, 0x3p-126), VECTOR(PLAIT_F32, 0x4p124, 0x4p-126)),
        0x5p124, 0x5p-126);
}

static void closeness(void) {
    plait_tensor a = VECTOR(PLAIT_F32, 1, 9, 10, INFINITY, 1, -INFINITY, NAN, NAN);
    plait_tensor b = VECTOR(PLAIT_F32, 1.25, 10, 9, INFINITY, INFINITY, INFINITY, NAN, 1);
    CHECK_VALUES(plait_isclose(a, b, 0.105, 0, false), 0, 1, 0, 1, 0, 0, 0, 0);
    CHECK_VALUES(plait_isclose(a, b, 0, 0.25, true), 1, 0, 0, 1, 0, 0, 1, 0);
    CHECK_VALUES(plait_isclose(VECTOR(PLAIT_I64, 0x1p40, 0x1p40 + 2), plait_int((1LL << 40) - 1), 0,
                               1, false),
                 1, 0);
    CHECK_VALUES(plait_isclose(VECTOR(PLAIT_I8, -128, 27), plait_int(127), 0, 200, false), 0, 1);
    CHECK_VALUES(plait_isclose(VECTOR(PLAIT_F16, -6e4, -1e4), plait_float(6e4), 0, 1e5, false), 0,
                 1);
    CHECK_VALUES(plait_isclose(VECTOR(PLAIT_BOOL, 0, 1), plait_bool(true), 1e-5, 1e-8, false), 0,
                 1);
    plait_tensor z = plait_complex_of(VECTOR(PLAIT_F32, 3, 4), plait_int(4));
    CHECK_VALUES(plait_isclose(z, plait_int(0), 0, 5.5, false), 1, 0);
    CHECK_EQUAL(plait_size_of(plait_isclose(ZEROS(PLAIT_F32, 0, 1), a, 0, 0, false)), 0);
}

/* They are computed in f64 on the host, and still take the dtype of a tensor that they meet. */
static void weak_scalars(void) {
    for (Op op = 0; op < OP_ASTYPE; op++) {
        if (operations[op].rule != RULE_AS_FLOAT || !case_begin("%s", operations[op].name))
            continue;
        double values[] = {op == OP_ACOSH ? 1.75 : 0.75, -2.5};
        plait_tensor weak[MOST_OPERANDS] = {plait_float(values[0]), plait_float(values[1])};
        const Array *exact[MOST_OPERANDS] = {0};
        for (int i = 0; i < operations[op].operand_count; i++)
            exact[i] = array_of(PLAIT_F64, PLAIT_SHAPE(), &values[i]);
        plait_tensor result = call_on_device(&(Call){.op = op}, weak);
        check_tensor("value", result, call_on_host(&(Call){.op = op}, exact));
        CHECK_EQUAL(plait_dtype_of(plait_add(ONES(PLAIT_F16, 1), result)), PLAIT_F16);
    }
    CHECK_VALUES(plait_lcm(plait_int(-4), plait_int(6)), 12);
    CHECK_VALUES(plait_signbit(plait_float(-0.0)), 1);
    CHECK_VALUES(plait_bitcast(plait_float(2), PLAIT_I64), 0x1p62);
}

static void refusals(void) {
    plait_tensor x = ONES(PLAIT_F32, 2);
    CHECK_ERROR(plait_bitcast(x, PLAIT_I16), PLAIT_ERROR_DTYPE);
    CHECK_MESSAGE("same size");
    CHECK_ERROR(plait_bitcast(ONES(PLAIT_U8, 2), PLAIT_BOOL), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_bitcast(ONES(PLAIT_COMPLEX64, 2), PLAIT_I64), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_bitcast(x, (plait_dtype)99), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_isclose(x, ONES(PLAIT_F32, 3), 0, 0, false), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_nextafter(x, ONES(PLAIT_F32, 3)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_isclose(ONES(PLAIT_U64, 2), ONES(PLAIT_I8, 2), 0, 0, false),
                PLAIT_ERROR_DTYPE);
}

typedef struct {
    Unary function;
    int order;
} Derivative;

static plait_tensor derivative(Unary function, int order, plait_tensor x);

FUNCTION(summed, sum_of(derivative(((Derivative *)context)->function,
                                   ((Derivative *)context)->order, x[0])))

static plait_tensor derivative(Unary function, int order, plait_tensor x) {
    return order ? gradient_of(summed, &(Derivative){function, order - 1}, x) : function(x);
}

static plait_tensor length_from_axis(plait_tensor x) {
    return plait_hypot(x, plait_int(0));
}

static plait_tensor angle_on_axis(plait_tensor x) {
    return plait_atan2(x, plait_int(0));
}

static plait_tensor softplus(plait_tensor x) {
    return plait_logaddexp(x, plait_int(0));
}

static plait_tensor doubled(plait_tensor x) {
    return plait_logaddexp(x, x);
}

static void gradients_at_the_edges(void) {
    static const struct {
        const char *name;
        Unary function;
        int order;
        double x[3], expected[3];
    } CASES[] = {
        {"asin", plait_asin, 1, {-1, 0, 1}, {INFINITY, 1, INFINITY}},
        {"acos", plait_acos, 1, {-1, 0, 1}, {-INFINITY, -1, -INFINITY}},
        {"atanh", plait_atanh, 1, {-1, 0, 1}, {INFINITY, 1, INFINITY}},
        {"acosh", plait_acosh, 1, {1, 1e30, INFINITY}, {INFINITY, 1e-30, 0}},
        {"asinh", plait_asinh, 1, {0, -1e30, INFINITY}, {1, 1e-30, 0}},
        {"asinh", plait_asinh, 2, {0, -1e10, INFINITY}, {0, 1e-20, 0}},
        {"atan", plait_atan, 1, {0, 1e15, -INFINITY}, {1, 1e-30, 0}},
        {"atan", plait_atan, 2, {0, 1, INFINITY}, {0, -0.5, 0}},
        {"atan", plait_atan, 3, {0, 1, 1e30}, {-2, 0.5, 0}},
        {"cosh", plait_cosh, 1, {0, 1e-20, -200}, {0, 1e-20, -INFINITY}},
        {"cbrt", plait_cbrt, 1, {0, -8, INFINITY}, {INFINITY, 1.0 / 12, 0}},
        {"erfc", plait_erfc, 1, {0, 30, -INFINITY}, {-M_2_SQRTPI, 0, 0}},
        {"hypot", length_from_axis, 1, {0, -1e-30, INFINITY}, {0, -1, 1}},
        {"atan2", angle_on_axis, 1, {0, 1e-30, INFINITY}, {0, 0, 0}},
        {"softplus", softplus, 1, {-INFINITY, 0, INFINITY}, {0, 0.5, 1}},
        {"softplus", softplus, 2, {-INFINITY, 0, 1e30}, {0, 0.25, 0}},
        {"logaddexp", doubled, 1, {-INFINITY, 3, INFINITY}, {1, 1, 1}},
        /* From mpmath. */
        {"digamma", plait_digamma, 1, {1, -2.25, 1e20}, {1.644934067, 19.37941051, 1e-20}},
        {"digamma", plait_digamma, 2, {1, -2.25, 50}, {-2.404113806, 123.8969498, -4.080799893e-4}},
        {"lgamma", plait_lgamma, 5, {1, -2.25, 0.125}, {-24.88626612, 24481.47991, -786445.9854}},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        if (!case_sample(2, "derivative %d of %s", CASES[i].order, CASES[i].name)) continue;
        plait_tensor x =
            array_upload(array_of(PLAIT_F32, PLAIT_SHAPE(3), CASES[i].x), target.device);
        Array *expected = array_of(PLAIT_F32, PLAIT_SHAPE(3), CASES[i].expected);
        for (int j = 0; j < 3; j++) {
            double size = fabs(expected->at[j].real);
            expected->at[j].slack = isinf(size) ? 0 : 4e-6 * size;
        }
        check_tensor("gradient", derivative(CASES[i].function, CASES[i].order, x), expected);
    }
}

static void primitives_in_a_map(void) {
    plait_kernel kernel = plait_kernel_create(
        "f32 f(f32 x, i32 n) { return hypot(x, 4) + log2(gamma(x)) + f32(gcd(n, 12))"
        " + copysign(bitcast(f32, bitcast(u32, x) + (1 << 23)), -1); }",
        NULL);
    plait_tensor arguments[] = {VECTOR(PLAIT_F32, 3), VECTOR(PLAIT_I32, -18, 35)};
    CHECK_VALUES(plait_map(kernel, arguments, 2), 5 + 1 + 6 - 6, 5 + 1 + 1 - 6);
    plait_kernel_release(kernel);
}

FUNCTION(mixture,
         plait_add(plait_asin(x[0]), plait_logaddexp(plait_acosh(x[1]), plait_atanh(x[0]))))

static void compositions_fuse_and_compile(void) {
    plait_program program = plait_compile(mixture, NULL, 2, 0, 1);
    for (int turn = 1; turn <= 2; turn++) {
        plait_tensor inputs[] = {VECTOR(PLAIT_F32, 0, 0.5), plait_float(turn)}, output = {0};
        uint64_t before = target_stats().kernel_launches;
        CHECK_OK(plait_run(program, inputs, NULL, &output));
        CHECK_NEAR(output, 1e-6, log(exp(acosh(turn)) + 1),
                   M_PI / 6 + log(exp(acosh(turn)) + sqrt(3)));
        CHECK_EQUAL(target_stats().kernel_launches - before, 1);
    }
    plait_program_release(program);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(bitcast_keeps_the_bytes),
                                 TEST(bitcast_of_halves),
                                 TEST(subnormals_keep_their_bits),
                                 TEST(whole_results_are_exact),
                                 TEST(closeness),
                                 TEST(weak_scalars),
                                 TEST(refusals),
                                 TEST(gradients_at_the_edges),
                                 TEST(primitives_in_a_map),
                                 TEST(compositions_fuse_and_compile)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
