/* Evaluation that crosses devices.
 *
 * A plan runs on one device, so a graph with lazy transfers runs in stages. A stage starts on every
 * device all that needs no further transfer, and only then waits for the values that must move.
 * Requests are served in order, so that a long run of them holds the memory of only one. */
#ifndef PLAIT_SCHEDULE_EXCHANGE_H
#define PLAIT_SCHEDULE_EXCHANGE_H

#include "graph/node.h"

/* Both are called around a wait for `device`, and may let other threads in. */
typedef struct {
    void (*pause)(const Device *device);
    void (*resume)(const Device *device);
} Waiting;

/* Asks for lazy nodes on ordinary devices to be computed, and goes as far as it can without waiting
 * for a GPU. A failure after that leaves them lazy, for whoever reads them to meet again. */
plait_status exchange_request(Node *const *roots, size_t count);

/* Serves all earlier requests and then this one, with no other thread let in. */
plait_status exchange_now(Node *const *roots, size_t count);

/* Takes the oldest request one step further. `waiting` may be NULL. False if there is none. */
bool exchange_advance(const Waiting *waiting);

/* Both count from the start of the process. */
size_t exchange_requested_count(void);
size_t exchange_served_count(void);

/* Copies part of an evaluated node to the host. Fails if its contents carry an error. */
plait_status download_waiting(Node *holder, uint64_t offset, void *data, size_t size,
                              const Waiting *waiting);

/* Computes a lazy NODE_TRANSFER by way of the host. An error in its source's contents passes to its
 * own. */
plait_status transfer_deliver(Node *transfer, const Waiting *waiting);

#endif
