/* What the files of the WebGPU back end share.
 *
 * wgpu-native puts an error in the innermost error scope before the failing call returns, and hands
 * out an invalid object that must still be released. It aborts if such an object reaches the queue,
 * so every call that can fail is made under WEBGPU_SCOPED() and followed by webgpu_check(). */
#ifndef PLAIT_BACKEND_WEBGPU_DEVICE_H
#define PLAIT_BACKEND_WEBGPU_DEVICE_H

#include "backend/backend.h"
#include "backend/webgpu/api.h"
#include "codegen/printer_wgsl.h"

/* api.c */

/* Fills `wgpu`, or the census's reason and remedy. */
bool webgpu_api_load(Census *census);

/* survey.c */

typedef struct {
    WgpuInstance *instance;
    WgpuAdapter *handle;
    WgpuDevice *adopted; /* The user's device, whose limits and features these are, or NULL. */
    plait_device_kind kind;
    WgpuLimits limits;
    uint32_t features[8]; /* Those that a device is opened with. */
    size_t feature_count;
    bool has_timestamps;
} WebgpuAdapter;

void webgpu_survey(Census *census);
const WebgpuAdapter *webgpu_adapter(size_t ordinal);
/* Completes an adapter that has only its first three members. False if it cannot run kernels. */
bool webgpu_examine(WebgpuAdapter *adapter, DeviceFacts *facts);

/* A Memory. */
typedef struct WebgpuBuffer {
    WgpuBuffer *handle;
    uint64_t last_batch; /* The number of the last batch with a command that names it. */
    bool is_wrapped;
    /* Kernels read 16 bytes at a time. If a wrapped buffer ends within the last 16, they get a copy
     * in this one. */
    struct WebgpuBuffer *padded;
    /* In place of `handle`, if it is a texture. */
    WgpuTexture *texture;
    WgpuTextureView *view;
} WebgpuBuffer;

/* An Executable. */
typedef struct {
    WgpuGroupLayout *layout;
    WgpuPipeline *pipeline;
    uint32_t uniform_bytes; /* 0 if it has no uniform buffer. */
    bool is_foreign;
    bool has_textures;
} WebgpuKernel;

typedef struct {
    const char *entry;
    WgpuText code;
    uint32_t buffer_count;
    bool is_written[MAX_BINDINGS];
    uint32_t texture_ranks[MAX_BINDINGS];
    uint32_t param_bytes;
    bool is_foreign;
} WebgpuSource;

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
    bool is_timed;
} WebgpuBatch;

typedef struct {
    WgpuGroup *handle;
    const WebgpuKernel *kernel;
    Span spans[MAX_BINDINGS];
} WebgpuGroup;

typedef struct {
    const WebgpuAdapter *adapter;
    WebgpuAdapter adopted_adapter;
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
    WgpuSampler *samplers[SAMPLER_COUNT];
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

/* How much of the uniform buffer comes before the params. */
static inline uint32_t webgpu_zero_bytes(const WebgpuKernel *kernel) {
    return kernel->is_foreign ? 0 : WGSL_ZERO_WORDS * sizeof(uint32_t);
}

/* errors.c */

/* The device may be shared with the user, whose errors and scopes must stay apart from Plait's. So
 * scopes are open only during a call from the runtime. */
void webgpu_scopes_open(WebgpuDevice *device);
void webgpu_scopes_close(WebgpuDevice *device);

static inline plait_status webgpu_scopes_pass(WebgpuDevice *device, plait_status status) {
    webgpu_scopes_close(device);
    return status;
}

#define WEBGPU_SCOPED(device, call) (webgpu_scopes_open(device), webgpu_scopes_pass(device, call))

void webgpu_keep_message(WebgpuDevice *device, WgpuText message);
void webgpu_note_loss(WebgpuDevice *device, WgpuText message);
/* Asks the device. wgpu gives one up after most failures of its driver, lack of memory included,
 * yet wgpu-native reports them as validation errors. A submission or a wait may then abort. */
bool webgpu_is_lost(WebgpuDevice *device);
/* Whether webgpu_check() would fail. */
bool webgpu_has_failed(WebgpuDevice *device);
/* Reports the first error since the last check as a failure to do `action`. */
plait_status webgpu_check(WebgpuDevice *device, const char *action);

/* backend.c */

/* Completes a device that has its adapter, handle and queue, or closes it. */
plait_status webgpu_start(WebgpuDevice *device, Driver **driver);
plait_status webgpu_allocate(WebgpuDevice *device, uint64_t size, WebgpuBuffer **buffer);
plait_status webgpu_buffer_create(WebgpuDevice *device, uint64_t usage, uint64_t size,
                                  WgpuBuffer **buffer);

/* interop.c */

extern const Interop WEBGPU_INTEROP;

/* Fails if the span is over a buffer that the user has destroyed since wrapping it. */
plait_status webgpu_span_check(WebgpuDevice *device, Span span);
/* Makes a binding a whole number of 16 bytes, which may queue a copy. */
void webgpu_span_pad(WebgpuDevice *device, Span *span);
/* Encodes a launch and drops it, so that an error in it cannot spoil a batch. */
plait_status webgpu_rehearse(WebgpuDevice *device, const WebgpuKernel *kernel, WgpuGroup *group);

/* kernel.c */

plait_status webgpu_kernel_create(WebgpuDevice *device, const WebgpuSource *source,
                                  WebgpuKernel **created);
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

/* texture.c */

extern const TextureUnit WEBGPU_TEXTURES;

/* transfer.c */

plait_status webgpu_upload(Driver *driver, Span span, uint64_t offset, const void *data,
                           size_t size);
/* `rider` may be NULL. */
plait_status webgpu_download(Driver *driver, Span span, uint64_t offset, void *data, size_t size,
                             const Rider *rider);
plait_status webgpu_timestamp(Driver *driver, uint32_t slot);
plait_status webgpu_read_timestamps(Driver *driver, uint32_t count, double *seconds);

#endif
