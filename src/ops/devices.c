/* The public functions of <plait/device.h>. */
#include "ops/ops.h"

#include "runtime/timeline.h"

#include <stdlib.h>

static size_t count_with(const char *name, size_t (*count)(void)) {
    call_begin(name);
    size_t result = count();
    call_end(PLAIT_OK);
    return result;
}

size_t plait_backend_count(void) {
    return count_with(__func__, catalog_backend_count);
}

size_t plait_device_count(void) {
    return count_with(__func__, catalog_device_count);
}

static plait_status backend_at(size_t index, plait_backend_info *info) {
    plait_backend_info full;
    TRY(catalog_backend_at(index, &full));
    return struct_give(info, &full, sizeof full);
}

plait_status plait_backend_at(size_t index, plait_backend_info *info) {
    RETURN_STATUS(backend_at(index, info));
}

static plait_status describe(const DeviceChoice *choice, const Target *target,
                             plait_device_info *info) {
    plait_device_info full;
    catalog_describe(choice, target, &full);
    return struct_give(info, &full, sizeof full);
}

static plait_status device_at(size_t index, plait_device_info *info) {
    DeviceChoice choice;
    TRY(catalog_device_at(index, &choice));
    return describe(&choice, &choice.facts->target, info);
}

plait_status plait_device_at(size_t index, plait_device_info *info) {
    RETURN_STATUS(device_at(index, info));
}

/* Ends the call with a handle that takes over one reference, or with the latest error for NULL. */
static plait_device return_device(Device *device) {
    plait_device handle = {device ? handle_create(HANDLE_DEVICE, device) : error_latest()};
    if (is_error_id(handle.id)) device_release(device);
    call_end(PLAIT_OK);
    return handle;
}

static Device *open_choice(DeviceChoice choice, const plait_device_options *given) {
    plait_device_options options;
    Device *device = NULL;
    if (struct_take(&options, sizeof options, given) != PLAIT_OK) return NULL;
    return device_open(choice, &options, &device) == PLAIT_OK ? device : NULL;
}

static Device *open_device(const char *selector, const plait_device_options *options) {
    DeviceChoice choice;
    return catalog_choose(selector, &choice) == PLAIT_OK ? open_choice(choice, options) : NULL;
}

plait_device plait_device_find(const plait_device_filter *filter,
                               const plait_device_options *options) {
    call_begin(__func__);
    plait_device_filter full;
    DeviceChoice choice;
    bool is_found = struct_take(&full, sizeof full, filter) == PLAIT_OK &&
                    catalog_find(&full, &choice) == PLAIT_OK;
    return return_device(is_found ? open_choice(choice, options) : NULL);
}

plait_device plait_device_open(const char *selector) {
    call_begin(__func__);
    return return_device(open_device(selector, NULL));
}

plait_device plait_device_open_with(const char *selector, const plait_device_options *options) {
    call_begin(__func__);
    return return_device(open_device(selector, options));
}

static plait_status adopt(const char *backend, const plait_native_queue *queue,
                          const plait_device_options *given, Device **device) {
    plait_native_queue full;
    plait_device_options options;
    DeviceChoice choice;
    TRY(REQUIRE(backend));
    TRY(REQUIRE(queue));
    TRY(struct_take(&full, sizeof full, queue));
    TRY(struct_take(&options, sizeof options, given));
    TRY(catalog_find(&(plait_device_filter){.backend = backend}, &choice));
    return device_adopt(choice.backend, &full, &options, device);
}

plait_device plait_device_from_native(const char *backend, const plait_native_queue *queue,
                                      const plait_device_options *options) {
    call_begin(__func__);
    Device *device = NULL;
    return return_device(adopt(backend, queue, options, &device) == PLAIT_OK ? device : NULL);
}

plait_device plait_device_of(plait_tensor x) {
    call_begin(__func__);
    const Node *node = call_tensor(x);
    if (!node || node_device(node))
        return return_device(node ? device_retain(node_device(node)) : NULL);
    call_end(PLAIT_OK);
    return (plait_device){0};
}

static plait_status close_device(plait_device handle) {
    if (handle_owns_nothing(handle.id)) return PLAIT_OK;
    Device *device = call_device(handle);
    TRY(status_of(device));
    handle_destroy(handle.id);
    device_release(device);
    return PLAIT_OK;
}

plait_status plait_device_close(plait_device device) {
    RETURN_STATUS(close_device(device));
}

/* The body of a public function: `status` is evaluated with `open` as the handle's device. */
#define RETURN_FOR_DEVICE(handle, status)                                                          \
    call_begin(__func__);                                                                          \
    Device *open = call_device(handle);                                                            \
    return call_end(open ? (status) : status_of(open))

