/* Checks IR against the rules of ir.h, so that code generators can trust it. */
#include "core/error.h"
#include "kernel/fold.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    IrOp op; /* IR_ELSE once an IR_IF has one. */
    size_t first_value;
} OpenConstruct;

typedef struct {
    const Ir *ir;
    const Target *target;
    const IrInstruction *instruction;
    bool *is_hidden;
    OpenConstruct open[IR_MAX_NESTING];
    int depth;
} Validator;

/* The checks give the rule that is broken, or NULL. */
#define REQUIRE(condition, rule)                                                                   \
    do {                                                                                           \
        if (!(condition)) return (rule);                                                           \
    } while (0)

enum {
    VOID = 1 << IR_VOID,
    BOOL = 1 << IR_BOOL,
    U32 = 1 << IR_U32,
    F32 = 1 << IR_F32,
    UNSIGNED = U32 | 1 << IR_U64,
    INTEGER = UNSIGNED | 1 << IR_I32 | 1 << IR_I64,
    FLOAT = F32 | 1 << IR_F64,
    NUMBER = INTEGER | FLOAT,
    WIDE = 1 << IR_I64 | 1 << IR_U64 | 1 << IR_F64,
    ANY = NUMBER | BOOL,
    SUMS = 1 << IR_MATRIX_C,
    MATRIX = 1 << IR_MATRIX_A | 1 << IR_MATRIX_B | SUMS,
    AS_RESULT = 1 << IR_TYPE_COUNT,
    AS_FIRST = 2 << IR_TYPE_COUNT,
};

