#include "autograd/rules.h"

#include "ops/scan.h"

#include <math.h>

static Node *negate(Node *x) {
    return op_unary(OP_NEG, x);
}

static Node *is_zero(Node *x) {
    return op_binary(OP_EQUAL, x, weak_int(0));
}

static Node *only_where(Node *condition, Node *x) {
    return op_where(condition, x, weak_int(0));
}

static Node *except_where(Node *condition, Node *x) {
    return op_where(condition, weak_int(0), x);
}

/* In each rule, y is the node, x (or a and b) its sources, and g the cotangent of y. */
static Node *through_unary(Node *y, Node *x, Node *g) {
    switch ((ScalarOp)y->op) {
    case OP_CAST: return op_cast(g, x->dtype);
    case OP_NEG: return negate(g);
    case OP_ABS: return op_mul(g, op_sign(x));
    case OP_SQRT: return op_div(g, op_add(y, y));
    case OP_EXP: return op_mul(g, y);
    case OP_EXPM1: return op_mul(g, op_unary(OP_EXP, x));
    case OP_LOG: return op_div(g, x);
    case OP_LOG1P: return op_div(g, op_add(x, weak_int(1)));
    case OP_SIN: return op_mul(g, op_unary(OP_COS, x));
    case OP_COS: return negate(op_mul(g, op_unary(OP_SIN, x)));
    case OP_TANH: return op_mul(g, op_sub(weak_int(1), op_mul(y, y)));
    default:
        return op_mul(op_mul(g, weak_float(M_2_SQRTPI)), op_unary(OP_EXP, negate(op_mul(x, x))));
    }
}

/* The masks keep 0 * infinity out of x^0 and 0^x. They come first, so that they also hold for
 * gradients of gradients. */
static Node *through_power(Node *y, int index, Node *g) {
    Node *a = y->sources[0];
    Node *b = y->sources[1];
    if (index == 0) {
        Node *is_flat = op_binary(OP_AND, is_zero(b), node_device(b) ? is_zero(a) : is_zero(b));
        Node *exponent = except_where(is_flat, op_sub(b, weak_int(1)));
        return op_mul(g, op_mul(b, op_binary(OP_POW, a, exponent)));
    }
    return op_mul(g, op_mul(y, op_unary(OP_LOG, op_where(is_zero(a), weak_int(1), a))));
}

/* A tie shares the gradient equally. */
static Node *through_extreme(Node *y, int index, Node *g) {
    Node *own = y->sources[index];
    Node *other = y->sources[1 - index];
    Node *loses = y->op == OP_MAX ? op_binary(OP_LESS, own, other) : op_binary(OP_LESS, other, own);
    return except_where(loses,
                        op_where(op_binary(OP_EQUAL, own, other), op_mul(g, weak_float(0.5)), g));
}

static Node *through_apply(Node *y, int index, Node *g) {
    Node *a = y->sources[0];
    Node *b = y->sources[1];
    switch ((ScalarOp)y->op) {
    case OP_ADD: return g;
    case OP_SUB: return index == 0 ? g : negate(g);
    case OP_MUL: return op_mul(g, index == 0 ? b : a);
    case OP_DIV: return index == 0 ? op_div(g, b) : negate(op_mul(op_div(g, b), y));
    case OP_REMAINDER: return index == 0 ? g : negate(op_mul(g, op_binary(OP_FLOOR_DIVIDE, a, b)));
    case OP_POW: return through_power(y, index, g);
    case OP_MAX:
    case OP_MIN: return through_extreme(y, index, g);
    case OP_WHERE: return index == 1 ? only_where(a, g) : except_where(a, g);
    default: return through_unary(y, a, g);
    }
}

Node *sum_to_shape(Node *x, plait_shape shape) {
    if (!x) return NULL;
    int added = x->rank - shape.rank;
    uint32_t axes = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (axis < added || shape.dims[axis - added] == 1) axes |= 1U << axis;
    }
    return op_reshape(op_reduce(OP_ADD, x, axes), shape);
}

static Node *through_view(Node *y, Node *x, Node *g) {
    uint8_t inverse[PLAIT_MAX_RANK];
    Region region;
    switch ((ViewKind)y->op) {
    case VIEW_RESHAPE: return op_reshape(g, node_shape(x));
    case VIEW_BROADCAST: return sum_to_shape(g, node_shape(x));
    case VIEW_PERMUTE:
        for (int axis = 0; axis < y->rank; axis++) inverse[y->order[axis]] = (uint8_t)axis;
        return op_permute(g, inverse);
    default: region = region_of_node(y); return op_update(op_zeros_like(x), &region, g);
    }
}

static Node *count_true(Node *condition, const Node *reduction) {
    return op_reduce(OP_ADD, op_cast(condition, dtype_computed(reduction->dtype)), reduction->axes);
}

