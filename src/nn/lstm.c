/* The LSTM, as a graph with nodes for every step. */
#include "nn/layers.h"

#include <stdlib.h>

enum { MOST_STEPS = 1 << 16, WEIGHTS_PER_LAYER = 4 };

typedef enum { GATE_INPUT, GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATE_COUNT } Gate;

/* Selecting rather than writing into zeros lets one kernel give the gradient of all four. */
static Node *through_gate(Node *const *given, size_t input) {
    Node *gates = op_positions_along(node_device(given[input]), 3, 1, GATE_COUNT);
    return op_where(op_binary(OP_EQUAL, gates, given[1]), op_expand_dims(given[3], 1), weak_int(0));
}

/* Of (batch, gate, hidden size). */
static Node *activated_gate(Node *gates, Gate gate) {
    static const NodeRule rule = {through_gate, 2};
    Node *sum = op_widen(
        with_node_rule(&rule, (Node *[]){gates, weak_int(gate)}, slice_at(gates, 1, gate)));
    return gate == GATE_CELL ? op_unary(OP_TANH, sum) : op_logistic(sum);
}

typedef struct {
    int time_axis;
    plait_shape state_shape; /* (layers, batch, hidden size) */
    Node **steps;            /* One for each point in time. */
    Node **hidden;           /* One for each layer. */
    Node **cell;
} Lstm;

static Node *run_steps(const Lstm *lstm, size_t layer, Node *projected, Node *recurrent) {
    const int64_t *state = lstm->state_shape.dims;
    if (unstack(projected, lstm->time_axis, lstm->steps) != PLAIT_OK) return NULL;
    const size_t step_count = (size_t)projected->dims[lstm->time_axis];
    Node *hidden = op_cast(lstm->hidden[layer], projected->dtype);
    Node *cell = op_widen(lstm->cell[layer]);
    for (size_t t = 0; t < step_count; t++) {
        Node *gates = op_reshape(op_add(op_linear(hidden, recurrent, absent()), lstm->steps[t]),
                                 PLAIT_SHAPE(state[1], GATE_COUNT, state[2]));
        if (!gates) return NULL;
        cell = op_add(op_mul(activated_gate(gates, GATE_FORGET), cell),
                      op_mul(activated_gate(gates, GATE_INPUT), activated_gate(gates, GATE_CELL)));
        hidden = op_mul(activated_gate(gates, GATE_OUTPUT), op_unary(OP_TANH, cell));
        lstm->steps[t] = hidden = op_cast(hidden, projected->dtype);
    }
    lstm->hidden[layer] = hidden;
    lstm->cell[layer] = op_cast(cell, projected->dtype);
    return op_stack(lstm->steps, step_count, lstm->time_axis);
}

static Node *run_layer(const Lstm *lstm, size_t layer, Node *x, const plait_tensor *weights) {
    const int64_t size = lstm->state_shape.dims[2];
    const int64_t gates = GATE_COUNT * size;
    Node *parts[] = {
        require_shape(call_floats(weights[0], "weight_ih"), PLAIT_SHAPE(gates, x->dims[2]),
                      "weight_ih"),
        require_shape(call_floats(weights[1], "weight_hh"), PLAIT_SHAPE(gates, size), "weight_hh"),
        require_shape(call_optional(weights[2], "bias_ih"), PLAIT_SHAPE(gates), "bias_ih"),
        require_shape(call_optional(weights[3], "bias_hh"), PLAIT_SHAPE(gates), "bias_hh"), x};
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (!parts[0] || !parts[1] || !parts[2] || !parts[3] ||
        common_dtype(parts, COUNT_OF(parts), &dtype) != PLAIT_OK)
        return NULL;
    Node *projected = op_linear(op_cast(x, dtype), parts[0], op_add(parts[2], parts[3]));
    return run_steps(lstm, layer, projected, op_cast(parts[1], dtype));
}

static plait_status start_state(const Lstm *lstm, const Node *x, plait_tensor given,
                                const char *role, Node **layers) {
    Node *state = given.id ? require_shape(call_floats(given, role), lstm->state_shape, role)
                           : op_full(node_device(x), x->dtype, lstm->state_shape, weak_int(0));
    return unstack(state, 0, layers);
}

static plait_status check_lstm(const Node *x, const Node *recurrent, int time_axis,
                               size_t layer_count) {
    if (x->rank != 3 || x->dims[time_axis] == 0) {
        return FAIL(PLAIT_ERROR_SHAPE, "the input must have 3 axes and a step, not shape %s",
                    node_shape_text(x).text);
    }
    if (recurrent->rank != 2) {
        return FAIL(PLAIT_ERROR_SHAPE, "the weight_hh must be a matrix, not of shape %s",
                    node_shape_text(recurrent).text);
    }
    if (layer_count > MOST_STEPS / (uint64_t)x->dims[time_axis])
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit of steps times layers is %d", MOST_STEPS);
    return PLAIT_OK;
}

static Node *lstm(Node *x, const plait_tensor *weights, size_t layer_count,
                  const plait_lstm_options *theirs, Node **final_state) {
    plait_lstm_options options;
    if (!x || REQUIRE(weights) != PLAIT_OK ||
        struct_take(&options, sizeof options, theirs) != PLAIT_OK)
        return NULL;
    if (layer_count == 0) return REFUSE(PLAIT_ERROR_ARGUMENT, "there are no layers");
    const int time_axis = options.batch_first;
    const Node *recurrent = call_tensor(weights[1]);
    if (!recurrent || check_lstm(x, recurrent, time_axis, layer_count) != PLAIT_OK) return NULL;
    Node **nodes = calloc(2 * layer_count + (size_t)x->dims[time_axis], sizeof(Node *));
    if (!nodes) return REFUSE(PLAIT_ERROR_MEMORY, "out of host memory");
    const Lstm run = {time_axis,
                      PLAIT_SHAPE((int64_t)layer_count, x->dims[1 - time_axis], recurrent->dims[1]),
                      nodes + 2 * layer_count, nodes, nodes + layer_count};
    if (start_state(&run, x, options.hidden, "hidden state", run.hidden) != PLAIT_OK ||
        start_state(&run, x, options.cell, "cell state", run.cell) != PLAIT_OK)
        x = NULL;
    for (size_t layer = 0; x && layer < layer_count; layer++)
        x = run_layer(&run, layer, x, weights + layer * WEIGHTS_PER_LAYER);
    final_state[0] = x ? op_stack(run.hidden, layer_count, 0) : NULL;
    final_state[1] = x ? op_stack(run.cell, layer_count, 0) : NULL;
    free(nodes);
    return final_state[0] && final_state[1] ? x : NULL;
}

plait_tensor plait_lstm(plait_tensor x, const plait_tensor *weights, size_t layer_count,
                        const plait_lstm_options *options, plait_tensor *final_state) {
    call_begin(__func__);
    Node *state[2] = {NULL};
    Node *result = lstm(call_floats(x, "input"), weights, layer_count, options, state);
    return return_with_state(result, state, final_state);
}
