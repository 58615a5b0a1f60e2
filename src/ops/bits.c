/* Operations on the bits of floats. They do no arithmetic on an f32 that may be subnormal, which a
 * GPU might flush to zero. */
#include "ops/maths.h"

static Node *masked(Node *x, int64_t mask) {
    return op_binary(OP_AND, x, weak_int(mask));
}

static Node *shifted_left(Node *x, int count) {
    return op_binary(OP_SHIFT_LEFT, x, weak_int(count));
}

static Node *shifted_right(Node *x, int count) {
    return op_binary(OP_SHIFT_RIGHT, x, weak_int(count));
}

static Node *is_below(Node *x, int64_t limit) {
    return op_binary(OP_LESS, x, weak_int(limit));
}

static Node *same_bits(Node *x, plait_dtype dtype) {
    return op_apply(OP_BITCAST, dtype, x, NULL, NULL);
}

/* Kernels hold an f16 or bf16 as the f32 of the same value, so its own bits have to be worked out.
 * These two have them in the low half of a u32. */
static Node *encode_half(Node *x) {
    if (!x) return NULL;
    Node *wide = op_cast(x, PLAIT_F32);
    Node *bits = same_bits(wide, PLAIT_U32);
    Node *top = shifted_right(bits, 16);
    if (x->dtype == PLAIT_BF16) return top;
    Node *size = masked(shifted_right(bits, 13), 0x3FFFF);
    Node *subnormal = op_cast(op_mul(op_unary(OP_ABS, wide), weak_float(0x1p24)), PLAIT_U32);
    Node *bias =
        op_where(is_below(size, 255 << 10), host_scalar(PLAIT_U32, (Scalar){.integer = 112 << 10}),
                 weak_int(224 << 10));
    return op_binary(OP_OR, masked(top, 0x8000),
                     op_where(is_below(size, 113 << 10), subnormal, op_sub(size, bias)));
}

static Node *decode_half(Node *bits, plait_dtype dtype) {
    Node *top = shifted_left(bits, 16);
    if (dtype == PLAIT_BF16) return op_cast(same_bits(top, PLAIT_F32), dtype);
    Node *size = masked(bits, 0x7FFF);
    Node *subnormal = same_bits(op_mul(op_cast(size, PLAIT_F32), weak_float(0x1p-24)), PLAIT_U32);
    Node *normal = op_add(shifted_left(size, 13), weak_int(112 << 23));
    normal = op_where(is_below(size, 0x7C00), normal, op_add(normal, weak_int(112 << 23)));
    Node *magnitude = op_where(is_below(size, 0x400), subnormal, normal);
    Node *wide = same_bits(op_binary(OP_OR, masked(top, 0x80000000), magnitude), PLAIT_F32);
    return op_cast(wide, dtype);
}

static bool has_plain_bits(plait_dtype dtype) {
    return dtype_is_integer(dtype) || dtype_is_float(dtype);
}

Node *op_bitcast(Node *x, plait_dtype dtype) {
    if (!x || !dtype_is_valid(dtype)) return op_cast(x, dtype);
    if (!has_plain_bits(x->dtype) || !has_plain_bits(dtype) ||
        plait_dtype_size(x->dtype) != plait_dtype_size(dtype)) {
        return REFUSE(PLAIT_ERROR_DTYPE,
                      "%s and %s must be real dtypes of the same size, other than bool",
                      plait_dtype_name(x->dtype), plait_dtype_name(dtype));
    }
    plait_dtype from = x->dtype;
    x = op_cast(op_stop_gradient(x), from);
    if (from == dtype) return x;
    if (plait_dtype_size(dtype) >= 4) return same_bits(x, dtype);
    if (dtype_is_float(from)) x = encode_half(x);
    return dtype_is_float(dtype) ? decode_half(op_cast(x, PLAIT_U32), dtype) : op_cast(x, dtype);
}

plait_dtype signed_twin(plait_dtype dtype) {
    return dtype == PLAIT_F64 ? PLAIT_I64 : dtype == PLAIT_F32 ? PLAIT_I32 : PLAIT_I16;
}

Node *op_signbit(Node *x) {
    if (!x) return NULL;
    if (dtype_is_complex(x->dtype)) return refuse_dtype(x->dtype);
    if (!dtype_is_float(x->dtype)) return is_below(x, 0);
    plait_dtype wide = dtype_computed(x->dtype);
    return is_below(same_bits(x->is_weak ? x : op_cast(x, wide), signed_twin(wide)), 0);
}

/* Read as sign and magnitude, the bits are in the order of the values, and a step is 1. */
static Node *next_after(Node *a, Node *b) {
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (!a || !b || common_dtype((Node *[]){a, b}, 2, &dtype) != PLAIT_OK) return NULL;
    if (dtype_is_complex(dtype)) return refuse_dtype(dtype);
    bool is_weak = a->is_weak && b->is_weak;
    if (!dtype_is_float(dtype)) dtype = is_weak ? PLAIT_F64 : PLAIT_F32;
    a = op_cast(a, dtype);
    b = op_cast(b, dtype);
    plait_dtype twin = signed_twin(dtype);
    int64_t all_but_sign = (int64_t)dtype_highest(twin);
    Node *from = op_bitcast(a, twin);
    Node *to = op_bitcast(b, twin);
    Node *size = masked(from, all_but_sign);
    Node *goal = masked(to, all_but_sign);
    Node *shrinks =
        op_binary(OP_OR, is_below(op_binary(OP_XOR, from, to), 0), op_binary(OP_LESS, goal, size));
    Node *next = op_where(shrinks, op_sub(from, weak_int(1)), op_add(from, weak_int(1)));
    Node *off_zero = op_add(op_sub(to, goal), op_binary(OP_MIN, goal, weak_int(1)));
    next = op_where(is_below(size, 1), off_zero, op_where(op_binary(OP_EQUAL, from, to), to, next));
    next = op_where(op_binary(OP_EQUAL, b, b), next, to);
    Node *result = op_bitcast(op_where(op_binary(OP_EQUAL, a, a), next, from), dtype);
    if (result) result->is_weak = is_weak;
    return result;
}

plait_tensor plait_bitcast(plait_tensor x, plait_dtype dtype) {
    RETURN_TENSOR(op_bitcast(call_tensor(x), dtype));
}

plait_tensor plait_signbit(plait_tensor x) {
    RETURN_TENSOR(op_signbit(call_tensor(x)));
}

plait_tensor plait_nextafter(plait_tensor a, plait_tensor b) {
    RETURN_TENSOR(next_after(call_tensor(a), call_tensor(b)));
}
