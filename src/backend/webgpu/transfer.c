/* Moves bytes and clock readings between the host and a device. */
#include "backend/webgpu/device.h"
#include "core/error.h"

#include <string.h>

enum { UPLOAD_CHUNK_BYTES = 4 << 20, LEAST_READBACK_BYTES = 64 << 10, READBACK_BYTES = 16 << 20 };

/* wgpu runs a write before the whole of the next batch. */
static plait_status write_words(WebgpuDevice *device, WebgpuBuffer *buffer, uint64_t offset,
                                const void *data, size_t size) {
    if (buffer->last_batch == device->batch_number ||
        device->batch.uploaded_bytes >= UPLOAD_CHUNK_BYTES) {
        TRY(webgpu_flush((Driver *)device));
    }
    wgpu.QueueWriteBuffer(device->queue, buffer->handle, offset, data, size);
    device->batch.uploaded_bytes += (uint64_t)round_up((int64_t)size, 4096);
    return webgpu_check(device, "upload data");
}

plait_status webgpu_upload(Driver *driver, Span span, uint64_t offset, const void *data,
                           size_t size) {
    WebgpuDevice *device = webgpu_device(driver);
    const char *bytes = data;
    for (size_t done = 0; done < size;) {
        size_t part = (size_t)min_i64((int64_t)(size - done), UPLOAD_CHUNK_BYTES) / 4 * 4;
        uint32_t last_word = 0;
        if (!part) memcpy(&last_word, bytes + done, size - done);
        const void *words = part ? (const void *)(bytes + done) : &last_word;
        if (!part) part = sizeof last_word;
        TRY(write_words(device, webgpu_buffer(span), span.offset + offset + done, words, part));
        done += part;
    }
    return PLAIT_OK;
}

static plait_status reserve_readback(WebgpuDevice *device, size_t size) {
    if (size <= device->readback_bytes) return PLAIT_OK;
    uint64_t bytes =
        size <= LEAST_READBACK_BYTES ? LEAST_READBACK_BYTES : READBACK_BYTES + MAX_RIDER_BYTES;
    WgpuBuffer *larger = NULL;
    TRY(webgpu_buffer_create(device, WGPU_USAGE_MAP_READ | WGPU_USAGE_COPY_DESTINATION, bytes,
                             &larger));
    if (device->readback) wgpu.BufferRelease(device->readback);
    device->readback = larger;
    device->readback_bytes = bytes;
    return PLAIT_OK;
}

static void on_mapped(uint32_t status, WgpuText message, void *context, void *unused) {
    (void)message, (void)unused;
    WebgpuDevice *device = context;
    device->is_readback_mapped = status == WGPU_SUCCESS;
}

/* A rider, if there is one, lands after the data. */
static plait_status download_chunk(WebgpuDevice *device, WgpuBuffer *buffer, uint64_t offset,
                                   void *data, size_t size, const Rider *rider) {
    const size_t data_bytes = (size_t)round_up((int64_t)size, 4);
    const size_t padded = data_bytes + (rider ? rider->size : 0);
    TRY(reserve_readback(device, padded));
    WgpuEncoder *encoder = webgpu_encoder(device);
    wgpu.CommandEncoderCopyBufferToBuffer(encoder, buffer, offset, device->readback, 0, data_bytes);
    if (rider) {
        wgpu.CommandEncoderCopyBufferToBuffer(encoder, webgpu_buffer(rider->span)->handle,
                                              rider->span.offset, device->readback, data_bytes,
                                              rider->size);
    }
    TRY(webgpu_flush((Driver *)device));
    WgpuMapCallback callback = {
        .mode = WGPU_CALLBACK_SPONTANEOUS, .function = on_mapped, .context = device};
    device->is_readback_mapped = false;
    wgpu.BufferMapAsync(device->readback, WGPU_MAP_READ, 0, padded, callback);
    device->is_busy = true;
    TRY(webgpu_wait((Driver *)device));
    if (!device->is_readback_mapped) {
        /* A buffer that is still waiting to be mapped must not reach the queue. */
        wgpu.BufferRelease(device->readback);
        device->readback = NULL;
        device->readback_bytes = 0;
        return FAIL(PLAIT_ERROR_DEVICE, "WebGPU could not map a buffer to read from it");
    }
    const char *mapped = wgpu.BufferGetConstMappedRange(device->readback, 0, padded);
    memcpy(data, mapped, size);
    if (rider) memcpy(rider->data, mapped + data_bytes, rider->size);
    wgpu.BufferUnmap(device->readback);
    return webgpu_check(device, "download data");
}

