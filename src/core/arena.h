/* Many small allocations that end together. */
#ifndef PLAIT_CORE_ARENA_H
#define PLAIT_CORE_ARENA_H

#include "core/common.h"

/* Starts zeroed. */
typedef struct {
    struct ArenaBlock *last;
    size_t used;
} Arena;

/* Zeroed memory, aligned to 16 bytes. NULL, with an error recorded, if memory ran out. */
void *arena_allocate(Arena *arena, size_t size);
void *arena_copy(Arena *arena, const void *data, size_t size);
void arena_free(Arena *arena);

#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_allocate((arena), sizeof(Type) * (count)))

#endif
