/* Complex numbers, composed from operations on their two parts.
 *
 * A complex tensor is stored as interleaved pairs. The scheduler follows each part separately, so
 * kernels and back ends only ever see reals, and gradients follow from the composition. */
#include "ops/ops.h"

#include <math.h>

typedef struct {
    Node *real;
    Node *imaginary;
} Pair;

Node *op_part(Node *z, Part part) {
    if (!z) return NULL;
    if (!dtype_is_complex(z->dtype)) {
        if (part == PART_REAL) return z;
        if (node_device(z)) return op_zeros_like(z);
        Node *zero = host_scalar(z->dtype, (Scalar){0});
        if (zero) zero->is_weak = z->is_weak;
        return zero;
    }
    if (z->kind == NODE_COMPLEX && !z->is_evaluated) return z->sources[part];
    plait_shape shape = node_shape(z);
    Node *node = node_create(
        &(NodeSpec){NODE_PART, part, dtype_part(z->dtype), node_device(z), &shape, {z}, 0, false});
    if (node) node->is_weak = z->is_weak;
    return compute_on_host(node);
}

Node *op_complex(Node *real, Node *imaginary) {
    Node *parts[] = {real, imaginary};
    plait_dtype dtype = PLAIT_NO_DTYPE;
    plait_shape shape;
    NodeSpec spec = {.kind = NODE_COMPLEX, .shape = &shape};
    if (!real || !imaginary || common_dtype(parts, 2, &dtype) != PLAIT_OK ||
        common_device(parts, 2, &spec.device) != PLAIT_OK ||
        common_shape(parts, 2, &shape) != PLAIT_OK) {
        return NULL;
    }
    if (dtype_is_complex(dtype))
        return REFUSE(PLAIT_ERROR_DTYPE, "the parts of a complex number must be real");
    bool is_weak = real->is_weak && imaginary->is_weak;
    spec.dtype = dtype_promote(is_weak ? PLAIT_F64 : dtype, PLAIT_COMPLEX64);
    for (int i = 0; i < 2; i++) {
        spec.sources[i] = op_cast(parts[i], dtype_part(spec.dtype));
        if (spec.device)
            spec.sources[i] = op_full(spec.device, dtype_part(spec.dtype), shape, spec.sources[i]);
        if (!spec.sources[i]) return NULL;
    }
    Node *node = node_create(&spec);
    if (node) node->is_weak = is_weak;
    return compute_on_host(node);
}

static Pair split(Node *z) {
    return (Pair){op_part(z, PART_REAL), op_part(z, PART_IMAGINARY)};
}

Node *complex_cast(Node *x, plait_dtype dtype) {
    if (dtype == PLAIT_BOOL) return op_cast(op_binary(OP_NOT_EQUAL, x, weak_int(0)), dtype);
    if (!dtype_is_complex(dtype)) {
        return REFUSE(PLAIT_ERROR_DTYPE, "%s does not convert to %s: take plait_real or plait_abs",
                      plait_dtype_name(x->dtype), plait_dtype_name(dtype));
    }
    Pair z = split(x);
    return op_complex(op_cast(z.real, dtype_part(dtype)), op_cast(z.imaginary, dtype_part(dtype)));
}

static Node *number(double value) {
    return weak_float(value);
}

static Node *magnitude(Node *x) {
    return op_unary(OP_ABS, x);
}

static Node *equals(Node *x, double value) {
    return op_binary(OP_EQUAL, x, number(value));
}

static Node *below(Node *a, Node *b) {
    return op_binary(OP_LESS, a, b);
}

static Node *halve(Node *x) {
    return op_mul(x, number(0.5));
}

/* `x`, or 1 where it is 0: a divisor for a quotient that is not used there. */
static Node *non_zero(Node *x) {
    return op_where(equals(x, 0), number(1), x);
}

/* Whether the sign bit is set, so that -0 lies on the lower side of a branch cut. */
static Node *is_negative(Node *x) {
    x = op_stop_gradient(x);
    return op_binary(OP_OR, below(x, number(0)), below(op_div(number(1), x), number(0)));
}

/* -x where `sign` is negative. With x itself as the sign it is |x|, with a slope of 1 at 0. */
static Node *times_sign(Node *x, Node *sign) {
    return op_where(is_negative(sign), op_unary(OP_NEG, x), x);
}

/* The magnitudes of the parts, the larger first, and whether that is the imaginary one. */
static Node *sort_parts(Pair z, Node **large, Node **small) {
    Node *a = times_sign(z.real, z.real);
    Node *b = times_sign(z.imaginary, z.imaginary);
    Node *is_steep = below(a, b);
    *large = op_where(is_steep, b, a);
    *small = op_where(is_steep, a, b);
    return is_steep;
}

