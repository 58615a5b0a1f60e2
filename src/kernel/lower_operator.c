/* Operators and casts. What the IR or the target lacks goes to the library. */
#include "kernel/lower.h"

static const struct {
    IrOp op;
    Family family;
} OPERATORS[TOKEN_KIND_COUNT] = {
    [TOKEN_PLUS] = {IR_ADD, FAMILY_NUMBER},
    [TOKEN_MINUS] = {IR_SUB, FAMILY_NUMBER},
    [TOKEN_STAR] = {IR_MUL, FAMILY_NUMBER},
    [TOKEN_SLASH] = {IR_DIV, FAMILY_NUMBER},
    [TOKEN_PERCENT] = {IR_REM, FAMILY_INTEGER},
    [TOKEN_AND] = {IR_AND, FAMILY_BITS},
    [TOKEN_OR] = {IR_OR, FAMILY_BITS},
    [TOKEN_XOR] = {IR_XOR, FAMILY_BITS},
    [TOKEN_SHIFT_LEFT] = {IR_SHIFT_LEFT, FAMILY_INTEGER},
    [TOKEN_SHIFT_RIGHT] = {IR_SHIFT_RIGHT, FAMILY_INTEGER},
    [TOKEN_EQUAL] = {IR_EQUAL, FAMILY_ANY},
    [TOKEN_NOT_EQUAL] = {IR_NOT_EQUAL, FAMILY_ANY},
    [TOKEN_LESS] = {IR_LESS, FAMILY_NUMBER},
    [TOKEN_LESS_EQUAL] = {IR_LESS_EQUAL, FAMILY_NUMBER},
    [TOKEN_GREATER] = {IR_LESS, FAMILY_NUMBER},
    [TOKEN_GREATER_EQUAL] = {IR_LESS_EQUAL, FAMILY_NUMBER},
};

Value operator_map(Lowerer *lowerer, IrOp op, plait_dtype dtype, const Value *operands, int count) {
    Value result;
    uint32_t length = value_common_length(lowerer, operands, (size_t)count);
    IrValue *elements = value_start(lowerer, &result, dtype, length);
    for (uint32_t i = 0; i < length; i++) {
        IrInstruction instruction = {op, value_ir_type(dtype), .operand_count = (uint16_t)count};
        for (int k = 0; k < count; k++) instruction.operands[k] = value_at(operands[k], i);
        elements[i] = builder_emit(&lowerer->builder, &instruction);
    }
    return result;
}

/* A choice between literals keeps an open type only until it is computed with. */
static bool stays_literal(Lowerer *lowerer, Value *operands, int count) {
    if (!operands[0].is_literal) return false;
    bool is_constant = true;
    for (int i = 0; i < count; i++) is_constant &= value_is_constant(lowerer, operands[i]);
    for (int i = 0; i < count; i++) {
        if (!is_constant) operands[i] = value_settle(lowerer, operands[i]);
        operands[i].is_literal = false;
    }
    return is_constant;
}

Value operator_truth(Lowerer *lowerer, Value value) {
    return operator_cast(lowerer, PLAIT_BOOL, value);
}

Value operator_unary(Lowerer *lowerer, TokenKind op, Value a) {
    if (op == TOKEN_BANG) {
        a = operator_truth(lowerer, a);
    } else {
        Family family = op == TOKEN_TILDE ? FAMILY_BITS : FAMILY_NUMBER;
        value_unify(lowerer, &a, 1, family, lexer_spelling(op));
    }
    if (op == TOKEN_PLUS) return a;
    bool is_literal = stays_literal(lowerer, &a, 1);
    if (is_literal && a.dtype == PLAIT_U64) a = operator_cast(lowerer, PLAIT_I64, a);
    Value result = operator_map(lowerer, op == TOKEN_MINUS ? IR_NEG : IR_NOT, a.dtype, &a, 1);
    result.is_literal = is_literal;
    return result;
}

