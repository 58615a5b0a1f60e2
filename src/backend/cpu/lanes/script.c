#include "backend/cpu/lanes/script.h"

#include "backend/cpu/cpu.h"
#include "backend/cpu/lanes/registers.h"
#include "core/error.h"
#include "kernel/ir_scalar_op.h"

#include <stdlib.h>

enum {
    MAX_THREAD_BYTES = 1 << 30,
    /* Guesses at how often a loop turns, and at what touching memory costs beside an addition. */
    LOOP_TURNS = 128,
    ACCESS_WORK = 4,
};

typedef struct {
    const Loops *loops;
    Analysis analysis;
    Registers registers;
    uint32_t *shared_offsets; /* By memory. */
    uint32_t *first_actions;  /* By position. */
    Script *script;
} Writer;

static const plait_dtype DTYPES[] = {
    [IR_BOOL] = PLAIT_BOOL, [IR_I32] = PLAIT_I32, [IR_U32] = PLAIT_U32, [IR_I64] = PLAIT_I64,
    [IR_U64] = PLAIT_U64,   [IR_F32] = PLAIT_F32, [IR_F64] = PLAIT_F64,
};

static Loop find_loop(const Writer *writer, const IrInstruction *instruction) {
    const Loops *loops = writer->loops;
    IrOp op = instruction->op;
    plait_dtype to = DTYPES[instruction->type];
    plait_dtype from = DTYPES[writer->analysis.code[instruction->operands[0]].type];
    if (loops->instruction[op][to]) return loops->instruction[op][to];
    if (op == IR_CONVERT) return loops->cast[from][to];
    if (op == IR_SELECT) return loops->apply[OP_WHERE][to];
    return loops->apply[ir_scalar_op(op)][from];
}

static Register register_of(const Writer *writer, int64_t position) {
    return writer->registers.all[writer->registers.index[position]];
}

static void append(Writer *writer, Action action) {
    writer->script->actions[writer->script->count++] = action;
}

/* What all kinds of action take from their instruction. */
static Action describe(const Writer *writer, int32_t position, ActionKind kind) {
    const IrInstruction *instruction = &writer->analysis.code[position];
    Action action = {.kind = kind, .op = instruction->op, .type = instruction->type};
    if (instruction->type != IR_VOID) action.out = register_of(writer, position);
    for (int i = 0; i < instruction->operand_count; i++) {
        action.args[i] = register_of(writer, instruction->operands[i]);
    }
    return action;
}

static void write_value(Writer *writer, int32_t position) {
    if (registers_is_alias(&writer->analysis, position)) return;
    const IrInstruction *instruction = &writer->analysis.code[position];
    bool is_arithmetic = ir_is_arithmetic(instruction->op);
    Action action = describe(writer, position, is_arithmetic ? ACTION_APPLY : ACTION_INPUT);
    if (is_arithmetic) {
        action.loop = find_loop(writer, instruction);
    } else {
        action.immediate = instruction->immediate;
    }
    append(writer, action);
}

static void write_variable_access(Writer *writer, int32_t position) {
    const IrInstruction *access = &writer->analysis.code[position];
    plait_dtype dtype = DTYPES[writer->analysis.ir->variables.items[access->immediate]];
    Register variable = writer->registers.all[access->immediate];
    bool gets = access->op == IR_GET;
    Register to = gets ? register_of(writer, position) : variable;
    Register from = gets ? variable : register_of(writer, access->operands[0]);
    if (to.offset == from.offset) return;
    if (!gets && writer->analysis.facts[position].varies) {
        append(writer, (Action){ACTION_APPLY, .loop = writer->loops->apply[OP_WHERE][dtype],
                                .out = to, .args = {RUNNING_LANES, from, to}});
    } else {
        append(writer, (Action){ACTION_APPLY, .loop = writer->loops->cast[dtype][dtype], .out = to,
                                .args = {from}});
    }
}

