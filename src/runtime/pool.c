#include "runtime/pool.h"

#include "core/error.h"
#include "runtime/texture.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SLAB_BYTES = 8 << 20, MAX_SLAB_BUFFERS = 64, CLASS_BITS = 4, LARGE_BYTES = 64 << 20 };

typedef struct Slab {
    struct Slab *next;
    Memory *memory;
    uint64_t bytes;
    size_t size_class;
    size_t used_count;
    size_t buffer_count;
    Buffer buffers[];
} Slab;

static int class_shift(uint64_t bytes) {
    return 63 - __builtin_clzll(bytes) - CLASS_BITS;
}

static uint64_t class_bytes(uint64_t bytes) {
    int64_t aligned = round_up((int64_t)bytes, SPAN_ALIGNMENT);
    const int shift = class_shift((uint64_t)aligned) + (aligned < LARGE_BYTES);
    return (uint64_t)round_up(aligned, INT64_C(1) << shift);
}

static size_t class_index(uint64_t bytes) {
    uint64_t rounded = class_bytes(bytes);
    int shift = class_shift(rounded);
    return ((size_t)shift << CLASS_BITS) + (size_t)(rounded >> shift) - (1 << CLASS_BITS);
}

static uint64_t largest_buffer(const Device *device) {
    return device->target.max_buffer_bytes / SPAN_ALIGNMENT * SPAN_ALIGNMENT;
}

uint64_t pool_capacity(const Device *device, uint64_t bytes) {
    uint64_t largest = largest_buffer(device);
    if (bytes > largest) return bytes;
    return class_bytes(bytes) < largest ? class_bytes(bytes) : largest;
}

static void push_free(Pool *pool, Buffer *buffer) {
    Buffer **head = &pool->free_buffers[buffer->slab->size_class];
    buffer->next_free = *head;
    *head = buffer;
}

plait_status pool_check_room(const Device *device, uint64_t bytes) {
    const Pool *pool = &device->pool;
    if (pool->limit && pool->bytes_reserved + bytes > pool->limit) {
        return FAIL(PLAIT_ERROR_MEMORY, "that passes its memory limit of %" PRIu64 " bytes",
                    pool->limit);
    }
    if (pool->bytes_reserved + bytes > device->choice.facts->memory_bytes) {
        return FAIL(PLAIT_ERROR_MEMORY, "it has %" PRIu64 " bytes in all",
                    device->choice.facts->memory_bytes);
    }
    return PLAIT_OK;
}

void pool_note_use(Pool *pool, uint64_t bytes) {
    pool->bytes_in_use += bytes;
    if (pool->bytes_in_use > pool->peak_bytes_in_use) pool->peak_bytes_in_use = pool->bytes_in_use;
}

static plait_status add_slab(Device *device, uint64_t capacity, size_t count) {
    Pool *pool = &device->pool;
    uint64_t bytes = capacity * count;
    TRY(pool_check_room(device, bytes));
    Slab *slab = calloc(1, sizeof *slab + count * sizeof(Buffer));
    if (!slab) return FAIL_HOST_MEMORY();
    plait_status status = DRIVER_CALL(device, allocate, bytes, &slab->memory);
    if (status != PLAIT_OK) {
        free(slab);
        return status;
    }
    slab->bytes = bytes;
    slab->size_class = class_index(capacity);
    slab->buffer_count = count;
    for (size_t i = count; i-- > 0;) {
        slab->buffers[i] = (Buffer){.span = {slab->memory, i * capacity, capacity}, .slab = slab};
        push_free(pool, &slab->buffers[i]);
    }
    slab->next = pool->slabs;
    pool->slabs = slab;
    pool->bytes_reserved += bytes;
    pool->buffer_counts[slab->size_class] += count;
    pool->allocations++;
    return PLAIT_OK;
}

/* A slab doubles its class at most, so a size that is used once wastes nothing. Under a limit,
 * slabs are kept small enough that spare buffers do not use it up. */
static size_t slab_buffer_count(const Pool *pool, uint64_t capacity) {
    int64_t bytes = pool->limit ? min_i64(SLAB_BYTES, (int64_t)(pool->limit / 32)) : SLAB_BYTES;
    int64_t most = min_i64(MAX_SLAB_BUFFERS, (int64_t)pool->buffer_counts[class_index(capacity)]);
    return (size_t)max_i64(1, min_i64(most, bytes / (int64_t)capacity));
}

static plait_status refill(Device *device, uint64_t capacity) {
    bool can_share = !device->choice.facts->needs_whole_buffers;
    plait_status status =
        add_slab(device, capacity, can_share ? slab_buffer_count(&device->pool, capacity) : 1);
    if (status != PLAIT_ERROR_MEMORY) return status;
    TRY(pool_trim(device));
    status = add_slab(device, capacity, 1);
    if (status != PLAIT_ERROR_MEMORY) return status;
    return FAIL(status,
                "out of memory on %s, asked for %" PRIu64 " bytes with %" PRIu64 " in use: %s",
                device->selector, capacity, device->pool.bytes_in_use, error_detail());
}

