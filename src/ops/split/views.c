/* Views and updates of split tensors. A member shows what it holds itself, as far as it can, and
 * fetches the rest: that is the halo of a stencil. */
#include "ops/split/partition.h"

#include <stdlib.h>
#include <string.h>

/* A region of an array in that array's coordinates: element c is at first + sum of c[j] steps[j].
 */
typedef struct {
    plait_shape shape;
    int rank; /* Of the array. */
    int64_t first[PLAIT_MAX_RANK];
    int64_t steps[PLAIT_MAX_RANK][PLAIT_MAX_RANK];
} Lattice;

static void find_coordinates(const Node *array, int64_t position, int64_t *coordinates) {
    for (int axis = array->rank; axis-- > 0; position /= array->dims[axis])
        coordinates[axis] = position % array->dims[axis];
}

/* The coordinates that the region reaches along an axis of the array. */
static Stretch reach_of(const Lattice *lattice, int axis) {
    Stretch reach = {axis, lattice->first[axis], lattice->first[axis] + 1};
    for (int j = 0; j < lattice->shape.rank; j++) {
        const int64_t span = lattice->steps[j][axis] * (lattice->shape.dims[j] - 1);
        *(span < 0 ? &reach.start : &reach.stop) += span;
    }
    return reach;
}

/* False if the region, which is not empty, runs on from one line of the array into the next. */
static bool find_lattice(const Node *array, const Region *region, Lattice *lattice) {
    *lattice = (Lattice){.shape = region->shape, .rank = array->rank};
    find_coordinates(array, region->offset, lattice->first);
    for (int j = 0; j < region->shape.rank; j++) {
        if (region->shape.dims[j] == 1) continue;
        find_coordinates(array, region->offset + region->strides[j], lattice->steps[j]);
        for (int axis = 0; axis < array->rank; axis++) {
            lattice->steps[j][axis] -= lattice->first[axis];
            if (llabs(lattice->steps[j][axis]) > array->dims[axis] / (region->shape.dims[j] - 1))
                return false;
        }
    }
    for (int axis = 0; axis < array->rank; axis++) {
        const Stretch reach = reach_of(lattice, axis);
        if (reach.start < 0 || reach.stop > array->dims[axis]) return false;
    }
    return true;
}

static Lattice narrowed(Lattice lattice, Stretch stretch) {
    if (stretch.axis == PLAIT_REPLICATED) return lattice;
    for (int axis = 0; axis < lattice.rank; axis++)
        lattice.first[axis] += stretch.start * lattice.steps[stretch.axis][axis];
    lattice.shape.dims[stretch.axis] = stretch.stop - stretch.start;
    return lattice;
}

/* The lattice as a region of the array's stretch `held`, which has `shape`. */
static Region region_within(const Lattice *lattice, plait_shape shape, Stretch held) {
    const Region whole = whole_region(shape);
    Region region = {.shape = lattice->shape};
    for (int axis = 0; axis < lattice->rank; axis++) {
        region.offset +=
            (lattice->first[axis] - (axis == held.axis ? held.start : 0)) * whole.strides[axis];
        for (int j = 0; j < region.shape.rank; j++)
            region.strides[j] += lattice->steps[j][axis] * whole.strides[axis];
    }
    /* Any stride suits an axis of one element, and the usual one lets pieces be recognised. */
    for (int j = 0; j < region.shape.rank && region.shape.rank == lattice->rank; j++) {
        if (region.shape.dims[j] == 1) region.strides[j] = whole.strides[j];
    }
    return region;
}

/* The axis of the region that goes furthest along `axis` of the array, or PLAIT_REPLICATED. */
static int follower_of(const Lattice *lattice, int axis) {
    int follower = PLAIT_REPLICATED;
    int64_t longest = 0;
    for (int j = 0; j < lattice->shape.rank; j++) {
        const int64_t span = llabs(lattice->steps[j][axis]) * (lattice->shape.dims[j] - 1);
        if (span > longest) follower = j;
        longest = max_i64(longest, span);
    }
    return follower;
}

/* How many of first, first + step, ... (`size` in all) are below `bound`, for a positive step. */
static int64_t count_below(int64_t bound, int64_t first, int64_t step, int64_t size) {
    return min_i64(ceil_div(max_i64(bound - first, 0), step), size);
}

