/* Grows a random graph by proposing steps, and undoing those that the reference cannot decide. */
#include "graph.h"
#include "harness.h"
#include "reference.h"

enum { LARGEST_NODE = 40000, MOST_AXES = 5, ROOM_FOR_A_STEP = 16 };

/* The graph being grown. A step that goes wrong sets `rejected`, and is undone as a whole. */
static struct {
    Graph *graph;
    Flavour flavour;
    const Array *values[MOST_NODES];
    bool rejected;
} growth;

static plait_shape shape_of(int node) {
    return growth.values[node]->shape;
}

static plait_dtype dtype_of(int node) {
    return growth.values[node]->dtype;
}

static int reject(int node) {
    growth.rejected = true;
    return node;
}

static bool is_well_determined(const Array *value) {
    if (value->status != PLAIT_OK || value->size > LARGEST_NODE || value->shape.rank > MOST_AXES)
        return false;
    if (growth.flavour == FLAVOUR_SMOOTH && value->dtype == PLAIT_F32) return false;
    bool is_float = dtype_is_float(value->dtype);
    for (int64_t i = 0; i < value->size; i++) {
        double magnitude = is_float ? fabs(value->at[i].real) : 0;
        if (value->at[i].slack > 0.02 * (1 + magnitude)) return false;
        if (growth.flavour == FLAVOUR_SMOOTH && magnitude > 100) return false;
    }
    return true;
}

static int add_node(Node node) {
    Graph *graph = growth.graph;
    node.release_early = !random_one_in(6);
    growth.values[graph->count] = node.value;
    graph->nodes[graph->count] = node;
    return graph->count++;
}

static int add_call(Call call, int first, int second, int third) {
    if (growth.rejected) return first;
    Node node = {.call = call, .operands = {first, second, third}};
    node.evaluate_early = random_one_in(growth.flavour == FLAVOUR_UPDATES ? 3 : 9);
    node.value = node_on_host(&node, growth.values);
    return is_well_determined(node.value) ? add_node(node) : reject(first);
}

static int add_unary(Call call, int x) {
    return add_call(call, x, NO_NODE, NO_NODE);
}

static int add_binary(Op op, int a, int b) {
    return add_call((Call){.op = op}, a, b, NO_NODE);
}

static int add_leaf(Node node) {
    for (int i = 0; i < MOST_OPERANDS; i++) node.operands[i] = NO_NODE;
    if (node_is_input(&node)) node.value = node_random_input(&node);
    if (random_one_in(4)) node.layout = random_int(0, LAYOUT_COUNT - 1);
    return add_node(node);
}

static int add_data(plait_dtype dtype, plait_shape shape) {
    if (shape_size(shape) > LARGEST_NODE) return reject(0);
    Node node = {.kind = NODE_DATA, .value = array_new(dtype, shape)};
    if (growth.graph->count > 0 && random_one_in(8)) {
        node.kind = random_one_in(2) ? NODE_FULL : NODE_ARANGE;
        const Array *values =
            node.kind == NODE_FULL ? array_weak(PLAIT_BOOL, 1) : reference_positions(shape);
        node.value = array_convert(reference_conform(values, dtype, shape), dtype);
        if (!is_well_determined(node.value)) return reject(0);
    }
    return add_leaf(node);
}

static int add_scalar(plait_dtype beside) {
    bool is_float = dtype_is_float(beside) && !random_one_in(4);
    return add_leaf(
        (Node){.kind = NODE_SCALAR, .value = array_weak(is_float ? PLAIT_F64 : PLAIT_I64, 0)});
}

static int add_indices(plait_shape shape, int64_t bound, bool wraps) {
    static const plait_dtype dtypes[] = {PLAIT_I32, PLAIT_I32, PLAIT_I64, PLAIT_U8, PLAIT_I16};
    if (bound == 0) return reject(0);
    const Array *like = shape.rank == 0 && random_one_in(2)
                            ? array_weak(PLAIT_I64, 0)
                            : array_new(RANDOM_CHOICE(dtypes), shape);
    return add_leaf((Node){.kind = NODE_INDEX, .value = like, .bound = bound, .wraps = wraps});
}

