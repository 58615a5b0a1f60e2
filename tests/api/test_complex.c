/* Complex numbers, against C's own in long double. */
#include "support/harness.h"

#include <complex.h>
#include <float.h>

typedef long double complex Exact;

enum { COUNT = 240 };

static const plait_dtype DTYPES[] = {PLAIT_COMPLEX64, PLAIT_COMPLEX128};

static bool is_double(plait_dtype dtype) {
    return dtype == PLAIT_COMPLEX128 || dtype == PLAIT_F64;
}

static bool begin(int odds, const char *name, plait_dtype dtype) {
    return case_sample(odds, "%s %s", name, plait_dtype_name(dtype)) &&
           (!is_double(dtype) || target_has(PLAIT_F64));
}

/* Unlike x + y * I, this keeps infinities and the sign of zero. */
static Exact pair(long double real, long double imaginary) {
    Exact z;
    memcpy(&z, (long double[]){real, imaginary}, sizeof z);
    return z;
}

/* Parts from 2^-12 to 4 in size, exact in f32. Some lie on an axis, with either zero. */
static void draw(Exact *values, int count) {
    for (int i = 0; i < count; i++) {
        long double parts[2];
        for (int part = 0; part < 2; part++) {
            int exponent = i % 3 ? -18 : -18 - (int)(random_word() % 12);
            parts[part] =
                ldexpl((long double)(random_word() % (1 << 21)) - (1 << 20) + 0.5L, exponent);
        }
        if (i % 8 < 2) parts[i % 2] = i % 16 < 8 ? 0.0L : -0.0L;
        values[i] = pair(parts[0], parts[1]);
    }
}

static plait_tensor upload(plait_dtype dtype, plait_shape shape, const Exact *values) {
    static float narrow[COUNT][2];
    static double wide[COUNT][2];
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= shape.dims[axis];
    for (int64_t i = 0; i < count; i++) {
        narrow[i][0] = (float)(wide[i][0] = (double)creall(values[i]));
        narrow[i][1] = (float)(wide[i][1] = (double)cimagl(values[i]));
    }
    return plait_from_host(target.device, dtype, shape,
                           is_double(dtype) ? (void *)wide : (void *)narrow);
}

/* Each element may be out by `ulps` of its own size, or of `scale` if that is larger. */
static void check_complex(const char *what, plait_tensor got, plait_dtype dtype,
                          const Exact *expected, int count, double ulps, double scale) {
    static float narrow[COUNT][2];
    static double wide[COUNT][2];
    size_t bytes = (size_t)count * plait_dtype_size(dtype);
    if (!check_status(what,
                      plait_read(got, is_double(dtype) ? (void *)wide : (void *)narrow, bytes),
                      PLAIT_OK))
        return;
    CHECK_EQUAL(plait_dtype_of(got), dtype);
    for (int i = 0; i < count; i++) {
        Exact value =
            is_double(dtype) ? pair(wide[i][0], wide[i][1]) : pair(narrow[i][0], narrow[i][1]);
        long double bound = ulps * (is_double(dtype) ? DBL_EPSILON : FLT_EPSILON) *
                            fmaxl(cabsl(expected[i]), scale);
        if (value == expected[i] || cabsl(value - expected[i]) <= bound) continue;
        case_fail("%s: at %d got %.17g%+.17gi, expected %.17g%+.17gi", what, i,
                  (double)creall(value), (double)cimagl(value), (double)creall(expected[i]),
                  (double)cimagl(expected[i]));
        return;
    }
}

#define EXACT(name, expression)                                                                    \
    static Exact name(Exact a, Exact b) {                                                          \
        (void)b;                                                                                   \
        return (expression);                                                                       \
    }

/* Halving the argument avoids the cancellation in exp(a) - 1 and log(1 + a). */
EXACT(exact_expm1, 2 * cexpl(a / 2) * csinhl(a / 2))
EXACT(exact_log1p,
      cabsl(a) < 0.5 ? 2 * catanhl(a / (2 + a)) : clogl(pair(1 + creall(a), cimagl(a))))
