/* Rolling, repeating, padding and differences. */
#include "ops/arrange.h"

#include "ops/scan.h"
#include "ops/split/placing.h"

#include <inttypes.h>

static Node *rotate(Node *x, int axis, int64_t shift) {
    if (!x || axis_resolve(&axis, x->rank) != PLAIT_OK) return NULL;
    if (x->count == 0 || shift % x->dims[axis] == 0) return x;
    const int64_t cut = -(shift % x->dims[axis]);
    return op_concat(
        (Node *[]){op_part_along(x, axis, cut, PLAIT_OPEN), op_part_along(x, axis, 0, cut)}, 2,
        axis);
}

Node *op_roll(Node *x, const int64_t *shifts, plait_axes axes) {
    if (!on_device(x) || ((axes.all || axes.count > 0) && REQUIRE(shifts) != PLAIT_OK)) return NULL;
    if (axes.all) return op_reshape(rotate(op_flatten(x), 0, shifts[0]), node_shape(x));
    if (axes.count < 0 || axes.count > PLAIT_MAX_RANK)
        return REFUSE(PLAIT_ERROR_SHAPE, "the limit is %d axes", PLAIT_MAX_RANK);
    for (int i = 0; i < axes.count; i++) x = rotate(x, axes.axes[i], shifts[i]);
    return x;
}

/* Multiplies a size of a valid shape, which stays valid. */
static plait_status stretch(plait_shape *shape, int axis, int64_t times) {
    if (times < 0) return FAIL(PLAIT_ERROR_ARGUMENT, "a count of %" PRId64 " is negative", times);
    if (__builtin_mul_overflow(shape->dims[axis], times, &shape->dims[axis]))
        shape->dims[axis] = INT64_MAX;
    int64_t count = 0;
    return shape_count(shape, &count);
}

/* The most axes that can each be doubled, beside one for those before and one for those after. */
enum { TILED_AT_ONCE = PLAIT_MAX_RANK / 2 - 1 };

static Node *tile_axes(Node *x, const int64_t *times, int first, int end) {
    if (!x) return NULL;
    plait_shape once = PLAIT_SHAPE(size_between(x, 0, first));
    plait_shape repeated = once;
    plait_shape result = node_shape(x);
    for (int axis = first; axis < end; axis++) {
        if (stretch(&result, axis, times[axis]) != PLAIT_OK) return NULL;
        once.dims[once.rank++] = 1;
        repeated.dims[repeated.rank++] = times[axis];
        once.dims[once.rank++] = repeated.dims[repeated.rank++] = x->dims[axis];
    }
    once.dims[once.rank++] = repeated.dims[repeated.rank++] = size_between(x, end, x->rank);
    return op_reshape(op_broadcast(op_reshape(x, once), repeated), result);
}

static plait_shape with_leading_ones(plait_shape shape, int rank) {
    plait_shape longer = {.rank = (int)max_i64(rank, shape.rank)};
    const int added = longer.rank - shape.rank;
    for (int i = 0; i < longer.rank; i++) longer.dims[i] = i < added ? 1 : shape.dims[i - added];
    return longer;
}

static Node *tile(Node *x, plait_shape times) {
    int64_t count = 0;
    if (!on_device(x) || shape_count(&times, &count) != PLAIT_OK) return NULL;
    times = with_leading_ones(times, x->rank);
    x = op_reshape(x, with_leading_ones(node_shape(x), times.rank));
    for (int first = 0; first < times.rank; first += TILED_AT_ONCE)
        x = tile_axes(x, times.dims, first, (int)min_i64(first + TILED_AT_ONCE, times.rank));
    return x;
}

static Node *repeat_evenly(Node *x, int axis, int64_t times) {
    plait_shape result = node_shape(x);
    if (stretch(&result, axis, times) != PLAIT_OK) return NULL;
    const plait_shape once =
        PLAIT_SHAPE(size_between(x, 0, axis), x->dims[axis], 1, size_between(x, axis + 1, x->rank));
    return op_reshape(op_broadcast(op_reshape(x, once), shape_with_size(once, 2, times)), result);
}

