/* The part of cuBLASLt that Plait uses, the same in versions 12 and 13. */
#ifndef PLAIT_BACKEND_CUDA_BLAS_API_H
#define PLAIT_BACKEND_CUDA_BLAS_API_H

#include "backend/cuda/api.h"

typedef struct LtHandle LtHandle;
typedef struct LtOperation LtOperation;
typedef struct LtLayout LtLayout;
typedef struct LtPreference LtPreference;

/* cublasLtMatmulHeuristicResult_t. */
typedef struct {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int state;
    float waves;
    int reserved[4];
} LtChoice;

enum {
    LT_OK = 0,
    LT_OUT_OF_MEMORY = 3,
    LT_NOT_SUPPORTED = 15,

    LT_TYPE_F32 = 0,
    LT_TYPE_F64 = 1,
    LT_TYPE_F16 = 2,
    LT_TYPE_BF16 = 14,
    LT_COMPUTE_F32 = 68,
    LT_COMPUTE_F64 = 70,
    LT_COMPUTE_TF32 = 77,

    LT_OPERATION_TRANSPOSE_FIRST = 3, /* int32_t: 0 or 1. */
    LT_OPERATION_TRANSPOSE_SECOND = 4,
    LT_LAYOUT_BATCH_COUNT = 5,       /* int32_t. */
    LT_LAYOUT_BATCH_STRIDE = 6,      /* int64_t. */
    LT_PREFER_WORKSPACE_BYTES = 1,   /* uint64_t. */
    LT_PREFER_REDUCTION_SCHEMES = 3, /* uint32_t. */
    LT_PREFER_FIRST_ALIGNMENT = 5,   /* uint32_t. Those of B, C and D follow. */
    LT_PREFER_IMPLEMENTATIONS = 12,  /* uint64_t. */

    LT_REDUCE_IN_COMPUTE_TYPE = 2,
    LT_INPUTS_BELOW_F32 = 7 << 16, /* Implementations that read f16, bf16 or TF32. */
};

/* clang-format off */
#define LT_FUNCTIONS(X)                                                                            \
    X(cublasLtCreate, "", LtHandle **)                                                             \
    X(cublasLtDestroy, "", LtHandle *)                                                             \
    X(cublasLtMatmulDescCreate, "", LtOperation **, int, int)                                      \
    X(cublasLtMatmulDescDestroy, "", LtOperation *)                                                \
    X(cublasLtMatmulDescSetAttribute, "", LtOperation *, int, const void *, size_t)                \
    X(cublasLtMatrixLayoutCreate, "", LtLayout **, int, uint64_t, uint64_t, int64_t)               \
    X(cublasLtMatrixLayoutDestroy, "", LtLayout *)                                                 \
    X(cublasLtMatrixLayoutSetAttribute, "", LtLayout *, int, const void *, size_t)                 \
    X(cublasLtMatmulPreferenceCreate, "", LtPreference **)                                         \
    X(cublasLtMatmulPreferenceDestroy, "", LtPreference *)                                         \
    X(cublasLtMatmulPreferenceSetAttribute, "", LtPreference *, int, const void *, size_t)         \
    X(cublasLtMatmulAlgoGetHeuristic, "", LtHandle *, LtOperation *, LtLayout *, LtLayout *,       \
      LtLayout *, LtLayout *, LtPreference *, int, LtChoice *, int *)                              \
    X(cublasLtMatmul, "", LtHandle *, LtOperation *, const void *, const void *, LtLayout *,       \
      const void *, LtLayout *, const void *, const void *, LtLayout *, void *, LtLayout *,        \
      const void *, void *, size_t, CudaStream *)
/* clang-format on */

typedef struct {
    LT_FUNCTIONS(CUDA_DECLARE_FUNCTION)
} LtApi;

#endif
