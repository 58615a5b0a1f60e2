/* Shares kernels, devices and buffers with the user's WebGPU code. */
#include "backend/webgpu/device.h"
#include "core/error.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The length of the UTF-8 character at the start of `text`, or 0 if there is none. */
static size_t character_bytes(const unsigned char *text, size_t size) {
    static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80) return 1;
    size_t length = 0;
    while ((text[0] << length) & 0x80) length++;
    if (length < 2 || length > 4 || length > size) return 0;
    uint32_t point = text[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (text[i] >> 6 != 2) return 0;
        point = point << 6 | (text[i] & 0x3FU);
    }
    bool is_surrogate = point >= 0xD800 && point < 0xE000;
    return point >= LEAST[length] && point <= 0x10FFFF && !is_surrogate ? length : 0;
}

/* wgpu-native takes it on trust that there is text, and that it is UTF-8. */
static bool is_text(const Bytes *code) {
    for (size_t done = 0, length = 0; done < code->size; done += length) {
        length = character_bytes((const unsigned char *)code->data + done, code->size - done);
        if (!length) return false;
    }
    return code->size > 0;
}

static plait_status load_foreign(Driver *driver, const ForeignKernel *foreign,
                                 Executable **executable) {
    WebgpuDevice *device = webgpu_device(driver);
    if (!is_text(foreign->code)) {
        return FAIL(PLAIT_ERROR_KERNEL, "the WGSL of kernel %s is empty or not UTF-8",
                    foreign->entry);
    }
    WebgpuSource source = {.entry = foreign->entry,
                           .code = {foreign->code->data, foreign->code->size},
                           .buffer_count = foreign->buffer_count,
                           .param_bytes = foreign->argument_bytes,
                           .is_foreign = true};
    for (size_t i = 0; i < foreign->argument_count; i++) {
        ForeignArgument argument = foreign->arguments[i];
        if (argument.is_buffer) source.is_written[argument.place] = argument.is_written;
    }
    WebgpuKernel *kernel = NULL;
    TRY(WEBGPU_SCOPED(device, webgpu_kernel_create(device, &source, &kernel)));
    *executable = (Executable *)kernel;
    return PLAIT_OK;
}

/* Releases the encoder. What is wrong with its commands is `fault`, the user's. */
static plait_status check_encoded(WebgpuDevice *device, WgpuEncoder *encoder, plait_status fault,
                                  const char *action) {
    WgpuCommands *commands = wgpu.CommandEncoderFinish(encoder, NULL);
    plait_status status = webgpu_check(device, action);
    if (commands) wgpu.CommandBufferRelease(commands);
    wgpu.CommandEncoderRelease(encoder);
    if (status != PLAIT_ERROR_DEVICE || device->has_stopped) return status;
    return FAIL(fault, "%s", error_detail());
}

plait_status webgpu_rehearse(WebgpuDevice *device, const WebgpuKernel *kernel, WgpuGroup *group) {
    const uint32_t offset = 0;
    WgpuEncoder *encoder = wgpu.DeviceCreateCommandEncoder(device->handle, NULL);
    WgpuPass *pass = wgpu.CommandEncoderBeginComputePass(encoder, NULL);
    wgpu.ComputePassEncoderSetPipeline(pass, kernel->pipeline);
    wgpu.ComputePassEncoderSetBindGroup(pass, 0, group, kernel->uniform_bytes > 0, &offset);
    wgpu.ComputePassEncoderDispatchWorkgroups(pass, 1, 1, 1);
    wgpu.ComputePassEncoderEnd(pass);
    wgpu.ComputePassEncoderRelease(pass);
    return check_encoded(device, encoder, PLAIT_ERROR_KERNEL, "run the kernel on these buffers");
}

static void lend_queue(Driver *driver, plait_native_queue *queue) {
    const WebgpuDevice *device = webgpu_device(driver);
    queue->instance = device->adapter->instance;
    queue->adapter = device->adapter->handle;
    queue->context = device->handle;
    queue->queue = device->queue;
}

static plait_status adopt_queue(const plait_native_queue *queue, bool is_floor, DeviceFacts *facts,
                                Driver **driver) {
    (void)is_floor;
    if (!wgpu.is_loaded) {
        return FAIL(PLAIT_ERROR_DEVICE,
                    "wgpu-native %d was not found: name it in PLAIT_WGPU_LIBRARY",
                    WGPU_MAJOR_VERSION);
    }
    if (!queue->adapter || !queue->context || !queue->queue) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "WebGPU needs `adapter`, `context` and `queue`");
    }
    WebgpuAdapter adapter = {
        .instance = queue->instance, .handle = queue->adapter, .adopted = queue->context};
    if (!webgpu_examine(&adapter, facts)) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "the WGPUDevice has lower limits than WebGPU's defaults");
    }
    WebgpuDevice *device = calloc(1, sizeof *device);
    if (!device) return FAIL_HOST_MEMORY();
    device->adopted_adapter = adapter;
    device->adapter = &device->adopted_adapter;
    device->handle = queue->context;
    device->queue = queue->queue;
    return webgpu_start(device, driver);
}

