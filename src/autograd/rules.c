#include "autograd/rules.h"

#include "autograd/rules_elementwise.h"
#include "ops/arrange.h"
#include "ops/maths.h"
#include "ops/product.h"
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

static Node *through_reduce(Node *y, Node *x, Node *g) {
    if (y->op == OP_ADD) return op_broadcast(g, node_shape(x));
    if (y->op == OP_MUL)
        return op_cast(op_mul(g, op_product_of_others(op_widen(x), y->axes)), x->dtype);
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
