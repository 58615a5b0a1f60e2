#include "ops/arrange.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static Node *create_view(ViewKind kind, Node *x, const Region *region, uint64_t added_tapes,
                         bool stops_gradient) {
    if (!on_device(x)) return NULL;
    Node *view = node_create(&(NodeSpec){NODE_VIEW,
                                         kind,
                                         x->dtype,
                                         node_device(x),
                                         &region->shape,
                                         {x},
                                         added_tapes,
                                         stops_gradient});
    if (!view) return NULL;
    view->offset = region->offset;
    memcpy(node_strides(view), region->strides, (size_t)view->rank * sizeof region->strides[0]);
    return view;
}

static Node *view_of(ViewKind kind, Node *x, const Region *region) {
    return create_view(kind, x, region, 0, false);
}

Region whole_region(plait_shape shape) {
    Region region = {.shape = shape};
    dense_strides(shape.rank, shape.dims, region.strides);
    return region;
}

static bool has_shape(const Node *x, const plait_shape *shape) {
    return x->rank == shape->rank &&
           memcmp(x->dims, shape->dims, (size_t)x->rank * sizeof x->dims[0]) == 0;
}

Node *op_alias(Node *x, uint64_t added_tapes, bool stops_gradient) {
    if (!x || !node_device(x)) return x;
    Region region = whole_region(node_shape(x));
    return create_view(VIEW_RESHAPE, x, &region, added_tapes, stops_gradient);
}

Node *op_reshape(Node *x, plait_shape shape) {
    if (!x || has_shape(x, &shape)) return x;
    Region region = whole_region(shape);
    return view_of(VIEW_RESHAPE, x, &region);
}

static Node *reshape_inferring(Node *x, plait_shape shape) {
    if (!x) return NULL;
    plait_shape known = shape;
    int unknown = 0;
    while (unknown < shape.rank && unknown < PLAIT_MAX_RANK && shape.dims[unknown] != -1) unknown++;
    bool infers = unknown < shape.rank && unknown < PLAIT_MAX_RANK;
    if (infers) known.dims[unknown] = 1;
    int64_t count = 0;
    if (shape_count(&known, &count) != PLAIT_OK) return NULL;
    if (infers ? count == 0 || x->count % count != 0 : count != x->count) {
        return REFUSE(PLAIT_ERROR_SHAPE, "shape %s cannot become %s", node_shape_text(x).text,
                      shape_text(&shape).text);
    }
    if (infers) known.dims[unknown] = x->count / count;
    return op_reshape(x, known);
}

Node *op_permute(Node *x, const uint8_t *order) {
    if (!x) return NULL;
    const Region whole = whole_region(node_shape(x));
    Region region = whole;
    bool is_identity = true;
    for (int axis = 0; axis < x->rank; axis++) {
        region.shape.dims[axis] = x->dims[order[axis]];
        region.strides[axis] = whole.strides[order[axis]];
        is_identity &= order[axis] == axis;
    }
    if (is_identity) return x;
    Node *view = view_of(VIEW_PERMUTE, x, &region);
    if (view) memcpy(view->order, order, (size_t)x->rank);
    return view;
}

static Node *permute_dims(Node *x, plait_axes axes) {
    uint32_t mask = 0;
    if (!x || axes_mask(&axes, x->rank, &mask) != PLAIT_OK) return NULL;
    if (!axes.all && axes.count != x->rank) {
        return REFUSE(PLAIT_ERROR_SHAPE, "%d axes do not permute shape %s", axes.count,
                      node_shape_text(x).text);
    }
    uint8_t order[PLAIT_MAX_RANK];
    for (int i = 0; i < x->rank; i++) {
        order[i] = (uint8_t)(axes.all ? x->rank - 1 - i : (axes.axes[i] + x->rank) % x->rank);
    }
    return op_permute(x, order);
}

Node *require_matrix(Node *x) {
    if (!x || x->rank >= 2) return x;
    return REFUSE(PLAIT_ERROR_SHAPE, "shape %s is not a matrix", node_shape_text(x).text);
}

Node *op_matrix_transpose(Node *x) {
    if (!require_matrix(x)) return NULL;
    uint8_t order[PLAIT_MAX_RANK];
    for (int i = 0; i < x->rank; i++)
        order[i] = (uint8_t)(i < x->rank - 2 ? i : 2 * x->rank - 3 - i);
    return op_permute(x, order);
}

Node *op_broadcast(Node *x, plait_shape shape) {
    if (!x || has_shape(x, &shape)) return x;
    int64_t count = 0;
    if (shape_count(&shape, &count) != PLAIT_OK) return NULL;
    const Region whole = whole_region(node_shape(x));
    Region region = {.shape = shape};
    if (!shape_broadcast(&region.shape, &whole.shape) || !shape_equal(&region.shape, &shape)) {
        return REFUSE(PLAIT_ERROR_SHAPE, "shape %s does not broadcast to %s",
                      node_shape_text(x).text, shape_text(&shape).text);
    }
    if (count == x->count && count > 0) return op_reshape(x, shape);
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] != 1) region.strides[shape.rank - x->rank + axis] = whole.strides[axis];
    }
    return view_of(VIEW_BROADCAST, x, &region);
}

