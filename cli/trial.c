#include "trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void trial_fail(Trial *trial, const char *format, ...) {
    if (trial->problem[0]) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial->problem, sizeof trial->problem, format, arguments);
    va_end(arguments);
}

uint64_t trial_bits(uint64_t index) {
    uint64_t bits = index + 1;
    for (int round = 0; round < 3; round++) {
        bits *= UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 31;
    }
    return bits;
}

plait_tensor trial_floats(Trial *trial, plait_shape shape, float *values) {
    uint64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= (uint64_t)shape.dims[axis];
    for (uint64_t i = 0; i < count; i++) {
        values[i] = (float)(trial_bits(count << 32 | i) >> 40) * 0x1p-22F - 2;
    }
    return plait_from_host(trial->device, PLAIT_F32, shape, values);
}

plait_tensor trial_vector(Trial *trial, plait_dtype dtype, int64_t count, const void *values) {
    return plait_from_host(trial->device, dtype, PLAIT_SHAPE(count), values);
}

/* The elements, for the caller to free, or NULL with the failure recorded. */
static void *download(Trial *trial, const char *what, plait_tensor result, size_t bytes) {
    void *data = malloc(bytes);
    if (data && plait_read(result, data, bytes) == PLAIT_OK) return data;
    trial_fail(trial, "%s: %s", what, data ? plait_last_error() : "out of memory");
    free(data);
    return NULL;
}

static bool is_near(double got, double expected, double tolerance) {
    if (isnan(expected)) return isnan(got);
    if (isinf(expected)) return got == expected;
    return fabs(got - expected) <= tolerance * (1 + fabs(expected));
}

void trial_expect_near(Trial *trial, const char *what, plait_tensor result, const double *expected,
                       size_t count, double tolerance) {
    bool is_wide = plait_dtype_of(result) == PLAIT_F64;
    void *data = download(trial, what, result, count * (is_wide ? sizeof(double) : sizeof(float)));
    int digits = is_wide ? 17 : 9;
    for (size_t i = 0; data && i < count; i++) {
        double got = is_wide ? ((double *)data)[i] : ((float *)data)[i];
        if (is_near(got, expected[i], tolerance)) continue;
        trial_fail(trial, "%s: element %zu of %zu is %.*g, not %.*g", what, i, count, digits, got,
                   digits, expected[i]);
    }
    free(data);
}

void trial_expect_bits(Trial *trial, const char *what, plait_tensor result, const void *expected,
                       size_t bytes) {
    char *data = download(trial, what, result, bytes);
    size_t size = plait_dtype_size(plait_dtype_of(result));
    for (size_t at = 0; data && at < bytes; at += size) {
        uint64_t got = 0;
        uint64_t wanted = 0;
        memcpy(&got, data + at, size);
        memcpy(&wanted, (const char *)expected + at, size);
        if (got == wanted) continue;
        trial_fail(trial, "%s: element %zu of %zu is 0x%" PRIx64 ", not 0x%" PRIx64, what,
                   at / size, bytes / size, got, wanted);
    }
    free(data);
}
