/* The FFT's inner loops, which are built for each dtype and instruction set. */
#ifndef PLAIT_BACKEND_CPU_FFT_LOOPS_H
#define PLAIT_BACKEND_CPU_FFT_LOOPS_H

#include "backend/cpu/fft/plan.h"

/* Transforms the middle axis of (outer, length, inner), a block to a task. The lanes lie along
 * `inner`, or if that is 1 along `outer`. A complex transform may be in place. */
typedef struct {
    const BlockPlan *plan;
    const void *from;
    void *to;
    int64_t outer, inner;
    double scale;
    /* If set, these are its columns, which are twisted and stored as (inner, length). */
    const Split *split;
    char *scratch; /* sweep_bytes() for each thread, this far apart. */
    int64_t scratch_stride;
} Sweep;

/* Blocks hold one more point than the core, for the highest frequency of a real transform. */
static inline int64_t sweep_bytes(const Core *core, int vector_bytes) {
    int blocks = core->chirp || core->kind == FFT_TO_REAL ? 2 : 1;
    return round_up(blocks * (core->padded + 1) * 2 * vector_bytes, CACHE_LINE);
}

/* A pass over one sequence of a RowPlan, STEP_POINTS of its `count` points to a task. */
typedef struct {
    const RowPlan *plan;
    const void *from;
    void *to;
    int64_t count;
    const void *factors;
    int64_t factor_count;
} RowStep;

enum { STEP_POINTS = 1024 };

typedef struct {
    Share sweep;
    /* These take a RowStep. */
    Share multiply; /* By the factors, giving zeros past their end. It may be in place. */
    Share tangle;   /* Of a halved core, for points / 2 + 1 pairs. Forward, it is in place. */
    Share widen;    /* The input of an odd real transform, to `length` complex points. */
    Share narrow;   /* Its output, from them. */
} FftLoops;

extern const FftLoops FFT_F32_BASELINE, FFT_F64_BASELINE;
extern const FftLoops FFT_F32_AVX2, FFT_F64_AVX2;
extern const FftLoops FFT_F32_AVX512, FFT_F64_AVX512;

#endif
