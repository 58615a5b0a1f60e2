#include "ops/attention/problem.h"

#include <math.h>

Node *causal_mask(const AttentionProblem *problem, Node *offset) {
    Device *device = node_device(problem->q);
    Node *rows = op_positions_along(device, ATTENTION_RANK, AXIS_ROW, problem->q->dims[AXIS_ROW]);
    Node *columns =
        op_positions_along(device, ATTENTION_RANK, AXIS_COLUMN, problem->k->dims[AXIS_ROW]);
    return op_binary(OP_LESS_EQUAL, op_sub(columns, rows), offset);
}

/* `x` with the rows of all the heads that share a key head in one matrix, or back again. */
static Node *with_heads(Node *x, int64_t heads) {
    if (!x) return NULL;
    const int64_t rows = x->dims[AXIS_HEAD] * x->dims[AXIS_ROW] / heads;
    return op_reshape(x, PLAIT_SHAPE(x->dims[AXIS_BATCH], heads, rows, x->dims[AXIS_COLUMN]));
}

static Node *hide(Node *scores, Node *mask) {
    if (!mask) return NULL;
    return mask->dtype == PLAIT_BOOL ? op_where(mask, scores, weak_float(-INFINITY))
                                     : op_add(scores, mask);
}

/* The softmax of each row, or zeros if all of it is hidden. */
static Node *weights_of(Node *scores) {
    const uint32_t along_keys = 1U << AXIS_COLUMN;
    Node *top = op_reduce(OP_MAX, op_stop_gradient(scores), along_keys);
    Node *is_blind = op_binary(OP_EQUAL, top, weak_float(-INFINITY));
    Node *weights = op_unary(OP_EXP, op_sub(scores, op_where(is_blind, weak_int(0), top)));
    return op_div(weights, op_where(is_blind, weak_int(1), op_reduce(OP_ADD, weights, along_keys)));
}

Node *attention_composed(const AttentionProblem *problem) {
    const int64_t heads = problem->q->dims[AXIS_HEAD];
    const int64_t key_heads = problem->k->dims[AXIS_HEAD];
    Node *products = op_matmul(with_heads(op_widen(problem->q), key_heads),
                               op_matrix_transpose(op_widen(problem->k)));
    Node *scores = op_mul(with_heads(products, heads), weak_float(problem->scale));
    if (problem->mask) scores = hide(scores, problem->mask);
    if (problem->offset) scores = hide(scores, causal_mask(problem, problem->offset));
    Node *sums = op_matmul(with_heads(weights_of(scores), key_heads), op_widen(problem->v));
    return op_cast(with_heads(sums, heads), problem->q->dtype);
}
