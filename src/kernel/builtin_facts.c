/* The built-in names that say something about a type, a value or the target, at compile time. */
#include "core/half.h"
#include "kernel/builtin.h"

#include <math.h>

static Value subgroup_size(Call call) {
    refuse_in_formula(call);
    if (call.lowerer->has_read_subgroup_size) *call.lowerer->has_read_subgroup_size = true;
    const Target *target = call.lowerer->builder.target;
    return u32_constant(call,
                        target_has(target, PLAIT_FEATURE_SUBGROUPS) ? target->subgroup_size : 1);
}

static Value has_feature(Call call) {
    return bool_constant(call, call.lowerer->builder.target->features & call.builtin->detail);
}

static Value has_fused_fma(Call call) {
    return bool_constant(call, call.lowerer->builder.target->has_fused_fma);
}

static Value is_checked(Call call) {
    return bool_constant(call, call.lowerer->mode == MODE_CHECKED);
}

/* Whether a user's buffer may have 2^detail bytes or more. */
static Value buffers_reach(Call call) {
    uint64_t most = call.lowerer->builder.target->max_buffer_bytes;
    return bool_constant(call, call.lowerer->mode != MODE_TEMPLATE && most >> call.builtin->detail);
}

static Value special_float(Call call) {
    double special = call.builtin->detail ? INFINITY : NAN;
    Value value = value_constant(call.lowerer, PLAIT_F64, f64_bits(special));
    value.is_literal = true;
    return value;
}

static Value family(Call call) {
    return (Value){.kind = VALUE_FAMILY, .family = (Family)call.builtin->detail};
}

static Value length_of(Call call) {
    Value array = call.arguments[0];
    if (!array.length) REJECT(call.lowerer, "only an array or a shared array has a length");
    return u32_constant(call, array.length);
}

static Value type_of(Call call) {
    plait_dtype dtype = first_dtype(call);
    return value_type(call.arguments[0].kind == VALUE_TYPE ? dtype : value_computed_type(dtype), 1);
}

static Value stored_type(Call call) {
    return value_type(value_require(call.lowerer, call.arguments[0], VALUE_MEMORY).dtype, 1);
}

static Value computed_type(Call call) {
    return value_type(dtype_computed(first_dtype(call)), 1);
}

static Value size_of(Call call) {
    return u32_constant(call, plait_dtype_size(first_dtype(call)));
}

static Value is_float(Call call) {
    return bool_constant(call, dtype_is_float(first_dtype(call)));
}

static Value is_signed(Call call) {
    return bool_constant(call, dtype_is_signed(first_dtype(call)));
}

static Value is_shared(Call call) {
    return bool_constant(call, call.arguments[0].length != 0);
}

static Value is_constant(Call call) {
    Value value = value_require(call.lowerer, call.arguments[0], VALUE_DATA);
    return bool_constant(call, value_is_constant(call.lowerer, value));
}

static Value extreme(Call call) {
    plait_dtype dtype = first_dtype(call);
    plait_dtype computed = dtype_computed(dtype);
    bool is_highest = call.builtin->detail;
    uint64_t bits = 0;
    if (dtype_is_float(dtype)) {
        bits = fold_from_double(value_ir_type(computed), is_highest ? INFINITY : -INFINITY);
    } else {
        bits = is_highest ? dtype_highest(dtype) : (uint64_t)dtype_lowest(dtype);
    }
    return value_constant(call.lowerer, computed, bits);
}

static Value require(Call call) {
    Value condition = value_fit(call.lowerer, call.arguments[0], PLAIT_BOOL, 1);
    if (builder_at(&call.lowerer->builder, condition.scalar)->immediate) return (Value){0};
    failure_raise(&call.lowerer->failure, (plait_status)call.builtin->detail, "%s",
                  call.arguments[1].node->name.text);
}

