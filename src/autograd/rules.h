/* The derivative of each kind of node, as operations on nodes. */
#ifndef PLAIT_AUTOGRAD_RULES_H
#define PLAIT_AUTOGRAD_RULES_H

#include "ops/ops.h"

/* Whether a gradient passes from the node to its source `index` at all. */
bool rule_exists(const Node *node, int index);

/* That source's share of `cotangent`, with its shape and dtype. */
Node *rule_apply(Node *node, int index, Node *cotangent);

/* Sums `x` down to `shape`, which broadcasts to its own. */
Node *sum_to_shape(Node *x, plait_shape shape);

#endif
