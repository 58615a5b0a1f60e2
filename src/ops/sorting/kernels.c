#include "ops/sorting/kernels.h"

#include "ops/launch.h"
#include "ops/scan.h"

#include <inttypes.h>
#include <stdio.h>

/* Threads are a power of two, items are odd, and their product is below 2^16. A group's shared
 * memory is a word for each item of its tile, two for each thread, and 2 KiB. No tile of a pass is
 * larger than the largest for a row. */
typedef struct {
    /* For the passes of a long sort. */
    uint32_t threads;
    uint32_t items[3]; /* Of a thread, by the words in one. */
    int64_t groups;    /* Aimed for. More balance better, and make a longer scan. */
    /* The most for a row that one group sorts alone. */
    uint32_t row_threads;
    uint32_t row_items;
} Tiling;

/* On NVIDIA's GPUs, these items take under 128 registers, so two groups share a multiprocessor. */
static const Tiling LARGE_TILING = {256, {17, 13, 11}, 4096, 512, 17};
static const Tiling MEDIUM_TILING = {256, {17, 13, 11}, 4096, 256, 17};
/* Also for software drivers, whose time to compile a kernel rises steeply with its items. */
static const Tiling SMALL_TILING = {128, {5, 5, 5}, 512, 128, 7};

enum {
    PAIRS_THREADS = 128, /* And so the longest row that is sorted by comparing all pairs. */
    MIN_ROW_THREADS = 32,
    SHORT_ROW_ITEMS = 9,
    SEARCH_THREADS = 128,
    DIGIT_BITS = 8,
    /* Some software drivers cut long loops short. */
    MAX_STRETCH_TILES = 1024,
    MAX_CONSTANTS = 12,
};

static bool suits(const Tiling *tiling, const Target *target) {
    return !target->is_software && target->max_group_size >= tiling->row_threads &&
           target->max_shared_bytes >= tiling->row_threads * (4 * tiling->row_items + 8) + 2048;
}

static const Tiling *tiling_for(const Target *target) {
    if (suits(&LARGE_TILING, target)) return &LARGE_TILING;
    return suits(&MEDIUM_TILING, target) ? &MEDIUM_TILING : &SMALL_TILING;
}

typedef struct {
    size_t count;
    plait_constant constants[MAX_CONSTANTS];
    char numbers[MAX_CONSTANTS][24];
} Variant;

static void define(Variant *variant, const char *name, const char *value) {
    variant->constants[variant->count++] = (plait_constant){name, value};
}

static void define_number(Variant *variant, const char *name, uint64_t value) {
    char *text = variant->numbers[variant->count];
    snprintf(text, sizeof variant->numbers[0], "%" PRIu64, value);
    define(variant, name, text);
}

static void define_flag(Variant *variant, const char *name, bool value) {
    define(variant, name, value ? "true" : "false");
}

static const char *unsigned_type(size_t bytes) {
    return bytes == 1 ? "u8" : bytes == 2 ? "u16" : bytes == 4 ? "u32" : "u64";
}

/* `count` is that of the largest tensor, whose elements take up to three words. */
static void define_keys(Variant *variant, plait_dtype dtype, int64_t count, uint32_t threads) {
    variant->count = 0;
    define(variant, "Key", unsigned_type(plait_dtype_size(dtype)));
    define(variant, "Index", count <= INT64_C(1) << 30 ? "u32" : "u64");
    define_flag(variant, "IS_SIGNED", dtype_is_signed(dtype));
    define_number(variant, "INFINITY_BITS", sort_infinity_bits(dtype));
    define_number(variant, "THREADS", threads);
}

static Node *launch(const char *file, const Variant *variant, int64_t groups,
                    Node *const *arguments) {
    const LibraryKernel kernel = {file, variant->constants, variant->count,
                                  .preludes = {"sort_common.pk"}};
    Node *result = NULL;
    return launch_library(&kernel, groups, arguments, &result) == PLAIT_OK ? result : NULL;
}

static Node *flipped_bits(const Sort *sort) {
    return weak_int(sort->is_descending ? UINT32_MAX : 0);
}

static void define_whole_rows(Variant *variant, const Sort *sort, const Node *blank,
                              uint32_t threads) {
    define_keys(variant, sort->dtype, blank->count, threads);
    define_flag(variant, "GIVES_POSITIONS", sort->gives_positions);
    define(variant, "Result", unsigned_type(plait_dtype_size(blank->dtype)));
}

static Node *sort_by_pairs(const Sort *sort, Node *keys, Node *blank) {
    Variant variant;
    define_whole_rows(&variant, sort, blank, PAIRS_THREADS);
    return launch(
        "sort_pairs.pk", &variant, ceil_div(sort->rows, PAIRS_THREADS / sort->length),
        (Node *[]){keys, blank, weak_int(keys->count), weak_int(sort->length), flipped_bits(sort)});
}

