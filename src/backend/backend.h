/* The interface between the runtime and a back end.
 *
 * A back end moves bytes and runs kernels on one in-order queue per device. The runtime calls one
 * Driver from one thread at a time, but not always the same thread, and different Drivers may be in
 * use at once. Failures are recorded with FAIL(). A back end never prints, aborts or exits, and the
 * process may end with work queued and drivers open. */
#ifndef PLAIT_BACKEND_BACKEND_H
#define PLAIT_BACKEND_BACKEND_H

#include "backend/routine.h"
#include "kernel/fusion.h"
#include "kernel/ir.h"

#include <plait/native.h>

/* Opaque to the runtime. A back end casts them to and from its own structs. */
typedef struct Driver Driver;         /* An open device. */
typedef struct Memory Memory;         /* One allocation. */
typedef struct Executable Executable; /* A loaded kernel. */
typedef struct Recording Recording;   /* A command list that can be replayed. */

enum { MAX_BACKEND_DEVICES = 16, SPAN_ALIGNMENT = 256, TIMESTAMP_SLOTS = 1024 };

typedef struct {
    char name[256];
    char identity[384]; /* Differs whenever compiled kernels might: chip, driver and compiler. */
    plait_device_kind kind;
    char vendor[64]; /* Such as "NVIDIA", or "" if unknown. */
    uint64_t memory_bytes;
    /* The API cannot read one span of an allocation while it writes another. Every Span is then a
     * whole allocation. */
    bool needs_whole_buffers;
    Target target;
} DeviceFacts;

/* What a back end found on this machine. With no devices, it says why and what to do. */
typedef struct {
    size_t count;
    DeviceFacts devices[MAX_BACKEND_DEVICES];
    char reason[256];
    char remedy[256];
} Census;

/* Part of an allocation. `offset` is a multiple of SPAN_ALIGNMENT, and `size` a positive multiple
 * of 16 within Target.max_buffer_bytes. If the memory is wrapped, or a copy's other side is, `size`
 * may be any multiple of 4. */
typedef struct {
    Memory *memory;
    uint64_t offset;
    uint64_t size;
} Span;

enum { MAX_RIDER_BYTES = 2048 };

/* The first bytes of a span, which come to the host along with a download. */
typedef struct {
    Span span;
    void *data;
    size_t size; /* A positive multiple of 4, up to MAX_RIDER_BYTES. */
} Rider;

typedef struct {
    int64_t offset; /* All in elements. Strides may be negative or zero. */
    int64_t row_stride;
    int64_t column_stride;
    int64_t batch_strides[PLAIT_MAX_RANK];
} MatrixLayout;

/* c[batch..., m, n] = a[batch..., m, k] b[batch..., k, n], with every size 1 or more. c is
 * row-major and dense. All three have `dtype`, any but bool. Sums are kept in
 * dtype_computed(dtype), at full precision, and rounded once. */
typedef struct {
    plait_dtype dtype;
    int batch_rank; /* 0 or more. Axes that could be merged have been. */
    int64_t batch[PLAIT_MAX_RANK];
    int64_t m, n, k;
    MatrixLayout a, b;
    bool allows_tf32; /* The factors of an f32 product need not have full precision. */
} Matmul;

typedef enum {
    COMMAND_LAUNCH,  /* `executable`. Arguments: its parameter words, or a Geometry if native. */
    COMMAND_MATMUL,  /* Bindings a, b, c. Arguments: a Matmul that takes_matmul() accepted. */
    COMMAND_ROUTINE, /* Arguments: a Routine that takes_routine() accepted. */
    COMMAND_COPY,    /* Bindings source, destination, which have one size and do not overlap. */
    COMMAND_FILL,    /* One binding. Arguments: the 32-bit word to fill it with. */
} CommandKind;

/* Nothing that a command points to outlives the call that receives it, but for `executable` and
 * the bindings' memory. */
typedef struct {
    CommandKind kind;
    /* It must wait for all earlier commands and see their writes. If false, it may overlap the
     * commands since the last one with this flag. */
    bool needs_barrier;
    Executable *executable;
    uint32_t groups[3]; /* Each 1 or more. Unused by native kernels. */
    uint32_t binding_count;
    Span *bindings;
    uint32_t argument_bytes;
    void *arguments;
} Command;

