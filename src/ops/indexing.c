/* Updates of a region, joins, gathers and scatters. */
#include "ops/arrange.h"
#include "ops/maths.h"
#include "ops/scatter.h"
#include "ops/split/placing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

Node *conform(Node *value, const Node *like, plait_shape shape) {
    Device *device = NULL;
    if (!value || common_device((Node *[]){(Node *)like, value}, 2, &device) != PLAIT_OK)
        return NULL;
    return op_full(device, like->dtype, shape, value);
}

static Node *create_update(UpdateKind kind, Node *base, const plait_shape *shape,
                           const Region *region, Node *value) {
    Node *node = node_create(&(NodeSpec){
        NODE_UPDATE, kind, value->dtype, node_device(value), shape, {base, value}, 0, false});
    if (!node) return NULL;
    node->offset = region->offset;
    memcpy(node_strides(node), region->strides, (size_t)node->rank * sizeof region->strides[0]);
    return node;
}

Node *op_update(Node *x, const Region *region, Node *value) {
    value = on_device(x) ? conform(value, x, region->shape) : NULL;
    if (!value || value->count == 0) return value ? x : NULL;
    plait_shape shape = node_shape(x);
    return create_update(UPDATE_REPLACE, x, &shape, region, value);
}

static Node *slice_update(Node *x, const plait_range *ranges, size_t count, Node *value) {
    if (!x || !value) return NULL;
    plait_shape shape = node_shape(x);
    Region region;
    return region_of_ranges(&shape, ranges, count, &region) == PLAIT_OK
               ? op_update(x, &region, value)
               : NULL;
}

plait_status joined_shape(Node *const *parts, size_t count, int axis, plait_shape *shape) {
    *shape = node_shape(parts[0]);
    for (size_t i = 1; i < count; i++) {
        plait_shape own = node_shape(parts[i]);
        own.dims[axis] = shape->dims[axis];
        if (!shape_equal(&own, shape)) {
            return FAIL(PLAIT_ERROR_SHAPE, "shapes %s and %s differ along an axis other than %d",
                        node_shape_text(parts[0]).text, node_shape_text(parts[i]).text, axis);
        }
        shape->dims[axis] += parts[i]->dims[axis];
        int64_t elements = 0;
        TRY(shape_count(shape, &elements));
    }
    return PLAIT_OK;
}

Node *op_fill_in(Node *whole, const plait_shape *shape, int axis, plait_range range, Node *part) {
    if (!part || part->count == 0) return part ? whole : NULL;
    Region region;
    region_along_axis(shape, axis, range, &region);
    return create_update(UPDATE_FILL_IN, whole, shape, &region, part);
}

/* Each part is computed straight into its place. */
Node *op_concat(Node *const *parts, size_t count, int axis) {
    Device *device = NULL;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    plait_shape shape;
    for (size_t i = 0; i < count; i++) {
        if (!parts[i]) return NULL;
    }
    if (axis_resolve(&axis, parts[0]->rank) != PLAIT_OK ||
        common_device(parts, count, &device) != PLAIT_OK ||
        common_dtype(parts, count, &dtype) != PLAIT_OK ||
        joined_shape(parts, count, axis, &shape) != PLAIT_OK) {
        return NULL;
    }
    Node *joined = NULL;
    if (device && device_is_group(device) &&
        !(joined = op_blank_for(parts, count, axis, dtype, shape)))
        return NULL;
    int64_t start = 0;
    for (size_t i = 0; i < count; start += parts[i++]->dims[axis]) {
        if (parts[i]->count == 0) continue;
        plait_range range = {start, start + parts[i]->dims[axis], 1};
        joined = op_fill_in(joined, &shape, axis, range, op_cast(parts[i], dtype));
        if (!joined) return NULL;
    }
    return joined ? joined : op_full(device, dtype, shape, weak_int(0));
}

