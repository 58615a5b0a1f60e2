/* Products, quotients and square roots of complex numbers. */
#include "ops/pair.h"

static Node *larger_magnitude(Node *a, Node *b) {
    return op_binary(OP_MAX, magnitude(a), magnitude(b));
}

Node *rescaling_choose(Rescaling rescaling, double if_huge, double if_tiny, double otherwise) {
    if (!rescaling.factor) return NULL;
    Node *usual = op_cast(weak_float(otherwise), rescaling.factor->dtype);
    return replaced(replaced(usual, rescaling.is_tiny, if_tiny), rescaling.is_huge, if_huge);
}

Rescaling pair_rescaling(Pair z) {
    Node *size = larger_magnitude(z.real, z.imaginary);
    double limit = size && size->dtype == PLAIT_F64 ? 0x1p960 : 0x1p100;
    Rescaling rescaling = {exceeds(size, limit), is_under(size, 1 / limit), size};
    rescaling.factor = rescaling_choose(rescaling, HUGE_FACTOR, TINY_FACTOR, 1);
    return rescaling;
}

Pair pair_multiply(Pair a, Pair b) {
    return (Pair){op_sub(op_mul(a.real, b.real), op_mul(a.imaginary, b.imaginary)),
                  op_add(op_mul(a.real, b.imaginary), op_mul(a.imaginary, b.real))};
}

/* -i z where `condition` holds. */
static Pair turned_where(Node *condition, Pair z) {
    return pair_where(condition, (Pair){z.imaginary, op_unary(OP_NEG, z.real)}, z);
}

/* Smith's method, after turning both operands so that the divisor's real part is the larger. */
Pair pair_divide(Pair a, Pair b) {
    Node *is_steep = op_binary(OP_LESS, magnitude(b.real), magnitude(b.imaginary));
    a = turned_where(is_steep, a);
    b = turned_where(is_steep, b);
    Node *factor = pair_rescaling((Pair){larger_magnitude(a.real, a.imaginary), b.real}).factor;
    b.imaginary = replaced(b.imaginary, op_isinf(b.imaginary), 0);
    Node *ratio = op_div(b.imaginary, non_zero(b.real));
    a = each_part(OP_MUL, a, factor);
    b = each_part(OP_MUL, b, factor);
    Pair top = {op_add(a.real, op_mul(a.imaginary, ratio)),
                op_sub(a.imaginary, op_mul(a.real, ratio))};
    return each_part(OP_DIV, top, op_add(b.real, op_mul(b.imaginary, ratio)));
}

Pair pair_sign(Pair z) {
    z = each_part(OP_MUL, z, pair_rescaling(z).factor);
    Node *size = modulus(z);
    Pair zero = {weak_int(0), weak_int(0)};
    return pair_where(equals(size, 0), zero, each_part(OP_DIV, z, non_zero(size)));
}

/* Twice the larger part of the square root. */
static Node *twice_root(Pair z) {
    return op_unary(OP_SQRT, times(op_add(folded(z.real), modulus(z)), 2));
}

/* `other` is the smaller part, with the sign of z's imaginary part. */
static Pair place_root(Pair z, Node *root, Node *other) {
    Pair left = {times_sign(other, z.imaginary), times_sign(root, z.imaginary)};
    return pair_where(op_signbit(z.real), left, (Pair){root, other});
}

Pair pair_moderate_sqrt(Pair z) {
    Node *twice = twice_root(z);
    return place_root(z, times(twice, 0.5), op_div(z.imaginary, non_zero(twice)));
}

Pair pair_sqrt(Pair z) {
    Rescaling rescaling = pair_rescaling(z);
    Node *twice =
        op_mul(twice_root(each_part(OP_MUL, z, rescaling.factor)),
               rescaling_choose(rescaling, 1 / sqrt(HUGE_FACTOR), 1 / sqrt(TINY_FACTOR), 1));
    Node *is_infinite = op_isinf(z.imaginary);
    Node *other = op_div(z.imaginary, replaced(twice, either(is_infinite, equals(twice, 0)), 1));
    return place_root(z, replaced(times(twice, 0.5), is_infinite, INFINITY), other);
}
