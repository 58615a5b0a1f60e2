#include "ops/scan.h"

#include "ops/maths.h"
#include "ops/product.h"
#include "ops/sorting/keys.h"
#include "ops/split/placing.h"
#include "schedule/evaluate.h"

static void join_plain(ScalarOp op, Node *const *earlier, Node *const *later, Node **joined) {
    joined[0] = op_binary(op, earlier[0], later[0]);
}

/* The second part says whether a run starts within the stretch. */
static void join_runs(ScalarOp op, Node *const *earlier, Node *const *later, Node **joined) {
    joined[0] = op_where(later[1], later[0], op_binary(op, earlier[0], later[0]));
    joined[1] = op_binary(OP_OR, earlier[1], later[1]);
}

static Node *computed(Node *x) {
    return dtype_is_float(x->dtype) ? op_widen(x) : x;
}

Node *op_scan(ScalarOp op, Node *x, int axis) {
    if (!x || x->count == 0 || x->dims[axis] == 1) return x;
    /* The gradient of a product has no quotient this way, so it is right at zeros. */
    if (op != OP_ADD && (x->tapes || dtype_is_complex(x->dtype))) {
        Node *totals = computed(x);
        scan_pairwise(join_plain, op, &totals, 1, axis);
        return op_cast(totals, x->dtype);
    }
    if (dtype_is_complex(x->dtype)) {
        return op_complex(op_scan(op, op_part(x, PART_REAL), axis),
                          op_scan(op, op_part(x, PART_IMAGINARY), axis));
    }
    if (x->dtype == PLAIT_BOOL) op = op == OP_ADD || op == OP_MAX ? OP_OR : OP_AND;
    plait_shape shape = node_shape(x);
    Node *node =
        node_create(&(NodeSpec){NODE_SCAN, op, x->dtype, node_device(x), &shape, {x}, 0, false});
    if (node) node->axes = 1U << axis;
    return node;
}

static Node *combine_runs(const Gathering *runs, ScalarOp op, Node *x) {
    if (!x) return NULL;
    Node *parts[] = {computed(x), op_broadcast(runs->starts, node_shape(x))};
    scan_pairwise(join_runs, op, parts, COUNT_OF(parts), __builtin_ctz(runs->axes));
    return op_cast(parts[0], x->dtype);
}

Node *op_scan_runs(ScalarOp op, Node *x, Node *starts, int axis) {
    if (!x) return NULL;
    const Gathering runs = {combine_runs, x->dims[axis], 1U << axis, starts};
    return op == OP_MUL ? gathered_product(&runs, x) : combine_runs(&runs, op, x);
}

static Node *combine_running(const Gathering *running, ScalarOp op, Node *x) {
    return op_scan(op, x, __builtin_ctz(running->axes));
}

static Node *running_product(Node *x, int axis) {
    return x ? gathered_product(&(Gathering){combine_running, x->dims[axis], 1U << axis, NULL}, x)
             : NULL;
}

static Node *true_positions_by_parts(Node *mask, plait_dtype dtype) {
    Node *parts[PLAIT_MAX_MEMBERS] = {NULL};
    if (evaluate_all((Node *[]){mask}, 1) != PLAIT_OK) return NULL;
    for (size_t i = 0; i < member_count(mask); i++) {
        Node *own = op_cast(op_true_positions(part_of(mask, i)), dtype);
        parts[i] = op_add(own, weak_int(split_of(mask)->bounds[i]));
        if (!parts[i]) return NULL;
    }
    return op_join(node_device(mask), parts, member_count(mask), 0);
}

Node *op_true_positions(Node *mask) {
    if (!on_device(mask) || !within_memory(mask)) return NULL;
    Device *device = node_device(mask);
    mask = op_reshape(mask, PLAIT_SHAPE(mask->count));
    Node *positions = mask ? op_positions(device, node_shape(mask)) : NULL;
    if (!positions || !partitioned(mask)) return NULL;
    if (split_of(mask)) return true_positions_by_parts(mask, positions->dtype);
    int64_t count = 0;
    Node *ones = op_cast(mask, positions->dtype);
    if (op_read_integer(op_reduce(OP_ADD, ones, 1), &count) != PLAIT_OK) return NULL;
    if (count == 0) return op_positions(device, PLAIT_SHAPE(0));
    /* The false elements all write one value to one spare place, so their order does not matter. */
    Node *places = op_where(mask, op_sub(op_scan(OP_ADD, ones, 0), weak_int(1)), weak_int(count));
    Node *padded = op_scatter(OP_CAST, op_blank(device, positions->dtype, PLAIT_SHAPE(count + 1)),
                              op_where(mask, positions, weak_int(0)), places, 0);
    return op_slice_axis(padded, 0, (plait_range){0, count, 1});
}

static Node *cumulate(ScalarOp op, Node *x, int axis, bool includes_initial) {
    if (!x || axis_resolve(&axis, x->rank) != PLAIT_OK) return NULL;
    bool is_arithmetic = op == OP_ADD || op == OP_MUL;
    x = is_arithmetic ? op_accumulator(x) : with_order(x);
    Node *totals = op == OP_MUL ? running_product(x, axis) : op_scan(op, x, axis);
    if (!totals || !includes_initial) return totals;
    Node *initial = op_full(node_device(x), totals->dtype, shape_with_size(node_shape(x), axis, 1),
                            weak_int(op == OP_MUL));
    return op_concat((Node *[]){initial, totals}, 2, axis);
}

plait_tensor plait_cumulative_sum(plait_tensor x, int axis, bool includes_initial) {
    RETURN_TENSOR(cumulate(OP_ADD, call_tensor(x), axis, includes_initial));
}

plait_tensor plait_cumulative_prod(plait_tensor x, int axis, bool includes_initial) {
    RETURN_TENSOR(cumulate(OP_MUL, call_tensor(x), axis, includes_initial));
}

plait_tensor plait_cumulative_max(plait_tensor x, int axis) {
    RETURN_TENSOR(cumulate(OP_MAX, call_tensor(x), axis, false));
}

plait_tensor plait_cumulative_min(plait_tensor x, int axis) {
    RETURN_TENSOR(cumulate(OP_MIN, call_tensor(x), axis, false));
}
