/* Each arithmetic instruction on each type that it takes, against the compiler's folding. */
#include "kernel/fold.h"
#include "kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { GROUP = 100, GROUPS = 10, COUNT = GROUP * GROUPS, ARITY = 3, MAX_CODE = 32 };

typedef struct {
    IrOp op;
    IrType type;
    IrType operands[ARITY]; /* They end at IR_VOID. */
    int uniform_operands;   /* A bit for each that is the same throughout a group. */
} Form;

typedef struct {
    IrInstruction code[MAX_CODE];
    uint32_t count;
} Code;

static IrValue emit(Code *code, IrOp op, IrType type, int count, IrValue a, IrValue b) {
    code->code[code->count] = (IrInstruction){op, type, (uint16_t)count, .operands = {a, b}};
    return code->count++;
}

static IrValue with(Code *code, IrValue value, int memory, uint64_t immediate) {
    code->code[value].memory = (uint16_t)memory;
    code->code[value].immediate = immediate;
    return value;
}

static IrValue constant(Code *code, uint64_t value) {
    return with(code, emit(code, IR_CONSTANT, IR_U32, 0, 0, 0), 0, value);
}

/* Every element takes two words. */
static IrValue read_operand(Code *code, int memory, IrType type, IrValue index) {
    IrValue load = with(code, emit(code, IR_LOAD, IR_VOID, 1, index, 0), memory, 2);
    IrValue low = emit(code, IR_WORD, IR_U32, 1, load, 0);
    if (type == IR_BOOL) return emit(code, IR_NOT_EQUAL, type, 2, low, constant(code, 0));
    if (!ir_is_wide(type)) return emit(code, IR_BITCAST, type, 1, low, 0);
    IrValue high = with(code, emit(code, IR_WORD, IR_U32, 1, load, 0), 0, 1);
    return emit(code, IR_JOIN, type, 2, low, high);
}

static void write_result(Code *code, IrType type, IrValue value, IrValue index) {
    IrValue high = ir_is_wide(type) ? emit(code, IR_HIGH, IR_U32, 1, value, 0) : constant(code, 0);
    IrValue low = 0;
    if (type == IR_BOOL) {
        low = emit(code, IR_SELECT, IR_U32, 3, value, constant(code, 1));
        code->code[low].operands[2] = high;
    } else {
        low = emit(code, ir_is_wide(type) ? IR_LOW : IR_BITCAST, IR_U32, 1, value, 0);
    }
    code->code[code->count++] = (IrInstruction){IR_STORE, IR_VOID, 3, ARITY, {index, low, high}, 2};
}

static void write_form(Code *code, Form form) {
    IrValue group = emit(code, IR_GROUP_ID, IR_U32, 0, 0, 0);
    IrValue first = emit(code, IR_MUL, IR_U32, 2, group, constant(code, 2 * (uint64_t)GROUP));
    IrValue thread = emit(code, IR_THREAD_ID, IR_U32, 0, 0, 0);
    IrValue own =
        emit(code, IR_ADD, IR_U32, 2, emit(code, IR_ADD, IR_U32, 2, thread, thread), first);
    IrInstruction tested = {.op = form.op, form.type};
    for (int i = 0; i < ARITY && form.operands[i]; i++) {
        IrValue index = form.uniform_operands >> i & 1 ? first : own;
        tested.operands[tested.operand_count++] = read_operand(code, i, form.operands[i], index);
    }
    code->code[code->count] = tested;
    write_result(code, form.type, code->count++, own);
}

static uint64_t random_operand(IrType type) {
    static const double EDGES[] = {0,        -0.0,      1,   -1,     0.5,      2.5,   -3.5,
                                   INFINITY, -INFINITY, NAN, 0x1p31, 0x1p-140, 65520, 128};
    int64_t kind = random_below(4);
    if (kind == 0) return random_bits() & ir_all_ones(type);
    if (!ir_is_float(type)) {
        uint64_t bits = kind == 1 ? (uint64_t)(random_below(70) - 3) : random_bits();
        return (kind == 1 ? bits : bits >> random_below(64)) & ir_all_ones(type);
    }
    if (kind == 1) return fold_from_double(type, EDGES[random_below(COUNT_OF(EDGES))]);
    int exponent = (int)(kind == 2 ? random_below(10) : random_below(64)) - 64;
    return fold_from_double(type, ldexp((double)(int64_t)random_bits(), exponent));
}

