/* The part of the OpenCL 1.2 API that Plait uses, declared here so that building needs no package.
 */
#ifndef PLAIT_BACKEND_OPENCL_API_H
#define PLAIT_BACKEND_OPENCL_API_H

#include "core/common.h"

typedef int32_t ClResult;
typedef struct ClPlatform ClPlatform;
typedef struct ClDevice ClDevice;
typedef struct ClContext ClContext;
typedef struct ClQueue ClQueue;
typedef struct ClBuffer ClBuffer;
typedef struct ClProgram ClProgram;
typedef struct ClKernel ClKernel;
typedef struct ClEvent ClEvent;

/* Each is the specification's constant, with OPENCL_ for CL_. */
enum {
    OPENCL_SUCCESS = 0,
    OPENCL_DEVICE_NOT_AVAILABLE = -2,
    OPENCL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    OPENCL_OUT_OF_RESOURCES = -5,
    OPENCL_OUT_OF_HOST_MEMORY = -6,
    OPENCL_IMAGE_FORMAT_NOT_SUPPORTED = -10,
    OPENCL_BUILD_PROGRAM_FAILURE = -11,
    OPENCL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST = -14,
    OPENCL_INVALID_COMMAND_QUEUE = -36,
    OPENCL_INVALID_BINARY = -42,
    OPENCL_INVALID_KERNEL_NAME = -46,
    OPENCL_INVALID_WORK_GROUP_SIZE = -54,
    OPENCL_INVALID_BUFFER_SIZE = -61,

    OPENCL_PLATFORM_VERSION = 0x0901,

    OPENCL_DEVICE_TYPE = 0x1000,
    OPENCL_DEVICE_VENDOR_ID = 0x1001,
    OPENCL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    OPENCL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
    OPENCL_DEVICE_ADDRESS_BITS = 0x100D,
    OPENCL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    OPENCL_DEVICE_IMAGE2D_MAX_WIDTH = 0x1011,
    OPENCL_DEVICE_IMAGE2D_MAX_HEIGHT = 0x1012,
    OPENCL_DEVICE_IMAGE3D_MAX_WIDTH = 0x1013,
    OPENCL_DEVICE_IMAGE3D_MAX_HEIGHT = 0x1014,
    OPENCL_DEVICE_IMAGE3D_MAX_DEPTH = 0x1015,
    OPENCL_DEVICE_IMAGE_SUPPORT = 0x1016,
    OPENCL_DEVICE_MAX_PARAMETER_SIZE = 0x1017,
    OPENCL_DEVICE_MEM_BASE_ADDR_ALIGN = 0x1019,
    OPENCL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
    OPENCL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    OPENCL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    OPENCL_DEVICE_ENDIAN_LITTLE = 0x1026,
    OPENCL_DEVICE_AVAILABLE = 0x1027,
    OPENCL_DEVICE_COMPILER_AVAILABLE = 0x1028,
    OPENCL_DEVICE_NAME = 0x102B,
    OPENCL_DEVICE_VENDOR = 0x102C,
    OPENCL_DRIVER_VERSION = 0x102D,
    OPENCL_DEVICE_PROFILE = 0x102E,
    OPENCL_DEVICE_EXTENSIONS = 0x1030,
    OPENCL_DEVICE_PLATFORM = 0x1031,
    OPENCL_DEVICE_HOST_UNIFIED_MEMORY = 0x1035,
    OPENCL_DEVICE_OPENCL_C_VERSION = 0x103D,
    OPENCL_DEVICE_SVM_CAPABILITIES = 0x1053,
    OPENCL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV = 0x4000,

    OPENCL_DEVICE_TYPE_CPU = 1 << 1,
    OPENCL_DEVICE_TYPE_GPU = 1 << 2,
    OPENCL_DEVICE_SVM_FINE_GRAIN_BUFFER = 1 << 1,
    OPENCL_FP_INF_NAN = 1 << 1,
    OPENCL_FP_ROUND_TO_NEAREST = 1 << 2,
    OPENCL_FP_FMA = 1 << 5,
    OPENCL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,

