/* Removes the branches from a draft that has no loop and touches no memory. Every instruction is
 * emitted again, and an assignment selects between the new value and the old.
 *
 * A side that is not taken may compute an infinity or NaN, which its zero cotangent would turn into
 * a NaN gradient. So the operands of its non-linear operations pass through a select as well, which
 * stops that gradient. */
#include "kernel/lower.h"

#include <math.h>

typedef struct {
    IrValue copy;
    IrValue guard; /* The condition whose select lies between it and every argument, if any. */
} Flat;

typedef struct {
    IrOp op;
    IrValue entered;   /* When it is reached. */
    IrValue otherwise; /* When its other side is: the coming one, or the end of the one before. */
    bool is_left;      /* By an IR_BREAK. */
} Open;

typedef struct {
    Builder *builder;
    Flat *values;
    IrValue *variables;
    Open *open;
    size_t depth;
    IrValue active; /* When the current instruction runs. */
} Flattener;

/* Whether it takes a zero cotangent to zero, whatever its operands are. */
static bool is_linear(const Builder *builder, const IrInstruction *instruction) {
    IrOp op = instruction->op;
    if (op != IR_MUL && op != IR_DIV) return op != WHOLE_OP;
    const IrInstruction *factor = builder_at(builder, instruction->operands[1]);
    if (factor->op != IR_CONSTANT) return false;
    double value = fold_to_double(factor->type, factor->immediate);
    return isfinite(value) && value != 0;
}

static Flat copy_arithmetic(Flattener *flattener, IrInstruction instruction) {
    Builder *builder = flattener->builder;
    bool needs_guard = ir_is_float(instruction.type) && !is_linear(builder, &instruction);
    IrValue guard = flattener->active;
    for (int i = 0; i < instruction.operand_count; i++) {
        Flat operand = flattener->values[instruction.operands[i]];
        IrType type = builder_type(builder, operand.copy);
        instruction.operands[i] = operand.copy;
        if (!ir_is_float(type) || builder_is_constant(builder, operand.copy)) continue;
        if (operand.guard == flattener->active) continue;
        if (needs_guard) {
            IrValue one = builder_constant(builder, type, fold_from_double(type, 1));
            instruction.operands[i] = builder_select(builder, flattener->active, operand.copy, one);
        } else {
            guard = NO_VALUE;
        }
    }
    return (Flat){builder_emit(builder, &instruction), guard};
}

static IrValue both(Builder *builder, IrValue a, IrValue b) {
    return builder_binary(builder, IR_AND, IR_BOOL, a, b);
}

static void open_construct(Flattener *flattener, const IrInstruction *instruction) {
    Builder *builder = flattener->builder;
    Open *open = &flattener->open[flattener->depth++];
    *open = (Open){instruction->op, .entered = flattener->active};
    if (instruction->op != IR_IF) return;
    IrValue condition = flattener->values[instruction->operands[0]].copy;
    flattener->active = both(builder, open->entered, condition);
    open->otherwise =
        both(builder, open->entered, builder_unary(builder, IR_NOT, IR_BOOL, condition));
}

static void follow_branch(Flattener *flattener, IrOp op) {
    Builder *builder = flattener->builder;
    Open *open = &flattener->open[flattener->depth - 1];
    IrValue active = flattener->active;
    if (op == IR_BREAK) {
        for (; open->op == IR_IF; open--) open->is_left = true;
        flattener->active = builder_constant(builder, IR_BOOL, false);
    } else if (op == IR_ELSE) {
        flattener->active = open->otherwise;
        open->otherwise = active;
    } else {
        flattener->active = open->is_left
                                ? builder_binary(builder, IR_OR, IR_BOOL, active, open->otherwise)
                                : open->entered;
        flattener->depth--;
    }
}

static void flatten_one(Flattener *flattener, IrValue value) {
    Builder *builder = flattener->builder;
    IrInstruction instruction = *builder_at(builder, value);
    IrOp op = instruction.op;
    Flat *flat = &flattener->values[value];
    if (op <= IR_PARAM) {
        flat->copy = value;
    } else if (op == IR_GET) {
        IrValue known = flattener->variables[instruction.immediate];
        flat->copy = known ? known : builder_constant(builder, instruction.type, 0);
    } else if (op == IR_SET) {
        IrValue *known = &flattener->variables[instruction.immediate];
        IrValue given = flattener->values[instruction.operands[0]].copy;
        *known = *known ? builder_select(builder, flattener->active, given, *known) : given;
    } else if (op == IR_IF || op == IR_BLOCK) {
        open_construct(flattener, &instruction);
    } else if (op == IR_ELSE || op == IR_BREAK || op == IR_END) {
        follow_branch(flattener, op);
    } else if (op != STRUCK_OUT) {
        *flat = copy_arithmetic(flattener, instruction);
    }
}

IrValue flatten_draft(Lowerer *lowerer, IrValue result) {
    Builder *builder = &lowerer->builder;
    Failure *failure = &lowerer->failure;
    Flattener flattener = {builder, .active = builder_constant(builder, IR_BOOL, true)};
    IrValue count = (IrValue)builder->code.count;
    flattener.values = failure_allocate(failure, &lowerer->arena, count * sizeof(Flat));
    flattener.variables =
        failure_allocate(failure, &lowerer->arena, builder->variables.count * sizeof(IrValue));
    /* One more for the test that carries on a jump. */
    flattener.open =
        failure_allocate(failure, &lowerer->arena, (MAX_CONSTRUCTS + 1) * sizeof(Open));
    /* A block's flag is lowered ahead of the constant that does it. */
    for (IrValue value = 1; value < count; value++) {
        if (builder_is_constant(builder, value)) flattener.values[value].copy = value;
    }
    for (IrValue value = 1; value < count; value++) flatten_one(&flattener, value);
    return flattener.values[result].copy;
}
