#include "backend/cpu/sort_items.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* Calls an inline function with a constant layout, so that it is compiled once for each. */
#define SPECIALISED(function, layout, ...)                                                         \
    ((layout).bytes == 4        ? function((ItemLayout){4, 4}, __VA_ARGS__)                        \
     : (layout).bytes == 16     ? function((ItemLayout){8, 16}, __VA_ARGS__)                       \
     : (layout).rank_bytes == 4 ? function((ItemLayout){4, 8}, __VA_ARGS__)                        \
                                : function((ItemLayout){8, 8}, __VA_ARGS__))

enum {
    /* The most items that are placed by comparing all pairs. Wide ranks do not vectorise. */
    FEW = 64,
    FEW_WIDE = 20,
    COMPARED_AT_ONCE = 8,
    MAX_PASSES = 3,
    MIN_DIGIT_BITS = 6,
    MAX_DIGIT_BITS = 11,
};

INLINE uint64_t rank_at(ItemLayout layout, const char *items, int64_t i) {
    const void *item = items + i * layout.bytes;
    return layout.rank_bytes == 4 ? *(const uint32_t *)item : *(const uint64_t *)item;
}

INLINE uint64_t bin_at(ItemLayout layout, const char *items, int64_t i, Binning binning) {
    return (rank_at(layout, items, i) - binning.lowest) >> binning.shift;
}

INLINE void move(ItemLayout layout, char *to, int64_t place, const char *items, int64_t i) {
    memcpy(to + place * layout.bytes, items + i * layout.bytes, (size_t)layout.bytes);
}

/* The narrow ranks are made signed, because SSE2 compares no others. */
INLINE int32_t signed_rank_at(ItemLayout layout, const char *items, int64_t i) {
    return (int32_t)((uint32_t)rank_at(layout, items, i) ^ UINT32_C(0x80000000));
}

/* With `omp simd`, GCC 12 uses MMX registers here and leaves the x87 stack broken. */
INLINE RankRange narrow_range(ItemLayout layout, const char *items, int64_t count) {
    int32_t lowest = INT32_MAX;
    int32_t highest = INT32_MIN;
    for (int64_t i = 0; i < count; i++) {
        int32_t rank = signed_rank_at(layout, items, i);
        lowest = rank < lowest ? rank : lowest;
        highest = rank > highest ? rank : highest;
    }
    return (RankRange){(uint64_t)((int64_t)lowest - INT32_MIN),
                       (uint64_t)((int64_t)highest - INT32_MIN)};
}

INLINE RankRange find_range(ItemLayout layout, const char *items, int64_t count) {
    if (layout.rank_bytes == 4) return narrow_range(layout, items, count);
    RankRange range = {UINT64_MAX, 0};
    for (int64_t i = 0; i < count; i++) {
        uint64_t rank = rank_at(layout, items, i);
        range.lowest = rank < range.lowest ? rank : range.lowest;
        range.highest = rank > range.highest ? rank : range.highest;
    }
    return range;
}

RankRange items_range(ItemLayout layout, const char *items, int64_t count) {
    return SPECIALISED(find_range, layout, items, count);
}

INLINE void tally(ItemLayout layout, const char *items, int64_t count, Binning binning,
                  uint32_t *totals) {
    for (int64_t i = 0; i < count; i++) totals[bin_at(layout, items, i, binning)]++;
}

void items_tally(ItemLayout layout, const char *items, int64_t count, Binning binning,
                 uint32_t *totals) {
    SPECIALISED(tally, layout, items, count, binning, totals);
}

/* There are more streams of writes than the hardware follows, so each asks for its next line. */
INLINE void deal(ItemLayout layout, const char *items, int64_t count, Binning binning,
                 const uint16_t *buckets, uint32_t *next, char *to) {
    for (int64_t i = 0; i < count; i++) {
        int64_t place = next[buckets[bin_at(layout, items, i, binning)]]++;
        __builtin_prefetch(to + place * layout.bytes + 64, 1, 2);
        move(layout, to, place, items, i);
    }
}

