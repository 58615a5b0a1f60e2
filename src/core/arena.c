#include "core/arena.h"

#include "core/error.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 16, BLOCK_BYTES = 32 << 10 };

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    size_t capacity;
    _Alignas(ALIGNMENT) char data[];
} ArenaBlock;

static void *take(Arena *arena, size_t size) {
    size = (size_t)round_up((int64_t)size, ALIGNMENT);
    if (!arena->last || arena->used + size > arena->last->capacity) {
        size_t capacity = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        ArenaBlock *block = malloc(sizeof *block + capacity);
        if (!block) {
            (void)FAIL_HOST_MEMORY();
            return NULL;
        }
        block->previous = arena->last;
        block->capacity = capacity;
        *arena = (Arena){.last = block};
    }
    arena->used += size;
    return arena->last->data + arena->used - size;
}

void *arena_allocate(Arena *arena, size_t size) {
    void *room = take(arena, size);
    return room ? memset(room, 0, size) : NULL;
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *room = take(arena, size);
    return room && size ? memcpy(room, data, size) : room;
}

void arena_free(Arena *arena) {
    while (arena->last) {
        ArenaBlock *block = arena->last;
        arena->last = block->previous;
        free(block);
    }
}
