/* An arena whose every allocation is its own, so that AddressSanitizer knows where each ends. */
#include "core/arena.h"

#include <stdlib.h>
#include <string.h>

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    _Alignas(16) char data[];
} ArenaBlock;

void *arena_allocate(Arena *arena, size_t size) {
    ArenaBlock *block = calloc(1, sizeof *block + size);
    if (!block) abort();
    block->previous = arena->last;
    arena->last = block;
    return block->data;
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *room = arena_allocate(arena, size);
    return size ? memcpy(room, data, size) : room;
}

void arena_free(Arena *arena) {
    for (ArenaBlock *block = arena->last; block; block = arena->last) {
        arena->last = block->previous;
        free(block);
    }
}
