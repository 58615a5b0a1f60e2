#include "ops/sorting.h"

#include "ops/arrange.h"
#include "ops/launch.h"
#include "ops/sorting/kernels.h"
#include "ops/sorting/keys.h"
#include "ops/split/placing.h"

#include <inttypes.h>

typedef struct {
    bool is_descending;
    bool gives_positions;
} Order;

static Node *sort_rows(const void *context, Node *const *operands, Stretch stretch) {
    const bool is_descending = ((const Order *)context)->is_descending;
    const bool gives_positions = ((const Order *)context)->gives_positions;
    Node *keys = operands[0];
    (void)stretch;
    Device *device = node_device(keys);
    const int64_t length = keys->dims[keys->rank - 1];
    const Routine routine = {ROUTINE_SORT, .sort = {keys->dtype, keys->count / length, length,
                                                    is_descending, gives_positions}};
    Node *blank = op_blank(device, gives_positions ? PLAIT_I64 : keys->dtype, node_shape(keys));
    if (!blank) return NULL;
    if (!device_takes_routine(device, &routine)) return launch_sort(&routine.sort, keys, blank);
    const int64_t space_bytes = sort_space_bytes(&routine.sort);
    const size_t result_count = space_bytes > 0 ? 2 : 1;
    Node *bindings[] = {keys, blank, op_blank(device, PLAIT_U8, PLAIT_SHAPE(space_bytes))};
    Node *results[2];
    plait_status status =
        launch_routine(&routine, bindings, 1 + result_count, results, result_count);
    return status == PLAIT_OK ? results[0] : NULL;
}

static Node *sort_along(Node *x, int axis, bool is_descending, bool gives_positions) {
    if (!x || !with_order(x) || axis_resolve(&axis, x->rank) != PLAIT_OK) return NULL;
    if (x->count == 0 || x->dims[axis] == 1)
        return gives_positions ? op_full(node_device(x), PLAIT_I64, node_shape(x), weak_int(0)) : x;
    if (x->dims[axis] > INT32_MAX) {
        return REFUSE(PLAIT_ERROR_UNSUPPORTED,
                      "the limit for sorting is 2^31 - 1 elements along the axis, not %" PRId64,
                      x->dims[axis]);
    }
    Node *keys = op_moveaxis(op_stop_gradient(x), PLAIT_AXES(axis), PLAIT_AXES(-1));
    const PartWork work = {sort_rows, &(Order){is_descending, gives_positions}, 1,
                           .free_axes = ~(1U << (x->rank - 1))};
    return op_moveaxis(op_by_parts(&work, &keys), PLAIT_AXES(-1), PLAIT_AXES(axis));
}

Node *op_argsort(Node *x, int axis, bool is_descending) {
    return sort_along(x, axis, is_descending, true);
}

Node *op_sort(Node *x, int axis, bool is_descending) {
    if (x && x->tapes) return op_take_along_axis(x, op_argsort(x, axis, is_descending), axis);
    return sort_along(x, axis, is_descending, false);
}

static Node *search_part(const void *is_right, Node *const *operands, Stretch stretch) {
    (void)stretch;
    return launch_search(operands[0], operands[1], *(const bool *)is_right);
}

Node *op_searchsorted(Node *sorted, Node *values, bool is_right) {
    Device *device = NULL;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    Node *const operands[] = {sorted, values};
    if (!sorted || !values || !with_order(sorted) || !with_order(values) ||
        common_device(operands, 2, &device) != PLAIT_OK ||
        common_dtype(operands, 2, &dtype) != PLAIT_OK) {
        return NULL;
    }
    if (sorted->rank != 1) {
        return REFUSE(PLAIT_ERROR_SHAPE, "the sorted elements must be a vector, not of shape %s",
                      node_shape_text(sorted).text);
    }
    if (sorted->count == 0 || values->count == 0)
        return op_full(device, PLAIT_I64, node_shape(values), weak_int(0));
    sorted = op_cast(op_stop_gradient(sorted), dtype);
    values = op_to_device(op_convert(op_stop_gradient(values), dtype), device);
    const PartWork work = {search_part, &is_right, 2, .shared = 1, .free_axes = UINT32_MAX};
    return op_by_parts(&work, (Node *[]){sorted, values});
}

static plait_status sort_by_key(Node *keys, Node *values, int axis, bool is_descending,
                                Node **results) {
    TRY(status_of(keys && values ? keys : NULL));
    const plait_shape key_shape = node_shape(keys);
    const plait_shape value_shape = node_shape(values);
    const bool has_one_shape = shape_equal(&key_shape, &value_shape);
    if (!has_one_shape) TRY(check_key_vector(keys, values, &axis));
    const int key_axis = has_one_shape ? axis : 0;
    Node *order = op_argsort(keys, key_axis, is_descending);
    results[0] = op_take_along_axis(keys, order, key_axis);
    results[1] =
        has_one_shape ? op_take_along_axis(values, order, axis) : op_take(values, order, axis);
    return status_of(results[0] ? results[1] : NULL);
}

static plait_status top_k(Node *x, int64_t k, int axis, bool is_largest, bool wants_positions,
                          Node **results) {
    TRY(status_of(x));
    TRY(axis_resolve(&axis, x->rank));
    if (k < 0 || k > x->dims[axis]) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "cannot take %" PRId64 " elements along axis %d of shape %s", k, axis,
                    node_shape_text(x).text);
    }
    const plait_range first = {0, k, 1};
    /* Sorting one element gives `x` itself, which as imported memory may yet change. */
    if (wants_positions || x->tapes || x->dims[axis] == 1) {
        results[1] = op_slice_axis(op_argsort(x, axis, is_largest), axis, first);
        results[0] = op_take_along_axis(x, results[1], axis);
    } else {
        results[0] = op_slice_axis(op_sort(x, axis, is_largest), axis, first);
    }
    return status_of(results[0]);
}

plait_tensor plait_sort(plait_tensor x, int axis, bool is_descending) {
    RETURN_TENSOR(op_sort(call_tensor(x), axis, is_descending));
}

plait_tensor plait_argsort(plait_tensor x, int axis, bool is_descending) {
    RETURN_TENSOR(op_argsort(call_tensor(x), axis, is_descending));
}

plait_tensor plait_searchsorted(plait_tensor sorted, plait_tensor values, bool is_right) {
    RETURN_TENSOR(op_searchsorted(call_tensor(sorted), call_tensor(values), is_right));
}

plait_status plait_sort_by_key(plait_tensor keys, plait_tensor values, int axis, bool is_descending,
                               plait_tensor *sorted_keys, plait_tensor *sorted_values) {
    call_begin(__func__);
    Node *results[2] = {NULL};
    plait_status status =
        sort_by_key(call_tensor(keys), call_tensor(values), axis, is_descending, results);
    return launch_hand_over(status, results, (plait_tensor *[]){sorted_keys, sorted_values}, 2);
}

plait_status plait_top_k(plait_tensor x, int64_t k, int axis, bool is_largest, plait_tensor *values,
                         plait_tensor *positions) {
    call_begin(__func__);
    Node *results[2] = {NULL};
    plait_status status = top_k(call_tensor(x), k, axis, is_largest, positions != NULL, results);
    return launch_hand_over(status, results, (plait_tensor *[]){values, positions}, 2);
}
