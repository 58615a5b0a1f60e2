/* A stable radix sort. Short rows are shared out among the threads. The threads split a long row
 * together, by its leading bits, into buckets that fit the cache, and then share those out. */
#include "backend/cpu/sort.h"

#include "backend/cpu/sort_items.h"
#include "backend/cpu/sort_keys.h"

#include <string.h>

enum {
    WORK_PER_KEY = 32,
    /* Neighbouring bins are joined into buckets, since the leading bits of floats are lopsided. */
    BIN_BITS = 14,
    BINS = 1 << BIN_BITS,
    WANTED_BUCKETS = 256,
    MAX_BUCKETS = 2 * WANTED_BUCKETS + 2,
    MIN_BUCKET_LENGTH = 1 << 14,
    /* Items are looked at this many at a time, while they are still in the cache. */
    BLOCK_LENGTH = 4096,
};

typedef struct {
    Cpu *cpu;
    KeyCoding coding;
    ItemLayout layout;
    int64_t length;
    int64_t batch_rows;
    int64_t result_bytes; /* Of one element. */
    int64_t thread_bytes; /* Of scratch. */
    const char *keys;
    char *result;
} Sorter;

static char *scratch_of(const Sorter *sorter, int64_t thread) {
    return sorter->cpu->scratch + thread * sorter->thread_bytes;
}

/* Takes one row, or NETWORK_ROWS. */
static void sort_batch(const Sorter *sorter, char *items, int64_t first, int64_t rows) {
    const KeyCoding *coding = &sorter->coding;
    const int64_t length = sorter->length;
    const int64_t row_bytes = length * coding->bytes;
    const char *keys = sorter->keys + first * row_bytes;
    char *result = sorter->result + first * length * sorter->result_bytes;
    char *spare = items + sorter->thread_bytes / 2;
    const bool loses_bits = keys_encode(coding, keys, items, 0, rows * length);
    if (rows == 1) {
        items = items_sort(sorter->layout, items, spare, length);
    } else {
        items_sort_together((uint32_t *)items, spare, length);
    }
    keys_decode(coding, items, result, rows * length);
    for (int64_t row = 0; row < rows && loses_bits && !coding->has_positions; row++)
        keys_restore(coding, keys + row * row_bytes, result + row * row_bytes, length);
}

static void sort_short_rows(void *context, int thread, int64_t first, int64_t end) {
    const Sorter *sorter = context;
    while (first < end) {
        const int64_t rows = end - first >= sorter->batch_rows ? sorter->batch_rows : 1;
        sort_batch(sorter, scratch_of(sorter, thread), first, rows);
        first += rows;
    }
}

/* A network costs more as rows grow, and a radix sort more as keys do. */
static bool suits_network(const Sort *sort) {
    const size_t bytes = plait_dtype_size(sort->dtype);
    return sort_item_bytes(sort) == 4 && sort->length <= MAX_NETWORK_LENGTH >> (bytes < 4 ? 4 : 0);
}

/* What is known of one thread's part of a stretch. It lies in a thread's scratch. */
typedef struct {
    RankRange range;
    bool loses_bits;
    uint32_t totals[BINS];
    uint32_t next[MAX_BUCKETS];
    uint16_t buckets[BINS]; /* Of each bin. Only the first portion has these. */
} Portion;

/* Elements [first, first + count) of a long row, which belong there once sorted. `items` and
 * `spare` are the whole row's. */
typedef struct {
    const Sorter *sorter;
    char *items, *spare;
    int64_t first, count;
    bool is_encoded;
    Team team;
    Binning binning;
    int64_t bucket_count;
    uint32_t starts[MAX_BUCKETS + 1];
} Stretch;

static Portion *portion_of(const Stretch *stretch, int64_t portion) {
    return (Portion *)scratch_of(stretch->sorter, portion);
}

static int64_t portion_start(const Stretch *stretch, int64_t portion) {
    return stretch->first + stretch->count * portion / stretch->team.threads;
}

static char *item_at(const Stretch *stretch, char *items, int64_t place) {
    return items + place * stretch->sorter->layout.bytes;
}

