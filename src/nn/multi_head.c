/* Multi-head attention: projections around op_attention(). */
#include "nn/layers.h"
#include "ops/attention/problem.h"

#include <inttypes.h>

/* From (..., size) to (..., parts, size / parts). */
static Node *split_last(Node *x, int64_t parts) {
    if (!x) return NULL;
    plait_shape shape = shape_with_size(node_shape(x), x->rank - 1, parts);
    shape.dims[shape.rank++] = x->dims[x->rank - 1] / parts;
    return op_reshape(x, shape);
}

static Node *swap_heads_and_time(Node *x) {
    return op_moveaxis(x, PLAIT_AXES(-2), PLAIT_AXES(-3));
}

/* Replaces the query, key and value by their projections. */
static plait_status project_inputs(Node **inputs, Node *weight, Node *bias) {
    if (inputs[0] == inputs[1] && inputs[1] == inputs[2])
        return unstack(split_last(op_linear(inputs[0], weight, bias), 3), inputs[0]->rank - 1,
                       inputs);
    const int64_t size = weight->dims[1];
    Node *weights[3] = {NULL};
    Node *biases[3] = {bias, bias, bias};
    TRY(unstack(op_reshape(weight, PLAIT_SHAPE(3, size, size)), 0, weights));
    if (!is_absent(bias)) TRY(unstack(split_last(bias, 3), 0, biases));
    for (int i = 0; i < 3; i++) inputs[i] = op_linear(inputs[i], weights[i], biases[i]);
    return PLAIT_OK;
}

static plait_status check_attended(Node *const *inputs, int64_t head_count) {
    if (!inputs[0] || !inputs[1] || !inputs[2]) return status_of(NULL);
    for (int i = 0; i < 3; i++) {
        if (inputs[i]->rank >= 2 && inputs[i]->rank < PLAIT_MAX_RANK) continue;
        return FAIL(PLAIT_ERROR_SHAPE, "an input must have shape (..., time, size), not %s",
                    node_shape_text(inputs[i]).text);
    }
    return check_heads(inputs[0]->dims[inputs[0]->rank - 1], head_count);
}

plait_status check_heads(int64_t size, int64_t head_count) {
    if (head_count > 0 && size % head_count == 0) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "%" PRId64 " heads do not divide a size of %" PRId64, head_count,
                size);
}

static Node *attend(Node **inputs, const plait_tensor *weights, int64_t head_count,
                    plait_tensor mask, const plait_attention_options *theirs) {
    plait_attention_options options;
    Node *visible = mask.id ? call_tensor(mask) : NULL;
    if (check_attended(inputs, head_count) != PLAIT_OK || (mask.id && !visible) ||
        REQUIRE(weights) != PLAIT_OK || struct_take(&options, sizeof options, theirs) != PLAIT_OK)
        return NULL;
    const int64_t size = inputs[0]->dims[inputs[0]->rank - 1];
    Node *weight = require_shape(call_floats(weights[0], "in_proj_weight"),
                                 PLAIT_SHAPE(3 * size, size), "in_proj_weight");
    Node *bias = require_shape(call_optional(weights[1], "in_proj_bias"), PLAIT_SHAPE(3 * size),
                               "in_proj_bias");
    if (!weight || !bias || project_inputs(inputs, weight, bias) != PLAIT_OK) return NULL;
    for (int i = 0; i < 3; i++) {
        inputs[i] = swap_heads_and_time(split_last(inputs[i], head_count));
        if (!inputs[i]) return NULL;
    }
    Node *heads =
        swap_heads_and_time(op_attention(inputs[0], inputs[1], inputs[2], visible, &options));
    if (!heads) return NULL;
    const plait_shape joined = plait_shape_from(heads->dims, (size_t)heads->rank - 1);
    return op_linear(op_reshape(heads, shape_with_size(joined, joined.rank - 1, size)),
                     call_floats(weights[2], "out_proj.weight"),
                     call_optional(weights[3], "out_proj.bias"));
}

plait_tensor plait_multi_head_attention(plait_tensor query, plait_tensor key, plait_tensor value,
                                        const plait_tensor *weights, int64_t head_count,
                                        plait_tensor mask, const plait_attention_options *options) {
    call_begin(__func__);
    Node *inputs[] = {call_floats(query, "query"), call_floats(key, "key"),
                      call_floats(value, "value")};
    return call_return(attend(inputs, weights, head_count, mask, options));
}
