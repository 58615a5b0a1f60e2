/* Once it is known which tap of each window wins, a maximum is as linear as a mean. So there are
 * two linear operations, each the gradient of the other: collecting from windows, and spreading
 * back. Both read all that an element needs, so nothing is summed by atomics.
 *
 * Tensors here are (outer, channels, rows, columns). */
#include "ops/convolution/windows.h"
#include "ops/maths.h"
#include "ops/rule.h"
#include "ops/split/placing.h"

#include <inttypes.h>
#include <math.h>

/* The axes of all the windows of a tensor. */
enum { TAP_ROW = 2, TAP_COLUMN, ROW, COLUMN, WINDOWS_RANK };
enum { TAP_AXES = 1 << TAP_ROW | 1 << TAP_COLUMN };

typedef struct {
    Slide axes[2];
    Node *winners; /* The tap of each window that has its maximum. NULL for a mean. */
    bool excludes_padding;
} Pooling;

static Node *collect(const Pooling *pool, Node *x);
static Node *spread(const Pooling *pool, Node *y);

static Node *multiple(Node *x, int64_t factor) {
    return factor == 1 ? x : op_mul(x, weak_int(factor));
}

static Node *lies_in(Node *x, int64_t first, int64_t end) {
    return both(op_binary(OP_LESS_EQUAL, weak_int(first), x), op_binary(OP_LESS, x, weak_int(end)));
}

/* Positions, wide enough for any arithmetic on the pool's coordinates. */
static Node *coordinates(Device *device, const Slide axes[2], int axis, int64_t length) {
    double extent = 1;
    for (int i = 0; i < 2; i++)
        extent *= (double)(axes[i].size + axes[i].stride + 2 * slide_span(&axes[i]));
    Node *positions = op_positions_along(device, WINDOWS_RANK, axis, length);
    return extent > INT32_MAX ? op_cast(positions, PLAIT_I64) : positions;
}

/* The coordinate along spatial axis `i` under each tap at each place. */
static Node *under_taps(Device *device, const Slide axes[2], int i) {
    Node *taps = multiple(coordinates(device, axes, TAP_ROW + i, axes[i].taps), axes[i].dilation);
    Node *places = multiple(coordinates(device, axes, ROW + i, axes[i].places), axes[i].stride);
    return op_sub(op_add(taps, places), weak_int(axes[i].padding));
}

/* The element of a plane under each tap at each place, or -1. NULL if the windows stay inside. */
static plait_status find_elements(Device *device, const Slide axes[2], Node **elements) {
    *elements = NULL;
    if (slides_stay_inside(axes)) return PLAIT_OK;
    Node *row = under_taps(device, axes, 0);
    Node *column = under_taps(device, axes, 1);
    *elements = op_where(both(lies_in(row, 0, axes[0].size), lies_in(column, 0, axes[1].size)),
                         op_add(multiple(row, axes[1].size), column), weak_int(-1));
    return status_of(*elements);
}

/* Each plane of `x` at `elements`, of which -1 gives any element. */
static Node *gather_planes(Node *x, Node *elements) {
    if (!x || !elements) return NULL;
    plait_shape shape = node_shape(elements);
    shape.dims[0] = x->dims[0];
    shape.dims[1] = x->dims[1];
    Node *planes = op_reshape(x, PLAIT_SHAPE(x->dims[0], x->dims[1], size_between(x, 2, x->rank)));
    return op_reshape(op_take(planes, op_flatten(elements), 2), shape);
}

static Node *windows_of(Node *x, const Slide axes[2], Node *elements) {
    if (!partitioned(x)) return NULL;
    /* A view needs only the halos of split planes, and a gather all of them. */
    if (split_of(x) && split_of(x)->axis >= 2) return padded_windows(x, axes);
    return elements ? gather_planes(x, elements) : view_windows(x, axes);
}

static Node *where_found(Node *elements, Node *values, Node *otherwise) {
    if (!elements) return values;
    return op_where(op_binary(OP_LESS, elements, weak_int(0)), otherwise, values);
}

static Node *tap_numbers(Device *device, const Slide axes[2]) {
    return op_positions(device, PLAIT_SHAPE(axes[0].taps, axes[1].taps, 1, 1));
}

static Node *with_tap_axes(Node *y) {
    if (!y) return NULL;
    return op_reshape(y, PLAIT_SHAPE(y->dims[0], y->dims[1], 1, 1, y->dims[2], y->dims[3]));
}

static Node *without_tap_axes(Node *y) {
    return op_drop_axes(y, TAP_AXES, false);
}

static bool unrolls(const Slide axes[2]) {
    return slides_stay_inside(axes) && plane_taps(axes) <= MOST_UNROLLED_TAPS;
}

