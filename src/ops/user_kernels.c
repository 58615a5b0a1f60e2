/* The public functions of <plait/kernel.h>. */
#include "ops/launch.h"

#include <inttypes.h>
#include <stdlib.h>

/* Ends the call with a handle to a kernel whose making ended with `status`. */
static plait_kernel return_kernel(plait_status status, UserKernel *kernel) {
    plait_kernel handle = {status == PLAIT_OK ? handle_create(HANDLE_KERNEL, kernel)
                                              : error_latest()};
    if (status == PLAIT_OK && is_error_id(handle.id)) user_kernel_release(kernel);
    call_end(PLAIT_OK);
    return handle;
}

plait_kernel plait_kernel_create(const char *source, const plait_kernel_options *options) {
    call_begin(__func__);
    plait_kernel_options full;
    UserKernel *kernel = NULL;
    plait_status status = REQUIRE(source);
    if (status == PLAIT_OK) status = struct_take(&full, sizeof full, options);
    if (status == PLAIT_OK) status = user_kernel_create(source, &full, &kernel);
    return return_kernel(status, kernel);
}

plait_kernel plait_kernel_create_native(const plait_native_source *source,
                                        const plait_kernel_options *options) {
    call_begin(__func__);
    plait_native_source full_source;
    plait_kernel_options full;
    UserKernel *kernel = NULL;
    plait_status status = REQUIRE(source);
    if (status == PLAIT_OK) status = struct_take(&full_source, sizeof full_source, source);
    if (status == PLAIT_OK) status = struct_take(&full, sizeof full, options);
    if (status == PLAIT_OK) status = user_kernel_create_native(&full_source, full, &kernel);
    return return_kernel(status, kernel);
}

plait_status plait_kernel_status(plait_kernel kernel) {
    RETURN_STATUS(status_of(handle_find(HANDLE_KERNEL, kernel.id)));
}

static plait_status release_kernel(plait_kernel handle) {
    if (handle_owns_nothing(handle.id)) return PLAIT_OK;
    UserKernel *kernel = handle_find(HANDLE_KERNEL, handle.id);
    TRY(status_of(kernel));
    handle_destroy(handle.id);
    user_kernel_release(kernel);
    return PLAIT_OK;
}

plait_status plait_kernel_release(plait_kernel kernel) {
    RETURN_STATUS(release_kernel(kernel));
}

static plait_status check_counts(const Interface *interface, size_t argument_count,
                                 size_t result_count) {
    if (!interface->has_kernel)
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "the source has no `kernel`: a function is for plait_map");
    size_t written_count = 0;
    for (size_t i = 0; i < interface->declared.count; i++)
        written_count += interface->declared.items[i].role == ROLE_OUTPUT;
    if (argument_count == interface->declared.count && result_count == written_count)
        return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT,
                "kernel %s takes %zu arguments and gives %zu results, not %zu and %zu",
                interface->name, interface->declared.count, written_count, argument_count,
                result_count);
}

static plait_status check_grid(plait_grid grid, const Device *device) {
    if (grid.x > 0 && grid.y == 0 && grid.z == 0) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "the grid's y and z are both 0: an axis that is not used is 1");
    }
    const int64_t counts[] = {grid.x, grid.y, grid.z};
    for (int axis = 0; axis < 3; axis++) {
        uint32_t limit = device->target.max_groups[axis];
        if (counts[axis] >= 0 && counts[axis] <= limit) continue;
        return FAIL(counts[axis] < 0 ? PLAIT_ERROR_ARGUMENT : PLAIT_ERROR_UNSUPPORTED,
                    "%" PRId64 " groups along %c is outside the limits of 0 to %u on %s",
                    counts[axis], 'x' + axis, limit, device->selector);
    }
    return PLAIT_OK;
}

static plait_status check_argument(const Declared *declared, const Node *given) {
    if (declared->role == ROLE_PARAM) {
        if (!node_device(given)) return PLAIT_OK;
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "param `%s` takes a scalar without a device, such as plait_float(1)",
                    declared->name);
    }
    if (!node_device(given))
        return FAIL(PLAIT_ERROR_ARGUMENT, "buffer `%s` takes a tensor on a device", declared->name);
    if (given->dtype == declared->dtype) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_DTYPE, "buffer `%s` is %s, but its argument is %s", declared->name,
                plait_dtype_name(declared->dtype), plait_dtype_name(given->dtype));
}

static plait_status create_results(UserKernel *kernel, plait_grid grid, Node *const *arguments,
                                   Node **results, size_t result_count) {
    size_t count = kernel->interface.declared.count;
    Device *device = NULL;
    TRY(common_device(arguments, count, &device));
    for (size_t i = 0; i < count; i++)
        TRY(check_argument(&kernel->interface.declared.items[i], arguments[i]));
    TRY(check_launchable(device));
    TRY(check_grid(grid, device));
    TRY(launch_kernel(kernel, grid, arguments, results));
    bool is_idle = grid.x == 0 || grid.y == 0 || grid.z == 0;
    GradientRule rule = {kernel->gradient, kernel->gradient_context, count, result_count, NULL};
    return is_idle ? PLAIT_OK : attach_rule(rule, arguments, results);
}

static plait_status describe_launch(plait_kernel handle, plait_grid grid,
                                    const plait_tensor *arguments, size_t argument_count,
                                    Node **results, size_t result_count) {
    UserKernel *kernel = handle_find(HANDLE_KERNEL, handle.id);
    TRY(status_of(kernel));
    Node **nodes = call_tensors(arguments, argument_count);
    TRY(status_of(nodes));
    plait_status status = check_counts(&kernel->interface, argument_count, result_count);
    if (status == PLAIT_OK) status = create_results(kernel, grid, nodes, results, result_count);
    free(nodes);
    return status;
}

plait_status plait_launch(plait_kernel kernel, plait_grid groups, const plait_tensor *arguments,
                          size_t argument_count, plait_tensor *results, size_t result_count) {
    call_begin(__func__);
    Node *nodes[MAX_BINDINGS] = {NULL};
    plait_status status =
        describe_launch(kernel, groups, arguments, argument_count, nodes, result_count);
    if (status == PLAIT_OK) status = REQUIRE(results);
    status = hand_over(status, nodes, result_count, results);
    if (status != PLAIT_OK) return call_end(status);
    status = launch_start(nodes, result_count);
    if (status != PLAIT_OK) take_back(results, result_count);
    return call_end(status);
}
