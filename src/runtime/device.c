#include "runtime/device.h"

#include "core/dtype.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

static Device *open_devices;

/* A GPU driver's threads and mappings do not survive a fork. */
static bool is_usable_here(const Device *device) {
    return device_is_native(device) || device->fork_count == system_fork_count();
}

static Device *find_open(const DeviceChoice *choice, const plait_device_options *options) {
    for (Device *device = open_devices; device; device = device->next_open) {
        if (device->choice.facts == choice->facts &&
            device->options.no_vendor_libraries == options->no_vendor_libraries &&
            device->options.no_fusion == options->no_fusion &&
            device->options.deterministic == options->deterministic &&
            device->options.allow_tf32 == options->allow_tf32 &&
            device->options.portable_floor == options->portable_floor) {
            return device;
        }
    }
    return NULL;
}

static Target target_for(const DeviceFacts *facts, const plait_device_options *options) {
    if (options->portable_floor) return PORTABLE_FLOOR;
    Target target = facts->target;
    target.is_software = facts->kind == PLAIT_DEVICE_SOFTWARE_GPU;
    return target;
}

Device *device_enlist(Device *fresh) {
    fresh->references = 1;
    fresh->fork_count = system_fork_count();
    fresh->barrier_count = 1;
    mutex_init(&fresh->driver_lock);
    fresh->next_open = open_devices;
    open_devices = fresh;
    return fresh;
}

Device *device_first_open(void) {
    return open_devices;
}

/* Completes a device whose driver opened with `status`, or frees it. */
static plait_status finish_opening(Device *fresh, plait_status status,
                                   const plait_device_options *options, Device **device) {
    if (status != PLAIT_OK) {
        free(fresh);
        return status;
    }
    plait_device_info info;
    catalog_describe(&fresh->choice, &fresh->target, &info);
    memcpy(fresh->selector, info.selector, sizeof fresh->selector);
    fresh->options = *options;
    fresh->backend = fresh->choice.backend;
    *device = device_enlist(fresh);
    return PLAIT_OK;
}

plait_status device_open(DeviceChoice choice, const plait_device_options *options,
                         Device **device) {
    Device *known = find_open(&choice, options);
    if (known) {
        TRY(device_enter(known));
        *device = device_retain(known);
        return device_leave(known, PLAIT_OK);
    }
    TRY(catalog_check_process(choice.backend));
    Device *fresh = calloc(1, sizeof *fresh);
    if (!fresh) return FAIL_HOST_MEMORY();
    fresh->choice = choice;
    fresh->target = target_for(choice.facts, options);
    return finish_opening(fresh,
                          choice.backend->open(choice.ordinal, &fresh->target, &fresh->driver),
                          options, device);
}

plait_status device_adopt(const Backend *backend, const plait_native_queue *queue,
                          const plait_device_options *options, Device **device) {
    if (!backend->interop || !backend->interop->adopt_queue) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the %s back end has no queue to take over",
                    backend->name);
    }
    TRY(catalog_check_process(backend));
    Device *fresh = calloc(1, sizeof *fresh);
    if (!fresh) return FAIL_HOST_MEMORY();
    fresh->choice = (DeviceChoice){backend, ADOPTED_ORDINAL, &fresh->own_facts};
    plait_status status = backend->interop->adopt_queue(queue, options->portable_floor,
                                                        &fresh->own_facts, &fresh->driver);
    fresh->target = target_for(&fresh->own_facts, options);
    return finish_opening(fresh, status, options, device);
}

Device *device_retain(Device *device) {
    if (device) device->references++;
    return device;
}

static void close_driver(Device *device) {
    /* A lost device fails to wait, and must still be taken apart. */
    (void)device_wait(device);
    faults_free(device);
    free(device->profiler.events.items);
    for (PlanShelf *shelf = device->plans; shelf < device->plans + COUNT_OF(device->plans);
         shelf++) {
        if (shelf->plan) shelf->destroy(shelf->plan);
    }
    kernel_cache_free(device);
    (void)pool_trim(device);
    if (is_usable_here(device)) device->backend->close(device->driver);
}

void device_release(Device *device) {
    if (!device || --device->references > 0) return;
    Device **link = &open_devices;
    while (*link != device) link = &(*link)->next_open;
    *link = device->next_open;

    for (size_t i = 0; i < device->member_count; i++) device_release(device->members[i]);
    if (!device_is_group(device)) close_driver(device);
    mutex_destroy(&device->driver_lock);
    free(device);
}

plait_status device_enter(Device *device) {
    if (device_is_group(device)) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "%s has no driver of its own: use one of its members",
                    device->selector);
    }
    if (!is_usable_here(device)) {
        return FAIL(PLAIT_ERROR_DEVICE, "%s was opened before a fork, and the child cannot use it",
                    device->selector);
    }
    mutex_lock(&device->driver_lock);
    return PLAIT_OK;
}

plait_status device_leave(Device *device, plait_status status) {
    mutex_unlock(&device->driver_lock);
    return status;
}

plait_status device_upload(Device *device, const Buffer *buffer, const void *data, size_t size) {
    return DRIVER_CALL(device, upload, buffer->span, 0, data, size);
}

plait_status device_download(Device *device, const Buffer *buffer, uint64_t offset, void *data,
                             size_t size) {
    return DRIVER_CALL(device, download, buffer->span, offset, data, size);
}

plait_status device_flush(Device *device) {
    TRY(device_enter(device));
    return device_leave(device, device->backend->flush(device->driver));
}

plait_status device_wait(Device *device) {
    TRY(device_enter(device));
    return device_leave(device, device->backend->wait(device->driver));
}

plait_status device_finish_software(Device *device, plait_status so_far) {
    if (device->choice.facts->kind != PLAIT_DEVICE_SOFTWARE_GPU) return so_far;
    const ErrorId error = so_far == PLAIT_OK ? 0 : error_latest();
    const plait_status status = device_wait(device);
    return error ? error_restore(error) : status;
}

static bool device_allows_vendor(const Device *device) {
    return !device->options.no_vendor_libraries && !device->options.portable_floor;
}

bool device_takes_routine(Device *device, const Routine *routine) {
    if (!device->backend->takes_routine || device_enter(device) != PLAIT_OK) return false;
    bool is_taken =
        device->backend->takes_routine(device->driver, routine, device_allows_vendor(device));
    device_leave(device, PLAIT_OK);
    return is_taken;
}

bool device_takes_matmul(Device *device, const Matmul *matmul) {
    if (!device->backend->takes_matmul || device_enter(device) != PLAIT_OK) return false;
    bool is_taken =
        device->backend->takes_matmul(device->driver, matmul, device_allows_vendor(device));
    device_leave(device, PLAIT_OK);
    return is_taken;
}

plait_status device_check_interop(const Device *device) {
    if (device->backend->interop) return PLAIT_OK;
    if (device_is_group(device))
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "a group has no objects to share: use its members");
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "the %s back end does not share its objects",
                device->backend->name);
}

plait_status device_check_dtype(const Device *device, plait_dtype dtype) {
    return dtype_part(dtype) == PLAIT_F64 ? device_check_feature(device, PLAIT_FEATURE_F64)
                                          : PLAIT_OK;
}

plait_status device_check_feature(const Device *device, plait_feature feature) {
    if (target_has(&device->target, feature)) return PLAIT_OK;
    for (size_t i = 0; i < device->member_count; i++)
        TRY(device_check_feature(device->members[i], feature));
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "%s (%s%s) lacks the %s feature", device->selector,
                device->choice.facts->name,
                device->options.portable_floor ? ", held to the portable floor" : "",
                plait_feature_name(feature));
}
