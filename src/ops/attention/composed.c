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

/* Each row of `x` times the matrix of its key head, or that matrix's transpose. */
static Node *times_shared(Node *x, Node *matrices, bool is_transposed) {
    if (!x) return NULL;
    Node *right = is_transposed ? op_matrix_transpose(op_widen(matrices)) : op_widen(matrices);
    return with_heads(op_matmul(with_heads(op_widen(x), matrices->dims[AXIS_HEAD]), right),
                      x->dims[AXIS_HEAD]);
}

static Node *weights_for(const AttentionProblem *problem) {
    Node *scores = op_mul(times_shared(problem->q, problem->k, true), weak_float(problem->scale));
    if (problem->mask) scores = hide(scores, problem->mask);
    if (problem->offset) scores = hide(scores, causal_mask(problem, problem->offset));
    return weights_of(scores);
}

Node *attention_composed(const AttentionProblem *problem) {
    return op_cast(times_shared(weights_for(problem), problem->v, false), problem->q->dtype);
}

/* For each key, the weighted sum of the `rows` of all the heads that share it. */
static Node *sum_by_key(Node *weights, Node *rows, int64_t key_heads) {
    return op_matmul(op_matrix_transpose(with_heads(weights, key_heads)),
                     with_heads(op_widen(rows), key_heads));
}

static Node *sum_to_shape_of(Node *x, const Node *like) {
    uint32_t axes = 0;
    for (int axis = 0; axis < ATTENTION_RANK; axis++)
        axes |= (uint32_t)(like->dims[axis] == 1) << axis;
    return op_reduce(OP_ADD, x, axes);
}

plait_status attention_composed_gradients(const AttentionProblem *problem, Node *cotangent,
                                          Node **gradients) {
    const int64_t key_heads = problem->k->dims[AXIS_HEAD];
    Node *weights = weights_for(problem);
    Node *slopes = times_shared(cotangent, problem->v, true);
    Node *overlaps = op_reduce(OP_ADD, op_mul(weights, slopes), 1U << AXIS_COLUMN);
    slopes = op_mul(weights, op_sub(slopes, overlaps));
    Node *scaled = op_mul(slopes, weak_float(problem->scale));
    const plait_dtype dtype = problem->q->dtype;
    gradients[0] = op_cast(times_shared(scaled, problem->k, false), dtype);
    gradients[1] = op_cast(sum_by_key(scaled, problem->q, key_heads), dtype);
    gradients[2] = op_cast(sum_by_key(weights, cotangent, key_heads), dtype);
    for (int i = 0; i < 3; i++) TRY(status_of(gradients[i]));
    if (!problem->mask || !problem->mask->tapes) return PLAIT_OK;
    gradients[3] = op_cast(sum_to_shape_of(slopes, problem->mask), problem->mask->dtype);
    return status_of(gradients[3]);
}
