#include "ops/split/layout.h"

#include "schedule/evaluate.h"

#include <math.h>

/* An operation on a concatenation of up to this many pieces is done piece by piece. */
enum { MOST_PIECES = 8 };

Layout layout_by_weights(int axis, int64_t size, const double *weights, size_t count) {
    Layout layout = {.axis = axis};
    double largest = 0;
    for (size_t i = 0; weights && i < count; i++) largest = fmax(largest, weights[i]);
    /* Scaling by a power of two is exact, and keeps the sums finite. */
    const int exponent = weights ? ilogb(largest) : 0;
    double sums[PLAIT_MAX_MEMBERS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        sums[i + 1] = sums[i] + (weights ? ldexp(weights[i], -exponent) : 1);
    for (size_t i = 1; i <= count; i++) {
        const int64_t bound = llround(sums[i] / sums[count] * (double)size);
        layout.bounds[i] = sums[i] == sums[count] ? size : min_i64(bound, size);
    }
    return layout;
}

Layout layout_in_proportion(const Node *x, int axis, const Node *model) {
    const Layout *split = split_of(model);
    const size_t count = member_count(model);
    double sizes[PLAIT_MAX_MEMBERS] = {0};
    for (size_t i = 0; i < count; i++) sizes[i] = (double)(split->bounds[i + 1] - split->bounds[i]);
    return layout_by_weights(axis, x->dims[axis], split->bounds[count] > 0 ? sizes : NULL, count);
}

Layout layout_along_longest(const Node *x, uint32_t axes) {
    int longest = PLAIT_REPLICATED;
    for (int axis = 0; axis < x->rank; axis++) {
        const int64_t least = longest == PLAIT_REPLICATED ? 1 : x->dims[longest];
        if (mask_has(axes, axis) && x->dims[axis] > least) longest = axis;
    }
    return longest == PLAIT_REPLICATED ? REPLICATED : layout_in_proportion(x, longest, x);
}

Layout layout_around(const Node *array, const Node *value, int axis, int64_t first, int64_t step) {
    const Layout *split = split_of(value);
    const int64_t length = value->dims[split->axis];
    const int64_t size = array->dims[axis];
    Layout layout = layout_in_proportion(array, axis, value);
    for (size_t i = 1; i < member_count(value) && step * length >= size - size / 4; i++) {
        const int64_t bound = split->bounds[i];
        layout.bounds[i] = bound == length ? size : bound == 0 ? 0 : first + bound * step;
    }
    return layout;
}

/* Whether it is a lazy step of a concatenation along `axis`, and then where its value lies. */
static bool find_piece(const Node *update, int axis, Stretch *stretch) {
    if (update->kind != NODE_UPDATE || update->op != UPDATE_FILL_IN || update->is_evaluated)
        return false;
    const Region whole = whole_region(node_shape(update));
    const Region region = region_of_node((Node *)update);
    for (int i = 0; i < update->rank; i++) {
        if (region.strides[i] != whole.strides[i]) return false;
        if (i != axis && region.shape.dims[i] != update->dims[i]) return false;
    }
    const int64_t start = region.offset / whole.strides[axis];
    *stretch = (Stretch){axis, start, start + region.shape.dims[axis]};
    return true;
}

/* The value that a lazy concatenation has at `position`, and its place; or NULL. */
static Node *piece_at(const Node *x, int axis, int64_t position, Stretch *stretch) {
    for (int i = 0; x && i < MOST_PIECES && find_piece(x, axis, stretch); i++, x = x->sources[0]) {
        if (stretch->start <= position && position < stretch->stop) return x->sources[1];
    }
    return NULL;
}

int64_t next_seam(const Node *x, int axis, int64_t position) {
    Stretch piece;
    return piece_at(x, axis, position, &piece) ? piece.stop : x->dims[axis];
}

Node *cut(Node *x, Stretch stretch) {
    if (!x || stretch.axis == PLAIT_REPLICATED) return x;
    Stretch place;
    Node *piece = piece_at(x, stretch.axis, stretch.start, &place);
    if (piece && stretch.stop <= place.stop) {
        x = piece;
        stretch = (Stretch){stretch.axis, stretch.start - place.start, stretch.stop - place.start};
    }
    if (stretch.stop - stretch.start == x->dims[stretch.axis]) return x;
    /* A view of a fill would be stored whole where the fill is the base of an update. */
    if (!node_is_fill(x)) return op_part_along(x, stretch.axis, stretch.start, stretch.stop);
    Node *fill = op_full(node_device(x), x->dtype, stretch_shape(x, stretch), x->sources[0]);
    if (fill) fill->is_blank = x->is_blank;
    return fill;
}

Node *send(Node *x, Device *device) {
    if (!x || node_device(x) == device) return x;
    const plait_shape shape = node_shape(x);
    if (x->count == 0) return op_blank(device, x->dtype, shape);
    if (node_is_fill(x)) return op_full(device, x->dtype, shape, x->sources[0]);
    /* Putting it in order is then part of the stage, and not of the wait. */
    if (node_is_lazy_view(node_under_reshapes(x))) x = node_copy(x);
    return x ? node_create(&(NodeSpec){NODE_TRANSFER, 0, x->dtype, device, &shape, {x}, 0, true})
             : NULL;
}

static Node *gather(Node *x, Device *device, Stretch stretch) {
    const Layout *layout = split_of(x);
    Node *pieces[PLAIT_MAX_MEMBERS];
    size_t count = 0;
    for (size_t i = 0; i < member_count(x); i++) {
        const Stretch held = stretch_of(layout, i);
        Stretch wanted = stretch;
        if (stretch.axis == layout->axis) {
            wanted.start = max_i64(stretch.start, held.start) - held.start;
            wanted.stop = min_i64(stretch.stop, held.stop) - held.start;
            if (wanted.start >= wanted.stop) continue;
        }
        if (held.start < held.stop) pieces[count++] = send(cut(part_of(x, i), wanted), device);
    }
    return count == 1 ? pieces[0] : op_concat(pieces, count, layout->axis);
}

/* Sends what is under a broadcast, rather than all its copies. */
static Node *gather_broadcast(Node *x, Device *device, Stretch stretch) {
    Node *source = x->sources[0];
    Stretch below = stretch;
    below.axis -= x->rank - source->rank;
    if (stretch.axis == PLAIT_REPLICATED || below.axis < 0 || source->dims[below.axis] == 1)
        below = EVERYTHING;
    return op_broadcast(gather(source, device, below), stretch_shape(x, stretch));
}

static bool is_under_way(const Node *copy) {
    return copy->kind == NODE_TRANSFER && !copy->is_evaluated;
}

Node *origin_of(const Node *x) {
    for (size_t i = 0; i < member_count(x); i++) {
        if (!is_under_way(part_of(x, i))) return part_of(x, i);
    }
    return part_of(x, 0)->sources[0];
}

Node *fetch_to(Node *x, Device *device, Stretch stretch) {
    const plait_shape shape = stretch_shape(x, stretch);
    if (x->count == 0 || (stretch.axis != PLAIT_REPLICATED && stretch.start == stretch.stop))
        return op_blank(device, x->dtype, shape);
    if (split_of(x)) {
        const bool is_broadcast =
            x->kind == NODE_VIEW && x->op == VIEW_BROADCAST && split_of(x->sources[0]);
        return (is_broadcast ? gather_broadcast : gather)(x, device, stretch);
    }
    const Device *group = node_device(x);
    Node *copy = device_is_group(group) ? origin_of(x) : x;
    /* A copy that has not yet arrived need not arrive whole. */
    for (size_t i = 0; i < group->member_count; i++) {
        if (group->members[i] == device && !is_under_way(part_of(x, i))) copy = part_of(x, i);
    }
    return send(cut(copy, stretch), device);
}

Node *fetch(Node *x, size_t member, Stretch stretch) {
    if (!x || !node_device(x)) return x;
    const Layout *layout = &x->placement.parts->layout;
    if (layout->axis == PLAIT_REPLICATED) return cut(part_of(x, member), stretch);
    const Stretch held = stretch_of(layout, member);
    if (stretch.axis == held.axis && stretch.start == held.start && stretch.stop == held.stop)
        return part_of(x, member);
    return fetch_to(x, node_device(x)->members[member], stretch);
}
