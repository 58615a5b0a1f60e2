/* Random graphs: fused, unfused, replayed and differentiated, each against the host reference. */
#include "support/graph.h"
#include "support/harness.h"

enum { RUNS = 4, MOST_RESULTS = MOST_OUTPUTS + MOST_STATES };

static const char *const flavour_names[] = {"mixed", "fixed-order", "float", "update", "smooth"};

static Graph graph;

/* A GPU builds several kernels for each graph, and the CPU none. */
static int graph_count(int on_gpu) {
    return on_gpu * (target_is_cpu() ? 100 : 1) * (target.full ? 4 : 1);
}

static bool begin_graph(const char *use, Flavour flavour, int number) {
    if (!case_begin("%s %s graph %d.%d", use, flavour_names[flavour], target.variant, number))
        return false;
    graph_grow(&graph, flavour, random_int(2, target_is_cpu() ? 24 : 12));
    return true;
}

static const char *node_name(const char *way, int node) {
    static char name[64];
    snprintf(name, sizeof name, "%s n%d", way, node);
    return name;
}

static void upload_inputs(plait_device device, const Array *const *values, plait_tensor *tensors) {
    for (int i = 0; i < graph.count; i++)
        if (node_is_input(&graph.nodes[i]))
            tensors[i] = array_upload_as(values[i], device, graph.nodes[i].layout);
}

static void first_values(const Array **values) {
    for (int i = 0; i < graph.count; i++) values[i] = graph.nodes[i].value;
}

/* Checks the outputs, and then some handles still held, which nothing may have overwritten. */
static bool run_directly(const char *way, plait_device device, const Array *const *values,
                         const Array **results) {
    plait_scope scope = plait_scope_begin();
    plait_tensor tensors[MOST_NODES] = {0}, outputs[MOST_OUTPUTS] = {0};
    upload_inputs(device, values, tensors);
    graph_on_device(&graph, device, tensors, true);
    for (int i = 0; i < graph.output_count; i++) outputs[i] = tensors[graph.outputs[i]];
    bool passed = random_one_in(3) || CHECK_OK(plait_eval_all(outputs, (size_t)graph.output_count));
    for (int i = 0; passed && i < graph.output_count; i++) {
        results[i] = array_download(outputs[i]);
        passed =
            check_array(node_name(way, graph.outputs[i]), results[i], values[graph.outputs[i]]);
    }
    for (int i = 0; passed && i < graph.count; i++) {
        const Node *node = &graph.nodes[i];
        bool stored = node->evaluate_early || (node_is_input(node) && !node->layout);
        if (tensors[i].id && (target_is_cpu() || stored))
            passed = check_tensor(node_name(way, i), tensors[i], values[i]);
    }
    plait_scope_end(scope);
    return passed;
}

static void check_memory_returned(uint64_t bytes_before) {
    CHECK_OK(plait_device_sync(target.device));
    CHECK_EQUAL(target_stats().bytes_in_use, bytes_before);
}

static void fused_graphs(void) {
    static const Flavour flavours[] = {FLAVOUR_MIXED, FLAVOUR_FLOATS, FLAVOUR_UPDATES};
    for (int number = 0; number < graph_count(15); number++) {
        if (!begin_graph("fused", flavours[number % 3], number)) continue;
        uint64_t bytes_before = target_stats().bytes_in_use;
        const Array *values[MOST_NODES], *results[MOST_OUTPUTS];
        first_values(values);
        if (!run_directly("fused", target.device, values, results)) graph_print(&graph);
        check_memory_returned(bytes_before);
    }
}

static void fused_against_unfused(void) {
    plait_device_options options = target.options;
    options.no_fusion = true;
    plait_device unfused = plait_device_open_with(target.info.selector, &options);
    for (int number = 0; number < graph_count(3); number++) {
        Flavour flavour = number % 3 == 2 ? FLAVOUR_MIXED : FLAVOUR_FIXED_ORDER;
        if (!begin_graph("unfused", flavour, number)) continue;
        const Array *values[MOST_NODES], *apart[MOST_OUTPUTS] = {0}, *together[MOST_OUTPUTS] = {0};
        first_values(values);
        bool passed = run_directly("unfused", unfused, values, apart) &&
                      run_directly("fused", target.device, values, together);
        for (int i = 0; passed && flavour == FLAVOUR_FIXED_ORDER && i < graph.output_count; i++)
            passed = check_array(node_name("fused against unfused", graph.outputs[i]), together[i],
                                 apart[i]);
        if (!passed) graph_print(&graph);
    }
    CHECK_OK(plait_device_close(unfused));
}

/* The nodes that a function of the graph takes: its other inputs, and then its states. */
typedef struct Signature {
    int arguments[MOST_NODES];
    int count;
    int traces;
} Signature;

static Signature signature_of_graph(void) {
    Signature signature = {0};
    for (int node = 0; node < graph.count; node++) {
        bool is_state = false;
        for (int i = 0; i < graph.state_count; i++) is_state |= graph.states[i] == node;
        if (node_is_input(&graph.nodes[node]) && !is_state)
            signature.arguments[signature.count++] = node;
    }
    for (int i = 0; i < graph.state_count; i++)
        signature.arguments[signature.count++] = graph.states[i];
    return signature;
}