static plait_status refuse_size(const Device *device, uint64_t bytes) {
    uint64_t total = device->choice.facts->memory_bytes;
    if (bytes > total) {
        return FAIL(PLAIT_ERROR_MEMORY,
                    "out of memory on %s: a tensor needs %" PRIu64
                    " bytes, and the device has %" PRIu64,
                    device->selector, bytes, total);
    }
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "a tensor needs %" PRIu64 " bytes, over the limit of %" PRIu64
                " bytes for one buffer on %s",
                bytes, largest_buffer(device), device->selector);
}

plait_status pool_acquire(Device *device, uint64_t bytes, Buffer **buffer) {
    if (bytes > largest_buffer(device)) return refuse_size(device, bytes);
    Pool *pool = &device->pool;
    uint64_t capacity = pool_capacity(device, bytes);
    Buffer **head = &pool->free_buffers[class_index(capacity)];
    if (!*head) TRY(refill(device, capacity));
    *buffer = *head;
    *head = (*buffer)->next_free;
    (*buffer)->references = 1;
    (*buffer)->slab->used_count++;
    taint_clear(&(*buffer)->taint);
    pool_note_use(pool, capacity);
    return PLAIT_OK;
}

plait_status buffer_import(Device *device, uint64_t handle, uint64_t offset, uint64_t bytes,
                           Buffer **buffer) {
    TRY(device_check_interop(device));
    if (!handle) return FAIL(PLAIT_ERROR_ARGUMENT, "the buffer's handle is 0");
    if (bytes > largest_buffer(device)) return refuse_size(device, bytes);
    Buffer *imported = malloc(sizeof *imported);
    if (!imported) return FAIL_HOST_MEMORY();
    *imported = (Buffer){.references = 1, .written_at = device->barrier_count};
    plait_status status =
        DRIVER_CALL(device, interop->wrap, handle, offset, bytes, &imported->span);
    if (status == PLAIT_OK) {
        *buffer = imported;
    } else {
        free(imported);
    }
    return status;
}

static void return_imported(Device *device, Buffer *buffer) {
    (void)device_wait(device);
    if (!device->backend->interop->wraps_for_free)
        DRIVER_RETURN(device, deallocate, buffer->span.memory);
    device->pool.generation++;
    if (buffer->release) buffer->release(buffer->release_context);
    free(buffer);
}

Buffer *buffer_retain(Buffer *buffer) {
    if (buffer) buffer->references++;
    return buffer;
}

void buffer_release(Device *device, Buffer *buffer) {
    if (!buffer || --buffer->references > 0) return;
    if (buffer->textures) textures_detach(device, buffer);
    if (buffer_is_imported(buffer)) {
        return_imported(device, buffer);
        return;
    }
    buffer->slab->used_count--;
    device->pool.bytes_in_use -= buffer->span.size;
    push_free(&device->pool, buffer);
}

static void unlist_unused_slabs(Pool *pool) {
    for (size_t size_class = 0; size_class < POOL_CLASS_COUNT; size_class++) {
        Buffer **link = &pool->free_buffers[size_class];
        while (*link) {
            if ((*link)->slab->used_count == 0) {
                *link = (*link)->next_free;
            } else {
                link = &(*link)->next_free;
            }
        }
    }
}

plait_status pool_trim(Device *device) {
    Pool *pool = &device->pool;
    plait_status status = device_wait(device);
    tables_drop(device);
    textures_drop_spares(device);
    if (device->backend->trim && device_enter(device) == PLAIT_OK) {
        device->backend->trim(device->driver);
        device_leave(device, PLAIT_OK);
    }
    unlist_unused_slabs(pool);
    for (Slab **link = &pool->slabs; *link;) {
        Slab *slab = *link;
        if (slab->used_count > 0) {
            link = &slab->next;
            continue;
        }
        *link = slab->next;
        DRIVER_RETURN(device, deallocate, slab->memory);
        pool->bytes_reserved -= slab->bytes;
        pool->buffer_counts[slab->size_class] -= slab->buffer_count;
        pool->generation++;
        free(slab);
    }
    return status;
}

void pool_visit(Device *device, void (*visit)(Buffer *buffer, void *context), void *context) {
    for (Slab *slab = device->pool.slabs; slab; slab = slab->next) {
        for (size_t i = 0; i < slab->buffer_count; i++) {
            if (slab->buffers[i].references > 0) visit(&slab->buffers[i], context);
        }
    }
}
