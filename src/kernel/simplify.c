/* Identities that hold for every operand. A constant operand of a commutative operation is second.
 */
#include "kernel/builder.h"

#include <math.h>

static uint64_t possible(const Builder *builder, IrValue value) {
    return builder->code.items[value].possible_bits;
}

static unsigned low_zeros(uint64_t bits) {
    return bits ? (unsigned)__builtin_ctzll(bits) : 64;
}

static unsigned significant_bits(uint64_t bits) {
    return bits ? 64 - (unsigned)__builtin_clzll(bits) : 0;
}

static uint64_t bits_below(unsigned count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static uint64_t bits_between(unsigned low, unsigned high) {
    return bits_below(high) & ~bits_below(low);
}

static bool is_power_of_two(uint64_t bits) {
    return bits && !(bits & (bits - 1));
}

static bool is_never_negative(const Builder *builder, IrValue value) {
    IrType type = builder_type(builder, value);
    return !ir_is_signed(type) || possible(builder, value) <= ir_all_ones(type) >> 1;
}

static uint64_t possible_integer_bits(const Builder *builder, const IrInstruction *instruction) {
    const IrValue *operands = instruction->operands;
    uint64_t a = possible(builder, operands[0]);
    uint64_t b = possible(builder, operands[1]);
    bool by_constant = builder_is_constant(builder, operands[1]);
    switch (instruction->op) {
    case IR_THREAD_ID: return bits_below(significant_bits(builder->group_size - 1));
    case IR_LEADING_ZEROS: return 63;
    case IR_TO_F16_BITS: return 0xFFFF;
    case IR_AND: return a & b;
    case IR_OR:
    case IR_XOR:
    case IR_MIN:
    case IR_MAX: return a | b;
    case IR_SELECT: return b | possible(builder, operands[2]);
    case IR_ADD: return a & b ? bits_between(low_zeros(a | b), significant_bits(a | b) + 1) : a | b;
    case IR_SUB: return ~bits_below(low_zeros(a | b));
    case IR_MUL:
        return bits_between(low_zeros(a) + low_zeros(b), significant_bits(a) + significant_bits(b));
    case IR_SHIFT_LEFT: return by_constant ? a << (b & 63) : ~bits_below(low_zeros(a));
    case IR_SHIFT_RIGHT:
        if (!is_never_negative(builder, operands[0])) return UINT64_MAX;
        return by_constant ? a >> (b & 63) : bits_below(significant_bits(a));
    case IR_CONVERT: return is_never_negative(builder, operands[0]) ? a : ~bits_below(low_zeros(a));
    case IR_BITCAST:
    case IR_LOW: return a;
    case IR_HIGH: return a >> 32;
    case IR_JOIN: return a | b << 32;
    default: return UINT64_MAX;
    }
}

uint64_t simplify_possible_bits(const Builder *builder, const IrInstruction *instruction) {
    if (instruction->op == IR_CONSTANT) return instruction->immediate;
    if (!ir_is_integer(instruction->type)) return UINT64_MAX;
    bool from_float = ir_is_float(builder_type(builder, instruction->operands[0]));
    if (from_float && instruction->op != IR_TO_F16_BITS) return ir_all_ones(instruction->type);
    return possible_integer_bits(builder, instruction) & ir_all_ones(instruction->type);
}

static IrValue shift(Builder *builder, IrOp op, IrValue value, uint64_t count) {
    IrValue amount = builder_constant(builder, IR_U32, count);
    return builder_binary(builder, op, builder_type(builder, value), value, amount);
}

static IrValue mask(Builder *builder, IrValue value, uint64_t bits) {
    IrType type = builder_type(builder, value);
    return builder_binary(builder, IR_AND, type, value, builder_constant(builder, type, bits));
}

/* Whether `value` is `op` of something and a constant. */
static bool match(const Builder *builder, IrValue value, IrOp op, IrValue *inner, uint64_t *bits) {
    const IrInstruction *instruction = builder_at(builder, value);
    if (instruction->op != op || !builder_is_constant(builder, instruction->operands[1])) {
        return false;
    }
    *inner = instruction->operands[0];
    *bits = builder_at(builder, instruction->operands[1])->immediate;
    return true;
}

static IrValue simplify_shift(Builder *builder, IrOp op, IrValue a, uint64_t count) {
    IrType type = builder_type(builder, a);
    IrValue inner = NO_VALUE;
    uint64_t earlier = 0;
    if (count == 0) return a;
    if (match(builder, a, op, &inner, &earlier) && earlier + count < ir_width(type)) {
        return shift(builder, op, inner, earlier + count);
    }
    if (op == IR_SHIFT_LEFT || ir_is_signed(type)) return NO_VALUE;
    /* Shifting back is an identity only if no bit was lost. */
    if (!match(builder, a, IR_SHIFT_LEFT, &inner, &earlier) ||
        possible(builder, inner) > ir_all_ones(type) >> earlier) {
        return NO_VALUE;
    }
    if (earlier >= count) return shift(builder, IR_SHIFT_LEFT, inner, earlier - count);
    return shift(builder, IR_SHIFT_RIGHT, inner, count - earlier);
}

static IrValue simplify_by_constant(Builder *builder, IrOp op, IrValue a, IrValue b) {
    IrType type = builder_type(builder, a);
    uint64_t bits = builder_at(builder, b)->immediate;
    IrValue inner = NO_VALUE;
    uint64_t earlier = 0;
    switch (op) {
    case IR_ADD:
        if (bits == 0) return a;
        if (!match(builder, a, IR_ADD, &inner, &earlier)) return NO_VALUE;
        return builder_binary(builder, op, type, inner,
                              builder_constant(builder, type, earlier + bits));
    case IR_SUB:
    case IR_XOR: return bits == 0 ? a : NO_VALUE;
    case IR_OR:
        if (bits == ir_all_ones(type)) return b;
        return bits == 0 ? a : NO_VALUE;
    case IR_AND:
        if (bits == 0) return b;
        return possible(builder, a) & ir_all_ones(type) & ~bits ? NO_VALUE : a;
    case IR_MUL:
        return is_power_of_two(bits) ? shift(builder, IR_SHIFT_LEFT, a, low_zeros(bits)) : NO_VALUE;
    case IR_MUL_HIGH: return bits <= 1 ? builder_constant(builder, type, 0) : NO_VALUE;
    case IR_DIV:
        if (bits == 0) return b;
        return is_power_of_two(bits) ? shift(builder, IR_SHIFT_RIGHT, a, low_zeros(bits))
                                     : NO_VALUE;
    case IR_REM:
        if (bits == 0) return b;
        return is_power_of_two(bits) ? mask(builder, a, bits - 1) : NO_VALUE;
    case IR_SHIFT_LEFT:
    case IR_SHIFT_RIGHT: return simplify_shift(builder, op, a, bits);
    default: return NO_VALUE;
    }
}

/* The word whose low 16 bits are `low` and whose other bits are `high`, or NO_VALUE. */
static IrValue find_whole(const Builder *builder, IrValue low, IrValue high) {
    IrValue word = NO_VALUE;
    IrValue inner = NO_VALUE;
    uint64_t bits = 0;
    bool is_whole = match(builder, low, IR_AND, &word, &bits) && bits == 0xFFFF &&
                    match(builder, high, IR_SHIFT_LEFT, &inner, &bits) && bits == 16 &&
                    match(builder, inner, IR_SHIFT_RIGHT, &inner, &bits) && bits == 16;
    return is_whole && inner == word ? word : NO_VALUE;
}

static IrValue simplify_integer(Builder *builder, IrOp op, IrValue a, IrValue b) {
    if (builder_is_constant(builder, b)) return simplify_by_constant(builder, op, a, b);
    if (a != b) return op == IR_OR ? find_whole(builder, a, b) : NO_VALUE;
    if (op == IR_AND || op == IR_OR || op == IR_MIN || op == IR_MAX) return a;
    if (op == IR_SUB || op == IR_XOR) return builder_constant(builder, builder_type(builder, a), 0);
    return NO_VALUE;
}

bool simplify_has_exact_reciprocal(const IrInstruction *constant) {
    int exponent = 0;
    double fraction = frexp(fold_to_double(constant->type, constant->immediate), &exponent);
    return fabs(fraction) == 0.5 && exponent >= -125 && exponent <= 126;
}

static IrValue simplify_float(Builder *builder, IrOp op, IrValue a, IrValue b) {
    if (!builder_is_constant(builder, b)) return NO_VALUE;
    IrType type = builder_type(builder, a);
    double value = fold_to_double(type, builder_at(builder, b)->immediate);
    if (op == IR_MUL && value == 1) return a;
    if (op != IR_DIV || !simplify_has_exact_reciprocal(builder_at(builder, b))) return NO_VALUE;
    IrValue reciprocal = builder_constant(builder, type, fold_from_double(type, 1 / value));
    return builder_binary(builder, IR_MUL, type, a, reciprocal);
}

static IrValue simplify_comparison(Builder *builder, IrOp op, IrValue a, IrValue b) {
    IrType type = builder_type(builder, a);
    if (ir_is_float(type)) return NO_VALUE;
    if (a == b) return builder_constant(builder, IR_BOOL, op == IR_EQUAL || op == IR_LESS_EQUAL);
    if (!builder_is_constant(builder, b)) return NO_VALUE;
    uint64_t bits = builder_at(builder, b)->immediate;
    if (op == IR_LESS && bits == 0 && is_never_negative(builder, a)) {
        return builder_constant(builder, IR_BOOL, false);
    }
    if (!ir_is_signed(type) && possible(builder, a) < bits) {
        return builder_constant(builder, IR_BOOL, op != IR_EQUAL);
    }
    return NO_VALUE;
}

static IrValue simplify_select(Builder *builder, IrValue condition, IrValue a, IrValue b) {
    const IrInstruction *test = builder_at(builder, condition);
    if (test->op == IR_CONSTANT) return test->immediate ? a : b;
    if (a == b) return a;
    if (test->op == IR_NOT) return builder_select(builder, test->operands[0], b, a);
    if (builder_type(builder, a) != IR_BOOL) return NO_VALUE;
    if (builder_is_constant(builder, b) && !builder_at(builder, b)->immediate) {
        return builder_binary(builder, IR_AND, IR_BOOL, condition, a);
    }
    if (builder_is_constant(builder, a) && builder_at(builder, a)->immediate) {
        return builder_binary(builder, IR_OR, IR_BOOL, condition, b);
    }
    return NO_VALUE;
}

static IrValue simplify_bitcast(Builder *builder, IrType type, IrValue a) {
    IrInstruction source = *builder_at(builder, a);
    if (source.type == type) return a;
    if (source.op == IR_BITCAST)
        return builder_unary(builder, IR_BITCAST, type, source.operands[0]);
    if (source.op != IR_JOIN) return NO_VALUE;
    return builder_binary(builder, IR_JOIN, type, source.operands[0], source.operands[1]);
}

static IrValue simplify_convert(Builder *builder, IrType type, IrValue a) {
    IrInstruction source = *builder_at(builder, a);
    if (source.type == type) return a;
    if (!ir_is_integer(type) || !ir_is_integer(source.type)) return NO_VALUE;
    if (ir_width(type) == ir_width(source.type)) return builder_unary(builder, IR_BITCAST, type, a);
    if (ir_is_wide(type)) return NO_VALUE;
    return builder_unary(builder, IR_BITCAST, type, builder_unary(builder, IR_LOW, IR_U32, a));
}

static IrValue simplify_half(Builder *builder, IrOp op, IrValue a) {
    IrInstruction source = *builder_at(builder, a);
    if (source.op == IR_JOIN) return source.operands[op == IR_HIGH];
    if (source.op == IR_BITCAST) return builder_unary(builder, op, IR_U32, source.operands[0]);
    bool is_widened = source.op == IR_CONVERT && ir_is_integer(source.type) &&
                      ir_is_integer(builder_type(builder, source.operands[0]));
    if (op != IR_LOW || !is_widened) return NO_VALUE;
    return builder_unary(builder, IR_BITCAST, IR_U32, source.operands[0]);
}

static IrValue simplify_join(Builder *builder, IrType type, IrValue a, IrValue b) {
    const IrInstruction *low = builder_at(builder, a);
    const IrInstruction *high = builder_at(builder, b);
    if (builder_emulates(builder, type) || low->op != IR_LOW || high->op != IR_HIGH ||
        low->operands[0] != high->operands[0]) {
        return NO_VALUE;
    }
    return builder_unary(builder, IR_BITCAST, type, low->operands[0]);
}

IrValue simplify_instruction(Builder *builder, const IrInstruction *instruction) {
    IrOp op = instruction->op;
    IrType type = instruction->type;
    IrValue a = instruction->operands[0];
    IrValue b = instruction->operands[1];
    if (simplify_possible_bits(builder, instruction) == 0) {
        return builder_constant(builder, type, 0);
    }
    if (op >= IR_ADD && op <= IR_SHIFT_RIGHT) {
        if (ir_is_float(type)) return simplify_float(builder, op, a, b);
        return simplify_integer(builder, op, a, b);
    }
    if (op >= IR_EQUAL && op <= IR_LESS_EQUAL) return simplify_comparison(builder, op, a, b);
    const IrInstruction *source = builder_at(builder, a);
    switch (op) {
    case IR_NEG:
    case IR_NOT: return source->op == op ? source->operands[0] : NO_VALUE;
    case IR_ABS: return source->op == op ? a : NO_VALUE;
    case IR_SELECT: return simplify_select(builder, a, b, instruction->operands[2]);
    case IR_CONVERT: return simplify_convert(builder, type, a);
    case IR_BITCAST: return simplify_bitcast(builder, type, a);
    case IR_JOIN: return simplify_join(builder, type, a, b);
    case IR_LOW:
    case IR_HIGH: return simplify_half(builder, op, a);
    case IR_TO_F16_BITS: return source->op == IR_FROM_F16_BITS ? source->operands[0] : NO_VALUE;
    default: return NO_VALUE;
    }
}