Node *op_expand_dims(Node *x, int axis) {
    if (!x || axis_resolve(&axis, x->rank + 1) != PLAIT_OK) return NULL;
    plait_shape shape = {.rank = x->rank + 1};
    for (int i = 0; i < shape.rank && i < PLAIT_MAX_RANK; i++)
        shape.dims[i] = i == axis ? 1 : x->dims[i - (i > axis)];
    return reshape_inferring(x, shape);
}

static Node *squeeze(Node *x, plait_axes axes) {
    uint32_t mask = 0;
    if (!x || axes_mask(&axes, x->rank, &mask) != PLAIT_OK) return NULL;
    plait_shape shape = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        if (mask_has(mask, axis) && x->dims[axis] == 1) continue;
        if (mask_has(mask, axis) && !axes.all) {
            return REFUSE(PLAIT_ERROR_SHAPE, "axis %d of shape %s is not of size 1", axis,
                          node_shape_text(x).text);
        }
        shape.dims[shape.rank++] = x->dims[axis];
    }
    return op_reshape(x, shape);
}

static int64_t clip_bound(int64_t bound, int64_t size, int64_t step, bool is_start) {
    int64_t lowest = step < 0 ? -1 : 0;
    int64_t highest = step < 0 ? size - 1 : size;
    if (bound == PLAIT_OPEN) return is_start == (step > 0) ? lowest : highest;
    return max_i64(lowest, min_i64(bound < 0 ? bound + size : bound, highest));
}

static plait_status narrow_axis(Region *region, int axis, plait_range range) {
    if (range.step == 0) return FAIL(PLAIT_ERROR_ARGUMENT, "the step along axis %d is 0", axis);
    int64_t size = region->shape.dims[axis];
    /* Any longer step also gives one element, and this one cannot overflow. */
    int64_t step = range.step == PLAIT_OPEN ? 1 : max_i64(-size - 1, min_i64(range.step, size + 1));
    int64_t start = clip_bound(range.start, size, step, true);
    int64_t distance = clip_bound(range.stop, size, step, false) - start;
    region->shape.dims[axis] =
        ceil_div(max_i64(step > 0 ? distance : -distance, 0), max_i64(llabs(step), 1));
    region->offset += start * region->strides[axis];
    region->strides[axis] *= step;
    return PLAIT_OK;
}

plait_status region_of_ranges(const plait_shape *whole, const plait_range *ranges, size_t count,
                              Region *region) {
    if (count > (size_t)whole->rank) {
        return FAIL(PLAIT_ERROR_SHAPE, "%zu ranges are too many for shape %s", count,
                    shape_text(whole).text);
    }
    if (count > 0) TRY(REQUIRE(ranges));
    *region = whole_region(*whole);
    for (size_t axis = 0; axis < count; axis++) TRY(narrow_axis(region, (int)axis, ranges[axis]));
    return PLAIT_OK;
}

plait_status region_along_axis(const plait_shape *whole, int axis, plait_range range,
                               Region *region) {
    TRY(axis_resolve(&axis, whole->rank));
    *region = whole_region(*whole);
    return narrow_axis(region, axis, range);
}

Region region_of_node(Node *node) {
    Region region = {
        node_shape(node->kind == NODE_UPDATE ? node->sources[1] : node), node->offset, {0}};
    memcpy(region.strides, node_strides(node), (size_t)node->rank * sizeof region.strides[0]);
    return region;
}

Node *op_slice(Node *x, const Region *region) {
    bool is_whole = x && has_shape(x, &region->shape) && region->offset == 0;
    return is_whole ? x : view_of(VIEW_SLICE, x, region);
}

static Node *slice(Node *x, const plait_range *ranges, size_t count) {
    if (!x) return NULL;
    plait_shape shape = node_shape(x);
    Region region;
    return region_of_ranges(&shape, ranges, count, &region) == PLAIT_OK ? op_slice(x, &region)
                                                                        : NULL;
}

Node *op_slice_axis(Node *x, int axis, plait_range range) {
    if (!x) return NULL;
    plait_shape shape = node_shape(x);
    Region region;
    return region_along_axis(&shape, axis, range, &region) == PLAIT_OK ? op_slice(x, &region)
                                                                       : NULL;
}