/* Sets of types. The operands end at the first zero. */
static const struct {
    uint16_t result;
    uint16_t operands[IR_MAX_OPERANDS];
} SIGNATURES[IR_OP_COUNT] = {
    [IR_CONSTANT] = {ANY | MATRIX, {0}},
    [IR_PARAM] = {U32, {0}},
    [IR_THREAD_ID] = {U32, {0}},
    [IR_GROUP_ID] = {U32, {0}},
    [IR_GROUP_COUNT] = {U32, {0}},
    [IR_NEG] = {NUMBER, {AS_RESULT}},
    [IR_NOT] = {INTEGER | BOOL, {AS_RESULT}},
    [IR_ABS] = {FLOAT, {AS_RESULT}},
    [IR_SQRT] = {FLOAT, {AS_RESULT}},
    [IR_FLOOR] = {FLOAT, {AS_RESULT}},
    [IR_CEIL] = {FLOAT, {AS_RESULT}},
    [IR_TRUNC] = {FLOAT, {AS_RESULT}},
    [IR_ROUND] = {FLOAT, {AS_RESULT}},
    [IR_FAST_EXP2] = {F32, {F32}},
    [IR_FAST_LOG2] = {F32, {F32}},
    [IR_FAST_RECIPROCAL] = {F32, {F32}},
    [IR_LEADING_ZEROS] = {U32, {U32}},
    [IR_ADD] = {NUMBER, {AS_RESULT, AS_RESULT}},
    [IR_SUB] = {NUMBER, {AS_RESULT, AS_RESULT}},
    [IR_MUL] = {NUMBER, {AS_RESULT, AS_RESULT}},
    [IR_DIV] = {FLOAT | UNSIGNED, {AS_RESULT, AS_RESULT}},
    [IR_REM] = {UNSIGNED, {AS_RESULT, AS_RESULT}},
    [IR_MUL_HIGH] = {U32, {U32, U32}},
    [IR_MIN] = {NUMBER, {AS_RESULT, AS_RESULT}},
    [IR_MAX] = {NUMBER, {AS_RESULT, AS_RESULT}},
    [IR_AND] = {INTEGER | BOOL, {AS_RESULT, AS_RESULT}},
    [IR_OR] = {INTEGER | BOOL, {AS_RESULT, AS_RESULT}},
    [IR_XOR] = {INTEGER | BOOL, {AS_RESULT, AS_RESULT}},
    [IR_SHIFT_LEFT] = {INTEGER, {AS_RESULT, U32}},
    [IR_SHIFT_RIGHT] = {INTEGER, {AS_RESULT, U32}},
    [IR_EQUAL] = {BOOL, {ANY, AS_FIRST}},
    [IR_NOT_EQUAL] = {BOOL, {ANY, AS_FIRST}},
    [IR_LESS] = {BOOL, {NUMBER, AS_FIRST}},
    [IR_LESS_EQUAL] = {BOOL, {NUMBER, AS_FIRST}},
    [IR_FMA] = {FLOAT, {AS_RESULT, AS_RESULT, AS_RESULT}},
    [IR_SELECT] = {ANY, {BOOL, AS_RESULT, AS_RESULT}},
    [IR_CONVERT] = {NUMBER, {NUMBER}},
    [IR_BITCAST] = {NUMBER, {NUMBER}},
    [IR_JOIN] = {WIDE, {U32, U32}},
    [IR_LOW] = {U32, {WIDE}},
    [IR_HIGH] = {U32, {WIDE}},
    [IR_TO_F16_BITS] = {U32, {F32}},
    [IR_FROM_F16_BITS] = {F32, {U32}},
    [IR_GET] = {ANY | MATRIX, {0}},
    [IR_SET] = {VOID, {ANY | MATRIX}},
    [IR_LOAD] = {VOID, {UNSIGNED}},
    [IR_WORD] = {U32, {VOID}},
    [IR_SAMPLE] = {VOID, {F32, F32, F32}},
    [IR_CHANNEL] = {F32, {VOID}},
    [IR_STORE] = {VOID, {UNSIGNED, U32, U32, U32, U32}},
    [IR_STORE_8] = {VOID, {UNSIGNED, U32}},
    [IR_STORE_16] = {VOID, {UNSIGNED, U32}},
    [IR_ATOMIC_ADD] = {U32 | F32, {UNSIGNED, AS_RESULT}},
    [IR_ATOMIC_MIN] = {U32 | 1 << IR_I32, {UNSIGNED, AS_RESULT}},
    [IR_ATOMIC_MAX] = {U32 | 1 << IR_I32, {UNSIGNED, AS_RESULT}},
    [IR_ATOMIC_AND] = {U32, {UNSIGNED, U32}},
    [IR_ATOMIC_OR] = {U32, {UNSIGNED, U32}},
    [IR_ATOMIC_EXCHANGE] = {U32, {UNSIGNED, U32}},
    [IR_ATOMIC_COMPARE_SWAP] = {UNSIGNED, {UNSIGNED, AS_RESULT, AS_RESULT}},
    [IR_BARRIER] = {VOID, {0}},
    [IR_SHUFFLE_XOR] = {U32, {U32, U32}},
    [IR_MATRIX_LOAD] = {MATRIX, {UNSIGNED, U32}},
    [IR_MATRIX_STORE] = {VOID, {UNSIGNED, U32, SUMS}},
    [IR_MATRIX_BARRIER] = {VOID, {0}},
    [IR_MATRIX_MULTIPLY_ADD] = {SUMS, {1 << IR_MATRIX_A, 1 << IR_MATRIX_B, SUMS}},
    [IR_MATRIX_ELEMENT] = {F32, {SUMS}},
    [IR_MATRIX_REPLACE] = {SUMS, {SUMS, F32}},
    [IR_IF] = {VOID, {BOOL}},
    [IR_ELSE] = {VOID, {0}},
    [IR_LOOP] = {VOID, {0}},
    [IR_BLOCK] = {VOID, {0}},
    [IR_BREAK] = {VOID, {0}},
    [IR_END] = {VOID, {0}},
};

static const IrInstruction *operand(const Validator *validator, int index) {
    return &validator->ir->code.items[validator->instruction->operands[index]];
}

static bool is_access_width(uint64_t words) {
    return words == 1 || words == 2 || words == 4;
}