Node *op_stack(Node *const *parts, size_t count, int axis) {
    for (size_t i = 0; i < count; i++) {
        if (!on_device(parts[i])) return NULL;
        const plait_shape first = node_shape(parts[0]);
        const plait_shape own = node_shape(parts[i]);
        if (!shape_equal(&first, &own)) {
            return REFUSE(PLAIT_ERROR_SHAPE, "shapes %s and %s differ", shape_text(&first).text,
                          shape_text(&own).text);
        }
    }
    Node **layers = calloc(count + 1, sizeof(Node *));
    if (!layers) return REFUSE(PLAIT_ERROR_MEMORY, "out of host memory");
    for (size_t i = 0; i < count; i++) layers[i] = op_expand_dims(parts[i], axis);
    Node *stacked = op_concat(layers, count, axis);
    free(layers);
    return stacked;
}

static Node *join_handles(Node *(*join)(Node *const *, size_t, int), const plait_tensor *tensors,
                          size_t count, int axis) {
    if (count == 0) return REFUSE(PLAIT_ERROR_ARGUMENT, "there are no tensors to join");
    Node **parts = call_tensors(tensors, count);
    Node *joined = parts ? join(parts, count, axis) : NULL;
    free(parts);
    return joined;
}

static Node *check_indexed(Node *node, int axis, int64_t axis_size, int64_t index_count) {
    if (!node) return NULL;
    if (axis_size == 0 && index_count > 0)
        return REFUSE(PLAIT_ERROR_INDEX, "an index is out of range for an axis of size 0");
    node->axis = axis;
    node->call = call_name();
    return node;
}

Node *op_gather(Node *table, Node *indices, int axis) {
    if (!table || !indices) return NULL;
    plait_shape shape = node_shape(indices);
    NodeSpec spec = {NODE_GATHER,      0, table->dtype, node_device(table), &shape,
                     {table, indices}, 0, false};
    return check_indexed(node_create(&spec), axis, table->dims[axis], indices->count);
}

Node *op_scatter(ScalarOp op, Node *base, Node *values, Node *indices, int axis) {
    if (!base || !values || !indices) return NULL;
    if (indices->count == 0) return base;
    if (dtype_is_complex(base->dtype)) {
        Node *parts[2];
        for (int i = 0; i < 2; i++)
            parts[i] = op_scatter(op, op_part(base, i), op_part(values, i), indices, axis);
        return op_complex(parts[PART_REAL], parts[PART_IMAGINARY]);
    }
    /* An f16 would stop growing at 2048 times the values that meet in it, and a bf16 at 256. */
    const bool is_half = dtype_is_float(base->dtype) && plait_dtype_size(base->dtype) == 2;
    if (op == OP_ADD && is_half && indices->dims[axis] > 1)
        return op_cast(op_scatter(op, op_widen(base), op_widen(values), indices, axis),
                       base->dtype);
    if (op == OP_ADD && scatter_must_sort(base))
        return scatter_sorted_sums(base, values, indices, axis);
    plait_shape shape = node_shape(base);
    NodeSpec spec = {
        NODE_SCATTER, op, base->dtype, node_device(base), &shape, {base, values, indices}, 0,
        false};
    return check_indexed(node_create(&spec), axis, base->dims[axis], indices->count);
}

Node *prepare_indices(Node *x, Node *indices, int *axis) {
    Device *device = NULL;
    if (!indices || !x || axis_resolve(axis, x->rank) != PLAIT_OK) return NULL;
    if (common_device((Node *[]){x, indices}, 2, &device) != PLAIT_OK) return NULL;
    if (!dtype_is_integer(indices->dtype)) {
        return REFUSE(PLAIT_ERROR_DTYPE, "indices must be integers, not %s",
                      plait_dtype_name(indices->dtype));
    }
    bool is_wide = indices->dtype == PLAIT_U32 || plait_dtype_size(indices->dtype) == 8;
    /* A huge unsigned index must not turn into a valid negative one. */
    if (indices->dtype == PLAIT_U64) indices = op_binary(OP_MIN, indices, weak_int(INT64_MAX));
    return op_to_device(op_cast(indices, is_wide ? PLAIT_I64 : PLAIT_I32), device);
}

