#include "ops/product.h"

#include "ops/exponent.h"
#include "ops/maths.h"
#include "ops/rule.h"

#include <math.h>

/* unit * 2^(whole + fraction). The parts of a product come from one product of units and two sums,
 * none of which can overflow. The fraction of 0 is -inf, and that of an infinity is inf. */
typedef struct {
    Node *unit, *whole, *fraction;
} Logarithm;

static Node *clamped(Node *x, int limit) {
    return op_binary(OP_MIN, op_binary(OP_MAX, x, weak_int(-limit)), weak_int(limit));
}

/* x * 2^exponent, in two steps, since that power need not be a float. */
static Node *scaled(Node *x, Node *exponent, plait_dtype real) {
    exponent = clamped(exponent, 2 * (highest_exponent(real) - 1));
    Node *half = op_binary(OP_SHIFT_RIGHT, exponent, weak_int(1));
    return op_mul(op_mul(x, op_power_of_two(half, real)),
                  op_power_of_two(op_sub(exponent, half), real));
}

/* The whole part is the nearest one, so that the fraction of a factor near 1 stays accurate. */
static Logarithm logarithm_of(Node *x, plait_dtype real, plait_dtype whole_dtype) {
    Node *nearest = op_exponent_of(magnitude(times(magnitude(x), M_SQRT2)));
    Node *whole = clamped(nearest, highest_exponent(real) - 1);
    Node *rest = magnitude(op_mul(x, op_power_of_two(op_neg(whole), real)));
    Node *unit = dtype_is_complex(x->dtype) ? op_sign(x) : op_binary(OP_COPYSIGN, weak_int(1), x);
    return (Logarithm){unit, op_cast(whole, whole_dtype), op_unary(OP_LOG2, rest)};
}

/* `plain` is exact wherever it can be, so it stands unless its logarithm shows it to be wrong by
 * more than rounding. They are compared near 1, where neither can overflow. */
static Node *checked(Node *plain, Logarithm product, plait_dtype real, int64_t factors) {
    if (!product.whole) return NULL;
    Node *carry =
        op_where(op_isfinite(product.fraction), op_unary(OP_ROUND, product.fraction), weak_int(0));
    Node *whole = op_add(product.whole, op_cast(carry, product.whole->dtype));
    Node *size = op_unary(OP_EXP, times(op_sub(product.fraction, carry), M_LN2));
    Node *rest = op_mul(product.unit, size);
    Node *gap = magnitude(op_sub(scaled(plain, op_neg(whole), real), rest));
    const double rounding = fmin(ldexp(8 + 4 * (double)factors, 1 - dtype_precision(real)), 0.25);
    return op_where(either(is_under(gap, rounding), op_isnan(rest)), plain,
                    scaled(rest, whole, real));
}

Node *gathered_product(const Gathering *gathering, Node *x) {
    if (!x || !dtype_is_inexact(x->dtype) || x->count == 0 || gathering->most_factors < 3)
        return gathering->combine(gathering, OP_MUL, x);
    Node *wide = op_widen(x);
    Node *plain = gathering->combine(gathering, OP_MUL, wide);
    Node *factors = op_stop_gradient(wide);
    if (!plain || !factors) return NULL;
    const plait_dtype real = dtype_part(factors->dtype);
    const bool fits_i32 = gathering->most_factors < INT32_MAX / (2 * (highest_exponent(real) + 1));
    const Logarithm each = logarithm_of(factors, real, fits_i32 ? PLAIT_I32 : PLAIT_I64);
    const Logarithm product = {gathering->combine(gathering, OP_MUL, each.unit),
                               gathering->combine(gathering, OP_ADD, each.whole),
                               gathering->combine(gathering, OP_ADD, each.fraction)};
    Node *value = checked(op_stop_gradient(plain), product, real, gathering->most_factors);
    return op_cast(with_gradient_of(plain, value), x->dtype);
}

static Node *combine_all(const Gathering *gathering, ScalarOp op, Node *x) {
    return op_reduce(op, x, gathering->axes);
}

Node *op_product(Node *x, uint32_t axes) {
    return x ? gathered_product(&(Gathering){combine_all, reduced_count(x, axes), axes, NULL}, x)
             : NULL;
}

/* From the same for the axis's halves combined. Taking an element back out of the total would go
 * wrong at a zero or an infinity. */
static Node *others_along(ScalarOp op, Node *x, int axis) {
    if (!x) return NULL;
    if (x->dims[axis] <= 1)
        return op_full(node_device(x), x->dtype, node_shape(x), weak_int(op == OP_MUL));
    const int64_t half = x->dims[axis] / 2;
    Node *first = op_part_along(x, axis, 0, half);
    Node *second = op_part_along(x, axis, half, 2 * half);
    Node *odd_one = op_part_along(x, axis, 2 * half, PLAIT_OPEN);
    Node *pairs = op_concat((Node *[]){op_binary(op, first, second), odd_one}, 2, axis);
    Node *others = others_along(op, pairs, axis);
    Node *of_pairs = op_part_along(others, axis, 0, half);
    return op_concat((Node *[]){op_binary(op, of_pairs, second), op_binary(op, of_pairs, first),
                                op_part_along(others, axis, half, PLAIT_OPEN)},
                     3, axis);
}

static Node *combine_others(const Gathering *gathering, ScalarOp op, Node *x) {
    if (x && op == OP_ADD && !dtype_is_inexact(x->dtype))
        return op_sub(op_reduce(op, x, gathering->axes), x);
    Node *others = weak_int(op == OP_MUL);
    for (int axis = 0; axis < PLAIT_MAX_RANK; axis++) {
        if (!mask_has(gathering->axes, axis)) continue;
        others = op_binary(op, others, others_along(op, x, axis));
        x = op_reduce(op, x, 1U << axis);
    }
    return others;
}

Node *op_product_of_others(Node *x, uint32_t axes) {
    if (!x) return NULL;
    return gathered_product(&(Gathering){combine_others, reduced_count(x, axes) - 1, axes, NULL},
                            x);
}
