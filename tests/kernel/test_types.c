/* Integer arithmetic, casts and memory for every dtype, native and emulated, against C. */
#include "core/dtype.h"
#include "core/half.h"
#include "core/philox.h"
#include "support.h"

#include <math.h>

enum { EDGE_COUNT = 24, EDGE_PAIRS = EDGE_COUNT * EDGE_COUNT, SAMPLE_COUNT = EDGE_PAIRS + 600 };

static uint64_t wrap(plait_dtype dtype, uint64_t bits) {
    return bits & (UINT64_MAX >> (64 - 8 * plait_dtype_size(dtype)));
}

static int64_t sign_extend(plait_dtype dtype, uint64_t bits) {
    size_t unused = 64 - 8 * plait_dtype_size(dtype);
    return (int64_t)(bits << unused) >> unused;
}

static uint64_t integer_sample(size_t edge) {
    static const uint64_t EDGES[EDGE_COUNT / 2] = {
        0, 1, 2, 3, 31, 32, 63, 64, INT32_MAX, 1U << 31, UINT32_MAX, INT64_MAX};
    if (edge < EDGE_COUNT) return edge % 2 ? ~EDGES[edge / 2] : EDGES[edge / 2];
    uint64_t bits = random_bits();
    bits >>= random_bits() % 64;
    return random_bits() % 2 ? bits : ~bits;
}

static uint64_t integer_power(uint64_t base, uint64_t exponent) {
    if (exponent == 0) return 1;
    return integer_power(base * base, exponent / 2) * (exponent % 2 ? base : 1);
}

static const char *const OPERATIONS[] = {
    "a + b",
    "a - b",
    "a * b",
    "-a",
    "~a",
    "a & b",
    "a | b",
    "a ^ b",
    "a << b",
    "a >> b",
    "typeof(a)(a == b) + 2 * typeof(a)(a != b) + 4 * typeof(a)(a < b) + 8 * typeof(a)(a >= b)",
    "minimum(a, b)",
    "maximum(a, b)",
    "abs(a)",
    "b == 0 ? 0 : a / b",
    "b == 0 ? 0 : a % b",
    "floor_divide(a, b)",
    "remainder(a, b)",
    "pow(a, b)",
    "shift_left(a, b)",
    "shift_right(a, b)",
    "a * 8 / 4 + a % 16 + a / 7",
    "(a * 4 >> 2) + ((a & 255) * 4 >> 1) + pow(a, 5)"};

__extension__ typedef __int128 Exact;

static Exact exact(plait_dtype dtype, uint64_t bits) {
    return dtype_is_signed(dtype) ? (Exact)sign_extend(dtype, bits) : (Exact)wrap(dtype, bits);
}

/* In the order of OPERATIONS. */
static uint64_t operate(size_t operation, plait_dtype dtype, uint64_t x, uint64_t y) {
    Exact a = exact(dtype, x);
    Exact b = exact(dtype, y);
    Exact size = a < 0 ? -a : a;
    unsigned width = plait_dtype_size(dtype) == 8 ? 64 : 32;
    Exact modulus = b ? (a % b + b) % b : 0;
    bool is_within = b >= 0 && b < width;
    const Exact results[COUNT_OF(OPERATIONS)] = {
        a + b,
        a - b,
        x * y,
        -a,
        ~a,
        a & b,
        a | b,
        a ^ b,
        x << y % width,
        a >> y % width,
        (a == b) + 2 * (a != b) + 4 * (a < b) + 8 * (a >= b),
        a < b ? a : b,
        a > b ? a : b,
        size,
        b ? a / b : 0,
        b ? a % b : 0,
        b ? (a - modulus) / b : 0,
        modulus,
        b < 0 && size != 1 ? 0 : integer_power(x, y),
        is_within ? x << y % width : 0,
        is_within ? a >> y % width : -(a < 0),
        exact(dtype, x * 8) / 4 + a % 16 + a / 7,
        (exact(dtype, x * 4) >> 2) + (a & 255) * 2 + integer_power(x, 5)};
    return wrap(dtype, (uint64_t)results[operation]);
}

static uint64_t as[SAMPLE_COUNT];
static uint64_t bs[SAMPLE_COUNT];
static uint64_t found[SAMPLE_COUNT];

static void expect_sample(const Machine *machine, const char *expression, plait_dtype dtype,
                          size_t i, uint64_t wanted) {
    if (found[i] == wanted) return;
    fail_msg("%s: %s of %s %#llx, %#llx is %#llx, not %#llx", machine->name, expression,
             plait_dtype_name(dtype), (unsigned long long)as[i], (unsigned long long)bs[i],
             (unsigned long long)found[i], (unsigned long long)wanted);
}

static void fill_integers(plait_dtype dtype) {
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        as[i] = wrap(dtype, integer_sample(i < EDGE_PAIRS ? i % EDGE_COUNT : i));
        bs[i] = wrap(dtype, integer_sample(i / EDGE_COUNT));
    }
}