static Node *sort_in_tiles(const Sort *sort, const Tiling *tiling, Node *keys, Node *blank) {
    const bool is_short = sort->length <= (int64_t)MIN_ROW_THREADS * SHORT_ROW_ITEMS;
    const uint32_t items =
        is_short && tiling->row_items > SHORT_ROW_ITEMS ? SHORT_ROW_ITEMS : tiling->row_items;
    const int64_t threads = next_power_of_two(ceil_div(sort->length, items));
    Variant variant;
    define_whole_rows(&variant, sort, blank, (uint32_t)max_i64(threads, MIN_ROW_THREADS));
    define_number(&variant, "ITEMS", items);
    return launch(
        "sort_rows.pk", &variant, sort->rows,
        (Node *[]){keys, blank, weak_int(sort->rows), weak_int(sort->length), flipped_bits(sort)});
}

/* How a pass sees the items of a buffer: as so many elements, of 32 bits unless one key is less. */
static const char *element_type(size_t item_bytes) {
    return unsigned_type(item_bytes < 4 ? item_bytes : 4);
}

/* One stable pass over the digit at `shift`, from `source` into a tensor like `blank`. */
static Node *sort_by_digit(const Sort *sort, const Tiling *tiling, int shift, Node *source,
                           Node *blank) {
    if (!source || !blank) return NULL;
    const int64_t count = sort->rows * sort->length;
    const uint32_t items =
        tiling->items[(plait_dtype_size(sort->dtype) == 8) + sort->gives_positions];
    const int64_t tile = (int64_t)tiling->threads * items;
    const int64_t tiles = ceil_div(sort->length, tile);
    const int64_t stretch_tiles =
        min_i64(ceil_div(tiles, ceil_div(tiling->groups, sort->rows)), MAX_STRETCH_TILES);
    const int64_t stretches = ceil_div(tiles, stretch_tiles);
    const int64_t groups = sort->rows * stretches;
    const size_t source_bytes = node_bytes(source) / (uint64_t)count;
    Variant variant;
    define_keys(&variant, sort->dtype, count, tiling->threads);
    define_number(&variant, "ITEMS", items);
    define(&variant, "Source", element_type(source_bytes));
    define_number(&variant, "SOURCE_WORDS", (source_bytes + 3) / 4);

    Node *totals =
        op_blank(node_device(source), PLAIT_U32, PLAIT_SHAPE(sort->rows, stretches << DIGIT_BITS));
    Node *arguments[] = {NULL,
                         source,
                         totals,
                         weak_int(groups),
                         weak_int(stretches),
                         weak_int(stretch_tiles * tile),
                         weak_int(sort->length),
                         weak_int(shift),
                         flipped_bits(sort)};
    totals = launch("sort_count.pk", &variant, groups, arguments + 1);

    define(&variant, "Result", element_type(plait_dtype_size(blank->dtype)));
    define_flag(&variant, "GIVES_POSITIONS", sort->gives_positions);
    define_flag(&variant, "IS_LAST", sort->gives_positions && blank->dtype == PLAIT_I64);
    arguments[0] = source;
    arguments[1] = op_scan(OP_ADD, totals, 1);
    arguments[2] = blank;
    return launch("sort_move.pk", &variant, groups, arguments);
}

static Node *sort_in_passes(const Sort *sort, const Tiling *tiling, Node *keys, Node *blank) {
    const int key_bits = 8 * (int)plait_dtype_size(sort->dtype);
    const plait_shape with_positions = PLAIT_SHAPE(keys->count, key_bits == 64 ? 3 : 2);
    Device *device = node_device(keys);
    Node *items = keys;
    int shift = 0;
    for (; shift + DIGIT_BITS < key_bits; shift += DIGIT_BITS) {
        Node *between = sort->gives_positions ? op_blank(device, PLAIT_U32, with_positions)
                                              : op_blank(device, sort->dtype, node_shape(keys));
        items = sort_by_digit(sort, tiling, shift, items, between);
    }
    return sort_by_digit(sort, tiling, shift, items, blank);
}

Node *launch_sort(const Sort *sort, Node *keys, Node *blank) {
    const Tiling *tiling = tiling_for(&node_device(keys)->target);
    if (sort->length <= PAIRS_THREADS) return sort_by_pairs(sort, keys, blank);
    if (sort->length <= (int64_t)tiling->row_threads * tiling->row_items)
        return sort_in_tiles(sort, tiling, keys, blank);
    return sort_in_passes(sort, tiling, keys, blank);
}

Node *launch_search(Node *sorted, Node *values, bool is_right) {
    Variant variant;
    define_keys(&variant, sorted->dtype, max_i64(sorted->count, values->count), SEARCH_THREADS);
    Node *blank = op_blank(node_device(values), PLAIT_I64, node_shape(values));
    return launch("sort_search.pk", &variant, ceil_div(values->count, SEARCH_THREADS),
                  (Node *[]){sorted, values, blank, weak_int(sorted->count),
                             weak_int(values->count), weak_int(is_right)});
}