    OPENCL_CONTEXT_PLATFORM = 0x1084,
    OPENCL_QUEUE_CONTEXT = 0x1090,
    OPENCL_QUEUE_DEVICE = 0x1091,
    OPENCL_QUEUE_PROPERTIES = 0x1093,
    OPENCL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1 << 0,
    OPENCL_QUEUE_PROFILING_ENABLE = 1 << 1,
    OPENCL_MEM_READ_WRITE = 1 << 0,
    OPENCL_MEM_WRITE_ONLY = 1 << 1,
    OPENCL_MEM_READ_ONLY = 1 << 2,
    OPENCL_MEM_USE_HOST_PTR = 1 << 3,
    OPENCL_MEM_ALLOC_HOST_PTR = 1 << 4,
    OPENCL_MEM_HOST_WRITE_ONLY = 1 << 7,
    OPENCL_MEM_HOST_NO_ACCESS = 1 << 9,
    OPENCL_MEM_SVM_FINE_GRAIN_BUFFER = 1 << 10,
    OPENCL_R = 0x10B0,
    OPENCL_RG = 0x10B2,
    OPENCL_RGBA = 0x10B5,
    OPENCL_UNORM_INT8 = 0x10D2,
    OPENCL_HALF_FLOAT = 0x10DD,
    OPENCL_FLOAT = 0x10DE,
    OPENCL_MEM_OBJECT_BUFFER = 0x10F0,
    OPENCL_MEM_OBJECT_IMAGE2D = 0x10F1,
    OPENCL_MEM_OBJECT_IMAGE3D = 0x10F2,
    OPENCL_MEM_TYPE = 0x1100,
    OPENCL_MEM_FLAGS = 0x1101,
    OPENCL_MEM_SIZE = 0x1102,
    OPENCL_MEM_CONTEXT = 0x1106,
    OPENCL_BUFFER_CREATE_TYPE_REGION = 0x1220,
    OPENCL_MAP_READ = 1 << 0,
    OPENCL_MAP_WRITE = 1 << 1,
    OPENCL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED = 1 << 1,
    OPENCL_PROGRAM_BINARY_SIZES = 0x1165,
    OPENCL_PROGRAM_BINARIES = 0x1166,
    OPENCL_PROGRAM_BUILD_LOG = 0x1183,
    OPENCL_KERNEL_NUM_ARGS = 0x1191,
    OPENCL_KERNEL_ARG_ADDRESS_QUALIFIER = 0x1196,
    OPENCL_KERNEL_ARG_TYPE_NAME = 0x1198,
    OPENCL_KERNEL_ARG_ADDRESS_LOCAL = 0x119C,
    OPENCL_KERNEL_ARG_ADDRESS_PRIVATE = 0x119E,
    OPENCL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
    OPENCL_KERNEL_COMPILE_WORK_GROUP_SIZE = 0x11B1,
    OPENCL_KERNEL_LOCAL_MEM_SIZE = 0x11B2,
    OPENCL_PROFILING_COMMAND_END = 0x1283,
};

#define OPENCL_DEVICE_TYPE_ALL 0xFFFFFFFFU

typedef struct {
    uint32_t order, type;
} ClImageFormat;

/* cl_image_desc. */
typedef struct {
    uint32_t type;
    size_t sizes[3], unused_sizes[3];
    uint32_t unused_counts[2];
    ClBuffer *unused_buffer;
} ClImageShape;

/* The last parameters of a query, and of a queued command. */
#define OPENCL_QUERY uint32_t, size_t, void *, size_t *
#define OPENCL_EVENTS uint32_t, ClEvent *const *, ClEvent **

