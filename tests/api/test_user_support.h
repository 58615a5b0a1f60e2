/* What the tests of users' kernels share. */
#ifndef TESTS_API_TEST_USER_SUPPORT_H
#define TESTS_API_TEST_USER_SUPPORT_H

#include "support/harness.h"

#define ARGUMENTS(...)                                                                             \
    (const plait_tensor[]){__VA_ARGS__},                                                           \
        sizeof((plait_tensor[]){__VA_ARGS__}) / sizeof(plait_tensor)
#define EMPTY(dtype, ...) plait_empty(target.device, dtype, PLAIT_SHAPE(__VA_ARGS__))

/* The one result of a launch. */
#define LAUNCH(kernel, grid, ...) launch_for_one(kernel, grid, ARGUMENTS(__VA_ARGS__))
#define MAP(function, ...) plait_map(function, ARGUMENTS(__VA_ARGS__))

/* y += a * x, in groups of 64. */
#define AXPY_SOURCE                                                                                \
    "param f32 a; const buffer f32 x; buffer f32 y;\n"                                             \
    "kernel(64) void axpy() {\n"                                                                   \
    "    const u32 i = group_id.x * group_size + thread_id;\n"                                     \
    "    if (i < count(y)) y[i] += a * x[i];\n"                                                    \
    "}"

static inline plait_grid groups(int64_t count) {
    return (plait_grid){count, 1, 1};
}

static inline plait_tensor launch_for_one(plait_kernel kernel, plait_grid grid,
                                          const plait_tensor *arguments, size_t count) {
    plait_tensor result = NO_TENSOR;
    plait_status status = plait_launch(kernel, grid, arguments, count, &result, 1);
    if (status != PLAIT_OK) CHECK_ERROR(result, status);
    return result;
}

static inline plait_kernel kernel_with_rule(const char *source, plait_function rule,
                                            void *context) {
    plait_kernel_options options = {sizeof options, .gradient = rule, .gradient_context = context};
    plait_kernel kernel = plait_kernel_create(source, &options);
    CHECK_OK(plait_kernel_status(kernel));
    return kernel;
}

static inline plait_kernel kernel_of(const char *source) {
    return kernel_with_rule(source, NULL, NULL);
}

static inline plait_kernel kernel_with(const char *source, const plait_constant *constants,
                                       size_t count) {
    plait_kernel_options options = {sizeof options, constants, .constant_count = count};
    return plait_kernel_create(source, &options);
}

#endif