static Node *under_tap(Node *x, const Slide axes[2], int64_t tap) {
    return without_tap_axes(view_element(view_windows(x, axes), TAP_ROW, ROW, tap));
}

/* The largest element or the sum of each window. */
static Node *combine(ScalarOp op, Node *x, const Slide axes[2], Node *elements) {
    if (!unrolls(axes)) {
        Node *values = where_found(elements, op_widen(windows_of(x, axes, elements)),
                                   weak_float(op == OP_MAX ? -INFINITY : 0));
        return without_tap_axes(op_reduce(op, values, TAP_AXES));
    }
    Node *total = op_widen(under_tap(x, axes, 0));
    for (int64_t tap = 1; tap < plane_taps(axes); tap++)
        total = op_binary(op, total, op_widen(under_tap(x, axes, tap)));
    return total;
}

/* The last NaN of each window, or else the first element that equals its `largest`. */
static Node *find_winners(Node *x, const Slide axes[2], Node *elements, Node *largest) {
    const int64_t count = plane_taps(axes);
    if (unrolls(axes)) {
        Node *winners = op_full(node_device(x), PLAIT_I32, node_shape(largest), weak_int(0));
        for (int64_t tap = count - 1; tap >= 0; tap--) {
            winners = op_where(op_binary(OP_EQUAL, under_tap(x, axes, tap), largest), weak_int(tap),
                               winners);
        }
        for (int64_t tap = 1; tap < count; tap++) {
            Node *value = under_tap(x, axes, tap);
            winners = op_where(op_binary(OP_NOT_EQUAL, value, value), weak_int(tap), winners);
        }
        return winners;
    }
    /* A NaN scores its tap, an equal element -1 - tap, and any other less than those. */
    Node *values = windows_of(x, axes, elements);
    Node *taps = tap_numbers(node_device(x), axes);
    Node *scores = op_where(op_binary(OP_EQUAL, values, with_tap_axes(largest)),
                            op_unary(OP_NOT, taps), weak_int(-1 - count));
    scores = op_where(op_binary(OP_NOT_EQUAL, values, values), taps, scores);
    Node *best = op_reduce(OP_MAX, where_found(elements, scores, weak_int(-1 - count)), TAP_AXES);
    return without_tap_axes(op_binary(OP_MAX, best, op_unary(OP_NOT, best)));
}

/* What the sum of each window is divided by: a scalar, or (1, 1, places...). */
static Node *divisors(Device *device, const Pooling *pool, plait_dtype dtype) {
    const Slide *axes = pool->axes;
    Node *product = weak_int(1);
    for (int i = 0; i < 2; i++) {
        const int64_t counted = pool->excludes_padding ? 0 : axes[i].padding;
        Node *count = weak_int(axes[i].taps);
        if (axes[i].padding > counted || slide_overhang(&axes[i]) > counted) {
            Node *counts = lies_in(under_taps(device, axes, i), -counted, axes[i].size + counted);
            count = without_tap_axes(op_reduce(OP_ADD, op_cast(counts, dtype), TAP_AXES));
        }
        product = op_mul(product, count);
    }
    if (!product || !node_device(product)) return product;
    return op_broadcast(product, PLAIT_SHAPE(1, 1, axes[0].places, axes[1].places));
}

static Node *constant_collect(const Pooling *pool, Node *x) {
    Node *elements = NULL;
    if (!x || find_elements(node_device(x), pool->axes, &elements) != PLAIT_OK) return NULL;
    if (!pool->winners) {
        return op_div(combine(OP_ADD, x, pool->axes, elements),
                      divisors(node_device(x), pool, dtype_computed(x->dtype)));
    }
    Node *wins =
        op_binary(OP_EQUAL, with_tap_axes(pool->winners), tap_numbers(node_device(x), pool->axes));
    Node *values = op_where(wins, windows_of(x, pool->axes, elements), weak_int(0));
    return without_tap_axes(op_reduce(OP_ADD, values, TAP_AXES));
}

/* Whether every element lies in exactly one window. */
static bool tiles_exactly(const Slide *slide) {
    return slide->padding == 0 && slide_span(slide) == slide->taps &&
           (slide->stride == slide->taps || slide->places == 1) &&
           slide->places * slide->taps == slide->size;
}

static Node *spread_over_tiles(const Pooling *pool, Node *y) {
    const Slide *axes = pool->axes;
    const plait_shape once = PLAIT_SHAPE(y->dims[0], y->dims[1], y->dims[2], 1, y->dims[3], 1);
    const plait_shape all =
        PLAIT_SHAPE(y->dims[0], y->dims[1], y->dims[2], axes[0].taps, y->dims[3], axes[1].taps);
    Node *values = op_broadcast(op_reshape(y, once), all);
    if (!pool->winners) return op_div(op_widen(values), weak_int(plane_taps(axes)));
    Node *taps = op_positions(node_device(y), PLAIT_SHAPE(axes[0].taps, 1, axes[1].taps));
    return op_where(op_binary(OP_EQUAL, op_reshape(pool->winners, once), taps), values,
                    weak_int(0));
}