static RankRange join_ranges(RankRange a, RankRange b) {
    return (RankRange){a.lowest < b.lowest ? a.lowest : b.lowest,
                       a.highest > b.highest ? a.highest : b.highest};
}

static void survey(const Stretch *stretch, Portion *portion, int64_t first, int64_t end) {
    const Sorter *sorter = stretch->sorter;
    portion->range = (RankRange){UINT64_MAX, 0};
    portion->loses_bits = false;
    for (; first < end; first += BLOCK_LENGTH) {
        const int64_t count = min_i64(BLOCK_LENGTH, end - first);
        if (!stretch->is_encoded) {
            portion->loses_bits |=
                keys_encode(&sorter->coding, sorter->keys, stretch->items, first, first + count);
        }
        RankRange own = items_range(sorter->layout, item_at(stretch, stretch->items, first), count);
        portion->range = join_ranges(portion->range, own);
    }
}

static void tally(const Stretch *stretch, Portion *portion, int64_t first, int64_t end) {
    memset(portion->totals, 0, sizeof portion->totals);
    items_tally(stretch->sorter->layout, item_at(stretch, stretch->items, first), end - first,
                stretch->binning, portion->totals);
}

static void deal(const Stretch *stretch, Portion *portion, int64_t first, int64_t end) {
    items_deal(stretch->sorter->layout, item_at(stretch, stretch->items, first), end - first,
               stretch->binning, portion_of(stretch, 0)->buckets, portion->next, stretch->spare);
}

static void write_result(const Sorter *sorter, const char *sorted, int64_t first, int64_t count) {
    keys_decode(&sorter->coding, sorted, sorter->result + first * sorter->result_bytes, count);
}

static void write_as_they_are(const Stretch *stretch, Portion *portion, int64_t first,
                              int64_t end) {
    (void)portion;
    write_result(stretch->sorter, item_at(stretch, stretch->items, first), first, end - first);
}

typedef struct {
    const Stretch *stretch;
    void (*work)(const Stretch *stretch, Portion *portion, int64_t first, int64_t end);
} Step;

static void take_step(void *context, int thread, int64_t first, int64_t end) {
    (void)thread;
    const Step *step = context;
    const Stretch *stretch = step->stretch;
    for (int64_t i = first; i < end; i++) {
        step->work(stretch, portion_of(stretch, i), portion_start(stretch, i),
                   portion_start(stretch, i + 1));
    }
}

static void for_each_portion(Step step) {
    cpu_share(step.stretch->team, step.stretch->team.threads, take_step, &step);
}

static void begin_bucket(Stretch *stretch) {
    for (int i = 0; i < stretch->team.threads; i++)
        portion_of(stretch, i)->next[stretch->bucket_count] = 0;
    stretch->bucket_count++;
}

/* Any two buckets in a row exceed the length wanted, which bounds their number. */
static void choose_buckets(Stretch *stretch) {
    const int64_t wanted = max_i64(ceil_div(stretch->count, WANTED_BUCKETS), MIN_BUCKET_LENGTH);
    int64_t filled = 0;
    begin_bucket(stretch);
    for (int bin = 0; bin < BINS; bin++) {
        int64_t total = 0;
        for (int i = 0; i < stretch->team.threads; i++)
            total += portion_of(stretch, i)->totals[bin];
        if (total == 0) continue;
        if (filled > 0 && filled + total > wanted) {
            begin_bucket(stretch);
            filled = 0;
        }
        filled += total;
        const int64_t bucket = stretch->bucket_count - 1;
        portion_of(stretch, 0)->buckets[bin] = (uint16_t)bucket;
        for (int i = 0; i < stretch->team.threads; i++)
            portion_of(stretch, i)->next[bucket] += portion_of(stretch, i)->totals[bin];
    }
}

/* Turns each portion's totals by bucket into the places where its items go. */
static void place_buckets(Stretch *stretch) {
    uint32_t start = (uint32_t)stretch->first;
    for (int64_t bucket = 0; bucket < stretch->bucket_count; bucket++) {
        stretch->starts[bucket] = start;
        for (int i = 0; i < stretch->team.threads; i++) {
            uint32_t *next = &portion_of(stretch, i)->next[bucket];
            const uint32_t total = *next;
            *next = start;
            start += total;
        }
    }
    stretch->starts[stretch->bucket_count] = start;
}

