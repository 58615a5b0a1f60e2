/* What the files of the CUDA back end share. Unless said, a function that takes a CudaDevice needs
 * the device's context to be current. */
#ifndef PLAIT_BACKEND_CUDA_DEVICE_H
#define PLAIT_BACKEND_CUDA_DEVICE_H

#include "backend/backend.h"
#include "backend/cuda/compiler.h"

typedef struct {
    int handle;
    int chip;
} CudaCard;

/* What cuda_survey() found. `cards` are in the order of the census. */
typedef struct {
    int driver_version; /* 1000 * major + 10 * minor, of the newest CUDA that it runs. */
    CudaCompiler compiler;
    size_t card_count;
    CudaCard cards[MAX_BACKEND_DEVICES];
    DeviceFacts facts[MAX_BACKEND_DEVICES];
} CudaMachine;

extern CudaMachine cuda_machine;

void cuda_survey(Census *census);

enum { STAGING_SEGMENTS = 4, STAGING_SEGMENT_BYTES = 2 << 20 };

/* A ring of pinned host memory, through which transfers of other memory pass. */
typedef struct {
    char *memory;
    CudaEvent *finished[STAGING_SEGMENTS]; /* Follows the last transfer of a segment not in use. */
    size_t segment;
    size_t used;
} CudaStaging;

typedef struct CudaPlan CudaPlan;
typedef struct CudaBlas CudaBlas;
typedef struct CudaSolver CudaSolver;
typedef struct DnnHandle DnnHandle;

typedef struct {
    CudaCard card;
    CudaContext *context;
    CudaStream *stream; /* The user's, or else `own_stream`. */
    CudaStream *own_stream;
    CudaStream *capture_stream; /* Runs nothing. Made when first used. */
    CudaStaging staging;
    CudaPlan *plans; /* The most recently used first. */
    /* Every routine works in it, so no two may overlap. It grows until the device is trimmed. */
    CudaAddress workspace;
    size_t workspace_bytes;

    CudaBlas *blas; /* NULL until a product is large enough for it. */
    bool lacks_blas;
    DnnHandle *dnn; /* Likewise. */
    bool lacks_dnn;
    CudaSolver *solver;                     /* NULL until the first matrix routine. */
    CudaEvent *timestamps[TIMESTAMP_SLOTS]; /* Made when first used. */
} CudaDevice;

enum { WRAPPED_ALIGNMENT = 16 };

/* What a Memory of this back end points to. */
typedef struct {
    CudaAddress address;
    void *pinned; /* The host's address, if it is from allocate_host(). */
    bool is_wrapped;
    CudaArray *array;                 /* If it is a texture. */
    uint64_t samplers[SAMPLER_COUNT]; /* Its texture objects. */
} CudaMemory;

static inline CudaAddress cuda_address(Span span) {
    return ((const CudaMemory *)span.memory)->address + span.offset;
}

/* backend.c */

/* Opens a card on a stream of its own in `context`, which need not be current. */
plait_status cuda_open(CudaCard card, CudaContext *context, Driver **driver);
/* Makes the device's context current, until cuda_leave() passes on `status`. */
plait_status cuda_enter(Driver *driver);
plait_status cuda_leave(plait_status status);
/* For giving things back, which goes on without an error of its own when the device is lost. */
bool cuda_enter_quietly(Driver *driver);

/* memory.c */

/* What the driver knows of an address. All zero for ordinary host memory. */
typedef struct {
    unsigned memory_type;
    CudaAddress on_device; /* NULL if the current context cannot reach it. */
    uint64_t start;        /* Of its allocation. */
    size_t size;
} CudaPointer;

CudaPointer cuda_pointer_describe(const char *pointer);
plait_status cuda_allocate(Driver *driver, uint64_t size, Memory **memory);
plait_status cuda_allocate_host(Driver *driver, uint64_t size, Memory **memory, void **pointer);
plait_status cuda_wrap(Driver *driver, uint64_t handle, uint64_t offset, uint64_t size, Span *span);
void cuda_memory_free(CudaMemory *memory);
/* Makes the device's workspace at least this large, for `library`. It may wait, and move it. */
plait_status cuda_workspace_reserve(CudaDevice *device, size_t bytes, const char *library);
/* Only when no queued work uses it. */
void cuda_workspace_free(CudaDevice *device);
/* Vendors' libraries often call that an internal error, or say that they cannot start. */
bool cuda_is_short_of_memory(void);

/* interop.c */

extern const Interop CUDA_INTEROP;

/* texture.c */

extern const TextureUnit CUDA_TEXTURES;

/* transfer.c */

plait_status cuda_staging_create(CudaStaging *staging);
/* Also takes one that was only partly created. */
void cuda_staging_destroy(CudaStaging *staging);
plait_status cuda_upload(CudaDevice *device, CudaAddress to, const char *from, size_t size);
plait_status cuda_download(CudaDevice *device, char *to, CudaAddress from, size_t size);
plait_status cuda_download_with(CudaDevice *device, char *to, CudaAddress from, size_t size,
                                const Rider *rider);

/* command.c */

typedef struct {
    CudaModule *module;
    CudaFunction *function;
    uint32_t group_size[3];
    /* Of a native kernel. Any other takes its buffers and then one struct of parameter words. */
    size_t argument_count;
    ForeignArgument arguments[];
} CudaKernel;

/* A launch in the driver's terms. It points into itself and into its command. */
typedef struct {
    CudaKernelNode node;
    void *arguments[MAX_BINDINGS + MAX_PARAM_WORDS];
    CudaAddress addresses[MAX_BINDINGS];
} CudaLaunch;

plait_status cuda_kernel_load(CudaDevice *device, const Ir *ir, const Bytes *code, Bytes *binary,
                              CudaKernel *kernel);
void cuda_launch_prepare(CudaLaunch *launch, const Command *command);
plait_status cuda_submit(CudaDevice *device, const Command *command);

/* recording.c */

typedef struct CudaRecording CudaRecording;

plait_status cuda_record(CudaDevice *device, const Command *commands, size_t count,
                         CudaRecording **recording);
plait_status cuda_replay(CudaDevice *device, CudaRecording *recording, const Command *commands,
                         const bool *changed);
void cuda_discard(CudaRecording *recording);

/* blas.c */

/* Whether cuBLASLt would be faster than the portable template. Needs no context. */
bool cuda_blas_is_worthwhile(const Matmul *matmul);
bool cuda_blas_takes(CudaDevice *device, const Matmul *matmul);
/* All of a device's products share one workspace, so no two may overlap. */
plait_status cuda_blas_multiply(CudaDevice *device, const Command *command);
void cuda_blas_destroy(CudaBlas *blas);

/* dnn_plans.c */

void cuda_dnn_destroy(DnnHandle *dnn);

/* solver.c */

/* Needs no context. */
bool cuda_solver_takes(const MatrixRoutine *routine);
/* Starts the libraries, and reserves the workspace. */
plait_status cuda_solver_prepare(CudaDevice *device, const MatrixRoutine *routine);
/* It may wait for the stream, so it cannot be recorded. */
plait_status cuda_solver_run(CudaDevice *device, const MatrixRoutine *routine,
                             const Span *bindings);
void cuda_solver_destroy(CudaSolver *solver);

#endif