static bool is_defined(Form form, const uint64_t in[ARITY]) {
    IrType from = form.operands[0];
    double a = fold_to_double(from, in[0]);
    double top = ldexp(1, (int)ir_width(form.type) - ir_is_signed(form.type));
    switch (form.op) {
    case IR_DIV:
    case IR_REM: return ir_is_float(from) || in[1];
    case IR_MIN:
    case IR_MAX: return !ir_is_float(from) || islessgreater(a, fold_to_double(from, in[1]));
    case IR_SHIFT_LEFT:
    case IR_SHIFT_RIGHT: return in[1] < ir_width(from);
    case IR_FROM_F16_BITS: return in[0] <= UINT16_MAX;
    case IR_CONVERT:
        return !ir_is_float(from) || ir_is_float(form.type) ||
               (trunc(a) < top && trunc(a) >= (ir_is_signed(form.type) ? -top : 0));
    default: return true;
    }
}

static bool is_right(Form form, const uint64_t in[ARITY], uint64_t actual, bool is_fused) {
    IrType type = form.type;
    uint64_t wanted = fold_arithmetic(form.op, type, form.operands[0], in);
    if (actual == wanted || !ir_is_float(type)) return actual == wanted;
    if (form.op == IR_FMA && !is_fused) {
        uint64_t terms[ARITY] = {fold_arithmetic(IR_MUL, type, type, in), in[2]};
        return is_right((Form){IR_ADD, type, {type, type}, 0}, terms, actual, false);
    }
    double got = fold_to_double(type, actual);
    double exact = fold_to_double(type, wanted);
    if (isnan(exact)) return isnan(got);
    bool is_approximate = form.op == IR_FAST_EXP2 || form.op == IR_FAST_LOG2;
    return is_approximate && isfinite(exact) &&
           fabs(got - exact) <= 2 * FLT_EPSILON * fabs(exact) + 0x1p-149;
}

/* False if the IR has no such instruction. */
static bool check_form(const Bench *bench, Form form) {
    Code code = {0};
    write_form(&code, form);
    IrMemory memories[ARITY + 1];
    for (int i = 0; i <= ARITY; i++) {
        memories[i] = (IrMemory){.is_read = true, .is_written = i == ARITY, .widest_access = 2};
    }
    Ir ir = {"form", GROUP, .buffer_count = ARITY + 1, .memories = {memories, ARITY + 1, ARITY + 1},
             .code = {code.code, code.count, MAX_CODE}};
    if (ir_validate(&ir, &bench->target) != PLAIT_OK) return false;

    static uint64_t data[ARITY + 1][COUNT];
    for (int k = 0; k < ARITY && form.operands[k]; k++) {
        for (int i = 0; i < COUNT; i++) data[k][i] = random_operand(form.operands[k]);
    }
    run_ir(bench, &ir, (Arguments){{data[0], data[1], data[2], data[3]}, .groups = {GROUPS}});
    bool is_fused = strcmp(bench->cpu->loops->name, "baseline") != 0;
    for (int i = 0; i < COUNT; i++) {
        uint64_t in[ARITY];
        for (int k = 0; k < ARITY; k++) {
            in[k] = data[k][form.uniform_operands >> k & 1 ? i - i % GROUP : i];
        }
        if (!is_defined(form, in) || is_right(form, in, data[ARITY][i], is_fused)) continue;
        fail_msg("instruction %d of type %d gives %llx for %llx, %llx, %llx", form.op, form.type,
                 (unsigned long long)data[ARITY][i], (unsigned long long)in[0],
                 (unsigned long long)in[1], (unsigned long long)in[2]);
    }
    return true;
}

static bool check_types(const Bench *bench, IrOp op, IrType type, IrType from) {
    const IrType signatures[][ARITY] = {
        {from},
        {from, from},
        {from, IR_U32},
        {from, type, type},
    };
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        Form form = {.op = op, type};
        memcpy(form.operands, signatures[i], sizeof form.operands);
        if (!check_form(bench, form)) continue;
        for (form.uniform_operands = 1; form.uniform_operands < 1 << ARITY;
             form.uniform_operands++) {
            check_form(bench, form);
        }
        return true;
    }
    return false;
}

KERNEL_CHECK(instructions_match_folding) {
    if (!bench->target.features) return;
    for (IrOp op = IR_NEG; ir_is_arithmetic(op); op++) {
        int forms = 0;
        for (IrType type = IR_BOOL; type <= IR_F64; type++) {
            for (IrType from = IR_BOOL; from <= IR_F64; from++) {
                forms += check_types(bench, op, type, from);
            }
        }
        assert_true(forms > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {BUILD_TEST(instructions_match_folding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
