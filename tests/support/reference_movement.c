#include "reference.h"

#include <math.h>
#include <stdlib.h>

/* Where each element of a result lies in a row-major array. */
typedef struct Walk {
    plait_shape shape;
    int64_t strides[PLAIT_MAX_RANK];
    int64_t offset;
} Walk;

static Walk walk_of(plait_shape shape) {
    Walk walk = {.shape = shape};
    int64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        walk.strides[axis] = stride;
        stride *= shape.dims[axis];
    }
    return walk;
}

static Array *gather(const Array *x, Walk walk) {
    Array *result = array_new(x->dtype, walk.shape);
    int64_t index[PLAIT_MAX_RANK] = {0}, place = walk.offset;
    for (int64_t i = 0; i < result->size; i++) {
        result->at[i] = x->at[place];
        for (int axis = walk.shape.rank - 1; axis >= 0; axis--) {
            place += walk.strides[axis];
            if (++index[axis] < walk.shape.dims[axis]) break;
            place -= index[axis] * walk.strides[axis];
            index[axis] = 0;
        }
    }
    return result;
}

int reference_axis(int axis, int rank) {
    return axis < 0 ? axis + rank : axis;
}

unsigned reference_axis_mask(plait_axes axes, int rank) {
    unsigned mask = axes.all ? (1U << rank) - 1 : 0;
    for (int i = 0; i < axes.count; i++) mask |= 1U << reference_axis(axes.axes[i], rank);
    return mask;
}

const Array *reference_positions(plait_shape shape) {
    Array *positions = array_new(PLAIT_I64, shape);
    for (int64_t i = 0; i < positions->size; i++) positions->at[i].whole = i;
    return positions;
}

bool reference_merge_shape(plait_shape *shape, plait_shape other) {
    plait_shape longer = shape->rank > other.rank ? *shape : other;
    plait_shape shorter = shape->rank > other.rank ? other : *shape;
    for (int axis = 0; axis < shorter.rank; axis++) {
        int64_t size = shorter.dims[axis],
                *merged = &longer.dims[longer.rank - shorter.rank + axis];
        if (*merged == 1) *merged = size;
        if (size != 1 && size != *merged) return false;
    }
    *shape = longer;
    return true;
}

const Array *reference_conform(const Array *x, plait_dtype dtype, plait_shape shape) {
    if (x->dtype != dtype) x = array_convert(x, dtype);
    if (shape_equal(x->shape, shape)) return x;
    plait_shape merged = shape;
    if (!reference_merge_shape(&merged, x->shape) || !shape_equal(merged, shape))
        return array_error(PLAIT_ERROR_SHAPE);
    Walk dense = walk_of(x->shape), walk = {.shape = shape};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] != 1)
            walk.strides[shape.rank - x->shape.rank + axis] = dense.strides[axis];
    return gather(x, walk);
}

static int64_t clip_bound(int64_t bound, int64_t size, int64_t step, bool is_start) {
    int64_t lowest = step > 0 ? 0 : -1, highest = lowest + size;
    if (bound == PLAIT_OPEN) return is_start == (step > 0) ? lowest : highest;
    if (bound < 0) bound += size;
    return bound < lowest ? lowest : bound > highest ? highest : bound;
}

static void narrow(Walk *walk, int axis, plait_range range) {
    int64_t size = walk->shape.dims[axis], count = 0;
    int64_t start = clip_bound(range.start, size, range.step, true);
    int64_t stop = clip_bound(range.stop, size, range.step, false);
    for (int64_t i = start; range.step > 0 ? i < stop : i > stop; i += range.step) count++;
    walk->shape.dims[axis] = count;
    walk->offset += start * walk->strides[axis];
    walk->strides[axis] *= range.step;
}

static Walk permuted(Walk dense, const Call *call) {
    Walk walk = dense;
    int rank = dense.shape.rank;
    for (int axis = 0; axis < rank; axis++) {
        int source = call->axes.all ? rank - 1 - axis : reference_axis(call->axes.axes[axis], rank);
        if (call->op == OP_TRANSPOSE) source = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
        walk.shape.dims[axis] = dense.shape.dims[source];
        walk.strides[axis] = dense.strides[source];
    }
    return walk;
}

