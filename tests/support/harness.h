/* Runs tests on every device, and checks results.
 *
 * A test program takes two optional arguments: a back end to limit it to, and a shard such as 2/8.
 *
 *   PLAIT_TEST_DEVICES  Comma-separated selectors to use, instead of every device.
 *   PLAIT_TEST_REQUIRE  Comma-separated back ends whose absence is a failure, not a skip.
 *   PLAIT_TEST_FULL     1 runs every case. Otherwise GPUs, where each kernel takes time to build,
 *                       run a seeded sample.
 *   PLAIT_TEST_HARDWARE_ONLY
 *                       1 skips software GPU drivers, unless the run is full.
 *   PLAIT_TEST_SEED     Changes the data and the sample.
 *   PLAIT_TEST_CASE     Runs only the cases whose names contain this text.
 *   PLAIT_TEST_VERBOSE  1 names each case as it starts, to find one that crashes. */
#ifndef TESTS_SUPPORT_HARNESS_H
#define TESTS_SUPPORT_HARNESS_H

#include "array.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

typedef struct Test {
    const char *name;
    void (*run)(void);
} Test;

#define TEST(function)                                                                             \
    { #function, function }

typedef enum Variant {
    VARIANT_PLAIN = 1,
    VARIANT_FLOOR = 2,
    VARIANT_NO_VENDOR = 4,
    VARIANTS_USUAL = VARIANT_PLAIN | VARIANT_FLOOR
} Variant;

/* What the running test is aimed at. */
typedef struct Target {
    plait_device device;
    plait_device_info info;
    plait_device_options options;
    Variant variant;
    char label[64];
    uint64_t seed;
    bool full;
    /* Elements that the running test has compared, and those of them that had no bound. */
    int64_t compared, unbounded;
} Target;

extern Target target;

/* Runs each test in a scope, on each of `variants` of each device. Gives the exit status. */
int run_on_devices(int argc, char **argv, int variants, const Test *tests, size_t count);
/* Runs each test once, on the CPU: for what does not depend on the back end. */
int run_on_host(const Test *tests, size_t count);

bool target_is_cpu(void);
bool target_has(plait_dtype dtype);
plait_device_stats target_stats(void);

/* Starts one case of a table. It releases the tensors and arrays of the case before, and seeds the
 * test data from the name. False means that the case belongs to another shard. */
bool case_begin(const char *format, ...) PRINTF_LIKE(1);
/* As case_begin(), for a case that a GPU runs with a chance of one in `odds`, unless in full. */
bool case_sample(int odds, const char *format, ...) PRINTF_LIKE(2);
/* For a table too large for a GPU even in full: makes this test's sampled cases `odds` times rarer
 * there. The CPU builds no kernels, so it runs them all. */
void cases_thin(int odds);
/* Records a failure. The test goes on, and fails at its end. */
void case_fail(const char *format, ...) PRINTF_LIKE(1);

/* The first row-major position that is out by more than its slack, or -1. */
int64_t array_first_mismatch(const Array *got, const Array *expected);

/* These record a failure as case_fail() does, and tell whether all was well. */
bool check_array(const char *what, const Array *got, const Array *expected);
bool check_tensor(const char *what, plait_tensor got, const Array *expected);
bool check_status(const char *what, plait_status got, plait_status expected);
/* That the latest error's message holds `text`. */
bool check_message(const char *what, const char *text);
/* Within `tolerance` of `values`, in row-major order. A single value stands for every element. */
bool check_values(const char *what, plait_tensor got, double tolerance, const double *values,
                  size_t count);
bool check_range(const char *what, double got, double low, double high);

#define TEXT_OF_(token) #token
#define TEXT_OF(token) TEXT_OF_(token)
#define HERE(text) "line " TEXT_OF(__LINE__) ": " text
#define NUMBERS(...)                                                                               \
    (const double[]) {                                                                             \
        __VA_ARGS__                                                                                \
    }
#define NUMBER_COUNT(...) (sizeof(NUMBERS(__VA_ARGS__)) / sizeof(double))

#define CHECK_NEAR(tensor, tolerance, ...)                                                         \
    check_values(HERE(#tensor), tensor, tolerance, NUMBERS(__VA_ARGS__), NUMBER_COUNT(__VA_ARGS__))
#define CHECK_VALUES(tensor, ...) CHECK_NEAR(tensor, 0, __VA_ARGS__)
#define CHECK_STATUS(call, status) check_status(HERE(#call), call, status)
#define CHECK_OK(call) check_status(HERE(#call), call, PLAIT_OK)
/* That making the tensor failed. */
#define CHECK_ERROR(tensor, status) check_status(HERE(#tensor), plait_status_of(tensor), status)
/* That making or reading it fails. */
#define CHECK_READ(tensor, cause) check_status(HERE(#tensor), array_download(tensor)->status, cause)
#define CHECK_MESSAGE(text) check_message(HERE("message"), text)
#define CHECK_RANGE(number, low, high)                                                             \
    check_range(HERE(#number), (double)(number), (double)(low), (double)(high))
#define CHECK_EQUAL(number, expected) CHECK_RANGE(number, expected, expected)

/* Short ways to make tensors on the target. */
#define TENSOR(dtype, shape, ...)                                                                  \
    array_upload(array_of(dtype, shape, NUMBERS(__VA_ARGS__)), target.device)
#define VECTOR(dtype, ...) TENSOR(dtype, PLAIT_SHAPE(NUMBER_COUNT(__VA_ARGS__)), __VA_ARGS__)
#define ONES(dtype, ...) plait_ones(target.device, dtype, PLAIT_SHAPE(__VA_ARGS__))
#define ZEROS(dtype, ...) plait_zeros(target.device, dtype, PLAIT_SHAPE(__VA_ARGS__))
#define NO_TENSOR ((plait_tensor){0})

/* Defines a plait_function of `x` whose one output is `expression`. */
#define FUNCTION(name, expression)                                                                 \
    static plait_status name(void *context, const plait_tensor *x, plait_tensor *outputs) {        \
        (void)context;                                                                             \
        (void)x;                                                                                   \
        outputs[0] = (expression);                                                                 \
        return PLAIT_OK;                                                                           \
    }

/* The gradient of a function of one input. */
plait_tensor gradient_of(plait_function function, void *context, plait_tensor x);
/* The output of a program with one input, one output and no state. */
plait_tensor run_on(plait_program program, plait_tensor x);
/* x[start:stop] */
plait_tensor part_of(plait_tensor x, int64_t start, int64_t stop);
/* x[start:stop] = value */
plait_tensor with_part(plait_tensor x, int64_t start, int64_t stop, plait_tensor value);
/* 0, 1, ..., `count` - 1. */
plait_tensor counting(plait_dtype dtype, int64_t count);
/* The values of `x`, now in row-major memory of their own. */
plait_tensor evaluated(plait_tensor x);
plait_tensor sum_of(plait_tensor x);
/* NaN, with a failure recorded, if it cannot be read. */
double number_of(plait_tensor x);

#endif
