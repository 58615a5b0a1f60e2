/* Running totals, against plain loops. */
#include "support/operations.h"

#include "support/harness.h"

typedef enum { SUM, PROD, MAX, MIN, KIND_COUNT } Kind;
static const char *const kind_names[] = {"sum", "prod", "max", "min"};

static plait_tensor scan_on_device(Kind kind, plait_tensor x, int axis) {
    if (kind == SUM) return plait_cumulative_sum(x, axis, false);
    if (kind == PROD) return plait_cumulative_prod(x, axis, false);
    return (kind == MAX ? plait_cumulative_max : plait_cumulative_min)(x, axis);
}

static void scan_integers(Kind kind, Array *totals, int64_t first, int64_t stride, int64_t length) {
    for (int64_t i = first + stride; i < first + length * stride; i += stride) {
        int64_t a = totals->at[i - stride].whole;
        int64_t b = totals->at[i].whole;
        bool is_less = dtype_is_signed(totals->dtype) ? a < b : (uint64_t)a < (uint64_t)b;
        totals->at[i].whole = kind == SUM                ? (int64_t)((uint64_t)a + (uint64_t)b)
                              : kind == PROD             ? (int64_t)((uint64_t)a * (uint64_t)b)
                              : is_less == (kind == MAX) ? b
                                                         : a;
    }
}

/* A sum may be out by a few roundings of the sum of magnitudes, and a product by one for each
 * factor. */
static void scan_floats(Kind kind, Array *totals, int64_t first, int64_t stride, int64_t length) {
    const double epsilon = dtype_epsilon(dtype_working(totals->dtype));
    long double total = totals->at[first].real;
    double magnitudes = fabs((double)total);
    for (int64_t i = 1; i < length; i++) {
        Element *element = &totals->at[first + i * stride];
        double x = element->real;
        if (kind == SUM) total += x;
        if (kind == PROD) total *= x;
        if (kind >= MAX && (isnan(x) || (kind == MAX ? x > total : x < total))) total = x;
        magnitudes += fabs(x);
        double value = (double)total;
        double error = kind == SUM    ? 4 * epsilon * magnitudes
                       : kind == PROD ? (double)i * epsilon * fabs(value)
                                      : 0;
        *element = element_between(totals->dtype, value, value - error, value + error);
    }
}

static const Array *scan_on_host(Kind kind, const Array *x, int axis) {
    bool is_unsigned = !dtype_is_signed(x->dtype) && x->dtype != PLAIT_BOOL;
    bool widens = kind < MAX && !dtype_is_float(x->dtype);
    Array *totals = array_convert(x, !widens ? x->dtype : is_unsigned ? PLAIT_U64 : PLAIT_I64);
    const int64_t length = x->shape.dims[axis];
    int64_t stride = 1;
    for (int i = axis + 1; i < x->shape.rank; i++) stride *= x->shape.dims[i];
    for (int64_t line = 0; length > 0 && line < x->size / length; line++) {
        (dtype_is_float(x->dtype) ? scan_floats : scan_integers)(
            kind, totals, line / stride * stride * length + line % stride, stride, length);
    }
    return totals;
}

static void check_scan(Kind kind, plait_dtype dtype, plait_shape shape, int axis, Layout layout) {
    Values values = kind == PROD ? VALUES_NEAR_ONE : VALUES_ORDINARY;
    if (kind >= MAX && shape_size(shape) < 1000) values = VALUES_SPECIAL;
    Twin x = twin_of(array_random(dtype, shape, values), layout);
    check_tensor("result", scan_on_device(kind, x.tensor, axis), scan_on_host(kind, x.array, axis));
}

static void every_dtype_and_layout(void) {
    FOR_EACH_DTYPE(dtype) {
        for (int i = 0; i < KIND_COUNT * LAYOUT_COUNT && target_has(dtype); i++) {
            Kind kind = (Kind)(i / LAYOUT_COUNT);
            Layout layout = (Layout)(i % LAYOUT_COUNT);
            if (case_sample(48, "%s %s %s", kind_names[kind], plait_dtype_name(dtype),
                            layout_names[layout]))
                check_scan(kind, dtype, PLAIT_SHAPE(5, 20, 36), random_int(0, 2), layout);
        }
    }
}

static void every_way_of_tiling(void) {
    static const plait_shape shapes[] = {
        DIMS(0),         DIMS(1),        DIMS(2),          DIMS(16),       DIMS(17),
        DIMS(129),       DIMS(4096),     DIMS(4097),       DIMS(32772),    DIMS(9001),
        DIMS(1000003),   DIMS(1 << 20),  DIMS(3, 0),       DIMS(70001, 2), DIMS(2, 300000),
        DIMS(8, 5000),   DIMS(9, 260),   DIMS(30011, 20),  DIMS(300, 301), DIMS(2100, 640),
        DIMS(3, 700, 8), DIMS(4, 9, 33), DIMS(2, 9000, 17)};
    static const plait_dtype dtypes[] = {PLAIT_F32, PLAIT_I32};
    for (size_t s = 0; s < COUNT_OF(shapes); s++) {
        for (int i = 0; i < 2 * shapes[s].rank; i++) {
            Kind kind = i % 2 && s % 3 == 0 ? MAX : SUM;
            if (case_sample(10, "%s %s axis %d", plait_dtype_name(dtypes[i % 2]),
                            shape_text(shapes[s]), i / 2))
                check_scan(kind, dtypes[i % 2], shapes[s], i / 2, LAYOUT_DENSE);
        }
    }
}

