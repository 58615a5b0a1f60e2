/* The table behind public handles. An id holds a kind, a slot and that slot's generation, so one
 * that was released or made up finds nothing. */
#ifndef PLAIT_GRAPH_HANDLE_H
#define PLAIT_GRAPH_HANDLE_H

#include "core/error.h"

typedef enum {
    HANDLE_TENSOR = 1,
    HANDLE_DEVICE,
    HANDLE_PROGRAM,
    HANDLE_KERNEL,
    HANDLE_MODULE,
    HANDLE_LOADER,
    HANDLE_TRAINER /* The last that fits below the bit of errors: see KIND_SHIFT. */
} HandleKind;

/* A new id for `object`, or an ErrorId if memory ran out. */
uint64_t handle_create(HandleKind kind, void *object);

/* Makes sure that the next `count` ids need no memory. */
plait_status handle_reserve(size_t count);

/* The object, or NULL. Records no error. */
void *handle_peek(HandleKind kind, uint64_t id);

/* The object. Or NULL, with the error that `id` carries, or one that says what is wrong with it. */
void *handle_find(HandleKind kind, uint64_t id);

/* Ends a valid handle. */
void handle_destroy(uint64_t id);

/* Whether releasing `id` has nothing to do: it is "none" or an error. */
static inline bool handle_owns_nothing(uint64_t id) {
    return id == 0 || is_error_id(id);
}

#endif