static Node *with_region(const Node *model, plait_shape shape, const Region *region,
                         Node *const *sources) {
    const Node *source = sources[model->kind == NODE_UPDATE];
    Node *node = source ? node_like_with(model, node_device(source), shape, sources) : NULL;
    if (!node) return NULL;
    node->offset = region->offset;
    memcpy(node_strides(node), region->strides, (size_t)node->rank * sizeof region->strides[0]);
    return node;
}

static void view_whole_copies(Partition *partition) {
    Node *view = partition->node;
    const Region region = region_of_node(view);
    for (size_t i = 0; i < member_count(view); i++) {
        Node *sources[MAX_SOURCES] = {fetch(view->sources[0], i, EVERYTHING)};
        partition->parts[i] = with_region(view, region.shape, &region, sources);
    }
}

static Layout layout_of_view(const Node *view, const Lattice *lattice) {
    const Node *x = view->sources[0];
    const Layout *split = split_of(x);
    Layout layout = {.axis = follower_of(lattice, split->axis)};
    if (layout.axis == PLAIT_REPLICATED) return layout;
    const int64_t step = lattice->steps[layout.axis][split->axis];
    if (step < 0) return layout_in_proportion(view, layout.axis, x);
    for (size_t i = 1; i <= member_count(x); i++) {
        layout.bounds[i] = count_below(split->bounds[i], lattice->first[split->axis], step,
                                       view->dims[layout.axis]);
    }
    return layout;
}

static void view_by_lattice(Partition *partition, const Lattice *lattice) {
    Node *view = partition->node;
    Node *x = view->sources[0];
    partition->layout = layout_of_view(view, lattice);
    for (size_t i = 0; i < member_count(x); i++) {
        const Stretch own = stretch_of(&partition->layout, i);
        const Lattice shown = narrowed(*lattice, own);
        if (own.axis != PLAIT_REPLICATED && own.start == own.stop) {
            partition->parts[i] = op_blank(node_device(x)->members[i], x->dtype, shown.shape);
            continue;
        }
        const Stretch needed = reach_of(&shown, split_of(x)->axis);
        const Region region = region_within(&shown, stretch_shape(x, needed), needed);
        Node *sources[MAX_SOURCES] = {fetch(x, i, needed)};
        const Region all = whole_region(stretch_shape(x, needed));
        const bool is_all =
            shape_equal(&region.shape, &all.shape) && region.offset == 0 &&
            memcmp(region.strides, all.strides, (size_t)x->rank * sizeof all.strides[0]) == 0;
        partition->parts[i] =
            is_all ? sources[0] : with_region(view, shown.shape, &region, sources);
    }
}

/* The first axis longer than 1 that has `outer` elements before it, or PLAIT_REPLICATED. */
static int axis_after(const Node *x, int64_t outer) {
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] > 1 && size_between(x, 0, axis) == outer) return axis;
    }
    return PLAIT_REPLICATED;
}

/* A stretch of the reshape, from the fewest whole steps of `axis` of its source that cover it. */
static Node *reshaped_stretch(Node *view, size_t member, Stretch stretch, int axis) {
    Node *x = view->sources[0];
    const int64_t outer = size_between(x, 0, axis);
    const int64_t old_inner = size_between(x, axis + 1, x->rank);
    const int64_t inner = size_between(view, stretch.axis + 1, view->rank);
    const Stretch cover = {axis, stretch.start * inner / old_inner,
                           ceil_div(stretch.stop * inner, old_inner)};
    const int64_t skipped = stretch.start * inner - cover.start * old_inner;
    const int64_t wanted = (stretch.stop - stretch.start) * inner;
    const int64_t fetched = (cover.stop - cover.start) * old_inner;
    Node *lines = fetch(x, member, cover);
    if (wanted != fetched) {
        lines = op_part_along(op_reshape(lines, PLAIT_SHAPE(outer, fetched)), 1, skipped,
                              skipped + wanted);
    }
    return op_reshape(lines, stretch_shape(view, stretch));
}

