/* Growing buffers: bytes or text, and arrays of any type. */
#ifndef PLAIT_CORE_BYTES_H
#define PLAIT_CORE_BYTES_H

#include "core/common.h"

/* Starts zeroed. A zero byte always follows the contents, so text needs no closing step. When
 * memory runs out `failed` is set and later appends do nothing: check once, at the end. */
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} Bytes;

/* Adds `size` unset bytes and returns them, or NULL. */
void *bytes_extend(Bytes *bytes, size_t size);
void bytes_append(Bytes *bytes, const void *data, size_t size);
void bytes_print(Bytes *bytes, const char *format, ...) PRINTF_LIKE(2, 3);
void bytes_free(Bytes *bytes);

/* PLAIT_OK, or a recorded out-of-memory error if an append failed. */
plait_status bytes_status(const Bytes *bytes);

/* A growing array. Starts zeroed; free(list.items) ends it. */
#define LIST(Type)                                                                                 \
    struct {                                                                                       \
        Type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Appends a value. False, with an error recorded and the list unchanged, if memory ran out. */
#define LIST_PUSH(list, ...)                                                                       \
    (((list).count < (list).capacity ||                                                            \
      list_grow(&(list).items, &(list).capacity, sizeof(__typeof__((list).items[0])))) &&          \
     ((list).items[(list).count++] = (__VA_ARGS__), true))

bool list_grow(void *items_pointer, size_t *capacity, size_t item_size);

#endif
