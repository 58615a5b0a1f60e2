#include "autograd/callback.h"

#include <stdlib.h>

plait_status held_create(HeldNodes *held, size_t count) {
    held->items = calloc(count ? count : 1, sizeof(Node *));
    held->count = held->items ? count : 0;
    return held->items ? PLAIT_OK : FAIL_HOST_MEMORY();
}

plait_status held_set(HeldNodes *held, size_t index, Node *node) {
    node_retain(node);
    node_release(held->items[index]);
    held->items[index] = node;
    return status_of(node);
}

void held_free(HeldNodes *held) {
    for (size_t i = 0; i < held->count; i++) node_release(held->items[i]);
    free(held->items);
    *held = (HeldNodes){0};
}

static plait_status invoke(plait_function function, void *context, const plait_tensor *inputs,
                           plait_tensor *outputs) {
    const char *name = call_name();
    ErrorId before = error_latest();
    call_end(PLAIT_OK);
    plait_status status = function(context, inputs, outputs);
    call_begin(name);
    bool is_explained = error_latest() != before && error_status(error_latest()) == status;
    if (status == PLAIT_OK || is_explained) return status;
    return FAIL(status, "the function returned an error: %s", plait_status_name(status));
}

static plait_status collect(const plait_tensor *handles, HeldNodes *outputs, bool allows_none) {
    plait_status status = PLAIT_OK;
    for (size_t i = 0; i < outputs->count; i++) {
        if (handles[i].id && held_set(outputs, i, call_tensor(handles[i])) != PLAIT_OK)
            status = status_of(NULL);
    }
    for (size_t i = 0; i < outputs->count && status == PLAIT_OK && !allows_none; i++) {
        if (!handles[i].id)
            status = FAIL(PLAIT_ERROR_HANDLE, "the function did not set output %zu", i);
    }
    return status;
}

plait_status callback_run(plait_function function, void *context, const HeldNodes *inputs,
                          HeldNodes *outputs, bool allows_none) {
    plait_tensor *handles = calloc(inputs->count + outputs->count + 1, sizeof *handles);
    if (!handles) return FAIL_HOST_MEMORY();
    uint64_t scope = scope_begin();
    plait_status status = is_error_id(scope)
                              ? error_status(scope)
                              : hand_over_views(PLAIT_OK, inputs->items, inputs->count, handles);
    if (status == PLAIT_OK) status = invoke(function, context, handles, handles + inputs->count);
    if (status == PLAIT_OK) status = collect(handles + inputs->count, outputs, allows_none);
    plait_status ended = scope_end(scope);
    free(handles);
    return status == PLAIT_OK ? ended : status;
}