plait_status check_unused_indices(Node *indices, int64_t size) {
    TRY(status_of(indices));
    if (indices->count == 0 || indices->is_symbolic) return PLAIT_OK;
    int64_t highest = 0;
    Node *places = op_flatten(op_wrap_index(within_memory(indices), size));
    Node *found = op_reduce(OP_MAX, places, 1);
    TRY(status_of(found));
    TRY(op_read_integer(found, &highest));
    if (highest < size) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_INDEX, "an index is out of range for an axis of size %" PRId64, size);
}

Node *spread_list(Node *list, const Node *x, int axis) {
    if (!list) return NULL;
    plait_shape line = {.rank = x->rank};
    for (int i = 0; i < x->rank; i++) line.dims[i] = i == axis ? list->count : 1;
    return op_broadcast(op_reshape(list, line), shape_with_size(node_shape(x), axis, list->count));
}

Node *op_take(Node *x, Node *indices, int axis) {
    indices = prepare_indices(x, indices, &axis);
    if (!indices) return NULL;
    int64_t dims[2 * PLAIT_MAX_RANK];
    size_t rank = 0;
    for (int i = 0; i < x->rank; i++) {
        for (int j = 0; i == axis && j < indices->rank; j++) dims[rank++] = indices->dims[j];
        if (i != axis) dims[rank++] = x->dims[i];
    }
    plait_shape shape = plait_shape_from(dims, rank);
    int64_t count = 0;
    if (shape_count(&shape, &count) != PLAIT_OK) return NULL;
    if (count == 0 && check_unused_indices(indices, x->dims[axis]) != PLAIT_OK) return NULL;
    return op_reshape(op_gather(x, spread_list(indices, x, axis), axis), shape);
}

static Node *refuse_indices(const Node *x, const Node *indices, int axis) {
    return REFUSE(PLAIT_ERROR_SHAPE, "indices of shape %s do not fit shape %s along axis %d",
                  node_shape_text(indices).text, node_shape_text(x).text, axis);
}

Node *op_take_along_axis(Node *x, Node *indices, int axis) {
    indices = prepare_indices(x, indices, &axis);
    if (!indices) return NULL;
    plait_shape shape = node_shape(indices);
    plait_shape others = shape_with_size(node_shape(x), axis, 1);
    if (indices->rank != x->rank || !shape_broadcast(&shape, &others))
        return refuse_indices(x, indices, axis);
    Node *table = op_broadcast(x, shape_with_size(shape, axis, x->dims[axis]));
    return op_gather(table, op_broadcast(indices, shape), axis);
}

Node *op_scatter_along(ScalarOp op, Node *x, Node *indices, Node *values, int axis) {
    const bool is_extreme = op == OP_MAX || op == OP_MIN;
    indices = values ? prepare_indices(x, indices, &axis) : NULL;
    if (!indices) return NULL;
    if (indices->rank != x->rank) return refuse_indices(x, indices, axis);
    if (op == OP_ADD ? x->dtype == PLAIT_BOOL : is_extreme && dtype_is_complex(x->dtype))
        return refuse_dtype(x->dtype);
    int values_axis = axis - (x->rank - values->rank);
    bool values_decide = indices->dims[axis] == 1 && values_axis >= 0;
    plait_shape shape = shape_with_size(
        node_shape(x), axis, values_decide ? values->dims[values_axis] : indices->dims[axis]);
    indices = op_broadcast(indices, shape);
    values = indices ? conform(values, x, shape) : NULL;
    if (!values || values->count == 0) return values ? x : NULL;
    if (op == OP_ADD) return op_scatter(OP_ADD, x, values, indices, axis);
    return is_extreme ? scatter_extreme(op, x, values, indices, axis)
                      : scatter_last(x, values, indices, axis);
}

