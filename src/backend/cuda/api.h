/* The part of the CUDA driver API that Plait uses, declared here so that building needs no toolkit.
 * Every symbol is in drivers for CUDA 12.0 and later. */
#ifndef PLAIT_BACKEND_CUDA_API_H
#define PLAIT_BACKEND_CUDA_API_H

#include "core/common.h"

typedef int CudaResult;
typedef char *CudaAddress; /* In device memory. Passed like the driver's 64-bit integer. */
typedef struct CudaContext CudaContext;
typedef struct CudaStream CudaStream;
typedef struct CudaEvent CudaEvent;
typedef struct CudaModule CudaModule;
typedef struct CudaFunction CudaFunction;
typedef struct CudaGraph CudaGraph;
typedef struct CudaNode CudaNode;
typedef struct CudaGraphExec CudaGraphExec;
typedef struct CudaArray CudaArray;

enum {
    CUDA_OK = 0,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NO_DEVICE = 100,
    CUDA_NOT_FOUND = 500,

    CUDA_ATTRIBUTE_INTEGRATED = 18,
    CUDA_ATTRIBUTE_CAPABILITY_MAJOR = 75,
    CUDA_ATTRIBUTE_CAPABILITY_MINOR = 76,

    CUDA_FUNCTION_MAX_GROUP_SIZE = 0,

    CUDA_POINTER_MEMORY_TYPE = 2,
    CUDA_POINTER_DEVICE_ADDRESS = 3,
    CUDA_POINTER_RANGE_START = 11,
    CUDA_POINTER_RANGE_SIZE = 12,
    CUDA_MEMORY_TYPE_HOST = 1,
    CUDA_MEMORY_TYPE_ARRAY = 3,
    CUDA_MEMORY_TYPE_UNIFIED = 4,
    CUDA_HOST_PORTABLE = 1,
    CUDA_HOST_MAPPED = 2,

    CUDA_STREAM_NON_BLOCKING = 1,
    CUDA_STREAM_PER_THREAD = 2, /* A handle. */
    CUDA_EVENT_WITH_TIMING = 0,
    CUDA_EVENT_WITHOUT_TIMING = 2,
    CUDA_CAPTURE_RELAXED = 2,

    CUDA_FORMAT_U8 = 0x01,
    CUDA_FORMAT_F16 = 0x10,
    CUDA_FORMAT_F32 = 0x20,
    CUDA_ADDRESS_WRAP = 0,
    CUDA_ADDRESS_CLAMP = 1,
    CUDA_NORMALIZED_COORDINATES = 2,

    CUDA_OLDEST_MAJOR = 12,
    /* The newest toolkit to look for when no driver says which it can run. */
    CUDA_NEWEST_MAJOR = 15,
};

/* CUDA_KERNEL_NODE_PARAMS_v2. */
typedef struct {
    CudaFunction *function;
    unsigned groups[3];
    unsigned group_size[3];
    unsigned dynamic_shared_bytes;
    void **arguments;
    void **extra;
    void *kernel;
    CudaContext *context;
} CudaKernelNode;

/* CUDA_ARRAY3D_DESCRIPTOR. */
typedef struct {
    size_t sizes[3]; /* 0 where there is no axis. */
    int format;
    unsigned channels, flags;
} CudaArrayShape;

/* CUDA_RESOURCE_DESC, for an array. */
typedef struct {
    int type;
    union {
        CudaArray *array;
        int reserved[32];
    };
    unsigned flags;
} CudaResource;

/* CUDA_TEXTURE_DESC. */
typedef struct {
    int address_modes[3];
    int is_linear;
    unsigned flags;
    int unused[21];
} CudaSampling;

/* CUDA_MEMCPY3D. */
typedef struct {
    struct {
        size_t start[3], level;
        int memory_type;
        void *host;
        CudaAddress address;
        CudaArray *array;
        void *reserved;
        size_t row_bytes, rows;
    } from, to;
    size_t sizes[3]; /* The first is in bytes. */
} CudaBoxCopy;

