/* Every build of each loop gives the baseline's bits, for awkward and random operands. */
#include "support.h"

#include "core/half.h"

#include <math.h>

enum { COUNT = 64 * CHUNK, LENGTH = COUNT - 5 };

typedef union {
    uint8_t bytes[COUNT * 8];
    uint16_t halves[COUNT];
    uint32_t words[COUNT];
    uint64_t longs[COUNT];
    float floats[COUNT];
    double doubles[COUNT];
} Block;

static double awkward_float(void) {
    static const double EDGES[] = {0,      0.5,    1,      2.5,    128,      255.5, 65520,
                                   0x1p31, 0x1p32, 0x1p63, 0x1p64, 0x1p-140, NAN,   INFINITY};
    double edge = EDGES[random_below(COUNT_OF(EDGES))];
    double plain = ldexp((double)random_below(INT64_MAX), (int)random_below(80) - 80);
    return (random_below(2) ? edge : plain) * (random_below(2) ? 1 : -1);
}

static uint64_t awkward_integer(void) {
    static const uint64_t EDGES[] = {0, 1, 2, 31, 32, 63, 64, 1U << 31, UINT64_C(1) << 63};
    uint64_t value =
        random_below(2) ? EDGES[random_below(COUNT_OF(EDGES))] : random_bits() >> random_below(64);
    return random_below(2) ? value : -value;
}

static void fill(Block *block, plait_dtype dtype) {
    for (int i = 0; i < COUNT; i++) {
        if (dtype == PLAIT_BOOL) {
            block->bytes[i] = (uint8_t)random_below(2);
        } else if (dtype == PLAIT_F32) {
            block->floats[i] = (float)awkward_float();
        } else if (dtype == PLAIT_F64) {
            block->doubles[i] = awkward_float();
        } else if (plait_dtype_size(dtype) == 4) {
            block->words[i] = (uint32_t)awkward_integer();
        } else {
            block->longs[i] = plait_dtype_size(dtype) == 8 ? awkward_integer() : random_bits();
        }
    }
}

static void assert_same(Block *found, Block *expected, plait_dtype dtype, int count,
                        const char *name) {
    size_t size = plait_dtype_size(dtype);
    for (int i = 0; i < count; i++) {
        if (memcmp(found->bytes + i * size, expected->bytes + i * size, size) == 0) continue;
        double a = span_get((Span){.memory = (Memory *)found}, dtype, i);
        double b = span_get((Span){.memory = (Memory *)expected}, dtype, i);
        if (!isnan(a) || !isnan(b)) {
            fail_msg("%s to %s: %a, not %a", name, plait_dtype_name(dtype), a, b);
        }
    }
}

/* The baseline sees a uniform operand written out in full, so this also checks its stepping. */
static void compare(Loop loop, Loop baseline, const plait_dtype *inputs, int arity,
                    plait_dtype output, const char *name) {
    static Block blocks[3], found, expected;
    for (int uniform = -1; uniform < arity; uniform++) {
        Operand operands[3];
        const Operand *args[] = {&operands[0], &operands[1], &operands[2]};
        for (int i = 0; i < arity; i++) {
            fill(&blocks[i], inputs[i]);
            operands[i] = (Operand){&blocks[i], CHUNK};
        }
        if (uniform >= 0) {
            size_t size = plait_dtype_size(inputs[uniform]);
            uint8_t *bytes = blocks[uniform].bytes;
            for (size_t i = size; i < COUNT * size; i++) bytes[i] = bytes[i - size];
        }
        baseline(&expected, args, LENGTH);
        if (uniform >= 0) operands[uniform].step = 0;
        loop(&found, args, LENGTH);
        assert_same(&found, &expected, output, LENGTH, name);
    }
}

