/* The part of cuFFT that Plait uses, the same in versions 11 and 12. A plan is an int. */
#ifndef PLAIT_BACKEND_CUDA_FFT_API_H
#define PLAIT_BACKEND_CUDA_FFT_API_H

#include "backend/cuda/api.h"

enum {
    CUFFT_OK = 0,
    CUFFT_OUT_OF_MEMORY = 2,

    CUFFT_TYPE_COMPLEX = 0x29,
    CUFFT_TYPE_FROM_REAL = 0x2A,
    CUFFT_TYPE_TO_REAL = 0x2C,
    CUFFT_TYPE_DOUBLE = 0x40, /* Added to those. */

    CUFFT_SIGN_FORWARD = -1,
    CUFFT_SIGN_INVERSE = 1,
};

/* clang-format off */
#define CUFFT_FUNCTIONS(X)                                                                         \
    X(cufftCreate, "", int *)                                                                      \
    X(cufftDestroy, "", int)                                                                       \
    X(cufftMakePlanMany64, "", int, int, long long *, long long *, long long, long long,           \
      long long *, long long, long long, int, long long, size_t *)                                 \
    X(cufftSetAutoAllocation, "", int, int)                                                        \
    X(cufftSetWorkArea, "", int, void *)                                                           \
    X(cufftSetStream, "", int, CudaStream *)                                                       \
    X(cufftXtExec, "", int, void *, void *, int)
/* clang-format on */

typedef struct {
    CUFFT_FUNCTIONS(CUDA_DECLARE_FUNCTION)
} CufftApi;

#endif