static bool is_available(const Target *target, IrType type) {
    if (ir_is_matrix(type)) return target->matrix_side != 0;
    if (type == IR_F64) return target_has(target, PLAIT_FEATURE_F64);
    return (unsigned)type <= IR_F64 && (!ir_is_wide(type) || target_has(target, PLAIT_FEATURE_I64));
}

static const char *check_signature(const Validator *validator, size_t position) {
    const IrInstruction *instruction = validator->instruction;
    REQUIRE((unsigned)instruction->op < IR_OP_COUNT, "there is no such operation");
    REQUIRE(is_available(validator->target, instruction->type), "the target lacks its type");
    REQUIRE(SIGNATURES[instruction->op].result >> instruction->type & 1, "its type is wrong");
    const uint16_t *wanted = SIGNATURES[instruction->op].operands;
    uint64_t count = 0;
    while (count < IR_MAX_OPERANDS && wanted[count]) count++;
    if (instruction->op == IR_STORE && instruction->immediate < count) {
        count = 1 + instruction->immediate;
    }
    REQUIRE(instruction->operand_count == count, "it has the wrong number of operands");
    for (int i = 0; i < instruction->operand_count; i++) {
        IrValue value = instruction->operands[i];
        REQUIRE(value < position && !validator->is_hidden[value], "an operand is not visible");
        unsigned allowed = wanted[i];
        if (allowed == AS_RESULT) allowed = 1U << instruction->type;
        if (allowed == AS_FIRST) allowed = 1U << operand(validator, 0)->type;
        REQUIRE(allowed >> operand(validator, i)->type & 1, "an operand has the wrong type");
    }
    return NULL;
}

static const char *check_access_features(const Validator *validator, const IrMemory *memory) {
    const IrInstruction *instruction = validator->instruction;
    plait_feature needed = PLAIT_FEATURE_NARROW_STORAGE;
    if (instruction->type == IR_F32) {
        needed = PLAIT_FEATURE_F32_ATOMICS;
    } else if (instruction->type == IR_U64) {
        needed = PLAIT_FEATURE_I64_ATOMICS;
    } else if (instruction->op != IR_STORE_8 && instruction->op != IR_STORE_16) {
        return NULL;
    }
    REQUIRE(!memory->is_shared, "only a buffer allows this access");
    REQUIRE(target_has(validator->target, needed), "the target lacks this access");
    return NULL;
}

static const char *check_access(const Validator *validator) {
    const IrInstruction *instruction = validator->instruction;
    IrOp op = instruction->op;
    REQUIRE(instruction->memory < validator->ir->memories.count, "there is no such memory");
    const IrMemory *memory = &validator->ir->memories.items[instruction->memory];
    REQUIRE((op == IR_SAMPLE) == (memory->texture_rank != 0),
            "textures, and only they, are sampled");
    REQUIRE(op != IR_SAMPLE || instruction->immediate < SAMPLER_COUNT, "there is no such sampler");
    const IrInstruction *index = operand(validator, 0);
    uint64_t words = ir_access_width(instruction);
    REQUIRE(is_access_width(words) && words <= memory->widest_access, "its width is wrong");
    REQUIRE(index->op != IR_CONSTANT || index->immediate % words == 0, "its index is misaligned");
    REQUIRE(!memory->is_shared || index->type == IR_U32, "shared memory takes a U32 index");
    bool reads = ir_loads(op) || ir_is_atomic(op);
    REQUIRE(memory->is_read || !reads, "its memory is not marked as read");
    REQUIRE(memory->is_written || ir_loads(op), "its memory is not marked as written");
    REQUIRE(memory->has_atomics || !ir_is_atomic(op), "its memory is not marked for atomics");
    return check_access_features(validator, memory);
}

