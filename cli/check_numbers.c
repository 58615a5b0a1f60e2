/* What `plait check` asks about single elements: where drivers' compilers most often go wrong. */
#include "trial.h"

#include <math.h>
#include <string.h>

/* Odd, so that vectors and packed words end in a part of one. */
enum { COUNT = 1003 };

static void elementwise_maths(Trial *trial) {
    float values[COUNT];
    double growth[COUNT];
    double waves[COUNT];
    plait_tensor x = trial_floats(trial, PLAIT_SHAPE(COUNT), values);
    for (int i = 0; i < COUNT; i++) {
        double value = values[i];
        growth[i] = exp(value) / sqrt(fabs(value) + 1) + log(fabs(value) + 1) * tanh(value);
        waves[i] = sin(value * 64) + cos(value) * erf(value);
    }
    plait_tensor positive = plait_add(plait_abs(x), plait_float(1));
    trial_expect_near(trial, "exp, sqrt, log and tanh",
                      plait_add(plait_div(plait_exp(x), plait_sqrt(positive)),
                                plait_mul(plait_log(positive), plait_tanh(x))),
                      growth, COUNT, 4e-6);
    trial_expect_near(
        trial, "sin, cos and erf",
        plait_add(plait_sin(plait_mul(x, plait_float(64))), plait_mul(plait_cos(x), plait_erf(x))),
        waves, COUNT, 4e-6);
}

/* A compiler that assumes finite values turns x - x into 0 and x != x into false. */
static void not_a_number(Trial *trial) {
    const float values[] = {NAN, INFINITY, -INFINITY, 3, -3};
    const double larger[] = {NAN, NAN, NAN, 3, 0};
    const bool is_unequal[] = {true, false, false, false, false};
    plait_tensor x = trial_vector(trial, PLAIT_F32, 5, values);
    trial_expect_near(trial, "maximum(x - x, x)", plait_maximum(plait_sub(x, x), x), larger, 5, 0);
    trial_expect_bits(trial, "x != x", plait_not_equal(x, x), is_unequal, sizeof is_unequal);
}

static void wide_integers(Trial *trial) {
    int64_t values[COUNT];
    uint64_t mixed[COUNT];
    int64_t quotients[COUNT];
    const int64_t divisor = 5000000011;
    for (int i = 0; i < COUNT; i++) {
        uint64_t bits = trial_bits(i);
        values[i] = (int64_t)bits;
        mixed[i] = bits * bits + (bits << 37);
        quotients[i] = values[i] / divisor - (values[i] % divisor < 0);
    }
    plait_tensor x = trial_vector(trial, PLAIT_I64, COUNT, values);
    trial_expect_bits(trial, "x * x + (x << 37)",
                      plait_add(plait_square(x), plait_bitwise_left_shift(x, plait_int(37))), mixed,
                      sizeof mixed);
    trial_expect_bits(trial, "floor division", plait_floor_divide(x, plait_int(divisor)), quotients,
                      sizeof quotients);
    if (!(trial->info->features & PLAIT_FEATURE_I64)) trial->note = "emulated";
}

static void narrow_types(Trial *trial) {
    uint8_t values[COUNT];
    uint8_t wrapped[COUNT];
    int16_t widened[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = (uint8_t)trial_bits(i);
        wrapped[i] = (uint8_t)(values[i] * values[i]) / 3;
        widened[i] = (int16_t)((values[i] - (values[i] < 128 ? 0 : 256)) * 200);
    }
    plait_tensor x = trial_vector(trial, PLAIT_U8, COUNT, values);
    plait_tensor with_sign = plait_astype(plait_astype(x, PLAIT_I8), PLAIT_I16);
    trial_expect_bits(trial, "u8 wrapping", plait_floor_divide(plait_square(x), plait_int(3)),
                      wrapped, sizeof wrapped);
    trial_expect_bits(trial, "i8 to i16", plait_mul(with_sign, plait_int(200)), widened,
                      sizeof widened);
    if (!(trial->info->features & PLAIT_FEATURE_NARROW_STORAGE)) trial->note = "emulated";
}

/* Ties, a value just past a tie, both ends of the range, and subnormal results. */
static void half_rounding(Trial *trial) {
    const float values[] = {0x1.002p0F, 0x1.006p0F, 0x1.002002p0F, -65519,    65520,
                            0x1p-24F,   0x1p-25F,   0x1.8p-24F,    0x1.01p0F, 0x1.03p0F};
    const uint16_t halves[] = {0x3c00, 0x3c02, 0x3c01, 0xfbff, 0x7c00,
                               0x0001, 0x0000, 0x0002, 0x3c04, 0x3c0c};
    const uint16_t brain_floats[] = {0x3f80, 0x3f80, 0x3f80, 0xc780, 0x4780,
                                     0x3380, 0x3300, 0x33c0, 0x3f80, 0x3f82};
    plait_tensor x = trial_vector(trial, PLAIT_F32, sizeof values / sizeof *values, values);
    trial_expect_bits(trial, "f32 to f16", plait_astype(x, PLAIT_F16), halves, sizeof halves);
    trial_expect_bits(trial, "f32 to bf16", plait_astype(x, PLAIT_BF16), brain_floats,
                      sizeof brain_floats);
    if (!(trial->info->features & PLAIT_FEATURE_F16_CONVERSION)) trial->note = "emulated";
}

static void double_precision(Trial *trial) {
    double values[COUNT];
    double expected[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = 1 + (double)(trial_bits(i) >> 12) * 0x1p-52;
        expected[i] = exp(values[i]) / sqrt(values[i]);
    }
    plait_tensor x = trial_vector(trial, PLAIT_F64, COUNT, values);
    plait_tensor result = plait_div(plait_exp(x), plait_sqrt(x));
    if (trial->info->features & PLAIT_FEATURE_F64) {
        trial_expect_near(trial, "exp(x) / sqrt(x)", result, expected, COUNT, 1e-14);
    } else if (plait_eval(result) == PLAIT_ERROR_UNSUPPORTED && strstr(plait_last_error(), "f64")) {
        trial->note = "absent, and refused";
    } else {
        trial_fail(trial, "the device lacks f64, but did not refuse it by name");
    }
}

/* Philox4x32-10, as <plait/random.h> specifies the stream. */
static uint32_t random_word(uint64_t key, uint32_t index) {
    uint32_t words[4] = {index / 4, 0, 0, 0};
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xd2511f53) * words[0];
        uint64_t second = UINT64_C(0xcd9e8d57) * words[2];
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ ((uint32_t)key + round * 0x9e3779b9);
        words[1] = (uint32_t)second;
        words[2] =
            (uint32_t)(first >> 32) ^ words[3] ^ ((uint32_t)(key >> 32) + round * 0xbb67ae85);
        words[3] = (uint32_t)first;
    }
    return words[index % 4];
}

static void random_bits(Trial *trial) {
    const int64_t key = 0x0123456789abcdef;
    uint32_t expected[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) expected[i] = random_word(key, i);
    trial_expect_bits(trial, "Philox",
                      plait_random_bits(trial->device, PLAIT_SHAPE(COUNT), plait_int(key)),
                      expected, sizeof expected);
}

const Feature NUMBER_FEATURES[] = {
    {"elementwise maths", elementwise_maths},
    {"NaN", not_a_number},
    {"64-bit integers", wide_integers},
    {"narrow types", narrow_types},
    {"f16 rounding", half_rounding},
    {"f64", double_precision},
    {"random bits", random_bits},
    {0},
};
