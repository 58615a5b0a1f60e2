/* A Fusion prepared for the CPU: steps that each run one loop over a block, and their registers. */
#ifndef PLAIT_BACKEND_CPU_PROGRAM_H
#define PLAIT_BACKEND_CPU_PROGRAM_H

#include "backend/cpu/loops.h"
#include "kernel/fusion.h"

enum {
    /* A term is computed in at most two passes, or is computed once and spread once. */
    MAX_STEPS = 2 * FUSION_MAX_TERMS + 1,
    NO_STEP = MAX_STEPS,
};

typedef enum {
    STEP_SCALAR,
    STEP_APPLY,
    STEP_POSITION,
    STEP_LOAD,
    STEP_GATHER,
    STEP_STORE,
    STEP_SCATTER,
    STEP_FOLD,   /* Reduces each row of the block. */
    STEP_SPREAD, /* Repeats each result along its row. */
    STEP_YIELD,  /* Ends the pass over the points of a reduction, holding their values. */
    STEP_TOTAL,  /* Begins the pass over its results. The caller sets the value. */
    STEP_SCAN,   /* The caller computes it. */
} StepKind;

typedef struct {
    uint8_t kind; /* StepKind */
    uint8_t op, dtype, slot, binding;
    uint8_t arity;
    uint8_t size;        /* Of an element in a block. */
    uint8_t stored_size; /* Of an element in memory. */
    bool is_per_result;
    /* 0 unless its loop leaves memory idle for long. Then how many such steps are left, with it. */
    uint8_t slow_steps_left;
    bool must_copy; /* A load whose memory is overwritten before its last use. */
    uint16_t args[3];
    uint16_t home; /* The register for its value, shared with steps that are not live with it. */
    uint16_t keepsake; /* A load's own register, where a broadcast lasts from block to block. */
    uint16_t store;    /* A store to whose memory it may write directly, or NO_STEP. */
    /* Computes it, or for a step that touches memory, converts it if need be. */
    Loop loop;
    const Reduction *reduction;
} Step;

/* Steps [0, constant_end) depend on scalars alone. Steps up to `block_end` run for each block. In
 * the reduce template the rest run for each block of results. */
typedef struct {
    uint8_t template_kind, rank, kept_rank;
    bool reduces_across;
    bool is_serial; /* Its points may collide, and their order decides the result. */
    uint8_t fault_binding;
    int constant_end, block_end, step_count;
    int scan_step; /* In the scan template, which may run the steps before it twice. */
    Dot dot;       /* If the last step before the yield multiplies for a sum and nothing else. */
    int register_count;
    int widest;       /* The size of the largest element in a register. */
    int block_points; /* A power of two, at which the registers stay in the first-level cache. */
    int cost;         /* Of a point, as cpu_team() counts. */
    Step steps[MAX_STEPS];
} Program;

plait_status program_build(const Fusion *fusion, const Loops *loops, Program *program);

static inline size_t program_bytes(const Program *program) {
    return offsetof(Program, steps) + (size_t)program->step_count * sizeof(Step);
}

#endif
