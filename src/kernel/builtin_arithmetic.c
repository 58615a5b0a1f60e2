/* The built-in functions that compute with values. */
#include "kernel/builtin.h"

#include <stdio.h>

/* No ScalarOp splits or joins a value, or approximates, so a formula takes these only of constants.
 */
static Value constant_in_formula(Call call, Value result) {
    if (call.lowerer->mode == MODE_FORMULA && !value_is_constant(call.lowerer, result)) {
        refuse_in_formula(call);
    }
    return result;
}

/* The type that a literal takes when it must be of `allowed`. */
static plait_dtype literal_type(Lowerer *lowerer, Value literal, Family allowed) {
    plait_dtype alone = value_dtype(lowerer, literal);
    if (allowed >> alone & 1) return alone;
    return allowed == FAMILY_U32 ? PLAIT_U32 : literal.dtype;
}

static Value arithmetic(Call call) {
    const Builtin *builtin = call.builtin;
    Value *operands = call.arguments;
    Family allowed = (Family)builtin->detail;
    value_unify(call.lowerer, operands, (size_t)builtin->arity, allowed, builtin->name);
    plait_dtype dtype = operands[0].dtype;
    if (operands[0].is_literal) dtype = literal_type(call.lowerer, operands[0], allowed);
    for (int i = 0; i < builtin->arity; i++) {
        operands[i] = value_coerce(call.lowerer, operands[i], dtype);
    }
    if (builtin->result) dtype = builtin->result;
    return operator_map(call.lowerer, builtin->op, dtype, operands, builtin->arity);
}

static Value on_bits(Call call) {
    return constant_in_formula(call, arithmetic(call));
}

/* In a formula, the library builds it from operations that exist. */
static Value composable(Call call) {
    Value result = arithmetic(call);
    if (call.lowerer->mode != MODE_FORMULA) return result;
    char name[32];
    snprintf(name, sizeof name, "_composed_%s", call.builtin->name);
    return lower_library_call(call.lowerer, name, call.arguments, (uint32_t)call.builtin->arity);
}

static Value convert(Call call) {
    Value value = value_settle(call.lowerer, call.arguments[1]);
    return operator_map(call.lowerer, IR_CONVERT, wanted_type(call), &value, 1);
}

static Value bitcast(Call call) {
    plait_dtype dtype = wanted_type(call);
    Value value = value_require(call.lowerer, call.arguments[1], VALUE_DATA);
    if (value.is_literal) {
        bool is_wide = plait_dtype_size(dtype) == 8;
        value = value_coerce(call.lowerer, value,
                             is_wide ? value.dtype : value_dtype(call.lowerer, value));
    }
    if (plait_dtype_size(value.dtype) != plait_dtype_size(dtype)) {
        REJECT(call.lowerer, "%s and %s differ in width", plait_dtype_name(value.dtype),
               plait_dtype_name(dtype));
    }
    return operator_map(call.lowerer, IR_BITCAST, dtype, &value, 1);
}

static Value join(Call call) {
    Value halves[2];
    for (int i = 0; i < 2; i++) {
        halves[i] = value_coerce(call.lowerer, call.arguments[i + 1], PLAIT_U32);
    }
    Value joined = operator_map(call.lowerer, IR_JOIN, wanted_type(call), halves, 2);
    return constant_in_formula(call, joined);
}

static Value look_up(Call call) {
    return formula_look_up(call.lowerer, wanted_type(call), call.arguments[1].scalar);
}

static Value select_both(Call call) {
    return value_select(call.lowerer, call.arguments[0], call.arguments[1], call.arguments[2]);
}

static Value coerce(Call call) {
    return value_coerce(call.lowerer, call.arguments[1], first_dtype(call));
}

/* Until the calling function returns. */
static Value loosen(Call call) {
    call.lowerer->builder.is_loose = true;
    return (Value){0};
}

const Builtin BUILTIN_ARITHMETIC[] = {
    {"bitcast", bitcast, 2, .detail = FAMILY_NUMBER},
    {"join", join, 3, .detail = FAMILY_WIDE},
    {"low", on_bits, 1, IR_LOW, FAMILY_WIDE, .result = PLAIT_U32},
    {"high", on_bits, 1, IR_HIGH, FAMILY_WIDE, .result = PLAIT_U32},
    {"mul_high", composable, 2, IR_MUL_HIGH, .detail = FAMILY_U32},
    {"leading_zeros", composable, 1, IR_LEADING_ZEROS, .detail = FAMILY_U32},
    {"min", arithmetic, 2, IR_MIN, .detail = FAMILY_NUMBER},
    {"max", arithmetic, 2, IR_MAX, .detail = FAMILY_NUMBER},
    {"fast_exp2", on_bits, 1, IR_FAST_EXP2, .detail = FAMILY_F32},
    {"fast_log2", on_bits, 1, IR_FAST_LOG2, .detail = FAMILY_F32},
    {"fast_reciprocal", on_bits, 1, IR_FAST_RECIPROCAL, .detail = FAMILY_F32},
    {"floor", arithmetic, 1, IR_FLOOR, .detail = FAMILY_FLOAT},
    {"ceil", arithmetic, 1, IR_CEIL, .detail = FAMILY_FLOAT},
    {"fma", composable, 3, IR_FMA, .detail = FAMILY_FLOAT},

    {"_loosen", loosen, .arity = 0},
    {"_coerce", coerce, .arity = 2},
    {"_select", select_both, .arity = 3},
    {"_look_up", look_up, 2, .detail = FAMILY_FLOAT},
    {"_convert", convert, 2, .detail = FAMILY_NUMBER},
    {"_abs", arithmetic, 1, IR_ABS, .detail = FAMILY_FLOAT},
    {"_trunc", arithmetic, 1, IR_TRUNC, .detail = FAMILY_F32},
    {"_round", arithmetic, 1, IR_ROUND, .detail = FAMILY_F32},
    {"_sqrt", arithmetic, 1, IR_SQRT, .detail = FAMILY_FLOAT},
    {"_divide", arithmetic, 2, IR_DIV, .detail = FAMILY_FLOAT},
    {"_to_f16_bits", arithmetic, 1, IR_TO_F16_BITS, FAMILY_F32, .result = PLAIT_U32},
    {"_from_f16_bits", arithmetic, 1, IR_FROM_F16_BITS, FAMILY_U32, .result = PLAIT_F32},
    {"_shuffle_xor", arithmetic, 2, IR_SHUFFLE_XOR, .detail = FAMILY_U32},
    {0},
};