static const char *check_constant_operand(const Validator *validator) {
    const IrInstruction *instruction = validator->instruction;
    const IrInstruction *second = operand(validator, 1);
    if (second->op != IR_CONSTANT || ir_is_float(instruction->type)) return NULL;
    if (instruction->op == IR_DIV || instruction->op == IR_REM) {
        return second->immediate ? NULL : "it divides by zero";
    }
    return second->immediate < ir_width(instruction->type) ? NULL : "it shifts too far";
}

static const char *check_variable(const Validator *validator) {
    const IrInstruction *instruction = validator->instruction;
    REQUIRE(instruction->immediate < validator->ir->variables.count, "there is no such variable");
    IrType type = (instruction->op == IR_GET ? instruction : operand(validator, 0))->type;
    REQUIRE(type == validator->ir->variables.items[instruction->immediate],
            "its variable has another type");
    return NULL;
}

static const char *unless(bool holds, const char *rule) {
    return holds ? NULL : rule;
}

static const char *check_details(const Validator *validator) {
    const IrInstruction *instruction = validator->instruction;
    uint64_t immediate = instruction->immediate;
    switch (instruction->op) {
    case IR_CONSTANT: return unless(immediate <= ir_all_ones(instruction->type), "it is too wide");
    case IR_PARAM: return unless(immediate < validator->ir->param_words, "there is no such word");
    case IR_GROUP_ID:
    case IR_GROUP_COUNT: return unless(immediate < 3, "there is no such axis");
    case IR_DIV:
    case IR_REM:
    case IR_SHIFT_LEFT:
    case IR_SHIFT_RIGHT: return check_constant_operand(validator);
    case IR_BITCAST:
        return unless(ir_width(instruction->type) == ir_width(operand(validator, 0)->type),
                      "it changes the width");
    case IR_TO_F16_BITS:
    case IR_FROM_F16_BITS:
        return unless(target_has(validator->target, PLAIT_FEATURE_F16_CONVERSION),
                      "the target lacks f16 conversion");
    case IR_GET:
    case IR_SET: return check_variable(validator);
    case IR_WORD:
        return unless(operand(validator, 0)->op == IR_LOAD &&
                          immediate < operand(validator, 0)->immediate,
                      "no such word was loaded");
    case IR_CHANNEL:
        return unless(operand(validator, 0)->op == IR_SAMPLE && immediate < 4,
                      "no such channel was sampled");
    case IR_MATRIX_ELEMENT:
    case IR_MATRIX_REPLACE:
        return unless(immediate < ir_matrix_length(validator->target), "there is no such element");
    case IR_SHUFFLE_XOR:
        return unless(target_has(validator->target, PLAIT_FEATURE_SUBGROUPS),
                      "the target lacks subgroups");
    default:
        if (!ir_loads(instruction->op) && !ir_writes_memory(instruction->op)) return NULL;
        return check_access(validator);
    }
}

static const char *check_break(const Validator *validator, size_t position) {
    const Ir *ir = validator->ir;
    IrOp next = position + 1 < ir->code.count ? ir->code.items[position + 1].op : IR_BREAK;
    REQUIRE(next == IR_ELSE || next == IR_END, "code follows a break");
    for (int level = validator->depth - 1; level >= 0; level--) {
        IrOp op = validator->open[level].op;
        if (op == IR_LOOP || op == IR_BLOCK) return NULL;
    }
    return "it is in no loop or block";
}

static const char *check_structure(Validator *validator, size_t position) {
    IrOp op = validator->instruction->op;
    if (op == IR_BREAK) return check_break(validator, position);
    if (op == IR_ELSE || op == IR_END) {
        REQUIRE(validator->depth > 0, "no construct is open");
        const OpenConstruct *closed = &validator->open[--validator->depth];
        REQUIRE(op == IR_END || closed->op == IR_IF, "it follows no IR_IF");
        memset(validator->is_hidden + closed->first_value, true, position - closed->first_value);
    }
    if (op == IR_IF || op == IR_ELSE || op == IR_LOOP || op == IR_BLOCK) {
        REQUIRE(validator->depth < IR_MAX_NESTING, "it is nested too deeply");
        validator->open[validator->depth++] = (OpenConstruct){op, position};
    }
    return NULL;
}