typedef struct {
    bool is_buffer;
    bool is_written;
    uint32_t place; /* A buffer's binding, or the byte at which a scalar lies in the arguments. */
    uint32_t bytes; /* Of a scalar: 4 or 8, and `place` is a multiple of it. */
} ForeignArgument;

/* A kernel in the API's own language, as plait_native_source describes it. It is launched like any
 * other, and the command's `argument_bytes` are this struct's, which may be 0. */
typedef struct {
    const Bytes *code;
    const char *entry;
    uint32_t group_size[3]; /* Each 1 or more. */
    size_t argument_count;
    const ForeignArgument *arguments;
    uint32_t buffer_count;   /* From 1 to Target.max_bindings. */
    uint32_t argument_bytes; /* At most MAX_PARAM_WORDS words. */
} ForeignKernel;

/* What <plait/native.h> needs of a back end. That header's promises hold here. */
typedef struct {
    plait_language language; /* 0 if it has none, and then load_foreign() is NULL. */
    /* Given back with unload(). */
    plait_status (*load_foreign)(Driver *driver, const ForeignKernel *kernel,
                                 Executable **executable);

    /* Fills in a zeroed `queue`. May be NULL. */
    void (*lend_queue)(Driver *driver, plait_native_queue *queue);
    /* Like open(), on the user's objects, which close() leaves alone. Fills in zeroed `facts`. With
     * `is_floor`, the target is PORTABLE_FLOOR. Called after survey(). May be NULL. */
    plait_status (*adopt_queue)(const plait_native_queue *queue, bool is_floor, DeviceFacts *facts,
                                Driver **driver);

    /* The API's name for an allocation, from whose start a Span's offset counts. */
    uint64_t (*memory_handle)(Memory *memory);
    /* A span of `size` bytes over the user's memory, which will only be read. Checks the alignment,
     * and what else it can. deallocate() of its memory leaves the user's alone. */
    plait_status (*wrap)(Driver *driver, uint64_t handle, uint64_t offset, uint64_t size,
                         Span *span);
    bool wraps_for_free; /* Wrapping makes nothing, so there is nothing to deallocate(). */
    /* Coherent host memory, whose handle can be wrapped. Given back with deallocate(). May be NULL.
     */
    plait_status (*allocate_host)(Driver *driver, uint64_t size, Memory **memory, void **pointer);
} Interop;

typedef struct {
    plait_dtype dtype; /* u8, f16 or f32. */
    uint32_t channels; /* 1, 2 or 4. */
    uint32_t rank;     /* 2 or 3. */
    uint32_t sizes[3]; /* Along x, y and z, within the target's limits. 1 where there is no axis. */
} TextureShape;

/* For targets with PLAIT_FEATURE_TEXTURES. A texture is a Memory that can only be filled, and bound
 * at offset 0 where a kernel has a texture. Such a launch is never recorded. */
typedef struct {
    uint32_t row_alignment; /* In bytes. */
    /* Like allocate() and deallocate(). */
    plait_status (*create)(Driver *driver, const TextureShape *shape, Memory **texture);
    void (*destroy)(Driver *driver, Memory *texture);
    /* Queues a copy of all its texels, after all earlier work and before all later work. Their rows
     * are `row_bytes` apart, which is their length rounded up to `row_alignment`. */
    plait_status (*fill)(Driver *driver, Memory *texture, const TextureShape *shape, Span texels,
                         uint32_t row_bytes);
} TextureUnit;

