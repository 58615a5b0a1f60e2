/* Patterns, and moving elements about. The expected values are NumPy's. */
#include "support/derivatives.h"
#include "support/literal.h"

#include <float.h>

#define LIST(...)                                                                                  \
    (const int64_t[]) {                                                                            \
        __VA_ARGS__                                                                                \
    }
#define LINSPACE(dtype, start, stop, ...)                                                          \
    plait_linspace(target.device, dtype, plait_float(start), plait_float(stop), __VA_ARGS__)

static void eyes_and_triangles(void) {
    if (!case_sample(3, "%s", __func__)) return;
    CHECK_TENSOR(plait_eye(target.device, PLAIT_F16, 2, 3, 1), PLAIT_F16, PLAIT_SHAPE(2, 3), 0, 1,
                 0, 0, 0, 1);
    CHECK_VALUES(plait_eye(target.device, PLAIT_F16, 2, 3, INT64_MIN), 0);
    CHECK_VALUES(plait_tril(COUNTING(PLAIT_I32, 2, 2, 2), 0), 0, 0, 2, 3, 4, 0, 6, 7);
    CHECK_VALUES(plait_triu(COUNTING(PLAIT_I32, 3, 2), -1), 0, 1, 2, 3, 0, 5);
    CHECK_TENSOR(plait_triu(ONES(PLAIT_BOOL, 2, 2), 1), PLAIT_BOOL, PLAIT_SHAPE(2, 2), 0, 1, 0, 0);
    CHECK_ERROR(plait_eye(target.device, PLAIT_F32, -1, 2, 0), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_tril(ONES(PLAIT_F32, 2), 0), PLAIT_ERROR_SHAPE);
}

