#include "graph/scope.h"

#include <stdlib.h>

typedef struct {
    uint64_t id;
    size_t first_tensor;
} Scope;

/* If an inner scope cannot be opened, the one around it gets its tensors. Nothing would release
 * those of the outermost, so that one needs no memory. */
typedef struct {
    size_t depth;
    Scope outermost;
    LIST(Scope) inner;
    LIST(plait_tensor) tensors; /* Of all open scopes. Those released early are merely stale. */
} ScopeStack;

static _Thread_local ScopeStack stack;

static const Scope *scope_at(size_t depth) {
    return depth == 0 ? &stack.outermost : &stack.inner.items[depth - 1];
}

plait_tensor tensor_create_kept(Node *node) {
    if (!node) return (plait_tensor){error_latest()};
    plait_tensor tensor = {handle_create(HANDLE_TENSOR, node)};
    if (!is_error_id(tensor.id)) node_retain(node)->handle_count++;
    return tensor;
}

/* Clears out handles that were released early, so that a long-lived scope does not grow. */
static void compact_innermost(void) {
    size_t kept_count = scope_at(stack.depth - 1)->first_tensor;
    for (size_t i = kept_count; i < stack.tensors.count; i++) {
        plait_tensor tensor = stack.tensors.items[i];
        if (handle_peek(HANDLE_TENSOR, tensor.id)) stack.tensors.items[kept_count++] = tensor;
    }
    stack.tensors.count = kept_count;
    /* Growing now keeps the next pass far away. If it fails, the push will say so. */
    if (2 * kept_count > stack.tensors.capacity) {
        list_grow(&stack.tensors.items, &stack.tensors.capacity, sizeof(plait_tensor));
    }
}

plait_tensor tensor_create(Node *node) {
    plait_tensor tensor = tensor_create_kept(node);
    if (is_error_id(tensor.id) || stack.depth == 0) return tensor;
    if (stack.tensors.count == stack.tensors.capacity) compact_innermost();
    if (LIST_PUSH(stack.tensors, tensor)) return tensor;
    tensor_drop(tensor);
    return (plait_tensor){error_latest()};
}

static size_t room_in_scopes(void) {
    return stack.depth > 0 ? stack.tensors.capacity - stack.tensors.count : SIZE_MAX;
}

plait_status tensor_reserve(size_t count) {
    if (room_in_scopes() < count) compact_innermost();
    while (room_in_scopes() < count) {
        if (!list_grow(&stack.tensors.items, &stack.tensors.capacity, sizeof(plait_tensor)))
            return PLAIT_ERROR_MEMORY;
    }
    return handle_reserve(count);
}

void tensor_drop(plait_tensor tensor) {
    Node *node = handle_peek(HANDLE_TENSOR, tensor.id);
    if (!node) return;
    handle_destroy(tensor.id);
    node->handle_count--;
    node_release(node);
}

uint64_t scope_begin(void) {
    static uint64_t last_id;
    Scope scope = {++last_id, stack.tensors.count};
    if (stack.depth == 0) stack.outermost = scope;
    if (stack.depth > 0 && !LIST_PUSH(stack.inner, scope)) return error_latest();
    stack.depth++;
    return scope.id;
}

static void unwind_to(size_t depth) {
    size_t first = scope_at(depth)->first_tensor;
    while (stack.tensors.count > first) tensor_drop(stack.tensors.items[--stack.tensors.count]);
    stack.depth = depth;
    stack.inner.count = depth > 0 ? depth - 1 : 0;
}

plait_status scope_end(uint64_t id) {
    if (is_error_id(id)) return error_restore(id);
    for (size_t depth = stack.depth; depth-- > 0;) {
        if (scope_at(depth)->id != id) continue;
        unwind_to(depth);
        return PLAIT_OK;
    }
    return FAIL(PLAIT_ERROR_HANDLE, "the scope is not open on this thread");
}

void scope_end_thread(void) {
    if (stack.depth > 0) unwind_to(0);
    free(stack.inner.items);
    free(stack.tensors.items);
    stack = (ScopeStack){0};
}