static Value matrix_fact(Call call) {
    const Target *target = call.lowerer->builder.target;
    if (call.builtin->arity == NOT_CALLED) return u32_constant(call, target->matrix_side);
    return bool_constant(call, target_has_matrices(target, first_dtype(call)));
}

static Value matrix_type(Call call) {
    return value_type((plait_dtype)call.builtin->detail, 1);
}

static Value texture_rank(Call call) {
    Value texture = value_require(call.lowerer, call.arguments[0], VALUE_TEXTURE);
    return u32_constant(call, texture.texture_rank);
}

const Builtin BUILTIN_FACTS[] = {
    {"SUBGROUP_SIZE", subgroup_size, .arity = NOT_CALLED},
    {"INFINITY", special_float, NOT_CALLED, .detail = true},
    {"NAN", special_float, NOT_CALLED, .detail = false},
    {"length", length_of, .arity = 1, .only_inspects = true},
    {"typeof", type_of, .arity = 1, .only_inspects = true},
    {"sizeof", size_of, .arity = 1, .only_inspects = true},
    {"is_float", is_float, .arity = 1, .only_inspects = true},
    {"is_signed", is_signed, .arity = 1, .only_inspects = true},
    {"lowest", extreme, 1, .detail = false, .only_inspects = true},
    {"highest", extreme, 1, .detail = true, .only_inspects = true},
    {"MATRIX_SIDE", matrix_fact, .arity = NOT_CALLED},
    {"matrix_supports", matrix_fact, .arity = 1},
    {"matrix_a", matrix_type, NOT_CALLED, .detail = DTYPE_MATRIX_A},
    {"matrix_b", matrix_type, NOT_CALLED, .detail = DTYPE_MATRIX_B},
    {"matrix_c", matrix_type, NOT_CALLED, .detail = DTYPE_MATRIX_C},

    {"_HAS_I64", has_feature, NOT_CALLED, .detail = PLAIT_FEATURE_I64},
    {"_HAS_NARROW_STORAGE", has_feature, NOT_CALLED, .detail = PLAIT_FEATURE_NARROW_STORAGE},
    {"_HAS_F16_CONVERSION", has_feature, NOT_CALLED, .detail = PLAIT_FEATURE_F16_CONVERSION},
    {"_HAS_F32_ATOMICS", has_feature, NOT_CALLED, .detail = PLAIT_FEATURE_F32_ATOMICS},
    {"_HAS_I64_ATOMICS", has_feature, NOT_CALLED, .detail = PLAIT_FEATURE_I64_ATOMICS},
    {"_HAS_EXACT_DIVISION", has_feature, NOT_CALLED, .detail = PLAIT_FEATURE_EXACT_DIVISION},
    {"_HAS_FUSED_FMA", has_fused_fma, .arity = NOT_CALLED},
    {"_IS_CHECKED", is_checked, .arity = NOT_CALLED},
    {"_BUFFERS_REACH_2_GIB", buffers_reach, NOT_CALLED, .detail = 31},
    {"_BUFFERS_REACH_4_GIB", buffers_reach, NOT_CALLED, .detail = 32},
    {"_BUFFERS_REACH_16_GIB", buffers_reach, NOT_CALLED, .detail = 34},
    /* All parameters of a function have one of these types, or none has. Its arguments then share
     * a type of that family, and it applies to each element. */
    {"_float", family, NOT_CALLED, .detail = FAMILY_FLOAT},
    {"_integer", family, NOT_CALLED, .detail = FAMILY_INTEGER},
    {"_number", family, NOT_CALLED, .detail = FAMILY_NUMBER},
    {"_stored_type", stored_type, .arity = 1},
    {"_computed_type", computed_type, .arity = 1},
    {"_is_shared", is_shared, .arity = 1},
    {"_is_constant", is_constant, .arity = 1},
    {"_require", require, 2, .detail = PLAIT_ERROR_KERNEL},
    {"_require_feature", require, 2, .detail = PLAIT_ERROR_UNSUPPORTED},
    {"_texture_rank", texture_rank, .arity = 1},
    {0},
};
