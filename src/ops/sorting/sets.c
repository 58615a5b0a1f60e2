/* Distinct elements and membership, by sorting. */
#include "ops/arrange.h"
#include "ops/launch.h"
#include "ops/scan.h"
#include "ops/sorting.h"
#include "ops/sorting/keys.h"

enum { VALUES, FIRST_POSITIONS, INVERSE, COUNTS, RESULT_COUNT };

static Node *flatten(Node *x) {
    return op_flatten(on_device(x));
}

/* Complex numbers go by their real parts, and then by their imaginary ones. */
static Node *order_of(Node *vector) {
    if (!vector || !dtype_is_complex(vector->dtype)) return op_argsort(vector, 0, false);
    Node *order = op_argsort(op_part(vector, PART_IMAGINARY), 0, false);
    return op_take(order, op_argsort(op_take(op_part(vector, PART_REAL), order, 0), 0, false), 0);
}

/* For each element, the number of the run that `order` puts it in. */
static Node *run_numbers(Node *order, Node *is_start) {
    if (!order) return NULL;
    Node *numbers = op_sub(op_scan(OP_ADD, op_cast(is_start, PLAIT_I32), 0), weak_int(1));
    Node *blank = op_blank(node_device(order), PLAIT_I32, node_shape(order));
    return op_scatter(OP_CAST, blank, numbers, order, 0);
}

static plait_status unique(Node *x, bool wants_positions, Node **results) {
    Node *vector = flatten(x);
    TRY(status_of(vector));
    const bool needs_order = wants_positions || dtype_is_complex(x->dtype);
    Node *order = needs_order ? order_of(vector) : NULL;
    Node *sorted = needs_order ? op_take(vector, order, 0) : op_sort(vector, 0, false);
    Node *is_start = run_starts(sorted, false);
    Node *starts = op_true_positions(is_start);
    TRY(status_of(starts));
    results[VALUES] = op_take(sorted, starts, 0);
    results[COUNTS] = op_cast(op_sub(run_ends(starts, x->count), starts), PLAIT_I64);
    if (!wants_positions) return PLAIT_OK;
    results[FIRST_POSITIONS] = op_take(order, starts, 0);
    results[INVERSE] = op_reshape(op_cast(run_numbers(order, is_start), PLAIT_I64), node_shape(x));
    return PLAIT_OK;
}

static Node *is_among_reals(Node *x, Node *set) {
    if (!x || !set) return NULL;
    Node *sorted = op_sort(set, 0, false);
    Node *places = op_binary(OP_MIN, op_searchsorted(sorted, x, false), weak_int(set->count - 1));
    return keys_equal(op_take(sorted, places, 0), x);
}

/* Numbers the distinct elements of both together, and looks the numbers up instead. */
static Node *is_among_complex(Node *x, Node *set) {
    Node *both = op_concat((Node *[]){flatten(x), set}, 2, 0);
    Node *order = order_of(both);
    Node *numbers = run_numbers(order, run_starts(op_take(both, order, 0), false));
    if (!numbers) return NULL;
    Node *found = is_among_reals(op_slice_axis(numbers, 0, (plait_range){0, x->count, 1}),
                                 op_slice_axis(numbers, 0, (plait_range){x->count, PLAIT_OPEN, 1}));
    return op_reshape(found, node_shape(x));
}

static Node *isin(Node *x, Node *set) {
    Device *device = NULL;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    Node *const operands[] = {x, set};
    if (!x || !set || common_device(operands, 2, &device) != PLAIT_OK ||
        common_dtype(operands, 2, &dtype) != PLAIT_OK) {
        return NULL;
    }
    if (set->rank == 0 && !node_device(set)) return op_binary(OP_EQUAL, x, set);
    if (x->count == 0 || set->count == 0)
        return op_full(device, PLAIT_BOOL, node_shape(x), weak_int(0));
    x = op_to_device(op_convert(op_stop_gradient(x), dtype), device);
    set = flatten(op_cast(op_stop_gradient(set), dtype));
    return dtype_is_complex(dtype) ? is_among_complex(x, set) : is_among_reals(x, set);
}

plait_status plait_unique(plait_tensor x, plait_tensor *values, plait_tensor *first_positions,
                          plait_tensor *inverse, plait_tensor *counts) {
    call_begin(__func__);
    Node *results[RESULT_COUNT] = {NULL};
    plait_status status = unique(call_tensor(x), first_positions || inverse, results);
    return launch_hand_over(status, results,
                            (plait_tensor *[]){values, first_positions, inverse, counts},
                            RESULT_COUNT);
}

plait_tensor plait_isin(plait_tensor x, plait_tensor set) {
    RETURN_TENSOR(isin(call_tensor(x), call_tensor(set)));
}
