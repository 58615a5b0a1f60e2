/* Values: folding, reuse of equal instructions, and variables. */
#include "kernel/builder.h"

#include "core/error.h"
#include "core/hash.h"

#include <stdlib.h>

enum { FIRST_BUCKET_COUNT = 2048 };

void builder_start(Builder *builder) {
    builder_append(builder, &(IrInstruction){.op = STRUCK_OUT});
}

void builder_free(Builder *builder) {
    free(builder->code.items);
    free(builder->variables.items);
    free(builder->memories.items);
    free(builder->buckets);
}

IrValue builder_append(Builder *builder, const IrInstruction *instruction) {
    if (builder->code.count >= MAX_INSTRUCTIONS) {
        REFUSE(builder->failure, "the kernel has more than %d instructions", MAX_INSTRUCTIONS);
    }
    uint64_t possible_bits = simplify_possible_bits(builder, instruction);
    PUSH_OR_FAIL(builder->failure, builder->code,
                 (Draft){.instruction = *instruction, .possible_bits = possible_bits});
    return (IrValue)builder->code.count - 1;
}

static bool is_reusable(IrOp op) {
    return op < IR_GET || op == IR_LOAD || op == IR_WORD || op == WHOLE_OP;
}

/* Reusable instructions have at most three operands, and the unused ones are zero. */
static IrValue *find_bucket(const Builder *builder, const IrInstruction *instruction) {
    const IrValue *operands = instruction->operands;
    uint64_t kind = instruction->op | instruction->type << 8 | (uint32_t)instruction->memory << 16;
    uint64_t hash = hash_word(kind << 32 | operands[0], (uint64_t)operands[1] << 20);
    hash = hash_word(hash + operands[2], instruction->immediate);
    hash = hash_word(hash, hash >> 32);
    return &builder->buckets[hash & (builder->bucket_count - 1)];
}

static bool is_same(const IrInstruction *a, const IrInstruction *b) {
    return a->op == b->op && a->type == b->type && a->immediate == b->immediate &&
           a->memory == b->memory && a->operands[0] == b->operands[0] &&
           a->operands[1] == b->operands[1] && a->operands[2] == b->operands[2];
}

/* Whether `value` cannot be used here. One that loops around may be stale for writes yet unseen. */
static bool is_out_of_reach(const Builder *builder, IrValue value) {
    const Draft *draft = &builder->code.items[value];
    if (draft->instruction.op == IR_CONSTANT) return false;
    if (draft->hidden_until) return true;
    if (builder->keeps_sides_apart && ir_is_float(draft->instruction.type)) {
        return value < builder->last_branch;
    }
    if (draft->instruction.op != IR_LOAD) return false;
    return value < builder->loop_start || value < builder->last_barrier ||
           value < builder->memories.items[draft->instruction.memory].last_write;
}

static void remember(Builder *builder, IrValue *bucket, IrValue value) {
    builder->code.items[value].next_alike = *bucket;
    *bucket = value;
}

static void grow_buckets(Builder *builder) {
    size_t count = builder->bucket_count ? 8 * builder->bucket_count : FIRST_BUCKET_COUNT;
    free(builder->buckets);
    builder->buckets = calloc(count, sizeof(IrValue));
    if (!builder->buckets) failure_pass(builder->failure, FAIL_HOST_MEMORY());
    builder->bucket_count = count;
    for (IrValue value = 1; value < builder->code.count; value++) {
        const IrInstruction *instruction = builder_at(builder, value);
        if (is_reusable(instruction->op) && !is_out_of_reach(builder, value)) {
            remember(builder, find_bucket(builder, instruction), value);
        }
    }
}

static IrValue reuse_or_append(Builder *builder, const IrInstruction *instruction) {
    if (builder->code.count >= builder->bucket_count) grow_buckets(builder);
    IrValue *bucket = find_bucket(builder, instruction);
    for (IrValue *link = bucket; *link; link = &builder->code.items[*link].next_alike) {
        if (!is_same(builder_at(builder, *link), instruction)) continue;
        if (!is_out_of_reach(builder, *link)) return *link;
        *link = builder->code.items[*link].next_alike;
        break;
    }
    IrValue value = builder_append(builder, instruction);
    remember(builder, bucket, value);
    return value;
}

static IrValue find_constant(Builder *builder, IrType type, uint64_t bits) {
    IrInstruction constant = {IR_CONSTANT, type, .immediate = bits & ir_all_ones(type)};
    return reuse_or_append(builder, &constant);
}

IrValue builder_constant(Builder *builder, IrType type, uint64_t bits) {
    if (bits >= SMALL_CONSTANTS) return find_constant(builder, type, bits);
    IrValue *known = &builder->small_constants[type][bits];
    if (!*known) *known = find_constant(builder, type, bits);
    return *known;
}

static IrValue fold(Builder *builder, const IrInstruction *instruction) {
    uint64_t operands[3] = {0};
    for (int i = 0; i < instruction->operand_count; i++) {
        if (!builder_is_constant(builder, instruction->operands[i])) return NO_VALUE;
        operands[i] = builder_at(builder, instruction->operands[i])->immediate;
    }
    IrType from = builder_type(builder, instruction->operands[0]);
    return builder_constant(builder, instruction->type,
                            fold_arithmetic(instruction->op, instruction->type, from, operands));
}

