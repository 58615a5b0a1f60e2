/* The one primitive under every Fourier transform.
 *
 * `x` is complex, or f32 or f64 for FFT_FROM_REAL. `axis` is not negative. Along it `x` has at most
 * dft_input_length() elements, and the rest count as zeros, so that padding can fuse. The result
 * has dft_output_length() there, has the precision of `x`, and is multiplied by `scale`. No kind
 * divides by `length` of itself. */
#ifndef PLAIT_OPS_FFT_DFT_H
#define PLAIT_OPS_FFT_DFT_H

#include "backend/routine_fft.h"
#include "ops/ops.h"

/* Differentiable to any order. `x` may be empty. */
Node *op_dft(FftKind kind, Node *x, int axis, int64_t length, double scale);

/* What op_dft() turns to where the back end has no routine for it: the kernel language's FFT. `x`
 * is not NULL or empty, and `length` is 2 or more. The result is constant to differentiation. */
Node *op_dft_template(FftKind kind, Node *x, int axis, int64_t length, double scale);

#endif