plait_status webgpu_download(Driver *driver, Span span, uint64_t offset, void *data, size_t size,
                             const Rider *rider) {
    TRY(webgpu_span_check(webgpu_device(driver), span));
    for (size_t done = 0; done < size; done += READBACK_BYTES) {
        size_t part = (size_t)min_i64((int64_t)(size - done), READBACK_BYTES);
        TRY(download_chunk(webgpu_device(driver), webgpu_buffer(span)->handle,
                           span.offset + offset + done, (char *)data + done, part,
                           done ? NULL : rider));
    }
    return PLAIT_OK;
}

static plait_status create_timestamps(WebgpuDevice *device) {
    if (!device->adapter->has_timestamps) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "this WebGPU device has no timestamp queries");
    }
    if (!device->ticks) {
        TRY(webgpu_buffer_create(device, WGPU_USAGE_QUERY_RESOLVE | WGPU_USAGE_COPY_SOURCE,
                                 TIMESTAMP_SLOTS * sizeof(uint64_t), &device->ticks));
    }
    WgpuQuerySetDescriptor descriptor = {.type = WGPU_QUERY_TIMESTAMP, .count = TIMESTAMP_SLOTS};
    WgpuQuerySet *queries = wgpu.DeviceCreateQuerySet(device->handle, &descriptor);
    plait_status status = webgpu_check(device, "make timestamp queries");
    if (status == PLAIT_OK) {
        device->timestamps = queries;
    } else {
        wgpu.QuerySetRelease(queries);
    }
    return status;
}

/* WebGPU reads the clock only at the ends of a pass. */
plait_status webgpu_timestamp(Driver *driver, uint32_t slot) {
    WebgpuDevice *device = webgpu_device(driver);
    if (!device->timestamps) TRY(create_timestamps(device));
    WgpuPassTimestamps reading = {device->timestamps, .at_start = slot, .at_end = WGPU_NO_QUERY};
    WgpuEncoder *encoder = webgpu_encoder(device);
    device->batch.is_timed = true;
    device->batch.pass =
        wgpu.CommandEncoderBeginComputePass(encoder, &(WgpuPassDescriptor){.timestamps = &reading});
    return webgpu_has_failed(device) ? webgpu_flush(driver) : PLAIT_OK;
}

plait_status webgpu_read_timestamps(Driver *driver, uint32_t count, double *seconds) {
    WebgpuDevice *device = webgpu_device(driver);
    TRY(webgpu_wait(driver));
    if (!count) return PLAIT_OK;
    uint64_t ticks[TIMESTAMP_SLOTS] = {0};
    wgpu.CommandEncoderResolveQuerySet(webgpu_encoder(device), device->timestamps, 0, count,
                                       device->ticks, 0);
    TRY(download_chunk(device, device->ticks, 0, ticks, count * sizeof ticks[0], NULL));
    /* WebGPU lets a clock go back, which must not read as centuries. */
    double tick_seconds = 1e-9 * wgpu.QueueGetTimestampPeriod(device->queue);
    for (uint32_t i = 0; i < count; i++)
        seconds[i] = (double)(int64_t)(ticks[i] - ticks[0]) * tick_seconds;
    return PLAIT_OK;
}