static uint64_t memory_handle(Memory *memory) {
    return (uintptr_t)((WebgpuBuffer *)memory)->handle;
}

/* wgpu-native aborts if a destroyed or mapped buffer reaches the queue, and cannot be asked about
 * either. But it refuses to unmap a buffer that is not mapped, and says why. */
static plait_status check_state(WebgpuDevice *device, WgpuBuffer *buffer) {
    wgpu.BufferUnmap(buffer);
    if (!webgpu_has_failed(device)) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the WGPUBuffer was still mapped, and is now unmapped");
    }
    if (device->has_stopped) return webgpu_check(device, "use a buffer");
    device->has_error = false;
    if (!strstr(device->message, "destroyed")) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "the WGPUBuffer has been destroyed");
}

plait_status webgpu_span_check(WebgpuDevice *device, Span span) {
    const WebgpuBuffer *buffer = webgpu_buffer(span);
    if (!buffer->is_wrapped || buffer->last_batch == device->batch_number) return PLAIT_OK;
    return check_state(device, buffer->handle);
}

static plait_status check_usable(WebgpuDevice *device, WgpuBuffer *buffer) {
    WgpuEncoder *encoder = wgpu.DeviceCreateCommandEncoder(device->handle, NULL);
    wgpu.CommandEncoderCopyBufferToBuffer(encoder, buffer, 0, device->uniforms, 0,
                                          sizeof(uint32_t));
    TRY(check_encoded(device, encoder, PLAIT_ERROR_ARGUMENT, "read the WGPUBuffer"));
    return check_state(device, buffer);
}

static plait_status wrap(Driver *driver, uint64_t handle, uint64_t offset, uint64_t size,
                         Span *span) {
    const uint64_t usage = WGPU_USAGE_STORAGE | WGPU_USAGE_COPY_SOURCE;
    WebgpuDevice *device = webgpu_device(driver);
    WebgpuBuffer wrapped = {.handle = (WgpuBuffer *)(uintptr_t)handle, .is_wrapped = true};
    uint64_t whole = wgpu.BufferGetSize(wrapped.handle);
    if (offset % SPAN_ALIGNMENT || offset > whole || size > whole - offset) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "offset %" PRIu64 " must be a multiple of %d, and leave %" PRIu64
                    " of the WGPUBuffer's %" PRIu64 " bytes",
                    offset, SPAN_ALIGNMENT, size, whole);
    }
    if ((wgpu.BufferGetUsage(wrapped.handle) & usage) != usage) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "the WGPUBuffer needs storage and copy-source usage");
    }
    TRY(WEBGPU_SCOPED(device, check_usable(device, wrapped.handle)));
    WebgpuBuffer *buffer = malloc(sizeof *buffer);
    if (!buffer) return FAIL_HOST_MEMORY();
    uint64_t padded_size = (uint64_t)round_up((int64_t)size, 16);
    plait_status status = PLAIT_OK;
    if (padded_size > whole - offset) {
        status = WEBGPU_SCOPED(device, webgpu_allocate(device, padded_size, &wrapped.padded));
    }
    if (status != PLAIT_OK) {
        free(buffer);
        return status;
    }
    wgpu.BufferAddRef(wrapped.handle);
    *buffer = wrapped;
    *span = (Span){(Memory *)buffer, offset, size};
    return PLAIT_OK;
}

/* The copy is made for every command, as the user may have changed the buffer since the last. */
void webgpu_span_pad(WebgpuDevice *device, Span *span) {
    const WebgpuBuffer *buffer = webgpu_buffer(*span);
    if (buffer->padded) {
        wgpu.CommandEncoderCopyBufferToBuffer(webgpu_encoder(device), buffer->handle, span->offset,
                                              buffer->padded->handle, 0, span->size);
        span->memory = (Memory *)buffer->padded;
        span->offset = 0;
    }
    span->size = (uint64_t)round_up((int64_t)span->size, 16);
}

const Interop WEBGPU_INTEROP = {
    .language = PLAIT_LANGUAGE_WGSL,
    .load_foreign = load_foreign,
    .lend_queue = lend_queue,
    .adopt_queue = adopt_queue,
    .memory_handle = memory_handle,
    .wrap = wrap,
};
