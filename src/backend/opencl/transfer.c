/* Copies between host and device. A buffer that the driver allocates on the host is pinned, so it
 * stays mapped and data passes through it: the host copies one segment while the device moves
 * another, and an upload is done with the caller's memory before the device has begun. */
#include "backend/opencl/device.h"

#include <string.h>

enum { SEGMENT_BYTES = 4 << 20, RING_BYTES = OPENCL_SEGMENTS * SEGMENT_BYTES, CACHE_LINE = 64 };

plait_status opencl_staging_create(OpenclDevice *device) {
    OpenclStaging *ring = &device->staging;
    ClResult result = OPENCL_SUCCESS;
    ring->buffer = opencl_api.clCreateBuffer(device->context,
                                             OPENCL_MEM_READ_WRITE | OPENCL_MEM_ALLOC_HOST_PTR,
                                             RING_BYTES + MAX_RIDER_BYTES, NULL, &result);
    TRY(opencl_check(result, "clCreateBuffer"));
    ring->mapped = opencl_api.clEnqueueMapBuffer(
        device->queue, ring->buffer, true, OPENCL_MAP_READ | OPENCL_MAP_WRITE, 0,
        RING_BYTES + MAX_RIDER_BYTES, 0, NULL, NULL, &result);
    return opencl_check(result, "clEnqueueMapBuffer");
}

/* For when the queue is empty. */
static void reset(OpenclStaging *ring) {
    for (size_t i = 0; i < OPENCL_SEGMENTS; i++) opencl_forget(&ring->last_uses[i]);
    ring->current = 0;
    ring->used_bytes = 0;
}

void opencl_staging_destroy(OpenclDevice *device) {
    OpenclStaging *ring = &device->staging;
    reset(ring);
    if (ring->mapped) {
        opencl_api.clEnqueueUnmapMemObject(device->queue, ring->buffer, ring->mapped, 0, NULL,
                                           NULL);
        opencl_api.clFinish(device->queue);
    }
    if (ring->buffer) opencl_api.clReleaseMemObject(ring->buffer);
}

static plait_status await(ClEvent **event) {
    if (*event) TRY(OPENCL_CALL(clWaitForEvents, 1, event));
    opencl_forget(event);
    return PLAIT_OK;
}

/* Waits only if the uploads of a whole lap of the ring are still queued. */
static plait_status advance(OpenclDevice *device) {
    OpenclStaging *ring = &device->staging;
    ClEvent **last_use = &ring->last_uses[ring->current];
    opencl_forget(last_use);
    TRY(OPENCL_CALL(clEnqueueMarkerWithWaitList, device->queue, 0, NULL, last_use));
    TRY(OPENCL_CALL(clFlush, device->queue));
    size_t next = (ring->current + 1) % OPENCL_SEGMENTS;
    TRY(await(&ring->last_uses[next]));
    ring->current = next;
    ring->used_bytes = 0;
    return PLAIT_OK;
}

static size_t piece_bytes(size_t remaining) {
    return remaining < SEGMENT_BYTES ? remaining : SEGMENT_BYTES;
}

plait_status opencl_upload(OpenclDevice *device, ClBuffer *to, size_t offset, const char *from,
                           size_t size) {
    OpenclStaging *ring = &device->staging;
    for (size_t done = 0; done < size; done += SEGMENT_BYTES) {
        size_t bytes = piece_bytes(size - done);
        if (bytes > SEGMENT_BYTES - ring->used_bytes) TRY(advance(device));
        char *staged = ring->mapped + ring->current * SEGMENT_BYTES + ring->used_bytes;
        memcpy(staged, from + done, bytes);
        ring->used_bytes += (size_t)round_up((int64_t)bytes, CACHE_LINE);
        TRY(OPENCL_CALL(clEnqueueWriteBuffer, device->queue, to, false, offset + done, bytes,
                        staged, 0, NULL, NULL));
    }
    return PLAIT_OK;
}

/* Each turn asks for one piece and takes the one before. Any segment will do: the queue is in
 * order, so the uploads that use it come first. */
static plait_status download_pieces(OpenclDevice *device, char *to, ClBuffer *from, size_t offset,
                                    size_t size) {
    OpenclStaging *ring = &device->staging;
    size_t count = (size_t)ceil_div((int64_t)size, SEGMENT_BYTES);
    for (size_t turn = 0; turn <= count; turn++) {
        if (turn < count) {
            size_t segment = turn % OPENCL_SEGMENTS;
            size_t start = turn * SEGMENT_BYTES;
            bool is_alone = count == 1; /* Blocking then saves making an event. */
            opencl_forget(&ring->last_uses[segment]);
            TRY(OPENCL_CALL(clEnqueueReadBuffer, device->queue, from, is_alone, offset + start,
                            piece_bytes(size - start), ring->mapped + segment * SEGMENT_BYTES, 0,
                            NULL, is_alone ? NULL : &ring->last_uses[segment]));
            if (!is_alone) TRY(OPENCL_CALL(clFlush, device->queue));
        }
        if (turn > 0) {
            size_t segment = (turn - 1) % OPENCL_SEGMENTS;
            size_t start = (turn - 1) * SEGMENT_BYTES;
            TRY(await(&ring->last_uses[segment]));
            memcpy(to + start, ring->mapped + segment * SEGMENT_BYTES, piece_bytes(size - start));
        }
    }
    return PLAIT_OK;
}

plait_status opencl_download(OpenclDevice *device, char *to, ClBuffer *from, size_t offset,
                             size_t size) {
    plait_status status = download_pieces(device, to, from, offset, size);
    if (status != PLAIT_OK) opencl_api.clFinish(device->queue);
    reset(&device->staging);
    return status;
}

/* The rider lands after the ring. */
plait_status opencl_download_with(Driver *driver, Span span, uint64_t offset, void *data,
                                  size_t size, const Rider *rider) {
    OpenclDevice *device = opencl_device(driver);
    char *landing = device->staging.mapped + RING_BYTES;
    TRY(OPENCL_CALL(clEnqueueReadBuffer, device->queue, opencl_buffer(rider->span), false,
                    rider->span.offset, rider->size, landing, 0, NULL, NULL));
    TRY(opencl_download(device, data, opencl_buffer(span), span.offset + offset, size));
    memcpy(rider->data, landing, rider->size);
    return PLAIT_OK;
}