typedef struct {
    const char *name;
    const Interop *interop;      /* May be NULL. */
    const TextureUnit *textures; /* Likewise. */

    /* Loads the driver and lists its devices into a zeroed census. Called once in a process. */
    void (*survey)(Census *census);

    /* `target` is the device's own, or one with fewer features and lower limits. */
    plait_status (*open)(size_t ordinal, const Target *target, Driver **driver);
    /* Called after wait(), once everything made from the driver has been given back. */
    void (*close)(Driver *driver);

    /* Fails with PLAIT_ERROR_MEMORY when there is none, and the driver goes on working. */
    plait_status (*allocate)(Driver *driver, uint64_t size, Memory **memory);
    /* Called only when no queued work uses the memory. Recordings may still name it: they will be
     * told of the change before they run again, even if a new allocation has the same address. */
    void (*deallocate)(Driver *driver, Memory *memory);

    /* Transfers are ordered after all earlier work and before all later work. They move `size`
     * bytes (any positive number) at `offset` (a multiple of 4) within `span`. An upload may write
     * anything up to the next multiple of 4. It has finished with `data` when it returns, but
     * should not wait for earlier work; a download waits. */
    plait_status (*upload)(Driver *driver, Span span, uint64_t offset, const void *data,
                           size_t size);
    plait_status (*download)(Driver *driver, Span span, uint64_t offset, void *data, size_t size);
    /* Two downloads in one wait. May be NULL. */
    plait_status (*download_with)(Driver *driver, Span span, uint64_t offset, void *data,
                                  size_t size, const Rider *rider);

    /* A back end with load_native() gets every Fusion that way, and load() only users' kernels. It
     * may have no generate(), and `code` is then empty. */

    /* Appends the code that the driver takes. Depends on nothing but its arguments. */
    plait_status (*generate)(const Ir *ir, const Target *target, Bytes *code);
    const char *code_extension; /* Of a file of such code, such as "cu". */
    /* `binary` is empty, or holds what load() left there for the same code and identity in some
     * earlier process. If it is empty, load() puts there what would speed up the next load. */
    plait_status (*load)(Driver *driver, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable);
    /* load() may be called from several threads at once, and beside any other call. */
    bool loads_in_parallel;
    /* `fusion` may be cut off after fusion_bytes(), and lasts only for the call. */
    plait_status (*load_native)(Driver *driver, const Fusion *fusion, Executable **executable);
    /* Called only when no queued work or recording uses it. */
    void (*unload)(Driver *driver, Executable *executable);

    /* Whether COMMAND_MATMUL should do this product rather than the portable template. May be NULL.
     * A native back end takes every one. Libraries from vendors are used only if allowed, which is
     * the same in every call on one driver. */
    bool (*takes_matmul)(Driver *driver, const Matmul *matmul, bool allows_vendor);

    /* Likewise for COMMAND_ROUTINE. */
    bool (*takes_routine)(Driver *driver, const Routine *routine, bool allows_vendor);
    /* Takes the memory of its own that such a routine needs, so that it will not run short when it
     * is submitted or replayed before the next trim(). Fails like allocate(). May be NULL. */
    plait_status (*prepare_routine)(Driver *driver, const Routine *routine);
    /* Gives back the memory that it keeps for its own use and can take again. Called after wait().
     * May be NULL. */
    void (*trim)(Driver *driver);

    /* Queues one command. It may not start before flush(), wait() or download(). */
    plait_status (*submit)(Driver *driver, const Command *command);
    /* Starts what is queued, without waiting. */
    plait_status (*flush)(Driver *driver);
    plait_status (*wait)(Driver *driver);

    /* These three are NULL if submitting commands one by one is as fast. */

    /* Records at least one command without running anything. */
    plait_status (*record)(Driver *driver, const Command *commands, size_t count,
                           Recording **recording);
    /* Starts the recording, after all earlier work and before all later work, without waiting for
     * its own earlier runs. `commands` are as recorded, except that where `changed` is set, the
     * bindings and a launch's arguments may differ from the last call's. */
    plait_status (*replay)(Driver *driver, Recording *recording, const Command *commands,
                           const bool *changed);
    /* Called only when no queued work uses it. */
    void (*discard)(Driver *driver, Recording *recording);

    /* Queues a reading of the device's clock, taken once all earlier work has finished and before
     * later work starts. Slots are used in order from 0, and start again after read_timestamps().
     */
    plait_status (*timestamp)(Driver *driver, uint32_t slot);
    /* Waits, and gives the first `count` readings in seconds from any one origin. */
    plait_status (*read_timestamps)(Driver *driver, uint32_t count, double *seconds);
} Backend;

extern const Backend CPU_BACKEND;
extern const Backend CUDA_BACKEND;
extern const Backend VULKAN_BACKEND;
extern const Backend OPENCL_BACKEND;
extern const Backend WEBGPU_BACKEND;

#endif