static Node *part_along(Node *x, int axis, int64_t start, int64_t stop) {
    return op_slice_axis(x, axis, (plait_range){start, stop, 1});
}

/* For each element, the product of the others along `axis`, from that of the axis's halves
 * multiplied together. Dividing the whole product would go wrong at a zero, an infinity or an
 * underflow. */
static Node *others_along(Node *x, int axis) {
    if (!x || x->dims[axis] == 1)
        return x ? op_full(node_device(x), x->dtype, node_shape(x), weak_int(1)) : NULL;
    int64_t half = x->dims[axis] / 2;
    Node *first = part_along(x, axis, 0, half);
    Node *second = part_along(x, axis, half, 2 * half);
    Node *odd_one = part_along(x, axis, 2 * half, PLAIT_OPEN);
    Node *others =
        others_along(op_concat((Node *[]){op_mul(first, second), odd_one}, 2, axis), axis);
    Node *of_pairs = part_along(others, axis, 0, half);
    return op_concat((Node *[]){op_mul(of_pairs, second), op_mul(of_pairs, first),
                                part_along(others, axis, half, PLAIT_OPEN)},
                     3, axis);
}

static Node *through_product(const Node *y, Node *x, Node *g) {
    Node *wide = op_widen(x);
    for (int axis = 0; axis < y->rank; axis++) {
        if (!mask_has(y->axes, axis)) continue;
        g = op_mul(g, others_along(wide, axis));
        wide = op_reduce(OP_MUL, wide, 1U << axis);
    }
    return op_cast(g, x->dtype);
}

static Node *through_reduce(Node *y, Node *x, Node *g) {
    if (y->op == OP_ADD) return op_broadcast(g, node_shape(x));
    if (y->op == OP_MUL) return through_product(y, x, g);
    Node *wins = op_binary(OP_OR, op_binary(OP_EQUAL, x, y), op_binary(OP_NOT_EQUAL, x, x));
    return only_where(wins, op_cast(op_div(g, count_true(wins, y)), x->dtype));
}

/* Any other scan that is differentiated is composed from elementwise operations. */
static Node *through_running_sum(Node *g, int axis) {
    const plait_range backwards = {PLAIT_OPEN, PLAIT_OPEN, -1};
    return op_slice_axis(op_scan(OP_ADD, op_slice_axis(g, axis, backwards), axis), axis, backwards);
}

static Node *through_update(Node *y, int index, Node *g) {
    Region region = region_of_node(y);
    if (index == 1) return op_slice(g, &region);
    return y->op == UPDATE_FILL_IN ? g : op_update(g, &region, weak_int(0));
}

static Node *through_scatter(Node *y, int index, Node *g) {
    Node *indices = y->sources[2];
    if (index == 1) return op_gather(g, indices, y->axis);
    return y->op == OP_ADD ? g
                           : op_scatter(OP_CAST, g, op_zeros_like(y->sources[1]), indices, y->axis);
}

/* Sums in f32, since many small shares may meet in one narrow element. */
static Node *through_gather(Node *y, Node *table, Node *g) {
    Node *zeros = op_widen(op_zeros_like(table));
    return op_cast(op_scatter(OP_ADD, zeros, op_widen(g), y->sources[1], y->axis), table->dtype);
}

bool rule_exists(const Node *node, int index) {
    bool is_step = node->kind == NODE_APPLY &&
                   ((node->op >= OP_FLOOR && node->op <= OP_ROUND) || node->op == OP_FLOOR_DIVIDE);
    return node->sources[index] && node->count > 0 && !is_step;
}

Node *rule_apply(Node *node, int index, Node *cotangent) {
    Node *source = node->sources[index];
    switch (node->kind) {
    case NODE_APPLY: return through_apply(node, index, cotangent);
    case NODE_VIEW: return through_view(node, source, cotangent);
    case NODE_REDUCE: return through_reduce(node, source, cotangent);
    case NODE_SCAN: return through_running_sum(cotangent, __builtin_ctz(node->axes));
    case NODE_GATHER: return through_gather(node, source, cotangent);
    case NODE_UPDATE: return through_update(node, index, cotangent);
    case NODE_SCATTER: return through_scatter(node, index, cotangent);
    case NODE_COMPLEX: return op_part(cotangent, index);
    case NODE_PART:
        return node->op == PART_REAL ? op_complex(cotangent, weak_int(0))
                                     : op_complex(weak_int(0), cotangent);
    case NODE_MATMUL:
        return index == 0 ? op_matmul(cotangent, op_matrix_transpose(node->sources[1]))
                          : op_matmul(op_matrix_transpose(node->sources[0]), cotangent);
    default: return op_to_device(cotangent, node_device(source));
    }
}
