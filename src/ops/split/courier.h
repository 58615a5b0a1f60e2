/* A thread that sees exchanges through, so that starting work never waits for another device. It
 * exists only while there are any. */
#ifndef PLAIT_OPS_SPLIT_COURIER_H
#define PLAIT_OPS_SPLIT_COURIER_H

#include "graph/node.h"

/* evaluate_all() for tensors of any placement, which does not wait for a transfer. */
plait_status start_all(Node **nodes, size_t count);

#endif
