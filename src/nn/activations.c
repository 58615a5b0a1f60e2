/* Each activation has a rule that recomputes its slope from the input, so that the input is all
 * that has to be kept for the gradient. */
#include "nn/layers.h"

typedef enum { LEAKY_RELU, ELU, GELU, GELU_TANH, SILU, MISH, SOFTPLUS, LOGISTIC } Activation;

/* GELU by tanh is x * logistic(x * (LINEAR + CUBIC * x^2)). */
#define GELU_LINEAR (M_SQRT2 * M_2_SQRTPI)
#define GELU_CUBIC (GELU_LINEAR * 0.044715)
/* From here on its slope is exactly 0 or 1, even in f64. Much further out, the cube overflows. */
#define GELU_REACH 32
/* From here up the slope of mish is exactly 1. Much further, its own derivatives overflow. */
#define MISH_REACH 32

static Node *negative_part(Node *x) {
    return replaced(x, exceeds(x, 0), 0);
}

static Node *normal_distribution(Node *x) {
    return op_add(times(op_unary(OP_ERF, times(x, M_SQRT1_2)), 0.5), weak_float(0.5));
}

static Node *normal_density(Node *x) {
    return times(op_unary(OP_EXP, times(op_mul(x, x), -0.5)), M_2_SQRTPI * M_SQRT1_2 / 2);
}

static Node *gelu_polynomial(Node *x, double cubic) {
    return op_mul(x, op_add(times(op_mul(x, x), cubic), weak_float(GELU_LINEAR)));
}

static Node *value_of_activation(Activation kind, Node *x, Node *parameter) {
    switch (kind) {
    case LEAKY_RELU: return op_where(exceeds(x, 0), x, op_mul(x, parameter));
    case ELU: return op_where(exceeds(x, 0), x, op_mul(op_unary(OP_EXPM1, x), parameter));
    case GELU: return op_mul(x, normal_distribution(x));
    case GELU_TANH: return op_mul(x, op_logistic(gelu_polynomial(x, GELU_CUBIC)));
    case SILU: return op_mul(x, op_logistic(x));
    case MISH: return op_mul(x, op_unary(OP_TANH, op_softplus(x)));
    case SOFTPLUS:
        return op_add(op_binary(OP_MAX, x, weak_int(0)),
                      op_unary(OP_LOG1P, op_unary(OP_EXP, op_unary(OP_NEG, magnitude(x)))));
    default: return op_div(weak_int(1), op_add(op_unary(OP_EXP, op_unary(OP_NEG, x)), weak_int(1)));
    }
}

/* The slope of x * logistic(u), given x times the slope of u. One exponential gives both the gate
 * and its complement, which a subtraction would lose. */
static Node *gated_slope(Node *u, Node *stretch) {
    Node *is_shut = is_under(u, 0);
    Node *odds = op_unary(OP_EXP, op_where(is_shut, u, op_unary(OP_NEG, u)));
    Node *larger = op_div(weak_int(1), op_add(odds, weak_int(1)));
    Node *smaller = op_mul(odds, larger);
    return op_add(op_where(is_shut, smaller, larger), op_mul(stretch, op_mul(smaller, larger)));
}

static Node *slope_of_activation(Activation kind, Node *x, Node *parameter) {
    Node *gate = NULL;
    switch (kind) {
    case LEAKY_RELU: return op_where(exceeds(x, 0), weak_int(1), op_cast(parameter, x->dtype));
    case ELU:
        return replaced(op_mul(op_unary(OP_EXP, negative_part(x)), parameter), exceeds(x, 0), 1);
    case GELU: return op_add(normal_distribution(x), op_mul(x, normal_density(x)));
    case GELU_TANH:
        x = op_binary(OP_MIN, op_binary(OP_MAX, x, weak_int(-GELU_REACH)), weak_int(GELU_REACH));
        return gated_slope(gelu_polynomial(x, GELU_CUBIC), gelu_polynomial(x, 3 * GELU_CUBIC));
    case SILU: return gated_slope(x, x);
    case MISH:
        x = op_binary(OP_MIN, x, weak_int(MISH_REACH));
        gate = op_unary(OP_TANH, op_softplus(x));
        return op_add(gate, op_mul(op_mul(x, op_logistic(x)), one_minus(op_mul(gate, gate))));
    case SOFTPLUS: return op_logistic(x);
    default: gate = op_logistic(x); return op_mul(gate, one_minus(gate));
    }
}

enum { INPUT, KIND, PARAMETER, RESULT, COTANGENT };

static Node *through_activation(Node *const *given, size_t input) {
    Node *x = op_widen(given[input]);
    if (!x) return NULL;
    Node *slope = slope_of_activation((Activation)given[KIND]->scalar.integer, x, given[PARAMETER]);
    return op_cast(op_mul(op_widen(given[COTANGENT]), slope), given[INPUT]->dtype);
}

static Node *activate(Activation kind, Node *x, double parameter) {
    static const NodeRule rule = {through_activation, RESULT};
    x = op_to_float(x);
    if (!x) return NULL;
    if (dtype_is_complex(x->dtype)) return refuse_dtype(x->dtype);
    Node *inputs[] = {x, weak_int(kind), weak_float(parameter)};
    Node *value = value_of_activation(kind, op_widen(op_stop_gradient(x)), inputs[PARAMETER]);
    if (x->is_weak) return value;
    return with_node_rule(&rule, inputs, op_cast(value, x->dtype));
}

Node *op_logistic(Node *x) {
    return activate(LOGISTIC, x, 0);
}

Node *op_softplus(Node *x) {
    return activate(SOFTPLUS, x, 0);
}

plait_tensor plait_leaky_relu(plait_tensor x, double slope) {
    RETURN_TENSOR(activate(LEAKY_RELU, call_tensor(x), slope));
}

plait_tensor plait_elu(plait_tensor x, double alpha) {
    RETURN_TENSOR(activate(ELU, call_tensor(x), alpha));
}

#define ACTIVATION(name, kind)                                                                     \
    plait_tensor plait_##name(plait_tensor x) {                                                    \
        RETURN_TENSOR(activate(kind, call_tensor(x), 0));                                          \
    }

ACTIVATION(gelu, GELU)
ACTIVATION(gelu_tanh, GELU_TANH)
ACTIVATION(silu, SILU)
ACTIVATION(mish, MISH)
ACTIVATION(softplus, SOFTPLUS)
