/* The OpenCL back end's entry points. */
#include "backend/opencl/device.h"
#include "codegen/printer_opencl.h"
#include "core/error.h"
#include "core/system.h"

#include <stdlib.h>

/* A context is kept for the life of the process: making it again would cost every later open a
 * large part of a second on some drivers. */
static plait_status find_context(size_t ordinal, ClContext **context) {
    static Mutex lock = MUTEX_INITIALIZER;
    static ClContext *contexts[MAX_BACKEND_DEVICES];
    const OpenclAdapter *adapter = &opencl_adapters[ordinal];
    const intptr_t properties[] = {OPENCL_CONTEXT_PLATFORM, (intptr_t)adapter->platform, 0};
    ClResult result = OPENCL_SUCCESS;
    mutex_lock(&lock);
    if (!contexts[ordinal]) {
        contexts[ordinal] =
            opencl_api.clCreateContext(properties, 1, &adapter->handle, NULL, NULL, &result);
    }
    *context = contexts[ordinal];
    mutex_unlock(&lock);
    return opencl_check(result, "clCreateContext");
}

static plait_status create_queue(const OpenclDevice *device, uint64_t properties, ClQueue **queue) {
    ClResult result = OPENCL_SUCCESS;
    *queue = opencl_api.clCreateCommandQueue(device->context, device->adapter->handle, properties,
                                             &result);
    return opencl_check(result, "clCreateCommandQueue");
}

/* Drivers find the memory for a buffer at its first use. Moving it to the device is such a use, and
 * reports a shortage while it is still harmless. */
