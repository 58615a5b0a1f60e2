/* Random numbers: the exact stream, and the distributions made from it. */
#include "support/harness.h"

static void philox(uint32_t words[4], uint64_t key) {
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t even = words[0] * 0xD2511F53ULL, odd = words[2] * 0xCD9E8D57ULL;
        const uint32_t next[] = {
            (uint32_t)(odd >> 32) ^ words[1] ^ ((uint32_t)key + round * 0x9E3779B9U), (uint32_t)odd,
            (uint32_t)(even >> 32) ^ words[3] ^ ((uint32_t)(key >> 32) + round * 0xBB67AE85U),
            (uint32_t)even};
        memcpy(words, next, sizeof next);
    }
}

/* The known-answer vectors of Philox4x32-10, from Random123. The API reaches only the first. */
static void known_answers(void) {
    static const struct {
        uint32_t counter[4];
        uint64_t key;
        uint32_t answer[4];
    } vectors[] = {{{0, 0, 0, 0}, 0, {0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}},
                   {{~0U, ~0U, ~0U, ~0U}, ~0ULL, {0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD}},
                   {{0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344},
                    0x299F31D0A4093822,
                    {0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1}}};
    uint32_t words[4];
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        memcpy(words, vectors[i].counter, sizeof words);
        philox(words, vectors[i].key);
        assert_memory_equal(words, vectors[i].answer, sizeof words);
    }
    CHECK_OK(plait_read(plait_random_bits(target.device, PLAIT_SHAPE(4), plait_int(0)), words,
                        sizeof words));
    assert_memory_equal(words, vectors[0].answer, sizeof words);
}

static const Array *stream(plait_shape shape, int64_t key) {
    Array *array = array_new(PLAIT_U32, shape);
    for (int64_t i = 0; i < array->size; i++) {
        uint32_t words[4] = {(uint32_t)(i / 4)};
        philox(words, (uint64_t)key);
        array->at[i].whole = words[i % 4];
    }
    return array;
}

static plait_tensor key_tensor(plait_dtype dtype, int64_t key) {
    return plait_astype(plait_from_host(target.device, PLAIT_I64, PLAIT_SHAPE(), &key), dtype);
}

static void streams_follow_the_definition(void) {
    static const plait_shape shapes[] = {{0}, DIMS(3), DIMS(0, 2), DIMS(7, 9), DIMS(64, 1024)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        int64_t key = (int64_t)random_word();
        check_tensor("weak key", plait_random_bits(target.device, shapes[i], plait_int(key)),
                     stream(shapes[i], key));
    }
    plait_shape shape = PLAIT_SHAPE(7, 9);
    check_tensor("i64 key", plait_random_bits(target.device, shape, key_tensor(PLAIT_I64, -5)),
                 stream(shape, -5));
    check_tensor("i32 key", plait_random_bits(target.device, shape, key_tensor(PLAIT_I32, 42)),
                 stream(shape, 42));
    const Array *words = stream(shape, 1);
    plait_tensor bits = plait_random_bits(target.device, shape, plait_int(1));
    plait_tensor column = plait_slice_axis(plait_matrix_transpose(bits), 0, 2, 3, 1);
    CHECK_VALUES(plait_slice_axis(column, 1, 6, 0, -5), array_number(words, 56),
                 array_number(words, 11));
}

static int64_t key_value(plait_tensor key) {
    int64_t value = 0;
    CHECK_OK(plait_read(key, &value, sizeof value));
    return value;
}

static void folded_keys(void) {
    enum { COUNT = 200 };
    int64_t keys[COUNT];
    for (int i = 0; i < COUNT; i++) {
        int64_t data = i % 4 == 3 ? (int64_t)i << 32 : i / 2;
        keys[i] = key_value(plait_random_fold(plait_int(i % 2), plait_int(data)));
        for (int j = 0; j < i; j++) assert_int_not_equal(keys[i], keys[j]);
    }
    CHECK_EQUAL(plait_device_of(plait_random_fold(plait_int(1), plait_int(2))).id, 0);
    assert_int_equal(key_value(plait_random_fold(key_tensor(PLAIT_I32, 1), plait_int(2))), keys[5]);
    assert_int_equal(key_value(plait_random_fold(plait_int(0), key_tensor(PLAIT_I64, 3))), keys[6]);
    /* A key made of the parent's own words would be revealed by the parent's numbers. */
    const Array *parent = stream(PLAIT_SHAPE(64), 0);
    for (int64_t i = 0; i < parent->size; i++)
        assert_int_not_equal(parent->at[i].whole, (uint32_t)keys[0]);
}

typedef struct Summary {
    double moments[5], lowest, highest, neighbours;
} Summary;

static Summary summarise(const Array *sample, double centre) {
    Summary summary = {.lowest = INFINITY, .highest = -INFINITY};
    for (int64_t i = 0; i < sample->size; i++) {
        double value = sample->at[i].real, term = 1.0 / (double)sample->size;
        summary.neighbours += term * (value - centre) * (sample->at[i ? i - 1 : 1].real - centre);
        for (int power = 1; power <= 4; power++) summary.moments[power] += term *= value - centre;
        summary.lowest = fmin(summary.lowest, value);
        summary.highest = fmax(summary.highest, value);
    }
    return summary;
}

