/* Positional encodings. Features are viewed as (pair, side), or as (side, pair) for split halves.
 */
#include "nn/layers.h"

#include <inttypes.h>

static const double DEFAULT_BASE = 10000;

typedef struct {
    Node *cosine; /* With the axes of the positions, then the pair's and a side of size 1. */
    Node *sine;
    Node *is_first; /* Along the side. */
    int side_axis;  /* -1 or -2. */
} Turns;

static plait_status find_turns(Node *positions, int64_t size, plait_dtype dtype,
                               const plait_encoding_options *theirs, Turns *turns) {
    plait_encoding_options options;
    TRY(status_of(positions));
    TRY(struct_take(&options, sizeof options, theirs));
    TRY(check_not_negative(options.base, "base"));
    TRY(check_float_dtype(dtype));
    if (dtype_is_complex(positions->dtype)) return status_of(refuse_dtype(positions->dtype));
    if (size < 0 || size % 2)
        return FAIL(PLAIT_ERROR_SHAPE, "the size must be even, not %" PRId64, size);
    Device *device = node_device(positions);
    const int side = options.split_halves ? 0 : 1;
    Node *pairs = op_cast(op_positions_along(device, 2, 1 - side, size / 2), dtype_computed(dtype));
    Node *rates = op_binary(OP_POW, weak_float(or_default(options.base, DEFAULT_BASE)),
                            op_div(pairs, weak_int(-size / 2)));
    positions = op_expand_dims(op_expand_dims(op_cast(positions, dtype_computed(dtype)), -1), -1);
    Node *angles = op_mul(positions, rates);
    *turns =
        (Turns){op_unary(OP_COS, angles), op_unary(OP_SIN, angles),
                op_binary(OP_EQUAL, op_positions_along(device, 2, side, 2), weak_int(0)), side - 2};
    return turns->cosine && turns->sine && turns->is_first ? PLAIT_OK : status_of(NULL);
}

static Node *join_sides(Node *x, plait_dtype dtype) {
    if (!x) return NULL;
    plait_shape shape = plait_shape_from(x->dims, (size_t)x->rank - 1);
    shape.dims[shape.rank - 1] *= x->dims[x->rank - 1];
    return op_reshape(op_cast(x, dtype), shape);
}

Node *op_sinusoidal_encoding(Node *positions, int64_t size, plait_dtype dtype,
                             const plait_encoding_options *options) {
    Turns turns = {0};
    if (find_turns(on_device(positions), size, dtype, options, &turns) != PLAIT_OK) return NULL;
    return join_sides(op_where(turns.is_first, turns.sine, turns.cosine), dtype);
}

static Node *exchange_sides(Node *x, int axis);

static Node *through_exchange(Node *const *given, size_t input) {
    (void)input;
    return exchange_sides(given[3], (int)given[1]->scalar.integer);
}

/* The gradient of a plain flip would be written into zeros, by a kernel of its own. */
static Node *exchange_sides(Node *x, int axis) {
    static const NodeRule rule = {through_exchange, 2};
    return with_node_rule(&rule, (Node *[]){x, weak_int(axis)}, op_flip(x, PLAIT_AXES(axis)));
}

Node *positions_in_time(const Node *x) {
    if (!x) return NULL;
    if (x->rank >= 2 && x->rank < PLAIT_MAX_RANK)
        return op_positions(node_device(x), PLAIT_SHAPE(x->dims[x->rank - 2]));
    return REFUSE(PLAIT_ERROR_SHAPE, "the input must have shape (..., time, size), not %s",
                  node_shape_text(x).text);
}

static Node *rotary_encoding(Node *x, plait_tensor given, const plait_encoding_options *options) {
    Node *positions = positions_in_time(x);
    if (positions && given.id) positions = call_tensor(given);
    if (!positions) return NULL;
    if (!node_device(positions)) positions = op_to_device(positions, node_device(x));
    const int64_t size = x->dims[x->rank - 1];
    plait_shape shape = plait_shape_from(x->dims, (size_t)x->rank - 1);
    Turns turns = {0};
    if (!require_broadcast(positions, shape, "positions") ||
        find_turns(positions, size, x->dtype, options, &turns) != PLAIT_OK)
        return NULL;
    shape.dims[shape.rank++] = turns.side_axis == -1 ? size / 2 : 2;
    shape.dims[shape.rank++] = turns.side_axis == -1 ? 2 : size / 2;
    Node *pairs = op_widen(op_reshape(x, shape));
    Node *signed_sine = op_where(turns.is_first, op_unary(OP_NEG, turns.sine), turns.sine);
    return join_sides(op_add(op_mul(pairs, turns.cosine),
                             op_mul(exchange_sides(pairs, turns.side_axis), signed_sine)),
                      x->dtype);
}

plait_tensor plait_sinusoidal_encoding(plait_tensor positions, int64_t size, plait_dtype dtype,
                                       const plait_encoding_options *options) {
    RETURN_TENSOR(op_sinusoidal_encoding(call_tensor(positions), size, dtype, options));
}

plait_tensor plait_rotary_encoding(plait_tensor x, plait_tensor positions,
                                   const plait_encoding_options *options) {
    RETURN_TENSOR(rotary_encoding(call_floats(x, "input"), positions, options));
}