/* The windows that may cover each element along one axis: their places and taps, and which do. */
typedef struct {
    Node *place;
    Node *tap;
    Node *covers;
} Cover;

static Cover cover_along(Device *device, const Slide axes[2], int i) {
    const Slide *slide = &axes[i];
    Node *stride = weak_int(slide->stride);
    Node *padded =
        op_add(coordinates(device, axes, ROW + i, slide->size), weak_int(slide->padding));
    const int64_t step = slide->dilation == 1 ? slide->stride : 1;
    Node *tap = multiple(coordinates(device, axes, TAP_ROW + i, ceil_div(slide->taps, step)), step);
    if (step > 1) tap = op_add(tap, op_binary(OP_REMAINDER, padded, stride));
    Node *start = op_sub(padded, multiple(tap, slide->dilation));
    Node *place = op_binary(OP_FLOOR_DIVIDE, start, stride);
    Node *is_place =
        both(op_binary(OP_EQUAL, op_mul(place, stride), start), lies_in(place, 0, slide->places));
    return (Cover){place, tap, both(is_place, op_binary(OP_LESS, tap, weak_int(slide->taps)))};
}

static Node *spread_over_windows(const Pooling *pool, Node *y) {
    const Slide *axes = pool->axes;
    const Cover down = cover_along(node_device(y), axes, 0);
    const Cover across = cover_along(node_device(y), axes, 1);
    Node *covers = both(down.covers, across.covers);
    Node *places =
        op_where(covers, op_add(multiple(down.place, axes[1].places), across.place), weak_int(-1));
    Node *shares = op_widen(gather_planes(y, places));
    if (!shares) return NULL;
    if (pool->winners) {
        Node *taps =
            op_where(covers, op_add(multiple(down.tap, axes[1].taps), across.tap), weak_int(-1));
        shares = op_where(op_binary(OP_EQUAL, gather_planes(pool->winners, places), taps), shares,
                          weak_int(0));
    } else {
        Node *counts = divisors(node_device(y), pool, shares->dtype);
        if (counts && node_device(counts)) counts = gather_planes(counts, places);
        shares = where_found(places, op_div(shares, counts), weak_int(0));
    }
    return op_reduce(OP_ADD, shares, TAP_AXES);
}

/* What the rules are given. A mean has a scalar for its winners: whether it excludes padding. */
enum { AT_OPERAND, AT_WINNERS, AT_SLIDES, AT_RESULT = AT_SLIDES + SLIDE_SCALARS, AT_COTANGENT };

static Pooling recall(Node *const *given, int input, int output) {
    Node *winners = given[AT_WINNERS];
    Pooling pool = {.winners = node_device(winners) ? winners : NULL,
                    .excludes_padding = !node_device(winners) && winners->scalar.integer};
    slides_from_scalars(given + AT_SLIDES, given[input], given[output], pool.axes);
    return pool;
}

static Node *through_collect(Node *const *given, size_t input) {
    (void)input;
    const Pooling pool = recall(given, AT_OPERAND, AT_RESULT);
    return spread(&pool, given[AT_COTANGENT]);
}

static Node *through_spread(Node *const *given, size_t input) {
    (void)input;
    const Pooling pool = recall(given, AT_RESULT, AT_OPERAND);
    return collect(&pool, given[AT_COTANGENT]);
}

static const NodeRule COLLECT_RULE = {through_collect, AT_RESULT};
static const NodeRule SPREAD_RULE = {through_spread, AT_RESULT};

static Node *with_rule(const NodeRule *rule, const Pooling *pool, Node *operand, Node *result) {
    Node *inputs[AT_RESULT] = {operand,
                               pool->winners ? pool->winners : weak_int(pool->excludes_padding)};
    slides_to_scalars(pool->axes, inputs + AT_SLIDES);
    return with_node_rule(rule, inputs, op_cast(result, operand->dtype));
}

static Node *collect(const Pooling *pool, Node *x) {
    return with_rule(&COLLECT_RULE, pool, x, constant_collect(pool, op_stop_gradient(x)));
}

static Node *spread(const Pooling *pool, Node *y) {
    const Slide *axes = pool->axes;
    Node *constant = op_stop_gradient(y);
    if (!constant) return NULL;
    Node *x = tiles_exactly(&axes[0]) && tiles_exactly(&axes[1])
                  ? spread_over_tiles(pool, constant)
                  : spread_over_windows(pool, constant);
    return with_rule(
        &SPREAD_RULE, pool, y,
        op_reshape(x, PLAIT_SHAPE(y->dims[0], y->dims[1], axes[0].size, axes[1].size)));
}