static void check_operations(Cpu *cpu) {
    for (ScalarOp op = OP_NEG; op < OP_COUNT; op++) {
        for (plait_dtype type = PLAIT_BOOL; type <= PLAIT_F64; type++) {
            /* These differ with fused multiply-adds, and have a test of their own. */
            bool is_approximate = op >= OP_EXP && op <= OP_CBRT && type == PLAIT_F32;
            if (!LOOPS_BASELINE.apply[op][type] || is_approximate) continue;
            plait_dtype inputs[] = {op == OP_WHERE ? PLAIT_BOOL : type, type, type};
            plait_dtype output = op == OP_RANDOM ? PLAIT_U32 : type;
            compare(cpu->loops->apply[op][type], LOOPS_BASELINE.apply[op][type], inputs,
                    op_arity(op), op_is_comparison(op) ? PLAIT_BOOL : output, op_name(op));
        }
    }
}

static void check_conversions(Cpu *cpu) {
    const Loops *loops = cpu->loops;
    for (plait_dtype to = PLAIT_BOOL; to <= PLAIT_F64; to++) {
        plait_dtype computed = dtype_computed(to);
        for (plait_dtype from = PLAIT_BOOL; from <= PLAIT_F64; from++) {
            if (dtype_computed(from) != from) continue;
            compare(loops->cast[from][to], LOOPS_BASELINE.cast[from][to], &from, 1, computed,
                    plait_dtype_name(from));
        }
        if (computed == to) continue;
        compare(loops->widen[to], LOOPS_BASELINE.widen[to], &to, 1, computed, "widen");
        compare(loops->narrow[to], LOOPS_BASELINE.narrow[to], &computed, 1, to, "narrow");
    }
}

static void check_folds(Cpu *cpu) {
    static Block values, found, expected;
    for (ScalarOp op = OP_ADD; op < OP_COUNT; op++) {
        for (plait_dtype type = PLAIT_BOOL; type <= PLAIT_F64; type++) {
            if (!LOOPS_BASELINE.reduce[op][type].fold) continue;
            for (int length = 1; length <= COUNT; length += 1 + length / 3) {
                fill(&values, type);
                /* Long rows of awkward floats would all come to NaN. */
                for (int i = length % 7; dtype_is_float(type) && length > 4 && i < COUNT; i++) {
                    span_set((Span){.memory = (Memory *)&values}, type, i,
                             (double)random_below(1000) / 370);
                }
                LOOPS_BASELINE.reduce[op][type].fold(&expected, &values, COUNT / length, length);
                cpu->loops->reduce[op][type].fold(&found, &values, COUNT / length, length);
                assert_same(&found, &expected, type, COUNT / length, op_name(op));
            }
        }
    }
}

static void check_dots_round_as_products_and_folds(Cpu *cpu) {
    static Block a, b, products, found, expected;
    for (plait_dtype type = PLAIT_F32; type <= PLAIT_F64; type++) {
        for (int i = 0; i < COUNT; i++) {
            span_set((Span){.memory = (Memory *)&a}, type, i, (double)random_below(1000) / 370);
            span_set((Span){.memory = (Memory *)&b}, type, i, (double)random_below(1000) / 590 - 1);
        }
        const Operand *factors[] = {&(Operand){&a, CHUNK}, &(Operand){&b, CHUNK}};
        LOOPS_BASELINE.apply[OP_MUL][type](&products, factors, COUNT);
        for (int length = COUNT; length >= CHUNK; length -= length / 4) {
            LOOPS_BASELINE.reduce[OP_ADD][type].fold(&expected, &products, COUNT / length, length);
            cpu->loops->dot[type](&found, &a, &b, COUNT / length, length);
            assert_same(&found, &expected, type, COUNT / length, "dot");
        }
    }
}

/* Through f32 or f64 rounded to nearest, each of these would land on a tie and go down. */
static void check_wide_integers_round_once(Cpu *cpu) {
    int64_t values[CHUNK] = {(INT64_C(1) << 62) + (INT64_C(1) << 54) + 1,
                             -(INT64_C(1) << 30) - (INT64_C(1) << 22) - 1};
    float rounded[CHUNK];
    loop_convert(cpu->loops->cast[PLAIT_I64][PLAIT_BF16], rounded, values, 2);
    assert_true(rounded[0] == 0x1.02p62F && rounded[1] == -0x1.02p30F);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILD_TEST(check_operations),
        BUILD_TEST(check_conversions),
        BUILD_TEST(check_folds),
        BUILD_TEST(check_dots_round_as_products_and_folds),
        BUILD_TEST(check_wide_integers_round_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
