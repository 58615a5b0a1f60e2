/* Finds wgpu-native's adapters and what each can be trusted with. */
#include "backend/vendor.h"
#include "backend/webgpu/device.h"
#include "core/error.h"
#include "core/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These are kept for the life of the process. */
static WgpuInstance *instance;
static WebgpuAdapter adapters[MAX_BACKEND_DEVICES];

const WebgpuAdapter *webgpu_adapter(size_t ordinal) {
    return &adapters[ordinal];
}

static bool enable(WebgpuAdapter *adapter, uint32_t feature) {
    bool is_there = adapter->adopted ? wgpu.DeviceHasFeature(adapter->adopted, feature)
                                     : wgpu.AdapterHasFeature(adapter->handle, feature);
    if (!is_there) return false;
    adapter->features[adapter->feature_count++] = feature;
    return true;
}

/* wgpu-native neither tells nor fixes the size of a subgroup, so it is known only for drivers that
 * have just one. lavapipe's is its vector width, as in "llvmpipe (LLVM 15.0.6, 256 bits)". */
static uint32_t known_subgroup_size(const WgpuAdapterInfo *info, const char *name) {
    if (info->api != WGPU_API_VULKAN) return 1;
    if (info->vendor_id == VENDOR_NVIDIA) return 32;
    if (info->vendor_id != VENDOR_MESA || !strstr(name, "llvmpipe")) return 1;
    if (strstr(name, " 128 bits")) return 4;
    return strstr(name, " 256 bits") ? 8 : 1;
}

/* The device is opened with these limits, where all ones would ask for the default instead. */
static void cap_limits(WgpuLimits *limits, uint64_t memory_bytes) {
    /* Drivers may count a binding's bytes in a signed word. */
    const uint64_t binding_bytes = UINT64_C(1) << 31;
    if (limits->buffer_bytes > memory_bytes) limits->buffer_bytes = memory_bytes;
    if (limits->storage_binding_bytes > binding_bytes)
        limits->storage_binding_bytes = binding_bytes;
    limits->storage_buffers = (uint32_t)min_i64(limits->storage_buffers, MAX_BINDINGS);
    limits->groups_per_axis = (uint32_t)min_i64(limits->groups_per_axis, INT32_MAX);
}

static Target describe_target(WebgpuAdapter *adapter, uint32_t subgroup_size) {
    const WgpuLimits *limits = &adapter->limits;
    int64_t bytes = min_i64((int64_t)limits->storage_binding_bytes, (int64_t)limits->buffer_bytes);
    uint32_t groups = limits->groups_per_axis;
    Target target = {
        .features = PLAIT_FEATURE_TEXTURES,
        .max_buffer_bytes = (uint64_t)bytes / SPAN_ALIGNMENT * SPAN_ALIGNMENT,
        .max_group_size = (uint32_t)min_i64(limits->group_threads, limits->group_size[0]),
        .max_shared_bytes = limits->shared_bytes,
        .max_groups = {groups, groups, groups},
        .max_bindings = limits->storage_buffers,
        .subgroup_size = 1,
        .max_flat_texture_side = limits->texture_sides[1],
        .max_solid_texture_side = limits->texture_sides[2],
        .is_software = adapter->kind == PLAIT_DEVICE_SOFTWARE_GPU,
    };
    if (enable(adapter, WGPU_FEATURE_F32_FILTERING)) target.features |= PLAIT_FEATURE_F32_TEXTURES;
    if (enable(adapter, WGPU_FEATURE_I64)) {
        target.features |= PLAIT_FEATURE_I64;
        /* The bits of an f64 can be reached only through a u64. */
        if (enable(adapter, WGPU_FEATURE_F64)) target.features |= PLAIT_FEATURE_F64;
    }
    if (subgroup_size > 1 && enable(adapter, WGPU_FEATURE_SUBGROUPS)) {
        target.features |= PLAIT_FEATURE_SUBGROUPS;
        target.subgroup_size = subgroup_size;
    }
    return target;
}

static plait_device_kind kind_of(uint32_t type) {
    if (type == WGPU_ADAPTER_DISCRETE) return PLAIT_DEVICE_DISCRETE_GPU;
    return type == WGPU_ADAPTER_CPU ? PLAIT_DEVICE_SOFTWARE_GPU : PLAIT_DEVICE_INTEGRATED_GPU;
}

