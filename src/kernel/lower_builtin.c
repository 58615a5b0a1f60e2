/* The names that cannot be written in the language. Those that begin with an underscore are seen
 * only by the library, which is trusted to use them properly. */
#include "core/half.h"
#include "kernel/lower.h"

#include <math.h>
#include <stdio.h>

enum { NOT_CALLED = -1 };

typedef struct Builtin Builtin;

typedef struct {
    Lowerer *lowerer;
    const Builtin *builtin;
    Value *arguments;
} Call;

struct Builtin {
    const char *name;
    Value (*lower)(Call call);
    int arity;
    IrOp op;
    unsigned detail;    /* A Family, a plait_feature or a choice, as `lower` likes. */
    plait_dtype result; /* If not that of the operands. */
};

static Value u32_constant(Call call, uint64_t bits) {
    return value_constant(call.lowerer, PLAIT_U32, bits);
}

static Value bool_constant(Call call, bool truth) {
    return value_constant(call.lowerer, PLAIT_BOOL, truth);
}

static Value emit(Call call, IrInstruction instruction) {
    IrValue value = builder_emit(&call.lowerer->builder, &instruction);
    return instruction.type == IR_VOID ? (Value){0} : value_of(call.lowerer, value);
}

static void refuse_in_formula(Call call) {
    if (call.lowerer->mode == MODE_FORMULA) formula_refuse(call.lowerer, call.builtin->name);
}

/* No ScalarOp splits or joins a value, or approximates, so a formula takes these only of constants.
 */
static Value constant_in_formula(Call call, Value result) {
    if (call.lowerer->mode == MODE_FORMULA && !value_is_constant(call.lowerer, result)) {
        refuse_in_formula(call);
    }
    return result;
}

static uint32_t known_group_size(Call call) {
    uint32_t size = call.lowerer->builder.group_size;
    refuse_in_formula(call);
    if (!size) REJECT(call.lowerer, "the group size is defined in terms of itself");
    return size;
}

static Value thread_id(Call call) {
    known_group_size(call);
    return emit(call, (IrInstruction){.op = IR_THREAD_ID, .type = IR_U32});
}

static Value group_size(Call call) {
    return u32_constant(call, known_group_size(call));
}

static Value grid_axes(Call call) {
    refuse_in_formula(call);
    Value result;
    IrValue *axes = value_start(call.lowerer, &result, PLAIT_U32, 3);
    for (uint32_t i = 0; i < 3; i++) {
        axes[i] = emit(call, (IrInstruction){call.builtin->op, IR_U32, .immediate = i}).scalar;
    }
    return result;
}

