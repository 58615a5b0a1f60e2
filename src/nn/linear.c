/* Linear layers, embeddings and dropout. */
#include "nn/layers.h"
#include "ops/random.h"

enum { ROWS, WEIGHT, RESULT, COTANGENT };

/* The rule of a product would give the weight's gradient transposed in memory. */
static Node *through_projection(Node *const *given, size_t input) {
    return input == ROWS ? op_matmul(given[COTANGENT], given[WEIGHT])
                         : op_matmul(op_matrix_transpose(given[COTANGENT]), given[ROWS]);
}

static Node *project(Node *rows, Node *weight) {
    static const NodeRule rule = {through_projection, RESULT};
    return with_node_rule(&rule, (Node *[]){rows, weight},
                          op_matmul(rows, op_matrix_transpose(weight)));
}

Node *op_linear(Node *x, Node *weight, Node *bias) {
    if (!x || !weight || !bias) return NULL;
    if (x->rank == 0 || weight->rank != 2 || x->dims[x->rank - 1] != weight->dims[1]) {
        return REFUSE(PLAIT_ERROR_SHAPE,
                      "an input of shape %s does not fit a weight of shape %s, which is (out, in)",
                      node_shape_text(x).text, node_shape_text(weight).text);
    }
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (!require_shape(bias, PLAIT_SHAPE(weight->dims[0]), "bias") ||
        common_dtype((Node *[]){x, weight, bias}, 3, &dtype) != PLAIT_OK)
        return NULL;
    Node *rows = op_reshape(x, PLAIT_SHAPE(size_between(x, 0, x->rank - 1), weight->dims[1]));
    Node *result = project(op_cast(rows, dtype), op_cast(weight, dtype));
    if (!is_absent(bias)) result = op_add(result, bias);
    return op_reshape(result, shape_with_size(node_shape(x), x->rank - 1, weight->dims[0]));
}

static Node *embedding(Node *indices, Node *table) {
    if (!indices || !table) return NULL;
    if (table->rank != 2) {
        return REFUSE(PLAIT_ERROR_SHAPE, "the table must have shape (count, size), not %s",
                      node_shape_text(table).text);
    }
    indices = prepare_indices(table, indices, &(int){0});
    return op_take(table, from_start_only(indices, table->dims[0]), 0);
}

static Node *dropout(Node *x, double probability, Node *key) {
    key = as_key(key, "key");
    if (!x || !key || check_fraction(probability, "probability") != PLAIT_OK) return NULL;
    if (probability == 0) return x;
    Node *is_dropped = op_bernoulli(node_device(x), node_shape(x), key, weak_float(probability));
    Node *scaled = times(op_widen(x), probability < 1 ? 1 / (1 - probability) : 0);
    return op_cast(replaced(scaled, is_dropped, 0), x->dtype);
}

plait_tensor plait_linear(plait_tensor x, plait_tensor weight, plait_tensor bias) {
    RETURN_TENSOR(op_linear(call_floats(x, "input"), call_floats(weight, "weight"),
                            call_optional(bias, "bias")));
}

plait_tensor plait_embedding(plait_tensor indices, plait_tensor table) {
    RETURN_TENSOR(embedding(call_tensor(indices), call_floats(table, "table")));
}

plait_tensor plait_dropout(plait_tensor x, double probability, plait_tensor key) {
    RETURN_TENSOR(dropout(call_floats(x, "input"), probability, call_tensor(key)));
}
