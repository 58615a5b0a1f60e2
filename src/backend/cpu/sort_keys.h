/* The passage between a sort's keys and the items of sort_items.h. */
#ifndef PLAIT_BACKEND_CPU_SORT_KEYS_H
#define PLAIT_BACKEND_CPU_SORT_KEYS_H

#include "backend/routine_sort.h"

/* The bits of a key or rank lie in the low end of each mask. */
typedef struct {
    int bytes;
    bool has_positions;
    uint64_t infinity; /* 0 for integers. */
    uint64_t flipped;  /* The bits that are inverted last. */
} KeyCoding;

KeyCoding key_coding(const Sort *sort);

/* Makes items [first, end) from those keys of a row. True if any is -0 or NaN, whose bits a rank
 * does not keep. */
bool keys_encode(const KeyCoding *coding, const char *keys, char *items, int64_t first,
                 int64_t end);

/* Writes the positions of the items if they have any, and else their keys. */
void keys_decode(const KeyCoding *coding, const char *items, char *result, int64_t count);

/* Gives the zeros and NaNs of a sorted row the bits that they had in `keys`. */
void keys_restore(const KeyCoding *coding, const char *keys, char *sorted, int64_t count);

#endif
