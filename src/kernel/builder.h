/* Writes a draft of the IR, simplifying each instruction as it comes.
 *
 * The draft is looser than the IR: constants are visible everywhere, instructions can be struck
 * out, and a type that the target lacks may appear in values that nothing uses in the end. On a
 * target without I64, every 64-bit integer is a constant or an IR_JOIN, of which only the halves
 * are used. builder_finish() keeps what is needed. */
#ifndef PLAIT_KERNEL_BUILDER_H
#define PLAIT_KERNEL_BUILDER_H

#include "kernel/failure.h"
#include "kernel/fold.h"

enum { MAX_INSTRUCTIONS = 1 << 20, MAX_CONSTRUCTS = 512, SMALL_CONSTANTS = 256 };

/* Position 0 holds no instruction, so 0 means "no value". */
#define NO_VALUE 0U
#define STRUCK_OUT IR_OP_COUNT
/* Only in the draft of a formula: the ScalarOp in the low byte of `immediate`, giving the dtype in
 * the next. */
#define WHOLE_OP ((IrOp)(IR_OP_COUNT + 1))

typedef struct {
    IrInstruction instruction;
    uint64_t possible_bits; /* Of an integer: those that may be 1. */
    /* Set once the construct around it has closed: a later position up to which all is hidden. */
    IrValue hidden_until;
    IrValue next_alike; /* The previous entry of its hash bucket. */
} Draft;

typedef struct {
    IrType type;
    IrValue known;    /* Its value as of... */
    IrValue known_at; /* ...this IR_SET or IR_GET. */
} DraftVariable;

typedef struct {
    IrMemory facts;
    IrValue last_write;
} DraftMemory;

typedef struct {
    IrOp op;
    IrValue start;      /* Its opener, or its IR_ELSE. */
    IrValue outer_loop; /* Builder.loop_start outside it. */
    IrValue last_break; /* The latest IR_BREAK on the way to its end. */
    bool is_end_reached;
    bool has_flag; /* Whether a variable tells inner constructs that it is being left. */
    uint32_t flag;
} Construct;

typedef struct Builder Builder;
struct Builder {
    Failure *failure;
    const Target *target;
    /* Gives the value of arithmetic on 64-bit integers that the target lacks. */
    IrValue (*emulate)(Builder *builder, const IrInstruction *instruction);
    uint32_t group_size;
    plait_dtype matrix_dtype; /* Of the factors that have been loaded. */
    bool is_loose;            /* So is the float arithmetic that it emits. */
    bool keeps_sides_apart;   /* A float is not reused across a branch. */

    LIST(Draft) code;
    LIST(DraftVariable) variables;
    LIST(DraftMemory) memories;
    IrValue *buckets; /* Earlier instructions, by hash. */
    size_t bucket_count;
    IrValue small_constants[IR_TYPE_COUNT]
                           [SMALL_CONSTANTS]; /* A shortcut for counters and indices. */

    Construct constructs[MAX_CONSTRUCTS];
    uint32_t depth;
    bool is_unreachable; /* After a jump. Nothing may be emitted until a construct ends. */
    IrValue loop_start;  /* Of the innermost loop. */
    IrValue last_branch; /* Code since this position runs straight through. */
    IrValue last_barrier;
    IrValue last_check; /* Of an index. Unlike other IR_SET, its effect outlasts an expression. */
    uint32_t deepest;   /* The greatest depth of a branch or loop so far... */
    Position deepest_position; /* ...and where it is. */
};

/* For a zeroed builder whose first three fields are set. */
void builder_start(Builder *builder);
void builder_free(Builder *builder);

/* Fills in the code, variables and memories of `ir`, without those that have no effect. */
void builder_finish(Builder *builder, Arena *scratch, Ir *ir);

/* Any instruction but those of variables and control flow. */
IrValue builder_emit(Builder *builder, const IrInstruction *instruction);
IrValue builder_constant(Builder *builder, IrType type, uint64_t bits);
IrValue builder_unary(Builder *builder, IrOp op, IrType type, IrValue a);
IrValue builder_binary(Builder *builder, IrOp op, IrType type, IrValue a, IrValue b);
IrValue builder_select(Builder *builder, IrValue condition, IrValue if_true, IrValue if_false);

/* Adds an instruction as it is. */
IrValue builder_append(Builder *builder, const IrInstruction *instruction);

/* Makes `count` variables. builder_get() and builder_set() take the first and an element. */
uint32_t builder_variables(Builder *builder, IrType type, uint32_t count);
IrValue builder_get(Builder *builder, uint32_t first, uint32_t element);
void builder_set(Builder *builder, uint32_t first, uint32_t element, IrValue value);

void builder_if(Builder *builder, IrValue condition);
void builder_else(Builder *builder);

/* Opens an IR_LOOP or IR_BLOCK and gives its level. A block that needs no IR_BREAK is never made,
 * and its values stay visible. */
uint32_t builder_open(Builder *builder, IrOp op);
void builder_end(Builder *builder);

/* Jumps to the end of the loop or block at `level`, through any others. */
void builder_leave(Builder *builder, uint32_t level);

/* builder_leave() from where nothing more runs before that end, so that no jump is needed. */
void builder_fall_out(Builder *builder, uint32_t level);

/* Whether all that entered the block at `level`, and is still in it, is here. */
bool builder_is_unconditional(const Builder *builder, uint32_t level);

/* Cancels the innermost IR_IF, so that its code always runs, if that code is harmless and has at
 * most `budget` instructions. */
bool builder_speculate(Builder *builder, size_t budget);

/* Sees that the code from `start` on never runs. None of its values may be used but constants. */
void builder_discard(Builder *builder, IrValue start);

/* An equal value that is cheaper than arithmetic `instruction`, or NO_VALUE. */
IrValue simplify_instruction(Builder *builder, const IrInstruction *instruction);
uint64_t simplify_possible_bits(const Builder *builder, const IrInstruction *instruction);

/* Whether a float is a power of two whose reciprocal is normal. */
bool simplify_has_exact_reciprocal(const IrInstruction *constant);

/* Valid until the next instruction is added. */
static inline const IrInstruction *builder_at(const Builder *builder, IrValue value) {
    return &builder->code.items[value].instruction;
}

static inline IrType builder_type(const Builder *builder, IrValue value) {
    return builder_at(builder, value)->type;
}

static inline bool builder_is_constant(const Builder *builder, IrValue value) {
    return builder_at(builder, value)->op == IR_CONSTANT;
}

static inline bool builder_emulates(const Builder *builder, IrType type) {
    return (type == IR_I64 || type == IR_U64) && !target_has(builder->target, PLAIT_FEATURE_I64);
}

#endif
