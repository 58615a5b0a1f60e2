/* Devices, as plain handles and tuples. */
#include "binding.h"

typedef unsigned long long Wide; /* Py_BuildValue()'s "K". */

static PyObject *handle_or_raise(plait_device device) {
    plait_status status;
    WITHOUT_GIL(status = plait_device_status(device));
    return status == PLAIT_OK ? PyLong_FromUnsignedLongLong(device.id) : raise_status(status);
}

static PyObject *info_or_raise(plait_status status, const plait_device_info *info) {
    if (status != PLAIT_OK) return raise_status(status);
    return Py_BuildValue("sssiKKK", info->selector, info->name, info->vendor, (int)info->kind,
                         (Wide)info->features, (Wide)info->memory_bytes,
                         (Wide)info->max_tensor_bytes);
}

static PyObject *backend_at(size_t index) {
    plait_backend_info info = {.size = sizeof info};
    plait_status status;
    WITHOUT_GIL(status = plait_backend_at(index, &info));
    if (status != PLAIT_OK) return raise_status(status);
    return Py_BuildValue("sKss", info.name, (Wide)info.device_count, info.reason, info.remedy);
}

static PyObject *device_at(size_t index) {
    plait_device_info info = {.size = sizeof info};
    plait_status status;
    WITHOUT_GIL(status = plait_device_at(index, &info));
    return info_or_raise(status, &info);
}

