/* The WebGPU back end's devices, errors and memory. */
#include "backend/webgpu/device.h"
#include "codegen/printer_wgsl.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>

/* Only the user's own calls on a lent device get here. Without it, wgpu would abort. */
static void on_error(WgpuDevice *const *handle, uint32_t type, WgpuText message, void *context,
                     void *unused) {
    (void)handle, (void)type, (void)message, (void)context, (void)unused;
}

static void on_loss(WgpuDevice *const *handle, uint32_t reason, WgpuText message, void *context,
                    void *unused) {
    (void)handle, (void)reason, (void)unused;
    webgpu_note_loss(context, message);
}

static void on_device(uint32_t status, WgpuDevice *handle, WgpuText message, void *context,
                      void *unused) {
    (void)unused;
    WebgpuDevice *device = context;
    if (status == WGPU_SUCCESS) {
        device->handle = handle;
    } else {
        webgpu_keep_message(device, message);
    }
}

plait_status webgpu_buffer_create(WebgpuDevice *device, uint64_t usage, uint64_t size,
                                  WgpuBuffer **buffer) {
    WgpuBufferDescriptor descriptor = {.usage = usage, .size = size};
    WgpuBuffer *created = wgpu.DeviceCreateBuffer(device->handle, &descriptor);
    /* The request is valid, though wgpu-native calls a lack of memory a validation error. */
    if (webgpu_has_failed(device)) device->is_out_of_memory = true;
    plait_status status = webgpu_check(device, "make a buffer");
    if (status == PLAIT_OK) {
        *buffer = created;
    } else if (created) {
        wgpu.BufferRelease(created);
    }
    return status;
}

static void close_device(Driver *driver) {
    WebgpuDevice *device = webgpu_device(driver);
    webgpu_scopes_open(device);
    webgpu_batch_drop(device);
    webgpu_scopes_close(device);
    webgpu_groups_forget(device);
    if (device->fill) webgpu_unload(driver, (Executable *)device->fill);
    if (device->copy) webgpu_unload(driver, (Executable *)device->copy);
    for (int i = 0; i < SAMPLER_COUNT; i++) {
        if (device->samplers[i]) wgpu.SamplerRelease(device->samplers[i]);
    }
    if (device->timestamps) wgpu.QuerySetRelease(device->timestamps);
    WgpuBuffer *buffers[] = {device->uniforms, device->readback, device->ticks};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        if (buffers[i]) wgpu.BufferRelease(buffers[i]);
    }
    /* Releasing a device waits for it, and waiting for a lost one aborts. */
    if (!device->adapter->adopted && !webgpu_is_lost(device)) {
        wgpu.QueueRelease(device->queue);
        wgpu.DeviceRelease(device->handle);
    }
    free(device);
}

plait_status webgpu_start(WebgpuDevice *device, Driver **driver) {
    const uint64_t usage = WGPU_USAGE_UNIFORM | WGPU_USAGE_COPY_DESTINATION;
    device->batch_number = 1;
    plait_status status = WEBGPU_SCOPED(
        device, webgpu_buffer_create(device, usage, WEBGPU_UNIFORM_BYTES, &device->uniforms));
    if (status == PLAIT_OK) {
        *driver = (Driver *)device;
    } else {
        close_device((Driver *)device);
    }
    return status;
}

static plait_status open_device(size_t ordinal, const Target *target, Driver **driver) {
    (void)target;
    WebgpuDevice *device = calloc(1, sizeof *device);
    if (!device) return FAIL_HOST_MEMORY();
    const WebgpuAdapter *adapter = device->adapter = webgpu_adapter(ordinal);
    WgpuDeviceDescriptor descriptor = {
        .feature_count = adapter->feature_count,
        .features = adapter->features,
        .limits = &adapter->limits,
        .on_loss = {.mode = WGPU_CALLBACK_SPONTANEOUS, .function = on_loss, .context = device},
        .on_error = {.function = on_error},
    };
    WgpuDeviceCallback callback = {
        .mode = WGPU_CALLBACK_SPONTANEOUS, .function = on_device, .context = device};
    wgpu.AdapterRequestDevice(adapter->handle, &descriptor, callback);
    if (!device->handle) {
        error_record(PLAIT_ERROR_DEVICE, "WebGPU could not open the GPU: %s", device->message);
        free(device);
        return PLAIT_ERROR_DEVICE;
    }
    device->queue = wgpu.DeviceGetQueue(device->handle);
    return webgpu_start(device, driver);
}

