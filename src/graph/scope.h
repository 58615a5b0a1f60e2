/* Who owns tensor handles: each thread's stack of scopes, or the caller. */
#ifndef PLAIT_GRAPH_SCOPE_H
#define PLAIT_GRAPH_SCOPE_H

#include "graph/handle.h"
#include "graph/node.h"

#include <plait/tensor.h>

/* A handle that the caller owns. For a NULL node, or without memory, the latest error. */
plait_tensor tensor_create_kept(Node *node);

/* The same, owned by the innermost scope if there is one. */
plait_tensor tensor_create(Node *node);

/* Makes sure that the next `count` handles need no memory. */
plait_status tensor_reserve(size_t count);

/* Releases the handle if it is live. */
void tensor_drop(plait_tensor tensor);

/* An id, or an ErrorId. */
uint64_t scope_begin(void);
plait_status scope_end(uint64_t id);

/* Ends all of this thread's scopes, and frees its stack. */
void scope_end_thread(void);

#endif
