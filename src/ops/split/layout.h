/* Where the elements of a tensor on a group lie, and how to bring some of them to a device. */
#ifndef PLAIT_OPS_SPLIT_LAYOUT_H
#define PLAIT_OPS_SPLIT_LAYOUT_H

#include "ops/arrange.h"

/* From `start` up to `stop` along `axis`, or everything if that is PLAIT_REPLICATED. */
typedef struct {
    int axis;
    int64_t start;
    int64_t stop;
} Stretch;

static const Layout REPLICATED = {PLAIT_REPLICATED, {0}};
static const Stretch EVERYTHING = {PLAIT_REPLICATED, 0, 0};

/* Of a tensor that has been partitioned. NULL for a scalar on the host. */
static inline const Layout *split_of(const Node *x) {
    const Parts *parts = x ? x->placement.parts : NULL;
    return parts && parts->layout.axis != PLAIT_REPLICATED ? &parts->layout : NULL;
}

static inline bool is_split_along(const Node *x, int axis) {
    return split_of(x) && split_of(x)->axis == axis;
}

static inline Node *part_of(const Node *x, size_t member) {
    return x->placement.parts->nodes[member];
}

static inline size_t member_count(const Node *x) {
    return node_device(x)->member_count;
}

static inline Stretch stretch_of(const Layout *layout, size_t member) {
    return (Stretch){layout->axis, layout->bounds[member], layout->bounds[member + 1]};
}

static inline plait_shape stretch_shape(const Node *x, Stretch stretch) {
    return stretch.axis == PLAIT_REPLICATED
               ? node_shape(x)
               : shape_with_size(node_shape(x), stretch.axis, stretch.stop - stretch.start);
}

/* `weights` are valid, or NULL for even parts. */
Layout layout_by_weights(int axis, int64_t size, const double *weights, size_t count);

/* A split of another axis of `x`, in the proportions in which `model` is split. */
Layout layout_in_proportion(const Node *x, int axis, const Node *model);

/* The split `x` as it would be along the longest of `axes`, or replicated if none is longer than 1.
 */
Layout layout_along_longest(const Node *x, uint32_t axes);

/* A split along `axis` for an array in which element i of a split value lies at first + i step. The
 * value stays where it is if it spans most of the axis. Otherwise that would be out of balance. */
Layout layout_around(const Node *array, const Node *value, int axis, int64_t first, int64_t step);

/* The value of a replicated tensor, wherever it can be had without a transfer. */
Node *origin_of(const Node *x);

/* A stretch of a partitioned tensor, on a member of its group. A host scalar is given back. */
Node *fetch(Node *x, size_t member, Stretch stretch);

/* A stretch of a partitioned or ordinary tensor, on any ordinary device. */
Node *fetch_to(Node *x, Device *device, Stretch stretch);

/* The ordinary tensor `x` on `device`, by a transfer that is lazy. */
Node *send(Node *x, Device *device);

/* A stretch of an ordinary tensor. */
Node *cut(Node *x, Stretch stretch);

/* Where the lazy concatenation `x` has its next seam after `position` along `axis`, or its size. */
int64_t next_seam(const Node *x, int axis, int64_t position);

#endif
