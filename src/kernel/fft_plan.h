/* How one group of threads transforms rows of a given length. */
#ifndef PLAIT_KERNEL_FFT_PLAN_H
#define PLAIT_KERNEL_FFT_PLAN_H

#include "core/factors.h"
#include "kernel/target.h"

enum { FFT_MAX_STAGES = 8, FFT_LARGEST_PRIME = 13, FFT_MOST_ELEMENTS = 32 };

/* Free of padding, as it is part of a kernel's key. */
typedef struct {
    uint16_t points; /* Complex numbers in a row. */
    uint16_t team;   /* Threads for each row. */
    uint16_t rows;
    uint16_t pitch;  /* Between rows in shared memory, in points. */
    uint8_t banks;   /* Points that shared memory serves at once. */
    bool is_in_turn; /* The real parts cross shared memory first, and then the imaginary ones. */
    uint8_t stage_count;
    uint8_t unused;
    uint8_t radices[FFT_MAX_STAGES];
} FftPlan;

typedef struct {
    int radix;
    int span; /* The length of the transforms that it joins. */
    /* Its results lie in shared memory with `gap` unused points after every `gap_period`. */
    int gap;
    int gap_period;
} FftStage;

static inline bool fft_is_smooth(int64_t points) {
    return is_smooth(points, FFT_LARGEST_PRIME);
}

/* Splits a smooth number into `count` factors of about one size. */
void fft_factorise(int64_t points, int count, int64_t *factors);

/* False if a row does not fit in a group. `is_across`: memory runs from one row to the next, so
 * that a group should take several. That never decides whether a row fits. */
bool fft_plan(const Target *target, int64_t points, size_t real_bytes, bool is_across,
              FftPlan *plan);

/* Whether rows fit, and if `is_across` enough of them to use memory well. */
bool fft_suits(const Target *target, int64_t points, size_t real_bytes, bool is_across);

/* From `stage_count` on, those of a second transform, which takes the radices backwards. */
FftStage fft_stage(const FftPlan *plan, int index);

#endif
