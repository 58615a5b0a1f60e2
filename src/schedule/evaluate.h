/* Turning lazy nodes into buffers. */
#ifndef PLAIT_SCHEDULE_EVALUATE_H
#define PLAIT_SCHEDULE_EVALUATE_H

#include "graph/node.h"

/* Starts computing the nodes, or for a view usually what is under it. May reorder and overwrite
 * `nodes`. Unless the device is lost, a failure leaves the graph as it was. */
plait_status evaluate_all(Node **nodes, size_t count);

typedef plait_status (*Exchange)(Node *const *roots, size_t count);

/* evaluate_all() waits for the transfers below its nodes. This gives work on several devices to
 * `exchange` instead. In both, nodes on a group must have their parts. */
plait_status evaluate_with(Exchange exchange, Node **nodes, size_t count);

/* For lazy nodes on ordinary devices, with no lazy transfer below them. */
plait_status evaluate_on_devices(Node **nodes, size_t count);

/* Evaluates `node`, which must not be on a group, so that its elements lie in order in the buffer
 * of `*holder`, from the byte `*offset`, a multiple of 4. With `offset` NULL they start the buffer.
 * The holder may be one of the call's temporaries. */
plait_status evaluate_in_order(Node *node, Node **holder, uint64_t *offset);

/* A lazy copy of a tensor, which differentiation does not see. */
Node *node_copy(Node *node);

/* Evaluates a new result if its lazy graph has grown deep, or keeps much memory from being freed.
 */
void evaluate_if_overdue(Node *node);

#endif
