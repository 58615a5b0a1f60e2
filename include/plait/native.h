/* Working beside code that uses a GPU API directly: its kernels, buffers and queues.
 *
 * API objects are passed as plain pointers and integers, so this needs no API's header. */
#ifndef PLAIT_NATIVE_H
#define PLAIT_NATIVE_H

#include <plait/device.h>
#include <plait/kernel.h>

/** Each runs only on its own back end. */
typedef enum plait_language {
    PLAIT_LANGUAGE_CUDA = 1,
    PLAIT_LANGUAGE_OPENCL = 2,
    PLAIT_LANGUAGE_WGSL = 3,
    PLAIT_LANGUAGE_SPIRV = 4 /**< For Vulkan. It must be valid: drivers do not check. */
} plait_language;

/** A kernel in an API's own language. Set `size` to the struct's sizeof. */
typedef struct plait_native_source {
    size_t size;
    plait_language language;
    const void *code;
    size_t code_bytes; /**< May be 0 for text that ends in a zero byte. */
    const char *entry; /**< The entry point's name. In CUDA it is extern "C". */
    /** Its arguments, declared in the kernel language, such as "const buffer f32 x; buffer f32 y;
     *  param u32 n;". A `param` has 32 or 64 bits.
     *
     *  CUDA and OpenCL get them in that order, as pointers and scalars. WGSL and SPIR-V get the n
     *  buffers as storage buffers at bindings 0 to n - 1 of group or set 0, and the params, if
     *  there are any, as one uniform struct at binding n. A `const buffer` is read-only. */
    const char *signature;
    /** Threads of a group, for CUDA and OpenCL; 0 counts as 1. The others declare their own. */
    uint32_t group_size[3];
} plait_native_source;

/** A kernel for plait_launch(), whose indices are not checked. Copies `source`. The driver compiles
 *  it at its first launch, which fails with PLAIT_ERROR_KERNEL and the driver's log if it cannot.
 *  `options` may be NULL, and its constants apply to the signature. The caller owns the handle. */
PLAIT_API plait_kernel plait_kernel_create_native(const plait_native_source *source,
                                                  const plait_kernel_options *options);

/** The API objects behind a device. Those that an API lacks are NULL. */
typedef struct plait_native_queue {
    size_t size;
    void *instance;        /**< VkInstance, WGPUInstance. */
    void *adapter;         /**< VkPhysicalDevice, cl_device_id, WGPUAdapter. */
    void *context;         /**< CUcontext, VkDevice, cl_context, WGPUDevice. */
    void *queue;           /**< CUstream, VkQueue, an in-order cl_command_queue, WGPUQueue. */
    uint32_t queue_family; /**< Vulkan only. */
} plait_native_queue;

/** Submits what is queued, and lends the device's objects for as long as it lives. Work that you
 *  put on the queue runs after Plait's earlier work and before its later work. On Vulkan, begin and
 *  end your commands with a barrier, and do not use the queue while another thread is in Plait. */
PLAIT_API plait_status plait_device_to_native(plait_device device, plait_native_queue *queue);

/** A new device of `backend` ("cuda", "vulkan", "opencl" or "webgpu") that works on your queue, by
 *  the rules of plait_device_to_native(). The objects must outlive it. On Vulkan, which cannot tell
 *  what was enabled, it uses no optional feature. `options` may be NULL. The caller owns the
 *  handle. */
PLAIT_API plait_device plait_device_from_native(const char *backend,
                                                const plait_native_queue *queue,
                                                const plait_device_options *options);

/** A range of device memory. */
typedef struct plait_native_buffer {
    size_t size;
    uint64_t handle; /**< A host pointer for cpu, CUdeviceptr, VkBuffer, cl_mem or WGPUBuffer. */
    uint64_t offset; /**< In bytes. */
    uint64_t bytes;  /**< From `offset`. */
} plait_native_buffer;

/** Evaluates `x` in row-major order, submits the work to the device's queue, and describes the
 *  memory. That is for reading only, except that the memory of plait_copy(plait_empty(...)) may be
 *  filled before anything uses it. Returns a tensor equal to `x`, but constant to differentiation:
 *  the memory stays valid and unchanged while you hold that. Copies only a view that is not a whole
 *  buffer in order, and waits only if an index check is outstanding. An empty tensor gives a handle
 *  of 0. */
PLAIT_API plait_tensor plait_to_native(plait_tensor x, plait_native_buffer *buffer);

/** A tensor over your row-major memory, without a copy. Plait never writes to it. You may, in queue
 *  order: so an operation on it, or on a view of it, is queued at once instead of being fused. A
 *  compiled program takes it as an input, and cannot capture it.
 *
 *  `bytes` covers the tensor, rounded up to a multiple of 4. On cpu and cuda, `handle` plus
 *  `offset` is a multiple of 16; elsewhere `offset` is a multiple of 256. A bool is 0 or 1. A
 *  VkBuffer has storage and transfer-source usage, and device-address usage if the device has that
 *  feature; a WGPUBuffer has storage and copy-source usage.
 *
 *  When the last tensor over it goes, Plait waits for the device and calls `release`, which may be
 *  NULL and must not call Plait. On failure it is not called. */
PLAIT_API plait_tensor plait_from_native(plait_device device, plait_dtype dtype, plait_shape shape,
                                         const plait_native_buffer *buffer,
                                         void (*release)(void *context), void *context);

/** plait_from_native() for memory in any order: the element at coordinates c is element
 *  `first` + c . `strides` of the buffer. Strides count elements, and may be negative or 0. `bytes`
 *  covers the farthest element, rounded up to a multiple of 4. */
PLAIT_API plait_tensor plait_from_native_strided(plait_device device, plait_dtype dtype,
                                                 plait_shape shape, const int64_t *strides,
                                                 int64_t first, const plait_native_buffer *buffer,
                                                 void (*release)(void *context), void *context);

/** Allocates host memory that `device` reaches directly: pinned, or unified. Use it with
 *  plait_from_host() and plait_read(), or give `buffer`, which may be NULL, to plait_from_native()
 *  for kernels to read it in place. Fails with PLAIT_ERROR_UNSUPPORTED where there is none. It
 *  keeps the device alive until plait_host_free(). */
PLAIT_API plait_status plait_host_allocate(plait_device device, size_t bytes, void **pointer,
                                           plait_native_buffer *buffer);

/** Waits for the device and frees the memory. No tensor may still be over it. NULL is PLAIT_OK, and
 *  any other pointer that is not allocated is PLAIT_ERROR_ARGUMENT. */
PLAIT_API plait_status plait_host_free(void *pointer);

#endif
