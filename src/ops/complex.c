/* Complex numbers, composed from operations on their two parts.
 *
 * A complex tensor is stored as interleaved pairs. The scheduler follows each part separately, so
 * kernels and back ends only ever see reals, and gradients follow from the composition. */
#include "ops/pair.h"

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

static Node *join(Pair z) {
    return op_complex(z.real, z.imaginary);
}

/* A weak scalar is computed as complex128, and the result made weak again. */
static Pair split_firmly(Node *z) {
    return split(z ? op_cast(z, z->dtype) : NULL);
}

static Node *join_weakly(Pair z, bool is_weak) {
    Node *result = join(z);
    if (result) result->is_weak = is_weak;
    return result;
}

Node *pair_apply(Pair (*function)(Pair), Node *z) {
    return z ? join_weakly(function(split_firmly(z)), z->is_weak) : NULL;
}

Node *complex_unary(ScalarOp op, Node *x) {
    static Pair (*const FUNCTIONS[OP_COUNT])(Pair) = {
        [OP_SQRT] = pair_sqrt,   [OP_EXP] = pair_exp,     [OP_EXPM1] = pair_expm1,
        [OP_LOG] = pair_log,     [OP_LOG1P] = pair_log1p, [OP_LOG2] = pair_log2,
        [OP_LOG10] = pair_log10, [OP_SIN] = pair_sin,     [OP_COS] = pair_cos,
        [OP_TAN] = pair_tan,     [OP_SINH] = pair_sinh,   [OP_COSH] = pair_cosh,
        [OP_TANH] = pair_tanh,   [OP_ASINH] = pair_asinh,
    };
    if (FUNCTIONS[op]) return pair_apply(FUNCTIONS[op], x);
    Pair z = split(x);
    if (op == OP_ABS) return modulus(z);
    if (op != OP_NEG && op != OP_ROUND) return refuse_dtype(x->dtype);
    return op_complex(op_unary(op, z.real), op_unary(op, z.imaginary));
}

/* Squaring and multiplying keeps powers of Gaussian integers exact. */
static Node *whole_power(Node *base, int64_t exponent) {
    if (exponent < 0) return whole_power(op_div(weak_int(1), base), -exponent);
    if (exponent == 1) return base;
    Node *half = whole_power(base, exponent / 2);
    Node *even = op_mul(half, half);
    return exponent % 2 ? op_mul(even, base) : even;
}

/* The exponent if it is a known whole number for which multiplying is the better way, or else 0. */
static int64_t small_whole_exponent(const Node *exponent) {
    enum { LARGEST = 100 };
    if (node_device(exponent) || exponent->is_symbolic || dtype_is_complex(exponent->dtype))
        return 0;
    double value = scalar_cast(exponent->scalar, exponent->dtype, PLAIT_F64).real;
    return fabs(value) <= LARGEST && value == trunc(value) ? (int64_t)value : 0;
}

static Node *power(Node *base, Node *exponent) {
    Node *is_zero = op_binary(OP_EQUAL, base, weak_int(0));
    Node *is_flat = op_binary(OP_EQUAL, exponent, weak_int(0));
    Node *is_unit = either(is_zero, both(is_flat, op_unary(OP_NOT, op_isfinite(base))));
    Node *result =
        op_unary(OP_EXP, op_mul(exponent, op_unary(OP_LOG, op_where(is_unit, weak_int(1), base))));
    Node *of_zero =
        replaced(op_stop_gradient(times(result, NAN)), exceeds(op_part(exponent, PART_REAL), 0), 0);
    return op_where(both(is_zero, op_unary(OP_NOT, is_flat)),
                    op_where(op_binary(OP_EQUAL, exponent, weak_int(1)), base, of_zero), result);
}

/* A real operand has no imaginary part, rather than a zero that would make NaN of an infinity, or
 * move the other operand across a branch cut. */
Node *complex_binary(ScalarOp op, Node *a, Node *b, plait_dtype dtype) {
    bool is_a_real = !dtype_is_complex(a->dtype);
    bool is_b_real = !dtype_is_complex(b->dtype);
    int64_t whole = op == OP_POW ? small_whole_exponent(b) : 0;
    convert_pair(&a, &b, dtype);
    if (!a || !b) return NULL;
    Pair x = split(a);
    Pair y = split(b);
    switch (op) {
    case OP_ADD:
    case OP_SUB:
        return op_complex(op_binary(op, x.real, y.real),
                          is_b_real      ? x.imaginary
                          : !is_a_real   ? op_binary(op, x.imaginary, y.imaginary)
                          : op == OP_ADD ? y.imaginary
                                         : op_unary(OP_NEG, y.imaginary));
    case OP_MUL:
        return join(is_a_real   ? each_part(op, y, x.real)
                    : is_b_real ? each_part(op, x, y.real)
                                : pair_multiply(x, y));
    case OP_DIV:
        if (is_b_real) return join(each_part(op, x, y.real));
        return join_weakly(pair_divide(split_firmly(a), split_firmly(b)), a->is_weak && b->is_weak);
    case OP_POW: return whole ? whole_power(a, whole) : power(a, b);
    case OP_EQUAL:
    case OP_NOT_EQUAL:
        return op_binary(op == OP_EQUAL ? OP_AND : OP_OR, op_binary(op, x.real, y.real),
                         op_binary(op, x.imaginary, y.imaginary));
    default: return refuse_dtype(dtype);
    }
}

Node *complex_sign(Node *x) {
    return pair_apply(pair_sign, x);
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
    if (op != OP_MUL) return refuse_dtype(x->dtype);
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

Node *op_conj(Node *x) {
    if (!x || !dtype_is_complex(x->dtype)) return x;
    return op_complex(op_part(x, PART_REAL), op_unary(OP_NEG, op_part(x, PART_IMAGINARY)));
}

static Node *angle_of(Node *x) {
    Pair z = split(op_to_float(x));
    return op_binary(OP_ATAN2, z.imaginary, z.real);
}

plait_tensor plait_complex(double real, double imaginary) {
    RETURN_TENSOR(op_complex(weak_float(real), weak_float(imaginary)));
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
    RETURN_TENSOR(op_conj(call_tensor(x)));
}

plait_tensor plait_angle(plait_tensor x) {
    RETURN_TENSOR(angle_of(call_tensor(x)));
}
