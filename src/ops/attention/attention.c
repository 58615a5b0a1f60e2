/* Checks the operands of an attention, and brings them to the form of problem.h. */
#include "ops/attention/problem.h"
#include "ops/maths.h"
#include "ops/split/placing.h"

#include <inttypes.h>
#include <math.h>

/* The size of the axis that is `from_end` before the last, which may be missing. */
static int64_t size_at(const Node *x, int from_end) {
    return from_end < x->rank ? x->dims[x->rank - 1 - from_end] : 1;
}

static plait_shape batch_of(const Node *x) {
    return plait_shape_from(x->dims, (size_t)max_i64(x->rank - 3, 0));
}

static plait_shape with_last_three(plait_shape batch, int64_t heads, int64_t rows,
                                   int64_t columns) {
    batch.dims[batch.rank++] = heads;
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

static plait_status find_batch(const Node *q, const Node *k, const Node *v, plait_shape *batch) {
    const plait_shape of_keys = batch_of(k);
    const plait_shape of_values = batch_of(v);
    *batch = batch_of(q);
    if (q->rank < 2 || k->rank < 2 || v->rank < 2 || size_at(q, 0) != size_at(k, 0) ||
        size_at(k, 1) != size_at(v, 1) || size_at(k, 2) != size_at(v, 2) ||
        !shape_broadcast(batch, &of_keys) || !shape_broadcast(batch, &of_values)) {
        return FAIL(PLAIT_ERROR_SHAPE,
                    "queries of shape %s, keys of shape %s and values of shape %s do not match",
                    node_shape_text(q).text, node_shape_text(k).text, node_shape_text(v).text);
    }
    const int64_t heads = size_at(q, 2);
    const int64_t key_heads = size_at(k, 2);
    if (key_heads == 0 ? heads == 0 : heads % key_heads == 0) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "%" PRId64 " key heads do not divide %" PRId64 " heads",
                key_heads, heads);
}

static plait_status check_mask(const Node *mask, const plait_shape *scores) {
    if (mask->dtype != PLAIT_BOOL && !dtype_is_float(mask->dtype))
        return FAIL(PLAIT_ERROR_DTYPE, "a mask must be bool or a float, not %s",
                    plait_dtype_name(mask->dtype));
    plait_shape widened = node_shape(mask);
    if (shape_broadcast(&widened, scores) && shape_equal(&widened, scores)) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "a mask of shape %s does not broadcast to scores of shape %s",
                node_shape_text(mask).text, shape_text(scores).text);
}

/* `x` broadcast to `batch`, which becomes one axis. */
static Node *with_rank_four(Node *x, plait_shape batch) {
    int64_t count = 0;
    if (!x || shape_count(&batch, &count) != PLAIT_OK) return NULL;
    const plait_shape shape = PLAIT_SHAPE(count, size_at(x, 2), size_at(x, 1), size_at(x, 0));
    return op_reshape(
        op_broadcast(x, with_last_three(batch, shape.dims[1], shape.dims[2], shape.dims[3])),
        shape);
}

static Node *prepare_mask(Node *mask, const Node *q, plait_shape batch) {
    if (mask->dtype != PLAIT_BOOL && mask->dtype != q->dtype)
        mask = op_cast(mask, dtype_computed(q->dtype));
    if (mask && !node_device(mask))
        mask = op_full(node_device(q), mask->dtype, (plait_shape){0}, mask);
    if (!mask) return NULL;
    const bool is_shared = mask->count == size_at(mask, 0) * size_at(mask, 1) * size_at(mask, 2);
    if (!is_shared) return with_rank_four(mask, batch);
    return op_reshape(mask, PLAIT_SHAPE(1, size_at(mask, 2), size_at(mask, 1), size_at(mask, 0)));
}

static Node *prepare_offset(const plait_attention_options *options) {
    if (!options->query_offset.id) return weak_int(0);
    Node *offset = call_tensor(options->query_offset);
    if (!offset) return NULL;
    if (!options->causal) return REFUSE(PLAIT_ERROR_ARGUMENT, "`query_offset` needs `causal`");
    if (!dtype_is_integer(offset->dtype))
        return REFUSE(PLAIT_ERROR_DTYPE, "`query_offset` must be an integer, not %s",
                      plait_dtype_name(offset->dtype));
    if (offset->rank == 0) return offset;
    return REFUSE(PLAIT_ERROR_SHAPE, "`query_offset` has shape %s, and not rank 0",
                  node_shape_text(offset).text);
}

/* A kernel has one binding for a mask and for an offset on the device, so those become one. */
static plait_status make_causal(AttentionProblem *problem, Node *offset) {
    const int64_t rows = problem->q->dims[AXIS_ROW];
    const int64_t columns = problem->k->dims[AXIS_ROW];
    if (offset->dtype == PLAIT_U64) offset = op_binary(OP_MIN, offset, weak_int(columns));
    offset = op_binary(OP_MAX, op_cast(offset, PLAIT_I64), weak_int(-rows));
    offset = op_binary(OP_MIN, offset, weak_int(columns));
    if (rows + columns <= INT32_MAX) offset = op_cast(offset, PLAIT_I32);
    TRY(status_of(offset));
    if (!node_device(offset) || !problem->mask) {
        problem->offset = offset;
        return PLAIT_OK;
    }
    Node *seen = causal_mask(problem, offset);
    Node *mask = problem->mask;
    problem->mask = mask->dtype == PLAIT_BOOL ? op_binary(OP_AND, seen, mask)
                                              : op_where(seen, mask, weak_float(-INFINITY));
    return status_of(problem->mask);
}