/* Marks where each element's copies end. The marks up to a place then count to its element. */
static Node *repeat_each(Node *x, int axis, Node *repeats) {
    if (!within_memory(repeats)) return NULL;
    Node *summary[] = {op_reduce(OP_MIN, repeats, 1), op_reduce(OP_MAX, repeats, 1),
                       op_reduce(OP_ADD, repeats, 1)};
    struct {
        int64_t least, most, total;
    } counts;
    if (op_read(op_concat(summary, COUNT_OF(summary), 0), &counts) != PLAIT_OK) return NULL;
    if (counts.least == counts.most || counts.least < 0)
        return repeat_evenly(x, axis, counts.least);
    if (counts.most > (INT64_MAX - 1) / repeats->count)
        return REFUSE(PLAIT_ERROR_SHAPE, "a count of %" PRId64 " is too large", counts.most);
    const plait_dtype dtype =
        max_i64(counts.total, repeats->count) < INT32_MAX ? PLAIT_I32 : PLAIT_I64;
    Node *zeros = op_full(node_device(x), dtype, PLAIT_SHAPE(counts.total + 1), weak_int(0));
    Node *marks = op_scatter_along(OP_ADD, zeros, op_scan(OP_ADD, op_cast(repeats, dtype), 0),
                                   weak_int(1), 0);
    return op_take(x, op_scan(OP_ADD, op_part_along(marks, 0, 0, counts.total), 0), axis);
}

static Node *repeat(Node *x, Node *repeats, int axis) {
    Node *checked = prepare_indices(x, repeats, &axis);
    if (!checked) return NULL;
    if (repeats->rank > 1 || (repeats->count != 1 && repeats->count != x->dims[axis])) {
        return REFUSE(PLAIT_ERROR_SHAPE, "repeats of shape %s do not fit axis %d of shape %s",
                      node_shape_text(repeats).text, axis, node_shape_text(x).text);
    }
    if (repeats->count == 0) return x;
    if (repeats->count > 1) return repeat_each(x, axis, op_cast(checked, PLAIT_I64));
    int64_t times = 0;
    return op_read_integer(repeats, &times) == PLAIT_OK ? repeat_evenly(x, axis, times) : NULL;
}

/* The element of an axis of `size` that shows at each of `positions`, which run past its ends. */
static Node *fold_positions(Node *positions, int64_t size, plait_pad_mode mode) {
    if (mode == PLAIT_PAD_EDGE || size == 1)
        return op_binary(OP_MIN, op_binary(OP_MAX, positions, weak_int(0)), weak_int(size - 1));
    if (mode == PLAIT_PAD_WRAP) return op_binary(OP_REMAINDER, positions, weak_int(size));
    if (size > INT32_MAX / 2) positions = op_cast(positions, PLAIT_I64);
    const bool repeats_edge = mode == PLAIT_PAD_SYMMETRIC;
    const int64_t period = 2 * (size - !repeats_edge);
    Node *phase = op_binary(OP_REMAINDER, positions, weak_int(period));
    return op_binary(OP_MIN, phase, op_sub(weak_int(period - repeats_edge), phase));
}

static Node *pad_axis(Node *x, int axis, const int64_t *widths, plait_pad_mode mode) {
    if (!x || widths[0] + widths[1] == 0) return x;
    const int64_t size = x->dims[axis];
    if (size == 0)
        return REFUSE(PLAIT_ERROR_SHAPE, "axis %d is empty, so only a constant can pad it", axis);
    Node *positions = op_positions(node_device(x), PLAIT_SHAPE(widths[0] + size + widths[1]));
    Node *places = fold_positions(op_sub(positions, weak_int(widths[0])), size, mode);
    if (!partitioned(x)) return NULL;
    if (!is_split_along(x, axis)) return op_take(x, places, axis);
    /* Only the margins then pass between members. */
    Node *before = op_take(x, op_part_along(places, 0, 0, widths[0]), axis);
    Node *after = op_take(x, op_part_along(places, 0, widths[0] + size, PLAIT_OPEN), axis);
    return op_concat((Node *[]){before, x, after}, 3, axis);
}

