/* Vulkan's physical devices: what each promises, and opening one with the features of a Target. */
#ifndef PLAIT_BACKEND_VULKAN_ADAPTER_H
#define PLAIT_BACKEND_VULKAN_ADAPTER_H

#include "backend/vulkan/api.h"
#include "codegen/spirv.h"

typedef struct {
    VkInstance instance;
    VkPhysicalDevice handle;
    plait_device_kind kind;
    bool is_adopted;     /* Its VkDevice is the user's, with unknown features and extensions. */
    uint32_t extensions; /* A bit for each optional extension that it offers. */
    uint32_t queue_family;
    uint32_t timestamp_bits;
    VkPhysicalDeviceLimits limits;
    VkPhysicalDeviceMemoryProperties memory;
    uint64_t heap_bytes; /* Of the largest heap that holds tensors. */
    uint64_t max_allocation_bytes;
    bool has_many_subgroup_sizes;
    VkSubgroupFeatureFlags subgroup_operations;
    FloatControls float_controls;
} Adapter;

void vulkan_survey(Census *census);

/* Completes an adapter that has its instance and handle. False if it cannot run kernels. */
bool vulkan_examine(Adapter *adapter, DeviceFacts *facts);

/* `ordinal` is a position in the census. */
const Adapter *vulkan_adapter(size_t ordinal);

/* Describes the user's device and queue family, without any optional feature. */
plait_status vulkan_adapter_adopt(const plait_native_queue *queue, Adapter *adapter,
                                  DeviceFacts *facts);

/* In memory.c. For an adapter that has its kind and memory properties. */
uint64_t vulkan_tensor_heap_bytes(const Adapter *adapter);

/* In texture.c. Adds the features and limits of textures, which need nothing to be enabled. */
void vulkan_find_textures(const Adapter *adapter, Target *target);

/* With one queue, of the adapter's family. */
plait_status vulkan_create_device(const Adapter *adapter, const Target *target, VkDevice *device);

#endif
