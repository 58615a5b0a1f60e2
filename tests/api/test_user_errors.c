/* Users' kernels: bad indices, bad source, bad arguments and bad handles. */
#include "test_user_support.h"

static const char ACCESSES[] = "const buffer f32 x; buffer f32 y; param i32 use; param i64 i;\n"
                               "shared f32 s[4];\n"
                               "kernel(1) void k() {\n"
                               "    store(s, 0, f32x4(7));\n"
                               "    if (use == 0) { y[0] = x[i]; return; }\n"
                               "    if (use == 1) y[i] = 7;\n"
                               "    if (use == 2) y[0] = x[(i32)i];\n"
                               "    if (use == 3) y[0] = s[i];\n"
                               "    if (use == 4) atomic_add(y, i, 7);\n"
                               "    if (use == 5) y[0] = load(x, i, 2).y;\n"
                               "}";

static void an_index_outside_fails_the_read(void) {
    static const int64_t INDICES[] = {2, 3, 4, -1, 1 << 30, (INT64_C(1) << 32) + 2};
    plait_kernel kernel = kernel_of(ACCESSES);
    plait_tensor x = VECTOR(PLAIT_F32, 7, 7, 7, 7);
    for (int use = 0; use < 6; use++) {
        for (size_t k = 0; k < COUNT_OF(INDICES); k++) {
            int64_t i = use == 2 ? (int32_t)INDICES[k] : INDICES[k];
            plait_tensor y = LAUNCH(kernel, groups(1), x, ZEROS(PLAIT_F32, 4), plait_int(use),
                                    plait_int(INDICES[k]));
            CHECK_ERROR(y, PLAIT_OK);
            if (i == 2 || (i == 3 && use != 5)) {
                CHECK_VALUES(sum_of(y), 7);
            } else {
                CHECK_READ(sum_of(y), PLAIT_ERROR_INDEX);
                CHECK_READ(y, PLAIT_ERROR_INDEX);
            }
        }
    }
    CHECK_VALUES(x, 7);
    CHECK_OK(plait_kernel_release(kernel));
}

static void an_index_error_follows_the_data(void) {
    plait_kernel axpy = kernel_of(AXPY_SOURCE);
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2);
    plait_tensor bad = LAUNCH(axpy, groups(1), plait_int(1), part_of(x, 0, 1), x);
    plait_tensor good = LAUNCH(axpy, groups(1), plait_int(1), x, x);
    CHECK_READ(LAUNCH(axpy, groups(1), plait_int(1), bad, x), PLAIT_ERROR_INDEX);
    CHECK_READ(LAUNCH(axpy, groups(1), plait_int(1), x, bad), PLAIT_ERROR_INDEX);
    CHECK_VALUES(good, 2, 4);
    CHECK_OK(plait_kernel_release(axpy));
}

static void the_check_takes_a_binding(void) {
    static const char SOURCE[] = "const buffer f32 a, b, c;\nbuffer f32 y;"
                                 "kernel(1) void k() { y[0] = a[0] + b[0] + c[0]; }";
    plait_tensor x = VECTOR(PLAIT_F32, 2);
    plait_kernel_options options = {sizeof options, .unchecked = true};
    plait_kernel unchecked = plait_kernel_create(SOURCE, &options);
    CHECK_VALUES(LAUNCH(unchecked, groups(1), x, x, x, x), 6);
    plait_kernel checked = kernel_of(SOURCE);
    plait_tensor y = LAUNCH(checked, groups(1), x, x, x, x);
    if (target.variant == VARIANT_FLOOR) {
        CHECK_MESSAGE("2:12: the kernel needs 5 buffers");
        CHECK_ERROR(y, PLAIT_ERROR_UNSUPPORTED);
    } else {
        CHECK_VALUES(y, 6);
    }
    CHECK_OK(plait_kernel_release(checked));
    CHECK_OK(plait_kernel_release(unchecked));
}

