#include "ops/ops.h"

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

/* The least position that holds the extreme. Both reductions share a kernel if the row is short. */
static Node *position_of_extreme(ScalarOp op, Node *x, uint32_t axes) {
    x = op_stop_gradient(x);
    Node *is_extreme = op_binary(OP_EQUAL, x, op_reduce(op, x, axes));
    if (!is_extreme) return NULL;
    if (!node_device(x)) return op_cast(weak_int(0), PLAIT_I64);
    if (dtype_is_float(x->dtype))
        is_extreme = op_binary(OP_OR, is_extreme, op_binary(OP_NOT_EQUAL, x, x));
    plait_shape shape = node_shape(x);
    for (int axis = 0; axis < x->rank; axis++)
        shape.dims[axis] = mask_has(axes, axis) ? x->dims[axis] : 1;
    Node *candidates =
        op_where(is_extreme, op_positions(node_device(x), shape), weak_int(reduced_count(x, axes)));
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
REDUCTION(prod, accumulate, OP_MUL)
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
