/* The part of cuDNN 9's graph API that Plait uses. Everything in it is a descriptor, which is given
 * attributes and then finalised. */
#ifndef PLAIT_BACKEND_CUDA_DNN_API_H
#define PLAIT_BACKEND_CUDA_DNN_API_H

#include "backend/cuda/api.h"

typedef struct DnnHandle DnnHandle;
typedef struct DnnDescriptor DnnDescriptor;

enum { DNN_OK = 0, DNN_MAJOR = 9, DNN_MOST_AXES = 8 };

typedef enum {
    DNN_F32 = 0,
    DNN_F64 = 1,
    DNN_F16 = 2,
    DNN_I32 = 4,
    DNN_BF16 = 9,
    DNN_BOOL = 11,
} DnnDtype;

typedef enum {
    DNN_POINTWISE = 0,
    DNN_CONVOLUTION = 1,
    DNN_ENGINE = 2,
    DNN_CONFIGURATION = 3,
    DNN_HEURISTIC = 4,
    DNN_PLAN = 5,
    DNN_CONVOLUTION_FORWARD_OPERATION = 10,
    DNN_CONVOLUTION_FILTER_OPERATION = 11,
    DNN_CONVOLUTION_DATA_OPERATION = 12,
    DNN_POINTWISE_OPERATION = 13,
    DNN_GRAPH = 15,
    DNN_PACK = 16,
    DNN_TENSOR = 17,
    DNN_MATMUL = 18,
    DNN_MATMUL_OPERATION = 19,
    DNN_REDUCTION = 21,
    DNN_REDUCTION_OPERATION = 22,
    DNN_RESHAPE_OPERATION = 31,
} DnnKind;

/* The types of attributes. Enumerations are ints, and a flag is one byte. */
typedef enum {
    DNN_AS_HANDLE = 0,
    DNN_AS_DTYPE = 1,
    DNN_AS_FLAG = 2,
    DNN_AS_I64 = 3,
    DNN_AS_F32 = 4,
    DNN_AS_POINTER = 6,
    DNN_AS_CONVOLUTION_MODE = 7,
    DNN_AS_HEURISTIC_MODE = 8,
    DNN_AS_NOTE = 11,
    DNN_AS_POINTWISE_MODE = 14,
    DNN_AS_DESCRIPTOR = 15,
    DNN_AS_REDUCTION_MODE = 18,
} DnnType;

/* The names of attributes. */
enum {
    DNN_POINTWISE_MODE = 0,
    DNN_POINTWISE_DTYPE = 1,
    DNN_POINTWISE_AXIS = 9,
    DNN_CONVOLUTION_DTYPE = 100,
    DNN_CONVOLUTION_MODE = 101,
    DNN_CONVOLUTION_DILATIONS = 102,
    DNN_CONVOLUTION_STRIDES = 103,
    DNN_CONVOLUTION_PADDINGS_AFTER = 104,
    DNN_CONVOLUTION_PADDINGS_BEFORE = 105,
    DNN_CONVOLUTION_RANK = 106,
    DNN_HEURISTIC_MODE = 200,
    DNN_HEURISTIC_GRAPH = 201,
    DNN_HEURISTIC_RESULTS = 202,
    DNN_CONFIGURATION_ENGINE = 300,
    DNN_PLAN_HANDLE = 400,
    DNN_PLAN_CONFIGURATION = 401,
    DNN_PLAN_WORKSPACE_BYTES = 402,
    DNN_POINTWISE_HOW = 750,
    DNN_POINTWISE_X = 751,
    DNN_POINTWISE_B = 752,
    DNN_POINTWISE_Y = 753,
    DNN_POINTWISE_CONDITION = 758,
    DNN_GRAPH_HANDLE = 800,
    DNN_GRAPH_OPERATIONS = 801,
    DNN_TENSOR_ALIGNMENT = 900,
    DNN_TENSOR_DTYPE = 901,
    DNN_TENSOR_DIMS = 902,
    DNN_TENSOR_STRIDES = 903,
    DNN_TENSOR_ID = 906,
    DNN_TENSOR_IS_VIRTUAL = 907,
    DNN_TENSOR_IS_ON_HOST = 908,
    DNN_PACK_IDS = 1000,
    DNN_PACK_POINTERS = 1001,
    DNN_PACK_WORKSPACE = 1003,
    DNN_ENGINE_NOTES = 1303,
    DNN_MATMUL_DTYPE = 1500,
    DNN_MATMUL_A = 1520,
    DNN_MATMUL_B = 1521,
    DNN_MATMUL_C = 1522,
    DNN_MATMUL_HOW = 1523,
    DNN_REDUCTION_MODE = 1600,
    DNN_REDUCTION_DTYPE = 1601,
    DNN_REDUCTION_X = 1610,
    DNN_REDUCTION_Y = 1611,
    DNN_REDUCTION_HOW = 1612,
    DNN_RESHAPE_X = 2200,
    DNN_RESHAPE_Y = 2201,
};

typedef enum {
    DNN_ADD = 0,
    DNN_MUL = 1,
    DNN_DIV = 6,
    DNN_SUB = 9,
    DNN_EXP = 13,
    DNN_LOG = 15,
    DNN_IDENTITY = 21,
    DNN_AT_LEAST = 303,
    DNN_INDEX = 501,
    DNN_SELECT = 601,
} DnnPointwise;

typedef enum { DNN_REDUCE_ADD = 0, DNN_REDUCE_MAX = 3 } DnnReduction;

enum { DNN_CROSS_CORRELATION = 1 };

enum { DNN_HEURISTIC_FALLBACK = 2, DNN_HEURISTIC_FAST = 3 };

/* What an engine admits about its arithmetic. */
typedef enum {
    DNN_NOTE_NARROWS_INPUTS = 1,
    DNN_NOTE_NARROW_SUMS = 2,
    DNN_NOTE_FFT = 3,
    DNN_NOTE_UNREPEATABLE = 4,
    DNN_NOTE_WINOGRAD = 5,
    DNN_NOTE_COUNT = 10,
} DnnNote;

/* clang-format off */
#define DNN_FUNCTIONS(X)                                                                           \
    X(cudnnCreate, "", DnnHandle **)                                                               \
    X(cudnnDestroy, "", DnnHandle *)                                                               \
    X(cudnnSetStream, "", DnnHandle *, CudaStream *)                                               \
    X(cudnnBackendCreateDescriptor, "", int, DnnDescriptor **)                                     \
    X(cudnnBackendDestroyDescriptor, "", DnnDescriptor *)                                          \
    X(cudnnBackendSetAttribute, "", DnnDescriptor *, int, int, int64_t, const void *)              \
    X(cudnnBackendGetAttribute, "", DnnDescriptor *, int, int, int64_t, int64_t *, void *)         \
    X(cudnnBackendFinalize, "", DnnDescriptor *)                                                   \
    X(cudnnBackendExecute, "", DnnHandle *, DnnDescriptor *, DnnDescriptor *)
/* clang-format on */

typedef struct {
    DNN_FUNCTIONS(CUDA_DECLARE_FUNCTION)
    size_t (*cudnnGetVersion)(void);       /* 10000 * major + 100 * minor + patch. */
    size_t (*cudnnGetCudartVersion)(void); /* 1000 * major + 10 * minor, of its toolkit. */
} DnnApi;

#endif
