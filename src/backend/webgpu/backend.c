/* The WebGPU back end's devices, errors and memory. */
#include "backend/webgpu/device.h"
#include "codegen/printer_wgsl.h"
#include "core/error.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* wgpu lays a message out on several lines. */
static void keep_message(WebgpuDevice *device, WgpuText message) {
    size_t size = 0;
    for (size_t i = 0; message.data && i < message.length && message.data[i]; i++) {
        bool is_space = isspace((unsigned char)message.data[i]);
        if (is_space && (size == 0 || device->message[size - 1] == ' ')) continue;
        if (size == sizeof device->message - 1) break;
        device->message[size++] = (char)(is_space ? ' ' : message.data[i]);
    }
    if (size && device->message[size - 1] == ' ') size--;
    device->message[size] = '\0';
}

static void on_error(WgpuDevice *const *handle, uint32_t type, WgpuText message, void *context,
                     void *unused) {
    (void)handle, (void)unused;
    WebgpuDevice *device = context;
    if (device->has_error || device->has_stopped) return;
    device->has_error = true;
    device->is_out_of_memory = type == WGPU_ERROR_OUT_OF_MEMORY;
    keep_message(device, message);
}

static void on_loss(WgpuDevice *const *handle, uint32_t reason, WgpuText message, void *context,
                    void *unused) {
    (void)handle, (void)reason, (void)unused;
    WebgpuDevice *device = context;
    if (!device->has_stopped) keep_message(device, message);
    device->has_stopped = device->is_lost = true;
}

static void on_device(uint32_t status, WgpuDevice *handle, WgpuText message, void *context,
                      void *unused) {
    (void)unused;
    WebgpuDevice *device = context;
    if (status == WGPU_SUCCESS) {
        device->handle = handle;
    } else {
        keep_message(device, message);
    }
}

plait_status webgpu_check(WebgpuDevice *device, const char *action) {
    if (device->has_stopped) {
        return FAIL(PLAIT_ERROR_DEVICE, "the WebGPU device has stopped: %s", device->message);
    }
    if (!device->has_error) return PLAIT_OK;
    device->has_error = false;
    plait_status status = device->is_out_of_memory ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE;
    return FAIL(status, "WebGPU could not %s: %s", action, device->message);
}

plait_status webgpu_buffer_create(WebgpuDevice *device, uint64_t usage, uint64_t size,
                                  WgpuBuffer **buffer) {
    WgpuBufferDescriptor descriptor = {.usage = usage, .size = size};
    WgpuBuffer *created = wgpu.DeviceCreateBuffer(device->handle, &descriptor);
    /* The request is valid, though wgpu-native calls a lack of memory a validation error. */
    device->is_out_of_memory = true;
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
    webgpu_batch_drop(device);
    webgpu_groups_forget(device);
    if (device->fill) webgpu_unload(driver, (Executable *)device->fill);
    if (device->copy) webgpu_unload(driver, (Executable *)device->copy);
    if (device->timestamps) wgpu.QuerySetRelease(device->timestamps);
    WgpuBuffer *buffers[] = {device->uniforms, device->readback, device->ticks};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        if (buffers[i]) wgpu.BufferRelease(buffers[i]);
    }
    /* Releasing a device waits for it, and waiting for a lost one aborts. */
    if (!device->is_lost) {
        wgpu.QueueRelease(device->queue);
        wgpu.DeviceRelease(device->handle);
    }
    free(device);
}

static plait_status open_device(size_t ordinal, const Target *target, Driver **driver) {
    (void)target;
    WebgpuDevice *device = calloc(1, sizeof *device);
    if (!device) return FAIL_HOST_MEMORY();
    const WebgpuAdapter *adapter = device->adapter = webgpu_adapter(ordinal);
    device->batch_number = 1;
    WgpuDeviceDescriptor descriptor = {
        .feature_count = adapter->feature_count,
        .features = adapter->features,
        .limits = &adapter->limits,
        .on_loss = {.mode = WGPU_CALLBACK_SPONTANEOUS, .function = on_loss, .context = device},
        .on_error = {.function = on_error, .context = device},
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
    plait_status status =
        webgpu_buffer_create(device, WGPU_USAGE_UNIFORM | WGPU_USAGE_COPY_DESTINATION,
                             WEBGPU_UNIFORM_BYTES, &device->uniforms);
    if (status == PLAIT_OK) {
        *driver = (Driver *)device;
    } else {
        close_device((Driver *)device);
    }
    return status;
}

static plait_status allocate(Driver *driver, uint64_t size, Memory **memory) {
    WebgpuDevice *device = webgpu_device(driver);
    if (size > device->adapter->limits.buffer_bytes) {
        return FAIL(PLAIT_ERROR_MEMORY, "a WebGPU buffer cannot hold %" PRIu64 " bytes", size);
    }
    WebgpuBuffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer) return FAIL_HOST_MEMORY();
    uint64_t usage = WGPU_USAGE_STORAGE | WGPU_USAGE_COPY_SOURCE | WGPU_USAGE_COPY_DESTINATION;
    plait_status status = webgpu_buffer_create(device, usage, size, &buffer->handle);
    if (status == PLAIT_OK) {
        *memory = (Memory *)buffer;
    } else {
        free(buffer);
    }
    return status;
}

static void deallocate(Driver *driver, Memory *memory) {
    WebgpuBuffer *buffer = (WebgpuBuffer *)memory;
    webgpu_groups_forget(webgpu_device(driver));
    wgpu.BufferRelease(buffer->handle);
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

const Backend WEBGPU_BACKEND = {
    .name = "webgpu",
    .survey = webgpu_survey,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .deallocate = deallocate,
    .upload = webgpu_upload,
    .download = webgpu_download,
    .generate = generate,
    .code_extension = "wgsl",
    .load = webgpu_load,
    .unload = webgpu_unload,
    .submit = webgpu_submit,
    .flush = webgpu_flush,
    .wait = webgpu_wait,
    .timestamp = webgpu_timestamp,
    .read_timestamps = webgpu_read_timestamps,
};
