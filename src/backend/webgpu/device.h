/* What the files of the WebGPU back end share.
 *
 * wgpu-native reports an error by calling back before the failing call returns, and hands out an
 * invalid object that must still be released. It aborts if such an object reaches the queue, so
 * every call that can fail is followed by webgpu_check(). */
#ifndef PLAIT_BACKEND_WEBGPU_DEVICE_H
#define PLAIT_BACKEND_WEBGPU_DEVICE_H

#include "backend/webgpu/api.h"

/* survey.c */

typedef struct {
    WgpuAdapter *handle;
    plait_device_kind kind;
    WgpuLimits limits;
    uint32_t features[4]; /* Those that a device is opened with. */
    size_t feature_count;
    bool has_timestamps;
} WebgpuAdapter;

void webgpu_survey(Census *census);
const WebgpuAdapter *webgpu_adapter(size_t ordinal);

/* A Memory. */
typedef struct {
    WgpuBuffer *handle;
    uint64_t last_batch; /* The number of the last batch with a command that names it. */
} WebgpuBuffer;

/* An Executable. */
typedef struct {
    WgpuGroupLayout *layout;
    WgpuPipeline *pipeline;
    uint32_t uniform_bytes;
} WebgpuKernel;

enum {
    WEBGPU_UNIFORM_BYTES = 64 << 10,
    WEBGPU_BATCHES_IN_FLIGHT = 16,
    WEBGPU_CACHED_GROUPS = 2048,
};

/* The work that has not been submitted yet. */
typedef struct {
    WgpuEncoder *encoder; /* NULL until there is a command. */
    WgpuPass *pass;       /* Open from one dispatch to the next. */
    uint32_t commands;
    uint32_t uniform_bytes;
    uint64_t bound_bytes;
    uint64_t uploaded_bytes;
} WebgpuBatch;

typedef struct {
    WgpuGroup *handle;
    const WebgpuKernel *kernel;
    Span spans[MAX_BINDINGS];
} WebgpuGroup;

typedef struct {
    const WebgpuAdapter *adapter;
    WgpuDevice *handle;
    WgpuQueue *queue;

    bool has_error; /* One that webgpu_check() has not reported yet. */
    bool is_out_of_memory;
    bool has_stopped; /* Queued work was dropped, so every later call fails. */
    bool is_lost;
    char message[768];

    WebgpuBatch batch;
    uint64_t batch_number;                          /* From 1. */
    uint64_t submissions[WEBGPU_BATCHES_IN_FLIGHT]; /* wgpu's own numbers, or 0. */
    bool is_busy;

    /* Written before each batch starts, in queue order, so all batches use the same bytes. */
    WgpuBuffer *uniforms;
    char pending_uniforms[WEBGPU_UNIFORM_BYTES];

    /* These are made when first used. */
    WebgpuKernel *fill, *copy;
    WgpuBuffer *readback;
    uint64_t readback_bytes;
    bool is_readback_mapped;
    WgpuQuerySet *timestamps;
    WgpuBuffer *ticks;

    size_t group_count;
    WebgpuGroup groups[WEBGPU_CACHED_GROUPS];
} WebgpuDevice;

static inline WebgpuDevice *webgpu_device(Driver *driver) {
    return (WebgpuDevice *)driver;
}

static inline WebgpuBuffer *webgpu_buffer(Span span) {
    return (WebgpuBuffer *)span.memory;
}

/* backend.c */

/* Reports the first error since the last check as a failure to do `action`. */
plait_status webgpu_check(WebgpuDevice *device, const char *action);
plait_status webgpu_buffer_create(WebgpuDevice *device, uint64_t usage, uint64_t size,
                                  WgpuBuffer **buffer);

/* kernel.c */

plait_status webgpu_load(Driver *driver, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable);
void webgpu_unload(Driver *driver, Executable *executable);
/* Makes `launch` do what a COMMAND_FILL or COMMAND_COPY asks. */
plait_status webgpu_move_as_launch(WebgpuDevice *device, const Command *move, Command *launch);
/* The bind group of a launch, which lasts until the next call. */
plait_status webgpu_group_find(WebgpuDevice *device, const Command *launch, WgpuGroup **group);
/* A cached bind group keeps its buffers and its layout alive. */
void webgpu_groups_forget(WebgpuDevice *device);

/* queue.c */

/* The batch's encoder, outside any pass. */
WgpuEncoder *webgpu_encoder(WebgpuDevice *device);
/* Ends the pass and releases the encoder without submitting it. */
void webgpu_batch_drop(WebgpuDevice *device);
plait_status webgpu_submit(Driver *driver, const Command *command);
plait_status webgpu_flush(Driver *driver);
plait_status webgpu_wait(Driver *driver);

/* transfer.c */

plait_status webgpu_upload(Driver *driver, Span span, uint64_t offset, const void *data,
                           size_t size);
plait_status webgpu_download(Driver *driver, Span span, uint64_t offset, void *data, size_t size);
plait_status webgpu_timestamp(Driver *driver, uint32_t slot);
plait_status webgpu_read_timestamps(Driver *driver, uint32_t count, double *seconds);

#endif