static bool commutes(IrOp op) {
    return op == IR_ADD || op == IR_MUL || (op >= IR_MUL_HIGH && op <= IR_XOR) || op == IR_EQUAL ||
           op == IR_NOT_EQUAL;
}

/* Puts a constant second, and anything else in order of age, so that a + b is found as b + a. */
static void order_operands(const Builder *builder, IrInstruction *instruction) {
    IrValue a = instruction->operands[0];
    IrValue b = instruction->operands[1];
    if (builder_is_constant(builder, b) || (a < b && !builder_is_constant(builder, a))) return;
    instruction->operands[0] = b;
    instruction->operands[1] = a;
}

static IrValue emit_arithmetic(Builder *builder, IrInstruction instruction) {
    if (commutes(instruction.op)) order_operands(builder, &instruction);
    IrValue value = simplify_instruction(builder, &instruction);
    if (value) return value;
    bool is_emulated = builder_emulates(builder, instruction.type) ||
                       builder_emulates(builder, builder_type(builder, instruction.operands[0]));
    if (is_emulated && instruction.op != IR_JOIN) return builder->emulate(builder, &instruction);
    if (builder->is_loose && ir_is_float(instruction.type) && ir_can_be_loose(instruction.op))
        instruction.immediate = true;
    return reuse_or_append(builder, &instruction);
}

IrValue builder_emit(Builder *builder, const IrInstruction *instruction) {
    if (ir_is_arithmetic(instruction->op)) {
        IrValue folded = fold(builder, instruction);
        return folded ? folded : emit_arithmetic(builder, *instruction);
    }
    if (is_reusable(instruction->op)) return reuse_or_append(builder, instruction);
    IrValue value = builder_append(builder, instruction);
    if (instruction->op == IR_BARRIER || instruction->op == IR_MATRIX_BARRIER) {
        builder->last_barrier = value;
    }
    if (ir_writes_memory(instruction->op)) {
        builder->memories.items[instruction->memory].last_write = value;
    }
    return value;
}

IrValue builder_unary(Builder *builder, IrOp op, IrType type, IrValue a) {
    return builder_emit(builder, &(IrInstruction){op, type, 1, .operands = {a}});
}

IrValue builder_binary(Builder *builder, IrOp op, IrType type, IrValue a, IrValue b) {
    return builder_emit(builder, &(IrInstruction){op, type, 2, .operands = {a, b}});
}

IrValue builder_select(Builder *builder, IrValue condition, IrValue if_true, IrValue if_false) {
    IrType type = builder_type(builder, if_true);
    IrInstruction select = {IR_SELECT, type, 3, .operands = {condition, if_true, if_false}};
    return builder_emit(builder, &select);
}

/* An emulated variable is two, for its halves, and both keep the 64-bit type as a mark. */
uint32_t builder_variables(Builder *builder, IrType type, uint32_t count) {
    uint32_t first = (uint32_t)builder->variables.count;
    if (first > MAX_INSTRUCTIONS) {
        REFUSE(builder->failure, "the kernel has more than %d variables", MAX_INSTRUCTIONS);
    }
    if (builder_emulates(builder, type)) count *= 2;
    for (uint32_t i = 0; i < count; i++) {
        PUSH_OR_FAIL(builder->failure, builder->variables, (DraftVariable){.type = type});
    }
    return first;
}

static bool is_known(const Builder *builder, const DraftVariable *variable) {
    return variable->known_at > builder->loop_start &&
           !builder->code.items[variable->known_at].hidden_until;
}

static IrValue get_one(Builder *builder, uint32_t number, IrType type) {
    DraftVariable *variable = &builder->variables.items[number];
    if (!is_known(builder, variable)) {
        variable->known =
            builder_append(builder, &(IrInstruction){IR_GET, type, .immediate = number});
        variable->known_at = variable->known;
    }
    return variable->known;
}

static void set_one(Builder *builder, uint32_t number, IrValue value) {
    DraftVariable *variable = &builder->variables.items[number];
    if (is_known(builder, variable) && variable->known == value) return;
    IrInstruction *previous = &builder->code.items[variable->known_at].instruction;
    if (previous->op == IR_SET && variable->known_at > builder->last_branch) {
        previous->op = STRUCK_OUT;
    }
    IrInstruction set = {IR_SET, IR_VOID, 1, .operands = {value}, .immediate = number};
    variable->known_at = builder_append(builder, &set);
    variable->known = value;
}

IrValue builder_get(Builder *builder, uint32_t first, uint32_t element) {
    IrType type = builder->variables.items[first].type;
    if (!builder_emulates(builder, type)) return get_one(builder, first + element, type);
    IrValue low = get_one(builder, first + 2 * element, IR_U32);
    IrValue high = get_one(builder, first + 2 * element + 1, IR_U32);
    return builder_binary(builder, IR_JOIN, type, low, high);
}

void builder_set(Builder *builder, uint32_t first, uint32_t element, IrValue value) {
    if (builder_emulates(builder, builder->variables.items[first].type)) {
        set_one(builder, first + 2 * element, builder_unary(builder, IR_LOW, IR_U32, value));
        set_one(builder, first + 2 * element + 1, builder_unary(builder, IR_HIGH, IR_U32, value));
    } else {
        set_one(builder, first + element, value);
    }
}
