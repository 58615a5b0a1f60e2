/* The typed, structured IR that the kernel language lowers to and code generators read.
 *
 * A kernel is one list of instructions. Functions are inlined, arrays are split into scalars, and
 * whatever the target lacks is already emulated, so a generator translates one instruction at a
 * time. A value is named by its instruction's position, and is visible from there to the IR_ELSE or
 * IR_END that closes the construct around it. Variables carry values further.
 *
 * All memory is arrays of little-endian 32-bit words. */
#ifndef PLAIT_KERNEL_IR_H
#define PLAIT_KERNEL_IR_H

#include "core/bytes.h"
#include "kernel/target.h"

/* I64 and U64 appear only with PLAIT_FEATURE_I64, and F64 only with PLAIT_FEATURE_F64. */
typedef enum {
    IR_VOID,
    IR_BOOL,
    IR_I32,
    IR_U32,
    IR_I64,
    IR_U64,
    IR_F32,
    IR_F64,
    /* Square matrices of Target.matrix_side, each spread over a subgroup: a left and a right factor
     * of Ir.matrix_dtype, and F32 sums. They can be in variables, and their only constant is 0. The
     * whole subgroup takes part in what is done to one, with the same index and stride. */
    IR_MATRIX_A,
    IR_MATRIX_B,
    IR_MATRIX_C,
    IR_TYPE_COUNT
} IrType;

/* Operands have the instruction's type unless said. Integers wrap. Floats keep NaN, infinity and
 * the sign of zero, and are never reassociated or contracted, unless ir_is_loose(). */
typedef enum {
    IR_CONSTANT,    /* `immediate` holds the bits, zero-extended. */
    IR_PARAM,       /* U32: word `immediate` of the launch's parameters. */
    IR_THREAD_ID,   /* U32: the thread's place in its group. Groups are one-dimensional. */
    IR_GROUP_ID,    /* U32, along axis `immediate`. */
    IR_GROUP_COUNT, /* U32, along axis `immediate`. */

    IR_NEG, /* Numbers. */
    IR_NOT, /* Integers (bitwise) and bool. */
    IR_ABS, /* Floats, from here to IR_ROUND. */
    IR_SQRT,
    IR_FLOOR,
    IR_CEIL,
    IR_TRUNC,
    IR_ROUND,           /* Ties to even. */
    IR_FAST_EXP2,       /* F32, by the hardware: a few ulp, and subnormals may flush to zero. */
    IR_FAST_LOG2,       /* Likewise, with an absolute error of 2^-21 near 1. */
    IR_FAST_RECIPROCAL, /* Likewise. */
    IR_LEADING_ZEROS,   /* U32; 32 for 0. */

    IR_ADD,
    IR_SUB,
    IR_MUL,
    IR_DIV,      /* Floats, or unsigned integers with a non-zero divisor. */
    IR_REM,      /* Unsigned integers with a non-zero divisor. */
    IR_MUL_HIGH, /* U32: the upper half of the product. */
    IR_MIN,      /* Numbers. Unspecified if either is NaN. */
    IR_MAX,
    IR_AND, /* Integers (bitwise) and bool. */
    IR_OR,
    IR_XOR,
    IR_SHIFT_LEFT,  /* The count is a U32 below the width. */
    IR_SHIFT_RIGHT, /* Keeps the sign of signed types. */
    IR_EQUAL,       /* BOOL, of two operands of any one type. False for NaN. */
    IR_NOT_EQUAL,   /* Likewise, and true for NaN. */
    IR_LESS,        /* BOOL, of two numbers. False for NaN. */
    IR_LESS_EQUAL,
    IR_FMA,    /* Floats: a * b + c, rounded once where the hardware can. */
    IR_SELECT, /* (BOOL, if true, if false). */

    IR_CONVERT,       /* Number to number, as in C. A float must be within the integer's range. */
    IR_BITCAST,       /* Number to number of the same width. */
    IR_JOIN,          /* I64, U64 or F64 from its (U32 low, U32 high) bits. */
    IR_LOW,           /* U32: the low bits of an I64, U64 or F64. */
    IR_HIGH,          /* U32: the high bits. */
    IR_TO_F16_BITS,   /* U32 from F32, ties to even. Only with PLAIT_FEATURE_F16_CONVERSION. */
    IR_FROM_F16_BITS, /* F32 from a U32 below 2^16. Likewise. */

    IR_GET, /* The value of variable `immediate`. Unspecified before its first IR_SET. */
    IR_SET, /* VOID: (value) into variable `immediate`. */

    /* Operand 0 is a word index into memory `memory`: U32, or U64 for a buffer. Loads and stores
     * move `immediate` words (1, 2 or 4), and the index is a multiple of that. */
    IR_LOAD, /* VOID: its words are taken with IR_WORD. */
    IR_WORD, /* U32: word `immediate` of (an IR_LOAD). */
    /* VOID: texture `memory` at (F32 x, y, z), through the IrSampler `immediate`. Each runs from 0
     * to 1 between the outer edges, and a flat texture ignores z. */
    IR_SAMPLE,
    IR_CHANNEL, /* F32: channel `immediate` of (an IR_SAMPLE). Those of u8 run from 0 to 1. */
    /* (index, U32 stride): a matrix whose rows, or columns if `immediate`, are `stride` words
     * apart. Both are multiples of 4. */
    IR_MATRIX_LOAD,
    IR_MATRIX_STORE, /* VOID: (index, stride, MATRIX_C). Likewise, and its lines do not overlap. */
    IR_STORE,        /* VOID: (index, one U32 for each word). */
    IR_STORE_8,      /* VOID: (byte index, U32). Buffers only, with PLAIT_FEATURE_NARROW_STORAGE. */
    IR_STORE_16,     /* VOID: (index in 16-bit units, U32). Likewise. */

    /* (index, operand), giving the old value. Relaxed order, device scope for buffers and group
     * scope for shared memory. U32 unless said. */
    IR_ATOMIC_ADD, /* Also F32 in a buffer, with PLAIT_FEATURE_F32_ATOMICS. */
    IR_ATOMIC_MIN, /* Also I32. */
    IR_ATOMIC_MAX, /* Also I32. */
    IR_ATOMIC_AND,
    IR_ATOMIC_OR,
    IR_ATOMIC_EXCHANGE,
    /* (index, expected, replacement). Also U64 in a buffer, at an even index, with
     * PLAIT_FEATURE_I64_ATOMICS. */
    IR_ATOMIC_COMPARE_SWAP,

    IR_BARRIER,        /* VOID: the whole group meets, and its shared writes become visible. */
    IR_MATRIX_BARRIER, /* VOID: likewise for a subgroup. Only on a target with matrices. */
    IR_SHUFFLE_XOR,    /* U32: (value, U32 mask). The whole subgroup takes part. */

    IR_MATRIX_MULTIPLY_ADD, /* MATRIX_C: (A, B, C) gives A B + C, added in any order. */
    IR_MATRIX_ELEMENT,      /* F32: number `immediate` of this thread's share of (MATRIX_C). */
    IR_MATRIX_REPLACE,      /* MATRIX_C: (MATRIX_C, F32) with that element replaced. */

    IR_IF,    /* VOID: (BOOL). Opens a construct that may have one IR_ELSE. */
    IR_ELSE,  /* VOID. */
    IR_LOOP,  /* VOID: opens a construct that repeats until an IR_BREAK. */
    IR_BLOCK, /* VOID: opens a construct that runs once, and that IR_BREAK can leave. */
    IR_BREAK, /* VOID: leaves the innermost loop or block. IR_ELSE or IR_END comes next. */
    IR_END,   /* VOID: closes the innermost construct. */
    IR_OP_COUNT
} IrOp;

