/* The built-in names for threads and memory. */
#include "kernel/builtin.h"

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

static Value on_matrices(Call call) {
    return matrix_lower(call.lowerer, call.builtin->op, call.arguments);
}

static Value sample(Call call) {
    return texture_sample(call.lowerer, call.arguments);
}

const Builtin BUILTIN_DEVICE[] = {
    {"thread_id", thread_id, .arity = NOT_CALLED},
    {"group_size", group_size, .arity = NOT_CALLED},
    {"group_id", grid_axes, NOT_CALLED, .op = IR_GROUP_ID},
    {"group_count", grid_axes, NOT_CALLED, .op = IR_GROUP_COUNT},
    {"barrier", barrier, .arity = 0},
    {"reinterpret", reinterpret, 2,
     .detail = FAMILY_NUMBER | 1 << PLAIT_U16 | 1 << PLAIT_F16 | 1 << PLAIT_BF16},
    {"matrix_barrier", on_matrices, 0, .op = IR_MATRIX_BARRIER},
    {"matrix_multiply_add", on_matrices, 3, .op = IR_MATRIX_MULTIPLY_ADD},

    {"_matrix_load", on_matrices, 5, .op = IR_MATRIX_LOAD},
    {"_matrix_store", on_matrices, 5, .op = IR_MATRIX_STORE},
    {"_matrix_element", on_matrices, 2, .op = IR_MATRIX_ELEMENT},
    {"_matrix_replace", on_matrices, 3, .op = IR_MATRIX_REPLACE},
    {"_require_writable", require_writable, .arity = 1},
    {"_count_words", count_words, .arity = 1},
    {"_check_valid", check_valid, .arity = 1},
    {"_knows_less", knows_less, .arity = 2},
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
    {0},
};