/* The indices of a window, in which a negative start is out of range rather than from the end. */
static Node *window_indices(Node *x, int *axis, Node *start, int64_t length) {
    if (start && start->rank != 0) {
        return REFUSE(PLAIT_ERROR_SHAPE, "the start must have rank 0, not shape %s",
                      node_shape_text(start).text);
    }
    start = op_cast(prepare_indices(x, start, axis), PLAIT_I64);
    if (!start) return NULL;
    int64_t size = x->dims[*axis];
    if (length < 0 || length > size) {
        return REFUSE(PLAIT_ERROR_SHAPE,
                      "a window of length %" PRId64 " does not fit axis %d of shape %s", length,
                      *axis, node_shape_text(x).text);
    }
    /* Every index is bad if any is, so that no part of a misplaced window can be read. */
    Node *is_inside = op_binary(OP_AND, op_binary(OP_LESS_EQUAL, weak_int(0), start),
                                op_binary(OP_LESS_EQUAL, start, weak_int(size - length)));
    Node *first = op_cast(op_where(is_inside, start, weak_int(size)),
                          size + length > INT32_MAX ? PLAIT_I64 : PLAIT_I32);
    return spread_list(op_add(first, op_positions(node_device(x), PLAIT_SHAPE(length))), x, *axis);
}

static Node *window(Node *x, int axis, Node *start, int64_t length) {
    Node *indices = window_indices(x, &axis, start, length);
    return op_gather(x, indices, axis);
}

static Node *window_update(Node *x, int axis, Node *start, Node *value) {
    if (!x || !start || !value || axis_resolve(&axis, x->rank) != PLAIT_OK) return NULL;
    if (value->rank != x->rank) {
        return REFUSE(PLAIT_ERROR_SHAPE, "a value of shape %s does not have the rank of shape %s",
                      node_shape_text(value).text, node_shape_text(x).text);
    }
    Node *indices = window_indices(x, &axis, start, value->dims[axis]);
    return indices ? op_scatter(OP_CAST, x, conform(value, x, node_shape(indices)), indices, axis)
                   : NULL;
}

plait_tensor plait_slice_update(plait_tensor x, const plait_range *ranges, size_t count,
                                plait_tensor value) {
    RETURN_TENSOR(slice_update(call_tensor(x), ranges, count, call_tensor(value)));
}

plait_tensor plait_window(plait_tensor x, int axis, plait_tensor start, int64_t length) {
    RETURN_TENSOR(window(call_tensor(x), axis, call_tensor(start), length));
}

plait_tensor plait_window_update(plait_tensor x, int axis, plait_tensor start, plait_tensor value) {
    RETURN_TENSOR(window_update(call_tensor(x), axis, call_tensor(start), call_tensor(value)));
}

plait_tensor plait_concat(const plait_tensor *tensors, size_t count, int axis) {
    RETURN_TENSOR(join_handles(op_concat, tensors, count, axis));
}

plait_tensor plait_stack(const plait_tensor *tensors, size_t count, int axis) {
    RETURN_TENSOR(join_handles(op_stack, tensors, count, axis));
}

plait_tensor plait_take(plait_tensor x, plait_tensor indices, int axis) {
    RETURN_TENSOR(op_take(call_tensor(x), call_tensor(indices), axis));
}

plait_tensor plait_take_along_axis(plait_tensor x, plait_tensor indices, int axis) {
    RETURN_TENSOR(op_take_along_axis(call_tensor(x), call_tensor(indices), axis));
}

plait_tensor plait_scatter(plait_tensor x, plait_tensor indices, plait_tensor values, int axis) {
    RETURN_TENSOR(
        op_scatter_along(OP_CAST, call_tensor(x), call_tensor(indices), call_tensor(values), axis));
}

plait_tensor plait_scatter_add(plait_tensor x, plait_tensor indices, plait_tensor values,
                               int axis) {
    RETURN_TENSOR(
        op_scatter_along(OP_ADD, call_tensor(x), call_tensor(indices), call_tensor(values), axis));
}

plait_tensor plait_scatter_max(plait_tensor x, plait_tensor indices, plait_tensor values,
                               int axis) {
    RETURN_TENSOR(
        op_scatter_along(OP_MAX, call_tensor(x), call_tensor(indices), call_tensor(values), axis));
}

plait_tensor plait_scatter_min(plait_tensor x, plait_tensor indices, plait_tensor values,
                               int axis) {
    RETURN_TENSOR(
        op_scatter_along(OP_MIN, call_tensor(x), call_tensor(indices), call_tensor(values), axis));
}
