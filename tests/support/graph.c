#include "graph.h"

#include "harness.h"

bool node_is_input(const Node *node) {
    return node->kind >= NODE_DATA && node->kind <= NODE_INDEX;
}

const Array *node_random_input(const Node *node) {
    const Array *like = node->value;
    if (node->kind == NODE_DATA)
        return array_random(like->dtype, like->shape,
                            random_one_in(3) ? VALUES_SMALL : VALUES_ORDINARY);
    if (node->kind == NODE_SCALAR)
        return array_weak(like->dtype,
                          like->dtype == PLAIT_F64 ? random_real(-2, 2) : random_int(1, 4));
    Array *indices = array_random_indices(like->dtype, like->shape, node->bound);
    indices->weak = like->weak;
    for (int64_t i = 0; i < indices->size; i++)
        if (!node->wraps && indices->at[i].whole < 0) indices->at[i].whole += node->bound;
    return indices;
}

/* Past these limits an answer may depend on flushed subnormals or on the sign of a zero. */
static bool is_tame(double value) {
    return value == 0 || (fabs(value) > 1e-15 && fabs(value) < 1e15);
}

const Array *node_on_host(const Node *node, const Array *const *values) {
    const Array *x[MOST_OPERANDS] = {0};
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (node->operands[i] != NO_NODE) x[i] = values[node->operands[i]];
    const Array *exact = call_on_host(&node->call, x);
    if (exact->status != PLAIT_OK || !dtype_is_float(exact->dtype)) return exact;
    Array *result = array_copy(exact);
    for (int64_t i = 0; i < result->size; i++)
        if (!is_tame(result->at[i].real)) result->at[i].slack = INFINITY;
    return result;
}

void graph_on_host(const Graph *graph, const Array **values) {
    for (int i = 0; i < graph->count; i++) {
        const Node *node = &graph->nodes[i];
        if (node->kind == NODE_CALL)
            values[i] = node_on_host(node, values);
        else if (!node_is_input(node))
            values[i] = node->value;
    }
}

static bool is_needed_after(const Graph *graph, int node, int step) {
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i] == node) return true;
    for (int i = 0; i < graph->state_count; i++)
        if (graph->new_states[i] == node) return true;
    for (int later = step + 1; later < graph->count; later++)
        for (int i = 0; i < MOST_OPERANDS; i++)
            if (graph->nodes[later].operands[i] == node) return true;
    return false;
}

static plait_tensor node_on_device(const Node *node, plait_device device,
                                   const plait_tensor *tensors) {
    const Array *value = node->value;
    if (node->kind == NODE_FULL)
        return plait_full(device, value->dtype, value->shape, plait_bool(true));
    if (node->kind == NODE_ARANGE) {
        plait_tensor steps = plait_arange(device, PLAIT_I32, 0, value->size, 1);
        return plait_reshape(plait_astype(steps, value->dtype), value->shape);
    }
    plait_tensor x[MOST_OPERANDS] = {0};
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (node->operands[i] != NO_NODE) x[i] = tensors[node->operands[i]];
    return call_on_device(&node->call, x);
}

void graph_on_device(const Graph *graph, plait_device device, plait_tensor *tensors, bool direct) {
    for (int step = 0; step < graph->count; step++) {
        const Node *node = &graph->nodes[step];
        if (node_is_input(node)) continue;
        tensors[step] = node_on_device(node, device, tensors);
        for (int i = 0; i < step; i++) {
            const Node *earlier = &graph->nodes[i];
            if (!tensors[i].id || !earlier->release_early || (node_is_input(earlier) && !direct) ||
                is_needed_after(graph, i, step))
                continue;
            CHECK_OK(plait_release(tensors[i]));
            tensors[i] = NO_TENSOR;
        }
        if (direct && node->evaluate_early) CHECK_OK(plait_eval(tensors[step]));
    }
}

static void node_print(const Node *node, int index) {
    static const char *const kinds[] = {"", "data", "weak", "index", "ones", "arange"};
    const Array *value = node->value;
    fprintf(stderr, "    n%d: %s%s = %s", index, plait_dtype_name(value->dtype),
            shape_text(value->shape), node->kind ? kinds[node->kind] : call_text(&node->call));
    for (int i = 0; i < MOST_OPERANDS; i++)
        if (node->operands[i] != NO_NODE) fprintf(stderr, " n%d", node->operands[i]);
    if (value->weak) fprintf(stderr, " %g", array_number(value, 0));
    if (node_is_input(node) && !value->weak) fprintf(stderr, " %s", layout_names[node->layout]);
    fprintf(stderr, "%s%s\n", node->release_early ? "" : " [held]",
            node->evaluate_early ? " [evaluated]" : "");
}

void graph_print(const Graph *graph) {
    for (int i = 0; i < graph->count; i++) node_print(&graph->nodes[i], i);
    for (int i = 0; i < graph->output_count; i++)
        fprintf(stderr, "    output n%d\n", graph->outputs[i]);
    for (int i = 0; i < graph->state_count; i++)
        fprintf(stderr, "    state n%d becomes n%d\n", graph->states[i], graph->new_states[i]);
}