void items_deal(ItemLayout layout, const char *items, int64_t count, Binning binning,
                const uint16_t *buckets, uint32_t *next, char *to) {
    SPECIALISED(deal, layout, items, count, binning, buckets, next, to);
}

typedef int32_t Quad __attribute__((vector_size(16)));

INLINE void count_smaller_narrow(ItemLayout layout, const char *items, int64_t count,
                                 int32_t *smaller) {
    int32_t ranks[FEW + COMPARED_AT_ONCE];
    for (int64_t i = 0; i < count; i++) ranks[i] = signed_rank_at(layout, items, i);
    memset(ranks + count, 0, COMPARED_AT_ONCE * sizeof ranks[0]);
    for (int64_t first = 0; first < count; first += COMPARED_AT_ONCE) {
        Quad own[2];
        Quad totals[2] = {{0}, {0}};
        memcpy(own, ranks + first, sizeof own);
        for (int64_t i = 0; i < count; i++) {
            totals[0] -= own[0] > ranks[i];
            totals[1] -= own[1] > ranks[i];
        }
        memcpy(smaller + first, totals, sizeof totals);
    }
}

INLINE void count_smaller_wide(ItemLayout layout, const char *items, int64_t count,
                               int32_t *smaller) {
    for (int64_t i = 0; i < count; i++) {
        int32_t total = 0;
        for (int64_t j = 0; j < count; j++)
            total += rank_at(layout, items, j) < rank_at(layout, items, i);
        smaller[i] = total;
    }
}

/* An item goes after all smaller ones and its earlier equals. No branch depends on the data. */
INLINE char *sort_few(ItemLayout layout, const char *items, char *to, int64_t count) {
    int32_t smaller[FEW];
    uint8_t equals[FEW] = {0};
    if (layout.rank_bytes == 4) {
        count_smaller_narrow(layout, items, count, smaller);
    } else {
        count_smaller_wide(layout, items, count, smaller);
    }
    for (int64_t i = 0; i < count; i++)
        move(layout, to, smaller[i] + equals[smaller[i]]++, items, i);
    return to;
}

typedef struct {
    Binning binning;
    int passes;
    int bits; /* Of each. */
} Digits;

static void totals_to_starts(uint32_t *totals, int64_t count) {
    uint32_t start = 0;
    for (int64_t i = 0; i < count; i++) {
        uint32_t total = totals[i];
        totals[i] = start;
        start += total;
    }
}

/* Each pass counts the digits for the next as it moves the items. */
INLINE char *sort_by_digits(ItemLayout layout, char *items, char *spare, int64_t count,
                            Digits digits) {
    uint32_t tables[2][1 << MAX_DIGIT_BITS];
    const uint32_t mask = (1U << digits.bits) - 1;
    const size_t table_bytes = sizeof tables[0][0] << digits.bits;
    Binning binning = digits.binning;
    memset(tables[0], 0, table_bytes);
    for (int64_t i = 0; i < count; i++) tables[0][bin_at(layout, items, i, binning) & mask]++;
    for (int pass = 1; pass < digits.passes; pass++, binning.shift += digits.bits) {
        uint32_t *next = tables[(pass - 1) % 2];
        uint32_t *totals = tables[pass % 2];
        totals_to_starts(next, mask + 1);
        memset(totals, 0, table_bytes);
        for (int64_t i = 0; i < count; i++) {
            uint64_t bin = bin_at(layout, items, i, binning);
            totals[(bin >> digits.bits) & mask]++;
            move(layout, spare, next[bin & mask]++, items, i);
        }
        char *moved = spare;
        spare = items;
        items = moved;
    }
    uint32_t *next = tables[(digits.passes - 1) % 2];
    totals_to_starts(next, mask + 1);
    for (int64_t i = 0; i < count; i++)
        move(layout, spare, next[bin_at(layout, items, i, binning)]++, items, i);
    return spare;
}