static plait_dtype pick_dtype(void) {
    if (growth.flavour == FLAVOUR_SMOOTH) return PLAIT_F64;
    if (growth.flavour == FLAVOUR_FLOATS) return random_one_in(12) ? PLAIT_F16 : PLAIT_F32;
    plait_dtype dtype = random_int(PLAIT_BOOL, PLAIT_F64);
    return random_one_in(3) || !target_has(dtype) ? PLAIT_F32 : dtype;
}

static int64_t pick_size(void) {
    static const int64_t sizes[] = {1, 2, 2, 3, 3, 4, 4, 4, 5, 6, 8, 8, 12, 16, 17, 32, 33};
    return RANDOM_CHOICE(sizes);
}

/* Sometimes square, so that a transpose can meet its source, and sometimes with one long axis. */
static plait_shape pick_shape(void) {
    static const int64_t long_sizes[] = {64, 65, 128, 257, 1024, 1100, 4096};
    static const int ranks[] = {1, 1, 2, 2, 2, 2, 2, 3, 3, 4};
    plait_shape shape = {.rank = RANDOM_CHOICE(ranks)};
    for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = pick_size();
    if (random_one_in(8)) shape.dims[random_int(0, shape.rank - 1)] = RANDOM_CHOICE(long_sizes);
    if (shape.rank > 1 && random_one_in(3)) shape.dims[shape.rank - 2] = shape.dims[shape.rank - 1];
    return shape_size(shape) <= LARGEST_NODE / 2 ? shape : PLAIT_SHAPE(8, 8);
}

static bool is_tensor(int node) {
    return !growth.values[node]->weak && growth.graph->nodes[node].kind != NODE_INDEX;
}

/* Mostly the latest, to make chains; else any, to share subexpressions. */
static int pick_node(void) {
    int count = growth.graph->count, node = random_one_in(3) ? random_int(0, count - 1) : count - 1;
    while (!is_tensor(node)) node--;
    return node;
}

static bool broadcasts_to(plait_shape from, plait_shape to) {
    plait_shape merged = to;
    return reference_merge_shape(&merged, from) && shape_equal(merged, to);
}

/* An earlier node of exactly `shape`, or one that broadcasts to it, or else a new input. */
static int pick_fitting(plait_dtype dtype, plait_shape shape, bool exact) {
    for (int tries = random_one_in(5) ? 0 : 10; tries > 0; tries--) {
        int node = random_int(0, growth.graph->count - 1);
        bool fits =
            exact ? shape_equal(shape_of(node), shape) : broadcasts_to(shape_of(node), shape);
        if (is_tensor(node) && fits) return node;
    }
    for (int axis = 0; !exact && axis < shape.rank; axis++)
        if (random_one_in(4)) shape.dims[axis] = 1;
    return add_data(random_one_in(6) ? pick_dtype() : dtype, shape);
}

static int pick_partner(int x) {
    if (random_one_in(5)) return add_scalar(dtype_of(x));
    for (int tries = random_one_in(3) ? 6 : 0; tries > 0; tries--) {
        int node = random_int(0, growth.graph->count - 1);
        if (is_tensor(node) && broadcasts_to(shape_of(x), shape_of(node))) return node;
    }
    return pick_fitting(dtype_of(x), shape_of(x), false);
}

static int pick_axis(int x) {
    int rank = shape_of(x).rank;
    if (rank == 0) return reject(0);
    return random_one_in(2) ? rank - 1 : random_int(0, rank - 1);
}

static plait_axes pick_axes(int x) {
    plait_axes axes = {.count = 1, .axes = {pick_axis(x)}};
    for (int axis = 0; axis < shape_of(x).rank; axis++)
        if (axis != axes.axes[0] && random_one_in(4)) axes.axes[axes.count++] = axis;
    return axes;
}

static plait_range pick_range(int64_t size) {
    static const int64_t steps[] = {1, 1, 1, 1, 2, 3, -1, -2};
    plait_range range = {OPEN, OPEN, RANDOM_CHOICE(steps)};
    int margin = size > 2 || random_one_in(10) ? random_int(1, (int)(size / 3 + 1)) : 0;
    if (margin && random_one_in(2)) range.start = range.step > 0 ? margin : -1 - margin;
    if (margin && random_one_in(3)) range.stop = range.step > 0 ? -1 : 0;
    return range;
}

static Call pick_slice(int x) {
    Call slice = {.op = OP_SLICE, .range_count = (size_t)pick_axis(x) + 1};
    for (size_t i = 0; i < slice.range_count; i++)
        slice.ranges[i] =
            random_one_in(4) ? (plait_range){OPEN, OPEN, 1} : pick_range(shape_of(x).dims[i]);
    return slice;
}

