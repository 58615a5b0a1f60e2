/* Users' elementwise functions. */
#include "test_user_support.h"

#define SOFTPLUS "auto softplus(auto x) { if (x > 40) return x; return log1p(exp(x)); }"

static void a_function_fuses_with_built_in_operations(void) {
    enum { ROWS = 5, COLUMNS = 37 };
    plait_kernel softplus = kernel_of(SOFTPLUS);
    Array *a = array_random(PLAIT_F32, PLAIT_SHAPE(ROWS, COLUMNS), VALUES_ORDINARY);
    Array *expected = array_new(PLAIT_F32, PLAIT_SHAPE(ROWS));
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        double term = log1p(exp(32 * a->at[i].real)) * a->at[i].real;
        expected->at[i / COLUMNS].real += term;
        expected->at[i / COLUMNS].slack += 1e-6 * fabs(term);
    }
    plait_tensor x = array_upload(a, target.device);
    uint64_t before = target_stats().kernel_launches;
    plait_tensor y =
        plait_sum(plait_mul(MAP(softplus, plait_mul(x, plait_int(32))), x), PLAIT_AXES(1));
    CHECK_OK(plait_kernel_release(softplus));
    CHECK_EQUAL(target_stats().kernel_launches, before);
    check_tensor("rows", y, expected);
    CHECK_EQUAL(target_stats().kernel_launches - before, 1);
}

static void auto_takes_the_value_type(void) {
    static const plait_dtype DTYPES[][2] = {{PLAIT_F32, PLAIT_F32}, {PLAIT_F16, PLAIT_F32},
                                            {PLAIT_I8, PLAIT_I32},  {PLAIT_U32, PLAIT_U32},
                                            {PLAIT_I64, PLAIT_I64}, {PLAIT_F64, PLAIT_F64}};
    plait_kernel huber = kernel_of("auto huber(auto x) { return x < 4 ? x * x : 8 * x - 16; }");
    for (size_t i = 0; i < COUNT_OF(DTYPES); i++) {
        if (!target_has(DTYPES[i][0]) || !case_sample(3, "%s", plait_dtype_name(DTYPES[i][0])))
            continue;
        check_tensor("huber", MAP(huber, VECTOR(DTYPES[i][0], 0, 3, 5, 100)),
                     array_of(DTYPES[i][1], PLAIT_SHAPE(4), NUMBERS(0, 9, 24, 784)));
    }
    CHECK_OK(plait_kernel_release(huber));
}

static void arguments_broadcast_and_convert(void) {
    static const struct {
        const char *source;
        plait_dtype dtype;
        double expected[4];
    } CASES[] = {
        {"f32 f(f32 x, f32 y) { return x * y; }", PLAIT_F32, {-17.5, 28, 5122.5, -8196}},
        {"i32 f(i32 x, i32 y) { return x / y * 10 + x % y; }", PLAIT_I32, {-31, 7, 10241, -5119}},
        {"f16 f(f16 x, f32 y) { return x + y; }", PLAIT_F16, {-4.5, -11, 2050, 2044}},
        {"u8 f(f32 x, f32 y) { return x * y; }", PLAIT_U8, {0, 28, 255, 0}},
        {"bool f(i32 x, f32 y) { return x < 0 && y > 0; }", PLAIT_BOOL, {1, 0, 0, 0}},
        {"f32 f(f32 x, f32 y) { return y; }", PLAIT_F32, {2.5, -4, 2.5, -4}},
        {"i64 f(f32 x, f32 y) { return 5; }", PLAIT_I64, {5, 5, 5, 5}},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        if (!case_sample(3, "%s", CASES[i].source)) continue;
        plait_kernel function = kernel_of(CASES[i].source);
        plait_tensor column = TENSOR(PLAIT_I32, PLAIT_SHAPE(2, 1), -7, 2049);
        check_tensor("result", MAP(function, column, VECTOR(PLAIT_F32, 2.5, -4)),
                     array_of(CASES[i].dtype, PLAIT_SHAPE(2, 2), CASES[i].expected));
        CHECK_OK(plait_kernel_release(function));
    }
}

static void a_scalar_takes_the_type_beside_it(void) {
    plait_kernel product = kernel_of("auto f(auto x, auto y) { return x * y; }");
    CHECK_VALUES(MAP(product, VECTOR(PLAIT_F32, 2.5, -4), plait_int(2)), 5, -8);
    CHECK_OK(plait_kernel_release(product));
}

