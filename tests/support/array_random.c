/* Seeded test data. */
#include "array.h"

#include <float.h>
#include <math.h>

static uint64_t state;

void random_seed(uint64_t seed) {
    state = seed;
}

/* SplitMix64. */
uint64_t random_word(void) {
    uint64_t word = state += 0x9E3779B97F4A7C15U;
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9U;
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBU;
    return word ^ (word >> 31);
}

int random_int(int low, int high) {
    return low + (int)(random_word() % (uint64_t)(high - low + 1));
}

double random_real(double low, double high) {
    return low + (high - low) * 0x1p-53 * (double)(random_word() >> 11);
}

bool random_one_in(int odds) {
    return random_int(1, odds) == 1;
}

/* None is subnormal in f32, which a GPU may take as 0. Those just past a tie show a conversion
 * that rounds twice. */
static Array *special_floats(plait_dtype dtype) {
    static const double values[] = {0,
                                    -0.0,
                                    1,
                                    -1,
                                    2,
                                    -2,
                                    3,
                                    -3,
                                    0.5,
                                    -0.5,
                                    1.5,
                                    2.5,
                                    -2.5,
                                    0.1,
                                    1e-3,
                                    -1e-5,
                                    1e-7,
                                    1e-20,
                                    FLT_MIN,
                                    9.5,
                                    -20,
                                    50,
                                    88.5,
                                    -100,
                                    127.9,
                                    -129,
                                    255.5,
                                    256,
                                    2049,
                                    1e4,
                                    65504,
                                    65520,
                                    8388609,
                                    0x1p31,
                                    -0x1p31,
                                    0x1p32,
                                    0x1p63,
                                    -0x1p63,
                                    0x1p64,
                                    1e30,
                                    3.14159265,
                                    0x1.fffffep-2,
                                    3e38,
                                    -3e38,
                                    INFINITY,
                                    NAN,
                                    -INFINITY,
                                    1 + 0x1p-11 + 0x1p-40,
                                    1 + 0x1p-8 + 0x1p-40};
    return array_of(dtype, PLAIT_SHAPE(COUNT_OF(values)), values);
}

static Array *special_integers(plait_dtype dtype) {
    uint64_t top = (uint64_t)1 << (dtype_bits(dtype) - 1), bits = (uint64_t)dtype_bits(dtype);
    const uint64_t values[] = {
        0,       1,       2,        3,     4,         9,          -1ULL,       -2ULL,
        -4ULL,   -9ULL,   bits - 1, bits,  bits + 1,  31,         32,          top,
        top - 1, top + 1, 2049,     65520, 0x1010001, 0xFFFFFFFF, 0x100000000, 0x1000001000000001};
    Array *array = array_new(dtype, PLAIT_SHAPE(dtype == PLAIT_BOOL ? 2 : COUNT_OF(values)));
    for (int64_t i = 0; i < array->size; i++) array->at[i].whole = dtype_wrap(dtype, values[i]);
    return array;
}

Array *array_special(plait_dtype dtype) {
    return dtype_is_float(dtype) ? special_floats(dtype) : special_integers(dtype);
}

static double random_float(Values values, int64_t size) {
    if (values == VALUES_SMALL) return random_int(-3, 3);
    if (values != VALUES_NEAR_ONE) return random_real(-4, 4);
    double magnitude = 1 + random_real(-0.5, 0.5) / sqrt((double)size);
    return random_one_in(2) ? magnitude : -magnitude;
}

static int64_t random_integer(plait_dtype dtype, Values values) {
    if (dtype == PLAIT_BOOL) return random_one_in(2);
    if (values == VALUES_SMALL) return random_int(dtype_is_signed(dtype) ? -3 : 0, 3);
    uint64_t bits = random_word();
    bits >>= random_int(0, 63);
    if (random_one_in(2)) bits = ~bits;
    /* A product of odd numbers never wraps to 0. */
    return dtype_wrap(dtype, values == VALUES_NEAR_ONE ? bits | 1 : bits);
}

Array *array_random(plait_dtype dtype, plait_shape shape, Values values) {
    Array *array = array_new(dtype, shape);
    const Array *special = values == VALUES_SPECIAL ? array_special(dtype) : NULL;
    for (int64_t i = 0; i < array->size; i++) {
        if (special && random_one_in(4))
            array->at[i] = special->at[random_int(0, (int)special->size - 1)];
        else if (dtype_is_float(dtype))
            array->at[i].real = dtype_round(dtype, random_float(values, array->size));
        else
            array->at[i].whole = random_integer(dtype, values);
    }
    return array;
}

Array *array_random_indices(plait_dtype dtype, plait_shape shape, int64_t length) {
    Array *array = array_new(dtype, shape);
    int limit = (int)fmin((double)length, ldexp(1, dtype_bits(dtype) - dtype_is_signed(dtype)));
    for (int64_t i = 0; i < array->size; i++)
        array->at[i].whole = random_int(dtype_is_signed(dtype) ? -limit : 0, limit - 1);
    return array;
}