static bool is_quick_divisor(const Lowerer *lowerer, Value divisor) {
    for (uint32_t i = 0; i < divisor.length; i++) {
        const IrInstruction *element = builder_at(&lowerer->builder, value_at(divisor, i));
        if (element->op != IR_CONSTANT || !simplify_has_exact_reciprocal(element)) return false;
    }
    return true;
}

static Value divide(Lowerer *lowerer, IrOp op, Value operands[2]) {
    plait_dtype dtype = operands[0].dtype;
    if (dtype_is_signed(dtype)) {
        const char *name = op == IR_DIV ? "_signed_quotient" : "_signed_remainder";
        return lower_library_call(lowerer, name, operands, 2);
    }
    if (dtype != PLAIT_F32 || target_has(lowerer->builder.target, PLAIT_FEATURE_EXACT_DIVISION) ||
        (value_is_constant(lowerer, operands[0]) && value_is_constant(lowerer, operands[1])) ||
        is_quick_divisor(lowerer, operands[1])) {
        return operator_map(lowerer, op, dtype, operands, 2);
    }
    return lower_library_call(lowerer, "_refined_quotient", operands, 2);
}

/* The count is taken modulo the width. */
static Value shift(Lowerer *lowerer, TokenKind op, Value a, Value count) {
    const char *what = lexer_spelling(op);
    value_unify(lowerer, &a, 1, FAMILY_INTEGER, what);
    value_unify(lowerer, &count, 1, FAMILY_INTEGER, what);
    if (a.is_literal && !(count.is_literal && value_is_constant(lowerer, count))) {
        a = value_coerce(lowerer, a, value_dtype(lowerer, count));
    }
    bool is_literal = stays_literal(lowerer, &a, 1);
    Value masked[] = {operator_cast(lowerer, PLAIT_U32, count),
                      value_constant(lowerer, PLAIT_U32, 8 * plait_dtype_size(a.dtype) - 1)};
    Value operands[] = {a, operator_map(lowerer, IR_AND, PLAIT_U32, masked, 2)};
    Value result = operator_map(lowerer, OPERATORS[op].op, a.dtype, operands, 2);
    result.is_literal = is_literal;
    return result;
}

Value operator_binary(Lowerer *lowerer, TokenKind op, Value a, Value b) {
    if (op == TOKEN_SHIFT_LEFT || op == TOKEN_SHIFT_RIGHT) return shift(lowerer, op, a, b);
    if ((op == TOKEN_EQUAL || op == TOKEN_NOT_EQUAL) && a.kind == VALUE_TYPE) {
        b = value_require(lowerer, b, VALUE_TYPE);
        bool is_same = a.dtype == b.dtype && a.length == b.length;
        return value_constant(lowerer, PLAIT_BOOL, is_same == (op == TOKEN_EQUAL));
    }
    Value operands[] = {a, b};
    value_unify(lowerer, operands, 2, OPERATORS[op].family, lexer_spelling(op));
    bool is_literal = stays_literal(lowerer, operands, 2);
    IrOp ir_op = OPERATORS[op].op;
    if (op == TOKEN_GREATER || op == TOKEN_GREATER_EQUAL) {
        return operator_map(lowerer, ir_op, PLAIT_BOOL, (Value[]){operands[1], operands[0]}, 2);
    }
    if (op >= TOKEN_EQUAL) return operator_map(lowerer, ir_op, PLAIT_BOOL, operands, 2);
    Value result = ir_op == IR_DIV || ir_op == IR_REM
                       ? divide(lowerer, ir_op, operands)
                       : operator_map(lowerer, ir_op, operands[0].dtype, operands, 2);
    result.is_literal = is_literal;
    return result;
}

