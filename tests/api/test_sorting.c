/* Sorting and searching, checked bit for bit against their definitions. */
#include "support/harness.h"

typedef struct {
    plait_dtype dtype;
    size_t size; /* Of an element. */
    plait_shape shape;
    int64_t count;
    char *bytes;
    int64_t *values;
} Keys;

typedef enum { ANY_BITS, FEW_VALUES, CLOSE_VALUES, ALL_EQUAL, PATTERN_COUNT } Pattern;

static uint64_t infinity_bits(plait_dtype dtype) {
    return (UINT64_C(1) << (dtype_bits(dtype) - 1)) -
           (UINT64_C(1) << (dtype_significant_bits(dtype) - 1));
}

/* A number that is ordered as the key is. For a float that is its bits as sign and magnitude. */
static int64_t value_of(plait_dtype dtype, uint64_t bits) {
    const uint64_t sign = UINT64_C(1) << 63;
    if (dtype == PLAIT_U64) return (int64_t)(bits ^ sign);
    if (!dtype_is_float(dtype)) return dtype_wrap(dtype, bits);
    const uint64_t size = bits & ((sign >> (64 - dtype_bits(dtype))) - 1);
    if (size > infinity_bits(dtype)) return INT64_MAX;
    return bits == size ? (int64_t)size : -(int64_t)size;
}

static uint64_t draw_bits(plait_dtype dtype, Pattern pattern) {
    if (dtype == PLAIT_BOOL) return pattern == ALL_EQUAL || random_one_in(2);
    const uint64_t sign = UINT64_C(1) << (dtype_bits(dtype) - 1);
    const uint64_t top = dtype_is_float(dtype) ? infinity_bits(dtype) : sign - 3;
    const uint64_t few[] = {0, 0, 1, 2, top - 1, top, top + 1, sign - 1};
    const uint64_t any = random_word() & (sign | (sign - 1));
    switch (pattern) {
    case FEW_VALUES: return RANDOM_CHOICE(few) | (any & sign);
    case CLOSE_VALUES: return random_one_in(50) ? any : sign / 2 + any % 61;
    case ALL_EQUAL: return 5;
    default: return any;
    }
}

static Keys draw_keys(plait_dtype dtype, plait_shape shape, Pattern pattern) {
    Keys keys = {dtype, plait_dtype_size(dtype), shape, shape_size(shape), NULL, NULL};
    keys.bytes = allocate_zeroed((size_t)keys.count * keys.size + 1);
    keys.values = allocate_zeroed((size_t)keys.count * sizeof *keys.values + 1);
    for (int64_t i = 0; i < keys.count; i++) {
        const uint64_t bits = draw_bits(dtype, pattern);
        memcpy(keys.bytes + (size_t)i * keys.size, &bits, keys.size);
        keys.values[i] = value_of(dtype, bits);
    }
    return keys;
}

static void free_keys(Keys keys) {
    free(keys.bytes);
    free(keys.values);
}

static plait_tensor upload(Keys keys) {
    return plait_from_host(target.device, keys.dtype, keys.shape, keys.bytes);
}

static void *download(plait_tensor x, int64_t count, size_t size) {
    void *data = allocate_zeroed((size_t)count * size + 1);
    CHECK_OK(plait_read(x, data, (size_t)count * size));
    return data;
}

/* Each row of positions must rise strictly by (key, position), which only the stable order does. */
static void check_sort(Keys keys, int axis, bool is_descending) {
    const plait_tensor x = upload(keys);
    char *sorted = download(plait_sort(x, axis, is_descending), keys.count, keys.size);
    int64_t *order = download(plait_argsort(x, axis, is_descending), keys.count, sizeof *order);
    const int64_t length = keys.shape.dims[axis];
    int64_t stride = 1;
    for (int i = axis + 1; i < keys.shape.rank; i++) stride *= keys.shape.dims[i];
    for (int64_t i = 0; i < keys.count; i++) {
        const int64_t place = i / stride % length;
        const int64_t from = i + (order[i] - place) * stride;
        bool is_right = order[i] >= 0 && order[i] < length;
        if (is_right && place > 0) {
            const int64_t before = keys.values[i + (order[i - stride] - place) * stride];
            is_right = before == keys.values[from] ? order[i - stride] < order[i]
                                                   : (before < keys.values[from]) != is_descending;
        }
        if (is_right && memcmp(sorted + (size_t)i * keys.size,
                               keys.bytes + (size_t)from * keys.size, keys.size) == 0)
            continue;
        case_fail("%s %lld is wrong", is_right ? "key" : "position", (long long)i);
        break;
    }
    free(sorted);
    free(order);
}

static void check_patterns(plait_dtype dtype, plait_shape shape, int axis, int count) {
    const int first = random_int(0, 2 * PATTERN_COUNT - 1);
    for (int i = first; i < first + count; i++) {
        const Keys keys = draw_keys(dtype, shape, (Pattern)(i % PATTERN_COUNT));
        check_sort(keys, axis, (i + i / PATTERN_COUNT) % 2);
        free_keys(keys);
    }
}

/* Whether only a little can be run: a software driver takes a second to build a sort's kernel. */
static bool is_rationed(void) {
    return target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU && !target.full;
}

static void every_dtype_sorts_by_each_method(void) {
    static const plait_shape SHAPES[] = {DIMS(37, 11), DIMS(3, 250), DIMS(2, 9001)};
    const plait_dtype usual = target.variant == VARIANT_FLOOR ? PLAIT_U8 : PLAIT_F32;
    FOR_EACH_DTYPE(dtype) {
        for (size_t i = 0; i < COUNT_OF(SHAPES) && target_has(dtype); i++) {
            if (is_rationed() && i > 0 && dtype != usual) continue;
            const int odds = dtype == usual ? 1 : 6;
            if (case_sample(odds, "%s %s", plait_dtype_name(dtype), shape_text(SHAPES[i])))
                check_patterns(dtype, SHAPES[i], 1, is_rationed() ? 2 : PATTERN_COUNT);
        }
    }
}