static Node *pad_with(Node *x, const int64_t *widths, Node *value) {
    if (value->rank != 0) {
        return REFUSE(PLAIT_ERROR_SHAPE, "the value must have rank 0, not shape %s",
                      node_shape_text(value).text);
    }
    plait_shape shape = node_shape(x);
    plait_range ranges[PLAIT_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++, widths += 2) {
        ranges[axis] = (plait_range){widths[0], widths[0] + x->dims[axis], 1};
        shape.dims[axis] += widths[0] + widths[1];
    }
    Node *background = conform(value, x, shape);
    Region region;
    if (!background || region_of_ranges(&shape, ranges, (size_t)x->rank, &region) != PLAIT_OK)
        return NULL;
    return op_update(background, &region, x);
}

Node *op_pad(Node *x, const int64_t *widths, plait_pad_mode mode, Node *value) {
    if (!value || !on_device(x) || (x->rank > 0 && REQUIRE(widths) != PLAIT_OK)) return NULL;
    if ((unsigned)mode > PLAIT_PAD_WRAP)
        return REFUSE(PLAIT_ERROR_ARGUMENT, "%d is not a mode of padding", (int)mode);
    for (int i = 0; i < 2 * x->rank; i++) {
        if (widths[i] >= 0 && widths[i] <= MAX_ELEMENTS) continue;
        return REFUSE(PLAIT_ERROR_ARGUMENT, "a width of %" PRId64 " is outside 0 to 2^59",
                      widths[i]);
    }
    if (mode == PLAIT_PAD_CONSTANT) return pad_with(x, widths, value);
    for (int axis = 0, rank = x->rank; axis < rank; axis++, widths += 2)
        x = pad_axis(x, axis, widths, mode);
    return x;
}

/* Each order is a step of the graph. Past this one, even f64 overflows for all but smooth data. */
enum { HIGHEST_ORDER = 1024 };

static Node *diff(Node *x, int axis, int64_t times) {
    if (!x || axis_resolve(&axis, x->rank) != PLAIT_OK) return NULL;
    if (times < 0) return REFUSE(PLAIT_ERROR_ARGUMENT, "the order %" PRId64 " is negative", times);
    if (times >= x->dims[axis] || x->count == 0) return op_part_along(x, axis, times, PLAIT_OPEN);
    if (times > HIGHEST_ORDER)
        return REFUSE(PLAIT_ERROR_UNSUPPORTED, "the order %" PRId64 " is over the limit of %d",
                      times, HIGHEST_ORDER);
    for (; x && times > 0; times--) {
        x = op_binary(x->dtype == PLAIT_BOOL ? OP_NOT_EQUAL : OP_SUB,
                      op_part_along(x, axis, 1, PLAIT_OPEN), op_part_along(x, axis, 0, -1));
    }
    return x;
}

static Node *roll(Node *x, const int64_t *shifts, size_t count, plait_axes axes) {
    const int needed = axes.all ? 1 : axes.count;
    if (!x || count == (size_t)needed) return op_roll(x, shifts, axes);
    return REFUSE(PLAIT_ERROR_SHAPE, "the number of shifts must be %d, not %zu", needed, count);
}

static Node *pad(Node *x, const int64_t *widths, size_t count, plait_pad_mode mode, Node *value) {
    if (!x) return NULL;
    if (count == 2 * (size_t)x->rank) return op_pad(x, widths, mode, value);
    return REFUSE(PLAIT_ERROR_SHAPE, "shape %s needs two widths for each axis, not %zu in all",
                  node_shape_text(x).text, count);
}

plait_tensor plait_roll(plait_tensor x, const int64_t *shifts, size_t count, plait_axes axes) {
    RETURN_TENSOR(roll(call_tensor(x), shifts, count, axes));
}

plait_tensor plait_tile(plait_tensor x, plait_shape times) {
    RETURN_TENSOR(tile(call_tensor(x), times));
}

plait_tensor plait_repeat(plait_tensor x, plait_tensor repeats, int axis) {
    RETURN_TENSOR(repeat(call_tensor(x), call_tensor(repeats), axis));
}

plait_tensor plait_pad(plait_tensor x, const int64_t *widths, size_t count, plait_pad_mode mode,
                       plait_tensor value) {
    RETURN_TENSOR(
        pad(call_tensor(x), widths, count, mode, value.id ? call_tensor(value) : weak_int(0)));
}

plait_tensor plait_diff(plait_tensor x, int axis, int64_t times) {
    RETURN_TENSOR(diff(call_tensor(x), axis, times));
}
