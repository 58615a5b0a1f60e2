#include "ops/maths.h"

#include <math.h>

/* What `op` means for bools, or OP_COUNT if nothing. Less is handled by its caller. */
static ScalarOp as_logic(ScalarOp op) {
    if (op == OP_ADD || op == OP_MAX) return OP_OR;
    if (op == OP_MUL || op == OP_MIN) return OP_AND;
    bool is_logic = op == OP_NOT || (op >= OP_AND && op <= OP_XOR) || op_is_comparison(op);
    return is_logic ? op : OP_COUNT;
}

Node *refuse_dtype(plait_dtype dtype) {
    return REFUSE(PLAIT_ERROR_DTYPE, "the operation is not defined for %s",
                  plait_dtype_name(dtype));
}

static plait_status check_operand(ScalarOp op, plait_dtype dtype) {
    bool is_bitwise = op == OP_NOT || (op >= OP_AND && op <= OP_GCD);
    if (dtype == PLAIT_BOOL ? as_logic(op) != OP_COUNT : !(is_bitwise && dtype_is_float(dtype)))
        return PLAIT_OK;
    return status_of(refuse_dtype(dtype));
}

Node *op_unary(ScalarOp op, Node *x) {
    if (op_is_fractional(op)) x = op_to_float(x);
    if (!x) return NULL;
    if (dtype_is_complex(x->dtype)) return complex_unary(op, x);
    if (op >= OP_FLOOR && op <= OP_ROUND && !dtype_is_float(x->dtype)) return x;
    return check_operand(op, x->dtype) == PLAIT_OK ? op_apply(op, x->dtype, x, NULL, NULL) : NULL;
}

static bool is_constant(const Node *x, double value) {
    if (node_device(x) || x->is_symbolic || dtype_is_complex(x->dtype)) return false;
    return dtype_is_float(x->dtype) ? x->scalar.real == value : x->scalar.integer == (int64_t)value;
}

Node *op_binary(ScalarOp op, Node *a, Node *b) {
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (!a || !b || common_dtype((Node *[]){a, b}, 2, &dtype) != PLAIT_OK) return NULL;
    if (dtype_is_complex(dtype)) return complex_binary(op, a, b, dtype);
    if (op_is_fractional(op) && !dtype_is_float(dtype))
        dtype = a->is_weak && b->is_weak ? PLAIT_F64 : PLAIT_F32;
    if (check_operand(op, dtype) != PLAIT_OK) return NULL;
    convert_pair(&a, &b, dtype);
    if (!a || !b) return NULL;
    if (op == OP_POW && is_constant(b, 2)) return op_apply(OP_MUL, dtype, a, a, NULL);
    if (dtype == PLAIT_BOOL && (op == OP_LESS || op == OP_LESS_EQUAL)) {
        return op_apply(op == OP_LESS ? OP_AND : OP_OR, dtype, op_unary(OP_NOT, a), b, NULL);
    }
    if (dtype == PLAIT_BOOL) op = as_logic(op);
    return op_apply(op, op_is_comparison(op) ? PLAIT_BOOL : dtype, a, b, NULL);
}

static Node *truth(Node *x) {
    return !x || x->dtype == PLAIT_BOOL ? x : op_binary(OP_NOT_EQUAL, x, weak_int(0));
}

Node *op_where(Node *condition, Node *a, Node *b) {
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (!condition || !a || !b || common_dtype((Node *[]){a, b}, 2, &dtype) != PLAIT_OK)
        return NULL;
    if (a->is_weak && b->is_weak && !condition->is_weak) dtype = settled_dtype(dtype);
    convert_pair(&a, &b, dtype);
    if (dtype_is_complex(dtype)) {
        return op_complex(
            op_where(condition, op_part(a, PART_REAL), op_part(b, PART_REAL)),
            op_where(condition, op_part(a, PART_IMAGINARY), op_part(b, PART_IMAGINARY)));
    }
    return op_apply(OP_WHERE, dtype, truth(condition), a, b);
}

static Node *number(Node *x) {
    return x && check_operand(OP_NEG, x->dtype) == PLAIT_OK ? x : NULL;
}

Node *op_sign(Node *x) {
    if (x && dtype_is_complex(x->dtype)) return complex_sign(x);
    x = op_stop_gradient(number(x));
    if (!x) return NULL;
    /* The sign of -0 is +0. */
    Node *rest = dtype_is_float(x->dtype) ? op_unary(OP_ABS, x) : x;
    Node *positive = op_where(op_binary(OP_LESS, weak_int(0), x), weak_int(1), rest);
    if (!positive || dtype_is_unsigned(x->dtype)) return positive;
    return op_where(op_binary(OP_LESS, x, weak_int(0)), weak_int(-1), positive);
}

static Node *relu(Node *x) {
    return op_where(op_binary(OP_LESS_EQUAL, number(x), weak_int(0)), weak_int(0), x);
}

static Node *square(Node *x) {
    return op_mul(x, x);
}

Node *op_isnan(Node *x) {
    return op_binary(OP_NOT_EQUAL, x, x);
}

static Node *compare_magnitude(ScalarOp op, Node *x) {
    if (x && dtype_is_complex(x->dtype)) {
        return op_binary(op == OP_EQUAL ? OP_OR : OP_AND,
                         compare_magnitude(op, op_part(x, PART_REAL)),
                         compare_magnitude(op, op_part(x, PART_IMAGINARY)));
    }
    return op_binary(op, op_unary(OP_ABS, op_to_float(x)), weak_float(INFINITY));
}

