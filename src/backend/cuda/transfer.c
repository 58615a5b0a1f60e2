/* Copies between host and device. The GPU can reach only pinned memory, so other data is staged
 * there a segment at a time, and the host copies one segment while the GPU moves another. */
#include "backend/cuda/device.h"

#include <string.h>

enum {
    RING_BYTES = STAGING_SEGMENTS * STAGING_SEGMENT_BYTES, /* A rider lands after it. */
    /* A direct upload must wait for the queue, as only one that overruns the ring otherwise does.
     */
    MIN_DIRECT_UPLOAD = RING_BYTES + 1,
    MIN_DIRECT_DOWNLOAD = 64 << 10,
};

plait_status cuda_staging_create(CudaStaging *staging) {
    for (size_t i = 0; i < STAGING_SEGMENTS; i++) {
        CudaEvent *event = NULL;
        TRY(CUDA_CALL(cuEventCreate, &event, CUDA_EVENT_WITHOUT_TIMING));
        staging->finished[i] = event;
    }
    void *memory = NULL;
    TRY(CUDA_CALL(cuMemHostAlloc, &memory, RING_BYTES + MAX_RIDER_BYTES, 0));
    staging->memory = memory;
    return PLAIT_OK;
}

void cuda_staging_destroy(CudaStaging *staging) {
    for (size_t i = 0; i < STAGING_SEGMENTS; i++) {
        if (staging->finished[i]) cuda_api.cuEventDestroy(staging->finished[i]);
    }
    if (staging->memory) cuda_api.cuMemFreeHost(staging->memory);
}

static char *segment_memory(const CudaStaging *staging, size_t segment) {
    return staging->memory + segment * STAGING_SEGMENT_BYTES;
}

static size_t chunk_bytes(size_t size, size_t start) {
    return size - start < STAGING_SEGMENT_BYTES ? size - start : STAGING_SEGMENT_BYTES;
}

/* Waits only if the uploads of a whole lap of the ring are still queued. */
static plait_status start_next_segment(CudaDevice *device) {
    CudaStaging *staging = &device->staging;
    size_t next = (staging->segment + 1) % STAGING_SEGMENTS;
    TRY(CUDA_CALL(cuEventRecord, staging->finished[staging->segment], device->stream));
    TRY(CUDA_CALL(cuEventSynchronize, staging->finished[next]));
    staging->segment = next;
    staging->used = 0;
    return PLAIT_OK;
}

static bool is_pinned(const char *data, size_t size) {
    CudaPointer pointer = cuda_pointer_describe(data);
    uint64_t offset = (uintptr_t)data - pointer.start;
    return pointer.memory_type == CUDA_MEMORY_TYPE_HOST && offset < pointer.size &&
           size <= pointer.size - offset;
}

static plait_status copy_directly(CudaDevice *device, char *to, const char *from, size_t size) {
    TRY(CUDA_CALL(cuMemcpyAsync, to, from, size, device->stream));
    return CUDA_CALL(cuStreamSynchronize, device->stream);
}

plait_status cuda_upload(CudaDevice *device, CudaAddress to, const char *from, size_t size) {
    if (size >= MIN_DIRECT_UPLOAD && is_pinned(from, size))
        return copy_directly(device, to, from, size);
    CudaStaging *staging = &device->staging;
    for (size_t start = 0; start < size; start += STAGING_SEGMENT_BYTES) {
        size_t bytes = chunk_bytes(size, start);
        if (staging->used + bytes > STAGING_SEGMENT_BYTES) TRY(start_next_segment(device));
        char *room = segment_memory(staging, staging->segment) + staging->used;
        staging->used += (size_t)round_up((int64_t)bytes, 64);
        memcpy(room, from + start, bytes);
        TRY(CUDA_CALL(cuMemcpyHtoDAsync, to + start, room, bytes, device->stream));
    }
    return PLAIT_OK;
}

static size_t download_segment(size_t start) {
    return start / STAGING_SEGMENT_BYTES % STAGING_SEGMENTS;
}

/* Any segment will do: the stream is in order, so the uploads that use it come first. */
static plait_status queue_download(CudaDevice *device, CudaAddress from, size_t size,
                                   size_t start) {
    size_t segment = download_segment(start);
    TRY(CUDA_CALL(cuMemcpyAsync, segment_memory(&device->staging, segment), from + start,
                  chunk_bytes(size, start), device->stream));
    bool is_last = size - start <= STAGING_SEGMENT_BYTES;
    if (is_last) return PLAIT_OK;
    return CUDA_CALL(cuEventRecord, device->staging.finished[segment], device->stream);
}

static plait_status download_chunks(CudaDevice *device, char *to, CudaAddress from, size_t size) {
    const CudaStaging *staging = &device->staging;
    TRY(queue_download(device, from, size, 0));
    for (size_t start = 0; start < size; start += STAGING_SEGMENT_BYTES) {
        size_t segment = download_segment(start);
        if (size - start > STAGING_SEGMENT_BYTES) {
            TRY(queue_download(device, from, size, start + STAGING_SEGMENT_BYTES));
            TRY(CUDA_CALL(cuEventSynchronize, staging->finished[segment]));
        } else {
            TRY(CUDA_CALL(cuStreamSynchronize, device->stream));
        }
        memcpy(to + start, segment_memory(staging, segment), chunk_bytes(size, start));
    }
    return PLAIT_OK;
}

plait_status cuda_download(CudaDevice *device, char *to, CudaAddress from, size_t size) {
    if (size >= MIN_DIRECT_DOWNLOAD && is_pinned(to, size))
        return copy_directly(device, to, from, size);
    plait_status status = download_chunks(device, to, from, size);
    /* A copy left in the queue would overwrite what a later upload stages. */
    if (status != PLAIT_OK) cuda_api.cuStreamSynchronize(device->stream);
    device->staging.used = 0;
    return status;
}

plait_status cuda_download_with(CudaDevice *device, char *to, CudaAddress from, size_t size,
                                const Rider *rider) {
    char *landing = device->staging.memory + RING_BYTES;
    TRY(CUDA_CALL(cuMemcpyAsync, landing, cuda_address(rider->span), rider->size, device->stream));
    TRY(cuda_download(device, to, from, size));
    memcpy(rider->data, landing, rider->size);
    return PLAIT_OK;
}