static plait_status check_types(Node *const *operands, Node *mask, Node *offset,
                                plait_dtype *dtype) {
    Device *device = NULL;
    Node *const all[] = {operands[0], operands[1], operands[2], offset, mask};
    TRY(common_device(all, COUNT_OF(all) - !mask, &device));
    TRY(common_dtype(operands, 3, dtype));
    return dtype_is_float(*dtype) ? PLAIT_OK : status_of(refuse_dtype(*dtype));
}

/* Without a size, every dot product is 0, as it is with one zero each. */
static Node *prepare_operand(Node *x, plait_dtype dtype, plait_shape batch) {
    x = with_rank_four(op_cast(x, dtype), batch);
    if (!x || x->dims[AXIS_COLUMN] > 0) return x;
    return op_full(node_device(x), dtype, shape_with_size(node_shape(x), AXIS_COLUMN, 1),
                   weak_int(0));
}

static plait_shape without_heads(plait_shape shape, bool is_matrix) {
    return is_matrix ? PLAIT_SHAPE(shape.dims[1], shape.dims[2]) : shape;
}

static Node *solve(const AttentionProblem *problem);

/* A member's share of an operand, which is all of it if it broadcasts along the split of `q`. */
static Node *share_of(Node *x, const Node *q, size_t member) {
    if (!node_device(x)) return x;
    const Layout *split = split_of(q);
    const bool is_spread = x->rank == 0 || x->dims[split->axis] != q->dims[split->axis];
    return op_member_part(op_place(x, node_device(q), is_spread ? &REPLICATED : split), member);
}

/* Each member attends within its own sequences, and so need not store their scores. */
static Node *solve_by_members(const AttentionProblem *problem) {
    const Node *q = problem->q;
    Node *parts[PLAIT_MAX_MEMBERS] = {NULL};
    for (size_t i = 0; i < member_count(q); i++) {
        AttentionProblem own = *problem;
        Node **operands[] = {&own.q, &own.k, &own.v, &own.mask, &own.offset};
        for (size_t j = 0; j < COUNT_OF(operands); j++) {
            if (*operands[j] && !(*operands[j] = share_of(*operands[j], q, i))) return NULL;
        }
        const plait_shape shape =
            shape_with_size(node_shape(own.q), AXIS_COLUMN, own.v->dims[AXIS_COLUMN]);
        parts[i] = own.q->count > 0 ? solve(&own) : op_blank(node_device(own.q), q->dtype, shape);
    }
    return op_join(node_device(q), parts, member_count(q), split_of(q)->axis);
}

static Node *solve(const AttentionProblem *problem) {
    const Node *q = partitioned(problem->q);
    if (!q) return NULL;
    if (is_split_along(q, AXIS_BATCH) ||
        (is_split_along(q, AXIS_HEAD) && q->dims[AXIS_HEAD] == problem->k->dims[AXIS_HEAD]))
        return solve_by_members(problem);
    return attention_can_fuse(problem) ? attention_fused(problem) : attention_composed(problem);
}

Node *op_attention(Node *q, Node *k, Node *v, Node *mask, const plait_attention_options *options) {
    Node *offset = prepare_offset(options);
    plait_dtype dtype = PLAIT_NO_DTYPE;
    plait_shape batch;
    if (!offset || find_batch(q, k, v, &batch) != PLAIT_OK ||
        check_types((Node *[]){q, k, v}, mask, offset, &dtype) != PLAIT_OK)
        return NULL;
    if (!isfinite(options->scale)) return REFUSE(PLAIT_ERROR_ARGUMENT, "`scale` is not finite");
    const bool is_matrix = q->rank == 2 && k->rank == 2 && v->rank == 2;
    const plait_shape shape = without_heads(
        with_last_three(batch, size_at(q, 2), size_at(q, 1), size_at(v, 0)), is_matrix);
    const plait_shape scores = shape_with_size(shape, shape.rank - 1, size_at(k, 1));
    int64_t count = 0;
    if (shape_count(&shape, &count) != PLAIT_OK || (mask && check_mask(mask, &scores) != PLAIT_OK))
        return NULL;
    if (count == 0 || size_at(k, 1) == 0) return op_full(node_device(q), dtype, shape, weak_int(0));

    AttentionProblem problem = {
        .q = prepare_operand(q, dtype, batch),
        .k = prepare_operand(k, dtype, batch),
        .v = prepare_operand(v, dtype, batch),
        .scale = options->scale != 0 ? options->scale : 1 / sqrt(fmax((double)size_at(q, 0), 1))};
    if (!problem.q || !problem.k || !problem.v) return NULL;
    if (mask) problem.mask = prepare_mask(mask, problem.q, batch);
    if (mask && !problem.mask) return NULL;
    if (options->causal && make_causal(&problem, offset) != PLAIT_OK) return NULL;
    return op_reshape(solve(&problem), shape);
}

plait_tensor plait_attention(plait_tensor q, plait_tensor k, plait_tensor v, plait_tensor mask,
                             const plait_attention_options *options) {
    call_begin(__func__);
    Node *nodes[] = {call_tensor(q), call_tensor(k), call_tensor(v),
                     mask.id ? call_tensor(mask) : NULL};
    plait_attention_options taken;
    const bool is_valid = nodes[0] && nodes[1] && nodes[2] && (nodes[3] || !mask.id) &&
                          struct_take(&taken, sizeof taken, options) == PLAIT_OK;
    return call_return(is_valid ? op_attention(nodes[0], nodes[1], nodes[2], nodes[3], &taken)
                                : NULL);
}
