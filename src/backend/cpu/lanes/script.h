/* A user's kernel prepared for the CPU. The threads of a group are lanes that run in step, so a
 * barrier is free, and each action is one loop over them.
 *
 * Where lanes part ways, a mask with a byte for each says which are running, and at least one
 * always is. Arithmetic cannot trap, and takes no notice of the mask. */
#ifndef PLAIT_BACKEND_CPU_LANES_SCRIPT_H
#define PLAIT_BACKEND_CPU_LANES_SCRIPT_H

#include "backend/cpu/loops.h"

/* Part of a thread's working memory. A value that all lanes share is one chunk of copies. */
typedef struct {
    uint32_t offset;
    uint16_t lane_bytes; /* 0 if it is shared by all lanes. */
    uint16_t step;       /* As in an Operand. */
} Register;

static const Register RUNNING_LANES = {0, 1, CHUNK};

typedef enum {
    ACTION_APPLY,       /* `loop` of `args`. */
    ACTION_INPUT,       /* The instruction `op`, which has no operands. */
    ACTION_BROADCAST,   /* A load at an index that all lanes share. */
    ACTION_ACCESS,      /* Any other load, or a store. */
    ACTION_ATOMIC,      /* The instruction `op`. */
    ACTION_JUMP,        /* To `target`. */
    ACTION_JUMP_UNLESS, /* Likewise, if `args[0]` is false. */
    ACTION_OPEN,        /* No lane waits in `out` yet. */
    /* The Regrouping `op` with the lanes that wait in `out`, and a jump if none is left running. */
    ACTION_REGROUP,
} ActionKind;

typedef struct {
    uint8_t kind; /* ActionKind */
    uint8_t op;   /* IrOp, unless said. */
    uint8_t type; /* IrType */
    uint8_t words;
    bool is_shared;      /* Whether `memory` is an offset in working memory, or a binding. */
    bool has_wide_index; /* Of an atomic. */
    uint32_t memory;
    uint32_t target;
    union {
        Loop loop;
        LaneLoop access;
        uint64_t immediate;
    };
    Register out;
    Register args[IR_MAX_OPERANDS]; /* Of a load, the index and then where its words go. */
} Action;

typedef struct {
    uint32_t group_size;
    uint32_t group_start; /* Earlier actions give the same for all groups, and are run once. */
    uint32_t count;
    int64_t thread_bytes; /* Of working memory: registers, and then shared arrays. */
    double group_work;    /* A guess, as for cpu_team(). */
    Action actions[];
} Script;

/* `ir` is valid for the CPU's target or a lesser one. The caller ends the script with free(). */
plait_status script_build(const Ir *ir, const Loops *loops, Script **script);

#endif
