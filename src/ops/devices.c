/* The public functions of <plait/device.h>. */
#include "ops/ops.h"

#include "ops/split/courier.h"
#include "runtime/group.h"
#include "runtime/selector.h"
#include "runtime/timeline.h"
#include "schedule/exchange.h"

#include <stdlib.h>
#include <string.h>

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

/* If it is `open`, its options may limit it, and it may be a group. */
static plait_status describe(const DeviceChoice *choice, const Device *open,
                             plait_device_info *info) {
    plait_device_info full;
    catalog_describe(choice, open ? &open->target : &choice->facts->target, &full);
    if (open) memcpy(full.selector, open->selector, sizeof full.selector);
    return struct_give(info, &full, sizeof full);
}

static plait_status device_at(size_t index, plait_device_info *info) {
    DeviceChoice choice;
    TRY(catalog_device_at(index, &choice));
    return describe(&choice, NULL, info);
}

plait_status plait_device_at(size_t index, plait_device_info *info) {
    RETURN_STATUS(device_at(index, info));
}

static plait_status find(const plait_device_filter *given_filter,
                         const plait_device_options *given_options, Device **device) {
    plait_device_filter filter;
    plait_device_options options;
    DeviceChoice choice;
    TRY(struct_take(&filter, sizeof filter, given_filter));
    TRY(struct_take(&options, sizeof options, given_options));
    TRY(catalog_find(&filter, &choice));
    return device_open(choice, &options, device);
}

plait_device plait_device_find(const plait_device_filter *filter,
                               const plait_device_options *options) {
    call_begin(__func__);
    Device *device = NULL;
    return call_return_device(find(filter, options, &device) == PLAIT_OK ? device : NULL);
}

static Device *open_device(const char *selector, const plait_device_options *given) {
    plait_device_options options;
    Device *device = NULL;
    if (struct_take(&options, sizeof options, given) != PLAIT_OK) return NULL;
    return selector_open(selector, &options, &device) == PLAIT_OK ? device : NULL;
}

plait_device plait_device_open(const char *selector) {
    call_begin(__func__);
    return call_return_device(open_device(selector, NULL));
}

plait_device plait_device_open_with(const char *selector, const plait_device_options *options) {
    call_begin(__func__);
    return call_return_device(open_device(selector, options));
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
    return call_return_device(adopt(backend, queue, options, &device) == PLAIT_OK ? device : NULL);
}