EXACT(exact_neg, -a)
EXACT(exact_conj, conjl(a))
EXACT(exact_abs, cabsl(a))
EXACT(exact_angle, cargl(a))
EXACT(exact_real, creall(a))
EXACT(exact_imag, cimagl(a))
EXACT(exact_sign, a / cabsl(a))
EXACT(exact_square, (a) * (a))
EXACT(exact_reciprocal, 1 / a)
EXACT(exact_round, pair(nearbyintl(creall(a)), nearbyintl(cimagl(a))))
EXACT(exact_sqrt, csqrtl(a))
EXACT(exact_exp, cexpl(a))
EXACT(exact_log, clogl(a))
EXACT(exact_sin, csinl(a))
EXACT(exact_cos, ccosl(a))
EXACT(exact_tanh, ctanhl(a))
EXACT(exact_tan, ctanl(a))
EXACT(exact_sinh, csinhl(a))
EXACT(exact_cosh, ccoshl(a))
EXACT(exact_asin, casinl(a))
EXACT(exact_acos, cacosl(a))
EXACT(exact_atan, catanl(a))
EXACT(exact_asinh, casinhl(a))
EXACT(exact_acosh, cacoshl(a))
EXACT(exact_atanh, catanhl(a))
EXACT(exact_log2, clogl(a) / logl(2))
EXACT(exact_log10, clogl(a) / logl(10))
EXACT(exact_add, a + b)
EXACT(exact_sub, a - b)
EXACT(exact_mul, (a) * (b))
EXACT(exact_div, a / b)
EXACT(exact_pow, cpowl(a, b))

typedef struct {
    const char *name;
    plait_tensor (*unary)(plait_tensor);
    plait_tensor (*binary)(plait_tensor, plait_tensor);
    Exact (*exact)(Exact, Exact);
    double ulps;
    bool is_analytic;
} Operation;

