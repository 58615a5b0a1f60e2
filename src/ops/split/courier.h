/* A thread that sees exchanges through, so that starting work never waits for another device. It
 * exists only while there are any. */
#ifndef PLAIT_OPS_SPLIT_COURIER_H
#define PLAIT_OPS_SPLIT_COURIER_H

#include "schedule/exchange.h"

/* Gives up the library's lock for a wait. */
extern const Waiting LETTING_OTHERS_IN;

/* evaluate_all() for tensors of any placement, which does not wait for a transfer. */
plait_status start_all(Node **nodes, size_t count);

#endif