static PyObject *list_of(size_t (*count_items)(void), PyObject *(*item_at)(size_t)) {
    size_t count;
    WITHOUT_GIL(count = count_items());
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = item_at(i);
        if (item)
            PyList_SetItem(list, (Py_ssize_t)i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}

MODULE_FUNCTION(backends, "") {
    return list_of(plait_backend_count, backend_at);
}

MODULE_FUNCTION(devices, "") {
    return list_of(plait_device_count, device_at);
}

MODULE_FUNCTION(feature_name, "h") {
    return Py_BuildValue("z", plait_feature_name(v[0].handle));
}

MODULE_FUNCTION(device_open, "zbbbbb") {
    plait_device_options options = {.size = sizeof options,
                                    .no_vendor_libraries = v[1].integer,
                                    .no_fusion = v[2].integer,
                                    .portable_floor = v[3].integer,
                                    .deterministic = v[4].integer,
                                    .allow_tf32 = v[5].integer};
    plait_device device;
    WITHOUT_GIL(device = plait_device_open_with(v[0].text, &options));
    return handle_or_raise(device);
}

MODULE_FUNCTION(device_find, "zzhhh") {
    plait_device_filter filter = {sizeof filter,         v[0].text,   v[1].text,
                                  (uint32_t)v[2].handle, v[3].handle, v[4].handle};
    plait_device device;
    WITHOUT_GIL(device = plait_device_find(&filter, NULL));
    return handle_or_raise(device);
}

static void *pointer_of(const Value *value) {
    return (void *)(uintptr_t)value->handle;
}

MODULE_FUNCTION(device_from_native, "zhhhhh") {
    plait_native_queue queue = {sizeof queue,      pointer_of(v + 1), pointer_of(v + 2),
                                pointer_of(v + 3), pointer_of(v + 4), (uint32_t)v[5].handle};
    plait_device device;
    WITHOUT_GIL(device = plait_device_from_native(v[0].text, &queue, NULL));
    return handle_or_raise(device);
}

MODULE_FUNCTION(device_to_native, "d") {
    plait_native_queue queue = {.size = sizeof queue};
    plait_status status;
    WITHOUT_GIL(status = plait_device_to_native(v[0].device, &queue));
    if (status != PLAIT_OK) return raise_status(status);
    return Py_BuildValue("NNNNI", PyLong_FromVoidPtr(queue.instance),
                         PyLong_FromVoidPtr(queue.adapter), PyLong_FromVoidPtr(queue.context),
                         PyLong_FromVoidPtr(queue.queue), (unsigned)queue.queue_family);
}

MODULE_FUNCTION(device_equal, "hh") {
    bool is_equal;
    WITHOUT_GIL(is_equal = plait_device_equal(v[0].device, v[1].device));
    return PyBool_FromLong(is_equal);
}

MODULE_FUNCTION(device_describe, "h") {
    plait_device_info info = {.size = sizeof info};
    plait_status status;
    WITHOUT_GIL(status = plait_device_describe(v[0].device, &info));
    return info_or_raise(status, &info);
}

MODULE_FUNCTION(device_measure, "d") {
    plait_device_stats stats = {.size = sizeof stats};
    plait_status status;
    loans_collect();
    WITHOUT_GIL(status = plait_device_measure(v[0].device, &stats));
    if (status != PLAIT_OK) return raise_status(status);
    return Py_BuildValue("KKKKKKKKKK", (Wide)stats.bytes_in_use, (Wide)stats.peak_bytes_in_use,
                         (Wide)stats.bytes_reserved, (Wide)stats.allocations,
                         (Wide)stats.kernel_launches, (Wide)stats.kernels_built,
                         (Wide)stats.kernels_from_disk, (Wide)stats.replays,
                         (Wide)stats.texture_fills, (Wide)stats.bytes_received);
}

MODULE_FUNCTION(device_kernel, "dh") {
    plait_kernel_info info = {.size = sizeof info};
    plait_status status;
    WITHOUT_GIL(status = plait_device_kernel(v[0].device, v[1].handle, &info));
    if (status != PLAIT_OK) return raise_status(status);
    return Py_BuildValue("ssKKd", info.name, info.source ? info.source : "", (Wide)info.launches,
                         (Wide)info.timed_launches, info.timed_seconds);
}

MODULE_FUNCTION(device_group, "L") {
    plait_device group;
    WITHOUT_GIL(group = plait_device_group(v[0].list.items, v[0].list.count));
    return handle_or_raise(group);
}

MODULE_FUNCTION(group_size, "d") {
    size_t count;
    WITHOUT_GIL(count = plait_group_size(v[0].device));
    return PyLong_FromSize_t(count);
}

MODULE_FUNCTION(group_member, "dh") {
    plait_device member;
    WITHOUT_GIL(member = plait_group_member(v[0].device, v[1].handle));
    return handle_or_raise(member);
}

/* Gives doubles as bytes, with room for the largest group. */
MODULE_FUNCTION(group_bandwidths, "d") {
    double speeds[PLAIT_MAX_MEMBERS] = {0};
    plait_status status;
    WITHOUT_GIL(status = plait_group_bandwidths(v[0].device, speeds));
    if (status != PLAIT_OK) return raise_status(status);
    return PyBytes_FromStringAndSize((const char *)speeds, sizeof speeds);
}

/* Gives the axis, and the bounds as bytes. */
MODULE_FUNCTION(placement_of, "t") {
    plait_placement placement = {.size = sizeof placement};
    plait_status status;
    WITHOUT_GIL(status = plait_placement_of(v[0].tensor, &placement));
    if (status != PLAIT_OK) return raise_status(status);
    return Py_BuildValue("Ly#", (long long)placement.axis, (const char *)placement.bounds,
                         (Py_ssize_t)((size_t)(placement.count + 1) * sizeof placement.bounds[0]));
}

STATUS_FUNCTION(device_close, "h", v[0].device)
STATUS_FUNCTION(device_sync, "d", v[0].device)
STATUS_FUNCTION(device_trim, "d", v[0].device)
STATUS_FUNCTION(device_limit_memory, "dh", v[0].device, v[1].handle)
STATUS_FUNCTION(device_profile, "db", v[0].device, v[1].integer)
STATUS_FUNCTION(save_profile, "Lz", v[1].text, v[0].list.items, v[0].list.count)

PyMethodDef DEVICE_METHODS[] = {METHOD(backends),
                                METHOD(devices),
                                METHOD(feature_name),
                                METHOD(device_open),
                                METHOD(device_find),
                                METHOD(device_from_native),
                                METHOD(device_to_native),
                                METHOD(device_equal),
                                METHOD(device_describe),
                                METHOD(device_measure),
                                METHOD(device_kernel),
                                METHOD(device_close),
                                METHOD(device_sync),
                                METHOD(device_trim),
                                METHOD(device_limit_memory),
                                METHOD(device_profile),
                                METHOD(save_profile),
                                METHOD(device_group),
                                METHOD(group_size),
                                METHOD(group_member),
                                METHOD(group_bandwidths),
                                METHOD(placement_of),
                                {0}};
