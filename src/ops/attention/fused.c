/* The two passes of a fused attention, and the rule that joins them. */
#include "ops/attention/fused.h"

#include "ops/launch.h"
#include "ops/rule.h"

enum { ALIGNED_ELEMENTS = 8 };

/* What the rule is given. A mask without a device is none, and so is an offset that is a float. */
enum {
    AT_Q,
    AT_K,
    AT_V,
    AT_MASK,
    AT_PACKED,
    AT_OFFSET,
    AT_SCALE,
    AT_STATISTICS,
    RULE_INPUTS,
    AT_RESULT = RULE_INPUTS,
    AT_COTANGENT
};

static Causality causality_of(const AttentionProblem *problem) {
    const Node *offset = problem->offset;
    if (!offset) return CAUSAL_NOT;
    if (node_device(offset) || offset->is_symbolic) return CAUSAL_FROM_OFFSET;
    return offset->scalar.integer == 0 ? CAUSAL_FROM_START : CAUSAL_FROM_OFFSET;
}

static AttentionCall describe(const AttentionProblem *problem) {
    const Node *q = problem->q;
    AttentionCall call = {.sizes = {.dtype = q->dtype,
                                    .causality = causality_of(problem),
                                    .may_vary = !node_device(q)->options.deterministic,
                                    .scale = problem->scale,
                                    .batch = q->dims[AXIS_BATCH],
                                    .heads = q->dims[AXIS_HEAD],
                                    .key_heads = problem->k->dims[AXIS_HEAD],
                                    .queries = q->dims[AXIS_ROW],
                                    .keys = problem->k->dims[AXIS_ROW],
                                    .size = q->dims[AXIS_COLUMN],
                                    .value_size = problem->v->dims[AXIS_COLUMN]}};
    call.bindings[ATTENTION_Q] = placing_find(problem->q, true, &call.sizes.q);
    call.bindings[ATTENTION_K] = placing_find(problem->k, true, &call.sizes.k);
    call.bindings[ATTENTION_V] = placing_find(problem->v, true, &call.sizes.v);
    call.bindings[ATTENTION_OFFSET] = problem->offset;
    if (problem->mask) {
        call.sizes.mask_dtype = problem->mask->dtype;
        call.bindings[ATTENTION_MASK] = placing_find(problem->mask, false, &call.sizes.mask);
    }
    return call;
}

static plait_status run(AttentionCall *call) {
    Node **bindings = call->bindings;
    Node *q = bindings[ATTENTION_Q];
    const bool is_backward = call->sizes.is_backward;
    const size_t count = is_backward ? ATTENTION_BINDINGS : ATTENTION_STATISTICS + 1;
    const size_t first_written = is_backward ? ATTENTION_GRADIENTS : ATTENTION_RESULT;
    for (size_t i = first_written; i < count; i++) TRY(status_of(bindings[i]));
    const Routine routine = {.kind = ROUTINE_ATTENTION, .attention = call->sizes};
    if (!device_takes_routine(node_device(q), &routine)) return attention_launch(call);
    if (!bindings[ATTENTION_MASK]) bindings[ATTENTION_MASK] = q;
    bindings[ATTENTION_OFFSET] =
        call->sizes.causality == CAUSAL_FROM_OFFSET
            ? op_full(node_device(q), PLAIT_I32, (plait_shape){0}, bindings[ATTENTION_OFFSET])
            : q;
    return launch_routine(&routine, bindings, count, bindings + first_written,
                          count - first_written);
}

/* Where the operands are the thirds of one tensor, so are their gradients. */
static plait_status run_backward(const AttentionProblem *problem, Node *const *given,
                                 Node **gradients) {
    AttentionCall call = describe(problem);
    Attention *sizes = &call.sizes;
    sizes->is_backward = true;
    call.bindings[ATTENTION_RESULT] = placing_find(given[AT_RESULT], true, &sizes->result);
    call.bindings[ATTENTION_COTANGENT] = placing_find(given[AT_COTANGENT], true, &sizes->cotangent);
    call.bindings[ATTENTION_STATISTICS] = given[AT_STATISTICS];

    const bool is_packed = placing_of_packed(problem, sizes->gradients) == given[AT_PACKED];
    const Placing *const operands[] = {&sizes->q, &sizes->k, &sizes->v};
    int64_t count = 0;
    for (int i = AT_Q; i <= AT_V && !is_packed; i++) {
        sizes->gradients[i] = placing_dense(node_shape(given[i]), operands[i], count);
        count += round_up(given[i]->count, ALIGNED_ELEMENTS);
    }
    call.bindings[ATTENTION_GRADIENTS] =
        op_blank(node_device(problem->q), sizes->dtype,
                 is_packed ? node_shape(given[AT_PACKED]) : PLAIT_SHAPE(count));
    TRY(run(&call));
    Node *all = call.bindings[ATTENTION_GRADIENTS];
    if (is_packed) gradients[AT_PACKED] = all;
    for (int i = AT_Q; i <= AT_V && !is_packed; i++) {
        gradients[i] = placing_view(all, node_shape(given[i]), &sizes->gradients[i]);
        TRY(status_of(gradients[i]));
    }
    return PLAIT_OK;
}

