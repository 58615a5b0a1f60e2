/* What differs between the threads of a group, and how long variables live. */
#ifndef PLAIT_BACKEND_CPU_LANES_ANALYSIS_H
#define PLAIT_BACKEND_CPU_LANES_ANALYSIS_H

#include "core/arena.h"
#include "kernel/fold.h"

enum { NOWHERE = -1 };

/* About one instruction. Positions are those of Ir.code, and an IR_ELSE is both a closer and an
 * opener. */
typedef struct {
    int32_t parent; /* The opener of the innermost construct around it, or NOWHERE. */
    int32_t opener; /* Of a closer, what it closes. Of a break, what it leaves. */
    int32_t closer; /* Of an opener. */
    /* A value differs between running lanes. A construct is masked: some lanes may run it while
     * others wait at its closer. An IR_SET must spare the lanes that are waiting. */
    bool varies;
    bool is_fixed; /* A value is the same at all times in all groups of a launch. */
} Fact;

/* No lane needs the variable's contents outside [first, last]. */
typedef struct {
    int32_t first, last;
    bool is_used;
    bool varies;
} VariableFact;

typedef struct {
    const Ir *ir;
    const IrInstruction *code;
    int32_t count;
    Fact *facts;
    VariableFact *variables;
} Analysis;

plait_status analysis_run(const Ir *ir, Arena *arena, Analysis *analysis);

/* The last position at which something made at `origin` is needed for the sake of `use`: that is
 * later than `use` if a loop comes back to it. */
int32_t analysis_reach(const Analysis *analysis, int32_t origin, int32_t use);

/* The opener of the innermost masked construct around `position`, or NOWHERE. */
int32_t analysis_masked_around(const Analysis *analysis, int32_t position);

#endif
