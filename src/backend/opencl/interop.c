/* Shares queues, buffers and host memory with the user's OpenCL code. */
#include "backend/opencl/device.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>

static void lend_queue(Driver *driver, plait_native_queue *queue) {
    OpenclDevice *device = opencl_device(driver);
    /* A queue that has failed does so again at the next wait. */
    if (device->queue != device->plain_queue) opencl_api.clFinish(device->queue);
    device->queue = device->plain_queue;
    device->is_shared = true;
    queue->adapter = device->adapter->handle;
    queue->context = device->context;
    queue->queue = device->queue;
}

static bool ask_queue(ClQueue *queue, uint32_t name, void *answer, size_t size) {
    return opencl_api.clGetCommandQueueInfo(queue, name, size, answer, NULL) == OPENCL_SUCCESS;
}

/* Fills in the context and the adapter where the user left them out. */
static plait_status complete_queue(plait_native_queue *given) {
    void *context = NULL;
    void *adapter = NULL;
    uint64_t properties = 0;
    if (!given->queue ||
        !ask_queue(given->queue, OPENCL_QUEUE_CONTEXT, (void *)&context, sizeof context) ||
        !ask_queue(given->queue, OPENCL_QUEUE_DEVICE, (void *)&adapter, sizeof adapter) ||
        !ask_queue(given->queue, OPENCL_QUEUE_PROPERTIES, &properties, sizeof properties)) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "`queue` is not a cl_command_queue");
    }
    if ((given->context && given->context != context) ||
        (given->adapter && given->adapter != adapter)) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the queue belongs to another context or device");
    }
    if (properties & OPENCL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the queue must be in order");
    }
    given->context = context;
    given->adapter = adapter;
    return PLAIT_OK;
}

static plait_status adopt_queue(const plait_native_queue *queue, bool is_floor, DeviceFacts *facts,
                                Driver **driver) {
    (void)is_floor;
    if (!opencl_api.is_loaded) return FAIL(PLAIT_ERROR_DEVICE, "no OpenCL 1.2 library was found");
    plait_native_queue given = *queue;
    TRY(complete_queue(&given));
    OpenclAdapter adapter;
    const char *lack = opencl_examine(given.adapter, &adapter, facts);
    if (lack) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the OpenCL device \"%s\" %s", facts->name, lack);
    }
    OpenclDevice *device = calloc(1, sizeof *device);
    if (!device) return FAIL_HOST_MEMORY();
    device->adopted_adapter = adapter;
    device->adapter = &device->adopted_adapter;
    device->context = given.context;
    device->plain_queue = given.queue;
    device->is_shared = true;
    opencl_api.clRetainCommandQueue(device->plain_queue);
    return opencl_start(device, driver);
}

static uint64_t memory_handle(Memory *memory) {
    return (uintptr_t)memory;
}

static bool ask_buffer(ClBuffer *buffer, uint32_t name, void *answer, size_t size) {
    return opencl_api.clGetMemObjectInfo(buffer, name, size, answer, NULL) == OPENCL_SUCCESS;
}

static plait_status check_wrappable(const OpenclDevice *device, Span span) {
    ClBuffer *buffer = opencl_buffer(span);
    uint32_t type = 0;
    uint64_t flags = 0;
    size_t size = 0;
    void *context = NULL;
    if (!ask_buffer(buffer, OPENCL_MEM_TYPE, &type, sizeof type) ||
        type != OPENCL_MEM_OBJECT_BUFFER ||
        !ask_buffer(buffer, OPENCL_MEM_FLAGS, &flags, sizeof flags) ||
        !ask_buffer(buffer, OPENCL_MEM_SIZE, &size, sizeof size) ||
        !ask_buffer(buffer, OPENCL_MEM_CONTEXT, (void *)&context, sizeof context)) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the handle is not an OpenCL buffer");
    }
    if (context != device->context) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the cl_mem belongs to another context");
    }
    if (flags & (OPENCL_MEM_WRITE_ONLY | OPENCL_MEM_HOST_WRITE_ONLY | OPENCL_MEM_HOST_NO_ACCESS)) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the cl_mem must be readable by kernels and the host");
    }
    if (span.offset % SPAN_ALIGNMENT == 0 && span.offset <= size && span.size <= size - span.offset)
        return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT,
                "%" PRIu64 " bytes at offset %" PRIu64
                " must start at a multiple of %d and lie within the cl_mem's %zu",
                span.size, span.offset, SPAN_ALIGNMENT, size);
}