plait_status opencl_settle(const OpenclDevice *device, ClBuffer *made, const char *function,
                           ClResult result) {
    if (made) {
        function = "clEnqueueMigrateMemObjects";
        result = opencl_api.clEnqueueMigrateMemObjects(
            device->queue, 1, &made, OPENCL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
        if (result != OPENCL_SUCCESS) opencl_api.clReleaseMemObject(made);
    }
    if (result == OPENCL_INVALID_BUFFER_SIZE || result == OPENCL_OUT_OF_RESOURCES ||
        result == OPENCL_MEM_OBJECT_ALLOCATION_FAILURE)
        return FAIL(PLAIT_ERROR_MEMORY, "the OpenCL device has no room (%d from %s)", (int)result,
                    function);
    return opencl_check(result, function);
}

plait_status opencl_buffer_create(const OpenclDevice *device, uint64_t size, ClBuffer **buffer) {
    ClResult result = OPENCL_INVALID_BUFFER_SIZE;
    ClBuffer *made = NULL;
    if (size <= device->adapter->max_allocation_bytes) {
        made =
            opencl_api.clCreateBuffer(device->context, OPENCL_MEM_READ_WRITE, size, NULL, &result);
    }
    TRY(opencl_settle(device, made, "clCreateBuffer", result));
    *buffer = made;
    return PLAIT_OK;
}

static void trim(Driver *driver) {
    OpenclSpare *spares = opencl_device(driver)->spares;
    for (size_t i = 0; i < MAX_BINDINGS; i++) {
        if (spares[i].buffer) opencl_api.clReleaseMemObject(spares[i].buffer);
        spares[i] = (OpenclSpare){0};
    }
}

static void close_device(Driver *driver) {
    OpenclDevice *device = opencl_device(driver);
    opencl_staging_destroy(device);
    for (size_t slot = 0; slot < TIMESTAMP_SLOTS; slot++) opencl_forget(&device->timestamps[slot]);
    trim(driver);
    free(device->host_blocks.items);
    if (device->scratch) opencl_api.clReleaseMemObject(device->scratch);
    if (device->timed_queue) opencl_api.clReleaseCommandQueue(device->timed_queue);
    if (device->plain_queue) opencl_api.clReleaseCommandQueue(device->plain_queue);
    free(device);
}

plait_status opencl_start(OpenclDevice *device, Driver **driver) {
    device->queue = device->plain_queue;
    plait_status status = opencl_buffer_create(device, OPENCL_MAX_ARGUMENT_WORDS * sizeof(uint32_t),
                                               &device->scratch);
    if (status == PLAIT_OK) status = opencl_staging_create(device);
    if (status == PLAIT_OK) {
        *driver = (Driver *)device;
    } else {
        close_device((Driver *)device);
    }
    return status;
}

static plait_status open_device(size_t ordinal, const Target *target, Driver **driver) {
    (void)target;
    OpenclDevice *opened = calloc(1, sizeof *opened);
    if (!opened) return FAIL_HOST_MEMORY();
    opened->adapter = &opencl_adapters[ordinal];
    plait_status status = find_context(ordinal, &opened->context);
    if (status == PLAIT_OK) status = create_queue(opened, 0, &opened->plain_queue);
    if (status == PLAIT_OK) return opencl_start(opened, driver);
    free(opened);
    return status;
}

static plait_status allocate(Driver *driver, uint64_t size, Memory **memory) {
    ClBuffer *buffer = NULL;
    TRY(opencl_buffer_create(opencl_device(driver), size, &buffer));
    *memory = (Memory *)buffer;
    return PLAIT_OK;
}

static plait_status upload(Driver *driver, Span span, uint64_t offset, const void *data,
                           size_t size) {
    return opencl_upload(opencl_device(driver), opencl_buffer(span), span.offset + offset, data,
                         size);
}

static plait_status download(Driver *driver, Span span, uint64_t offset, void *data, size_t size) {
    return opencl_download(opencl_device(driver), data, opencl_buffer(span), span.offset + offset,
                           size);
}

static plait_status generate(const Ir *ir, const Target *target, Bytes *code) {
    (void)target;
    return printer_print(ir, &OPENCL_DIALECT, code);
}

static plait_status load(Driver *driver, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable) {
    OpenclKernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return FAIL_HOST_MEMORY();
    plait_status status = opencl_kernel_load(opencl_device(driver), ir, code, binary, kernel);
    if (status != PLAIT_OK) {
        opencl_unload(driver, (Executable *)kernel);
        return status;
    }
    *executable = (Executable *)kernel;
    return PLAIT_OK;
}

static plait_status submit(Driver *driver, const Command *command) {
    return opencl_submit(opencl_device(driver), command);
}

static plait_status wait_for_queue(Driver *driver) {
    return OPENCL_CALL(clFinish, opencl_device(driver)->queue);
}

static plait_status flush(Driver *driver) {
    return OPENCL_CALL(clFlush, opencl_device(driver)->queue);
}

static plait_status switch_queue(OpenclDevice *device, ClQueue *queue) {
    TRY(OPENCL_CALL(clFinish, device->queue));
    device->queue = queue;
    return PLAIT_OK;
}

/* Not every driver times a marker, so the reading is the end of the smallest real command. */
static plait_status timestamp(Driver *driver, uint32_t slot) {
    OpenclDevice *device = opencl_device(driver);
    if (!device->timed_queue) {
        TRY(create_queue(device, OPENCL_QUEUE_PROFILING_ENABLE, &device->timed_queue));
    }
    if (device->queue != device->timed_queue) TRY(switch_queue(device, device->timed_queue));
    opencl_forget(&device->timestamps[slot]);
    const uint32_t word = 0;
    TRY(OPENCL_CALL(clEnqueueFillBuffer, device->queue, device->scratch, &word, sizeof word, 0,
                    sizeof word, 0, NULL, &device->timestamps[slot]));
    return device->is_shared ? switch_queue(device, device->plain_queue) : PLAIT_OK;
}

static plait_status read_timestamps(Driver *driver, uint32_t count, double *seconds) {
    OpenclDevice *device = opencl_device(driver);
    TRY(switch_queue(device, device->plain_queue));
    uint64_t origin = 0;
    for (uint32_t slot = 0; slot < count; slot++) {
        uint64_t nanoseconds = 0;
        TRY(OPENCL_CALL(clGetEventProfilingInfo, device->timestamps[slot],
                        OPENCL_PROFILING_COMMAND_END, sizeof nanoseconds, &nanoseconds, NULL));
        if (slot == 0) origin = nanoseconds;
        seconds[slot] = 1e-9 * (double)(int64_t)(nanoseconds - origin);
    }
    return PLAIT_OK;
}

const Backend OPENCL_BACKEND = {
    .name = "opencl",
    .interop = &OPENCL_INTEROP,
    .textures = &OPENCL_TEXTURES,
    .code_extension = "cl",
    .survey = opencl_survey,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .deallocate = opencl_deallocate,
    .upload = upload,
    .download = download,
    .download_with = opencl_download_with,
    .generate = generate,
    .load = load,
    .unload = opencl_unload,
    .trim = trim,
    .submit = submit,
    .flush = flush,
    .wait = wait_for_queue,
    .timestamp = timestamp,
    .read_timestamps = read_timestamps,
};