/* Not inlined, so that its tables are off the stack when the sort recurses. */
__attribute__((noinline)) static char *sort_by_bins(ItemLayout layout, char *items, char *spare,
                                                    int64_t count, Digits digits) {
    return SPECIALISED(sort_by_digits, layout, items, spare, count, digits);
}

/* Enough leading bits to tell most items apart, in tables no larger than the items. */
static Digits choose_digits(RankRange range, int64_t count) {
    int64_t most_bits =
        min_i64(max_i64(bit_length((uint64_t)count) - 1, MIN_DIGIT_BITS), MAX_DIGIT_BITS);
    Binning binning = binning_of(range, (int)most_bits * MAX_PASSES);
    int64_t bits = bit_length(range.highest - range.lowest) - binning.shift;
    int64_t passes = max_i64(ceil_div(bits, most_bits), 1);
    return (Digits){binning, (int)passes, (int)ceil_div(bits, passes)};
}

INLINE void sort_within_bins(ItemLayout layout, char *items, char *spare, int64_t count,
                             Binning binning) {
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        const uint64_t bin = bin_at(layout, items, first, binning);
        while (end < count && bin_at(layout, items, end, binning) == bin) end++;
        if (end - first == 1) continue;
        char *run = items + first * layout.bytes;
        const char *sorted = items_sort(layout, run, spare, end - first);
        if (sorted != run) memcpy(run, sorted, (size_t)((end - first) * layout.bytes));
    }
}

char *items_sort(ItemLayout layout, char *items, char *spare, int64_t count) {
    if (count <= (layout.rank_bytes == 4 ? FEW : FEW_WIDE))
        return SPECIALISED(sort_few, layout, items, spare, count);
    const RankRange range = items_range(layout, items, count);
    if (range.lowest == range.highest) return items;
    const Digits digits = choose_digits(range, count);
    char *sorted = sort_by_bins(layout, items, spare, count, digits);
    if (digits.binning.shift > 0) {
        SPECIALISED(sort_within_bins, layout, sorted, sorted == items ? spare : items, count,
                    digits.binning);
    }
    return sorted;
}

/* One rank of each row, made signed. */
typedef struct {
    int32_t ranks[NETWORK_ROWS];
} Column;

INLINE void order_pair(Column *restrict low, Column *restrict high) {
    for (int row = 0; row < NETWORK_ROWS; row += 4) {
        Quad a;
        Quad b;
        memcpy(&a, low->ranks + row, sizeof a);
        memcpy(&b, high->ranks + row, sizeof b);
        const Quad change = (a ^ b) & (a > b);
        a ^= change;
        b ^= change;
        memcpy(low->ranks + row, &a, sizeof a);
        memcpy(high->ranks + row, &b, sizeof b);
    }
}

/* Orders columns i and i + distance, for each i whose `bit` is as in `first`. */
static void order_pairs(Column *columns, int64_t length, int64_t bit, int64_t first,
                        int64_t distance) {
    for (int64_t i = 0; (i | first) + distance < length; i = ((i | bit) + 1) & ~bit)
        order_pair(&columns[i | first], &columns[(i | first) + distance]);
}

/* Batcher's merge exchange, a network for any length. Equal ranks cannot be told apart, so it need
 * not be stable. */
void items_sort_together(uint32_t *ranks, void *spare, int64_t length) {
    const uint32_t sign = UINT32_C(0x80000000);
    Column *columns = spare;
    for (int64_t i = 0; i < length; i++) {
        for (int row = 0; row < NETWORK_ROWS; row++)
            columns[i].ranks[row] = (int32_t)(ranks[row * length + i] ^ sign);
    }
    const int64_t top = next_power_of_two(length) / 2;
    for (int64_t bit = top; bit > 0; bit /= 2) {
        order_pairs(columns, length, bit, 0, bit);
        for (int64_t span = top; span > bit; span /= 2)
            order_pairs(columns, length, bit, bit, span - bit);
    }
    for (int64_t i = 0; i < length; i++) {
        for (int row = 0; row < NETWORK_ROWS; row++)
            ranks[row * length + i] = (uint32_t)columns[i].ranks[row] ^ sign;
    }
}
