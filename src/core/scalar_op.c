#include "core/scalar_op.h"

const char *op_name(ScalarOp op) {
    static const char *const NAMES[] = {
        "cast",         "neg",        "abs",         "not",   "sqrt",      "exp",  "expm1",
        "log",          "log1p",      "sin",         "cos",   "tanh",      "erf",  "floor",
        "ceil",         "trunc",      "round",       "add",   "sub",       "mul",  "div",
        "floor_divide", "remainder",  "pow",         "max",   "min",       "and",  "or",
        "xor",          "shift_left", "shift_right", "equal", "not_equal", "less", "less_equal",
        "random",       "where",
    };
    _Static_assert(COUNT_OF(NAMES) == OP_COUNT, "every operation has a name");
    return NAMES[op];
}

bool op_is_expensive(ScalarOp op) {
    return (op >= OP_SQRT && op <= OP_ERF) || (op >= OP_FLOOR_DIVIDE && op <= OP_POW) ||
           op == OP_RANDOM;
}