/* Steps. Each adds a few nodes after `x`, and gives the last. */

static int step_unary(int x) {
    static const Op smooth[] = {OP_NEG, OP_SQUARE, OP_EXP, OP_SIN, OP_TANH, OP_ERF, OP_SIGMOID};
    bool any = growth.flavour != FLAVOUR_SMOOTH && random_one_in(2);
    Op op = any ? (Op)random_int(OP_NEG, OP_INVERT) : RANDOM_CHOICE(smooth);
    if (op == OP_SQRT || op == OP_LOG || op == OP_LOG1P) x = add_unary((Call){.op = OP_ABS}, x);
    return add_unary((Call){.op = op}, x);
}

static int step_binary(int x) {
    bool any = growth.flavour != FLAVOUR_SMOOTH && random_one_in(3);
    Op op = any ? random_int(OP_ADD, OP_RIGHT_SHIFT) : random_int(OP_ADD, OP_MUL);
    int partner = pick_partner(x);
    return random_one_in(2) ? add_binary(op, x, partner) : add_binary(op, partner, x);
}

static int step_where(int x) {
    int condition = add_binary(OP_LESS, x, pick_partner(x));
    int other = pick_partner(x);
    return add_call((Call){.op = OP_WHERE}, condition, x, other);
}

static int step_cast(int x) {
    return add_unary(CALL(ASTYPE, .dtype = pick_dtype()), x);
}

static int step_permute(int x) {
    Call permute = CALL(PERMUTE, .axes = {.count = shape_of(x).rank});
    for (int axis = 0; axis < permute.axes.count; axis++) {
        int place = random_int(0, axis);
        permute.axes.axes[axis] = permute.axes.axes[place];
        permute.axes.axes[place] = axis;
    }
    return add_unary(
        permute.axes.count > 1 && random_one_in(2) ? (Call){.op = OP_TRANSPOSE} : permute, x);
}

static int step_reshape(int x) {
    int64_t rest = growth.values[x]->size;
    if (rest == 0) return reject(x);
    Call reshape = {.op = OP_RESHAPE};
    for (int tries = 0; tries < 5 && reshape.shape.rank < 3; tries++) {
        int64_t size = pick_size();
        if (rest % size != 0) continue;
        reshape.shape.dims[reshape.shape.rank++] = size;
        rest /= size;
    }
    reshape.shape.dims[reshape.shape.rank++] = -1;
    int earlier = random_int(0, growth.graph->count - 1);
    if (growth.values[earlier]->size == growth.values[x]->size) reshape.shape = shape_of(earlier);
    return add_unary(reshape, x);
}

static int step_view(int x) {
    switch (random_int(0, 7)) {
    case 0: return add_unary(CALL(FLIP, .axes = pick_axes(x)), x);
    case 1: return add_unary(CALL(SQUEEZE, .axes = EVERY_AXIS), x);
    case 2: return add_unary((Call){.op = OP_COPY}, x);
    case 3: {
        int axis = random_int(0, shape_of(x).rank);
        x = add_unary(CALL(EXPAND, .axis = axis), x);
        plait_shape shape = shape_of(x);
        shape.dims[axis] = random_int(1, 4);
        return add_unary(CALL(BROADCAST, .shape = shape), x);
    }
    default: return add_unary(pick_slice(x), x);
    }
}

/* Combines two views of one tensor, which must not be done in its own buffer. */
static int step_overlap(int x) {
    int axis = pick_axis(x);
    if (random_one_in(3))
        return add_binary(OP_SUB, x, add_unary(CALL(FLIP, .axes = AXES(axis)), x));
    if (random_one_in(2)) return add_binary(OP_ADD, x, step_permute(x));
    Call tail = {.op = OP_SLICE, .range_count = (size_t)axis + 1};
    for (int i = 0; i <= axis; i++) tail.ranges[i] = (plait_range){i == axis, OPEN, 1};
    int ahead = add_unary(tail, x);
    int behind = add_unary(CALL(SLICE_AXIS, .axis = axis, .ranges = {{0, -1, 1}}), x);
    int value = random_one_in(4) ? behind : add_binary(OP_ADD, ahead, behind);
    tail.op = OP_SLICE_UPDATE;
    return random_one_in(3) ? value : add_call(tail, x, value, NO_NODE);
}

