#include "autograd/rules.h"

#include "autograd/rules_elementwise.h"
#include "ops/arrange.h"
#include "ops/maths.h"
#include "ops/rule.h"
#include "ops/scan.h"
#include "ops/split/placing.h"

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

/* For each element, the product of the others along `axis`, from that of the axis's halves
 * multiplied together. Dividing the whole product would go wrong at a zero, an infinity or an
 * underflow. */
static Node *others_along(Node *x, int axis) {
    if (!x || x->dims[axis] == 1)
        return x ? op_full(node_device(x), x->dtype, node_shape(x), weak_int(1)) : NULL;
    int64_t half = x->dims[axis] / 2;
    Node *first = op_part_along(x, axis, 0, half);
    Node *second = op_part_along(x, axis, half, 2 * half);
    Node *odd_one = op_part_along(x, axis, 2 * half, PLAIT_OPEN);
    Node *others =
        others_along(op_concat((Node *[]){op_mul(first, second), odd_one}, 2, axis), axis);
    Node *of_pairs = op_part_along(others, axis, 0, half);
    return op_concat((Node *[]){op_mul(of_pairs, second), op_mul(of_pairs, first),
                                op_part_along(others, axis, half, PLAIT_OPEN)},
                     3, axis);
}

/* As in plait_prod(), a zero among the others gives 0, even if the rest of them overflow. */
static Node *absorbed_others(Node *x, int axis) {
    Node *others = others_along(x, axis);
    Node *is_zero = op_cast(equals(x, 0), PLAIT_I32);
    Node *is_absorbed = op_binary(OP_LESS, is_zero, op_reduce(OP_ADD, is_zero, 1U << axis));
    Node *zero_or_nan = op_reduce(OP_ADD, times(x, 0), 1U << axis);
    return with_gradient_of(others,
                            op_where(both(is_absorbed, op_isnan(others)), zero_or_nan, others));
}

static Node *through_product(const Node *y, Node *x, Node *g) {
    Node *wide = op_widen(x);
    for (int axis = 0; axis < y->rank; axis++) {
        if (!mask_has(y->axes, axis)) continue;
        g = op_mul(g, absorbed_others(wide, axis));
        wide = op_reduce(OP_MUL, wide, 1U << axis);
    }
    return op_cast(g, x->dtype);
}

static Node *through_reduce(Node *y, Node *x, Node *g) {
    if (y->op == OP_ADD) return op_broadcast(g, node_shape(x));
    if (y->op == OP_MUL) return through_product(y, x, g);
    Node *wins = op_binary(OP_OR, op_binary(OP_EQUAL, x, y), op_binary(OP_NOT_EQUAL, x, x));
    return op_where(wins, op_cast(op_div(g, count_true(wins, y)), x->dtype), weak_int(0));
}

/* Any other scan that is differentiated is composed from elementwise operations. */
static Node *through_running_sum(Node *g, int axis) {
    if (!partitioned(g)) return NULL;
    if (is_split_along(g, axis)) return op_split_sum_from_end(g);
    return op_flip(op_scan(OP_ADD, op_flip(g, PLAIT_AXES(axis)), axis), PLAIT_AXES(axis));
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
    bool is_step = node->kind == NODE_APPLY && is_step_function((ScalarOp)node->op, index);
    return node->sources[index] && node->count > 0 && !is_step;
}

Node *rule_apply(Node *node, int index, Node *cotangent) {
    Node *source = node->sources[index];
    switch (node->kind) {
    case NODE_APPLY: return through_apply(node, index, cotangent);
    case NODE_VIEW: return through_view(node, source, cotangent);
    case NODE_REDUCE: return through_reduce(node, source, cotangent);
    case NODE_SCAN:
        return through_running_sum(op_split_as(cotangent, node), __builtin_ctz(node->axes));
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