static void lengths_on_both_sides_of_each_limit(void) {
    static const int64_t LIMITS[] = {1,   20,   64,   128,  288,  544,
                                     896, 1088, 2176, 4352, 8704, 1 << 18};
    static const plait_dtype DTYPES[] = {PLAIT_F32, PLAIT_I64};
    for (size_t i = 0; i < 2 * COUNT_OF(LIMITS); i++) {
        const int64_t length = LIMITS[i / 2] + (int64_t)i % 2;
        if (is_rationed() && length > 128) return;
        for (size_t k = 0; k < COUNT_OF(DTYPES); k++) {
            if (case_sample(k == 0 ? 3 : 12, "%s %lld", plait_dtype_name(DTYPES[k]),
                            (long long)length)) {
                check_patterns(DTYPES[k], PLAIT_SHAPE(length < 9000 ? 3 : 1, length), 1,
                               length < 9000 || target.full ? 3 : 1);
            }
        }
    }
}

/* The CPU sorts eight rows at a time, by a network that differs for each length. */
static void rows_sorted_together(void) {
    if (!target_is_cpu()) return;
    for (int64_t length = 2; length <= 2049; length += length < 70 || length > 2046 ? 1 : 659) {
        if (case_begin("%lld", (long long)length))
            check_patterns(length % 5 ? PLAIT_F32 : PLAIT_I16, PLAIT_SHAPE(19, length), 1, 2);
    }
}

static void long_rows_and_many_rows(void) {
    if (is_rationed()) return;
    if (case_begin("two long rows")) check_patterns(PLAIT_F32, PLAIT_SHAPE(2, 270001), 1, 2);
    if (case_begin("many rows")) check_patterns(PLAIT_F32, PLAIT_SHAPE(30001, 3), 1, 2);
    if (!target.full) return;
    const bool is_software = target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU;
    FOR_EACH_DTYPE(dtype) {
        if (!is_software && target_has(dtype) && case_begin("long %s", plait_dtype_name(dtype)))
            check_patterns(dtype, PLAIT_SHAPE(600011), 0, PATTERN_COUNT);
    }
    if (case_begin("more groups than one axis of a grid"))
        check_patterns(PLAIT_U8, PLAIT_SHAPE(66000, 65), 1, 1);
    if (case_begin("several tiles to a group")) {
        const bool has_large_tiles =
            !is_software && !target_is_cpu() && target.variant != VARIANT_FLOOR;
        const Keys keys =
            draw_keys(PLAIT_F32, PLAIT_SHAPE(has_large_tiles ? 20000003 : 400009), ANY_BITS);
        check_sort(keys, 0, false);
        free_keys(keys);
    }
}

static void any_axis_sorts(void) {
    static const plait_dtype DTYPES[] = {PLAIT_F32, PLAIT_F16, PLAIT_BF16, PLAIT_I8};
    for (size_t i = 0; i < 2 * COUNT_OF(DTYPES); i++) {
        if (case_sample(i < 2 ? 1 : 4, "%s axis %zu", plait_dtype_name(DTYPES[i / 2]), i % 2))
            check_patterns(DTYPES[i / 2], PLAIT_SHAPE(7, 70, 5), (int)i % 2, PATTERN_COUNT);
    }
}

static void check_search(Keys haystack, Keys needles, bool is_right) {
    plait_tensor sorted = plait_sort(upload(haystack), 0, false);
    int64_t *counts = download(plait_searchsorted(sorted, upload(needles), is_right), needles.count,
                               sizeof *counts);
    for (int64_t i = 0; i < needles.count; i++) {
        int64_t expected = 0;
        for (int64_t j = 0; j < haystack.count; j++) {
            expected += is_right ? haystack.values[j] <= needles.values[i]
                                 : haystack.values[j] < needles.values[i];
        }
        if (!CHECK_EQUAL(counts[i], expected)) break;
    }
    free(counts);
}

static void searching_counts_the_smaller_keys(void) {
    static const int64_t LENGTHS[] = {0, 1, 2, 7, 64, 101};
    FOR_EACH_DTYPE(dtype) {
        if (!target_has(dtype) ||
            !case_sample(dtype == PLAIT_F32 ? 1 : 6, "%s", plait_dtype_name(dtype)))
            continue;
        for (size_t i = 0; i < 2 * COUNT_OF(LENGTHS); i++) {
            const Pattern pattern = (Pattern)random_int(ANY_BITS, CLOSE_VALUES);
            const Keys haystack = draw_keys(dtype, PLAIT_SHAPE(LENGTHS[i / 2]), pattern);
            const Keys needles = draw_keys(dtype, PLAIT_SHAPE(3, 50), pattern);
            check_search(haystack, needles, i % 2);
            free_keys(haystack);
            free_keys(needles);
        }
    }
}

int main(int argc, char **argv) {
    static const Test TESTS[] = {
        TEST(every_dtype_sorts_by_each_method),
        TEST(lengths_on_both_sides_of_each_limit),
        TEST(rows_sorted_together),
        TEST(long_rows_and_many_rows),
        TEST(any_axis_sorts),
        TEST(searching_counts_the_smaller_keys),
    };
    return run_on_devices(argc, argv, VARIANTS_USUAL, TESTS, COUNT_OF(TESTS));
}
