#include "core/scalar_op.h"

const char *op_name(ScalarOp op) {
    static const char *const NAMES[] = {
        "cast",      "bitcast", "neg",          "abs",        "not",         "sqrt",     "exp",
        "expm1",     "log",     "log1p",        "log2",       "log10",       "sin",      "cos",
        "tan",       "sinh",    "cosh",         "tanh",       "asinh",       "erf",      "cbrt",
        "erfc",      "gamma",   "lgamma",       "digamma",    "floor",       "ceil",     "trunc",
        "round",     "add",     "sub",          "mul",        "div",         "copysign", "hypot",
        "atan2",     "zeta",    "floor_divide", "remainder",  "pow",         "max",      "min",
        "and",       "or",      "xor",          "shift_left", "shift_right", "gcd",      "equal",
        "not_equal", "less",    "less_equal",   "random",     "where",
    };
    _Static_assert(COUNT_OF(NAMES) == OP_COUNT, "every operation has a name");
    return NAMES[op];
}

bool op_is_expensive(ScalarOp op) {
    return (op >= OP_SQRT && op <= OP_DIGAMMA) || (op >= OP_HYPOT && op <= OP_POW) ||
           op == OP_GCD || op == OP_RANDOM;
}
