/* What the IR's arithmetic gives for known operands. Values are bits, zero-extended. */
#ifndef PLAIT_KERNEL_FOLD_H
#define PLAIT_KERNEL_FOLD_H

#include "kernel/ir.h"

/* Whether the result depends on the operands alone. */
static inline bool ir_is_arithmetic(IrOp op) {
    return op >= IR_NEG && op <= IR_FROM_F16_BITS;
}

static inline bool ir_is_atomic(IrOp op) {
    return op >= IR_ATOMIC_ADD && op <= IR_ATOMIC_COMPARE_SWAP;
}

static inline bool ir_loads(IrOp op) {
    return op == IR_LOAD || op == IR_SAMPLE || op == IR_MATRIX_LOAD;
}

/* In words: what the index of an access is a multiple of. */
static inline uint64_t ir_access_width(const IrInstruction *access) {
    if (access->op == IR_MATRIX_LOAD || access->op == IR_MATRIX_STORE) return 4;
    if (access->op == IR_LOAD || access->op == IR_STORE) return access->immediate;
    return ir_is_wide(access->type) ? 2 : 1;
}

static inline bool ir_writes_memory(IrOp op) {
    return op >= IR_MATRIX_STORE && op <= IR_ATOMIC_COMPARE_SWAP;
}

static inline bool ir_has_effect(IrOp op) {
    return op == IR_BARRIER || op == IR_MATRIX_BARRIER || ir_writes_memory(op);
}

static inline bool ir_is_integer(IrType type) {
    return type >= IR_I32 && type <= IR_U64;
}

static inline unsigned ir_width(IrType type) {
    if (type == IR_BOOL) return 1;
    return ir_is_wide(type) ? 64 : 32;
}

static inline uint64_t ir_all_ones(IrType type) {
    return UINT64_MAX >> (64 - ir_width(type));
}

/* `from` is the type of the first operand. Where the IR defines no result, this gives some value.
 */
uint64_t fold_arithmetic(IrOp op, IrType type, IrType from, const uint64_t operands[3]);

double fold_to_double(IrType type, uint64_t bits);
uint64_t fold_from_double(IrType type, double value);

#endif
