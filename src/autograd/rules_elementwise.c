#include "autograd/rules_elementwise.h"

#include "ops/maths.h"

#include <math.h>

static Node *only_where(Node *condition, Node *x) {
    return op_where(condition, x, weak_int(0));
}

static Node *except_where(Node *condition, Node *x) {
    return op_where(condition, weak_int(0), x);
}

static Node *gaussian(Node *x, double height) {
    return op_mul(op_unary(OP_EXP, op_neg(op_mul(x, x))), weak_float(height));
}

/* Left of 0 it is reflected, with the sine's argument reduced exactly. */
static Node *trigamma(Node *x) {
    Node *is_left = op_binary(OP_LESS, x, weak_int(0));
    Node *series = op_binary(OP_ZETA, weak_int(2), op_where(is_left, op_sub(weak_int(1), x), x));
    Node *turns = op_where(is_left, op_sub(x, op_unary(OP_ROUND, x)), weak_float(0.5));
    Node *pole = op_div(weak_float(M_PI), op_unary(OP_SIN, op_mul(turns, weak_float(M_PI))));
    return op_where(is_left, op_sub(op_mul(pole, pole), series), series);
}

/* In each rule, y is the node, x (or a and b) its sources, and g the cotangent of y. */
static Node *through_unary(Node *y, Node *x, Node *g) {
    switch ((ScalarOp)y->op) {
    case OP_CAST: return op_cast(g, x->dtype);
    case OP_NEG: return op_neg(g);
    case OP_ABS: return op_mul(g, op_sign(x));
    case OP_SQRT: return op_div(g, op_add(y, y));
    case OP_EXP: return op_mul(g, y);
    case OP_EXPM1: return op_mul(g, op_unary(OP_EXP, x));
    case OP_LOG: return op_div(g, x);
    case OP_LOG1P: return op_div(g, op_add(x, weak_int(1)));
    case OP_SIN: return op_mul(g, op_unary(OP_COS, x));
    case OP_COS: return op_neg(op_mul(g, op_unary(OP_SIN, x)));
    case OP_TANH: return op_mul(g, op_sub(weak_int(1), op_mul(y, y)));
    case OP_LOG2: return op_div(op_mul(g, weak_float(M_LOG2E)), x);
    case OP_LOG10: return op_div(op_mul(g, weak_float(M_LOG10E)), x);
    case OP_TAN: return op_mul(g, op_add(op_mul(y, y), weak_int(1)));
    case OP_SINH: return op_mul(g, op_unary(OP_COSH, x));
    case OP_COSH: return op_mul(g, op_unary(OP_SINH, x));
    case OP_ASINH: return op_div(g, op_binary(OP_HYPOT, x, weak_int(1)));
    case OP_CBRT: return op_div(g, op_mul(op_mul(y, y), weak_int(3)));
    case OP_ERF: return op_mul(g, gaussian(x, M_2_SQRTPI));
    case OP_ERFC: return op_mul(g, gaussian(x, -M_2_SQRTPI));
    case OP_GAMMA: return op_mul(g, op_mul(y, op_unary(OP_DIGAMMA, x)));
    case OP_LGAMMA: return op_mul(g, op_unary(OP_DIGAMMA, x));
    default: return op_mul(g, op_cast(trigamma(op_widen(x)), x->dtype));
    }
}

/* The masks keep 0 * infinity out of x^0 and 0^x. They come first, so that they also hold for
 * gradients of gradients. */
static Node *through_power(Node *y, int index, Node *g) {
    Node *a = y->sources[0];
    Node *b = y->sources[1];
    if (index == 0) {
        Node *is_flat =
            op_binary(OP_AND, equals(b, 0), node_device(b) ? equals(a, 0) : equals(b, 0));
        Node *exponent = except_where(is_flat, op_sub(b, weak_int(1)));
        return op_mul(g, op_mul(b, op_binary(OP_POW, a, exponent)));
    }
    return op_mul(g, op_mul(y, op_unary(OP_LOG, op_where(equals(a, 0), weak_int(1), a))));
}

/* A tie shares the gradient equally. */
static Node *through_extreme(Node *y, int index, Node *g) {
    Node *own = y->sources[index];
    Node *other = y->sources[1 - index];
    Node *loses = y->op == OP_MAX ? op_binary(OP_LESS, own, other) : op_binary(OP_LESS, other, own);
    return except_where(loses,
                        op_where(op_binary(OP_EQUAL, own, other), op_mul(g, weak_float(0.5)), g));
}

static Node *one_where(Node *condition, Node *x) {
    return op_where(condition, weak_int(1), x);
}

/* side / length, taken as 0 at the origin, and as its limit for an infinite side. */
static Node *direction(Node *side, Node *length) {
    Node *is_infinite = op_binary(OP_EQUAL, op_unary(OP_ABS, side), weak_float(INFINITY));
    return op_div(op_where(is_infinite, op_sign(side), side),
                  one_where(op_binary(OP_OR, is_infinite, equals(length, 0)), length));
}

/* Dividing twice by the length overflows only where the result does. */
static Node *through_angle(Node *a, Node *b, int index, Node *g) {
    Node *length = op_binary(OP_HYPOT, a, b);
    Node *across = direction(index == 0 ? b : op_neg(a), length);
    return op_mul(g, op_div(across, one_where(equals(length, 0), length)));
}

static Node *through_zeta(Node *a, Node *b, int index, Node *g) {
    if (index == 0)
        return REFUSE(PLAIT_ERROR_UNSUPPORTED, "zeta has no gradient with respect to its order");
    return op_mul(g, op_mul(op_neg(a), op_binary(OP_ZETA, op_add(a, weak_int(1)), b)));
}

static Node *unit_with_sign_of(Node *x) {
    return op_binary(OP_COPYSIGN, weak_int(1), x);
}

Node *through_apply(Node *y, int index, Node *g) {
    Node *a = y->sources[0];
    Node *b = y->sources[1];
    switch ((ScalarOp)y->op) {
    case OP_ADD: return g;
    case OP_SUB: return index == 0 ? g : op_neg(g);
    case OP_MUL: return op_mul(g, index == 0 ? b : a);
    case OP_DIV: return index == 0 ? op_div(g, b) : op_neg(op_mul(op_div(g, b), y));
    case OP_COPYSIGN: return op_mul(g, op_mul(unit_with_sign_of(a), unit_with_sign_of(b)));
    case OP_HYPOT: return op_mul(g, direction(y->sources[index], y));
    case OP_ATAN2: return through_angle(a, b, index, g);
    case OP_ZETA: return through_zeta(a, b, index, g);
    case OP_REMAINDER: return index == 0 ? g : op_neg(op_mul(g, op_binary(OP_FLOOR_DIVIDE, a, b)));
    case OP_POW: return through_power(y, index, g);
    case OP_MAX:
    case OP_MIN: return through_extreme(y, index, g);
    case OP_WHERE: return index == 1 ? only_where(a, g) : except_where(a, g);
    default: return through_unary(y, a, g);
    }
}

bool is_step_function(ScalarOp op, int index) {
    return (op >= OP_FLOOR && op <= OP_ROUND) || op == OP_FLOOR_DIVIDE ||
           (op == OP_COPYSIGN && index == 1);
}