static void check_operations(const Machine *machine, plait_dtype dtype) {
    fill_integers(dtype);
    for (size_t k = 0; k < COUNT_OF(OPERATIONS); k++) {
        evaluate(machine, OPERATIONS[k], dtype, dtype, as, bs, found, SAMPLE_COUNT);
        for (size_t i = 0; i < SAMPLE_COUNT; i++) {
            expect_sample(machine, OPERATIONS[k], dtype, i, operate(k, dtype, as[i], bs[i]));
        }
    }
}

TEST(integer_operations_match_c) {
    static const plait_dtype DTYPES[] = {PLAIT_I32, PLAIT_U32, PLAIT_I64, PLAIT_U64};
    for (size_t i = 0; i < COUNT_OF(DTYPES); i++) {
        check_operations(&MACHINES[FULL], DTYPES[i]);
        check_operations(&MACHINES[FLOOR], DTYPES[i]);
    }
}

TEST(random_is_philox) {
    fill_integers(PLAIT_I64);
    FOR_EACH_MACHINE(machine) {
        evaluate(machine, "random(a, b)", PLAIT_I64, PLAIT_U32, as, bs, found, SAMPLE_COUNT);
        for (size_t i = 0; i < SAMPLE_COUNT; i++) {
            assert_int_equal(found[i], philox_word(as[i], bs[i]));
        }
    }
}

static long double decode(plait_dtype dtype, uint64_t bits) {
    switch (dtype) {
    case PLAIT_F16: return f16_to_f32((uint16_t)bits);
    case PLAIT_BF16: return bf16_to_f32((uint16_t)bits);
    case PLAIT_F32: return f32_from_bits((uint32_t)bits);
    case PLAIT_F64: return f64_from_bits(bits);
    default: return (long double)exact(dtype, bits);
    }
}

static uint64_t encode(plait_dtype dtype, long double value) {
    if (dtype == PLAIT_F64) return f64_bits((double)value);
    if (dtype == PLAIT_F32) return f32_bits((float)value);
    /* Rounds once here, so that the conversions below are exact. */
    int lowest_exponent = dtype == PLAIT_F16 ? -14 : -126;
    int exponent = isfinite(value) ? ilogbl(fmaxl(fabsl(value), ldexpl(1, lowest_exponent))) : 0;
    long double step = ldexpl(1, exponent + 1 - dtype_precision(dtype));
    float rounded = (float)(nearbyintl(value / step) * step);
    return dtype == PLAIT_F16 ? f32_to_f16(rounded) : f32_to_bf16(rounded);
}

static uint64_t cast(plait_dtype from, plait_dtype to, uint64_t bits) {
    long double value = decode(from, bits);
    if (to == PLAIT_BOOL) return value != 0;
    if (dtype_is_float(to)) return encode(to, value);
    if (!dtype_is_float(from)) return wrap(to, (uint64_t)exact(from, bits));
    if (isnan(value)) return 0;
    value = fminl(fmaxl(value, (long double)dtype_lowest(to)), (long double)dtype_highest(to));
    return wrap(to, (uint64_t)(Exact)value);
}

/* At or just beside a tie between two values of `to`. */
static long double near_tie(plait_dtype from, plait_dtype to) {
    int digits = dtype_is_float(to) && to != PLAIT_F64 ? dtype_precision(to) : 8;
    long double tie = (long double)(random_bits() >> (63 - digits) | 1);
    if (!dtype_is_float(from)) return ldexpl(tie, (int)(random_bits() % (unsigned)(64 - digits)));
    return ldexpl(tie, (int)(random_bits() % 220) - 160);
}

static void fill_for_cast(plait_dtype from, plait_dtype to) {
    static const double EDGES[] = {0,       0.5,      127,        128,      255.5,  256,
                                   65504,   65520,    0x1p31,     0x1p32,   0x1p63, 0x1p64,
                                   0x1p-25, 0x1p-134, 0x1.ffp127, INFINITY, NAN};
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        long double value = i < 6 * COUNT_OF(EDGES) ? EDGES[i / 6] : near_tie(from, to);
        if (dtype_is_float(from)) {
            as[i] = i % 7 == 6 ? random_bits() : encode(from, i % 2 ? -value : value) + i % 3 - 1;
        } else {
            as[i] = i < EDGE_PAIRS ? integer_sample(i) : (uint64_t)value + i % 3 - 1;
        }
        as[i] = from == PLAIT_BOOL ? i % 2 : wrap(from, as[i]);
    }
}

static void check_cast(const Machine *machine, plait_dtype from, plait_dtype to) {
    char expression[16];
    memcpy(expression, text("%s(a)", plait_dtype_name(to)), sizeof expression);
    evaluate(machine, expression, from, to, as, NULL, found, SAMPLE_COUNT);
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        uint64_t wanted = cast(from, to, as[i]);
        if (isnan(decode(to, wanted)) && isnan(decode(to, found[i]))) continue;
        bool is_subnormal = fabsl(decode(from, as[i])) < 0x1p-126L;
        if (to == PLAIT_BOOL && is_subnormal && machine->flushes_subnormals) continue;
        expect_sample(machine, expression, from, i, wanted);
    }
}

