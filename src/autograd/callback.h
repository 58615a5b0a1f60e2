/* Running a user's plait_function from inside a call. */
#ifndef PLAIT_AUTOGRAD_CALLBACK_H
#define PLAIT_AUTOGRAD_CALLBACK_H

#include "ops/ops.h"

/* An array of nodes that holds a reference to each. Any may be NULL. */
typedef struct {
    Node **items;
    size_t count;
} HeldNodes;

plait_status held_create(HeldNodes *held, size_t count);
/* Retains `node` in place of what was there, and gives status_of(node). */
plait_status held_set(HeldNodes *held, size_t index, Node *node);
void held_free(HeldNodes *held);

/* Runs the function in a scope of its own and without the lock, which ends the call's temporaries.
 * Fills `outputs`, which the caller has created. An output left "none" is an error unless allowed.
 */
plait_status callback_run(plait_function function, void *context, const HeldNodes *inputs,
                          HeldNodes *outputs, bool allows_none);

#endif
