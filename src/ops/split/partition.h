/* Turns nodes on a group into nodes on its members.
 *
 * Operations and gradients build a group's graph as they do any other. Before a node gets a handle
 * it is partitioned: it is given a layout and a lazy part on each member, and counts as evaluated.
 * Parts are never on a tape. */
#ifndef PLAIT_OPS_SPLIT_PARTITION_H
#define PLAIT_OPS_SPLIT_PARTITION_H

#include "ops/split/layout.h"

/* Both pass over nodes that are not on a group. The second passes on NULL. */
plait_status partition_all(Node *const *nodes, size_t count);

static inline Node *partitioned(Node *x) {
    return x && partition_all((Node *[]){x}, 1) == PLAIT_OK ? x : NULL;
}

/* What is being worked out for one node, whose sources have been partitioned. */
typedef struct {
    Node *node;
    Layout layout;
    Node *parts[PLAIT_MAX_MEMBERS]; /* NULL is an error that has been recorded. */
} Partition;

/* Replicates what `op` makes of `terms`, which are on any members. Combining them on one makes all
 * the copies the same. */
void partition_combine(Partition *partition, ScalarOp op, Node *const *terms, size_t count);

/* Each member does the node's own operation, on its stretch of each source. */
void restrict_all(Partition *partition, const Layout *layout);

/* The layout of a source that is split along one of `axes`, or NULL. */
const Layout *leading_split(const Node *node, uint32_t axes);

/* Scans, in place, parts that follow each other along `axis`. On failure one is NULL. */
void scan_parts(ScalarOp op, Node **parts, size_t count, int axis);

/* lookups.c */
void partition_gather(Partition *partition);
void partition_scatter(Partition *partition);

/* views.c */
void partition_view(Partition *partition);
void partition_update(Partition *partition);

/* A node like `model` in all but these, and its strides. NULL if a source that it needs is. */
Node *node_like_with(const Node *model, Device *device, plait_shape shape, Node *const *sources);

#endif
