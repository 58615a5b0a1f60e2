#include "schedule/index_map.h"

#include <string.h>

void map_dense(Space space, uint32_t skipped, IndexMap *map) {
    int64_t stride = 1;
    map->offset = 0;
    for (int axis = space.rank - 1; axis >= 0; axis--) {
        bool moves = space.sizes[axis] > 1 && !mask_has(skipped, axis);
        map->strides[axis] = moves ? stride : 0;
        stride *= moves ? space.sizes[axis] : 1;
    }
}

bool map_equal(Space space, const IndexMap *a, const IndexMap *b) {
    return a->offset == b->offset &&
           memcmp(a->strides, b->strides, (size_t)space.rank * sizeof a->strides[0]) == 0;
}

void map_of_strides(Space space, Node *node, IndexMap *map) {
    map->offset = node->offset;
    for (int axis = 0; axis < space.rank; axis++) {
        map->strides[axis] = space.sizes[axis] > 1 ? node_strides(node)[axis] : 0;
    }
}

/* Adjacent axes of the inner array that its layout treats as one. */
typedef struct {
    int64_t size;
    int64_t dense_stride;
    int64_t stride;
    int64_t first; /* The coordinate at which the map starts, and those that it reaches. */
    int64_t lowest;
    int64_t highest;
} Run;

/* Innermost first. */
static int merge_axes(Space inner, const IndexMap *layout, Run *runs) {
    int count = 0;
    int64_t dense_stride = 1;
    for (int axis = inner.rank - 1; axis >= 0; axis--) {
        int64_t size = inner.sizes[axis];
        if (size == 1) continue;
        if (count > 0 && layout->strides[axis] == runs[count - 1].stride * runs[count - 1].size) {
            runs[count - 1].size *= size;
        } else {
            runs[count++] = (Run){size, dense_stride, layout->strides[axis], 0, 0, 0};
        }
        dense_stride *= size;
    }
    return count;
}

static int64_t coordinate_in(const Run *run, int64_t position) {
    return position / run->dense_stride % run->size;
}

/* Each axis of the space must move by equal steps along each run, and never carry into the next. A
 * diagonal moves along two. */
bool map_compose(Space space, IndexMap *map, Space inner, const IndexMap *layout) {
    Run runs[PLAIT_MAX_RANK];
    Run *const end = runs + merge_axes(inner, layout, runs);
    const int64_t origin = map->offset;
    map->offset = layout->offset;
    for (Run *run = runs; run < end; run++) {
        run->first = run->lowest = run->highest = coordinate_in(run, origin);
        map->offset += run->first * run->stride;
    }
    for (int axis = 0; axis < space.rank; axis++) {
        const int64_t next = origin + map->strides[axis];
        map->strides[axis] = 0;
        for (Run *run = runs; run < end && next != origin; run++) {
            int64_t step = coordinate_in(run, next) - run->first;
            *(step < 0 ? &run->lowest : &run->highest) += step * (space.sizes[axis] - 1);
            if (run->lowest < 0 || run->highest >= run->size) return false;
            map->strides[axis] += step * run->stride;
        }
    }
    return true;
}

static bool through_one_view(Space space, IndexMap *map, Node *view) {
    if (view->op == VIEW_RESHAPE) return true;
    IndexMap layout = {0};
    map_of_strides(node_space(view), view, &layout);
    return map_compose(space, map, node_space(view), &layout);
}

bool map_through_views(Space space, IndexMap *map, Node **node, IsInlined is_inlined,
                       const void *context) {
    for (; node_is_lazy_view(*node) && is_inlined(context, *node); *node = (*node)->sources[0]) {
        if (!through_one_view(space, map, *node)) return false;
    }
    return true;
}

/* Views may undo one another, as two transposes do. A map that cannot pass them one at a time may
 * still pass them all at once. */
static bool through_all_views(Space space, IndexMap *map, Node *view) {
    IndexMap layout = {0};
    map_dense(node_space(view), 0, &layout);
    for (Node *below = view; node_is_lazy_view(below); below = below->sources[0]) {
        if (!through_one_view(node_space(view), &layout, below)) return false;
    }
    return map_compose(space, map, node_space(view), &layout);
}

/* This passes even the views that are stored, so that storing one later cannot break a map. */
static bool map_by_shortcut(Space space, IndexMap *map, Node *node, IsInlined is_inlined,
                            const void *context) {
    for (; node_is_lazy_view(node) && is_inlined(context, node); node = node->sources[0]) {
        IndexMap direct = *map;
        if (node->op != VIEW_RESHAPE && through_all_views(space, &direct, node)) {
            *map = direct;
            return true;
        }
        if (!through_one_view(space, map, node)) break;
    }
    return false;
}

bool map_to_storage(Space space, IndexMap *map, Node **node, IsInlined is_inlined,
                    const void *context) {
    if (!node_is_lazy_view(*node)) return true;
    const IndexMap given = *map;
    Node *const top = *node;
    if (map_through_views(space, map, node, is_inlined, context)) return true;
    *map = given;
    *node = node_under_views(top);
    return !is_inlined(context, *node) && map_by_shortcut(space, map, top, is_inlined, context);
}