static Node *modulus(Pair z) {
    Node *large = NULL;
    Node *small = NULL;
    sort_parts(z, &large, &small);
    Node *ratio = op_div(small, non_zero(large));
    Node *finite = op_mul(large, op_unary(OP_SQRT, op_add(op_mul(ratio, ratio), number(1))));
    return op_where(op_binary(OP_OR, equals(large, INFINITY), equals(small, INFINITY)),
                    number(INFINITY), finite);
}

/* For t in [0, 1]. Halving the angle twice leaves t below 0.2, where the series is short. */
static Node *arctangent(Node *t) {
    if (!t) return NULL;
    int last_term = t->dtype == PLAIT_F64 ? 11 : 5;
    Node *scale = number(1); /* The angle is 4 atan(t / scale). */
    Node *square = op_mul(t, t);
    for (int halving = 0; halving < 2; halving++) {
        scale = op_add(scale, op_unary(OP_SQRT, op_add(op_mul(scale, scale), square)));
    }
    square = op_div(square, op_mul(scale, scale));
    Node *series = number(4.0 / (2 * last_term + 1));
    for (int term = last_term - 1; term >= 0; term--)
        series = op_sub(number(4.0 / (2 * term + 1)), op_mul(square, series));
    return op_mul(t, op_div(series, scale));
}

static Node *angle(Pair z) {
    Node *large = NULL;
    Node *small = NULL;
    Node *is_steep = sort_parts(z, &large, &small);
    Node *are_infinite = op_binary(OP_AND, equals(small, INFINITY), equals(large, INFINITY));
    Node *result = arctangent(op_where(are_infinite, number(1), op_div(small, non_zero(large))));
    result = op_where(is_steep, op_sub(number(M_PI_2), result), result);
    result = op_where(is_negative(z.real), op_sub(number(M_PI), result), result);
    return times_sign(result, z.imaginary);
}

static Pair multiply(Pair a, Pair b) {
    return (Pair){op_sub(op_mul(a.real, b.real), op_mul(a.imaginary, b.imaginary)),
                  op_add(op_mul(a.real, b.imaginary), op_mul(a.imaginary, b.real))};
}

static Pair each_part(ScalarOp op, Pair z, Node *real) {
    return (Pair){op_binary(op, z.real, real), op_binary(op, z.imaginary, real)};
}

/* Scaling the divisor to about 1 keeps its square from overflowing. The scale cancels, so it needs
 * no gradient. */
static Pair divide(Pair a, Pair b) {
    Node *scale = op_stop_gradient(op_binary(OP_MAX, magnitude(b.real), magnitude(b.imaginary)));
    Node *c = op_where(equals(scale, 0), number(1), op_div(b.real, non_zero(scale)));
    Node *d = op_div(b.imaginary, non_zero(scale));
    c = op_where(equals(magnitude(b.real), INFINITY), op_sign(b.real), c);
    d = op_where(equals(magnitude(b.imaginary), INFINITY), op_sign(b.imaginary), d);
    Node *square = op_add(op_mul(c, c), op_mul(d, d));
    Pair inverse = each_part(OP_DIV, (Pair){c, op_unary(OP_NEG, d)}, square);
    return each_part(OP_DIV, multiply(a, inverse), scale);
}

static Pair square_root(Pair z) {
    Node *root = op_unary(OP_SQRT, op_add(halve(times_sign(z.real, z.real)),
                                          modulus(each_part(OP_MUL, z, number(0.5)))));
    Node *other = op_where(equals(magnitude(z.imaginary), INFINITY), z.imaginary,
                           op_div(halve(z.imaginary), non_zero(root)));
    root = op_where(equals(magnitude(z.imaginary), INFINITY), number(INFINITY), root);
    Node *is_left = below(z.real, number(0));
    return (Pair){op_where(is_left, times_sign(other, z.imaginary), root),
                  op_where(is_left, times_sign(root, z.imaginary), other)};
}

/* size * factor, where a factor of 0 wins over a size that overflowed. */
static Node *scaled(Node *size, Node *factor) {
    Node *is_lost = op_binary(OP_AND, equals(factor, 0), equals(magnitude(size), INFINITY));
    return op_where(is_lost, factor, op_mul(size, factor));
}

static Pair exponential(Pair z) {
    Node *size = op_unary(OP_EXP, z.real);
    return (Pair){op_mul(size, op_unary(OP_COS, z.imaginary)),
                  scaled(size, op_unary(OP_SIN, z.imaginary))};
}