TEST(casts_round_once_and_saturate) {
    for (plait_dtype from = PLAIT_BOOL; from <= PLAIT_F64; from++) {
        for (plait_dtype to = PLAIT_BOOL; to <= PLAIT_F64; to++) {
            fill_for_cast(from, to);
            FOR_EACH_MACHINE(machine) {
                if (machine_has(machine, from) && machine_has(machine, to)) {
                    check_cast(machine, from, to);
                }
            }
        }
    }
}

/* Eight threads each reverse one run, and must leave what lies around their runs alone. */
static void check_runs(const Machine *machine, plait_dtype dtype, size_t width, const char *index) {
    uint64_t input[160];
    uint64_t output[160];
    uint64_t wanted[160];
    size_t size = plait_dtype_size(dtype);
    for (size_t i = 0; i < COUNT_OF(input); i++) {
        input[i] = random_bits() & (dtype == PLAIT_BOOL ? 0x0101010101010101 : 0xBFFFBFFFBFFFBFFF);
        output[i] = wanted[i] = random_bits();
    }
    for (size_t i = width; i < 9 * width; i++) {
        memcpy((char *)wanted + i * size, (char *)input + (i ^ (width - 1)) * size, size);
    }
    run(machine,
        text("buffer %s input, output; const u32 W = %zu; kernel(8) void reverse() {"
             "    const auto at = %s((thread_id + 1) * W);"
             "    const auto values = load(input, at, W);"
             "    typeof(input) reversed[W];"
             "    unroll for (u32 i = 0; i < W; i++) reversed[i] = values[W - 1 - i];"
             "    store(output, at, reversed);"
             "}",
             plait_dtype_name(dtype), width, index),
        (Launch){.buffers = {MEMORY(input), MEMORY(output)}});
    assert_memory_equal(output, wanted, sizeof wanted);
}

TEST(runs_of_every_dtype_are_loaded_and_stored) {
    static const char *const INDEX_TYPES[] = {"u32", "u64", "i32", "i64"};
    FOR_EACH_MACHINE(machine) {
        for (plait_dtype dtype = PLAIT_BOOL; dtype <= PLAIT_F64; dtype++) {
            for (size_t k = 0; machine_has(machine, dtype) && k < 5 * COUNT_OF(INDEX_TYPES); k++) {
                check_runs(machine, dtype, (size_t)1 << k % 5, INDEX_TYPES[k / 5]);
            }
        }
    }
}

static void check_atomic_add(const Machine *machine, plait_dtype dtype) {
    uint64_t totals[4] = {0};
    bool is_float = dtype_is_float(dtype);
    run(machine,
        text("buffer %s totals; kernel(30) void add() {"
             "    atomic_add(totals, thread_id %% 3, %s);"
             "}",
             plait_dtype_name(dtype), is_float ? "1.5" : "typeof(totals)(0x1F0000077)"),
        (Launch){.buffers = {MEMORY(totals)}, .groups = 2});
    size_t size = plait_dtype_size(dtype);
    for (size_t i = 0; i < 4; i++) {
        uint64_t total = 0;
        memcpy(&total, (char *)totals + i * size, size);
        uint64_t wanted = is_float ? encode(dtype, 30) : wrap(dtype, 20 * 0x1F0000077);
        assert_int_equal(total, i < 3 ? wanted : 0);
    }
}

TEST(every_number_adds_atomically) {
    for (plait_dtype dtype = PLAIT_I8; dtype <= PLAIT_F64; dtype++) {
        check_atomic_add(&MACHINES[FULL], dtype);
        if (dtype != PLAIT_F64) check_atomic_add(&MACHINES[FLOOR], dtype);
    }
}

TEST(atomics_give_the_old_value) {
    FOR_EACH_MACHINE(machine) {
        int32_t m[16] = {5, 5, 5, 5, 5, 5, 5};
        run(machine,
            "buffer i32 m; shared f32 s[1]; kernel(1) void atomics() {"
            "    s[0] = 2; atomic_add(s, 0, 3);"
            "    store(m, 8, {atomic_min(m, 0, -7), atomic_max(m, 1, -7), atomic_and(m, 2, 6),"
            "                 atomic_or(m, 3, 2), atomic_compare_swap(m, 4, 5, 9),"
            "                 atomic_compare_swap(m, 5, 4, 9), atomic_add(m, 6, -1),"
            "                 i32(atomic_add(s, 0, 1))});"
            "}",
            (Launch){.buffers = {MEMORY(m)}});
        const int32_t wanted[16] = {-7, 5, 4, 7, 9, 5, 4, 0, 5, 5, 5, 5, 5, 5, 5, 5};
        assert_memory_equal(m, wanted, sizeof m);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_operations_match_c),
        cmocka_unit_test(random_is_philox),
        cmocka_unit_test(casts_round_once_and_saturate),
        cmocka_unit_test(runs_of_every_dtype_are_loaded_and_stored),
        cmocka_unit_test(every_number_adds_atomically),
        cmocka_unit_test(atomics_give_the_old_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
