/* The parts of cuSOLVER 11 and 12, and of cuBLAS 12 and 13, that Plait uses. A routine with four
 * precisions is declared once, with untyped arrays. */
#ifndef PLAIT_BACKEND_CUDA_SOLVER_API_H
#define PLAIT_BACKEND_CUDA_SOLVER_API_H

#include "backend/cuda/api.h"

typedef struct DnHandle DnHandle;
typedef struct DnParams DnParams;
typedef struct BlasHandle BlasHandle;

enum {
    SOLVER_OK = 0,
    DN_OUT_OF_MEMORY = 2,
    DN_INVALID_VALUE = 3,
    BLAS_OUT_OF_MEMORY = 3,

    BLAS_LOWER = 0,
    BLAS_UPPER = 1,
    BLAS_LEFT = 0,
    BLAS_AS_IS = 0,
    BLAS_OWN_DIAGONAL = 0,
    DN_NO_VECTORS = 0,
    DN_VECTORS = 1,

    DN_TYPE_F32 = 0,
    DN_TYPE_F64 = 1,
    DN_TYPE_COMPLEX64 = 4,
    DN_TYPE_COMPLEX128 = 5,
};

/* clang-format off */
#define DN_FUNCTIONS(X)                                                                            \
    X(cusolverDnCreate, "", DnHandle **)                                                           \
    X(cusolverDnDestroy, "", DnHandle *)                                                           \
    X(cusolverDnSetStream, "", DnHandle *, CudaStream *)                                           \
    X(cusolverDnCreateParams, "", DnParams **)                                                     \
    X(cusolverDnDestroyParams, "", DnParams *)

/* Since cuSOLVER 11.7.1. */
#define DN_NEWER_FUNCTIONS(X)                                                                      \
    X(cusolverDnXsyevBatched_bufferSize, "", DnHandle *, DnParams *, int, int, int64_t, int,       \
      const void *, int64_t, int, const void *, int, size_t *, size_t *, int64_t)                  \
    X(cusolverDnXsyevBatched, "", DnHandle *, DnParams *, int, int, int64_t, int, void *, int64_t, \
      int, void *, int, void *, size_t, void *, size_t, void *, int64_t)                           \
    X(cusolverDnXgeev_bufferSize, "", DnHandle *, DnParams *, int, int, int64_t, int,              \
      const void *, int64_t, int, const void *, int, const void *, int64_t, int, const void *,     \
      int64_t, int, size_t *, size_t *)                                                            \
    X(cusolverDnXgeev, "", DnHandle *, DnParams *, int, int, int64_t, int, void *, int64_t, int,   \
      void *, int, void *, int64_t, int, void *, int64_t, int, void *, size_t, void *, size_t,     \
      void *)

#define BLAS_FUNCTIONS(X)                                                                          \
    X(cublasCreate, "_v2", BlasHandle **)                                                          \
    X(cublasDestroy, "_v2", BlasHandle *)                                                          \
    X(cublasSetStream, "_v2", BlasHandle *, CudaStream *)

/* X(name, name of the complex routine or "" for the same, parameters). The symbol is "cusolverDn"
 * or "cublas", then S, D, C or Z, then the name. */
#define DN_ROUTINES(X)                                                                             \
    X(getrf_bufferSize, "", DnHandle *, int, int, void *, int, int *)                              \
    X(getrf, "", DnHandle *, int, int, void *, int, void *, void *, void *)                        \
    X(getrs, "", DnHandle *, int, int, int, void *, int, void *, void *, int, void *)              \
    X(potrf_bufferSize, "", DnHandle *, int, int, void *, int, int *)                              \
    X(potrf, "", DnHandle *, int, int, void *, int, void *, int, void *)                           \
    X(potrfBatched, "", DnHandle *, int, int, void *, int, void *, int)                            \
    X(geqrf_bufferSize, "", DnHandle *, int, int, void *, int, int *)                              \
    X(geqrf, "", DnHandle *, int, int, void *, int, void *, void *, int, void *)                   \
    X(orgqr_bufferSize, "ungqr_bufferSize", DnHandle *, int, int, int, void *, int, void *, int *) \
    X(orgqr, "ungqr", DnHandle *, int, int, int, void *, int, void *, void *, int, void *)         \
    X(gesvd_bufferSize, "", DnHandle *, int, int, int *)                                           \
    X(gesvd, "", DnHandle *, signed char, signed char, int, int, void *, int, void *, void *, int, \
      void *, int, void *, int, void *, void *)                                                    \
    X(syevd_bufferSize, "heevd_bufferSize", DnHandle *, int, int, int, void *, int, void *, int *) \
    X(syevd, "heevd", DnHandle *, int, int, int, void *, int, void *, void *, int, void *)

#define BLAS_ROUTINES(X)                                                                           \
    X(getrfBatched, "", BlasHandle *, int, void *, int, void *, void *, int)                       \
    X(getrsBatched, "", BlasHandle *, int, int, int, void *, int, void *, void *, int, int *, int) \
    X(trsm_v2, "", BlasHandle *, int, int, int, int, int, int, const void *, void *, int, void *,  \
      int)                                                                                         \
    X(trsmBatched, "", BlasHandle *, int, int, int, int, int, int, const void *, void *, int,      \
      void *, int, int)
/* clang-format on */

typedef struct {
    DN_ROUTINES(CUDA_DECLARE_FUNCTION)
    BLAS_ROUTINES(CUDA_DECLARE_FUNCTION)
} SolverRoutines;

typedef struct {
    DN_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    DN_NEWER_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    BLAS_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    bool has_newer_functions;
    SolverRoutines by_precision[4];
} SolverApi;

/* Loads both libraries when first called. NULL if either is absent. */
const SolverApi *cuda_solver_api(void);

#endif
