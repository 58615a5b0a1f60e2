/* The complex exponential and logarithm, and the hyperbolic and circular functions. */
#include "ops/pair.h"

/* Whether exp(x) is about to overflow. It is then taken as the square of exp(x / 2), with the sine
 * or cosine multiplied in between. */
static Node *nears_overflow(Node *x) {
    return x ? exceeds(x, x->dtype == PLAIT_F64 ? 709 : 88) : NULL;
}

static Node *halved_where(Node *condition, Node *x) {
    return op_where(condition, times(x, 0.5), x);
}

static Node *is_not_finite(Node *x) {
    return op_unary(OP_NOT, op_isfinite(x));
}

/* The cosine and sine of the imaginary part. An infinite result with no direction keeps an infinite
 * real part. */
static Pair direction(Pair z) {
    Node *is_lost = both(op_isinf(z.real), is_not_finite(z.imaginary));
    return (Pair){replaced(op_unary(OP_COS, z.imaginary), is_lost, 1),
                  op_unary(OP_SIN, z.imaginary)};
}

Pair pair_exp(Pair z) {
    Node *is_large = nears_overflow(z.real);
    Node *size = op_unary(OP_EXP, halved_where(is_large, z.real));
    Pair unit = direction(z);
    unit.imaginary =
        replaced(unit.imaginary, both(equals(z.real, -INFINITY), op_isnan(unit.imaginary)), 0);
    Pair result =
        each_part(OP_MUL, each_part(OP_MUL, unit, size), op_where(is_large, size, weak_int(1)));
    return (Pair){result.real, on_axis(result.imaginary, z.imaginary, z.imaginary)};
}

/* Near 0, exp(x) cos(y) - 1 is expm1(x) cos(y) - 2 sin(y / 2)^2. */
Pair pair_expm1(Pair z) {
    Pair whole = pair_exp(z);
    Node *is_far = exceeds(magnitude(z.real), 1);
    Node *sine = op_unary(OP_SIN, times(z.imaginary, 0.5));
    Node *dip = op_sub(weak_int(0), times(op_mul(sine, sine), 2));
    Node *rise = op_unary(OP_EXPM1, replaced(z.real, is_far, 0));
    Node *near = op_add(op_mul(rise, op_unary(OP_COS, z.imaginary)), dip);
    return (Pair){op_where(is_far, op_sub(whole.real, weak_int(1)), near), whole.imaginary};
}

/* log(z), given also z.real - 1. Near the unit circle, |z|^2 - 1 keeps the digits that |z| loses.
 */
static Pair logarithm(Pair z, Node *real_minus_one) {
    Rescaling rescaling = pair_rescaling(z);
    Node *size = modulus(each_part(OP_MUL, z, rescaling.factor));
    Node *far = op_sub(op_unary(OP_LOG, size),
                       rescaling_choose(rescaling, log(HUGE_FACTOR), log(TINY_FACTOR), 0));
    Node *is_near = both(exceeds(size, 0.7), is_under(size, 2));
    Node *excess = op_add(op_mul(real_minus_one, op_add(z.real, weak_int(1))),
                          op_mul(z.imaginary, z.imaginary));
    Node *near = times(op_unary(OP_LOG1P, op_where(is_near, excess, weak_int(0))), 0.5);
    return (Pair){op_where(is_near, near, far), op_binary(OP_ATAN2, z.imaginary, z.real)};
}

Pair pair_log(Pair z) {
    return logarithm(z, op_sub(z.real, weak_int(1)));
}

Pair pair_log1p(Pair z) {
    return logarithm((Pair){op_add(z.real, weak_int(1)), z.imaginary}, z.real);
}

Pair pair_log2(Pair z) {
    return each_part(OP_MUL, pair_log(z), weak_float(M_LOG2E));
}

Pair pair_log10(Pair z) {
    return each_part(OP_MUL, pair_log(z), weak_float(M_LOG10E));
}

/* sinh(x) cos(y) + i cosh(x) sin(y), or the same with sinh and cosh exchanged. */
static Pair hyperbolic(Pair z, bool is_sine) {
    Node *is_large = nears_overflow(magnitude(z.real));
    Node *x = halved_where(is_large, z.real);
    Node *sine = op_unary(OP_SINH, x);
    Node *cosine = op_unary(OP_COSH, x);
    Pair unit = direction(z);
    Pair result = {op_mul(is_sine ? sine : cosine, unit.real),
                   op_mul(is_sine ? cosine : sine, unit.imaginary)};
    return each_part(OP_MUL, result, op_where(is_large, times(cosine, 2), weak_int(1)));
}

Pair pair_sinh(Pair z) {
    Pair result = hyperbolic(z, true);
    return (Pair){on_axis(result.real, z.real, z.real),
                  on_axis(result.imaginary, z.imaginary, z.imaginary)};
}

Pair pair_cosh(Pair z) {
    Pair result = hyperbolic(z, false);
    Node *imaginary = on_axis(result.imaginary, z.imaginary, times_sign(z.imaginary, z.real));
    return (Pair){result.real, on_axis(imaginary, z.real, z.real)};
}

/* (tanh x + i sin y cos y sech^2 x) / (tanh^2 x + cos^2 y sech^2 x), in which nothing overflows. */
Pair pair_tanh(Pair z) {
    Node *y =
        op_where(op_isinf(z.real), op_binary(OP_COPYSIGN, weak_int(0), z.imaginary), z.imaginary);
    Node *tangent = op_unary(OP_TANH, z.real);
    Node *decay = op_unary(OP_EXP, op_binary(OP_COPYSIGN, z.real, weak_int(-1)));
    Node *secant = op_div(times(decay, 2), op_add(op_mul(decay, decay), weak_int(1)));
    Node *across = op_mul(op_unary(OP_COS, y), secant);
    Pair top = {tangent, op_mul(op_mul(op_unary(OP_SIN, y), secant), across)};
    Pair result = each_part(OP_DIV, top, op_add(op_mul(tangent, tangent), op_mul(across, across)));
    return (Pair){on_axis(result.real, z.real, z.real), on_axis(result.imaginary, y, y)};
}

Pair pair_sin(Pair z) {
    return swapped(pair_sinh(swapped(z)));
}

Pair pair_cos(Pair z) {
    return pair_cosh((Pair){op_unary(OP_NEG, z.imaginary), z.real});
}

Pair pair_tan(Pair z) {
    return swapped(pair_tanh(swapped(z)));
}
