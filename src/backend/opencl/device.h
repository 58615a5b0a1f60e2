/* What the files of the OpenCL back end share. */
#ifndef PLAIT_BACKEND_OPENCL_DEVICE_H
#define PLAIT_BACKEND_OPENCL_DEVICE_H

#include "backend/backend.h"
#include "backend/opencl/api.h"

/* A device as opencl_survey() found it. */
typedef struct {
    ClPlatform *platform;
    ClDevice *handle;
    uint64_t max_allocation_bytes;
    size_t max_argument_bytes;
    uint32_t sub_buffer_alignment; /* In bytes. */
    uint64_t float_abilities;      /* OPENCL_FP_ bits, for f32. */
    bool is_software;
    bool is_nvidia; /* Under NVIDIA's own driver. */
    bool takes_ptx;
    bool shares_host_memory; /* Coherently. */
} OpenclAdapter;

/* In the order of the census. */
extern OpenclAdapter opencl_adapters[MAX_BACKEND_DEVICES];

void opencl_survey(Census *census);
/* Fills in `adapter` and zeroed `facts`. Gives what makes the device unusable, or NULL. */
const char *opencl_examine(ClDevice *device, OpenclAdapter *adapter, DeviceFacts *facts);

enum { OPENCL_SEGMENTS = 4, OPENCL_MAX_AXES = 16 };

/* A ring of host memory that the device can reach, through which all transfers pass. */
typedef struct {
    ClBuffer *buffer;
    char *mapped;
    ClEvent *last_uses[OPENCL_SEGMENTS]; /* NULL where there is nothing to wait for. */
    size_t current;
    size_t used_bytes;
} OpenclStaging;

typedef struct {
    ClBuffer *buffer;
    void *pointer;
    size_t references; /* It is one Memory, however often it is wrapped. */
} OpenclHostBlock;

typedef struct {
    ClBuffer *buffer;
    uint64_t size;
} OpenclSpare;

typedef struct {
    const OpenclAdapter *adapter;
    OpenclAdapter adopted_adapter;
    ClContext *context;
    /* Profiling slows every command, so it has a queue of its own. Only `queue`, which is one of
     * the two, ever holds work. */
    ClQueue *queue;
    ClQueue *plain_queue;
    ClQueue *timed_queue; /* NULL until the first timestamp. */
    ClBuffer *scratch;    /* Holds arguments too large to pass by value, for one launch. */
    bool is_shared;       /* The user has `plain_queue`, so all work must stay on it. */
    OpenclSpare spares[MAX_BINDINGS]; /* Stand in for spans that cannot be sub-buffers. */
    LIST(OpenclHostBlock) host_blocks;
    OpenclStaging staging;
    ClEvent *timestamps[TIMESTAMP_SLOTS];
} OpenclDevice;

enum { OPENCL_MAX_ARGUMENT_WORDS = 1 + MAX_BINDINGS + MAX_PARAM_WORDS };

/* A Memory is the driver's buffer itself. */
static inline ClBuffer *opencl_buffer(Span span) {
    return (ClBuffer *)span.memory;
}

static inline OpenclDevice *opencl_device(Driver *driver) {
    return (OpenclDevice *)driver;
}

/* Releases the event, if there is one, and leaves NULL. */
static inline void opencl_forget(ClEvent **event) {
    if (*event) opencl_api.clReleaseEvent(*event);
    *event = NULL;
}

/* backend.c */

/* Finds the memory for a buffer or image that `function` made with `result`, or releases it. */
plait_status opencl_settle(const OpenclDevice *device, ClBuffer *made, const char *function,
                           ClResult result);
plait_status opencl_buffer_create(const OpenclDevice *device, uint64_t size, ClBuffer **buffer);
/* Completes a device that has its adapter, context and plain queue, or closes it. */
plait_status opencl_start(OpenclDevice *device, Driver **driver);

/* interop.c */

extern const Interop OPENCL_INTEROP;

void opencl_deallocate(Driver *driver, Memory *memory);

/* texture.c */

extern const TextureUnit OPENCL_TEXTURES;

/* transfer.c */

plait_status opencl_staging_create(OpenclDevice *device);
/* Also takes one that was only partly created. */
void opencl_staging_destroy(OpenclDevice *device);
plait_status opencl_upload(OpenclDevice *device, ClBuffer *to, size_t offset, const char *from,
                           size_t size);
plait_status opencl_download(OpenclDevice *device, char *to, ClBuffer *from, size_t offset,
                             size_t size);
plait_status opencl_download_with(Driver *driver, Span span, uint64_t offset, void *data,
                                  size_t size, const Rider *rider);

/* kernel.c */

typedef struct {
    ClProgram *program;
    ClKernel *handle;
    uint32_t group_size;
    uint32_t param_words;
    bool has_arguments_in_memory;
    /* These are only for a user's OpenCL C. */
    ForeignArgument *foreign_arguments;
    uint32_t foreign_argument_count;
    size_t foreign_group[3];
} OpenclKernel;

/* Fills a zeroed kernel, which must be released even if this fails. */
plait_status opencl_kernel_load(const OpenclDevice *device, const Ir *ir, const Bytes *code,
                                Bytes *binary, OpenclKernel *kernel);
plait_status opencl_kernel_build(const OpenclDevice *device, const char *name, const Bytes *code,
                                 OpenclKernel *kernel);
plait_status opencl_kernel_check_threads(const OpenclAdapter *adapter, const char *name,
                                         const OpenclKernel *kernel);

void opencl_unload(Driver *driver, Executable *executable);

/* interop_kernel.c */

plait_status opencl_foreign_load(Driver *driver, const ForeignKernel *foreign,
                                 Executable **executable);
plait_status opencl_foreign_launch(OpenclDevice *device, const Command *command);

/* command.c */

plait_status opencl_copy(OpenclDevice *device, Span from, Span to);
plait_status opencl_submit(OpenclDevice *device, const Command *command);

#endif