static bool reaches_floor(const WgpuLimits *limits) {
    return limits->group_threads >= PORTABLE_FLOOR.max_group_size &&
           limits->group_size[0] >= PORTABLE_FLOOR.max_group_size &&
           limits->shared_bytes >= PORTABLE_FLOOR.max_shared_bytes &&
           limits->storage_binding_bytes >= PORTABLE_FLOOR.max_buffer_bytes &&
           limits->buffer_bytes >= PORTABLE_FLOOR.max_buffer_bytes &&
           limits->storage_buffers >= PORTABLE_FLOOR.max_bindings &&
           limits->groups_per_axis >= PORTABLE_FLOOR.max_groups[0] &&
           limits->storage_alignment <= SPAN_ALIGNMENT &&
           limits->uniform_alignment <= SPAN_ALIGNMENT;
}

bool webgpu_examine(WebgpuAdapter *adapter, DeviceFacts *facts) {
    WgpuAdapterInfo info = {0};
    uint32_t status = adapter->adopted ? wgpu.DeviceGetLimits(adapter->adopted, &adapter->limits)
                                       : wgpu.AdapterGetLimits(adapter->handle, &adapter->limits);
    if (status != WGPU_SUCCESS || !reaches_floor(&adapter->limits) ||
        wgpu.AdapterGetInfo(adapter->handle, &info) != WGPU_SUCCESS) {
        return false;
    }
    snprintf(facts->name, sizeof facts->name, "%.*s", WGPU_TEXT_ARGUMENTS(info.device));
    /* What wgpu-native calls the vendor is the name of the driver. */
    snprintf(facts->vendor, sizeof facts->vendor, "%s", vendor_name(info.vendor_id));
    snprintf(facts->identity, sizeof facts->identity,
             "webgpu %08" PRIx32 " api %" PRIu32 " %" PRIx32 ":%" PRIx32 " %.*s", wgpu.version,
             info.api, info.vendor_id, info.device_id, WGPU_TEXT_ARGUMENTS(info.description));
    facts->kind = adapter->kind = kind_of(info.type);
    /* WebGPU does not tell how much memory a device has, so the host's stands in. */
    facts->memory_bytes = system_memory_bytes();
    facts->needs_whole_buffers = true;
    cap_limits(&adapter->limits, facts->memory_bytes);
    adapter->has_timestamps = enable(adapter, WGPU_FEATURE_TIMESTAMPS);
    facts->target = describe_target(adapter, known_subgroup_size(&info, facts->name));
    facts->target.has_fused_fma = info.api == WGPU_API_VULKAN && info.vendor_id == VENDOR_NVIDIA;
    facts->target.has_forward_progress =
        info.vendor_id == VENDOR_NVIDIA && facts->target.subgroup_size > 1;
    wgpu.AdapterInfoFreeMembers(info);
    return true;
}

static void list_adapters(Census *census) {
    size_t count = wgpu.InstanceEnumerateAdapters(instance, NULL, NULL);
    /* The second call takes no limit, and a device may have been plugged in since the first. */
    WgpuAdapter **handles = calloc(count + MAX_BACKEND_DEVICES, sizeof(WgpuAdapter *));
    count = handles && count ? wgpu.InstanceEnumerateAdapters(instance, NULL, handles) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t next = census->count;
        WebgpuAdapter adapter = {.instance = instance, .handle = handles[i]};
        if (next < MAX_BACKEND_DEVICES && webgpu_examine(&adapter, &census->devices[next])) {
            adapters[census->count++] = adapter;
        } else {
            wgpu.AdapterRelease(handles[i]);
        }
    }
    free(handles);
}

void webgpu_survey(Census *census) {
    if (!webgpu_api_load(census)) return;
    /* Any flag turns off the default ones, which build shaders to check indirect dispatches. */
    WgpuInstanceExtras extras = {.chain.type = WGPU_CHAIN_INSTANCE_EXTRAS,
                                 .apis = WGPU_INSTANCE_VULKAN_METAL_DX12,
                                 .flags = WGPU_INSTANCE_DISCARD_LABELS};
    instance = wgpu.CreateInstance(&(WgpuInstanceDescriptor){.next = &extras.chain});
    if (instance) list_adapters(census);
    if (census->count) return;
    snprintf(census->reason, sizeof census->reason,
             "wgpu-native found no Vulkan, Metal or Direct3D 12 device");
    snprintf(census->remedy, sizeof census->remedy,
             "install the GPU's driver; without a GPU, Mesa's lavapipe (mesa-vulkan-drivers)");
}