plait_status plait_device_status(plait_device device) {
    RETURN_FOR_DEVICE(device, PLAIT_OK);
}

bool plait_device_equal(plait_device a, plait_device b) {
    call_begin(__func__);
    const Device *first = call_device(a);
    bool is_equal = first && first == call_device(b);
    call_end(PLAIT_OK);
    return is_equal;
}

plait_status plait_device_describe(plait_device device, plait_device_info *info) {
    RETURN_FOR_DEVICE(device, describe(&open->choice, &open->target, info));
}

static plait_status lend_queue(Device *device, plait_native_queue *queue) {
    plait_native_queue full = {0};
    TRY(device_check_interop(device));
    TRY(device_flush(device));
    if (device->backend->interop->lend_queue)
        device->backend->interop->lend_queue(device->driver, &full);
    return struct_give(queue, &full, sizeof full);
}

plait_status plait_device_to_native(plait_device device, plait_native_queue *queue) {
    RETURN_FOR_DEVICE(device, lend_queue(open, queue));
}

static plait_status sync_device(Device *device) {
    call_pause(device_retain(device));
    plait_status status = device_wait(device);
    call_resume(device);
    device_release(device);
    return status;
}

plait_status plait_device_sync(plait_device device) {
    RETURN_FOR_DEVICE(device, sync_device(open));
}

static plait_status measure(const Device *device, plait_device_stats *stats) {
    const plait_device_stats full = {
        .bytes_in_use = device->pool.bytes_in_use - tables_idle_bytes(device),
        .peak_bytes_in_use = device->pool.peak_bytes_in_use,
        .bytes_reserved = device->pool.bytes_reserved,
        .allocations = device->pool.allocations,
        .kernel_launches = device->kernel_launches,
        .kernels_built = device->kernels.in_order.count,
        .kernels_from_disk = device->kernels.from_disk_count,
        .replays = device->replays,
        .texture_fills = device->texture_fills,
    };
    return struct_give(stats, &full, sizeof full);
}

plait_status plait_device_measure(plait_device device, plait_device_stats *stats) {
    RETURN_FOR_DEVICE(device, measure(open, stats));
}

static plait_status limit_memory(Device *device, uint64_t bytes) {
    device->pool.limit = bytes;
    return bytes && device->pool.bytes_reserved > bytes ? pool_trim(device) : PLAIT_OK;
}

plait_status plait_device_limit_memory(plait_device device, uint64_t bytes) {
    RETURN_FOR_DEVICE(device, limit_memory(open, bytes));
}

static plait_status trim(Device *device) {
    device->pool.peak_bytes_in_use = device->pool.bytes_in_use - tables_idle_bytes(device);
    return pool_trim(device);
}

plait_status plait_device_trim(plait_device device) {
    RETURN_FOR_DEVICE(device, trim(open));
}

plait_status plait_device_profile(plait_device device, bool enabled) {
    RETURN_FOR_DEVICE(device, profiler_switch(open, enabled));
}

static plait_status save_profile(const plait_device *devices, size_t count, const char *path) {
    TRY(REQUIRE(devices));
    TRY(REQUIRE(path));
    Device **open = calloc(count + 1, sizeof(Device *));
    plait_status status = open ? PLAIT_OK : FAIL_HOST_MEMORY();
    for (size_t i = 0; i < count && status == PLAIT_OK; i++) {
        open[i] = call_device(devices[i]);
        status = status_of(open[i]);
    }
    if (status == PLAIT_OK) status = timeline_save(open, count, path);
    free(open);
    return status;
}

plait_status plait_profile_save(const plait_device *devices, size_t count, const char *path) {
    RETURN_STATUS(save_profile(devices, count, path));
}

static plait_status describe_kernel(Device *device, size_t index, plait_kernel_info *info) {
    if (index >= device->kernels.in_order.count) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "no kernel %zu: %s has built %zu", index,
                    device->selector, device->kernels.in_order.count);
    }
    TRY(profiler_collect(device));
    const Kernel *kernel = device->kernels.in_order.items[index];
    const plait_kernel_info full = {
        .name = kernel->name,
        .source = kernel->source.data,
        .code = kernel->code.data,
        .code_bytes = kernel->code.size,
        .launches = kernel->launches,
        .timed_launches = kernel->timed_launches,
        .timed_seconds = kernel->timed_seconds,
    };
    return struct_give(info, &full, sizeof full);
}

plait_status plait_device_kernel(plait_device device, size_t index, plait_kernel_info *info) {
    RETURN_FOR_DEVICE(device, describe_kernel(open, index, info));
}