static Pair exponential_minus_one(Pair z) {
    Node *sine = op_unary(OP_SIN, halve(z.imaginary));
    Node *grown = op_mul(op_unary(OP_EXPM1, z.real), op_unary(OP_COS, z.imaginary));
    return (Pair){op_sub(grown, op_mul(op_mul(sine, sine), number(2))), exponential(z).imaginary};
}

/* log(z), given also z.real - 1. Near the unit circle, |z|^2 - 1 keeps the digits that |z| loses.
 */
static Pair logarithm(Pair z, Node *real_minus_one) {
    /* Large parts are halved, so that their modulus cannot overflow. */
    Node *is_large = below(number(4), op_binary(OP_MAX, magnitude(z.real), magnitude(z.imaginary)));
    Node *size = modulus((Pair){op_where(is_large, halve(z.real), z.real),
                                op_where(is_large, halve(z.imaginary), z.imaginary)});
    Node *far = op_unary(OP_LOG, size);
    far = op_where(is_large, op_add(far, number(M_LN2)), far);
    Node *is_near = op_binary(OP_AND, below(number(0.5), size), below(size, number(2)));
    Node *excess =
        op_add(op_mul(real_minus_one, op_add(z.real, number(1))), op_mul(z.imaginary, z.imaginary));
    Node *near = halve(op_unary(OP_LOG1P, op_where(is_near, excess, number(0))));
    return (Pair){op_where(is_near, near, far), angle(z)};
}

/* cosh and sinh. */
static Pair hyperbolic(Node *x) {
    Node *up = op_unary(OP_EXPM1, x);
    Node *down = op_unary(OP_EXPM1, op_unary(OP_NEG, x));
    return (Pair){op_add(halve(op_add(up, down)), number(1)), halve(op_sub(up, down))};
}

static Pair sine_or_cosine(Pair z, bool is_sine) {
    Pair growth = hyperbolic(z.imaginary);
    Node *sine = op_unary(OP_SIN, z.real);
    Node *cosine = op_unary(OP_COS, z.real);
    return (Pair){scaled(growth.real, is_sine ? sine : cosine),
                  scaled(growth.imaginary, is_sine ? cosine : op_unary(OP_NEG, sine))};
}

static Pair hyperbolic_tangent(Pair z) {
    Node *tangent = op_unary(OP_TANH, z.real);
    Node *sine = op_unary(OP_SIN, z.imaginary);
    Node *cosine = op_unary(OP_COS, z.imaginary);
    Node *mixed = op_mul(tangent, sine);
    /* 1 / cosh, in a form that cannot overflow. */
    Node *decay = op_unary(OP_EXP, op_unary(OP_NEG, times_sign(z.real, z.real)));
    Node *secant = op_div(op_mul(decay, number(2)), op_add(op_mul(decay, decay), number(1)));
    Pair top = {tangent, op_mul(op_mul(sine, cosine), op_mul(secant, secant))};
    return each_part(OP_DIV, top, op_add(op_mul(cosine, cosine), op_mul(mixed, mixed)));
}

static Node *join(Pair z) {
    return op_complex(z.real, z.imaginary);
}

static Node *refuse(plait_dtype dtype) {
    return REFUSE(PLAIT_ERROR_DTYPE, "the operation is not defined for %s",
                  plait_dtype_name(dtype));
}

Node *complex_unary(ScalarOp op, Node *x) {
    Pair z = split(x);
    switch (op) {
    case OP_NEG:
    case OP_ROUND: return op_complex(op_unary(op, z.real), op_unary(op, z.imaginary));
    case OP_ABS: return modulus(z);
    case OP_SQRT: return join(square_root(z));
    case OP_EXP: return join(exponential(z));
    case OP_EXPM1: return join(exponential_minus_one(z));
    case OP_LOG: return join(logarithm(z, op_sub(z.real, number(1))));
    case OP_LOG1P: return join(logarithm((Pair){op_add(z.real, number(1)), z.imaginary}, z.real));
    case OP_SIN:
    case OP_COS: return join(sine_or_cosine(z, op == OP_SIN));
    case OP_TANH: return join(hyperbolic_tangent(z));
    default: return refuse(x->dtype);
    }
}

static Node *power(Node *base, Node *exponent) {
    Node *is_zero = op_binary(OP_EQUAL, base, weak_int(0));
    Node *result =
        op_unary(OP_EXP, op_mul(exponent, op_unary(OP_LOG, op_where(is_zero, weak_int(1), base))));
    Node *of_zero = op_where(below(number(0), op_part(exponent, PART_REAL)), weak_int(0),
                             op_mul(result, number(NAN)));
    return op_where(
        op_binary(OP_AND, is_zero, op_binary(OP_NOT_EQUAL, exponent, weak_int(0))),
        op_where(op_binary(OP_EQUAL, exponent, weak_int(1)), base, op_stop_gradient(of_zero)),
        result);
}