enum { SAMPLE_SIZE = 1 << 20 };

/* Six standard errors of a mean over the sample, for terms with this deviation. */
static double margin(double deviation) {
    return 6 * deviation / sqrt(SAMPLE_SIZE);
}

static void check_uniform(plait_dtype dtype, plait_tensor key) {
    plait_shape shape = PLAIT_SHAPE(SAMPLE_SIZE);
    const Array *sample = array_download(plait_random_uniform(target.device, dtype, shape, key));
    if (!CHECK_OK(sample->status)) return;
    Summary uniform = summarise(sample, 0.5);
    /* Leaving out 1 lowers the mean by up to half a step of the dtype. */
    CHECK_RANGE(uniform.moments[1], -margin(0.29) - dtype_epsilon(dtype) / 4, margin(0.29));
    CHECK_RANGE(uniform.moments[2] - 1.0 / 12, -margin(0.075), margin(0.075));
    CHECK_RANGE(uniform.neighbours, -margin(0.084), margin(0.084));
    CHECK_RANGE(uniform.lowest, 0, 1e-4);
    CHECK_RANGE(uniform.highest, 0.99, nextafter(1, 0));
    plait_device cpu = plait_device_open("cpu");
    check_tensor("the CPU's bits", plait_random_uniform(cpu, dtype, shape, key), sample);
    plait_device_close(cpu);
}

static void check_normal(plait_dtype dtype, plait_tensor key) {
    plait_shape shape = PLAIT_SHAPE(SAMPLE_SIZE);
    Array *sample = array_download(plait_random_normal(target.device, dtype, shape, key));
    if (!CHECK_OK(sample->status)) return;
    Summary normal = summarise(sample, 0);
    CHECK_RANGE(normal.moments[1], -margin(1), margin(1));
    CHECK_RANGE(normal.moments[2] - 1, -margin(sqrt(2)), margin(sqrt(2)));
    CHECK_RANGE(normal.moments[3], -margin(sqrt(15)), margin(sqrt(15)));
    CHECK_RANGE(normal.moments[4] - 3, -margin(sqrt(96)), margin(sqrt(96)));
    CHECK_RANGE(normal.neighbours, -margin(1), margin(1));
    CHECK_RANGE(normal.lowest, -7, -4);
    CHECK_RANGE(normal.highest, 4, 7);
    for (int64_t i = 0; i < sample->size; i++)
        sample->at[i].slack = dtype_epsilon(dtype) * fabs(sample->at[i].real) +
                              64 * dtype_epsilon(dtype_working(dtype));
    plait_device cpu = plait_device_open("cpu");
    check_tensor("the CPU's values", plait_random_normal(cpu, dtype, shape, key), sample);
    plait_device_close(cpu);
}

static void distributions(void) {
    for (plait_dtype dtype = PLAIT_F16; dtype <= PLAIT_F64; dtype++) {
        if (!target_has(dtype) || !case_begin("%s", plait_dtype_name(dtype))) continue;
        check_uniform(dtype, plait_int((int64_t)random_word()));
        check_normal(dtype, plait_int((int64_t)random_word()));
    }
}

/* One f32 draw in 2^24 is at each end of the interval, where a careless logarithm is infinite.
 * These keys begin with such draws. */
static void the_extreme_draws_stay_finite(void) {
    static const struct {
        int64_t key;
        double uniform;
    } ends[] = {{12121362, 0}, {16390493, 1 - 0x1p-24}};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const plait_tensor key = plait_int(ends[i].key);
        const plait_shape one = PLAIT_SHAPE(1);
        const Array *words = stream(PLAIT_SHAPE(2), ends[i].key);
        CHECK_EQUAL(ldexp(words->at[0].whole >> 8, -24), ends[i].uniform);
        const double wait = -log1p(-ends[i].uniform);
        const double angle = 2 * M_PI * ldexp(words->at[1].whole >> 8, -24);
        CHECK_VALUES(plait_random_uniform(target.device, PLAIT_F32, one, key), ends[i].uniform);
        CHECK_NEAR(plait_random_exponential(target.device, PLAIT_F32, one, key), 1e-5, wait);
        CHECK_NEAR(plait_random_normal(target.device, PLAIT_F32, one, key), 1e-5,
                   sqrt(2 * wait) * cos(angle));
    }
}

static void bad_arguments(void) {
    plait_shape shape = PLAIT_SHAPE(4);
    CHECK_ERROR(plait_random_uniform(target.device, PLAIT_I32, shape, plait_int(1)),
                PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_random_normal(target.device, PLAIT_BOOL, shape, plait_int(1)),
                PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_random_bits(target.device, shape, plait_float(1)), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_random_bits(target.device, shape, ONES(PLAIT_I32, 2)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_random_fold(plait_int(1), plait_float(1)), PLAIT_ERROR_DTYPE);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(known_answers), TEST(streams_follow_the_definition), TEST(folded_keys),
        TEST(distributions), TEST(the_extreme_draws_stay_finite), TEST(bad_arguments)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