static void write_memory_access(Writer *writer, int32_t position) {
    const IrInstruction *access = &writer->analysis.code[position];
    Action action = describe(writer, position, ACTION_ACCESS);
    action.is_shared = writer->analysis.ir->memories.items[access->memory].is_shared;
    action.memory = action.is_shared ? writer->shared_offsets[access->memory] : access->memory;
    action.has_wide_index = writer->analysis.code[access->operands[0]].type == IR_U64;
    action.words = (uint8_t)(access->operand_count - 1);
    if (ir_is_atomic(access->op)) {
        action.kind = ACTION_ATOMIC;
    } else if (access->op == IR_LOAD) {
        const Register *words = &writer->registers.all[writer->registers.index[position]];
        action.words = (uint8_t)access->immediate;
        for (int i = 0; i < action.words; i++) action.args[1 + i] = words[i];
        if (!writer->analysis.facts[position].varies) action.kind = ACTION_BROADCAST;
        action.access = writer->loops->load[action.has_wide_index][action.words];
    } else {
        int bytes = access->op == IR_STORE ? 4 * action.words : 1 + (access->op == IR_STORE_16);
        action.access = writer->loops->store[action.has_wide_index][bytes];
    }
    append(writer, action);
}

/* Until link_jumps(), a target is the position of the instruction that the jump goes past. */
static void write_jump(Writer *writer, ActionKind kind, int32_t past, Register condition) {
    append(writer, (Action){kind, .target = (uint32_t)past, .args = {condition}});
}

/* `construct` owns the waiting lanes. If none is left running, `fallback` closes. */
static void write_regroup(Writer *writer, Regrouping how, int32_t construct, int32_t fallback,
                          Register condition) {
    /* Outside all masked constructs, every lane runs. */
    int32_t closer = fallback == NOWHERE ? construct : writer->analysis.facts[fallback].closer;
    append(writer, (Action){ACTION_REGROUP, how, .target = (uint32_t)closer,
                            .out = register_of(writer, construct), .args = {condition}});
}

static bool is_conditional_break(const Analysis *analysis, int32_t position) {
    const IrInstruction *code = &analysis->code[position];
    return code[0].op == IR_IF && code[1].op == IR_BREAK && code[2].op == IR_END &&
           analysis->facts[position].varies;
}

static void write_flow(Writer *writer, int32_t position) {
    const Analysis *analysis = &writer->analysis;
    const IrInstruction *instruction = &analysis->code[position];
    const Fact *fact = &analysis->facts[position];
    IrOp op = instruction->op;
    Register condition =
        op == IR_IF ? register_of(writer, instruction->operands[0]) : RUNNING_LANES;
    int32_t around = analysis_masked_around(analysis, position);
    if (op == IR_END && analysis->code[fact->opener].op == IR_LOOP) {
        write_jump(writer, ACTION_JUMP, fact->opener, condition);
    }
    if (is_conditional_break(analysis, position)) {
        write_regroup(writer, REGROUP_LEAVE, fact[1].opener, around, condition);
    } else if (op == IR_BREAK && analysis->facts[fact->opener].varies) {
        write_regroup(writer, REGROUP_LEAVE, fact->opener, around, condition);
    } else if (op == IR_BREAK) {
        write_jump(writer, ACTION_JUMP, analysis->facts[fact->opener].closer, condition);
    } else if (op <= IR_ELSE && fact->varies) {
        write_regroup(writer, op == IR_IF ? REGROUP_SPLIT : REGROUP_SWAP, position, position,
                      condition);
    } else if (op <= IR_ELSE) {
        write_jump(writer, op == IR_IF ? ACTION_JUMP_UNLESS : ACTION_JUMP, fact->closer, condition);
    } else if (op == IR_END && fact->varies) {
        write_regroup(writer, REGROUP_JOIN, position, around, condition);
    } else if (fact->varies) {
        append(writer, (Action){ACTION_OPEN, .out = register_of(writer, position)});
    }
}