static void expect_too_much(const char *source, const char *message) {
    plait_kernel kernel = kernel_of(source);
    plait_tensor y = VECTOR(PLAIT_F32, 1);
    plait_tensor result = NO_TENSOR;
    CHECK_STATUS(plait_launch(kernel, groups(1), &y, 1, &result, 1), PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE(message);
    CHECK_ERROR(result, PLAIT_ERROR_UNSUPPORTED);
    CHECK_VALUES(y, 1);
    CHECK_OK(plait_kernel_release(kernel));
}

static void what_the_device_lacks_is_placed(void) {
    expect_too_much("buffer f32 y;\nkernel(1000000) void k() { y[0] = 1; }",
                    "2:8: the kernel needs 1000000 threads");
    expect_too_much("buffer f32 y;\nshared f32 s[1 << 22];"
                    "kernel(1) void k() { s[(u32)y[0]] = 1; y[0] = s[0]; }",
                    "2:12: the kernel needs 16777216 bytes of shared memory");
    if (target_has(PLAIT_F64)) return;
    expect_too_much("buffer f32 y; kernel(1) void k() {\ny[0] = (f32)sqrt((f64)y[0]); }",
                    "2:19: the device lacks the feature f64");
}

static void bad_source_is_placed(void) {
    static const char *const CASES[][2] = {
        {"buffer f32 y;\nkernel(1) void k() { y[0] = 1 }", "2:31: expected ';', not '}'"},
        {"buffer f32 y;\nkernel(1) void k() { y[0] = z; }", "2:29: unknown name 'z'"},
        {"const buffer f32 x; buffer f32 y;\nkernel(1) void k() { x[0] = 1; }",
         "2:27: in store: 'x'"},
        {"buffer f32 y; shared f32 s[2];\nkernel(1) void k() { y[0] = s[2]; }", "2:29: in load: "},
        {"f32 f(f32 x) {\nreturn _abs(x); }", "2:8: unknown name '_abs'"},
        {"f32 f(f32 x) {\nwhile (x > 1) x /= 2; return x; }", "2:1: a loop"},
        {"", "1:1: "},
    };
    plait_tensor y = VECTOR(PLAIT_F32, 1);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        plait_kernel kernel = plait_kernel_create(CASES[i][0], NULL);
        CHECK_MESSAGE(CASES[i][1]);
        CHECK_STATUS(plait_kernel_status(kernel), PLAIT_ERROR_KERNEL);
        CHECK_ERROR(LAUNCH(kernel, groups(1), y), PLAIT_ERROR_KERNEL);
        CHECK_ERROR(MAP(kernel, y), PLAIT_ERROR_KERNEL);
        CHECK_MESSAGE(CASES[i][1]);
        CHECK_OK(plait_kernel_release(kernel));
    }
}

