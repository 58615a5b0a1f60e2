#ifndef PLAIT_BACKEND_ROUTINE_CONVOLUTION_H
#define PLAIT_BACKEND_ROUTINE_CONVOLUTION_H

#include "core/convolution.h"

/* Binds the two tensors that are not `wanted`, and then that one. All have `dtype`, a real float.
 * Sums are in f32 or wider, and in an order that depends only on these fields. */
typedef struct {
    Convolution sizes;
    ConvolutionTensor wanted;
    plait_dtype dtype;
    bool allows_tf32;
} ConvolutionRoutine;

#endif
