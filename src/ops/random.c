#include "ops/random.h"

#include "ops/sorting.h"

#include <math.h>

/* Folded keys come from the stream of another key, so they reveal none of this one's numbers. */
static const int64_t FOLD_TWEAK = INT64_C(0x5851F42D4C957F2D);

Node *as_key(Node *key, const char *role) {
    if (!key) return NULL;
    if (!dtype_is_integer(key->dtype)) {
        return REFUSE(PLAIT_ERROR_DTYPE, "the %s must be an integer, not %s", role,
                      plait_dtype_name(key->dtype));
    }
    if (key->rank != 0)
        return REFUSE(PLAIT_ERROR_SHAPE, "the %s must have rank 0, not shape %s", role,
                      node_shape_text(key).text);
    return op_cast(key, PLAIT_I64);
}

Node *random_word(Node *key, Node *positions, int count, int word) {
    positions = op_cast(positions, PLAIT_I64);
    if (count > 1) positions = op_add(op_mul(positions, weak_int(count)), weak_int(word));
    return op_apply(OP_RANDOM, PLAIT_U32, key, positions, NULL);
}

static Node *join_words(Node *key, Node *positions, int count, int first_word) {
    Node *high = op_cast(random_word(key, positions, count, first_word + 1), PLAIT_U64);
    return op_binary(OP_OR, random_word(key, positions, count, first_word),
                     op_binary(OP_SHIFT_LEFT, high, weak_int(32)));
}

Node *op_random_fold(Node *key, Node *data) {
    if (!key || !data) return NULL;
    Node *tweaked = op_binary(OP_XOR, as_key(key, "key"), weak_int(FOLD_TWEAK));
    Node *folded =
        tweaked ? op_cast(join_words(tweaked, as_key(data, "data"), 2, 0), PLAIT_I64) : NULL;
    if (folded) folded->is_weak = key->is_weak && data->is_weak;
    return folded;
}

/* Draw `draw` of `draw_count` for each position: a multiple of 2^-precision in [0, 1), so that no
 * rounding can reach 1. It is f32 unless `dtype` is f64. */
static Node *unit_interval(Node *key, Node *positions, plait_dtype dtype, int draw,
                           int draw_count) {
    bool is_wide = dtype == PLAIT_F64;
    int precision = dtype_precision(dtype);
    Node *bits = is_wide ? join_words(key, positions, 2 * draw_count, 2 * draw)
                         : random_word(key, positions, draw_count, draw);
    bits = op_binary(OP_SHIFT_RIGHT, bits, weak_int((is_wide ? 64 : 32) - precision));
    return op_mul(op_cast(bits, dtype_computed(dtype)), weak_float(ldexp(1, -precision)));
}

static Node *uniform(Node *key, Node *positions, plait_dtype dtype) {
    return unit_interval(key, positions, dtype, 0, 1);
}

/* Box and Muller's transform. log1p(-u) is finite, since u is below 1. */
static Node *normal(Node *key, Node *positions, plait_dtype dtype) {
    dtype = dtype_computed(dtype);
    Node *logarithm =
        op_unary(OP_LOG1P, op_unary(OP_NEG, unit_interval(key, positions, dtype, 0, 2)));
    Node *radius = op_unary(OP_SQRT, op_mul(logarithm, weak_int(-2)));
    Node *angle = op_mul(unit_interval(key, positions, dtype, 1, 2), weak_float(2 * M_PI));
    return op_mul(radius, op_unary(OP_COS, angle));
}

static Node *exponential(Node *key, Node *positions, plait_dtype dtype) {
    return op_unary(OP_NEG, op_unary(OP_LOG1P, op_unary(OP_NEG, uniform(key, positions,
                                                                        dtype_computed(dtype)))));
}

static Node *sample(Node *(*distribution)(Node *, Node *, plait_dtype), Device *device,
                    plait_dtype dtype, plait_shape shape, Node *key) {
    if (!device || !key) return NULL;
    if (!dtype_is_float(dtype))
        return REFUSE(PLAIT_ERROR_DTYPE, "the dtype must be a float, not %s",
                      plait_dtype_name(dtype));
    return op_cast(distribution(as_key(key, "key"), op_positions(device, shape), dtype), dtype);
}

Node *op_uniform(Device *device, plait_dtype dtype, plait_shape shape, Node *key) {
    return sample(uniform, device, dtype, shape, key);
}

Node *op_normal(Device *device, plait_dtype dtype, plait_shape shape, Node *key) {
    return sample(normal, device, dtype, shape, key);
}

static Node *bits(Device *device, plait_shape shape, Node *key) {
    return device && key ? random_word(as_key(key, "key"), op_positions(device, shape), 1, 0)
                         : NULL;
}

/* With 64 bits to each element, ties are too rare to bias the order. */
Node *op_permutation(Device *device, int64_t count, Node *key) {
    if (!device || !key) return NULL;
    Node *draws = join_words(as_key(key, "key"), op_positions(device, PLAIT_SHAPE(count)), 2, 0);
    return op_argsort(draws, 0, false);
}

plait_tensor plait_random_permutation(plait_device device, int64_t count, plait_tensor key) {
    RETURN_TENSOR(op_permutation(call_device(device), count, call_tensor(key)));
}

plait_tensor plait_random_fold(plait_tensor key, plait_tensor data) {
    RETURN_TENSOR(op_random_fold(call_tensor(key), call_tensor(data)));
}

plait_tensor plait_random_bits(plait_device device, plait_shape shape, plait_tensor key) {
    RETURN_TENSOR(bits(call_device(device), shape, call_tensor(key)));
}

plait_tensor plait_random_uniform(plait_device device, plait_dtype dtype, plait_shape shape,
                                  plait_tensor key) {
    RETURN_TENSOR(op_uniform(call_device(device), dtype, shape, call_tensor(key)));
}

plait_tensor plait_random_normal(plait_device device, plait_dtype dtype, plait_shape shape,
                                 plait_tensor key) {
    RETURN_TENSOR(op_normal(call_device(device), dtype, shape, call_tensor(key)));
}

plait_tensor plait_random_exponential(plait_device device, plait_dtype dtype, plait_shape shape,
                                      plait_tensor key) {
    RETURN_TENSOR(sample(exponential, call_device(device), dtype, shape, call_tensor(key)));
}