static Node *maximum(Pooling *pool, Node *x) {
    Node *constant = op_stop_gradient(x);
    Node *elements = NULL;
    if (!constant || find_elements(node_device(x), pool->axes, &elements) != PLAIT_OK) return NULL;
    Node *largest = combine(OP_MAX, constant, pool->axes, elements);
    if (!largest || !x->tapes) return op_cast(largest, x->dtype);
    pool->winners = find_winners(constant, pool->axes, elements, largest);
    return pool->winners ? with_rule(&COLLECT_RULE, pool, x, largest) : NULL;
}

static Node *require_floats(Node *x) {
    if (!x || dtype_is_float(x->dtype)) return x;
    return refuse_dtype(x->dtype);
}

static plait_status fit_axis(const plait_pool_options *options, int axis, Slide *slide) {
    TRY(slide_take_options(slide, options->stride[axis], options->padding[axis],
                           options->dilation[axis]));
    if (slide->padding > slide->taps / 2) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "a padding of %" PRId64 " is more than half of a window of %" PRId64,
                    slide->padding, slide->taps);
    }
    return slide_count_places(slide, options->ceil_mode);
}

static plait_status fit_window(const Node *x, const plait_shape *window,
                               const plait_pool_options *given, Pooling *pool) {
    plait_pool_options options;
    TRY(struct_take(&options, sizeof options, given));
    if (window->rank < 1 || window->rank > 2 || window->rank > x->rank) {
        return FAIL(PLAIT_ERROR_SHAPE,
                    "a window of rank %d is not along 1 or 2 of the axes of shape %s", window->rank,
                    node_shape_text(x).text);
    }
    *pool = (Pooling){{UNIT_SLIDE, UNIT_SLIDE}, NULL, options.exclude_padding};
    for (int axis = 0; axis < window->rank; axis++) {
        Slide *slide = &pool->axes[2 - window->rank + axis];
        slide->size = x->dims[x->rank - window->rank + axis];
        slide->taps = slide->stride = window->dims[axis];
        TRY(fit_axis(&options, axis, slide));
    }
    if (plane_taps(pool->axes) < INT32_MAX) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "a window of shape %s has 2^31 - 1 elements or more",
                shape_text(window).text);
}

static Node *pool(ScalarOp op, Node *x, plait_shape window, const plait_pool_options *options) {
    Pooling fitted;
    if (!require_floats(x) || fit_window(x, &window, options, &fitted) != PLAIT_OK) return NULL;
    const int first = x->rank - window.rank;
    plait_shape shape = node_shape(x);
    for (int axis = first; axis < x->rank; axis++)
        shape.dims[axis] = fitted.axes[2 - (x->rank - axis)].places;
    if (x->count == 0) return op_full(node_device(x), x->dtype, shape, weak_int(0));
    /* The channels stay an axis, so that a bias along them can stay inlined. */
    x = op_reshape(x, PLAIT_SHAPE(size_between(x, 0, first - 1), first ? x->dims[first - 1] : 1,
                                  fitted.axes[0].size, fitted.axes[1].size));
    if (!x) return NULL;
    return op_reshape(op == OP_MAX ? maximum(&fitted, x) : collect(&fitted, x), shape);
}

static Node *global_pool(ScalarOp op, Node *x) {
    if (!require_floats(x)) return NULL;
    if (x->rank < 3 || size_between(x, 2, x->rank) == 0) {
        return REFUSE(PLAIT_ERROR_SHAPE, "shape %s is not (batch, channels, sizes above 0...)",
                      node_shape_text(x).text);
    }
    const plait_shape shape = PLAIT_SHAPE(x->dims[0], x->dims[1]);
    const int64_t size = size_between(x, 2, x->rank);
    x = op_reshape(x, PLAIT_SHAPE(x->dims[0], x->dims[1], size));
    return op_reshape(pool(op, x, PLAIT_SHAPE(size), NULL), shape);
}

plait_tensor plait_max_pool(plait_tensor x, plait_shape window, const plait_pool_options *options) {
    RETURN_TENSOR(pool(OP_MAX, call_tensor(x), window, options));
}

plait_tensor plait_avg_pool(plait_tensor x, plait_shape window, const plait_pool_options *options) {
    RETURN_TENSOR(pool(OP_ADD, call_tensor(x), window, options));
}

plait_tensor plait_global_max_pool(plait_tensor x) {
    RETURN_TENSOR(global_pool(OP_MAX, call_tensor(x)));
}

plait_tensor plait_global_avg_pool(plait_tensor x) {
    RETURN_TENSOR(global_pool(OP_ADD, call_tensor(x)));
}