/* The first two clamp at the edges. The kernel language composes all other ways from these. */
typedef enum { SAMPLER_NEAREST, SAMPLER_LINEAR, SAMPLER_REPEATING, SAMPLER_COUNT } IrSampler;

enum { IR_MAX_OPERANDS = 5, IR_MAX_NESTING = 128 };

typedef uint32_t IrValue;

typedef struct {
    IrOp op;
    IrType type;
    uint16_t operand_count;
    uint16_t memory; /* An index into Ir.memories. */
    IrValue operands[IR_MAX_OPERANDS];
    uint64_t immediate;
} IrInstruction;

static inline bool ir_can_be_loose(IrOp op) {
    return op == IR_NEG || op == IR_ADD || op == IR_SUB || op == IR_MUL || op == IR_FMA;
}

/* Whether a driver may rearrange this float arithmetic. Its `immediate` says so. */
static inline bool ir_is_loose(const IrInstruction *instruction) {
    return ir_can_be_loose(instruction->op) && instruction->immediate;
}

typedef struct {
    bool is_shared;
    bool is_read; /* An atomic both reads and writes. A buffer may be neither. */
    bool is_written;
    bool has_atomics;
    uint32_t widest_access; /* In words: 1, 2 or 4. */
    uint32_t words;         /* Shared memory only: its size, a multiple of `widest_access`. */
    uint32_t texture_rank; /* 2 or 3 for a buffer that is a texture, and is only sampled. Else 0. */
} IrMemory;

typedef struct {
    char name[64]; /* A C identifier. */
    uint32_t group_size;
    uint32_t param_words;
    plait_dtype matrix_dtype; /* PLAIT_NO_DTYPE unless it uses matrices or their barrier. */
    /* The first `buffer_count` memories are the buffers, in binding order. A written buffer
     * overlaps no other. Shared arrays follow. */
    uint32_t buffer_count;
    LIST(IrMemory) memories;
    LIST(IrType) variables;
    LIST(IrInstruction) code;
} Ir;

static inline bool ir_is_float(IrType type) {
    return type == IR_F32 || type == IR_F64;
}

static inline bool ir_is_signed(IrType type) {
    return type == IR_I32 || type == IR_I64;
}

static inline bool ir_is_wide(IrType type) {
    return type == IR_I64 || type == IR_U64 || type == IR_F64;
}

static inline bool ir_is_matrix(IrType type) {
    return type >= IR_MATRIX_A && type <= IR_MATRIX_C;
}

/* How many elements of an IR_MATRIX_C each thread holds. Which ones is up to the device. */
static inline uint32_t ir_matrix_length(const Target *target) {
    return target->matrix_side * target->matrix_side / target->subgroup_size;
}

/* Checks every rule in this header and the limits of `target`. */
plait_status ir_validate(const Ir *ir, const Target *target);

void ir_free(Ir *ir);

#endif
