#include "graph/handle.h"

#include "core/bytes.h"

enum { GENERATION_SHIFT = 32, KIND_SHIFT = 60, LAST_GENERATION = (1 << 28) - 1 };

typedef struct {
    void *object; /* NULL while free. */
    uint64_t id;  /* The latest given out. */
    size_t next_free;
} Entry;

static LIST(Entry) entries;
static size_t first_free; /* A slot plus one, or 0. */
static size_t free_count;

static uint32_t generation_of(uint64_t id) {
    return (id >> GENERATION_SHIFT) & LAST_GENERATION;
}

uint64_t handle_create(HandleKind kind, void *object) {
    if (!first_free) {
        if (entries.count == UINT32_MAX) (void)FAIL(PLAIT_ERROR_MEMORY, "too many handles");
        if (entries.count == UINT32_MAX || !LIST_PUSH(entries, (Entry){0})) return error_latest();
        first_free = entries.count;
        free_count++;
    }
    free_count--;
    size_t slot = first_free - 1;
    Entry *entry = &entries.items[slot];
    first_free = entry->next_free;
    entry->object = object;
    entry->id = (uint64_t)kind << KIND_SHIFT |
                (uint64_t)(generation_of(entry->id) + 1) << GENERATION_SHIFT | slot;
    return entry->id;
}

plait_status handle_reserve(size_t count) {
    while (free_count + entries.capacity - entries.count < count) {
        if (!list_grow(&entries.items, &entries.capacity, sizeof(Entry))) return PLAIT_ERROR_MEMORY;
    }
    return PLAIT_OK;
}

void *handle_peek(HandleKind kind, uint64_t id) {
    uint32_t slot = (uint32_t)id;
    if (id >> KIND_SHIFT != kind || slot >= entries.count) return NULL;
    return entries.items[slot].id == id ? entries.items[slot].object : NULL;
}

void *handle_find(HandleKind kind, uint64_t id) {
    static const char *const NAMES[] = {"",       "tensor", "device", "program",
                                        "kernel", "module", "loader", "trainer"};
    void *object = handle_peek(kind, id);
    if (object) return object;
    if (is_error_id(id)) {
        error_restore(id);
    } else if (id == 0) {
        error_record(PLAIT_ERROR_HANDLE, "a %s is needed, but the handle is none (zeroed)",
                     NAMES[kind]);
    } else if (id >> KIND_SHIFT == kind && (uint32_t)id < entries.count) {
        error_record(PLAIT_ERROR_HANDLE, "stale %s handle: it was released%s", NAMES[kind],
                     kind == HANDLE_TENSOR ? ", or its scope has ended" : "");
    } else {
        error_record(PLAIT_ERROR_HANDLE, "not a %s handle", NAMES[kind]);
    }
    return NULL;
}

void handle_destroy(uint64_t id) {
    uint32_t slot = (uint32_t)id;
    entries.items[slot].object = NULL;
    /* A slot whose generations are spent is retired, so that no id ever comes back to life. */
    if (generation_of(id) == LAST_GENERATION) return;
    entries.items[slot].next_free = first_free;
    first_free = (size_t)slot + 1;
    free_count++;
}
