/* The frame around every public call: the library's lock, the call's name for errors, and the
 * passage between handles and nodes.
 *
 * Inside a call, operations are functions from nodes to nodes. They take NULL for an error that is
 * already recorded, and pass it on, so they nest as the public ones do. New nodes are temporaries,
 * which last until the call ends. Calls do not nest. */
#ifndef PLAIT_OPS_CALL_H
#define PLAIT_OPS_CALL_H

#include "graph/scope.h"

void call_begin(const char *name);

/* The name given to call_begin(). */
const char *call_name(void);

/* Ends the call, and passes on `status`. */
plait_status call_end(plait_status status);

/* Ends the call with a handle to `result`, or with the latest error if that is NULL. */
plait_tensor call_return(Node *result);
/* The same, for a function whose result may go on showing imported memory. */
plait_tensor call_return_view(Node *result);

/* Ends the call with a handle that takes over one reference, or with the latest error for NULL. */
plait_device call_return_device(Device *device);

/* Lets other threads in while this one waits for `device`. Ends the call's temporaries, so whatever
 * is needed afterwards must be retained. */
void call_pause(const Device *device);
void call_resume(const Device *device);

/* The node or device of a handle, or NULL. Of several bad arguments, the oldest error stands. */
Node *call_tensor(plait_tensor tensor);
Device *call_device(plait_device device);
Device *call_group(plait_device device);

/* The nodes of `count` handles, in an array for the caller to free; or NULL. */
Node **call_tensors(const plait_tensor *tensors, size_t count);

/* Gives the caller handles to `nodes`, "none" for NULL ones, if `handles` is not NULL. If `status`
 * is a failure, or this fails, they are all the error. Returns the status then. */
plait_status hand_over(plait_status status, Node *const *nodes, size_t count,
                       plait_tensor *handles);

/* The same for tensors that are meant to share imported memory, which hand_over() would copy. */
plait_status hand_over_views(plait_status status, Node *const *nodes, size_t count,
                             plait_tensor *handles);

/* Undoes hand_over(), and leaves the latest error in each handle. */
void take_back(plait_tensor *handles, size_t count);

/* Copy a size-prefixed struct to the caller, after its `size`; and from the caller, with zeros for
 * the fields that it lacks, or for all if it is NULL. */
plait_status struct_give(void *theirs, const void *ours, size_t our_size);
plait_status struct_take(void *ours, size_t our_size, const void *theirs);

/* The status for a node that may be NULL. */
static inline plait_status status_of(const void *node) {
    return node ? PLAIT_OK : error_status(error_latest());
}

/* Records an error, as an expression whose value is a NULL node. */
#define REFUSE(status, ...) (error_record((status), __VA_ARGS__), (Node *)NULL)

/* Fails if `pointer`, a parameter, is NULL. */
#define REQUIRE(pointer)                                                                           \
    ((pointer) ? PLAIT_OK : FAIL(PLAIT_ERROR_ARGUMENT, "`%s` is NULL", #pointer))

/* The body of a public function that is one expression. */
#define RETURN_TENSOR(node)                                                                        \
    call_begin(__func__);                                                                          \
    return call_return(node)
#define RETURN_VIEW(node)                                                                          \
    call_begin(__func__);                                                                          \
    return call_return_view(node)
#define RETURN_STATUS(status)                                                                      \
    call_begin(__func__);                                                                          \
    return call_end(status)

#endif