static plait_status check_code(Validator *validator) {
    const Ir *ir = validator->ir;
    for (size_t i = 0; i < ir->code.count; i++) {
        validator->instruction = &ir->code.items[i];
        const char *rule = check_signature(validator, i);
        if (!rule) rule = check_details(validator);
        if (!rule) rule = check_structure(validator, i);
        if (rule) {
            return FAIL(PLAIT_ERROR_KERNEL, "instruction %zu of kernel %s is invalid: %s", i,
                        ir->name, rule);
        }
    }
    if (validator->depth == 0) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_KERNEL, "kernel %s is invalid: a construct never ends", ir->name);
}

static const char *check_declarations(const Ir *ir, const Target *target) {
    static const char LETTERS[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    REQUIRE(memchr(ir->name, 0, sizeof ir->name) && ir->name[0] > '9' &&
                !ir->name[strspn(ir->name, LETTERS)],
            "its name is not an identifier");
    REQUIRE(ir->group_size > 0, "its groups are empty");
    REQUIRE(!ir->matrix_dtype || (target_has_matrices(target, ir->matrix_dtype) &&
                                  ir->group_size % target->subgroup_size == 0),
            "its matrices need a target that has them, and whole subgroups");
    REQUIRE(ir->buffer_count <= ir->memories.count, "it has more buffers than memories");
    for (size_t i = 0; i < ir->memories.count; i++) {
        const IrMemory *memory = &ir->memories.items[i];
        REQUIRE(memory->is_shared == (i >= ir->buffer_count), "its buffers do not come first");
        REQUIRE(!memory->texture_rank || target_has(target, PLAIT_FEATURE_TEXTURES),
                "the target lacks textures");
        REQUIRE(is_access_width(memory->widest_access), "a memory's widest access is wrong");
        REQUIRE(!memory->is_shared || (memory->words && memory->words % memory->widest_access == 0),
                "a shared array's size is wrong");
    }
    for (size_t i = 0; i < ir->variables.count; i++) {
        IrType type = ir->variables.items[i];
        REQUIRE(type != IR_VOID && is_available(target, type), "a variable's type is wrong");
    }
    return NULL;
}

static plait_status check_limit(const Ir *ir, const char *what, uint64_t used, uint32_t limit) {
    if (used <= limit) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "kernel %s needs %llu %s, and the device allows %u",
                ir->name, (unsigned long long)used, what, limit);
}

static plait_status check_limits(const Ir *ir, const Target *target) {
    uint64_t shared_bytes = 0;
    for (size_t i = ir->buffer_count; i < ir->memories.count; i++) {
        shared_bytes += 4 * (uint64_t)ir->memories.items[i].words;
    }
    TRY(check_limit(ir, "threads in a group", ir->group_size, target->max_group_size));
    TRY(check_limit(ir, "buffers", ir->buffer_count, target->max_bindings));
    TRY(check_limit(ir, "words of parameters", ir->param_words, MAX_PARAM_WORDS));
    return check_limit(ir, "bytes of shared memory", shared_bytes, target->max_shared_bytes);
}

plait_status ir_validate(const Ir *ir, const Target *target) {
    const char *rule = check_declarations(ir, target);
    if (rule) return FAIL(PLAIT_ERROR_KERNEL, "kernel %.63s is invalid: %s", ir->name, rule);
    TRY(check_limits(ir, target));
    Validator validator = {ir, target, .is_hidden = calloc(ir->code.count + 1, sizeof(bool))};
    if (!validator.is_hidden) return FAIL_HOST_MEMORY();
    plait_status status = check_code(&validator);
    free(validator.is_hidden);
    return status;
}

void ir_free(Ir *ir) {
    free(ir->memories.items);
    free(ir->variables.items);
    free(ir->code.items);
    *ir = (Ir){0};
}