Node *op_isinf(Node *x) {
    return compare_magnitude(OP_EQUAL, x);
}

Node *op_isfinite(Node *x) {
    return compare_magnitude(OP_LESS, x);
}

static Node *limit(ScalarOp op, Node *x, plait_tensor bound) {
    return bound.id ? op_binary(op, x, call_tensor(bound)) : x;
}

plait_tensor plait_astype(plait_tensor x, plait_dtype dtype) {
    RETURN_TENSOR(op_cast(call_tensor(x), dtype));
}

plait_tensor plait_where(plait_tensor condition, plait_tensor a, plait_tensor b) {
    RETURN_TENSOR(op_where(call_tensor(condition), call_tensor(a), call_tensor(b)));
}

plait_tensor plait_clip(plait_tensor x, plait_tensor low, plait_tensor high) {
    RETURN_TENSOR(limit(OP_MIN, limit(OP_MAX, call_tensor(x), low), high));
}

/* In `expression`, x, a and b are the arguments' nodes. */
#define UNARY(name, expression)                                                                    \
    plait_tensor plait_##name(plait_tensor tensor) {                                               \
        call_begin(__func__);                                                                      \
        Node *x = call_tensor(tensor);                                                             \
        return call_return(x ? (expression) : NULL);                                               \
    }
#define BINARY(name, expression)                                                                   \
    plait_tensor plait_##name(plait_tensor first, plait_tensor second) {                           \
        call_begin(__func__);                                                                      \
        Node *a = call_tensor(first);                                                              \
        Node *b = call_tensor(second);                                                             \
        return call_return(a && b ? (expression) : NULL);                                          \
    }

UNARY(neg, op_unary(OP_NEG, x))
UNARY(abs, op_unary(OP_ABS, x))
UNARY(sign, op_sign(x))
UNARY(square, square(x))
UNARY(floor, op_unary(OP_FLOOR, x))
UNARY(ceil, op_unary(OP_CEIL, x))
UNARY(trunc, op_unary(OP_TRUNC, x))
UNARY(round, op_unary(OP_ROUND, x))
UNARY(relu, relu(x))
UNARY(sqrt, op_unary(OP_SQRT, x))
UNARY(reciprocal, op_div(weak_int(1), x))
UNARY(exp, op_unary(OP_EXP, x))
UNARY(expm1, op_unary(OP_EXPM1, x))
UNARY(log, op_unary(OP_LOG, x))
UNARY(log1p, op_unary(OP_LOG1P, x))
UNARY(sin, op_unary(OP_SIN, x))
UNARY(cos, op_unary(OP_COS, x))
UNARY(tanh, op_unary(OP_TANH, x))
UNARY(erf, op_unary(OP_ERF, x))
UNARY(tan, op_unary(OP_TAN, x))
UNARY(sinh, op_unary(OP_SINH, x))
UNARY(cosh, op_unary(OP_COSH, x))
UNARY(asinh, op_unary(OP_ASINH, x))
UNARY(log2, op_unary(OP_LOG2, x))
UNARY(log10, op_unary(OP_LOG10, x))
UNARY(cbrt, op_unary(OP_CBRT, x))
UNARY(erfc, op_unary(OP_ERFC, x))
UNARY(gamma, op_unary(OP_GAMMA, x))
UNARY(lgamma, op_unary(OP_LGAMMA, x))
UNARY(digamma, op_unary(OP_DIGAMMA, x))
UNARY(logical_not, op_unary(OP_NOT, truth(x)))
UNARY(isnan, op_isnan(x))
UNARY(isinf, op_isinf(x))
UNARY(isfinite, op_isfinite(x))
UNARY(bitwise_invert, op_unary(OP_NOT, x))

BINARY(add, op_add(a, b))
BINARY(sub, op_sub(a, b))
BINARY(mul, op_mul(a, b))
BINARY(div, op_div(a, b))
BINARY(floor_divide, op_binary(OP_FLOOR_DIVIDE, a, b))
BINARY(remainder, op_binary(OP_REMAINDER, a, b))
BINARY(pow, op_binary(OP_POW, a, b))
BINARY(atan2, op_binary(OP_ATAN2, a, b))
BINARY(hypot, op_binary(OP_HYPOT, a, b))
BINARY(copysign, op_binary(OP_COPYSIGN, a, b))
BINARY(gcd, op_binary(OP_GCD, a, b))
BINARY(maximum, op_binary(OP_MAX, a, b))
BINARY(minimum, op_binary(OP_MIN, a, b))
BINARY(equal, op_binary(OP_EQUAL, a, b))
BINARY(not_equal, op_binary(OP_NOT_EQUAL, a, b))
BINARY(less, op_binary(OP_LESS, a, b))
BINARY(less_equal, op_binary(OP_LESS_EQUAL, a, b))
BINARY(greater, op_binary(OP_LESS, b, a))
BINARY(greater_equal, op_binary(OP_LESS_EQUAL, b, a))
BINARY(logical_and, op_binary(OP_AND, truth(a), truth(b)))
BINARY(logical_or, op_binary(OP_OR, truth(a), truth(b)))
BINARY(logical_xor, op_binary(OP_XOR, truth(a), truth(b)))
BINARY(bitwise_and, op_binary(OP_AND, a, b))
BINARY(bitwise_or, op_binary(OP_OR, a, b))
BINARY(bitwise_xor, op_binary(OP_XOR, a, b))
BINARY(bitwise_left_shift, op_binary(OP_SHIFT_LEFT, a, b))
BINARY(bitwise_right_shift, op_binary(OP_SHIFT_RIGHT, a, b))