Node *complex_binary(ScalarOp op, Node *a, Node *b, plait_dtype dtype) {
    bool is_a_real = !dtype_is_complex(a->dtype);
    bool is_b_real = !dtype_is_complex(b->dtype);
    convert_pair(&a, &b, dtype);
    if (!a || !b) return NULL;
    Pair x = split(a);
    Pair y = split(b);
    switch (op) {
    case OP_ADD:
    case OP_SUB:
        return op_complex(op_binary(op, x.real, y.real), op_binary(op, x.imaginary, y.imaginary));
    /* A real operand has no imaginary part, rather than a zero that would make NaN of an infinity.
     */
    case OP_MUL:
        return join(is_a_real   ? each_part(op, y, x.real)
                    : is_b_real ? each_part(op, x, y.real)
                                : multiply(x, y));
    case OP_DIV: return join(is_b_real ? each_part(op, x, y.real) : divide(x, y));
    case OP_POW: return power(a, b);
    case OP_EQUAL:
    case OP_NOT_EQUAL:
        return op_binary(op == OP_EQUAL ? OP_AND : OP_OR, op_binary(op, x.real, y.real),
                         op_binary(op, x.imaginary, y.imaginary));
    default: return refuse(dtype);
    }
}

Node *complex_sign(Node *x) {
    Pair z = split(x);
    return join(each_part(OP_DIV, z, non_zero(modulus(z))));
}

/* There is no reduction of pairs, so the halves of the axis are multiplied until one is left. */
static Node *product_along(Node *x, int axis) {
    Node *odd_ones = NULL;
    while (x && x->dims[axis] > 1) {
        int64_t half = x->dims[axis] / 2;
        if (x->dims[axis] % 2) {
            Node *last = op_slice_axis(x, axis, (plait_range){2 * half, PLAIT_OPEN, 1});
            odd_ones = odd_ones ? op_mul(odd_ones, last) : last;
            if (!odd_ones) return NULL;
        }
        x = op_mul(op_slice_axis(x, axis, (plait_range){0, half, 1}),
                   op_slice_axis(x, axis, (plait_range){half, 2 * half, 1}));
    }
    return odd_ones ? op_mul(x, odd_ones) : x;
}

Node *complex_reduce(ScalarOp op, Node *x, uint32_t axes) {
    if (op == OP_ADD)
        return op_complex(op_reduce(op, op_part(x, PART_REAL), axes),
                          op_reduce(op, op_part(x, PART_IMAGINARY), axes));
    if (op != OP_MUL) return refuse(x->dtype);
    for (int axis = 0; axis < PLAIT_MAX_RANK; axis++)
        x = mask_has(axes, axis) ? product_along(x, axis) : x;
    return x;
}

Node *complex_matmul(Node *a, Node *b, plait_dtype dtype) {
    Pair x = split(op_cast(a, dtype));
    Pair y = split(op_cast(b, dtype));
    Node *real = op_sub(op_matmul(x.real, y.real), op_matmul(x.imaginary, y.imaginary));
    return real ? op_complex(real,
                             op_add(op_matmul(x.real, y.imaginary), op_matmul(x.imaginary, y.real)))
                : NULL;
}

static Node *conjugate(Node *x) {
    if (!x || !dtype_is_complex(x->dtype)) return x;
    return op_complex(op_part(x, PART_REAL), op_unary(OP_NEG, op_part(x, PART_IMAGINARY)));
}

static Node *angle_of(Node *x) {
    Node *input = op_to_float(x);
    Node *result = input ? angle(split(op_widen(input))) : NULL;
    return result && !result->is_weak && dtype_is_float(input->dtype)
               ? op_cast(result, input->dtype)
               : result;
}

plait_tensor plait_complex(double real, double imaginary) {
    RETURN_TENSOR(op_complex(number(real), number(imaginary)));
}

plait_tensor plait_complex_of(plait_tensor real, plait_tensor imaginary) {
    RETURN_TENSOR(op_complex(call_tensor(real), call_tensor(imaginary)));
}

plait_tensor plait_real(plait_tensor x) {
    RETURN_TENSOR(op_part(call_tensor(x), PART_REAL));
}

plait_tensor plait_imag(plait_tensor x) {
    RETURN_TENSOR(op_part(call_tensor(x), PART_IMAGINARY));
}

plait_tensor plait_conj(plait_tensor x) {
    RETURN_TENSOR(conjugate(call_tensor(x)));
}

plait_tensor plait_angle(plait_tensor x) {
    RETURN_TENSOR(angle_of(call_tensor(x)));
}