static void sort_short_buckets(void *context, int thread, int64_t first, int64_t end) {
    const Stretch *stretch = context;
    const Sorter *sorter = stretch->sorter;
    for (int64_t bucket = first; bucket < end; bucket++) {
        const int64_t start = stretch->starts[bucket];
        const int64_t count = stretch->starts[bucket + 1] - start;
        if (count > SORT_SHORT_LENGTH) continue;
        const char *sorted = items_sort(sorter->layout, item_at(stretch, stretch->spare, start),
                                        scratch_of(sorter, thread), count);
        write_result(sorter, sorted, start, count);
    }
}

/* True if encoding the keys lost bits. */
static bool sort_stretch(Stretch *stretch) {
    for_each_portion((Step){stretch, survey});
    RankRange range = {UINT64_MAX, 0};
    bool loses_bits = false;
    for (int i = 0; i < stretch->team.threads; i++) {
        range = join_ranges(range, portion_of(stretch, i)->range);
        loses_bits |= portion_of(stretch, i)->loses_bits;
    }
    if (range.lowest == range.highest) {
        for_each_portion((Step){stretch, write_as_they_are});
        return loses_bits;
    }
    stretch->binning = binning_of(range, BIN_BITS);
    for_each_portion((Step){stretch, tally});
    choose_buckets(stretch);
    place_buckets(stretch);
    for_each_portion((Step){stretch, deal});
    cpu_share(stretch->team, stretch->bucket_count, sort_short_buckets, stretch);
    for (int64_t bucket = 0; bucket < stretch->bucket_count; bucket++) {
        const int64_t start = stretch->starts[bucket];
        const int64_t count = stretch->starts[bucket + 1] - start;
        if (count <= SORT_SHORT_LENGTH) continue;
        sort_stretch(&(Stretch){stretch->sorter, stretch->spare, stretch->items, start, count,
                                .is_encoded = true, .team = stretch->team});
    }
    return loses_bits;
}

static void sort_long_rows(Sorter sorter, Team team, int64_t rows, char *space) {
    const int64_t length = sorter.length;
    for (int64_t row = 0; row < rows; row++) {
        bool loses_bits = sort_stretch(&(Stretch){
            &sorter, space, space + length * sorter.layout.bytes, 0, length, .team = team});
        if (loses_bits && !sorter.coding.has_positions)
            keys_restore(&sorter.coding, sorter.keys, sorter.result, length);
        sorter.keys += length * sorter.coding.bytes;
        sorter.result += length * sorter.result_bytes;
    }
}

plait_status sort_run(Cpu *cpu, const Sort *sort, const Span *bindings) {
    _Static_assert(sizeof(Portion) <= SORT_SHORT_LENGTH * sizeof(uint32_t), "it fits the scratch");
    const KeyCoding coding = key_coding(sort);
    const bool is_long = sort->length > SORT_SHORT_LENGTH;
    const int64_t item_bytes = sort_item_bytes(sort);
    const int64_t batch_rows = suits_network(sort) ? NETWORK_ROWS : 1;
    Sorter sorter = {
        .cpu = cpu,
        .coding = coding,
        .layout = {coding.bytes == 8 ? 8 : 4, (int)item_bytes},
        .length = sort->length,
        .batch_rows = batch_rows,
        .result_bytes = sort->gives_positions ? 8 : coding.bytes,
        .thread_bytes = is_long ? SORT_SHORT_LENGTH * item_bytes
                                : 2 * round_up(batch_rows * sort->length * item_bytes, CACHE_LINE),
        .keys = span_data(bindings[0]),
        .result = span_data(bindings[1]),
    };
    Team team = cpu_team(cpu, (double)sort->rows * (double)sort->length * WORK_PER_KEY);
    if (!is_long) team.threads = (int)min_i64(team.threads, sort->rows);
    TRY(cpu_reserve(cpu, team.threads * sorter.thread_bytes));
    if (is_long) {
        sort_long_rows(sorter, team, sort->rows, span_data(bindings[2]));
    } else {
        cpu_share(team, sort->rows, sort_short_rows, &sorter);
    }
    return PLAIT_OK;
}