/* X(result, name, parameters). */
/* clang-format off */
#define OPENCL_FUNCTIONS(X)                                                                        \
    X(ClResult, clGetPlatformIDs, uint32_t, ClPlatform **, uint32_t *)                             \
    X(ClResult, clGetPlatformInfo, ClPlatform *, OPENCL_QUERY)                                     \
    X(ClResult, clGetDeviceIDs, ClPlatform *, uint64_t, uint32_t, ClDevice **, uint32_t *)         \
    X(ClResult, clGetDeviceInfo, ClDevice *, OPENCL_QUERY)                                         \
    X(ClContext *, clCreateContext, const intptr_t *, uint32_t, ClDevice *const *,                 \
      void (*)(const char *, const void *, size_t, void *), void *, ClResult *)                    \
    X(ClQueue *, clCreateCommandQueue, ClContext *, ClDevice *, uint64_t, ClResult *)              \
    X(ClResult, clGetCommandQueueInfo, ClQueue *, OPENCL_QUERY)                                    \
    X(ClResult, clRetainCommandQueue, ClQueue *)                                                   \
    X(ClResult, clReleaseCommandQueue, ClQueue *)                                                  \
    X(ClResult, clFlush, ClQueue *)                                                                \
    X(ClResult, clFinish, ClQueue *)                                                               \
    X(ClBuffer *, clCreateBuffer, ClContext *, uint64_t, size_t, void *, ClResult *)               \
    X(ClBuffer *, clCreateSubBuffer, ClBuffer *, uint64_t, uint32_t, const void *, ClResult *)     \
    X(ClBuffer *, clCreateImage, ClContext *, uint64_t, const ClImageFormat *,                     \
      const ClImageShape *, void *, ClResult *)                                                    \
    X(ClResult, clGetMemObjectInfo, ClBuffer *, OPENCL_QUERY)                                      \
    X(ClResult, clRetainMemObject, ClBuffer *)                                                     \
    X(ClResult, clReleaseMemObject, ClBuffer *)                                                    \
    X(ClProgram *, clCreateProgramWithSource, ClContext *, uint32_t, const char **,                \
      const size_t *, ClResult *)                                                                  \
    X(ClProgram *, clCreateProgramWithBinary, ClContext *, uint32_t, ClDevice *const *,            \
      const size_t *, const unsigned char **, ClResult *, ClResult *)                              \
    X(ClResult, clBuildProgram, ClProgram *, uint32_t, ClDevice *const *, const char *,            \
      void (*)(ClProgram *, void *), void *)                                                       \
    X(ClResult, clGetProgramInfo, ClProgram *, OPENCL_QUERY)                                       \
    X(ClResult, clGetProgramBuildInfo, ClProgram *, ClDevice *, OPENCL_QUERY)                      \
    X(ClResult, clReleaseProgram, ClProgram *)                                                     \
    X(ClKernel *, clCreateKernel, ClProgram *, const char *, ClResult *)                           \
    X(ClResult, clGetKernelInfo, ClKernel *, OPENCL_QUERY)                                         \
    X(ClResult, clGetKernelArgInfo, ClKernel *, uint32_t, OPENCL_QUERY)                            \
    X(ClResult, clGetKernelWorkGroupInfo, ClKernel *, ClDevice *, OPENCL_QUERY)                    \
    X(ClResult, clSetKernelArg, ClKernel *, uint32_t, size_t, const void *)                        \
    X(ClResult, clReleaseKernel, ClKernel *)                                                       \
    X(ClResult, clWaitForEvents, uint32_t, ClEvent *const *)                                       \
    X(ClResult, clGetEventProfilingInfo, ClEvent *, OPENCL_QUERY)                                  \
    X(ClResult, clReleaseEvent, ClEvent *)                                                         \
    X(ClResult, clEnqueueNDRangeKernel, ClQueue *, ClKernel *, uint32_t, const size_t *,           \
      const size_t *, const size_t *, OPENCL_EVENTS)                                               \
    X(ClResult, clEnqueueReadBuffer, ClQueue *, ClBuffer *, uint32_t, size_t, size_t, void *,      \
      OPENCL_EVENTS)                                                                               \
    X(ClResult, clEnqueueWriteBuffer, ClQueue *, ClBuffer *, uint32_t, size_t, size_t,             \
      const void *, OPENCL_EVENTS)                                                                 \
    X(ClResult, clEnqueueCopyBuffer, ClQueue *, ClBuffer *, ClBuffer *, size_t, size_t, size_t,    \
      OPENCL_EVENTS)                                                                               \
    X(ClResult, clEnqueueCopyBufferToImage, ClQueue *, ClBuffer *, ClBuffer *, size_t,             \
      const size_t *, const size_t *, OPENCL_EVENTS)                                               \
    X(ClResult, clEnqueueFillBuffer, ClQueue *, ClBuffer *, const void *, size_t, size_t, size_t,  \
      OPENCL_EVENTS)                                                                               \
    X(void *, clEnqueueMapBuffer, ClQueue *, ClBuffer *, uint32_t, uint64_t, size_t, size_t,       \
      OPENCL_EVENTS, ClResult *)                                                                   \
    X(ClResult, clEnqueueUnmapMemObject, ClQueue *, ClBuffer *, void *, OPENCL_EVENTS)             \
    X(ClResult, clEnqueueMigrateMemObjects, ClQueue *, uint32_t, ClBuffer *const *, uint64_t,      \
      OPENCL_EVENTS)                                                                               \
    X(ClResult, clEnqueueMarkerWithWaitList, ClQueue *, OPENCL_EVENTS)
/* clang-format on */

#define OPENCL_DECLARE_FUNCTION(Result, name, ...) Result (*(name))(__VA_ARGS__);

typedef struct {
    OPENCL_FUNCTIONS(OPENCL_DECLARE_FUNCTION)
    /* From OpenCL 2.0, so they may be NULL. */
    void *(*clSVMAlloc)(ClContext *, uint64_t, size_t, uint32_t);
    void (*clSVMFree)(ClContext *, void *);
    bool is_loaded;
} OpenclApi;

/* Filled by opencl_api_load(), and constant from then on. */
extern OpenclApi opencl_api;

/* Loads the OpenCL library. If it cannot, says why in `reason`. */
bool opencl_api_load(char *reason, size_t reason_size);

/* PLAIT_OK, or a recorded error that names `function`. */
plait_status opencl_check(ClResult result, const char *function);

#define OPENCL_CALL(function, ...) opencl_check(opencl_api.function(__VA_ARGS__), #function)

#endif
