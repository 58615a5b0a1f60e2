/* One feature's turn in `plait check`: its inputs, and the comparison of its results. */
#ifndef PLAIT_CLI_TRIAL_H
#define PLAIT_CLI_TRIAL_H

#include <plait/plait.h>

typedef struct {
    plait_device device;
    const plait_device_info *info;
    const char *note;  /* Shown beside a pass, or NULL. */
    char problem[512]; /* The first thing that went wrong, or "". */
} Trial;

typedef struct {
    const char *name;
    void (*run)(Trial *trial);
} Feature;

/* Each list ends with a zeroed entry. */
extern const Feature NUMBER_FEATURES[];
extern const Feature ARRAY_FEATURES[];

__attribute__((format(printf, 2, 3))) void trial_fail(Trial *trial, const char *format, ...);

/* Scrambled bits that depend on `index` alone. */
uint64_t trial_bits(uint64_t index);

/* An f32 tensor of scattered values in [-2, 2), which are also left in `values`. */
plait_tensor trial_floats(Trial *trial, plait_shape shape, float *values);

plait_tensor trial_vector(Trial *trial, plait_dtype dtype, int64_t count, const void *values);

/* `result` must be `count` f32 or f64 values, each within tolerance * (1 + |expected|). NaN and
 * infinities must match exactly. */
void trial_expect_near(Trial *trial, const char *what, plait_tensor result, const double *expected,
                       size_t count, double tolerance);

/* `result` must hold exactly the `bytes` at `expected`. */
void trial_expect_bits(Trial *trial, const char *what, plait_tensor result, const void *expected,
                       size_t bytes);

#endif
