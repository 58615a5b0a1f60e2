/* IR instructions as primitive operations on elements. */
#ifndef PLAIT_KERNEL_IR_SCALAR_OP_H
#define PLAIT_KERNEL_IR_SCALAR_OP_H

#include "core/scalar_op.h"
#include "kernel/ir.h"

/* The operation that agrees with `op` wherever the instruction is defined, or else OP_CAST. */
static inline ScalarOp ir_scalar_op(IrOp op) {
    static const ScalarOp OPS[IR_OP_COUNT] = {
        [IR_NEG] = OP_NEG,
        [IR_NOT] = OP_NOT,
        [IR_ABS] = OP_ABS,
        [IR_SQRT] = OP_SQRT,
        [IR_FLOOR] = OP_FLOOR,
        [IR_CEIL] = OP_CEIL,
        [IR_TRUNC] = OP_TRUNC,
        [IR_ROUND] = OP_ROUND,
        [IR_ADD] = OP_ADD,
        [IR_SUB] = OP_SUB,
        [IR_MUL] = OP_MUL,
        [IR_DIV] = OP_DIV,
        [IR_REM] = OP_REMAINDER,
        [IR_MIN] = OP_MIN,
        [IR_MAX] = OP_MAX,
        [IR_AND] = OP_AND,
        [IR_OR] = OP_OR,
        [IR_XOR] = OP_XOR,
        [IR_SHIFT_LEFT] = OP_SHIFT_LEFT,
        [IR_SHIFT_RIGHT] = OP_SHIFT_RIGHT,
        [IR_EQUAL] = OP_EQUAL,
        [IR_NOT_EQUAL] = OP_NOT_EQUAL,
        [IR_LESS] = OP_LESS,
        [IR_LESS_EQUAL] = OP_LESS_EQUAL,
        [IR_SELECT] = OP_WHERE,
    };
    return OPS[op];
}

#endif
