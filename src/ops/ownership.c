/* Scopes and tensor handles, and what a handle can be asked without computing anything. */
#include "ops/ops.h"

plait_scope plait_scope_begin(void) {
    call_begin(__func__);
    plait_scope scope = {scope_begin()};
    call_end(PLAIT_OK);
    return scope;
}

plait_status plait_scope_end(plait_scope scope) {
    RETURN_STATUS(scope_end(scope.id));
}

plait_tensor plait_scope_return(plait_scope scope, plait_tensor result) {
    call_begin(__func__);
    Node *node = result.id ? node_retain(call_tensor(result)) : NULL;
    ErrorId error = result.id && !node ? error_latest() : 0;
    if (scope_end(scope.id) != PLAIT_OK && !error) error = error_latest();
    plait_tensor returned = node && !error ? tensor_create(node) : (plait_tensor){error};
    node_release(node);
    call_end(error ? error_restore(error) : PLAIT_OK);
    return returned;
}

static plait_tensor keep(plait_tensor x) {
    return x.id ? tensor_create_kept(call_tensor(x)) : x;
}

plait_tensor plait_keep(plait_tensor x) {
    call_begin(__func__);
    plait_tensor kept = keep(x);
    call_end(PLAIT_OK);
    return kept;
}

static plait_status check_owned(plait_tensor x) {
    return handle_owns_nothing(x.id) ? PLAIT_OK : status_of(call_tensor(x));
}

plait_status plait_release(plait_tensor x) {
    call_begin(__func__);
    plait_status status = check_owned(x);
    tensor_drop(x);
    return call_end(status);
}

static plait_status assign(plait_tensor *slot, plait_tensor value) {
    TRY(REQUIRE(slot));
    TRY(check_owned(*slot));
    plait_tensor kept = keep(value);
    tensor_drop(*slot);
    *slot = kept;
    return is_error_id(kept.id) ? error_restore(kept.id) : PLAIT_OK;
}

plait_status plait_assign(plait_tensor *slot, plait_tensor value) {
    RETURN_STATUS(assign(slot, value));
}

static plait_status known_status(Node *x) {
    TRY(status_of(x));
    const Buffer *buffer = node_under_views(x)->buffer;
    return buffer && buffer->taint.error ? error_restore(buffer->taint.error) : PLAIT_OK;
}

plait_status plait_status_of(plait_tensor x) {
    RETURN_STATUS(known_status(call_tensor(x)));
}

plait_dtype plait_dtype_of(plait_tensor x) {
    call_begin(__func__);
    const Node *node = call_tensor(x);
    plait_dtype dtype = node ? node->dtype : PLAIT_NO_DTYPE;
    call_end(PLAIT_OK);
    return dtype;
}

plait_shape plait_shape_of(plait_tensor x) {
    call_begin(__func__);
    const Node *node = call_tensor(x);
    plait_shape shape = node ? node_shape(node) : (plait_shape){.rank = -1};
    call_end(PLAIT_OK);
    return shape;
}

int64_t plait_size_of(plait_tensor x) {
    call_begin(__func__);
    const Node *node = call_tensor(x);
    int64_t count = node ? node->count : -1;
    call_end(PLAIT_OK);
    return count;
}

plait_tensor plait_error(plait_status status, const char *message) {
    call_begin(__func__);
    if (status <= PLAIT_OK || status > LAST_STATUS) {
        (void)FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a cause of failure", (int)status);
    } else if (REQUIRE(message) == PLAIT_OK) {
        error_name_call(NULL);
        (void)FAIL(status, "%s", message);
    }
    return call_return(NULL);
}
