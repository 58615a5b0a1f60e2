/* What one thread does towards a sort. An item is a key's rank, an unsigned integer that rises in
 * the order wanted and is equal for equal keys; and after it the key's position, if that is wanted.
 */
#ifndef PLAIT_BACKEND_CPU_SORT_ITEMS_H
#define PLAIT_BACKEND_CPU_SORT_ITEMS_H

#include "core/common.h"

typedef struct {
    int rank_bytes; /* 4 or 8. */
    int bytes;      /* The same, or twice that with a position. */
} ItemLayout;

typedef struct {
    uint64_t lowest, highest;
} RankRange;

/* An item's bin is (rank - lowest) >> shift. */
typedef struct {
    uint64_t lowest;
    int shift;
} Binning;

static inline int bit_length(uint64_t x) {
    return x ? 64 - __builtin_clzll(x) : 0;
}

/* Bins of equal width over `range`, of which there are at most 2^bits. */
static inline Binning binning_of(RankRange range, int bits) {
    return (Binning){range.lowest,
                     (int)max_i64(bit_length(range.highest - range.lowest) - bits, 0)};
}

RankRange items_range(ItemLayout layout, const char *items, int64_t count);

/* Adds to the total of each item's bin. */
void items_tally(ItemLayout layout, const char *items, int64_t count, Binning binning,
                 uint32_t *totals);

/* Moves each item to place next[buckets[bin]]++ of `to`. */
void items_deal(ItemLayout layout, const char *items, int64_t count, Binning binning,
                const uint16_t *buckets, uint32_t *next, char *to);

/* A stable sort, for items that fit the cache. Gives whichever array then holds them. */
char *items_sort(ItemLayout layout, char *items, char *spare, int64_t count);

enum { NETWORK_ROWS = 8, MAX_NETWORK_LENGTH = 2048 };

/* Sorts NETWORK_ROWS rows of bare 32-bit ranks in place, one in each lane of a vector. */
void items_sort_together(uint32_t *ranks, void *spare, int64_t length);

#endif
