/* Index checks. std_memory.pk decides whether each access is valid. Bad ones gather in a variable,
 * and a thread reports them once, at the end of the kernel, where every `return` leads. */
#include "kernel/lower.h"

enum { MAX_FACTS_SEARCHED = 32, MAX_FACT_DEPTH = 4 };

void check_start(Lowerer *lowerer) {
    lowerer->fault = value_keep(lowerer, value_constant(lowerer, PLAIT_BOOL, false)).variable;
    lowerer->notes_faults = true;
}

void check_index_valid(Lowerer *lowerer, IrValue is_valid) {
    Builder *builder = &lowerer->builder;
    if (!lowerer->notes_faults) return;
    if (builder_is_constant(builder, is_valid) && builder_at(builder, is_valid)->immediate) return;
    IrValue is_bad = builder_unary(builder, IR_NOT, IR_BOOL, is_valid);
    IrValue before = builder_get(builder, lowerer->fault, 0);
    builder_set(builder, lowerer->fault, 0,
                builder_binary(builder, IR_OR, IR_BOOL, before, is_bad));
    builder->last_check = (IrValue)builder->code.count;
}

void check_finish(Lowerer *lowerer, const Ir *ir) {
    Builder *builder = &lowerer->builder;
    if (!builder->last_check) return;
    builder_if(builder, builder_get(builder, lowerer->fault, 0));
    IrValue slot =
        builder_emit(builder, &(IrInstruction){IR_PARAM, IR_U32, .immediate = ir->param_words - 1});
    IrValue raised = builder_constant(builder, IR_U32, 1);
    builder_emit(builder, &(IrInstruction){IR_STORE, IR_VOID, 2, (uint16_t)(ir->buffer_count - 1),
                                           .operands = {slot, raised}, .immediate = 1});
    builder_end(builder);
}

void check_assume(Lowerer *lowerer, IrValue condition, bool holds) {
    if (lowerer->mode != MODE_CHECKED) return;
    PUSH_OR_FAIL(&lowerer->failure, lowerer->facts, (Fact){condition, holds});
}

static bool is_at_most(const Builder *builder, IrValue a, IrValue b) {
    if (!builder_is_constant(builder, a) || !builder_is_constant(builder, b)) return a == b;
    return builder_at(builder, a)->immediate <= builder_at(builder, b)->immediate;
}

static bool shows_less(const Builder *builder, Fact fact, IrValue a, IrValue b, int depth) {
    const IrInstruction *test = builder_at(builder, fact.condition);
    IrValue left = test->operands[0];
    IrValue right = test->operands[1];
    if (test->op == IR_LESS && fact.holds) return left == a && is_at_most(builder, right, b);
    if (test->op == IR_LESS_EQUAL && !fact.holds) return right == a && is_at_most(builder, left, b);
    if (depth == MAX_FACT_DEPTH) return false;
    if (test->op == IR_NOT) return shows_less(builder, (Fact){left, !fact.holds}, a, b, depth + 1);
    return test->op == (fact.holds ? IR_AND : IR_OR) &&
           (shows_less(builder, (Fact){left, fact.holds}, a, b, depth + 1) ||
            shows_less(builder, (Fact){right, fact.holds}, a, b, depth + 1));
}

bool check_knows_less(const Lowerer *lowerer, IrValue a, IrValue b) {
    size_t count = lowerer->facts.count;
    for (size_t i = 1; i <= count && i <= MAX_FACTS_SEARCHED; i++) {
        if (shows_less(&lowerer->builder, lowerer->facts.items[count - i], a, b, 0)) return true;
    }
    return false;
}