static int step_reduce(int x) {
    static const Op ops[] = {OP_SUM, OP_SUM, OP_SUM, OP_MEAN, OP_MEAN, OP_MAX};
    Call call = {.op = random_one_in(4) ? (Op)random_int(OP_SUM, OP_ANY) : RANDOM_CHOICE(ops)};
    if (growth.flavour == FLAVOUR_FIXED_ORDER) call.op = random_int(OP_MAX, OP_ANY);
    call.axes = pick_axes(x);
    call.axes.keepdims = random_one_in(2);
    int reduced = add_unary(call, x);
    if (!call.axes.keepdims || random_one_in(3)) return reduced;
    int combined = add_binary(random_one_in(2) ? OP_SUB : OP_MUL, x, reduced);
    return random_one_in(2) ? combined : add_unary(call, step_unary(combined));
}

static int step_softmax(int x) {
    Op op = random_one_in(2) ? OP_SOFTMAX : OP_LOG_SOFTMAX;
    return add_unary((Call){.op = op, .axis = pick_axis(x)}, x);
}

static int step_matmul(int x) {
    plait_shape shape = shape_of(x);
    if (shape.rank == 0 || (shape.rank > 1 && shape.dims[shape.rank - 2] > 200)) return reject(x);
    if (shape.rank > 1 && random_one_in(4))
        return add_binary(OP_MATMUL, x, add_unary((Call){.op = OP_TRANSPOSE}, x));
    bool on_left = shape.rank > 1 && random_one_in(3);
    int64_t inner = shape.dims[shape.rank - 1 - on_left];
    int64_t outer = inner < 100 && random_one_in(2) ? inner : pick_size();
    int other = pick_fitting(dtype_of(x),
                             on_left ? PLAIT_SHAPE(outer, inner) : PLAIT_SHAPE(inner, outer), true);
    return on_left ? add_binary(OP_MATMUL, other, x) : add_binary(OP_MATMUL, x, other);
}

static int step_update(int x) {
    Call call = pick_slice(x);
    int part = add_unary(call, x);
    int value = random_one_in(2) ? step_binary(part) : pick_partner(part);
    if (!broadcasts_to(shape_of(value), shape_of(part))) return reject(x);
    if (growth.values[value]->weak && !dtype_is_float(dtype_of(x))) return reject(x);
    call.op = OP_SLICE_UPDATE;
    return add_call(call, x, value, NO_NODE);
}

static int step_window(int x) {
    int axis = pick_axis(x);
    int64_t size = shape_of(x).dims[axis];
    if (growth.rejected || size == 0) return reject(x);
    int64_t length = random_int(1, (int)size), starts = size - length + 1;
    int window = add_call(CALL(WINDOW, .axis = axis, .length = length), x,
                          add_indices(PLAIT_SHAPE(), starts, false), NO_NODE);
    if (growth.rejected || random_one_in(3)) return window;
    int value = random_one_in(2) ? window : pick_fitting(dtype_of(x), shape_of(window), true);
    return add_call(CALL(WINDOW_UPDATE, .axis = axis), x, add_indices(PLAIT_SHAPE(), starts, false),
                    value);
}

static int step_concat(int x) {
    int axis = pick_axis(x);
    plait_shape shape = shape_of(x);
    if (random_one_in(2)) shape.dims[axis] = random_int(1, 5);
    int other = pick_fitting(dtype_of(x), shape, true);
    return add_call(CALL(CONCAT, .axis = axis), other, x, random_one_in(3) ? other : NO_NODE);
}

static int step_take(int x) {
    int axis = pick_axis(x);
    plait_shape shape = random_one_in(4) ? PLAIT_SHAPE(2, 3) : PLAIT_SHAPE(random_int(1, 9));
    return add_call(CALL(TAKE, .axis = axis), x, add_indices(shape, shape_of(x).dims[axis], true),
                    NO_NODE);
}

static int step_along_axis(int x) {
    int axis = pick_axis(x);
    plait_shape shape = shape_of(x);
    int64_t bound = shape.dims[axis];
    shape.dims[axis] = random_int(1, 6);
    bool computed = random_one_in(4);
    int indices = computed ? add_unary(CALL(ARGMAX, .axes = KEPT_AXES(axis)), x)
                           : add_indices(shape, bound, true);
    Call call = {.op = random_int(OP_TAKE_ALONG, OP_SCATTER_ADD), .axis = axis};
    if (call.op == OP_SCATTER_ADD && growth.flavour == FLAVOUR_FIXED_ORDER) call.op = OP_SCATTER;
    if (call.op == OP_TAKE_ALONG) return add_call(call, x, indices, NO_NODE);
    return add_call(call, x, indices, pick_fitting(dtype_of(x), shape_of(indices), true));
}