Node *op_flip(Node *x, plait_axes axes) {
    uint32_t mask = 0;
    if (!x || axes_mask(&axes, x->rank, &mask) != PLAIT_OK) return NULL;
    plait_range ranges[PLAIT_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        ranges[axis] = (plait_range){PLAIT_OPEN, PLAIT_OPEN, mask_has(mask, axis) ? -1 : 1};
    return slice(x, ranges, (size_t)x->rank);
}

Node *op_moveaxis(Node *x, plait_axes from, plait_axes to) {
    uint32_t moved = 0;
    uint32_t taken = 0;
    if (!x || axes_mask(&from, x->rank, &moved) != PLAIT_OK) return NULL;
    if (axes_mask(&to, x->rank, &taken) != PLAIT_OK) return NULL;
    if (from.all || to.all || from.count != to.count)
        return REFUSE(PLAIT_ERROR_SHAPE, "`from` and `to` must list equally many axes");
    uint8_t order[PLAIT_MAX_RANK] = {0};
    for (int i = 0; i < from.count; i++)
        order[(to.axes[i] + x->rank) % x->rank] = (uint8_t)((from.axes[i] + x->rank) % x->rank);
    for (int place = 0, axis = 0; place < x->rank; place++) {
        if (mask_has(taken, place)) continue;
        while (mask_has(moved, axis)) axis++;
        order[place] = (uint8_t)axis++;
    }
    return op_permute(x, order);
}

/* A slice keeps its source's rank, which its gradient relies on. */
Node *op_diagonal(Node *x, int64_t offset) {
    if (!require_matrix(x)) return NULL;
    const int row = x->rank - 2;
    const int64_t columns = x->dims[row + 1];
    offset = clamp_diagonal(offset, x->dims[row], columns);
    Region region = whole_region(node_shape(x));
    region.offset = offset < 0 ? -offset * columns : offset;
    region.strides[row] = columns + 1;
    region.shape.dims[row] =
        min_i64(x->dims[row] + min_i64(offset, 0), columns - max_i64(offset, 0));
    region.shape.dims[row + 1] = 1;
    return op_drop_axes(op_slice(x, &region), 1U << (row + 1), false);
}

static plait_status check_split(int64_t length, const int64_t *sizes, size_t count) {
    int64_t left = sizes ? length : count > 0 && (uint64_t)length % count == 0 ? 0 : -1;
    for (size_t i = 0; sizes && i < count && left >= 0; i++)
        left = sizes[i] < 0 ? -1 : left - sizes[i];
    if (left == 0) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "%zu parts of %s cannot make up an axis of size %" PRId64, count,
                sizes ? "these sizes" : "equal size", length);
}

static plait_status split(Node *x, int axis, const int64_t *sizes, size_t count, Node **parts) {
    TRY(status_of(x));
    TRY(axis_resolve(&axis, x->rank));
    TRY(check_split(x->dims[axis], sizes, count));
    if (!parts) return FAIL_HOST_MEMORY();
    int64_t start = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t size = sizes ? sizes[i] : x->dims[axis] / (int64_t)count;
        parts[i] = op_slice_axis(x, axis, (plait_range){start, start + size, 1});
        TRY(status_of(parts[i]));
        start += size;
    }
    return PLAIT_OK;
}

static Node *copy(Node *x) {
    return x && node_device(x) ? op_apply(OP_CAST, x->dtype, x, NULL, NULL) : x;
}

plait_tensor plait_reshape(plait_tensor x, plait_shape shape) {
    RETURN_VIEW(reshape_inferring(call_tensor(x), shape));
}

plait_tensor plait_permute_dims(plait_tensor x, plait_axes order) {
    RETURN_VIEW(permute_dims(call_tensor(x), order));
}

plait_tensor plait_matrix_transpose(plait_tensor x) {
    RETURN_VIEW(op_matrix_transpose(call_tensor(x)));
}

plait_tensor plait_broadcast_to(plait_tensor x, plait_shape shape) {
    RETURN_VIEW(op_broadcast(call_tensor(x), shape));
}

plait_tensor plait_expand_dims(plait_tensor x, int axis) {
    RETURN_VIEW(op_expand_dims(call_tensor(x), axis));
}

plait_tensor plait_squeeze(plait_tensor x, plait_axes axes) {
    RETURN_VIEW(squeeze(call_tensor(x), axes));
}

plait_tensor plait_flip(plait_tensor x, plait_axes axes) {
    RETURN_VIEW(op_flip(call_tensor(x), axes));
}

plait_tensor plait_slice(plait_tensor x, const plait_range *ranges, size_t count) {
    RETURN_VIEW(slice(call_tensor(x), ranges, count));
}

plait_tensor plait_slice_axis(plait_tensor x, int axis, int64_t start, int64_t stop, int64_t step) {
    RETURN_VIEW(op_slice_axis(call_tensor(x), axis, (plait_range){start, stop, step}));
}

plait_tensor plait_moveaxis(plait_tensor x, plait_axes from, plait_axes to) {
    RETURN_VIEW(op_moveaxis(call_tensor(x), from, to));
}

plait_tensor plait_diagonal(plait_tensor x, int64_t offset) {
    RETURN_VIEW(op_diagonal(call_tensor(x), offset));
}

plait_status plait_split(plait_tensor x, int axis, const int64_t *sizes, size_t count,
                         plait_tensor *parts) {
    call_begin(__func__);
    Node **nodes = calloc(count ? count : 1, sizeof(Node *));
    plait_status status = count > 0 ? REQUIRE(parts) : PLAIT_OK;
    if (status == PLAIT_OK) status = split(call_tensor(x), axis, sizes, count, nodes);
    status = hand_over_views(status, nodes, count, parts);
    free(nodes);
    return call_end(status);
}

plait_tensor plait_copy(plait_tensor x) {
    RETURN_TENSOR(copy(call_tensor(x)));
}