static plait_status find_gradients(const void *context, Node *const *given, Node **gradients) {
    (void)context;
    const AttentionProblem problem = {
        .q = given[AT_Q],
        .k = given[AT_K],
        .v = given[AT_V],
        .mask = node_device(given[AT_MASK]) ? given[AT_MASK] : NULL,
        .offset = dtype_is_float(given[AT_OFFSET]->dtype) ? NULL : given[AT_OFFSET],
        .scale = given[AT_SCALE]->scalar.real};
    /* New nodes are on no tape but those of outer differentiations. */
    Node *probe = op_add(given[AT_RESULT], given[AT_COTANGENT]);
    TRY(status_of(probe));
    if (probe->tapes || given[AT_MASK]->tapes)
        return attention_composed_gradients(&problem, given[AT_COTANGENT], gradients);
    return run_backward(&problem, given, gradients);
}

static plait_status apply_rule(void *context, const plait_tensor *handles, plait_tensor *shares) {
    return call_on_nodes(find_gradients, context, RULE_INPUTS, 1, handles, shares);
}

static Node *with_rule(const AttentionProblem *problem, Node *result, Node *statistics) {
    Placing unused[3];
    Node *packed = placing_of_packed(problem, unused);
    Node *const inputs[RULE_INPUTS] = {problem->q,
                                       problem->k,
                                       problem->v,
                                       problem->mask ? problem->mask : weak_int(0),
                                       packed ? packed : weak_int(0),
                                       problem->offset ? problem->offset : weak_float(0),
                                       weak_float(problem->scale),
                                       statistics};
    for (size_t i = 0; i < RULE_INPUTS; i++) {
        if (!inputs[i]) return NULL;
    }
    const GradientRule rule = {apply_rule, NULL, RULE_INPUTS, 1, NULL};
    return result && attach_rule(rule, inputs, &result) == PLAIT_OK ? result : NULL;
}

/* Software drivers silently end a thread's loops after 65,535 steps in all. */
static bool outlasts_software(const AttentionProblem *problem) {
    enum { MOST_STEPS = 60000, LEAST_BLOCK = 16, CHUNK = 32, STEPS_OF_A_CHUNK = 22 };
    const int64_t *dims = problem->q->dims;
    const int64_t sharers = dims[AXIS_HEAD] / problem->k->dims[AXIS_HEAD];
    const int64_t blocks = max_i64(ceil_div(problem->k->dims[AXIS_ROW], LEAST_BLOCK),
                                   sharers * ceil_div(dims[AXIS_ROW], LEAST_BLOCK));
    const int64_t chunks =
        ceil_div(dims[AXIS_COLUMN], CHUNK) + ceil_div(problem->v->dims[AXIS_COLUMN], CHUNK);
    return blocks > MOST_STEPS / STEPS_OF_A_CHUNK / chunks;
}

bool attention_can_fuse(const AttentionProblem *problem) {
    enum { LARGEST_SIZE = 256, LONGEST_AXIS = 1 << 29 };
    const Node *q = problem->q;
    int64_t longest = problem->k->dims[AXIS_ROW];
    for (int axis = 0; axis < AXIS_COLUMN; axis++) longest = max_i64(longest, q->dims[axis]);
    return longest <= LONGEST_AXIS && !node_is_on_group(q) &&
           max_i64(q->dims[AXIS_COLUMN], problem->v->dims[AXIS_COLUMN]) <= LARGEST_SIZE &&
           !(node_device(q)->target.is_software && outlasts_software(problem));
}

Node *attention_fused(const AttentionProblem *problem) {
    AttentionCall call = describe(problem);
    Attention *sizes = &call.sizes;
    Device *device = node_device(problem->q);
    const plait_shape shape =
        shape_with_size(node_shape(problem->q), AXIS_COLUMN, sizes->value_size);
    const int64_t count = attention_query_count(sizes);
    /* Laid out as the queries are, the heads can be joined again without a copy. */
    sizes->result = placing_dense(shape, &sizes->q, 0);
    call.bindings[ATTENTION_RESULT] =
        op_blank(device, sizes->dtype, PLAIT_SHAPE(count, sizes->value_size));
    call.bindings[ATTENTION_STATISTICS] =
        op_blank(device, dtype_computed(sizes->dtype),
                 PLAIT_SHAPE(1 + attention_has_remainders(sizes), count));
    if (run(&call) != PLAIT_OK) return NULL;
    return with_rule(problem, placing_view(call.bindings[ATTENTION_RESULT], shape, &sizes->result),
                     call.bindings[ATTENTION_STATISTICS]);
}