static OpenclHostBlock *host_block_of(OpenclDevice *device, const ClBuffer *buffer) {
    for (size_t i = 0; i < device->host_blocks.count; i++) {
        if (device->host_blocks.items[i].buffer == buffer) return &device->host_blocks.items[i];
    }
    return NULL;
}

static plait_status wrap(Driver *driver, uint64_t handle, uint64_t offset, uint64_t size,
                         Span *span) {
    OpenclDevice *device = opencl_device(driver);
    Span wrapped = {(Memory *)(uintptr_t)handle, offset, size};
    TRY(check_wrappable(device, wrapped));
    TRY(OPENCL_CALL(clRetainMemObject, opencl_buffer(wrapped)));
    OpenclHostBlock *block = host_block_of(device, opencl_buffer(wrapped));
    if (block) block->references++;
    *span = wrapped;
    return PLAIT_OK;
}

/* A kernel may not use a mapped buffer, so only fine-grained shared virtual memory is coherent. */
static plait_status allocate_host(Driver *driver, uint64_t size, Memory **memory, void **pointer) {
    OpenclDevice *device = opencl_device(driver);
    if (!device->adapter->shares_host_memory) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "the OpenCL device has no fine-grained shared virtual memory");
    }
    OpenclHostBlock block = {.references = 1};
    if (size <= device->adapter->max_allocation_bytes) {
        block.pointer = opencl_api.clSVMAlloc(
            device->context, OPENCL_MEM_READ_WRITE | OPENCL_MEM_SVM_FINE_GRAIN_BUFFER, size, 0);
    }
    if (!block.pointer) {
        return FAIL(PLAIT_ERROR_MEMORY, "OpenCL cannot share %" PRIu64 " bytes of host memory",
                    size);
    }
    ClResult result = OPENCL_SUCCESS;
    block.buffer =
        opencl_api.clCreateBuffer(device->context, OPENCL_MEM_READ_WRITE | OPENCL_MEM_USE_HOST_PTR,
                                  size, block.pointer, &result);
    plait_status status = opencl_check(result, "clCreateBuffer");
    if (status == PLAIT_OK && !LIST_PUSH(device->host_blocks, block)) status = PLAIT_ERROR_MEMORY;
    if (status != PLAIT_OK) {
        if (block.buffer) opencl_api.clReleaseMemObject(block.buffer);
        opencl_api.clSVMFree(device->context, block.pointer);
        return status;
    }
    *memory = (Memory *)block.buffer;
    *pointer = block.pointer;
    return PLAIT_OK;
}

void opencl_deallocate(Driver *driver, Memory *memory) {
    OpenclDevice *device = opencl_device(driver);
    OpenclHostBlock *block = host_block_of(device, (ClBuffer *)memory);
    opencl_api.clReleaseMemObject((ClBuffer *)memory);
    if (!block || --block->references > 0) return;
    opencl_api.clSVMFree(device->context, block->pointer);
    *block = device->host_blocks.items[--device->host_blocks.count];
}

const Interop OPENCL_INTEROP = {
    .language = PLAIT_LANGUAGE_OPENCL,
    .load_foreign = opencl_foreign_load,
    .lend_queue = lend_queue,
    .adopt_queue = adopt_queue,
    .memory_handle = memory_handle,
    .wrap = wrap,
    .allocate_host = allocate_host,
};