// clang-format off
static const struct {
    int (*add)(int x);
    int weights[FLAVOUR_SMOOTH + 1];
} steps_by_flavour[] = {
    /*                 mixed, fixed order, floats, updates, smooth */
    {step_unary,      {5, 6, 5, 2, 5}},
    {step_binary,     {9, 9, 9, 5, 9}},
    {step_where,      {1, 1, 1, 0, 1}},
    {step_cast,       {3, 4, 1, 1, 0}},
    {step_permute,    {2, 2, 2, 3, 2}},
    {step_reshape,    {2, 2, 2, 3, 2}},
    {step_view,       {3, 3, 2, 4, 3}},
    {step_overlap,    {1, 2, 1, 6, 1}},
    {step_reduce,     {4, 2, 7, 1, 3}},
    {step_softmax,    {1, 0, 2, 0, 1}},
    {step_matmul,     {2, 0, 4, 1, 2}},
    {step_update,     {2, 2, 1, 7, 2}},
    {step_window,     {1, 1, 1, 3, 1}},
    {step_concat,     {1, 1, 1, 2, 1}},
    {step_take,       {1, 1, 1, 1, 1}},
    {step_along_axis, {1, 1, 1, 3, 2}},
};
// clang-format on

static int add_random_step(int x) {
    for (;;) {
        int index = random_int(0, (int)COUNT_OF(steps_by_flavour) - 1);
        if (random_int(1, 9) <= steps_by_flavour[index].weights[growth.flavour])
            return steps_by_flavour[index].add(x);
    }
}

static bool is_used(const Graph *graph, int node) {
    for (int later = node + 1; later < graph->count; later++)
        for (int i = 0; i < MOST_OPERANDS; i++)
            if (graph->nodes[later].operands[i] == node) return true;
    return false;
}

static void choose_outputs(Graph *graph) {
    for (int node = graph->count - 1; node >= 0 && graph->output_count < MOST_OUTPUTS - 1; node--)
        if (is_tensor(node) && !is_used(graph, node)) graph->outputs[graph->output_count++] = node;
    if (graph->output_count == 0 || random_one_in(2))
        graph->outputs[graph->output_count++] = pick_node();
}

void graph_grow(Graph *graph, Flavour flavour, int steps) {
    memset(graph, 0, sizeof *graph);
    growth.graph = graph;
    growth.flavour = flavour;
    plait_dtype dtype = pick_dtype();
    add_data(dtype, pick_shape());
    for (int tries = 10 * steps; tries > 0 && steps > 0; tries--) {
        int count = graph->count;
        if (count + ROOM_FOR_A_STEP > MOST_NODES) break;
        growth.rejected = false;
        const Array *last = growth.values[add_random_step(pick_node())];
        /* Tiny results are kept rare, as all that follows them is tiny too. */
        if (growth.rejected || (last->size < 2 && !random_one_in(4)))
            graph->count = count;
        else
            steps--;
    }
    choose_outputs(graph);
}

/* The latest node that can replace `state`, which may be the state itself or another input. */
static int find_new_state(int state) {
    for (int node = growth.graph->count - 1; node >= 0; node--)
        if (is_tensor(node) && dtype_of(node) == dtype_of(state) &&
            shape_equal(shape_of(node), shape_of(state)) && !random_one_in(4))
            return node;
    return state;
}

void graph_add_states(Graph *graph) {
    for (int node = 0; node < graph->count && graph->state_count < MOST_STATES; node++) {
        if (graph->nodes[node].kind != NODE_DATA || random_one_in(3)) continue;
        int replacement = find_new_state(node);
        growth.rejected = false;
        if (replacement == node && !random_one_in(5)) replacement = step_binary(node);
        if (growth.rejected || dtype_of(replacement) != dtype_of(node) ||
            !shape_equal(shape_of(replacement), shape_of(node)))
            continue;
        graph->states[graph->state_count] = node;
        graph->new_states[graph->state_count++] = replacement;
    }
}