static void bad_options_are_refused(void) {
    static const char SOURCE[] = "const f32 K = 1; f32 f(f32 x) { return K * x; }";
    CHECK_STATUS(plait_kernel_status(kernel_with(SOURCE, &(plait_constant){"J", "2"}, 1)),
                 PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("'J'");
    CHECK_STATUS(plait_kernel_status(kernel_with(SOURCE, &(plait_constant){"K", "2 +"}, 1)),
                 PLAIT_ERROR_KERNEL);
    CHECK_MESSAGE("1:11: in the value given for 'K'");
    const plait_constant bad[][2] = {
        {{"K", "2"}, {"K", "3"}}, {{"K", "2"}, {NULL, "3"}}, {{"K", NULL}, {"K", "3"}}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_STATUS(plait_kernel_status(kernel_with(SOURCE, bad[i], 2)), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_kernel_status(kernel_with(SOURCE, NULL, 1)), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_kernel_status(plait_kernel_create(NULL, NULL)), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_kernel_status(plait_kernel_create(SOURCE, &(plait_kernel_options){0})),
                 PLAIT_ERROR_ARGUMENT);
}

static void bad_arguments_are_refused(void) {
    plait_kernel axpy = kernel_of(AXPY_SOURCE);
    plait_kernel function = kernel_of("f32 f(f32 x, f32 y) { return x + y; }");
    plait_tensor a = plait_float(2), x = VECTOR(PLAIT_F32, 1, 2), results[2];
    CHECK_ERROR(LAUNCH(axpy, groups(1), a, x), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(LAUNCH(axpy, groups(1), a, x, x, x), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_launch(axpy, groups(1), ARGUMENTS(a, x, x), results, 2),
                 PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(results[1], PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_launch(axpy, groups(1), ARGUMENTS(a, x, x), NULL, 1), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_launch(axpy, groups(1), NULL, 3, results, 1), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(LAUNCH(axpy, groups(1), a, VECTOR(PLAIT_I32, 1, 2), x), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(LAUNCH(axpy, groups(1), a, x, VECTOR(PLAIT_F16, 1, 2)), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(LAUNCH(axpy, groups(1), sum_of(x), x, x), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(LAUNCH(axpy, groups(1), a, a, x), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(LAUNCH(axpy, groups(1), a, a, a), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(LAUNCH(axpy, groups(1), a, x, NO_TENSOR), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(LAUNCH(axpy, groups(1), a, x, plait_reshape(x, PLAIT_SHAPE(3))), PLAIT_ERROR_SHAPE);

    plait_device_options options = {sizeof options, .no_fusion = true};
    plait_device other = plait_device_open_with("cpu", &options);
    plait_tensor elsewhere = plait_to_device(x, other);
    plait_status mixed = plait_status_of(plait_add(x, elsewhere));
    CHECK_RANGE(mixed, 1, INT32_MAX);
    CHECK_ERROR(LAUNCH(axpy, groups(1), a, elsewhere, x), mixed);
    CHECK_ERROR(MAP(function, x, elsewhere), mixed);
    CHECK_VALUES(LAUNCH(axpy, groups(1), a, elsewhere, elsewhere), 3, 6);
    CHECK_VALUES(LAUNCH(axpy, groups(1), a, x, x), 3, 6);
    CHECK_OK(plait_device_close(other));

    CHECK_ERROR(LAUNCH(function, groups(1), x, x), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(MAP(axpy, a, x, x), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(MAP(function, x), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(MAP(function, x, ONES(PLAIT_F32, 3)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_map(function, NULL, 2), PLAIT_ERROR_ARGUMENT);
    CHECK_OK(plait_kernel_release(function));
    CHECK_OK(plait_kernel_release(axpy));
}

static void stale_handles_are_refused(void) {
    plait_kernel released = kernel_of(AXPY_SOURCE);
    CHECK_OK(plait_kernel_release(released));
    plait_kernel successor = kernel_of(AXPY_SOURCE);
    plait_tensor x = VECTOR(PLAIT_F32, 1);
    const plait_kernel stale[] = {released, {x.id}, {0}};
    for (size_t i = 0; i < COUNT_OF(stale); i++) {
        CHECK_STATUS(plait_kernel_status(stale[i]), PLAIT_ERROR_HANDLE);
        CHECK_ERROR(LAUNCH(stale[i], groups(1), plait_int(1), x, x), PLAIT_ERROR_HANDLE);
        CHECK_ERROR(MAP(stale[i], x), PLAIT_ERROR_HANDLE);
        CHECK_STATUS(plait_kernel_release(stale[i]), stale[i].id ? PLAIT_ERROR_HANDLE : PLAIT_OK);
    }
    CHECK_OK(plait_kernel_release(successor));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(an_index_outside_fails_the_read),
                                 TEST(an_index_error_follows_the_data),
                                 TEST(the_check_takes_a_binding),
                                 TEST(what_the_device_lacks_is_placed),
                                 TEST(bad_source_is_placed),
                                 TEST(bad_options_are_refused),
                                 TEST(bad_arguments_are_refused),
                                 TEST(stale_handles_are_refused)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