/* Casts each literal that may be chosen, so that none is rounded or wrapped to 32 bits first. */
static IrValue cast_choice(Lowerer *lowerer, plait_dtype dtype, IrValue literal) {
    IrInstruction choice = *builder_at(&lowerer->builder, literal);
    if (choice.op != IR_SELECT) {
        return operator_cast(lowerer, dtype, value_of(lowerer, literal)).scalar;
    }
    Position outer = lower_enter(lowerer, NULL);
    IrValue a = cast_choice(lowerer, dtype, choice.operands[1]);
    IrValue b = cast_choice(lowerer, dtype, choice.operands[2]);
    lower_exit(lowerer, outer);
    return builder_select(&lowerer->builder, choice.operands[0], a, b);
}

static Value cast_choices(Lowerer *lowerer, plait_dtype dtype, Value literal) {
    Value result;
    IrValue *elements = value_start(lowerer, &result, dtype_computed(dtype), literal.length);
    for (uint32_t i = 0; i < literal.length; i++) {
        elements[i] = cast_choice(lowerer, dtype, value_at(literal, i));
    }
    return result;
}

Value operator_cast(Lowerer *lowerer, plait_dtype dtype, Value value) {
    value = value_require(lowerer, value, VALUE_DATA);
    bool is_number = FAMILY_NUMBER >> dtype & 1;
    bool saturates = dtype_is_float(value.dtype) && !dtype_is_float(dtype);
    if (value.is_literal && !value_is_constant(lowerer, value)) {
        /* Coercion refuses what does not fit, so that an index cannot wrap into range. */
        if (is_number && !saturates) return value_coerce(lowerer, value, dtype);
        return cast_choices(lowerer, dtype, value);
    }
    value.is_literal = false;
    if (value.dtype == dtype) return value;
    if (is_number && !saturates && value.dtype != PLAIT_BOOL) {
        return operator_map(lowerer, IR_CONVERT, dtype, &value, 1);
    }
    if (lowerer->mode == MODE_FORMULA && dtype != PLAIT_BOOL) {
        return formula_apply(lowerer, OP_CAST, dtype, &value);
    }
    return lower_library_call(lowerer, "_cast", (Value[]){value_type(dtype, 1), value}, 2);
}

IrValue operator_emulate(Builder *builder, const IrInstruction *instruction) {
    static const char *const NAMES[IR_OP_COUNT] = {[IR_NEG] = "_wide_neg",
                                                   [IR_NOT] = "_wide_not",
                                                   [IR_ADD] = "_wide_add",
                                                   [IR_SUB] = "_wide_sub",
                                                   [IR_MUL] = "_wide_mul",
                                                   [IR_DIV] = "_wide_div",
                                                   [IR_REM] = "_wide_rem",
                                                   [IR_MIN] = "_wide_min",
                                                   [IR_MAX] = "_wide_max",
                                                   [IR_AND] = "_wide_and",
                                                   [IR_OR] = "_wide_or",
                                                   [IR_XOR] = "_wide_xor",
                                                   [IR_SHIFT_LEFT] = "_wide_shift_left",
                                                   [IR_SHIFT_RIGHT] = "_wide_shift_right",
                                                   [IR_EQUAL] = "_wide_equal",
                                                   [IR_NOT_EQUAL] = "_wide_not_equal",
                                                   [IR_LESS] = "_wide_less",
                                                   [IR_LESS_EQUAL] = "_wide_less_equal",
                                                   [IR_SELECT] = "_wide_select",
                                                   [IR_CONVERT] = "_wide_convert",
                                                   [IR_BITCAST] = "_wide_bitcast"};
    Lowerer *lowerer = (Lowerer *)builder;
    Value arguments[3];
    uint32_t count = 0;
    if (instruction->op == IR_CONVERT || instruction->op == IR_BITCAST) {
        Value zero = value_of(lowerer, builder_constant(builder, instruction->type, 0));
        arguments[count++] = value_type(zero.dtype, 1);
    }
    for (int i = 0; i < instruction->operand_count; i++) {
        arguments[count++] = value_of(lowerer, instruction->operands[i]);
    }
    return lower_library_call(lowerer, NAMES[instruction->op], arguments, count).scalar;
}