static plait_shape reshaped(const Call *call, const Array *x) {
    plait_shape shape = {0};
    int rank = x->shape.rank;
    if (call->op == OP_RESHAPE) {
        shape = call->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            if (shape.dims[axis] == -1) shape.dims[axis] = x->size / -shape_size(call->shape);
    } else if (call->op == OP_EXPAND) {
        int added = reference_axis(call->axis, rank + 1);
        for (int axis = 0; axis <= rank; axis++)
            shape.dims[shape.rank++] = axis == added ? 1 : x->shape.dims[axis - (axis > added)];
    } else {
        unsigned mask = reference_axis_mask(call->axes, rank);
        for (int axis = 0; axis < rank; axis++)
            if (!((mask >> axis) & 1) || x->shape.dims[axis] != 1)
                shape.dims[shape.rank++] = x->shape.dims[axis];
    }
    return shape;
}

const Array *reference_view(const Call *call, const Array *x) {
    Walk walk = walk_of(x->shape);
    int rank = x->shape.rank;
    switch (call->op) {
    case OP_BROADCAST: return reference_conform(x, x->dtype, call->shape);
    case OP_RESHAPE:
    case OP_EXPAND:
    case OP_SQUEEZE: walk = walk_of(reshaped(call, x)); break;
    case OP_PERMUTE:
    case OP_TRANSPOSE: walk = permuted(walk, call); break;
    case OP_FLIP:
        for (int axis = 0; axis < rank; axis++)
            if ((reference_axis_mask(call->axes, rank) >> axis) & 1)
                narrow(&walk, axis, (plait_range){PLAIT_OPEN, PLAIT_OPEN, -1});
        break;
    case OP_SLICE:
        for (size_t i = 0; i < call->range_count; i++) narrow(&walk, (int)i, call->ranges[i]);
        break;
    case OP_SLICE_AXIS: narrow(&walk, reference_axis(call->axis, rank), call->ranges[0]); break;
    default: break;
    }
    return gather(x, walk);
}

static const Array *stretch(const Array *x, int axis, int64_t start, int64_t length) {
    return HOST_CALL(CALL(SLICE_AXIS, .axis = axis, .ranges = {{start, start + length, 1}}), x);
}

/* The positions in `x` that `indices` name along `axis`. They have the shape of `indices`. */
static const Array *places_along(const Array *x, const Array *indices, int axis) {
    Walk walk = walk_of(x->shape);
    int64_t stride = walk.strides[axis], length = x->shape.dims[axis];
    for (int other = 0; other < x->shape.rank; other++)
        if (other == axis || x->shape.dims[other] == 1) walk.strides[other] = 0;
    walk.shape = indices->shape;
    if (length == 0 && indices->size > 0) return array_error(PLAIT_ERROR_INDEX);
    Array *places = gather(reference_positions(x->shape), walk);
    for (int64_t i = 0; i < places->size; i++) {
        double index = array_number(indices, i);
        if (index < (double)-length || index >= (double)length)
            return array_error(PLAIT_ERROR_INDEX);
        places->at[i].whole += (int64_t)(index < 0 ? index + (double)length : index) * stride;
        places->at[i].slack = indices->at[i].slack;
    }
    return places;
}

static const Array *fetch(const Array *x, const Array *places, plait_shape shape) {
    if (places->status != PLAIT_OK) return places;
    Array *result = array_new(x->dtype, shape);
    for (int64_t i = 0; i < result->size; i++) {
        result->at[i] = x->at[places->at[i].whole];
        result->at[i].slack += places->at[i].slack;
    }
    return result;
}

/* Terms may be added in any order, and the result may round to the dtype after each. */
static void add_reals(Array *x, const Array *places, const Array *values) {
    Total *totals = allocate_zeroed((size_t)x->size * sizeof *totals);
    for (int64_t i = 0; i < x->size; i++) total_add(&totals[i], x->at[i].real, x->at[i].slack);
    for (int64_t i = 0; i < places->size; i++)
        total_add(&totals[places->at[i].whole], values->at[i].real, values->at[i].slack);
    for (int64_t i = 0; i < x->size; i++)
        x->at[i] = element_within(x->dtype, (double)totals[i].sum,
                                  total_error(&totals[i], x->dtype, (double)totals[i].count - 1));
    free(totals);
}