static plait_status graph_function(void *context, const plait_tensor *inputs,
                                   plait_tensor *outputs) {
    Signature *signature = context;
    plait_tensor tensors[MOST_NODES] = {0};
    signature->traces++;
    for (int i = 0; i < signature->count; i++) tensors[signature->arguments[i]] = inputs[i];
    graph_on_device(&graph, target.device, tensors, false);
    for (int i = 0; i < graph.output_count; i++) outputs[i] = tensors[graph.outputs[i]];
    for (int i = 0; i < graph.state_count; i++)
        outputs[graph.output_count + i] = tensors[graph.new_states[i]];
    return PLAIT_OK;
}

/* What earlier runs gave or were given, which later ones must leave as it was. */
typedef struct Keepsakes {
    Twin kept[RUNS * (MOST_RESULTS + 1)];
    int count;
} Keepsakes;

typedef struct Replay {
    plait_program program;
    Signature signature;
    const Array *values[MOST_NODES];
    plait_tensor state[MOST_STATES];
    Keepsakes keepsakes;
} Replay;

static void keep_for_later(Replay *replay, plait_tensor tensor, const Array *expected) {
    replay->keepsakes.kept[replay->keepsakes.count++] = (Twin){plait_copy(tensor), expected};
    if (random_one_in(2)) replay->keepsakes.kept[replay->keepsakes.count - 1].tensor = tensor;
}

static bool replay_once(Replay *replay, int run) {
    const Array **values = replay->values;
    plait_tensor inputs[MOST_NODES], outputs[MOST_OUTPUTS];
    int input_count = replay->signature.count - graph.state_count;
    for (int i = 0; i < input_count; i++) {
        int node = replay->signature.arguments[i];
        if (run > 0) values[node] = node_random_input(&graph.nodes[node]);
        inputs[i] = array_upload_as(values[node], target.device,
                                    run % 2 ? LAYOUT_DENSE : graph.nodes[node].layout);
    }
    if (graph.state_count > 0 && random_one_in(4))
        keep_for_later(replay, plait_reshape(replay->state[0], plait_shape_of(replay->state[0])),
                       values[graph.states[0]]);
    graph_on_host(&graph, values);
    if (!CHECK_OK(plait_run(replay->program, inputs, replay->state, outputs))) return false;
    if (input_count > 0) keep_for_later(replay, inputs[0], values[replay->signature.arguments[0]]);
    for (int i = 0; i < graph.output_count; i++) {
        keep_for_later(replay, outputs[i], values[graph.outputs[i]]);
        if (random_one_in(2) && !check_tensor(node_name("replayed", graph.outputs[i]), outputs[i],
                                              values[graph.outputs[i]]))
            return false;
    }
    const Array *states[MOST_STATES];
    for (int i = 0; i < graph.state_count; i++) {
        states[i] = array_download(replay->state[i]);
        if (!check_array(node_name("new state", graph.new_states[i]), states[i],
                         values[graph.new_states[i]]))
            return false;
    }
    /* Taking the device's own states as exact keeps the bounds from growing with each run. */
    for (int i = 0; i < graph.state_count; i++) values[graph.states[i]] = states[i];
    return true;
}

/* Where the order of arithmetic is fixed, a replay and a direct run must give the same bits. */
static bool matches_direct_run(Replay *replay) {
    plait_tensor inputs[MOST_NODES], tensors[MOST_NODES] = {0}, outputs[MOST_OUTPUTS];
    const Array *values[MOST_NODES], *direct[MOST_OUTPUTS] = {0};
    first_values(values);
    upload_inputs(target.device, values, tensors);
    for (int i = 0; i < replay->signature.count; i++)
        inputs[i] = tensors[replay->signature.arguments[i]];
    for (int i = 0; i < graph.state_count; i++)
        CHECK_OK(plait_assign(&replay->state[i], tensors[graph.states[i]]));
    bool passed = CHECK_OK(plait_run(replay->program, inputs, replay->state, outputs)) &&
                  run_directly("direct", target.device, values, direct);
    for (int i = 0; passed && i < graph.output_count; i++)
        passed = check_tensor(node_name("replayed against direct", graph.outputs[i]), outputs[i],
                              direct[i]);
    return passed;
}

static bool check_replays(Flavour flavour) {
    Replay replay = {.signature = signature_of_graph()};
    first_values(replay.values);
    for (int i = 0; i < graph.state_count; i++) {
        const Node *node = &graph.nodes[graph.states[i]];
        plait_tensor initial = array_upload_as(node->value, target.device, node->layout);
        plait_assign(&replay.state[i], initial);
        plait_release(initial);
    }
    replay.program = plait_compile(graph_function, &replay.signature,
                                   (size_t)(replay.signature.count - graph.state_count),
                                   (size_t)graph.state_count, (size_t)graph.output_count);
    bool passed = true;
    for (int run = 0; passed && run < RUNS; run++) passed = replay_once(&replay, run);
    if (passed && flavour == FLAVOUR_FIXED_ORDER) passed = matches_direct_run(&replay);
    passed = passed && CHECK_EQUAL(replay.signature.traces, 1);
    CHECK_OK(plait_program_release(replay.program));
    for (int i = 0; passed && i < replay.keepsakes.count; i++)
        passed = check_twin("kept from an earlier run", replay.keepsakes.kept[i]);
    for (int i = 0; i < graph.state_count; i++) CHECK_OK(plait_release(replay.state[i]));
    return passed;
}

