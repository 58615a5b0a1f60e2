/* Public structs that begin with their `size`, whose caller may have been built for an earlier or a
 * later version. Each library reports errors in its own way, so include this after its FAIL. */
#ifndef PLAIT_SHARED_SIZED_STRUCT_H
#define PLAIT_SHARED_SIZED_STRUCT_H

#include "macros.h"

#include <string.h>

enum { LARGEST_STRUCT = 4096 };

/* How much of the struct both the caller and this version know. */
static inline plait_status sized_struct_overlap(const void *theirs, size_t our_size, size_t *size) {
    if (!theirs) return FAIL(PLAIT_ERROR_ARGUMENT, "the struct is NULL");
    memcpy(size, theirs, sizeof *size);
    if (*size <= sizeof *size || *size > LARGEST_STRUCT) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "the struct's `size` is %zu: set it to the struct's sizeof", *size);
    }
    if (*size > our_size) *size = our_size;
    return PLAIT_OK;
}

static inline plait_status sized_struct_give(void *theirs, const void *ours, size_t our_size) {
    size_t size = 0;
    TRY(sized_struct_overlap(theirs, our_size, &size));
    memcpy((char *)theirs + sizeof size, (const char *)ours + sizeof size, size - sizeof size);
    return PLAIT_OK;
}

/* Copies `theirs`, which may be NULL, over zeros. */
static inline plait_status sized_struct_take(void *ours, size_t our_size, const void *theirs) {
    size_t size = 0;
    memset(ours, 0, our_size);
    if (!theirs) return PLAIT_OK;
    TRY(sized_struct_overlap(theirs, our_size, &size));
    for (size_t i = size; i < *(const size_t *)theirs; i++) {
        if (((const char *)theirs)[i])
            return FAIL(PLAIT_ERROR_UNSUPPORTED,
                        "the struct sets a field that Plait " PLAIT_VERSION " lacks");
    }
    memcpy(ours, theirs, size);
    /* The copy may be taken in its turn, and must not claim more than it has. */
    memcpy(ours, &size, sizeof size);
    return PLAIT_OK;
}

#endif