#define UNARY(name, ulps, is_analytic)                                                             \
    { #name, plait_##name, NULL, exact_##name, ulps, is_analytic }
#define BINARY(name, ulps)                                                                         \
    { #name, NULL, plait_##name, exact_##name, ulps, true }

/* pow is exp(b log a), whose exponent here reaches 50: its rounding error is the result's. */
static const Operation OPERATIONS[] = {
    UNARY(neg, 0, true),        UNARY(conj, 0, false),  UNARY(real, 0, false),
    UNARY(imag, 0, false),      UNARY(round, 0, false), UNARY(abs, 3, false),
    UNARY(angle, 4, false),     UNARY(sign, 4, false),  UNARY(square, 2, true),
    UNARY(reciprocal, 4, true), UNARY(sqrt, 4, true),   UNARY(exp, 6, true),
    UNARY(expm1, 8, true),      UNARY(log, 6, true),    UNARY(log1p, 6, true),
    UNARY(sin, 6, true),        UNARY(cos, 6, true),    UNARY(tanh, 12, true),
    UNARY(tan, 12, true),       UNARY(sinh, 6, true),   UNARY(cosh, 6, true),
    UNARY(asin, 6, true),       UNARY(acos, 6, true),   UNARY(atan, 6, true),
    UNARY(asinh, 6, true),      UNARY(acosh, 6, true),  UNARY(atanh, 6, true),
    UNARY(log2, 6, true),       UNARY(log10, 6, true),  BINARY(add, 0.5),
    BINARY(sub, 0.5),           BINARY(mul, 2),         BINARY(div, 4),
    BINARY(pow, 100),
};

static plait_tensor apply(const Operation *operation, plait_tensor a, plait_tensor b) {
    return operation->unary ? operation->unary(a) : operation->binary(a, b);
}

static void elementwise(void) {
    static Exact a[COUNT], b[COUNT], expected[COUNT];
    for (size_t i = 0; i < COUNT_OF(OPERATIONS) * COUNT_OF(DTYPES); i++) {
        const Operation *operation = &OPERATIONS[i / 2];
        plait_dtype dtype = DTYPES[i % 2];
        if (!begin(3, operation->name, dtype)) continue;
        draw(a, COUNT);
        draw(b, COUNT);
        for (int j = 0; j < COUNT; j++) expected[j] = operation->exact(a[j], b[j]);
        plait_shape shape = PLAIT_SHAPE(COUNT);
        plait_tensor got = apply(operation, upload(dtype, shape, a), upload(dtype, shape, b));
        check_complex("tensors", plait_astype(got, dtype), dtype, expected, COUNT, operation->ulps,
                      0);

        plait_tensor weak =
            apply(operation, plait_complex((double)creall(a[5]), (double)cimagl(a[5])),
                  plait_complex((double)creall(b[5]), (double)cimagl(b[5])));
        check_complex("weak", plait_astype(weak, PLAIT_COMPLEX128), PLAIT_COMPLEX128, &expected[5],
                      1, operation->ulps, 0);
    }
}

static void extremes(void) {
    const plait_dtype dtype = PLAIT_COMPLEX64;
    const Exact values[] = {pair(0x3p100, 0x4p100), pair(0x3p-100, -0x4p-100), pair(0, 0),
                            pair(INFINITY, NAN), pair(NAN, 1)};
    plait_tensor z = upload(dtype, PLAIT_SHAPE(5), values);
    CHECK_VALUES(plait_abs(z), 0x5p100, 0x5p-100, 0, INFINITY, NAN);
    CHECK_VALUES(plait_isnan(z), 0, 0, 0, 1, 1);
    CHECK_VALUES(plait_isinf(z), 0, 0, 0, 1, 0);
    CHECK_VALUES(plait_isfinite(z), 1, 1, 1, 0, 0);
    CHECK_VALUES(plait_equal(z, plait_conj(z)), 0, 0, 1, 0, 0);
    CHECK_VALUES(plait_astype(z, PLAIT_BOOL), 1, 1, 0, 1, 1);
    check_complex("z / z", plait_div(part_of(z, 0, 2), part_of(z, 0, 2)), dtype, (Exact[]){1, 1}, 2,
                  4, 0);
    plait_tensor zero = part_of(z, 2, 3);
    check_complex("0 ^ 0", plait_pow(zero, zero), dtype, (Exact[]){1}, 1, 0, 0);
    check_complex("0 ^ 1.5", plait_pow(zero, plait_float(1.5)), dtype, (Exact[]){0}, 1, 0, 0);
    const Exact largest = pair(0x1.8p127, 0x1.8p127);
    plait_tensor huge = upload(dtype, PLAIT_SHAPE(), &largest);
    check_complex("sqrt", plait_sqrt(huge), dtype, (Exact[]){csqrtl(largest)}, 1, 4, 0);
    check_complex("log", plait_log(huge), dtype, (Exact[]){clogl(largest)}, 1, 4, 0);
    plait_tensor far = upload(dtype, PLAIT_SHAPE(2), (Exact[]){pair(200, 0), pair(-200, 1)});
    check_complex("tanh", plait_tanh(far), dtype, (Exact[]){1, -1}, 2, 4, 0);
    check_complex("exp * 2", plait_mul(plait_exp(far), plait_int(2)), dtype,
                  (Exact[]){pair(INFINITY, 0), 0}, 2, 0, 0);
}

#define INF INFINITY

/* From the standard's lists, and then where a simple formula would overflow or underflow. */
static const struct {
    const char *name;
    plait_tensor (*function)(plait_tensor);
    double cases[6][4]; /* The argument's parts and the result's. */
    int count;
} SPECIAL_VALUES[] = {
#define SPECIAL(name, ...)                                                                         \
    { #name, plait_##name, {__VA_ARGS__ }, COUNT_OF(((double[][4]){__VA_ARGS__})) }
    /* clang-format off */
    SPECIAL(sqrt, {-0.0, 0, 0, 0}, {NAN, INF, INF, INF}, {-INF, 1, 0, INF}, {INF, NAN, INF, NAN},
            {-4, -0.0, 0, -2}, {0, 0x1p-125, 0x1p-63, 0x1p-63}),
    SPECIAL(exp, {INF, 0, INF, 0}, {-INF, 2, -0.0, 0}, {-INF, NAN, 0, 0}, {INF, INF, INF, NAN},
            {NAN, 0, NAN, 0}, {100, 0x1p-100, INF, 2.120550522e13}),
    SPECIAL(expm1, {-0.0, 0, 0, 0}, {-INF, INF, -1, 0}, {INF, 0, INF, 0}, {1, INF, NAN, NAN}),
    SPECIAL(log, {-0.0, 0, -INF, M_PI}, {-INF, INF, INF, 3 * M_PI_4}, {NAN, INF, INF, NAN},
            {-1, -0.0, 0, -M_PI}),
    SPECIAL(log1p, {-1, 0, -INF, 0}, {INF, NAN, INF, NAN}, {0x1p-60, 0, 0x1p-60, 0}),
    SPECIAL(sinh, {0, INF, 0, NAN}, {INF, 0, INF, 0}, {INF, NAN, INF, NAN}, {NAN, 0, NAN, 0},
            {-100, 0x1p-100, -INF, 1.060275261e13}),
    SPECIAL(cosh, {0, NAN, NAN, 0}, {-INF, 0, INF, -0.0}, {INF, 2, -INF, INF}, {INF, INF, INF, NAN}),
    SPECIAL(tanh, {0, INF, 0, NAN}, {INF, 2, 1, 0}, {-INF, INF, -1, 0}, {NAN, 0, NAN, 0}),
    SPECIAL(asinh, {1, INF, INF, M_PI_2}, {INF, INF, INF, M_PI_4}, {NAN, 0, NAN, 0},
            {-0.0, 2, -1.316957897, M_PI_2}, {0x1.fp127, 0x1.fp127, 89.73081119, M_PI_4}),
    SPECIAL(acos, {-0.0, 0, M_PI_2, -0.0}, {0, NAN, M_PI_2, NAN}, {-INF, 1, M_PI, -INF},
            {NAN, INF, NAN, -INF}, {1, 0x1p-100, 0x1p-50, -0x1p-50}),
    SPECIAL(acosh, {-0.0, 0, 0, M_PI_2}, {-INF, INF, INF, 3 * M_PI_4}, {-INF, NAN, INF, NAN},
            {-1, -0.0, 0, -M_PI}),
    SPECIAL(atanh, {0, NAN, 0, NAN}, {1, 0, INF, 0}, {INF, INF, 0, M_PI_2}, {INF, NAN, 0, NAN},
            {1, 0x1p-100, 50.5 * M_LN2, M_PI_4}, {0x1p100, -1, 0x1p-100, -M_PI_2}),
    SPECIAL(sign, {-0.0, -0.0, 0, 0}, {NAN, 0, NAN, NAN}, {0x1.fp127, 0x1.fp127, M_SQRT1_2, M_SQRT1_2}),
    /* clang-format on */
};

static bool is_same_part(double got, double expected) {
    if (isnan(expected)) return isnan(got);
    return !signbit(got) == !signbit(expected) &&
           (got == expected || fabs(got / expected - 1) < 1e-6);
}

static void special_values(void) {
    for (size_t i = 0; i < COUNT_OF(SPECIAL_VALUES); i++) {
        if (!case_sample(2, "special values of %s", SPECIAL_VALUES[i].name)) continue;
        const double(*cases)[4] = SPECIAL_VALUES[i].cases;
        int count = SPECIAL_VALUES[i].count;
        Exact arguments[6];
        float got[6][2];
        for (int j = 0; j < count; j++) arguments[j] = pair(cases[j][0], cases[j][1]);
        plait_tensor z = upload(PLAIT_COMPLEX64, PLAIT_SHAPE(count), arguments);
        if (!CHECK_OK(plait_read(SPECIAL_VALUES[i].function(z), got, (size_t)count * sizeof *got)))
            continue;
        for (int j = 0; j < count; j++) {
            if (!is_same_part(got[j][0], cases[j][2]) || !is_same_part(got[j][1], cases[j][3]))
                case_fail("of %g%+gi is %.9g%+.9gi", cases[j][0], cases[j][1], got[j][0],
                          got[j][1]);
        }
    }
}

static void exact_arithmetic(void) {
    const plait_dtype dtype = PLAIT_COMPLEX64;
    plait_tensor z = upload(dtype, PLAIT_SHAPE(2), (Exact[]){pair(0, 1), pair(1, -1)});
    check_complex("z ^ 7", plait_pow(z, plait_int(7)), dtype, (Exact[]){pair(0, -1), pair(8, 8)}, 2,
                  0, 0);
    check_complex("z ^ -2", plait_pow(z, plait_float(-2)), dtype, (Exact[]){-1, pair(0, 0.5)}, 2, 0,
                  0);
    plait_tensor huge = plait_mul(z, plait_float(0x1.8p127));
    check_complex("huge / huge", plait_div(huge, plait_conj(huge)), dtype,
                  (Exact[]){-1, pair(0, -1)}, 2, 0, 0);
    /* 1 - (5 + 0i) lies below the cut. */
    plait_tensor five = upload(dtype, PLAIT_SHAPE(1), (Exact[]){pair(5, 0)});
    CHECK_VALUES(plait_imag(plait_sqrt(plait_sub(plait_int(1), five))), -2);
}

static void views_and_indexing(void) {
    static Exact x[COUNT], expected[COUNT];
    for (size_t i = 0; i < COUNT_OF(DTYPES); i++) {
        plait_dtype dtype = DTYPES[i];
        if (!begin(1, "views", dtype)) continue;
        draw(x, COUNT);
        plait_tensor matrix = upload(dtype, PLAIT_SHAPE(12, 20), x);
        for (int j = 0; j < COUNT; j++) expected[j] = x[(11 - j % 12) * 20 + j / 12];
        check_complex("turned", plait_matrix_transpose(plait_flip(matrix, PLAIT_AXES(0))), dtype,
                      expected, COUNT, 0, 0);

        plait_tensor line = part_of(plait_reshape(matrix, PLAIT_SHAPE(-1)), 3, 7);
        plait_tensor indices = VECTOR(PLAIT_I32, 2, -1, 2);
        check_complex("slice", line, dtype, x + 3, 4, 0, 0);
        check_complex("take", plait_take(line, indices, 0), dtype, (Exact[]){x[5], x[6], x[5]}, 3,
                      0, 0);
        check_complex("update", with_part(line, 1, 3, plait_complex(1, 2)), dtype,
                      (Exact[]){x[3], pair(1, 2), pair(1, 2), x[6]}, 4, 0, 0);
        check_complex("concat", plait_concat((plait_tensor[]){VECTOR(PLAIT_I8, 7), line}, 2, 0),
                      dtype, (Exact[]){7, x[3], x[4], x[5], x[6]}, 5, 0, 0);
        check_complex("scatter", plait_scatter(line, indices, part_of(line, 0, 3), 0), dtype,
                      (Exact[]){x[3], x[4], x[5], x[4]}, 4, 0, 0);
        check_complex("where", plait_where(VECTOR(PLAIT_BOOL, 1, 0, 0, 1), line, plait_float(2)),
                      dtype, (Exact[]){x[3], 2, 2, x[6]}, 4, 0, 0);
        CHECK_STATUS(
            plait_read(plait_take(line, plait_int(4), 0), expected, plait_dtype_size(dtype)),
            PLAIT_ERROR_INDEX);
        check_complex("scatter_add", plait_scatter_add(line, indices, plait_complex(0, 8), 0),
                      dtype, (Exact[]){x[3], x[4], x[5] + pair(0, 16), x[6] + pair(0, 8)}, 4, 2, 0);
    }
}

static void reductions_and_products(void) {
    static Exact x[COUNT], expected[COUNT];
    for (size_t i = 0; i < COUNT_OF(DTYPES); i++) {
        plait_dtype dtype = DTYPES[i];
        if (!begin(1, "reductions", dtype)) continue;
        draw(x, COUNT);
        plait_tensor matrix = upload(dtype, PLAIT_SHAPE(12, 20), x);
        memset(expected, 0, sizeof expected);
        for (int j = 0; j < COUNT; j++) expected[j % 20] += x[j] / 12;
        check_complex("mean", plait_mean(matrix, PLAIT_AXES(0)), dtype, expected, 20, 6, 6);

        for (int j = 0; j < 12; j++) expected[j] = 1;
        for (int j = 0; j < COUNT; j++) expected[j / 20] *= j % 20 < 7 ? x[j] : 1;
        check_complex("prod", plait_prod(plait_slice_axis(matrix, 1, 0, 7, 1), PLAIT_AXES(1)),
                      dtype, expected, 12, 14, 0);
        check_complex("empty prod", plait_prod(ZEROS(dtype, 0), PLAIT_ALL_AXES), dtype,
                      (Exact[]){1}, 1, 0, 0);

        memset(expected, 0, sizeof expected);
        for (int j = 0; j < 144 * 20; j++)
            expected[j / 20] += x[j / 240 * 20 + j % 20] * conjl(x[j / 20 % 12 * 20 + j % 20]);
        check_complex("matmul", plait_matmul(matrix, plait_conj(plait_matrix_transpose(matrix))),
                      dtype, expected, 144, 10, 20 * 32);
    }
}

static plait_status real_part_of_weighted(void *context, const plait_tensor *x,
                                          plait_tensor *outputs) {
    outputs[0] = sum_of(plait_real(
        plait_mul(apply(context, x[0], plait_complex(0.5, -0.25)), plait_complex(2, 1))));
    return PLAIT_OK;
}

/* The gradient of Re(w f(z)) is the conjugate of w f'(z). A five-point difference gives f'. */
static void gradients(void) {
    const Exact points[] = {pair(0.5, 0.75),  pair(-0.25, 1.25), pair(0.625, 0),  pair(0, -0.5),
                            pair(-0.0, 0.25), pair(1, 1),        pair(-2.5, -0.5)};
    Exact expected[COUNT_OF(points)];
    for (size_t i = 0; i < COUNT_OF(OPERATIONS); i++) {
        Operation operation = OPERATIONS[i];
        if (!operation.is_analytic || !case_sample(4, "gradient of %s", operation.name)) continue;
        for (size_t j = 0; j < COUNT_OF(points); j++) {
            const long double h = 0x1p-10L;
            Exact slope = 0;
            for (int k = -2; k <= 2; k++) {
                slope += (abs(k) == 1 ? 8 * k : -k / 2.0L) *
                         operation.exact(points[j] + k * h, pair(0.5, -0.25));
            }
            expected[j] = conjl(pair(2, 1) * slope / (12 * h));
        }
        plait_tensor z = upload(PLAIT_COMPLEX64, PLAIT_SHAPE(COUNT_OF(points)), points);
        check_complex("gradient", gradient_of(real_part_of_weighted, &operation, z),
                      PLAIT_COMPLEX64, expected, COUNT_OF(points), 32, 1);
    }
}

FUNCTION(rotate, plait_mul(x[1], plait_exp(x[0])))

static void compiled_with_changing_scalar(void) {
    plait_program program = plait_compile(rotate, NULL, 1, 1, 0);
    plait_tensor state =
        plait_keep(upload(PLAIT_COMPLEX64, PLAIT_SHAPE(2), (Exact[]){1, pair(0, 2)}));
    for (int turn = 1; turn <= 3; turn++) {
        plait_tensor exponent = plait_complex(0.125, turn);
        CHECK_OK(plait_run(program, &exponent, &state, NULL));
    }
    Exact factor = cexpl(pair(0.375, 6));
    check_complex("state", state, PLAIT_COMPLEX64, (Exact[]){factor, factor * pair(0, 2)}, 2, 8, 0);
    plait_release(state);
    plait_program_release(program);
}

static void types_and_refusals(void) {
    plait_tensor z = ONES(PLAIT_COMPLEX64, 2);
    CHECK_EQUAL(plait_dtype_of(plait_add(z, ONES(PLAIT_I64, 2))), PLAIT_COMPLEX64);
    CHECK_EQUAL(plait_dtype_of(plait_mul(ONES(PLAIT_F16, 2), plait_complex(0, 1))),
                PLAIT_COMPLEX64);
    CHECK_EQUAL(plait_dtype_of(plait_complex_of(ONES(PLAIT_U8, 2), plait_float(1))),
                PLAIT_COMPLEX64);
    CHECK_EQUAL(plait_dtype_of(plait_abs(z)), PLAIT_F32);
    CHECK_EQUAL(plait_dtype_of(plait_mul(z, plait_pow(plait_complex(1, 1), plait_int(2)))),
                PLAIT_COMPLEX64);
    CHECK_EQUAL(plait_dtype_of(plait_mul(z, plait_mean(plait_float(1), PLAIT_ALL_AXES))),
                PLAIT_COMPLEX64);
    if (target_has(PLAIT_F64)) {
        CHECK_EQUAL(plait_dtype_of(plait_add(z, ONES(PLAIT_F64, 2))), PLAIT_COMPLEX128);
        CHECK_EQUAL(plait_dtype_of(plait_add(ONES(PLAIT_F64, 2), plait_complex(0, 1))),
                    PLAIT_COMPLEX128);
    } else {
        CHECK_ERROR(ONES(PLAIT_COMPLEX128, 2), PLAIT_ERROR_UNSUPPORTED);
        CHECK_MESSAGE("f64");
    }
    const plait_tensor refused[] = {plait_less(z, z),
                                    plait_maximum(z, z),
                                    plait_floor(z),
                                    plait_relu(z),
                                    plait_erf(z),
                                    plait_gamma(z),
                                    plait_cbrt(z),
                                    plait_hypot(z, z),
                                    plait_logaddexp(z, z),
                                    plait_nextafter(z, z),
                                    plait_signbit(z),
                                    plait_lcm(z, z),
                                    plait_sigmoid(z),
                                    plait_remainder(z, z),
                                    plait_bitwise_and(z, z),
                                    plait_astype(z, PLAIT_F32),
                                    plait_complex_of(z, z),
                                    plait_max(z, PLAIT_AXES(0)),
                                    plait_argmin(z, PLAIT_AXES(0)),
                                    plait_softmax(z, 0),
                                    plait_take(z, z, 0)};
    for (size_t i = 0; i < COUNT_OF(refused); i++) CHECK_ERROR(refused[i], PLAIT_ERROR_DTYPE);
    double number = 0;
    CHECK_STATUS(plait_read_scalar(sum_of(z), &number), PLAIT_ERROR_DTYPE);
}

static void arithmetic_is_one_kernel(void) {
    if (target.options.portable_floor) skip(); /* Four bindings are too few to promise it. */
    plait_tensor z = evaluated(ONES(PLAIT_COMPLEX64, 64));
    uint64_t before = target_stats().kernel_launches;
    CHECK_OK(plait_eval(plait_add(plait_mul(z, plait_exp(z)), plait_conj(z))));
    CHECK_EQUAL(target_stats().kernel_launches - before, 1);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(elementwise),        TEST(extremes),
                                 TEST(special_values),     TEST(exact_arithmetic),
                                 TEST(views_and_indexing), TEST(reductions_and_products),
                                 TEST(gradients),          TEST(compiled_with_changing_scalar),
                                 TEST(types_and_refusals), TEST(arithmetic_is_one_kernel)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
