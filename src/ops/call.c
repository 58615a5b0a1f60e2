#include "ops/call.h"

#include "ops/split/partition.h"
#include "schedule/evaluate.h"
#include "shared/sized_struct.h"

#include <stdlib.h>
#include <string.h>

static Mutex library_lock = MUTEX_INITIALIZER;
static _Thread_local const char *current_name;
static ErrorId oldest_argument_error;

static void end_thread(void) {
    call_begin("the end of a thread");
    scope_end_thread();
    call_end(PLAIT_OK);
}

void call_begin(const char *name) {
    static _Thread_local bool is_known_thread;
    mutex_lock(&library_lock);
    if (!is_known_thread) {
        is_known_thread = true;
        system_guard_fork(&library_lock);
        system_at_thread_exit(end_thread);
    }
    current_name = name;
    error_name_call(name);
    oldest_argument_error = 0;
}

const char *call_name(void) {
    return current_name;
}

plait_status call_end(plait_status status) {
    ErrorId error = status == PLAIT_OK ? 0 : error_latest();
    node_release_temporaries();
    /* Freeing the last tensor of a lost device can record errors of its own. */
    if (error) error_restore(error);
    mutex_unlock(&library_lock);
    return status;
}

/* Does what must precede a handle. A user may change imported memory as soon as the call returns,
 * and an empty tensor is never evaluated, which is when others let go of their sources. */
static Node *make_ready(Node *node) {
    if (node && node_is_on_group(node)) node = partitioned(node);
    if (node && node->count == 0) node_forget_history(node);
    bool must_queue = node && node->reads_imported && !node->is_symbolic;
    return !must_queue || evaluate_all((Node *[]){node_under_views(node)}, 1) == PLAIT_OK ? node
                                                                                          : NULL;
}

plait_tensor call_return_view(Node *result) {
    node_retain(result);
    node_release_temporaries();
    plait_tensor tensor = tensor_create(make_ready(result));
    node_release_temporaries();
    node_release(result);
    if (!is_error_id(tensor.id)) evaluate_if_overdue(result);
    call_end(PLAIT_OK);
    return tensor;
}

/* An operation that had nothing to do, such as a sum of one element, gives back its operand, and a
 * result must not follow that into memory that the user may change. */
static Node *copied_if_imported(Node *x) {
    if (!x || !x->reads_imported || !buffer_is_imported(node_under_views(x)->buffer)) return x;
    plait_shape shape = node_shape(x);
    return node_create(
        &(NodeSpec){NODE_APPLY, OP_CAST, x->dtype, node_device(x), &shape, {x}, 0, false});
}

plait_tensor call_return(Node *result) {
    return call_return_view(copied_if_imported(result));
}

plait_device call_return_device(Device *device) {
    plait_device handle = {device ? handle_create(HANDLE_DEVICE, device) : error_latest()};
    if (is_error_id(handle.id)) device_release(device);
    call_end(PLAIT_OK);
    return handle;
}

/* The CPU has nothing to wait for, and a fork must never find its driver's mutex held. */
void call_pause(const Device *device) {
    if (!device_is_native(device)) call_end(PLAIT_OK);
}

void call_resume(const Device *device) {
    if (!device_is_native(device)) call_begin(current_name);
}

static void *find_argument(HandleKind kind, uint64_t id) {
    void *object = handle_find(kind, id);
    if (object) return object;
    if (!oldest_argument_error || error_precedes(error_latest(), oldest_argument_error)) {
        oldest_argument_error = error_latest();
    }
    error_restore(oldest_argument_error);
    return NULL;
}

Node *call_tensor(plait_tensor tensor) {
    return find_argument(HANDLE_TENSOR, tensor.id);
}

Device *call_device(plait_device device) {
    return find_argument(HANDLE_DEVICE, device.id);
}

Device *call_group(plait_device device) {
    Device *group = call_device(device);
    if (!group || device_is_group(group)) return group;
    (void)FAIL(PLAIT_ERROR_ARGUMENT, "%s is not a group: make one with plait_device_group",
               group->selector);
    return NULL;
}

Node **call_tensors(const plait_tensor *tensors, size_t count) {
    if (count > 0 && REQUIRE(tensors) != PLAIT_OK) return NULL;
    Node **nodes = calloc(count + 1, sizeof(Node *));
    if (!nodes) (void)FAIL_HOST_MEMORY();
    bool are_valid = nodes != NULL;
    for (size_t i = 0; nodes && i < count; i++) {
        nodes[i] = call_tensor(tensors[i]);
        are_valid &= nodes[i] != NULL;
    }
    if (are_valid) return nodes;
    free(nodes);
    return NULL;
}

static plait_status make_handles(plait_status status, Node *const *nodes, size_t count,
                                 bool are_views, plait_tensor *handles) {
    size_t made_count = 0;
    for (; handles && status == PLAIT_OK && made_count < count; made_count++) {
        Node *node = nodes[made_count];
        handles[made_count] =
            node ? tensor_create(make_ready(are_views ? node : copied_if_imported(node)))
                 : (plait_tensor){0};
        if (is_error_id(handles[made_count].id)) status = error_status(handles[made_count].id);
    }
    for (size_t i = 0; handles && status != PLAIT_OK && i < count; i++) {
        if (i < made_count) tensor_drop(handles[i]);
        handles[i] = (plait_tensor){error_latest()};
    }
    return status;
}

plait_status hand_over(plait_status status, Node *const *nodes, size_t count,
                       plait_tensor *handles) {
    return make_handles(status, nodes, count, false, handles);
}

plait_status hand_over_views(plait_status status, Node *const *nodes, size_t count,
                             plait_tensor *handles) {
    return make_handles(status, nodes, count, true, handles);
}

void take_back(plait_tensor *handles, size_t count) {
    ErrorId error = error_latest();
    for (size_t i = 0; i < count; i++) {
        tensor_drop(handles[i]);
        handles[i] = (plait_tensor){error};
    }
    error_restore(error);
}

plait_status struct_give(void *theirs, const void *ours, size_t our_size) {
    return sized_struct_give(theirs, ours, our_size);
}

plait_status struct_take(void *ours, size_t our_size, const void *theirs) {
    return sized_struct_take(ours, our_size, theirs);
}