/* Where the split axis merges into an earlier one, the source is split along its first instead. */
static void partition_reshape(Partition *partition) {
    Node *view = partition->node;
    const Node *x = view->sources[0];
    Layout source = *split_of(x);
    int axis = axis_after(view, size_between(x, 0, source.axis));
    const plait_shape shapes[] = {node_shape(x), node_shape(view)};
    if (shape_equal(&shapes[0], &shapes[1])) axis = source.axis;
    if (axis == PLAIT_REPLICATED && x->count == 1) {
        view_whole_copies(partition);
        return;
    }
    if (axis == PLAIT_REPLICATED) {
        source = layout_in_proportion(x, axis_after(x, 1), x);
        axis = axis_after(view, 1);
    }
    partition->layout.axis = axis;
    for (size_t i = 1; i <= member_count(x); i++) {
        partition->layout.bounds[i] = source.bounds[i] * size_between(x, source.axis + 1, x->rank) /
                                      size_between(view, axis + 1, view->rank);
    }
    for (size_t i = 0; i < member_count(x); i++)
        partition->parts[i] =
            reshaped_stretch(view, i, stretch_of(&partition->layout, i), source.axis);
}

void partition_view(Partition *partition) {
    Node *view = partition->node;
    const Region region = region_of_node(view);
    Lattice lattice;
    if (split_of(view->sources[0]) && view->op == VIEW_RESHAPE) {
        partition_reshape(partition);
    } else if (split_of(view->sources[0]) && find_lattice(view->sources[0], &region, &lattice)) {
        view_by_lattice(partition, &lattice);
    } else {
        view_whole_copies(partition);
    }
}

/* The part of an update's value that lands in `held`, as a stretch of that value. False if that is
 * no one stretch, because several of the value's axes run along the same one of the array. */
static bool find_landing(const Lattice *lattice, Stretch held, Stretch *landing) {
    const int axis = follower_of(lattice, held.axis);
    const int64_t first = lattice->first[held.axis];
    if (axis == PLAIT_REPLICATED) {
        *landing =
            (Stretch){0, 0, held.start <= first && first < held.stop ? lattice->shape.dims[0] : 0};
        return true;
    }
    const int64_t step = lattice->steps[axis][held.axis];
    const int64_t size = lattice->shape.dims[axis];
    *landing = step > 0 ? (Stretch){axis, count_below(held.start, first, step, size),
                                    count_below(held.stop, first, step, size)}
                        : (Stretch){axis, count_below(1 - held.stop, -first, -step, size),
                                    count_below(1 - held.start, -first, -step, size)};
    const Stretch reach = reach_of(lattice, held.axis);
    return reach.stop - reach.start == llabs(step) * (size - 1) + 1;
}

/* A replicated array takes the split of a value that is written to it. */
static Layout layout_of_update(const Node *update, const Lattice *lattice) {
    const Node *value = update->sources[1];
    const Layout *split = split_of(value);
    if (split_of(update->sources[0])) return *split_of(update->sources[0]);
    int axis = 0;
    while (split && axis < update->rank && lattice->steps[split->axis][axis] == 0) axis++;
    if (!split || axis == update->rank) return REPLICATED;
    return layout_around(update, value, axis, lattice->first[axis],
                         lattice->steps[split->axis][axis]);
}

static Node *updated_part(Node *update, size_t member, Stretch held, const Region *region,
                          Stretch landing) {
    const plait_shape shape = stretch_shape(update, held);
    Node *base = update->sources[0]
                     ? fetch(update->sources[0], member, held)
                     : op_blank(node_device(update)->members[member], update->dtype, shape);
    if (!base || (landing.axis != PLAIT_REPLICATED && landing.start == landing.stop)) return base;
    const bool is_blank = base->is_blank && !base->is_evaluated && update->op == UPDATE_FILL_IN;
    Node *sources[MAX_SOURCES] = {is_blank ? NULL : base,
                                  fetch(update->sources[1], member, landing)};
    return with_region(update, shape, region, sources);
}

void partition_update(Partition *partition) {
    Node *update = partition->node;
    const Region whole = region_of_node(update);
    Lattice lattice;
    Layout layout = REPLICATED;
    if (find_lattice(update, &whole, &lattice)) layout = layout_of_update(update, &lattice);
    Stretch landing = EVERYTHING;
    if (layout.axis != PLAIT_REPLICATED &&
        !find_landing(&lattice, stretch_of(&layout, 0), &landing))
        layout = REPLICATED;
    partition->layout = layout;
    for (size_t i = 0; i < member_count(update); i++) {
        const Stretch held = stretch_of(&layout, i);
        Region region = whole;
        landing = EVERYTHING;
        if (layout.axis != PLAIT_REPLICATED) {
            find_landing(&lattice, held, &landing);
            const Lattice written = narrowed(lattice, landing);
            region = region_within(&written, stretch_shape(update, held), held);
        }
        partition->parts[i] = updated_part(update, i, held, &region, landing);
    }
}
