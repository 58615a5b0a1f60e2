/* A list of commands over numbered buffers, run once or recorded and replayed.
 *
 * Running a batch binds the buffers, finds the hazards between commands, and passes index faults
 * from what each command reads to what it writes. */
#ifndef PLAIT_RUNTIME_BATCH_H
#define PLAIT_RUNTIME_BATCH_H

#include "runtime/device.h"

enum {
    FAULT_TABLE = -1,   /* The buffer number of the device's fault table. */
    OWN_CHECK = 1 << 30 /* In Binding.sources: the command's own index check. */
};

typedef struct {
    int32_t buffer; /* Into Batch.buffers. */
    bool is_written;
    uint32_t sources; /* If written: a bit for each binding that the new contents depend on. */
} Binding;

/* Launches set different words of the fault table, so they need no order, unless the API tracks
 * whole bindings. */
static inline bool binding_orders(const Device *device, const Binding *binding) {
    return binding->buffer != FAULT_TABLE ||
           !target_has(&device->target, PLAIT_FEATURE_BUFFER_ADDRESSES);
}

/* What the runtime needs to know about one command. */
typedef struct {
    Kernel *kernel; /* NULL for a copy or fill. */
    Binding *bindings;
    IndexCheck check;     /* `call` is NULL if it checks no index. */
    void *fault_argument; /* Where in the command's arguments the 32-bit fault slot goes. */
    /* NULL, or for each binding the image that the kernel takes as a texture, with rank 0 if none.
     */
    const TextureShape *images;
} Usage;

/* The batch borrows all its arrays. */
typedef struct {
    Device *device;
    size_t count;
    Command *commands;
    Usage *usages;
    bool *changed; /* Set it for a command whose arguments were rewritten since the last run. */
    size_t check_count;
    bool has_textures;
    Buffer **buffers; /* May be rebound between runs. */
    bool has_started; /* Set once a run, even one that then fails, may have changed a buffer. */

    Recording *recording;
    uint64_t pool_generation;
} Batch;

/* Does whatever might fail for lack of memory. Call it before each run. */
plait_status batch_prepare(Batch *batch);

/* Starts the commands one by one. */
plait_status batch_submit(Batch *batch);

/* Starts them as one recording, which the first call makes, unless they have textures. */
plait_status batch_replay(Batch *batch);

/* Waits for and drops the recording, if there is one. */
void batch_discard(Batch *batch);

#endif