plait_device plait_device_of(plait_tensor x) {
    call_begin(__func__);
    const Node *node = call_tensor(x);
    if (!node || node_device(node))
        return call_return_device(node ? device_retain(node_device(node)) : NULL);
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
    RETURN_FOR_DEVICE(device, describe(&open->choice, open, info));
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

/* Does `action` on the device, or on each member of a group, and stops at no failure. */
static plait_status on_workers(Device *device, plait_status (*action)(Device *)) {
    Device *workers[PLAIT_MAX_MEMBERS];
    const size_t count = group_workers(device_retain(device), workers);
    ErrorId error = 0;
    for (size_t i = 0; i < count; i++) {
        if (action(workers[i]) != PLAIT_OK && !error) error = error_latest();
    }
    device_release(device);
    return error ? error_restore(error) : PLAIT_OK;
}

static plait_status sync_device(Device *device) {
    for (size_t mark = exchange_requested_count(); exchange_served_count() < mark;)
        exchange_advance(&LETTING_OTHERS_IN);
    call_pause(device);
    plait_status status = device_wait(device);
    call_resume(device);
    return status;
}

plait_status plait_device_sync(plait_device device) {
    RETURN_FOR_DEVICE(device, on_workers(open, sync_device));
}

static plait_status measure(Device *device, plait_device_stats *stats) {
    Device *workers[PLAIT_MAX_MEMBERS];
    plait_device_stats full = {0};
    for (size_t i = group_workers(device, workers); i-- > 0;) {
        const Device *worker = workers[i];
        full.bytes_in_use += worker->pool.bytes_in_use - tables_idle_bytes(worker);
        full.peak_bytes_in_use += worker->pool.peak_bytes_in_use;
        full.bytes_reserved += worker->pool.bytes_reserved;
        full.allocations += worker->pool.allocations;
        full.kernel_launches += worker->kernel_launches;
        full.kernels_built += worker->kernels.in_order.count;
        full.kernels_from_disk += worker->kernels.from_disk_count;
        full.replays += worker->replays;
        full.texture_fills += worker->texture_fills;
        full.bytes_received += worker->bytes_received;
    }
    return struct_give(stats, &full, sizeof full);
}

plait_status plait_device_measure(plait_device device, plait_device_stats *stats) {
    RETURN_FOR_DEVICE(device, measure(open, stats));
}

static plait_status trim_to_limit(Device *device) {
    const uint64_t limit = device->pool.limit;
    return limit && device->pool.bytes_reserved > limit ? pool_trim(device) : PLAIT_OK;
}

static plait_status limit_memory(Device *device, uint64_t bytes) {
    Device *workers[PLAIT_MAX_MEMBERS];
    for (size_t i = group_workers(device, workers); i-- > 0;) workers[i]->pool.limit = bytes;
    return on_workers(device, trim_to_limit);
}

plait_status plait_device_limit_memory(plait_device device, uint64_t bytes) {
    RETURN_FOR_DEVICE(device, limit_memory(open, bytes));
}

static plait_status trim(Device *device) {
    device->pool.peak_bytes_in_use = device->pool.bytes_in_use - tables_idle_bytes(device);
    return pool_trim(device);
}

plait_status plait_device_trim(plait_device device) {
    RETURN_FOR_DEVICE(device, on_workers(open, trim));
}

static plait_status start_profiling(Device *device) {
    return profiler_switch(device, true);
}

static plait_status stop_profiling(Device *device) {
    return profiler_switch(device, false);
}

plait_status plait_device_profile(plait_device device, bool enabled) {
    RETURN_FOR_DEVICE(device, on_workers(open, enabled ? start_profiling : stop_profiling));
}

static plait_status save_profile(const plait_device *devices, size_t count, const char *path) {
    TRY(REQUIRE(devices));
    TRY(REQUIRE(path));
    Device **open = calloc(count + 1, PLAIT_MAX_MEMBERS * sizeof(Device *));
    plait_status status = open ? PLAIT_OK : FAIL_HOST_MEMORY();
    size_t track_count = 0;
    for (size_t i = 0; i < count && status == PLAIT_OK; i++) {
        Device *device = call_device(devices[i]);
        status = status_of(device);
        if (device) track_count += group_workers(device, open + track_count);
    }
    while (exchange_advance(NULL)) continue;
    if (status == PLAIT_OK) status = timeline_save(open, track_count, path);
    free(open);
    return status;
}

plait_status plait_save_profile(const char *path, const plait_device *devices, size_t count) {
    RETURN_STATUS(save_profile(devices, count, path));
}

static plait_status describe_kernel(Device *device, size_t index, plait_kernel_info *info) {
    Device *workers[PLAIT_MAX_MEMBERS];
    const size_t count = group_workers(device, workers);
    for (size_t i = 0; i < count; index -= workers[i++]->kernels.in_order.count) {
        device = workers[i];
        if (i + 1 == count || index < device->kernels.in_order.count) break;
    }
    if (index >= device->kernels.in_order.count) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "no kernel %zu: %s has built %zu", index,
                    device->selector, device->kernels.in_order.count);
    }
    TRY(profiler_collect(device));
    Kernel *kernel = device->kernels.in_order.items[index];
    /* Kept for good, since the caller may hold its pointers as long as the device. */
    if (!kernel->is_described) kernel_retain(device, kernel)->is_described = true;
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