plait_status webgpu_allocate(WebgpuDevice *device, uint64_t size, WebgpuBuffer **buffer) {
    if (size > device->adapter->limits.buffer_bytes) {
        return FAIL(PLAIT_ERROR_MEMORY, "a WebGPU buffer cannot hold %" PRIu64 " bytes", size);
    }
    WebgpuBuffer *fresh = calloc(1, sizeof *fresh);
    if (!fresh) return FAIL_HOST_MEMORY();
    uint64_t usage = WGPU_USAGE_STORAGE | WGPU_USAGE_COPY_SOURCE | WGPU_USAGE_COPY_DESTINATION;
    plait_status status = webgpu_buffer_create(device, usage, size, &fresh->handle);
    if (status == PLAIT_OK) {
        *buffer = fresh;
    } else {
        free(fresh);
    }
    return status;
}

static plait_status allocate(Driver *driver, uint64_t size, Memory **memory) {
    WebgpuDevice *device = webgpu_device(driver);
    WebgpuBuffer *buffer = NULL;
    TRY(WEBGPU_SCOPED(device, webgpu_allocate(device, size, &buffer)));
    *memory = (Memory *)buffer;
    return PLAIT_OK;
}

static void deallocate(Driver *driver, Memory *memory) {
    WebgpuBuffer *buffer = (WebgpuBuffer *)memory;
    webgpu_groups_forget(webgpu_device(driver));
    wgpu.BufferRelease(buffer->handle);
    if (buffer->padded) wgpu.BufferRelease(buffer->padded->handle);
    free(buffer->padded);
    free(buffer);
}

static plait_status generate(const Ir *ir, const Target *target, Bytes *code) {
    /* SPIR-V can store one component of a vector. Metal and Direct3D do not promise to. */
#if defined(__APPLE__) || defined(_WIN32)
    const bool is_always_vulkan = false;
#else
    const bool is_always_vulkan = true;
#endif
    return wgsl_print(ir, target, is_always_vulkan, code);
}

static plait_status upload(Driver *driver, Span span, uint64_t offset, const void *data,
                           size_t size) {
    return WEBGPU_SCOPED(webgpu_device(driver), webgpu_upload(driver, span, offset, data, size));
}

static plait_status download_with(Driver *driver, Span span, uint64_t offset, void *data,
                                  size_t size, const Rider *rider) {
    return WEBGPU_SCOPED(webgpu_device(driver),
                         webgpu_download(driver, span, offset, data, size, rider));
}

static plait_status download(Driver *driver, Span span, uint64_t offset, void *data, size_t size) {
    return download_with(driver, span, offset, data, size, NULL);
}

static plait_status load(Driver *driver, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable) {
    return WEBGPU_SCOPED(webgpu_device(driver), webgpu_load(driver, ir, code, binary, executable));
}

static plait_status submit(Driver *driver, const Command *command) {
    return WEBGPU_SCOPED(webgpu_device(driver), webgpu_submit(driver, command));
}

static plait_status flush(Driver *driver) {
    return WEBGPU_SCOPED(webgpu_device(driver), webgpu_flush(driver));
}

static plait_status wait_for_queue(Driver *driver) {
    return WEBGPU_SCOPED(webgpu_device(driver), webgpu_wait(driver));
}

static plait_status timestamp(Driver *driver, uint32_t slot) {
    return WEBGPU_SCOPED(webgpu_device(driver), webgpu_timestamp(driver, slot));
}

static plait_status read_timestamps(Driver *driver, uint32_t count, double *seconds) {
    return WEBGPU_SCOPED(webgpu_device(driver), webgpu_read_timestamps(driver, count, seconds));
}

const Backend WEBGPU_BACKEND = {
    .name = "webgpu",
    .interop = &WEBGPU_INTEROP,
    .textures = &WEBGPU_TEXTURES,
    .survey = webgpu_survey,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .deallocate = deallocate,
    .upload = upload,
    .download = download,
    .download_with = download_with,
    .generate = generate,
    .code_extension = "wgsl",
    .load = load,
    .unload = webgpu_unload,
    .submit = submit,
    .flush = flush,
    .wait = wait_for_queue,
    .timestamp = timestamp,
    .read_timestamps = read_timestamps,
};