/* X(name, suffix of the exported symbol, parameters). Each returns a CudaResult. */
/* clang-format off */
#define CUDA_FUNCTIONS(X)                                                                          \
    X(cuInit, "", unsigned)                                                                        \
    X(cuDriverGetVersion, "", int *)                                                               \
    X(cuGetErrorString, "", CudaResult, const char **)                                             \
    X(cuDeviceGetCount, "", int *)                                                                 \
    X(cuDeviceGet, "", int *, int)                                                                 \
    X(cuDeviceGetName, "", char *, int, int)                                                       \
    X(cuDeviceGetAttribute, "", int *, int, int)                                                   \
    X(cuDeviceTotalMem, "_v2", size_t *, int)                                                      \
    X(cuDevicePrimaryCtxRetain, "", CudaContext **, int)                                           \
    X(cuCtxPushCurrent, "_v2", CudaContext *)                                                      \
    X(cuCtxPopCurrent, "_v2", CudaContext **)                                                      \
    X(cuCtxGetDevice, "", int *)                                                                   \
    X(cuStreamGetCtx, "", CudaStream *, CudaContext **)                                            \
    X(cuStreamCreate, "", CudaStream **, unsigned)                                                 \
    X(cuStreamDestroy, "_v2", CudaStream *)                                                        \
    X(cuStreamSynchronize, "", CudaStream *)                                                       \
    X(cuStreamBeginCapture, "_v2", CudaStream *, int)                                              \
    X(cuStreamEndCapture, "", CudaStream *, CudaGraph **)                                          \
    X(cuEventCreate, "", CudaEvent **, unsigned)                                                   \
    X(cuEventDestroy, "_v2", CudaEvent *)                                                          \
    X(cuEventRecord, "", CudaEvent *, CudaStream *)                                                \
    X(cuEventSynchronize, "", CudaEvent *)                                                         \
    X(cuEventElapsedTime, "", float *, CudaEvent *, CudaEvent *)                                   \
    X(cuMemAlloc, "_v2", CudaAddress *, size_t)                                                    \
    X(cuMemFree, "_v2", CudaAddress)                                                               \
    X(cuMemGetInfo, "_v2", size_t *, size_t *)                                                     \
    X(cuMemHostAlloc, "", void **, size_t, unsigned)                                               \
    X(cuMemHostGetDevicePointer, "_v2", CudaAddress *, void *, unsigned)                           \
    X(cuPointerGetAttributes, "", unsigned, int *, void **, const char *)                          \
    X(cuMemFreeHost, "", void *)                                                                   \
    X(cuMemcpyHtoDAsync, "_v2", CudaAddress, const void *, size_t, CudaStream *)                   \
    X(cuMemcpyAsync, "", char *, const char *, size_t, CudaStream *)                               \
    X(cuMemsetD32Async, "", CudaAddress, unsigned, size_t, CudaStream *)                           \
    X(cuMemcpy3DAsync, "_v2", const CudaBoxCopy *, CudaStream *)                                   \
    X(cuArray3DCreate, "_v2", CudaArray **, const CudaArrayShape *)                                \
    X(cuArrayDestroy, "", CudaArray *)                                                             \
    X(cuTexObjectCreate, "", uint64_t *, const CudaResource *, const CudaSampling *, const void *) \
    X(cuTexObjectDestroy, "", uint64_t)                                                            \
    X(cuModuleLoadData, "", CudaModule **, const void *)                                           \
    X(cuModuleGetFunction, "", CudaFunction **, CudaModule *, const char *)                        \
    X(cuFuncGetAttribute, "", int *, int, CudaFunction *)                                          \
    X(cuModuleUnload, "", CudaModule *)                                                            \
    X(cuLaunchKernel, "", CudaFunction *, unsigned, unsigned, unsigned, unsigned, unsigned,        \
      unsigned, unsigned, CudaStream *, void **, void **)                                          \
    X(cuGraphCreate, "", CudaGraph **, unsigned)                                                   \
    X(cuGraphDestroy, "", CudaGraph *)                                                             \
    X(cuGraphAddKernelNode, "_v2", CudaNode **, CudaGraph *, CudaNode *const *, size_t,            \
      const CudaKernelNode *)                                                                      \
    X(cuGraphAddChildGraphNode, "", CudaNode **, CudaGraph *, CudaNode *const *, size_t,           \
      CudaGraph *)                                                                                 \
    X(cuGraphInstantiateWithFlags, "", CudaGraphExec **, CudaGraph *, unsigned long long)          \
    X(cuGraphExecKernelNodeSetParams, "_v2", CudaGraphExec *, CudaNode *, const CudaKernelNode *)  \
    X(cuGraphExecChildGraphNodeSetParams, "", CudaGraphExec *, CudaNode *, CudaGraph *)            \
    X(cuGraphExecDestroy, "", CudaGraphExec *)                                                     \
    X(cuGraphLaunch, "", CudaGraphExec *, CudaStream *)
/* clang-format on */

/* Over such a list, these make a struct of function pointers and the table that fills it. */
#define CUDA_DECLARE_FUNCTION(name, suffix, ...) int (*(name))(__VA_ARGS__);
#define CUDA_SYMBOL(api, name, suffix) {#name suffix, (void *)&(api).name},

typedef struct {
    const char *name;
    void *slot;
} CudaSymbol;

typedef struct {
    CUDA_FUNCTIONS(CUDA_DECLARE_FUNCTION)
} CudaApi;

/* Filled by cuda_api_load(), and constant from then on. */
extern CudaApi cuda_api;

/* Loads the driver. If it cannot, says why in `reason`. */
bool cuda_api_load(char *reason, size_t reason_size);

/* Loads version `major` of a toolkit library such as "nvrtc", from the loader's path or from where
 * toolkits are installed. NULL if there is none. */
void *cuda_toolkit_library(const char *name, int major);

/* NVRTC opens this library by its bare name at its first compile. Not every version looks beside
 * itself, but all find one that is loaded already. */
void cuda_load_nvrtc_builtins(int major, int minor);

/* Fills the symbols' slots, and gives the name of the first that is missing, or NULL. */
const char *cuda_find_symbols(void *library, const CudaSymbol *symbols, size_t count);

const char *cuda_result_text(CudaResult result);

/* PLAIT_OK, or a recorded error that names `function`. */
plait_status cuda_check(CudaResult result, const char *function);

#define CUDA_CALL(function, ...) cuda_check(cuda_api.function(__VA_ARGS__), #function)

#endif
