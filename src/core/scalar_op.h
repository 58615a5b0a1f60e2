/* The primitive operations on single elements. */
#ifndef PLAIT_CORE_SCALAR_OP_H
#define PLAIT_CORE_SCALAR_OP_H

#include "core/common.h"

/* Operands and result have one type unless said. "Numbers" leaves out bool. Edge cases are those of
 * <plait/elementwise.h>, and C99's for floats. Nothing traps, and no multiply and add contract. */
typedef enum {
    OP_CAST,    /* Any type to any dtype, as plait_astype(), rounding once. */
    OP_BITCAST, /* Numbers of 32 or 64 bits, to another type of that width. */
    OP_NEG,     /* Numbers. */
    OP_ABS,
    OP_NOT,  /* Integers (bitwise) and bool. */
    OP_SQRT, /* Floats, from here to OP_ROUND. */
    OP_EXP,
    OP_EXPM1,
    OP_LOG,
    OP_LOG1P,
    OP_LOG2,
    OP_LOG10,
    OP_SIN,
    OP_COS,
    OP_TAN,
    OP_SINH,
    OP_COSH,
    OP_TANH,
    OP_ASINH,
    OP_ERF,
    OP_CBRT,
    OP_ERFC,
    OP_GAMMA,
    OP_LGAMMA,
    OP_DIGAMMA,
    OP_FLOOR,
    OP_CEIL,
    OP_TRUNC,
    OP_ROUND,
    OP_ADD, /* Numbers. */
    OP_SUB,
    OP_MUL,
    OP_DIV, /* Floats, from here to OP_ZETA. */
    OP_COPYSIGN,
    OP_HYPOT,
    OP_ATAN2,
    OP_ZETA, /* Hurwitz's: the sum of (b + k)^-a over k = 0, 1, ..., for a > 1 and b >= 0. */
    OP_FLOOR_DIVIDE, /* Numbers. */
    OP_REMAINDER,
    OP_POW,
    OP_MAX, /* Numbers. NaN wins. */
    OP_MIN,
    OP_AND, /* Integers (bitwise) and bool. */
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT, /* Integers. A count outside [0, width) shifts everything out. */
    OP_SHIFT_RIGHT,
    OP_GCD,   /* Integers. */
    OP_EQUAL, /* Any type, giving bool. */
    OP_NOT_EQUAL,
    OP_LESS, /* Numbers, giving bool. */
    OP_LESS_EQUAL,
    OP_RANDOM, /* (i64 key, i64 position), giving the u32 philox_word(). */
    OP_WHERE,  /* (bool, any type, the same type). */
    OP_COUNT
} ScalarOp;

static inline int op_arity(ScalarOp op) {
    if (op == OP_WHERE) return 3;
    return op >= OP_ADD ? 2 : 1;
}

static inline bool op_is_comparison(ScalarOp op) {
    return op >= OP_EQUAL && op <= OP_LESS_EQUAL;
}

/* Whether it is a function of floats whose value is seldom whole. */
static inline bool op_is_fractional(ScalarOp op) {
    return (op >= OP_SQRT && op <= OP_DIGAMMA) || (op >= OP_DIV && op <= OP_ZETA);
}

/* Lower case, such as "floor_divide". */
const char *op_name(ScalarOp op);

/* Whether computing it twice costs more than storing it. */
bool op_is_expensive(ScalarOp op);

#endif
