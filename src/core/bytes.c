#include "core/bytes.h"

#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *bytes_extend(Bytes *bytes, size_t size) {
    if (bytes->failed) return NULL;
    if (bytes->size + size >= bytes->capacity) {
        size_t capacity = 2 * (bytes->size + size) + 64;
        char *data = realloc(bytes->data, capacity);
        if (!data) {
            bytes->failed = true;
            return NULL;
        }
        bytes->data = data;
        bytes->capacity = capacity;
    }
    char *room = bytes->data + bytes->size;
    bytes->size += size;
    bytes->data[bytes->size] = '\0';
    return room;
}

void bytes_append(Bytes *bytes, const void *data, size_t size) {
    void *room = bytes_extend(bytes, size);
    if (room && size) memcpy(room, data, size);
}

void bytes_print(Bytes *bytes, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = bytes_extend(bytes, length);
    if (!room) return;
    va_start(arguments, format);
    vsnprintf(room, length + 1, format, arguments);
    va_end(arguments);
}

void bytes_free(Bytes *bytes) {
    free(bytes->data);
    *bytes = (Bytes){0};
}

plait_status bytes_status(const Bytes *bytes) {
    return bytes->failed ? FAIL_HOST_MEMORY() : PLAIT_OK;
}

bool list_grow(void *items_pointer, size_t *capacity, size_t item_size) {
    void *items = NULL;
    memcpy(&items, items_pointer, sizeof items);
    size_t larger = *capacity ? 2 * *capacity : 16;
    items = realloc(items, larger * item_size);
    if (!items) {
        (void)FAIL_HOST_MEMORY();
        return false;
    }
    memcpy(items_pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}