static const Array *store(const Array *x, const Array *places, const Array *values, bool add) {
    if (places->status != PLAIT_OK) return places;
    values = reference_conform(values, x->dtype, places->shape);
    if (values->status != PLAIT_OK) return values;
    Array *result = array_copy(x);
    bool misplaced = false;
    for (int64_t i = 0; i < places->size; i++) {
        Element *place = &result->at[places->at[i].whole], value = values->at[i];
        misplaced |= places->at[i].slack > 0;
        if (!add) *place = value;
        if (!add || dtype_is_float(x->dtype)) continue;
        place->whole = dtype_wrap(x->dtype, (uint64_t)place->whole + (uint64_t)value.whole);
        place->slack += value.slack;
    }
    if (add && dtype_is_float(x->dtype)) add_reals(result, places, values);
    for (int64_t i = 0; misplaced && i < result->size; i++) result->at[i].slack = INFINITY;
    return result;
}

static const Array *window_places(const Array *x, int axis, const Array *start, int64_t length) {
    int64_t first = start->at[0].whole;
    if (first < 0 || first > x->shape.dims[axis] - length) return array_error(PLAIT_ERROR_INDEX);
    Array *places = array_copy(stretch(reference_positions(x->shape), axis, first, length));
    for (int64_t i = 0; i < places->size; i++) places->at[i].slack = start->at[0].slack;
    return places;
}

static const Array *concat(const Array *const *x, int axis) {
    plait_dtype dtype = reference_promote(x, MOST_OPERANDS);
    if (dtype == PLAIT_NO_DTYPE) return array_error(PLAIT_ERROR_DTYPE);
    plait_shape shape = x[0]->shape;
    for (int i = 1; i < MOST_OPERANDS && x[i]; i++) shape.dims[axis] += x[i]->shape.dims[axis];
    const Array *result = array_new(dtype, shape), *positions = reference_positions(shape);
    int64_t start = 0;
    for (int i = 0; i < MOST_OPERANDS && x[i]; i++) {
        result =
            store(result, stretch(positions, axis, start, x[i]->shape.dims[axis]), x[i], false);
        start += x[i]->shape.dims[axis];
    }
    return result;
}

static const Array *take(const Array *x, const Array *indices, int axis) {
    plait_shape line = x->shape, flat = x->shape, shape = {0};
    for (int other = 0; other < x->shape.rank; other++) {
        line.dims[other] = 1;
        if (other != axis) shape.dims[shape.rank++] = x->shape.dims[other];
        for (int i = 0; other == axis && i < indices->shape.rank; i++)
            shape.dims[shape.rank++] = indices->shape.dims[i];
    }
    line.dims[axis] = flat.dims[axis] = indices->size;
    indices = reference_conform(gather(indices, walk_of(line)), indices->dtype, flat);
    return fetch(x, places_along(x, indices, axis), shape);
}

static const Array *along_axis(Op op, const Array *const *x, int axis) {
    if (op == OP_SCATTER_ADD && x[0]->dtype == PLAIT_BOOL) return array_error(PLAIT_ERROR_DTYPE);
    plait_shape shape = x[0]->shape;
    shape.dims[axis] = 1;
    if (!reference_merge_shape(&shape, x[1]->shape) ||
        (x[2] && !reference_merge_shape(&shape, x[2]->shape)))
        return array_error(PLAIT_ERROR_SHAPE);
    const Array *places = places_along(x[0], reference_conform(x[1], x[1]->dtype, shape), axis);
    return x[2] ? store(x[0], places, x[2], op == OP_SCATTER_ADD) : fetch(x[0], places, shape);
}

const Array *reference_indexing(const Call *call, const Array *const *x) {
    int axis = reference_axis(call->axis, x[0]->shape.rank);
    switch (call->op) {
    case OP_SLICE_UPDATE: {
        Call slice = *call;
        slice.op = OP_SLICE;
        return store(x[0], HOST_CALL(slice, reference_positions(x[0]->shape)), x[1], false);
    }
    case OP_WINDOW: {
        const Array *places = window_places(x[0], axis, x[1], call->length);
        return fetch(x[0], places, places->shape);
    }
    case OP_WINDOW_UPDATE:
        return store(x[0], window_places(x[0], axis, x[1], x[2]->shape.dims[axis]), x[2], false);
    case OP_CONCAT: return concat(x, axis);
    case OP_TAKE: return take(x[0], x[1], axis);
    default: return along_axis(call->op, x, axis);
    }
}
