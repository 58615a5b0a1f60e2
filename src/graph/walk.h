/* Lists the part of the graph that some roots depend on, without recursion. */
#ifndef PLAIT_GRAPH_WALK_H
#define PLAIT_GRAPH_WALK_H

#include "graph/node.h"

typedef LIST(Node *) NodeList;

/* Fills the empty `nodes` with the roots and all that they reach through nodes for which `descends`
 * holds, sources first, in order of creation. Each node's `index` is its place, until the next
 * walk. The list holds no references. */
plait_status walk_graph(Node *const *roots, size_t root_count, bool (*descends)(const Node *),
                        NodeList *nodes);

static inline bool node_is_lazy(const Node *node) {
    return !node->is_evaluated;
}

#endif
