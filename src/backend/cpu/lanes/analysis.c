#include "backend/cpu/lanes/analysis.h"

/* A chain of variables takes a pass for each link. After this many, all are taken to vary. */
enum { MAX_PASSES = 16 };

static void match_constructs(Analysis *analysis) {
    Fact *facts = analysis->facts;
    int32_t open = NOWHERE;
    for (int32_t i = 0; i < analysis->count; i++) {
        IrOp op = analysis->code[i].op;
        int32_t opener = open;
        if (op == IR_ELSE || op == IR_END) {
            facts[opener].closer = i;
            open = facts[opener].parent;
        }
        while (op == IR_BREAK && analysis->code[opener].op <= IR_ELSE) {
            opener = facts[opener].parent;
        }
        facts[i].opener = opener;
        facts[i].parent = open;
        if (op >= IR_IF && op <= IR_BLOCK) open = i;
    }
}

/* The outermost loop around `position` that opens after `origin`, or NOWHERE. */
static int32_t outermost_loop(const Analysis *analysis, int32_t origin, int32_t position) {
    int32_t loop = NOWHERE;
    for (int32_t at = analysis->facts[position].parent; at > origin;
         at = analysis->facts[at].parent) {
        if (analysis->code[at].op == IR_LOOP) loop = at;
    }
    return loop;
}

int32_t analysis_reach(const Analysis *analysis, int32_t origin, int32_t use) {
    int32_t loop = outermost_loop(analysis, origin, use);
    return loop == NOWHERE ? use : analysis->facts[loop].closer;
}

int32_t analysis_masked_around(const Analysis *analysis, int32_t position) {
    int32_t at = analysis->facts[position].parent;
    while (at != NOWHERE && !analysis->facts[at].varies) at = analysis->facts[at].parent;
    return at;
}

/* A variable starts afresh at its first access if that sets it, and no lane can reach the others
 * without it. Any other may carry a value around every loop that it is in. */
static void widen_life(const Analysis *analysis, VariableFact *variable) {
    int32_t scope = analysis->facts[variable->first].parent;
    bool starts_afresh = analysis->code[variable->first].op == IR_SET &&
                         (scope == NOWHERE || variable->last < analysis->facts[scope].closer);
    int32_t origin = starts_afresh ? variable->first : NOWHERE;
    int32_t loop = outermost_loop(analysis, origin, variable->first);
    if (loop != NOWHERE) variable->first = loop;
    variable->last = analysis_reach(analysis, origin, variable->last);
}

static void find_lives(Analysis *analysis) {
    for (int32_t i = 0; i < analysis->count; i++) {
        if (analysis->code[i].op != IR_GET && analysis->code[i].op != IR_SET) continue;
        VariableFact *variable = &analysis->variables[analysis->code[i].immediate];
        if (!variable->is_used) variable->first = i;
        variable->last = i;
        variable->is_used = true;
    }
    for (size_t i = 0; i < analysis->ir->variables.count; i++) {
        if (analysis->variables[i].is_used) widen_life(analysis, &analysis->variables[i]);
    }
}

/* Raises a flag that earlier instructions depend on. True if that is news. */
static bool raise_flag(bool *flag, bool condition) {
    bool is_news = condition && !*flag;
    *flag |= condition;
    return is_news;
}

/* Waiting lanes matter only if the variable outlives their wait. So the counter of a loop that
 * lanes leave at different times is still one number. */
static bool follow_set(Analysis *analysis, int32_t position) {
    const IrInstruction *set = &analysis->code[position];
    Fact *facts = analysis->facts;
    VariableFact *variable = &analysis->variables[set->immediate];
    int32_t masked = analysis_masked_around(analysis, position);
    facts[position].varies = masked != NOWHERE && variable->last > facts[masked].closer;
    return raise_flag(&variable->varies, facts[position].varies || facts[set->operands[0]].varies);
}

static void follow_operands(Analysis *analysis, int32_t position) {
    const IrInstruction *instruction = &analysis->code[position];
    IrOp op = instruction->op;
    Fact *fact = &analysis->facts[position];
    fact->varies = op == IR_THREAD_ID || ir_is_atomic(op);
    fact->is_fixed = op < IR_GET && op != IR_GROUP_ID;
    for (int i = 0; i < instruction->operand_count; i++) {
        const Fact *operand = &analysis->facts[instruction->operands[i]];
        fact->varies |= operand->varies;
        /* A fixed value keeps its register for good, which only a small one is worth. */
        fact->is_fixed &= operand->is_fixed && !operand->varies;
    }
}

/* True if another pass is needed. */
static bool spread_variation(Analysis *analysis) {
    bool has_news = false;
    for (int32_t i = 0; i < analysis->count; i++) {
        Fact *fact = &analysis->facts[i];
        switch (analysis->code[i].op) {
        case IR_GET: fact->varies = analysis->variables[analysis->code[i].immediate].varies; break;
        case IR_SET: has_news |= follow_set(analysis, i); break;
        case IR_ELSE:
        case IR_END: fact->varies = analysis->facts[fact->opener].varies; break;
        case IR_BREAK:
            has_news |= raise_flag(&analysis->facts[fact->opener].varies,
                                   analysis_masked_around(analysis, i) > fact->opener);
            break;
        case IR_LOOP:
        case IR_BLOCK: break;
        default: follow_operands(analysis, i); break;
        }
    }
    return has_news;
}

plait_status analysis_run(const Ir *ir, Arena *arena, Analysis *analysis) {
    *analysis = (Analysis){ir, ir->code.items, (int32_t)ir->code.count,
                           ARENA_ARRAY(arena, Fact, ir->code.count + 1),
                           ARENA_ARRAY(arena, VariableFact, ir->variables.count + 1)};
    if (!analysis->facts || !analysis->variables) return PLAIT_ERROR_MEMORY;
    match_constructs(analysis);
    find_lives(analysis);
    for (int pass = 1; spread_variation(analysis); pass++) {
        if (pass != MAX_PASSES) continue;
        for (size_t i = 0; i < ir->variables.count; i++) analysis->variables[i].varies = true;
    }
    return PLAIT_OK;
}
