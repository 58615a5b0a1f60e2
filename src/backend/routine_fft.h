#ifndef PLAIT_BACKEND_ROUTINE_FFT_H
#define PLAIT_BACKEND_ROUTINE_FFT_H

#include "core/common.h"

/* The real kinds have length / 2 + 1 frequencies. FFT_TO_REAL is an inverse, and ignores the
 * imaginary parts of frequency 0 and of frequency length / 2 of an even length. */
typedef enum { FFT_FORWARD, FFT_INVERSE, FFT_FROM_REAL, FFT_TO_REAL } FftKind;

/* Transforms the middle axis of (outer, length, inner), and multiplies by `scale`. Bindings: the
 * input, which is left as it is, and the result. */
typedef struct {
    FftKind kind;
    plait_dtype dtype; /* Of each real or part: f32 or f64. */
    int64_t outer;
    int64_t length;
    int64_t inner;
    double scale;
    /* Offered to a back end that refuses the above. The scale is 1. For FFT_TO_REAL, the parts that
     * it would ignore are zero, and it may overwrite its input. */
    bool is_bare;
} Fft;

static inline int64_t dft_input_length(FftKind kind, int64_t length) {
    return kind == FFT_TO_REAL ? length / 2 + 1 : length;
}

static inline int64_t dft_output_length(FftKind kind, int64_t length) {
    return kind == FFT_FROM_REAL ? length / 2 + 1 : length;
}

#endif