static void replayed_graphs(void) {
    for (int number = 0; number < graph_count(4); number++) {
        Flavour flavour = number % FLAVOUR_SMOOTH;
        if (!begin_graph("replayed", flavour, number)) continue;
        graph_add_states(&graph);
        uint64_t bytes_before = target_stats().bytes_in_use;
        plait_scope scope = plait_scope_begin();
        if (!check_replays(flavour)) graph_print(&graph);
        plait_scope_end(scope);
        check_memory_returned(bytes_before);
    }
}

/* NaN if the reference left an element of `b` undecided. */
static double dot_product(const Array *a, const Array *b) {
    double sum = 0;
    for (int64_t i = 0; i < a->size; i++)
        sum += isinf(b->at[i].slack) ? NAN : array_number(a, i) * array_number(b, i);
    return sum;
}

/* The weighted sum of the outputs, with input `node` moved by `step` times `direction`. */
static double moved_objective(const Array *const *weights, int node, const Array *direction,
                              double step) {
    const Array *values[MOST_NODES];
    first_values(values);
    values[node] = HOST(ADD, values[node], HOST(MUL, direction, array_weak(PLAIT_F64, step)));
    graph_on_host(&graph, values);
    double sum = 0;
    for (int i = 0; i < graph.output_count; i++)
        if (weights[i]) sum += dot_product(weights[i], values[graph.outputs[i]]);
    return sum;
}

/* False at a kink or a jump, where the slopes on the two sides differ. */
static bool measure_slope(const Array *const *weights, int node, const Array *direction,
                          double *slope) {
    const double step = 1e-7;
    double here = moved_objective(weights, node, direction, 0);
    double ahead = (moved_objective(weights, node, direction, step) - here) / step;
    double behind = (here - moved_objective(weights, node, direction, -step)) / step;
    *slope = (ahead + behind) / 2;
    return fabs(ahead - behind) < 1e-4 * (1 + fabs(*slope));
}

static int slopes_measured, slopes_at_kinks;

static bool check_gradients(void) {
    Signature signature = signature_of_graph();
    plait_tensor inputs[MOST_NODES], gradients[MOST_NODES], cotangents[MOST_OUTPUTS] = {0};
    const Array *weights[MOST_OUTPUTS] = {0};
    for (int i = 0; i < signature.count; i++) {
        const Node *node = &graph.nodes[signature.arguments[i]];
        inputs[i] = array_upload_as(node->value, target.device, node->layout);
    }
    for (int i = 0; i < graph.output_count; i++) {
        const Array *output = graph.nodes[graph.outputs[i]].value;
        if (output->dtype != PLAIT_F64) continue;
        weights[i] = array_random(PLAIT_F64, output->shape, VALUES_NEAR_ONE);
        cotangents[i] = array_upload(weights[i], target.device);
    }
    bool passed = CHECK_OK(plait_vjp(graph_function, &signature, inputs, (size_t)signature.count,
                                     cotangents, (size_t)graph.output_count, NULL, gradients));
    for (int i = 0; passed && i < signature.count; i++) {
        int node = signature.arguments[i];
        if (graph.nodes[node].kind != NODE_DATA || graph.nodes[node].value->dtype != PLAIT_F64)
            continue;
        const Array *gradient = array_download(gradients[i]);
        const Array *direction =
            array_random(PLAIT_F64, graph.nodes[node].value->shape, VALUES_NEAR_ONE);
        passed = CHECK_OK(gradient->status) && CHECK_EQUAL(gradient->size, direction->size);
        double slope = 0;
        if (!passed) break;
        bool smooth = measure_slope(weights, node, direction, &slope);
        ++*(smooth ? &slopes_measured : &slopes_at_kinks);
        if (!smooth) continue;
        double tolerance = 1e-3 * (1 + fabs(slope));
        passed = check_range(node_name("slope along", node), dot_product(gradient, direction),
                             slope - tolerance, slope + tolerance);
    }
    return passed;
}

static void differentiated_graphs(void) {
    if (!target_has(PLAIT_F64)) skip();
    for (int number = 0; number < graph_count(2); number++)
        if (begin_graph("differentiated", FLAVOUR_SMOOTH, number) && !check_gradients())
            graph_print(&graph);
    CHECK_RANGE(slopes_at_kinks, 0, 5 + slopes_measured / 10.0);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(fused_graphs), TEST(fused_against_unfused),
                                 TEST(replayed_graphs), TEST(differentiated_graphs)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
