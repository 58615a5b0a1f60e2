/* Where each point of a kernel's iteration space falls in a tensor, and how views change that. */
#ifndef PLAIT_SCHEDULE_INDEX_MAP_H
#define PLAIT_SCHEDULE_INDEX_MAP_H

#include "graph/node.h"

typedef struct {
    int rank;
    const int64_t *sizes;
} Space;

/* Point c is the row-major element offset + c . strides. Axes of size 1 have stride 0, and only the
 * space's rank of strides is set. */
typedef struct {
    int64_t offset;
    int64_t strides[PLAIT_MAX_RANK];
} IndexMap;

static inline Space node_space(const Node *node) {
    return (Space){node->rank, node->dims};
}

/* Row-major order over the axes that are not in `skipped`. */
void map_dense(Space space, uint32_t skipped, IndexMap *map);

bool map_equal(Space space, const IndexMap *a, const IndexMap *b);

/* Takes a map into an array of shape `inner`, whose element c lies at `layout`, to a map of those
 * places. False if no strides can say that, as when a transposed array is flattened. */
bool map_compose(Space space, IndexMap *map, Space inner, const IndexMap *layout);

typedef bool (*IsInlined)(const void *context, const Node *node);

/* Follows a map into `*node` down through any views for which `is_inlined` holds. */
bool map_through_views(Space space, IndexMap *map, Node **node, IsInlined is_inlined,
                       const void *context);

/* As that, but if the node under all the views is not inlined, it may also get there through views
 * that only together can be followed. */
bool map_to_storage(Space space, IndexMap *map, Node **node, IsInlined is_inlined,
                    const void *context);

/* The strides of a view or update, as a map over `space`. */
void map_of_strides(Space space, Node *node, IndexMap *map);

#endif
