/* The axes, lengths and norm of a transform in any number of dimensions. */
#ifndef PLAIT_OPS_FFT_REQUEST_H
#define PLAIT_OPS_FFT_REQUEST_H

#include "ops/fft/dft.h"

typedef struct {
    int count;
    int axes[PLAIT_MAX_RANK]; /* Not negative. One may come twice. */
    int64_t lengths[PLAIT_MAX_RANK];
    plait_fft_norm norm;
} FftRequest;

/* Fills in the axes alone. */
plait_status request_axes(const Node *x, const plait_axes *axes, FftRequest *request);

/* Checks a caller's arguments, and fills in the defaults of a transform of that `kind`. */
plait_status request_take(FftKind kind, Node *x, const plait_axes *axes,
                          const plait_fft_options *options, FftRequest *request);

/* The factor for a transform of that many `points`, counted over all its axes. */
double norm_scale(plait_fft_norm norm, bool is_inverse, double points);

/* op_dft() along each axis, of `x` cut to the lengths. A real kind applies to the last axis of the
 * request, which must have one, and the other axes are transformed in the same direction. */
Node *op_dft_axes(FftKind kind, Node *x, const FftRequest *request, double scale);

#endif
