/* Tensors as text. The expected text is NumPy's. */
#include "support/literal.h"

#include <locale.h>

static void check_text(plait_tensor x, plait_format_options options, const char *expected) {
    char text[512];
    size_t length = 0;
    options.size = sizeof options;
    if (!CHECK_OK(plait_format(x, &options, text, sizeof text, &length))) return;
    if (strcmp(text, expected) != 0) case_fail("got\n%s\nexpected\n%s", text, expected);
    CHECK_EQUAL(length, strlen(expected));
}

#define CHECK_TEXT(x, expected) check_text(x, (plait_format_options){0}, expected)

static void numbers(void) {
    CHECK_TEXT(VECTOR(PLAIT_BOOL, 1, 0), "[ True False]");
    CHECK_TEXT(VECTOR(PLAIT_I8, -128, 5), "[-128    5]");
    CHECK_TEXT(VECTOR(PLAIT_U64, 0x1p63), "[9223372036854775808]");
    CHECK_TEXT(VECTOR(PLAIT_F32, 0.1, -0.0, 12.25, NAN), "[ 0.1  -0.   12.25   nan]");
    CHECK_TEXT(VECTOR(PLAIT_F32, 1e-5, 1.5, -INFINITY), "[1.0e-05 1.5e+00    -inf]");
    CHECK_TEXT(VECTOR(PLAIT_F16, 0.1, 1.0 / 3), "[0.1    0.3333]");
    CHECK_TEXT(VECTOR(PLAIT_BF16, 0.1, 1.0 / 3), "[0.1   0.334]");
    CHECK_TEXT(plait_mul(VECTOR(PLAIT_F32, 1, -0.25), plait_complex(1, 2)),
               "[ 1.  +2.j  -0.25-0.5j]");
    CHECK_TEXT(plait_float(1.0 / 3), "0.3333333333333333");
    CHECK_TEXT(plait_float(0x1p-1074), "5e-324");
    CHECK_TEXT(plait_complex(1, -2.5), "(1-2.5j)");
    CHECK_TEXT(ONES(PLAIT_F32, ), "1.0");
    CHECK_TEXT(ONES(PLAIT_F32, 2, 0), "[]");
    check_text(ONES(PLAIT_F32, ), (plait_format_options){.commas = true}, "1.");
    check_text(VECTOR(PLAIT_F32, 0.125, 0.999), (plait_format_options){.precision = 2},
               "[0.12 1.  ]");
}

static void layout(void) {
    CHECK_TEXT(COUNTING(PLAIT_I32, 2, 2, 1), "[[[0]\n  [1]]\n\n [[2]\n  [3]]]");
    check_text(COUNTING(PLAIT_I32, 6),
               (plait_format_options){.line_width = 15, .indent = 2, .commas = true},
               "[0, 1, 2, 3,\n   4, 5]");
    check_text(plait_matrix_transpose(evaluated(COUNTING(PLAIT_I32, 3, 4))),
               (plait_format_options){.threshold = 11, .edge_items = 1},
               "[[ 0 ...  8]\n ...\n [ 3 ... 11]]");
}

static void only_the_edges_are_computed(void) {
    check_text(plait_broadcast_to(counting(PLAIT_I32, 1000000), PLAIT_SHAPE(1000000, 1000000)),
               (plait_format_options){.edge_items = 1},
               "[[     0 ... 999999]\n ...\n [     0 ... 999999]]");
    /* Too many cut axes for one view. The last element is 3^9 - 1. */
    static char text[1 << 15];
    plait_format_options options = {sizeof options, .edge_items = 1};
    CHECK_OK(plait_format(COUNTING(PLAIT_I32, 3, 3, 3, 3, 3, 3, 3, 3, 3), &options, text,
                          sizeof text, NULL));
    assert_non_null(strstr(text, "[19680 ... 19682]]]]]]]]]"));
    CHECK_STATUS(plait_format(ONES(PLAIT_U8, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6), NULL, NULL, 0, NULL),
                 PLAIT_ERROR_UNSUPPORTED);
}

static void short_buffers_and_errors(void) {
    char text[4] = "old";
    size_t length = 0;
    CHECK_OK(plait_format(ONES(PLAIT_I32, 3), NULL, text, sizeof text, &length));
    assert_string_equal(text, "[1 ");
    CHECK_EQUAL(length, 7);
    CHECK_STATUS(plait_format(NO_TENSOR, NULL, text, sizeof text, &length), PLAIT_ERROR_HANDLE);
    assert_string_equal(text, "");
    CHECK_STATUS(plait_format(plait_int(1), NULL, NULL, 1, NULL), PLAIT_ERROR_ARGUMENT);
    plait_format_options options = {sizeof options, .precision = -1};
    CHECK_STATUS(plait_format(plait_int(1), &options, NULL, 0, NULL), PLAIT_ERROR_ARGUMENT);
}

static void a_decimal_comma_changes_nothing(void) {
#ifdef LOCALE_FOLDER
    setenv("LOCPATH", LOCALE_FOLDER, 1);
    assert_non_null(setlocale(LC_NUMERIC, "de_DE"));
#else
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8")) skip();
#endif
    assert_string_equal(localeconv()->decimal_point, ",");
    numbers();
    plait_kernel kernel = plait_kernel_create("f32 f(f32 x) { return 1.5 * x + 2.5e-1; }", NULL);
    CHECK_VALUES(plait_map(kernel, (plait_tensor[]){VECTOR(PLAIT_F32, 3)}, 1), 4.75);
    plait_kernel_release(kernel);
    assert_non_null(setlocale(LC_NUMERIC, "C"));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(numbers), TEST(layout), TEST(only_the_edges_are_computed),
                                 TEST(short_buffers_and_errors),
                                 TEST(a_decimal_comma_changes_nothing)};
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
