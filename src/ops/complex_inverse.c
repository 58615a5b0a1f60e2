/* The inverse circular and hyperbolic functions of complex numbers. */
#include "ops/pair.h"

/* Gives the imaginary part of asin(z), and a number c such that the real part is atan2(z.real, c).
 * These are Kahan's formulas, from "Branch Cuts for Complex Elementary Functions", in which nothing
 * cancels. Far out, where they would overflow, asin(z) is about i log(-2 i z). */
static Node *inverse_sine(Pair z, Node **adjacent) {
    Node *height = folded(z.imaginary);
    Node *is_far = either(exceeds(magnitude(z.real), 0x1p40), exceeds(height, 0x1p40));
    Node *x = replaced(z.real, is_far, 0);
    Node *y = replaced(z.imaginary, is_far, 0);
    Pair a = pair_moderate_sqrt((Pair){op_sub(weak_int(1), x), op_unary(OP_NEG, y)});
    Pair b = pair_moderate_sqrt((Pair){op_add(weak_int(1), x), y});
    Node *near = op_sub(op_mul(a.real, b.real), op_mul(a.imaginary, b.imaginary));
    *adjacent = op_where(is_far, height, on_axis(near, x, weak_int(1)));

    near = op_unary(OP_ASINH, op_sub(op_mul(a.real, b.imaginary), op_mul(a.imaginary, b.real)));
    Node *half = op_where(is_far, modulus(each_part(OP_MUL, z, weak_float(0.5))), weak_int(1));
    Node *far = op_add(op_unary(OP_LOG, half), weak_float(2 * M_LN2));
    return op_where(is_far, times_sign(far, z.imaginary), near);
}

Pair pair_asin(Pair z) {
    Node *adjacent = NULL;
    Node *imaginary = inverse_sine(z, &adjacent);
    return (Pair){op_binary(OP_ATAN2, z.real, adjacent), imaginary};
}

Pair pair_acos(Pair z) {
    Node *adjacent = NULL;
    Node *imaginary = inverse_sine(z, &adjacent);
    return (Pair){op_binary(OP_ATAN2, adjacent, z.real), op_unary(OP_NEG, imaginary)};
}

Pair pair_asinh(Pair z) {
    return swapped(pair_asin(swapped(z)));
}

Pair pair_acosh(Pair z) {
    Node *adjacent = NULL;
    Node *size = inverse_sine(z, &adjacent);
    return (Pair){times_sign(size, z.imaginary),
                  times_sign(op_binary(OP_ATAN2, adjacent, z.real), z.imaginary)};
}

/* log(|1 + z| / |1 - z|) / 2, for x >= 0. The two distances differ by 4 x over their sum. */
static Node *real_part_of_atanh(Node *x, Node *y) {
    Node *near = modulus((Pair){op_sub(weak_int(1), x), y});
    Node *far = modulus((Pair){op_add(weak_int(1), x), y});
    Node *gap = op_div(x, op_add(times(near, 0.25), times(far, 0.25)));
    Node *is_tiny = is_under(near, 0x1p-60);
    Node *usual = op_unary(OP_LOG1P, op_div(gap, replaced(near, is_tiny, 1)));
    Node *by_pole = op_sub(weak_float(M_LN2), op_unary(OP_LOG, near));
    return times(op_where(is_tiny, by_pole, usual), 0.5);
}

Pair pair_atanh(Pair z) {
    Node *x = z.real;
    Node *y = z.imaginary;
    Node *real = on_axis(real_part_of_atanh(folded(x), y), x, weak_int(0));
    Node *is_high = op_isinf(y);
    real = replaced(real, either(op_isinf(x), is_high), 0);
    Node *inside = op_sub(op_mul(op_sub(weak_int(1), x), op_add(weak_int(1), x)), op_mul(y, y));
    Node *angle = op_binary(OP_ATAN2, y, times(inside, 0.5));
    angle = op_where(is_high, op_binary(OP_COPYSIGN, weak_float(M_PI), y), angle);
    return (Pair){times_sign(real, x), times(angle, 0.5)};
}

Pair pair_atan(Pair z) {
    return swapped(pair_atanh(swapped(z)));
}
