#include "ops/maths.h"
#include "ops/product.h"

int64_t reduced_count(const Node *x, uint32_t axes) {
    int64_t count = 1;
    for (int axis = 0; axis < x->rank; axis++) count *= mask_has(axes, axis) ? x->dims[axis] : 1;
    return count;
}

Node *op_reduce(ScalarOp op, Node *x, uint32_t axes) {
    if (!x) return NULL;
    plait_shape shape = node_shape(x);
    uint32_t longer_axes = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (!mask_has(axes, axis) || x->dims[axis] == 1) continue;
        longer_axes |= 1U << axis;
        shape.dims[axis] = 1;
    }
    bool needs_order = op == OP_MAX || op == OP_MIN;
    if (dtype_is_complex(x->dtype) && (needs_order || reduced_count(x, axes) > 1))
        return complex_reduce(op, x, longer_axes);
    if (!longer_axes) return x;
    if (reduced_count(x, axes) == 0) {
        if (needs_order) {
            return REFUSE(
                PLAIT_ERROR_SHAPE,
                "shape %s is empty along a reduced axis, and this reduction has no identity",
                node_shape_text(x).text);
        }
        return op_full(node_device(x), x->dtype, shape, weak_int(op == OP_MUL || op == OP_AND));
    }
    if (x->dtype == PLAIT_BOOL && needs_order) op = op == OP_MAX ? OP_OR : OP_AND;
    Node *node =
        node_create(&(NodeSpec){NODE_REDUCE, op, x->dtype, node_device(x), &shape, {x}, 0, false});
    if (node) node->axes = longer_axes;
    return node;
}

static Node *accumulate(ScalarOp op, Node *x, uint32_t axes) {
    return op_reduce(op, op_accumulator(x), axes);
}

static Node *product(ScalarOp op, Node *x, uint32_t axes) {
    (void)op;
    return op_product(op_accumulator(x), axes);
}

static Node *logic(ScalarOp op, Node *x, uint32_t axes) {
    return op_reduce(op, op_cast(x, PLAIT_BOOL), axes);
}

Node *op_mean(Node *x, uint32_t axes) {
    return x ? op_div(op_reduce(OP_ADD, x, axes), weak_int(reduced_count(x, axes))) : NULL;
}

static Node *mean(ScalarOp op, Node *x, uint32_t axes) {
    (void)op;
    Node *result = op_mean(op_widen(x), axes);
    return dtype_is_float(x->dtype) && !x->is_weak ? op_cast(result, x->dtype) : result;
}

/* For a length that no row holds, in one pass: the greatest of keys whose high word orders the
 * floats, with NaN first and the zeros equal, and whose low word favours earlier positions. */
static Node *position_by_keys(ScalarOp op, Node *x, Node *positions, uint32_t axes) {
    Node *bits = op_apply(OP_BITCAST, PLAIT_I32, op_cast(x, PLAIT_F32), NULL, NULL);
    Node *size = op_binary(OP_AND, bits, weak_int(INT32_MAX));
    Node *is_negative = op_binary(OP_LESS, bits, weak_int(0));
    Node *rank = op == OP_MAX ? op_where(is_negative, op_unary(OP_NEG, size), size)
                              : op_where(is_negative, size, op_unary(OP_NEG, size));
    rank = op_where(op_binary(OP_LESS, weak_int(0x7F800000), size), weak_int(INT32_MAX), rank);
    Node *high = op_binary(OP_SHIFT_LEFT, op_cast(rank, PLAIT_I64), weak_int(32));
    Node *low = op_cast(op_unary(OP_NOT, op_cast(positions, PLAIT_U32)), PLAIT_I64);
    Node *best = op_reduce(OP_MAX, op_binary(OP_OR, high, low), axes);
    return op_cast(op_unary(OP_NOT, op_cast(best, PLAIT_U32)), PLAIT_I64);
}

/* The least position that holds the extreme. Both reductions share a kernel if the row is short. */
static Node *position_of_extreme(ScalarOp op, Node *x, uint32_t axes) {
    x = op_stop_gradient(x);
    Node *is_extreme = op_binary(OP_EQUAL, x, op_reduce(op, x, axes));
    if (!is_extreme) return NULL;
    Device *device = node_device(x);
    if (!device) return op_cast(weak_int(0), PLAIT_I64);
    plait_shape shape = node_shape(x);
    for (int axis = 0; axis < x->rank; axis++)
        shape.dims[axis] = mask_has(axes, axis) ? x->dims[axis] : 1;
    Node *positions = op_positions(device, shape);
    const int64_t count = reduced_count(x, axes);
    if (dtype_computed(x->dtype) == PLAIT_F32 && !device_is_native(device) &&
        count > FUSION_MAX_ROW && count <= INT32_MAX)
        return position_by_keys(op, x, positions, axes);
    if (dtype_is_float(x->dtype))
        is_extreme = op_binary(OP_OR, is_extreme, op_binary(OP_NOT_EQUAL, x, x));
    Node *candidates = op_where(is_extreme, positions, weak_int(count));
    return op_cast(op_reduce(OP_MIN, candidates, axes), PLAIT_I64);
}

Node *op_drop_axes(Node *result, uint32_t axes, bool keepdims) {
    if (!result || keepdims) return result;
    plait_shape shape = {0};
    for (int axis = 0; axis < result->rank; axis++) {
        if (!mask_has(axes, axis)) shape.dims[shape.rank++] = result->dims[axis];
    }
    return op_reshape(result, shape);
}

static Node *reduce(Node *(*reduction)(ScalarOp, Node *, uint32_t), ScalarOp op, Node *x,
                    plait_axes axes) {
    uint32_t mask = 0;
    if (!x || axes_mask(&axes, x->rank, &mask) != PLAIT_OK) return NULL;
    return op_drop_axes(reduction(op, x, mask), mask, axes.keepdims);
}

static Node *softmax(Node *x, int axis, bool is_logarithm) {
    if (!x || axis_resolve(&axis, x->rank) != PLAIT_OK) return NULL;
    x = op_to_float(x);
    if (!x || x->count == 0) return x;
    Node *wide = op_widen(x);
    /* The shift cancels out, so it needs no gradient. */
    Node *shifted = op_sub(wide, op_reduce(OP_MAX, op_stop_gradient(wide), 1U << axis));
    Node *weights = op_unary(OP_EXP, shifted);
    Node *total = op_reduce(OP_ADD, weights, 1U << axis);
    return op_cast(is_logarithm ? op_sub(shifted, op_unary(OP_LOG, total)) : op_div(weights, total),
                   x->dtype);
}

#define REDUCTION(name, reduction, op)                                                             \
    plait_tensor plait_##name(plait_tensor x, plait_axes axes) {                                   \
        RETURN_TENSOR(reduce(reduction, op, call_tensor(x), axes));                                \
    }

REDUCTION(sum, accumulate, OP_ADD)
REDUCTION(prod, product, OP_MUL)
REDUCTION(mean, mean, OP_ADD)
REDUCTION(max, op_reduce, OP_MAX)
REDUCTION(min, op_reduce, OP_MIN)
REDUCTION(argmax, position_of_extreme, OP_MAX)
REDUCTION(argmin, position_of_extreme, OP_MIN)
REDUCTION(all, logic, OP_AND)
REDUCTION(any, logic, OP_OR)

plait_tensor plait_softmax(plait_tensor x, int axis) {
    RETURN_TENSOR(softmax(call_tensor(x), axis, false));
}

plait_tensor plait_log_softmax(plait_tensor x, int axis) {
    RETURN_TENSOR(softmax(call_tensor(x), axis, true));
}
