/* Real functions that are composed from several ScalarOps. Each formula is chosen so that its
 * gradient, too, is right at the ends of the domain. */
#include "ops/pair.h"

static Node *root_of(Node *x) {
    return op_unary(OP_SQRT, x);
}

static Node *one_plus(Node *x) {
    return op_add(weak_int(1), x);
}

static Node *real_asin(Node *x) {
    return op_binary(OP_ATAN2, x, op_mul(root_of(one_minus(x)), root_of(one_plus(x))));
}

static Node *real_acos(Node *x) {
    return times(op_binary(OP_ATAN2, root_of(one_minus(x)), root_of(one_plus(x))), 2);
}

static Node *real_atan(Node *x) {
    return op_binary(OP_ATAN2, x, weak_int(1));
}

static Node *real_acosh(Node *x) {
    return times(op_unary(OP_ASINH, root_of(times(op_sub(x, weak_int(1)), 0.5))), 2);
}

static Node *real_atanh(Node *x) {
    return times(op_sub(op_unary(OP_LOG1P, x), op_unary(OP_LOG1P, op_unary(OP_NEG, x))), 0.5);
}

/* exp(-|x|) cannot overflow, so neither the value nor its gradient becomes NaN. */
static Node *real_sigmoid(Node *x) {
    Node *is_negative = is_under(x, 0);
    Node *small = op_unary(OP_EXP, op_where(is_negative, x, op_unary(OP_NEG, x)));
    return op_div(op_where(is_negative, small, weak_int(1)), one_plus(small));
}

static Node *narrowed(Node *result, plait_dtype dtype) {
    return result && !result->is_weak ? op_cast(result, dtype) : result;
}

/* An f16 or bf16 is computed as f32, and rounded once. */
static Node *compose(Node *(*of_real)(Node *), Pair (*of_complex)(Pair), Node *x) {
    x = op_to_float(x);
    if (!x) return NULL;
    if (!dtype_is_complex(x->dtype)) return narrowed(of_real(op_widen(x)), x->dtype);
    return of_complex ? pair_apply(of_complex, x) : refuse_dtype(x->dtype);
}

/* Converts both to their common dtype, and gives it; or PLAIT_NO_DTYPE, with an error. */
static plait_dtype unify(Node **a, Node **b) {
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (!*a || !*b || common_dtype((Node *[]){*a, *b}, 2, &dtype) != PLAIT_OK)
        return PLAIT_NO_DTYPE;
    convert_pair(a, b, dtype);
    return *a && *b ? dtype : PLAIT_NO_DTYPE;
}

/* Either order of equal operands is a smooth formula, so gradients of gradients hold at a tie. */
static Node *logaddexp(Node *a, Node *b) {
    if (a && b && !dtype_is_inexact(a->dtype) && !dtype_is_inexact(b->dtype)) a = op_to_float(a);
    plait_dtype dtype = unify(&a, &b);
    if (!dtype) return NULL;
    a = op_widen(a);
    b = op_widen(b);
    Node *is_rising = op_binary(OP_LESS, a, b);
    Node *large = op_where(is_rising, b, a);
    Node *small = op_where(is_rising, a, b);
    Node *gap = replaced(op_sub(small, large), both(op_binary(OP_EQUAL, a, b), op_isinf(a)), 0);
    /* What the gap lost to rounding would otherwise be the exponential's relative error. */
    Node *lost = op_stop_gradient(op_sub(op_sub(small, gap), large));
    Node *correction = one_plus(op_where(is_under(magnitude(lost), 1), lost, weak_int(0)));
    Node *ratio = op_mul(op_unary(OP_EXP, gap), correction);
    return narrowed(op_add(large, op_unary(OP_LOG1P, ratio)), dtype);
}

/* |a - b| as a float. That of integers is exact before it is rounded. */
static Node *distance(Node *a, Node *b, plait_dtype dtype) {
    if (dtype_is_inexact(dtype)) return magnitude(op_sub(op_widen(a), op_widen(b)));
    if (dtype == PLAIT_BOOL) return op_to_float(op_binary(OP_XOR, a, b));
    Node *gap = op_sub(op_binary(OP_MAX, a, b), op_binary(OP_MIN, a, b));
    if (dtype_is_signed(dtype)) gap = op_cast(gap, (plait_dtype)(dtype - PLAIT_I8 + PLAIT_U8));
    return op_to_float(gap);
}

static Node *is_close(Node *a, Node *b, double relative, double absolute, bool equal_nan) {
    plait_dtype dtype = unify(&a, &b);
    if (!dtype) return NULL;
    Node *tolerance = op_add(times(magnitude(op_widen(b)), relative), weak_float(absolute));
    Node *is_near = op_binary(OP_LESS_EQUAL, distance(a, b, dtype), tolerance);
    Node *result = either(both(is_near, op_isfinite(b)), op_binary(OP_EQUAL, a, b));
    return equal_nan ? either(result, both(op_isnan(a), op_isnan(b))) : result;
}

static Node *least_common_multiple(Node *a, Node *b) {
    if (!unify(&a, &b)) return NULL;
    Node *divisor = op_binary(OP_GCD, a, b);
    return divisor ? op_mul(op_binary(OP_FLOOR_DIVIDE, magnitude(a), divisor), magnitude(b)) : NULL;
}

plait_tensor plait_asin(plait_tensor x) {
    RETURN_TENSOR(compose(real_asin, pair_asin, call_tensor(x)));
}

plait_tensor plait_acos(plait_tensor x) {
    RETURN_TENSOR(compose(real_acos, pair_acos, call_tensor(x)));
}

plait_tensor plait_atan(plait_tensor x) {
    RETURN_TENSOR(compose(real_atan, pair_atan, call_tensor(x)));
}

plait_tensor plait_acosh(plait_tensor x) {
    RETURN_TENSOR(compose(real_acosh, pair_acosh, call_tensor(x)));
}

plait_tensor plait_atanh(plait_tensor x) {
    RETURN_TENSOR(compose(real_atanh, pair_atanh, call_tensor(x)));
}

plait_tensor plait_sigmoid(plait_tensor x) {
    RETURN_TENSOR(compose(real_sigmoid, NULL, call_tensor(x)));
}

plait_tensor plait_logaddexp(plait_tensor a, plait_tensor b) {
    RETURN_TENSOR(logaddexp(call_tensor(a), call_tensor(b)));
}

plait_tensor plait_isclose(plait_tensor a, plait_tensor b, double relative, double absolute,
                           bool equal_nan) {
    RETURN_TENSOR(is_close(call_tensor(a), call_tensor(b), relative, absolute, equal_nan));
}

plait_tensor plait_lcm(plait_tensor a, plait_tensor b) {
    RETURN_TENSOR(least_common_multiple(call_tensor(a), call_tensor(b)));
}