static void write_group_actions(Writer *writer) {
    const Analysis *analysis = &writer->analysis;
    for (int32_t i = 0; i < analysis->count; i++) {
        IrOp op = analysis->code[i].op;
        writer->first_actions[i] = writer->script->count;
        if (analysis->facts[i].is_fixed || op == IR_BARRIER) continue;
        if (op >= IR_IF) {
            write_flow(writer, i);
            if (is_conditional_break(analysis, i)) i += 2;
        } else if (op == IR_GET || op == IR_SET) {
            write_variable_access(writer, i);
        } else if (op == IR_LOAD || ir_writes_memory(op)) {
            write_memory_access(writer, i);
        } else {
            write_value(writer, i);
        }
    }
    writer->first_actions[analysis->count] = writer->script->count;
}

/* A masked construct's closer ends with the action that brings back the waiting lanes. */
static void link_jumps(const Writer *writer) {
    for (uint32_t i = 0; i < writer->script->count; i++) {
        Action *action = &writer->script->actions[i];
        if (action->kind < ACTION_JUMP || action->kind == ACTION_OPEN) continue;
        action->target =
            writer->first_actions[action->target + 1] - (action->kind == ACTION_REGROUP);
    }
}

static double guess_lane_work(const Analysis *analysis) {
    double work = 1;
    int depth = 0;
    for (int32_t i = 0; i < analysis->count; i++) {
        IrOp op = analysis->code[i].op;
        depth += op == IR_LOOP;
        depth -= op == IR_END && analysis->code[analysis->facts[i].opener].op == IR_LOOP;
        if (!analysis->facts[i].varies || registers_is_alias(analysis, i)) continue;
        double each = op == IR_LOAD || ir_writes_memory(op) ? ACCESS_WORK : 1;
        work += each * (depth ? LOOP_TURNS * depth * depth : 1);
    }
    return work;
}

static int64_t place_shared_arrays(Writer *writer) {
    const Ir *ir = writer->analysis.ir;
    int64_t bytes = writer->registers.bytes;
    for (size_t i = ir->buffer_count; i < ir->memories.count; i++) {
        writer->shared_offsets[i] = (uint32_t)bytes;
        bytes += round_up(4 * (int64_t)ir->memories.items[i].words, CACHE_LINE);
    }
    return bytes;
}

static plait_status write_script(Writer *writer, const Ir *ir, Arena *arena) {
    const Analysis *analysis = &writer->analysis;
    TRY(analysis_run(ir, arena, &writer->analysis));
    TRY(registers_assign(analysis, arena, &writer->registers));
    writer->shared_offsets = ARENA_ARRAY(arena, uint32_t, ir->memories.count + 1);
    writer->first_actions = ARENA_ARRAY(arena, uint32_t, ir->code.count + 1);
    if (!writer->shared_offsets || !writer->first_actions) return PLAIT_ERROR_MEMORY;
    int64_t bytes = place_shared_arrays(writer);
    if (bytes > MAX_THREAD_BYTES) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "kernel %s needs %lld bytes for the values of a group, and the CPU allows %d",
                    ir->name, (long long)bytes, MAX_THREAD_BYTES);
    }
    size_t most = ir->code.count;
    for (int32_t i = 0; i < analysis->count; i++) most += analysis->code[i].op == IR_LOOP;
    Script *script = writer->script = malloc(sizeof(Script) + most * sizeof(Action));
    if (!script) return FAIL_HOST_MEMORY();
    *script = (Script){.group_size = ir->group_size,
                       .thread_bytes = bytes,
                       .group_work = guess_lane_work(analysis) * (ir->group_size + CHUNK)};
    for (int32_t i = 0; i < analysis->count; i++) {
        if (analysis->facts[i].is_fixed) write_value(writer, i);
    }
    script->group_start = script->count;
    write_group_actions(writer);
    link_jumps(writer);
    return PLAIT_OK;
}

plait_status script_build(const Ir *ir, const Loops *loops, Script **script) {
    for (size_t i = 0; i < ir->code.count; i++) {
        if (ir->code.items[i].op != IR_SHUFFLE_XOR) continue;
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "kernel %s needs subgroups, which the CPU lacks",
                    ir->name);
    }
    Arena arena = {0};
    Writer writer = {.loops = loops};
    plait_status status = write_script(&writer, ir, &arena);
    arena_free(&arena);
    *script = writer.script;
    return status;
}