static void loops_arrays_and_constants(void) {
    enum { SIZE = 30, LIMIT = 12 };
    plait_kernel steps =
        kernel_with("const i32 LIMIT = 1;"
                    "i32 next(i32 n) { const i32 a[] = {n >> 1, 3 * n + 1}; return a[n & 1]; }"
                    "i32 steps(i32 n) {"
                    "    unroll for (i32 i = 0; i < LIMIT; i++) {"
                    "        if (n == 1) return i;"
                    "        n = next(n);"
                    "    }"
                    "    return -n;"
                    "}",
                    &(plait_constant){"LIMIT", "12"}, 1);
    Array *expected = array_new(PLAIT_I32, PLAIT_SHAPE(SIZE));
    for (int start = 0; start < SIZE; start++) {
        int n = start, i = 0;
        for (; i < LIMIT && n != 1; i++) n = n % 2 ? 3 * n + 1 : n / 2;
        expected->at[start].whole = i < LIMIT ? i : -n;
    }
    check_tensor("steps", MAP(steps, counting(PLAIT_I32, SIZE)), expected);
    CHECK_EQUAL(plait_size_of(MAP(steps, ZEROS(PLAIT_I32, 0, 2))), 0);
    CHECK_VALUES(MAP(steps, plait_int(6)), 8);
    CHECK_OK(plait_kernel_release(steps));
}

static void a_dtype_that_does_not_suit_is_placed(void) {
    plait_kernel softplus = kernel_of(SOFTPLUS);
    CHECK_ERROR(MAP(softplus, VECTOR(PLAIT_I32, 1)), PLAIT_ERROR_KERNEL);
    CHECK_MESSAGE("1:60: 'exp' does not take i32");
    CHECK_OK(plait_kernel_release(softplus));
    if (target_has(PLAIT_F64)) return;
    plait_kernel wide = kernel_of("f32 f(f64 x) { return (f32)(x * x); }");
    CHECK_READ(MAP(wide, VECTOR(PLAIT_F32, 1)), PLAIT_ERROR_UNSUPPORTED);
    CHECK_OK(plait_kernel_release(wide));
}

FUNCTION(total, sum_of(MAP(*(plait_kernel *)context, x[0])))
FUNCTION(slope, gradient_of(total, context, x[0]))

static void a_side_not_taken_does_not_spoil_the_gradient(void) {
    plait_kernel softplus = kernel_of(SOFTPLUS);
    CHECK_NEAR(gradient_of(total, &softplus, VECTOR(PLAIT_F32, 0, 1, 1000)), 1e-6, 0.5,
               1 / (1 + exp(-1)), 1);
    plait_kernel root =
        kernel_of("f32 f(f32 x) { return x > 0 ? x * sqrt(x) : x < 0 ? 1 / x : 0; }");
    plait_program program = plait_compile(slope, &root, 1, 0, 1);
    CHECK_NEAR(run_on(program, VECTOR(PLAIT_F32, 4, 0, -2)), 1e-6, 3, 0, -0.25);
    CHECK_NEAR(run_on(program, VECTOR(PLAIT_F32, -1, 16, 0)), 1e-6, -1, 6, 0);
    CHECK_OK(plait_program_release(program));
    CHECK_OK(plait_kernel_release(root));
    CHECK_OK(plait_kernel_release(softplus));
}

static void every_side_not_taken_is_guarded(void) {
    static const struct {
        const char *body;
        double slope; /* At 4. It is 0 at 0 and at -1. */
    } CASES[] = {{"return log(x) > 0 ? log(x) : 0;", 0.25},
                 {"if (!(sqrt(x) > 1)) return 0; return sqrt(x);", 0.25},
                 {"return x > 9 ? x * INFINITY : x < -9 ? x / 0 : x > 1 ? x : 0;", 1}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        if (!case_begin("%s", CASES[i].body)) continue;
        char source[128];
        snprintf(source, sizeof source, "f32 f(f32 x) { %s }", CASES[i].body);
        plait_kernel function = kernel_of(source);
        CHECK_NEAR(gradient_of(total, &function, VECTOR(PLAIT_F32, 4, 0, -1)), 1e-6, CASES[i].slope,
                   0, 0);
        CHECK_OK(plait_kernel_release(function));
    }
}

/* Given x, the result and its cotangent. */
FUNCTION(scaled_by_result, plait_mul(x[1], x[2]))

static void a_rule_replaces_the_gradient(void) {
    static const char SOURCE[] = "f32 f(f32 x) { return round(x); }";
    plait_kernel plain = kernel_of(SOURCE);
    plait_kernel ruled = kernel_with_rule(SOURCE, scaled_by_result, NULL);
    plait_tensor x = VECTOR(PLAIT_F32, 1.25, -2.75);
    CHECK_VALUES(gradient_of(total, &plain, x), 0, 0);
    CHECK_VALUES(gradient_of(total, &ruled, x), 1, -3);
    CHECK_OK(plait_kernel_release(ruled));
    CHECK_OK(plait_kernel_release(plain));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(a_function_fuses_with_built_in_operations),
                                 TEST(auto_takes_the_value_type),
                                 TEST(arguments_broadcast_and_convert),
                                 TEST(a_scalar_takes_the_type_beside_it),
                                 TEST(loops_arrays_and_constants),
                                 TEST(a_dtype_that_does_not_suit_is_placed),
                                 TEST(a_side_not_taken_does_not_spoil_the_gradient),
                                 TEST(every_side_not_taken_is_guarded),
                                 TEST(a_rule_replaces_the_gradient)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