static void progressions(void) {
    if (!case_sample(3, "%s", __func__)) return;
    Array *expected = array_new(PLAIT_F32, PLAIT_SHAPE(1001));
    for (int i = 0; i <= 1000; i++) {
        const double value = -0.7 + (i * (1.9 / 1000));
        expected->at[i] = (Element){.real = value, .slack = (fabs(value) * FLT_EPSILON) + 1e-10};
    }
    check_tensor("linspace", LINSPACE(PLAIT_F32, -0.7, 1.2, 1001, true), expected);
    check_tensor("arange", plait_arange_float(target.device, PLAIT_F32, -0.7, 1.201, 0.0019),
                 expected);
    CHECK_VALUES(LINSPACE(PLAIT_F32, 0, 1, 4, false), 0, 0.25, 0.5, 0.75);
    CHECK_VALUES(LINSPACE(PLAIT_F32, 3, 1, 1, true), 3);
    CHECK_VALUES(LINSPACE(PLAIT_F32, -0x3p126, 0x3p126, 4, true), -0x3p126, -0x1p126, 0x1p126,
                 0x3p126);
    CHECK_VALUES(plait_imag(plait_linspace(target.device, PLAIT_COMPLEX64, plait_int(0),
                                           plait_complex(1, 4), 3, true)),
                 0, 2, 4);
    CHECK_VALUES(plait_arange_float(target.device, PLAIT_I32, -3, 1, 1.5), -3, -1, 1);
    CHECK_VALUES(plait_arange_float(target.device, PLAIT_F32, 1, 2, 1e300), 1);
    CHECK_TENSOR(plait_arange_float(target.device, PLAIT_F32, 1, 2, -1), PLAIT_F32, PLAIT_SHAPE(0),
                 0);
    CHECK_ERROR(plait_arange_float(target.device, PLAIT_F32, 0, INFINITY, 1), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_arange_float(target.device, PLAIT_F32, 0, NAN, 1), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(LINSPACE(PLAIT_I32, 0, 1, 2, true), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(LINSPACE(PLAIT_F32, 0, 1, -1, true), PLAIT_ERROR_SHAPE);
}

static void views(void) {
    plait_tensor x = evaluated(COUNTING(PLAIT_I32, 3, 4));
    plait_tensor turned = plait_matrix_transpose(x);
    CHECK_VALUES(plait_diagonal(x, -1), 4, 9);
    CHECK_VALUES(plait_diagonal(plait_flip(turned, PLAIT_AXES(0)), 1), 7, 10);
    CHECK_TENSOR(plait_diagonal(x, INT64_MAX), PLAIT_I32, PLAIT_SHAPE(0), 0);
    const uint64_t launches = target_stats().kernel_launches;
    CHECK_VALUES(sum_of(plait_diagonal(turned, 0)), 15);
    CHECK_EQUAL(target_stats().kernel_launches, launches + 1);
    CHECK_TENSOR(plait_moveaxis(COUNTING(PLAIT_I32, 2, 1, 3), PLAIT_AXES(0, 1), PLAIT_AXES(-1, 0)),
                 PLAIT_I32, PLAIT_SHAPE(1, 3, 2), 0, 3, 1, 4, 2, 5);
    CHECK_ERROR(plait_moveaxis(x, PLAIT_AXES(0, 1), PLAIT_AXES(0)), PLAIT_ERROR_SHAPE);

    plait_tensor parts[3];
    CHECK_OK(plait_split(x, -1, LIST(3, 0, 1), 3, parts));
    CHECK_VALUES(parts[2], 3, 7, 11);
    CHECK_OK(plait_split(x, 0, NULL, 3, parts));
    CHECK_VALUES(parts[1], 4, 5, 6, 7);
    CHECK_STATUS(plait_split(x, 1, NULL, 3, parts), PLAIT_ERROR_SHAPE);
    CHECK_STATUS(plait_split(x, 1, LIST(5, -1), 2, parts), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(parts[1], PLAIT_ERROR_SHAPE);
    CHECK_OK(plait_meshgrid((plait_tensor[]){counting(PLAIT_I32, 2), counting(PLAIT_I32, 3)}, 2,
                            true, parts));
    CHECK_TENSOR(parts[1], PLAIT_I32, PLAIT_SHAPE(3, 2), 0, 0, 1, 1, 2, 2);
    CHECK_STATUS(plait_meshgrid(&x, 1, false, parts), PLAIT_ERROR_SHAPE);
}

static void copies(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = evaluated(COUNTING(PLAIT_I32, 2, 3));
    plait_tensor pair = VECTOR(PLAIT_I32, 1, 2);
    CHECK_TENSOR(plait_stack((plait_tensor[]){pair, ZEROS(PLAIT_F32, 2)}, 2, -1), PLAIT_F32,
                 PLAIT_SHAPE(2, 2), 1, 0, 2, 0);
    CHECK_VALUES(plait_roll(x, LIST(-4), 1, PLAIT_ALL_AXES), 4, 5, 0, 1, 2, 3);
    CHECK_VALUES(plait_roll(x, LIST(1, INT64_MIN), 2, PLAIT_AXES(0, -1)), 5, 3, 4, 2, 0, 1);
    CHECK_TENSOR(plait_tile(pair, PLAIT_SHAPE(2, 2)), PLAIT_I32, PLAIT_SHAPE(2, 4), 1, 2, 1, 2, 1,
                 2, 1, 2);
    CHECK_VALUES(plait_tile(pair, PLAIT_SHAPE(2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2)), 1,
                 2, 1, 2, 1, 2, 1, 2);
    CHECK_VALUES(plait_repeat(x, plait_int(2), 0), 0, 1, 2, 0, 1, 2, 3, 4, 5, 3, 4, 5);
    CHECK_VALUES(plait_repeat(x, VECTOR(PLAIT_U8, 0, 2, 1), 1), 1, 1, 2, 4, 4, 5);
    CHECK_VALUES(plait_diff(VECTOR(PLAIT_U8, 1, 4, 9, 3), 0, 2), 2, 245);
    CHECK_VALUES(plait_diff(VECTOR(PLAIT_BOOL, 1, 1, 0), 0, 1), 0, 1);
    CHECK_TENSOR(plait_diff(x, 1, INT64_MAX), PLAIT_I32, PLAIT_SHAPE(2, 0), 0);
    CHECK_ERROR(plait_stack((plait_tensor[]){pair, x}, 2, 0), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_roll(x, NULL, 1, PLAIT_AXES(0)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_repeat(x, plait_int(INT64_MAX), 0), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_repeat(x, VECTOR(PLAIT_I32, 3, -1), 0), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_repeat(x, pair, 1), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_diff(x, 0, -1), PLAIT_ERROR_ARGUMENT);
}

static void padding(void) {
    if (!case_sample(3, "%s", __func__)) return;
    plait_tensor x = VECTOR(PLAIT_F16, 1, 2, 3);
    CHECK_VALUES(plait_pad(x, LIST(1, 2), 2, PLAIT_PAD_CONSTANT, plait_int(9)), 9, 1, 2, 3, 9, 9);
    CHECK_VALUES(plait_pad(x, LIST(2, 1), 2, PLAIT_PAD_EDGE, NO_TENSOR), 1, 1, 1, 2, 3, 3);
    CHECK_VALUES(plait_pad(x, LIST(5, 1), 2, PLAIT_PAD_REFLECT, NO_TENSOR), 2, 1, 2, 3, 2, 1, 2, 3,
                 2);
    CHECK_VALUES(plait_pad(x, LIST(4, 1), 2, PLAIT_PAD_SYMMETRIC, NO_TENSOR), 3, 3, 2, 1, 1, 2, 3,
                 3);
    CHECK_VALUES(plait_pad(x, LIST(4, 1), 2, PLAIT_PAD_WRAP, NO_TENSOR), 3, 1, 2, 3, 1, 2, 3, 1);
    CHECK_VALUES(
        plait_pad(ONES(PLAIT_F32, 0, 1), LIST(1, 0, 0, 1), 4, PLAIT_PAD_CONSTANT, NO_TENSOR), 0, 0);
    CHECK_ERROR(plait_pad(ONES(PLAIT_F32, 0), LIST(1, 0), 2, PLAIT_PAD_EDGE, NO_TENSOR),
                PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_pad(x, LIST(-1, 0), 2, PLAIT_PAD_EDGE, NO_TENSOR), PLAIT_ERROR_ARGUMENT);
}

static void check_bits(plait_tensor x, const uint16_t expected[4]) {
    uint16_t found[4] = {0};
    assert_int_equal(plait_read(x, found, sizeof found), PLAIT_OK);
    assert_memory_equal(found, expected, sizeof found);
}

static void moves_keep_the_bits_of_halves(void) {
    /* A signalling NaN of each dtype, a quiet one with a payload, and a subnormal. */
    enum { A = 0x7C01, B = 0xFF81, C = 0x7FFF, D = 0x0001 };
    const uint16_t bits[] = {A, B, C, D};
    for (plait_dtype dtype = PLAIT_F16; dtype <= PLAIT_BF16; dtype++) {
        if (!case_sample(2, "moves of %s", plait_dtype_name(dtype))) continue;
        plait_tensor x = plait_from_host(target.device, dtype, PLAIT_SHAPE(2, 2), bits);
        plait_tensor order = VECTOR(PLAIT_I32, 1, 0);
        check_bits(plait_copy(x), bits);
        check_bits(plait_matrix_transpose(x), (uint16_t[]){A, C, B, D});
        check_bits(plait_take(x, order, 0), (uint16_t[]){C, D, A, B});
        check_bits(plait_roll(x, LIST(1), 1, PLAIT_AXES(1)), (uint16_t[]){B, A, D, C});
    }
}

FUNCTION(diagonal, plait_diagonal(plait_matrix_transpose(x[0]), -1))
FUNCTION(triangle, plait_triu(plait_roll(x[0], LIST(1), 1, PLAIT_ALL_AXES), 0))
FUNCTION(tiled, plait_diff(plait_tile(x[0], PLAIT_SHAPE(2, 1)), 0, 2))
FUNCTION(stacked,
         plait_repeat(plait_stack((plait_tensor[]){x[0], plait_sin(x[0])}, 2, 1), plait_int(2), 0))
FUNCTION(repeated, plait_repeat(x[0], VECTOR(PLAIT_I32, 2, 0, 1), 1))
FUNCTION(reflected, plait_pad(x[0], LIST(1, 0, 2, 3), 4, PLAIT_PAD_REFLECT, NO_TENSOR))
FUNCTION(framed, plait_pad(x[0], LIST(1, 0, 0, 1), 4, PLAIT_PAD_CONSTANT, sum_of(x[0])))

static void gradients_and_programs(void) {
    const plait_function functions[] = {diagonal, triangle,  tiled, stacked,
                                        repeated, reflected, framed};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (!case_sample(12, "rearrangement %zu", i)) continue;
        check_derivatives(functions[i], NULL, PLAIT_SHAPE(2, 3));
        check_compiled(functions[i], NULL, PLAIT_SHAPE(2, 3));
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(eyes_and_triangles),
                                 TEST(progressions),
                                 TEST(views),
                                 TEST(copies),
                                 TEST(padding),
                                 TEST(moves_keep_the_bits_of_halves),
                                 TEST(gradients_and_programs)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