static void long_sums_keep_counting(void) {
    if (!case_sample(1000, "twenty million ones")) return;
    plait_tensor totals = evaluated(plait_cumulative_sum(ONES(PLAIT_F32, 20000000), 0, false));
    CHECK_VALUES(part_of(totals, -1, PLAIT_OPEN), 2e7);
}

/* Long enough for one pass, on a device that has it. */
static void long_sums_are_right_everywhere(void) {
    if (target.info.kind != PLAIT_DEVICE_DISCRETE_GPU || target.variant == VARIANT_FLOOR) skip();
    static const plait_dtype dtypes[] = {PLAIT_F32, PLAIT_I64};
    for (int64_t lines = 1; lines <= 2; lines++) {
        if (!case_begin("%lld long lines", (long long)lines)) continue;
        const plait_dtype dtype = dtypes[lines - 1];
        const int64_t length = (1 << 24) - 4;
        plait_tensor totals = plait_cumulative_sum(evaluated(ONES(dtype, lines, length)), 1, false);
        plait_tensor errors = plait_sub(evaluated(totals), counting(dtype, length));
        CHECK_VALUES(plait_min(errors, PLAIT_ALL_AXES), 1);
        CHECK_VALUES(plait_max(errors, PLAIT_ALL_AXES), 1);
    }
}

static void initial_values_and_errors(void) {
    plait_tensor x = VECTOR(PLAIT_F16, 2, 3, 4);
    CHECK_VALUES(plait_cumulative_sum(x, -1, true), 0, 2, 5, 9);
    CHECK_VALUES(plait_cumulative_prod(ONES(PLAIT_I8, 0), 0, true), 1);
    CHECK_ERROR(plait_cumulative_sum(x, 1, false), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_cumulative_max(plait_float(1), 0), PLAIT_ERROR_SHAPE);
    plait_tensor z = plait_complex_of(x, plait_float(1));
    CHECK_ERROR(plait_cumulative_min(z, 0), PLAIT_ERROR_DTYPE);
    CHECK_VALUES(plait_imag(plait_cumulative_sum(z, 0, false)), 1, 2, 3);
    CHECK_VALUES(plait_imag(plait_cumulative_prod(z, 0, false)), 1, 5, 25);
    plait_tensor astray = plait_take(x, VECTOR(PLAIT_I32, 0, 3), 0);
    CHECK_READ(plait_cumulative_sum(astray, 0, false), PLAIT_ERROR_INDEX);
}

static void neighbours_share_the_kernel(void) {
    plait_tensor x = evaluated(counting(PLAIT_F32, 5));
    uint64_t before = target_stats().kernel_launches;
    plait_tensor y = plait_sub(plait_cumulative_sum(plait_square(x), 0, false), x);
    CHECK_VALUES(y, 0, 0, 3, 11, 26);
    CHECK_EQUAL(target_stats().kernel_launches - before, 1);
}

/* The input dies here, so a result takes its memory, though a long scan reads it twice. */
static void results_overwrite_the_input(void) {
    enum { COUNT = 1 << 20 };
    plait_scope scope = plait_scope_begin();
    plait_tensor doubled = plait_mul(evaluated(ONES(PLAIT_I64, COUNT)), plait_int(2));
    plait_tensor results[] = {plait_keep(doubled),
                              plait_keep(plait_cumulative_sum(doubled, 0, false))};
    plait_scope_end(scope);
    CHECK_OK(plait_eval_all(results, 2));
    CHECK_VALUES(sum_of(results[0]), 2.0 * COUNT);
    CHECK_VALUES(sum_of(results[1]), (COUNT + 1.0) * COUNT);
    for (int i = 0; i < 2; i++) plait_release(results[i]);
}

FUNCTION(sum_of_sums, sum_of(plait_square(plait_cumulative_sum(x[0], 0, true))))
FUNCTION(sum_of_products, sum_of(plait_cumulative_prod(x[0], 0, false)))
FUNCTION(sum_of_maxima, sum_of(plait_cumulative_max(x[0], 0)))
FUNCTION(slope_of_sums, sum_of(gradient_of(sum_of_sums, NULL, x[0])))
FUNCTION(slope_of_products, sum_of(gradient_of(sum_of_products, NULL, x[0])))

static void gradients(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 2, 0, 5);
    CHECK_VALUES(gradient_of(sum_of_sums, NULL, x), 22, 18, 14);
    CHECK_VALUES(gradient_of(sum_of_products, NULL, x), 1, 12, 0);
    CHECK_VALUES(gradient_of(sum_of_maxima, NULL, x), 2, 0, 1);
    CHECK_VALUES(gradient_of(slope_of_sums, NULL, x), 12, 10, 6);
    CHECK_VALUES(gradient_of(slope_of_products, NULL, x), 6, 8, 2);
}

static void inside_a_program(void) {
    plait_program program = plait_compile(sum_of_sums, NULL, 1, 0, 1);
    CHECK_VALUES(run_on(program, VECTOR(PLAIT_F32, 1, 2, 3)), 46);
    CHECK_VALUES(run_on(program, VECTOR(PLAIT_F32, 3, 2, 1)), 70);
    plait_program_release(program);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(every_dtype_and_layout),
                                 TEST(every_way_of_tiling),
                                 TEST(long_sums_keep_counting),
                                 TEST(long_sums_are_right_everywhere),
                                 TEST(initial_values_and_errors),
                                 TEST(neighbours_share_the_kernel),
                                 TEST(results_overwrite_the_input),
                                 TEST(gradients),
                                 TEST(inside_a_program)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
