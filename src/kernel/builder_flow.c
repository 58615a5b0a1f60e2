/* Structured control flow. IR_BREAK leaves one construct, so a longer jump raises a flag that is
 * tested after each construct on its way. */
#include "kernel/builder.h"

static IrValue append_branch(Builder *builder, IrOp op, IrValue condition) {
    IrInstruction instruction = {op, IR_VOID, op == IR_IF, .operands = {condition}};
    builder->last_branch = builder_append(builder, &instruction);
    return builder->last_branch;
}

static uint32_t push(Builder *builder, IrOp op, IrValue start) {
    if (builder->depth == MAX_CONSTRUCTS) {
        REFUSE(builder->failure, "branches, loops and calls are nested more than %d deep",
               MAX_CONSTRUCTS);
    }
    if (op != IR_BLOCK && builder->depth > builder->deepest) {
        builder->deepest = builder->depth;
        builder->deepest_position = builder->failure->position;
    }
    builder->constructs[builder->depth] =
        (Construct){.op = op, .start = start, .outer_loop = builder->loop_start};
    return builder->depth++;
}

static void hide_from(Builder *builder, IrValue start) {
    IrValue end = (IrValue)builder->code.count;
    for (IrValue value = start; value < end;) {
        Draft *draft = &builder->code.items[value];
        value = draft->hidden_until ? draft->hidden_until : value + 1;
        draft->hidden_until = end;
    }
}

void builder_if(Builder *builder, IrValue condition) {
    uint32_t level = push(builder, IR_IF, append_branch(builder, IR_IF, condition));
    builder->constructs[level].is_end_reached = true;
}

void builder_else(Builder *builder) {
    Construct *construct = &builder->constructs[builder->depth - 1];
    hide_from(builder, construct->start);
    construct->start = append_branch(builder, IR_ELSE, NO_VALUE);
    construct->is_end_reached = !builder->is_unreachable;
    builder->is_unreachable = false;
}

uint32_t builder_open(Builder *builder, IrOp op) {
    /* Room to lower the construct's flag, should it need one. */
    builder_append(builder, &(IrInstruction){.op = STRUCK_OUT});
    uint32_t level = push(builder, op, builder_append(builder, &(IrInstruction){.op = op}));
    if (op == IR_LOOP) {
        builder->loop_start = builder->constructs[level].start;
        builder->last_branch = builder->loop_start;
    }
    return level;
}

static bool is_unused_block(const Construct *construct) {
    return construct->op == IR_BLOCK && !construct->last_break;
}

bool builder_is_unconditional(const Builder *builder, uint32_t level) {
    for (; level < builder->depth; level++) {
        if (!is_unused_block(&builder->constructs[level])) return false;
    }
    return true;
}

void builder_fall_out(Builder *builder, uint32_t level) {
    builder->constructs[level].is_end_reached = true;
    builder->is_unreachable = true;
}

static void raise_flag(Builder *builder, Construct *target) {
    if (!target->has_flag) {
        target->has_flag = true;
        target->flag = builder_variables(builder, IR_BOOL, 1);
        IrValue lowered = builder_constant(builder, IR_BOOL, false);
        builder->code.items[target->start - 1].instruction =
            (IrInstruction){IR_SET, IR_VOID, 1, .operands = {lowered}, .immediate = target->flag};
    }
    builder_set(builder, target->flag, 0, builder_constant(builder, IR_BOOL, true));
}

void builder_leave(Builder *builder, uint32_t level) {
    Construct *target = &builder->constructs[level];
    if (target->op == IR_LOOP || !builder_is_unconditional(builder, level + 1)) {
        raise_flag(builder, target);
        target->last_break = append_branch(builder, IR_BREAK, NO_VALUE);
    }
    builder_fall_out(builder, level);
}

/* Carries on the jumps that were stopped by the end of the construct that began at `start`. */
static void continue_jumps(Builder *builder, IrValue start) {
    for (uint32_t level = 0; level < builder->depth; level++) {
        Construct *target = &builder->constructs[level];
        if (target->last_break < start) continue;
        IrInstruction get = {IR_GET, IR_BOOL, .immediate = target->flag};
        append_branch(builder, IR_IF, builder_append(builder, &get));
        target->last_break = append_branch(builder, IR_BREAK, NO_VALUE);
        append_branch(builder, IR_END, NO_VALUE);
    }
}

static void drop_block(Builder *builder, IrValue start) {
    builder->code.items[start].instruction.op = STRUCK_OUT;
    if (start + 1 == builder->code.count) builder->code.count -= 2;
}

void builder_end(Builder *builder) {
    Construct closed = builder->constructs[--builder->depth];
    bool falls_out = closed.op != IR_LOOP && !builder->is_unreachable;
    builder->is_unreachable = !falls_out && !closed.is_end_reached;
    builder->loop_start = closed.outer_loop;
    if (is_unused_block(&closed)) {
        drop_block(builder, closed.start);
        return;
    }
    hide_from(builder, closed.start);
    append_branch(builder, IR_END, NO_VALUE);
    if (closed.op != IR_IF) continue_jumps(builder, closed.start);
}

/* Whether running it with any operands at all is defined, quick and without effect. */
static bool is_harmless(const Builder *builder, const IrInstruction *instruction) {
    if (instruction->op == IR_DIV || instruction->op == IR_REM) {
        return ir_is_float(instruction->type) ||
               builder_is_constant(builder, instruction->operands[1]);
    }
    return instruction->op < IR_GET;
}

bool builder_speculate(Builder *builder, size_t budget) {
    IrValue start = builder->constructs[builder->depth - 1].start;
    if (builder->last_check > start) return false;
    for (IrValue value = start + 1; value < builder->code.count; value++) {
        const IrInstruction *instruction = builder_at(builder, value);
        IrOp op = instruction->op;
        /* An expression sets only the locals of the functions that it calls. */
        if (op == STRUCK_OUT || op <= IR_GROUP_COUNT || op == IR_GET || op == IR_SET) continue;
        if (!is_harmless(builder, instruction) || budget-- == 0) return false;
    }
    builder->code.items[start].instruction.op = STRUCK_OUT;
    builder->depth--;
    return true;
}

/* Once it has no effects and nothing can reuse it, builder_finish() has no reason to keep it. */
void builder_discard(Builder *builder, IrValue start) {
    for (IrValue value = start; value < builder->code.count; value++) {
        IrInstruction *instruction = &builder->code.items[value].instruction;
        if (ir_has_effect(instruction->op)) instruction->op = STRUCK_OUT;
    }
    hide_from(builder, start);
}