static Value subgroup_size(Call call) {
    refuse_in_formula(call);
    call.lowerer->has_read_subgroup_size = true;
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

static plait_dtype first_dtype(Call call) {
    return value_dtype(call.lowerer, call.arguments[0]);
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

static Value count_words(Call call) {
    Lowerer *lowerer = call.lowerer;
    if (lowerer->mode == MODE_TEMPLATE) REJECT(lowerer, "only a user's buffer has a count");
    uint32_t first = lowerer->lengths_word + 2U * call.arguments[0].memory;
    Value result;
    IrValue *words = value_start(lowerer, &result, PLAIT_U32, 2);
    for (uint32_t i = 0; i < 2; i++) {
        words[i] = emit(call, (IrInstruction){IR_PARAM, IR_U32, .immediate = first + i}).scalar;
    }
    return result;
}

static Value require_writable(Call call) {
    const Node *declaration = call.lowerer->memory_declarations.items[call.arguments[0].memory];
    if (declaration->is_const) {
        REJECT(call.lowerer, "'%s' is a const buffer and cannot be written",
               declaration->name.text);
    }
    return (Value){0};
}

static Value check_valid(Call call) {
    check_index_valid(call.lowerer, value_settle(call.lowerer, call.arguments[0]).scalar);
    return (Value){0};
}

static Value knows_less(Call call) {
    IrValue a = value_coerce(call.lowerer, call.arguments[0], PLAIT_U32).scalar;
    IrValue b = value_coerce(call.lowerer, call.arguments[1], PLAIT_U32).scalar;
    return bool_constant(call, check_knows_less(call.lowerer, a, b));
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

static plait_dtype wanted_type(Call call) {
    plait_dtype dtype = value_require(call.lowerer, call.arguments[0], VALUE_TYPE).dtype;
    if (!(call.builtin->detail >> dtype & 1)) {
        REJECT(call.lowerer, "'%s' cannot give %s", call.builtin->name, plait_dtype_name(dtype));
    }
    return dtype;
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

static Value require(Call call) {
    Value condition = value_fit(call.lowerer, call.arguments[0], PLAIT_BOOL, 1);
    if (builder_at(&call.lowerer->builder, condition.scalar)->immediate) return (Value){0};
    failure_raise(&call.lowerer->failure, (plait_status)call.builtin->detail, "%s",
                  call.arguments[1].node->name.text);
}

/* Until the calling function returns. */
static Value loosen(Call call) {
    call.lowerer->builder.is_loose = true;
    return (Value){0};
}

static Value barrier(Call call) {
    refuse_in_formula(call);
    return emit(call, (IrInstruction){.op = IR_BARRIER});
}

/* Takes (memory, index, ...), and makes an operand of every element from the index on. */
static IrInstruction start_access(Call call, int argument_count) {
    IrInstruction access = {call.builtin->op, .memory = call.arguments[0].memory};
    for (int i = 1; i < argument_count; i++) {
        Value argument = value_require(call.lowerer, call.arguments[i], VALUE_DATA);
        for (uint32_t k = 0; k < argument.length; k++) {
            access.operands[access.operand_count++] = value_at(argument, k);
        }
    }
    return access;
}

static Value load_words(Call call) {
    IrInstruction load = start_access(call, 2);
    uint32_t count = value_count(call.lowerer, call.arguments[2], 1, 4, "the width");
    load.immediate = count;
    IrValue loaded = builder_emit(&call.lowerer->builder, &load);
    Value result;
    IrValue *words = value_start(call.lowerer, &result, PLAIT_U32, count);
    for (uint32_t i = 0; i < count; i++) {
        IrInstruction word = {IR_WORD, IR_U32, 1, .operands = {loaded}, .immediate = i};
        words[i] = emit(call, word).scalar;
    }
    return result;
}

static Value write_words(Call call) {
    IrInstruction access = start_access(call, call.builtin->arity);
    if (access.op == IR_STORE) access.immediate = access.operand_count - 1U;
    if (ir_is_atomic(access.op)) access.type = value_ir_type(call.arguments[2].dtype);
    return emit(call, access);
}

static Value reinterpret(Call call) {
    plait_dtype dtype = wanted_type(call);
    Value memory = value_require(call.lowerer, call.arguments[1], VALUE_MEMORY);
    memory.length =
        (uint32_t)(memory.length * plait_dtype_size(memory.dtype) / plait_dtype_size(dtype));
    memory.dtype = dtype;
    return memory;
}

static Value matrix_fact(Call call) {
    const Target *target = call.lowerer->builder.target;
    if (call.builtin->arity == NOT_CALLED) return u32_constant(call, target->matrix_side);
    return bool_constant(call, target_has_matrices(target, first_dtype(call)));
}

static Value matrix_type(Call call) {
    return value_type((plait_dtype)call.builtin->detail, 1);
}

static Value on_matrices(Call call) {
    return matrix_lower(call.lowerer, call.builtin->op, call.arguments);
}

static Value texture_rank(Call call) {
    Value texture = value_require(call.lowerer, call.arguments[0], VALUE_TEXTURE);
    return u32_constant(call, texture.texture_rank);
}

static Value sample(Call call) {
    return texture_sample(call.lowerer, call.arguments);
}

static const Builtin BUILTINS[] = {
    {"thread_id", thread_id, .arity = NOT_CALLED},
    {"group_size", group_size, .arity = NOT_CALLED},
    {"group_id", grid_axes, NOT_CALLED, .op = IR_GROUP_ID},
    {"group_count", grid_axes, NOT_CALLED, .op = IR_GROUP_COUNT},
    {"SUBGROUP_SIZE", subgroup_size, .arity = NOT_CALLED},
    {"INFINITY", special_float, NOT_CALLED, .detail = true},
    {"NAN", special_float, NOT_CALLED, .detail = false},
    {"length", length_of, .arity = 1},
    {"typeof", type_of, .arity = 1},
    {"sizeof", size_of, .arity = 1},
    {"is_float", is_float, .arity = 1},
    {"is_signed", is_signed, .arity = 1},
    {"lowest", extreme, 1, .detail = false},
    {"highest", extreme, 1, .detail = true},
    {"bitcast", bitcast, 2, .detail = FAMILY_NUMBER},
    {"join", join, 3, .detail = FAMILY_WIDE},
    {"low", on_bits, 1, IR_LOW, FAMILY_WIDE, PLAIT_U32},
    {"high", on_bits, 1, IR_HIGH, FAMILY_WIDE, PLAIT_U32},
    {"barrier", barrier, .arity = 0},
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

    {"reinterpret", reinterpret, 2,
     .detail = FAMILY_NUMBER | 1 << PLAIT_U16 | 1 << PLAIT_F16 | 1 << PLAIT_BF16},
    {"MATRIX_SIDE", matrix_fact, .arity = NOT_CALLED},
    {"matrix_supports", matrix_fact, .arity = 1},
    {"matrix_a", matrix_type, NOT_CALLED, .detail = DTYPE_MATRIX_A},
    {"matrix_b", matrix_type, NOT_CALLED, .detail = DTYPE_MATRIX_B},
    {"matrix_c", matrix_type, NOT_CALLED, .detail = DTYPE_MATRIX_C},
    {"matrix_barrier", on_matrices, 0, .op = IR_MATRIX_BARRIER},
    {"matrix_multiply_add", on_matrices, 3, .op = IR_MATRIX_MULTIPLY_ADD},
    {"_matrix_load", on_matrices, 5, .op = IR_MATRIX_LOAD},
    {"_matrix_store", on_matrices, 5, .op = IR_MATRIX_STORE},
    {"_matrix_element", on_matrices, 2, .op = IR_MATRIX_ELEMENT},
    {"_matrix_replace", on_matrices, 3, .op = IR_MATRIX_REPLACE},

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
    {"_loosen", loosen, .arity = 0},
    {"_require_writable", require_writable, .arity = 1},
    {"_count_words", count_words, .arity = 1},
    {"_check_valid", check_valid, .arity = 1},
    {"_knows_less", knows_less, .arity = 2},
    {"_coerce", coerce, .arity = 2},
    {"_select", select_both, .arity = 3},
    {"_look_up", look_up, 2, .detail = FAMILY_FLOAT},
    {"_convert", convert, 2, .detail = FAMILY_NUMBER},
    {"_abs", arithmetic, 1, IR_ABS, .detail = FAMILY_FLOAT},
    {"_trunc", arithmetic, 1, IR_TRUNC, .detail = FAMILY_F32},
    {"_round", arithmetic, 1, IR_ROUND, .detail = FAMILY_F32},
    {"_sqrt", arithmetic, 1, IR_SQRT, .detail = FAMILY_FLOAT},
    {"_divide", arithmetic, 2, IR_DIV, .detail = FAMILY_FLOAT},
    {"_to_f16_bits", arithmetic, 1, IR_TO_F16_BITS, FAMILY_F32, PLAIT_U32},
    {"_from_f16_bits", arithmetic, 1, IR_FROM_F16_BITS, FAMILY_U32, PLAIT_F32},
    {"_shuffle_xor", arithmetic, 2, IR_SHUFFLE_XOR, .detail = FAMILY_U32},
    {"_texture_rank", texture_rank, .arity = 1},
    {"_hardware_sample", sample, .arity = 3},
    {"_load_words", load_words, 3, .op = IR_LOAD},
    {"_store_words", write_words, 3, .op = IR_STORE},
    {"_store_8", write_words, 3, .op = IR_STORE_8},
    {"_store_16", write_words, 3, .op = IR_STORE_16},
    {"_atomic_add", write_words, 3, .op = IR_ATOMIC_ADD},
    {"_atomic_min", write_words, 3, .op = IR_ATOMIC_MIN},
    {"_atomic_max", write_words, 3, .op = IR_ATOMIC_MAX},
    {"_atomic_and", write_words, 3, .op = IR_ATOMIC_AND},
    {"_atomic_or", write_words, 3, .op = IR_ATOMIC_OR},
    {"_atomic_exchange", write_words, 3, .op = IR_ATOMIC_EXCHANGE},
    {"_atomic_compare_swap", write_words, 4, .op = IR_ATOMIC_COMPARE_SWAP},
};

Value builtin_look_up(Lowerer *lowerer, const Node *builtin) {
    const Builtin *entry = &BUILTINS[builtin->bits];
    if (entry->arity == NOT_CALLED) return entry->lower((Call){lowerer, entry, NULL});
    return (Value){.kind = VALUE_FUNCTION, .node = builtin};
}

Value builtin_call(Lowerer *lowerer, const Node *builtin, Value *arguments, uint32_t count) {
    const Builtin *entry = &BUILTINS[builtin->bits];
    lower_check_count(lowerer, builtin, (uint32_t)entry->arity, count);
    return entry->lower((Call){lowerer, entry, arguments});
}

static void declare(Module *library, Failure *failure, Node model) {
    Node *node = failure_allocate(failure, &library->arena, sizeof *node);
    *node = model;
    module_declare(library, failure, node);
}

static void declare_type(Module *library, Failure *failure, plait_dtype dtype, unsigned length) {
    enum { NAME_BYTES = 16 };
    char *name = failure_allocate(failure, &library->arena, NAME_BYTES);
    snprintf(name, NAME_BYTES, length == 1 ? "%s" : "%sx%u", plait_dtype_name(dtype), length);
    declare(library, failure,
            (Node){NODE_TYPE, .dtype = dtype, .name = name_of(name), .bits = length});
}

void builtin_declare_all(Module *library, Failure *failure) {
    for (size_t i = 0; i < COUNT_OF(BUILTINS); i++) {
        declare(library, failure,
                (Node){NODE_BUILTIN, .name = name_of(BUILTINS[i].name), .bits = i});
    }
    for (plait_dtype dtype = PLAIT_BOOL; dtype <= PLAIT_F64; dtype++) {
        unsigned longest = FAMILY_ANY >> dtype & 1 ? 4 : 1;
        for (unsigned length = 1; length <= longest; length++) {
            declare_type(library, failure, dtype, length);
        }
    }
}
