/* The device memory pool.
 *
 * Sizes are rounded up to classes an eighth of a power of two apart, or a sixteenth if large. Small
 * buffers of one class share a slab, because drivers allocate slowly and Vulkan promises only 4,096
 * allocations. A released buffer can be reused at once: the device's one queue orders its old and
 * new users. */
#ifndef PLAIT_RUNTIME_POOL_H
#define PLAIT_RUNTIME_POOL_H

#include "backend/backend.h"
#include "runtime/faults.h"

enum { POOL_CLASS_COUNT = 16 * 64 };

struct Buffer {
    Span span;
    size_t references;
    struct Slab *slab;              /* NULL for memory that a user owns. */
    void (*release)(void *context); /* Tells that user when it is no longer needed. May be NULL. */
    void *release_context;
    Buffer *next_free;
    uint64_t read_at; /* Device.barrier_count when a command last read it, and wrote it. */
    uint64_t written_at;
    Taint taint;
    struct Texture *textures; /* The list of those made from it. */
};

typedef struct {
    struct Slab *slabs;
    Buffer *free_buffers[POOL_CLASS_COUNT];
    uint64_t buffer_counts[POOL_CLASS_COUNT]; /* Free or not. */
    uint64_t limit;                           /* 0 for none. */
    uint64_t bytes_in_use;
    uint64_t peak_bytes_in_use;
    uint64_t bytes_reserved;
    uint64_t allocations;
    /* Rises whenever memory goes back to the driver, after which an address may mean another. */
    uint64_t generation;
} Pool;

/* The size of the buffer that holds `bytes`. Buffers of one capacity are interchangeable. */
uint64_t pool_capacity(const Device *device, uint64_t bytes);

/* A buffer of at least `bytes` (1 or more) with one reference, unspecified contents and no taint.
 */
plait_status pool_acquire(Device *device, uint64_t bytes, Buffer **buffer);
/* Fails unless `bytes` more may be taken from the driver. */
plait_status pool_check_room(const Device *device, uint64_t bytes);
/* Counts `bytes` more as in use. */
void pool_note_use(Pool *pool, uint64_t bytes);
/* A buffer with one reference over a user's memory, outside the pool's accounts. */
plait_status buffer_import(Device *device, uint64_t handle, uint64_t offset, uint64_t bytes,
                           Buffer **buffer);

static inline bool buffer_is_imported(const Buffer *buffer) {
    return buffer && !buffer->slab;
}

/* Whether its one holder may write to it. */
static inline bool buffer_is_private(const Buffer *buffer) {
    return buffer->references == 1 && !buffer_is_imported(buffer);
}

Buffer *buffer_retain(Buffer *buffer);
void buffer_release(Device *device, Buffer *buffer);

/* Waits, drops cached tables and spare textures, and gives every unused slab back to the driver,
 * even if the wait failed. */
plait_status pool_trim(Device *device);

/* Calls `visit` on each buffer in use. */
void pool_visit(Device *device, void (*visit)(Buffer *buffer, void *context), void *context);

#endif
