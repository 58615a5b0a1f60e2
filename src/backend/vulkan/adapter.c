#include "backend/vulkan/adapter.h"

#include "backend/vendor.h"
#include "backend/vulkan/matrices.h"
#include "core/error.h"
#include "core/hash.h"
#include "core/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_QUEUE_FAMILIES = 16 };

typedef enum {
    EXTENSION_ADDRESSES,
    EXTENSION_8_BIT_STORAGE,
    EXTENSION_F16,
    EXTENSION_FLOAT_CONTROLS,
    EXTENSION_FLOAT_ATOMICS,
    EXTENSION_I64_ATOMICS,
    EXTENSION_SUBGROUP_SIZES,
    EXTENSION_MAINTENANCE_4,
    EXTENSION_PORTABILITY,
    EXTENSION_MEMORY_MODEL,
    EXTENSION_MATRICES,
    EXTENSION_BF16,
    EXTENSION_COUNT
} Extension;

/* None depends on anything beyond Vulkan 1.1. */
static const char *const EXTENSION_NAMES[EXTENSION_COUNT] = {
    [EXTENSION_ADDRESSES] = VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME,
    [EXTENSION_8_BIT_STORAGE] = VK_KHR_8BIT_STORAGE_EXTENSION_NAME,
    [EXTENSION_F16] = VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
    [EXTENSION_FLOAT_CONTROLS] = VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME,
    [EXTENSION_FLOAT_ATOMICS] = VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME,
    [EXTENSION_I64_ATOMICS] = VK_KHR_SHADER_ATOMIC_INT64_EXTENSION_NAME,
    [EXTENSION_SUBGROUP_SIZES] = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME,
    [EXTENSION_MAINTENANCE_4] = VK_KHR_MAINTENANCE_4_EXTENSION_NAME,
    [EXTENSION_PORTABILITY] = "VK_KHR_portability_subset",
    [EXTENSION_MEMORY_MODEL] = VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
    [EXTENSION_MATRICES] = "VK_KHR_cooperative_matrix",
    [EXTENSION_BF16] = "VK_KHR_shader_bfloat16",
};

/* In both, the structs of absent extensions stay zero. */
typedef struct {
    VkPhysicalDeviceFeatures2 core;
    VkPhysicalDevice16BitStorageFeatures storage_16;
    VkPhysicalDevice8BitStorageFeatures storage_8;
    VkPhysicalDeviceBufferDeviceAddressFeatures addresses;
    VkPhysicalDeviceShaderFloat16Int8Features f16;
    VkPhysicalDeviceShaderAtomicFloatFeaturesEXT float_atomics;
    VkPhysicalDeviceShaderAtomicInt64Features i64_atomics;
    VkPhysicalDeviceSubgroupSizeControlFeatures subgroup_sizes;
    VkPhysicalDeviceVulkanMemoryModelFeatures memory_model;
    MatrixFeatures matrices;
    Bf16Features bf16;
} Features;

typedef struct {
    VkPhysicalDeviceProperties2 core;
    VkPhysicalDeviceSubgroupProperties subgroups;
    VkPhysicalDeviceMaintenance3Properties allocations;
    VkPhysicalDeviceMaintenance4Properties buffers;
    VkPhysicalDeviceFloatControlsProperties floats;
    VkPhysicalDeviceSubgroupSizeControlProperties subgroup_sizes;
} Properties;

static Adapter adapters[MAX_BACKEND_DEVICES];
static bool has_started;

const Adapter *vulkan_adapter(size_t ordinal) {
    return &adapters[ordinal];
}

static bool offers(const Adapter *adapter, Extension extension) {
    return adapter->extensions >> extension & 1;
}

/* Puts a struct that begins with sType and pNext at the head of a chain. */
#define CHAIN_AS(head, member, type)                                                               \
    ((member).sType = (VkStructureType)(type), (member).pNext = (head).pNext,                      \
     (head).pNext = &(member))
#define CHAIN(head, member, type) CHAIN_AS(head, member, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##type)

static void chain_features(const Adapter *adapter, Features *all) {
    *all = (Features){.core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    CHAIN(all->core, all->storage_16, 16BIT_STORAGE_FEATURES);
    if (offers(adapter, EXTENSION_8_BIT_STORAGE)) {
        CHAIN(all->core, all->storage_8, 8BIT_STORAGE_FEATURES);
    }
    if (offers(adapter, EXTENSION_ADDRESSES)) {
        CHAIN(all->core, all->addresses, BUFFER_DEVICE_ADDRESS_FEATURES);
    }
    if (offers(adapter, EXTENSION_F16)) CHAIN(all->core, all->f16, SHADER_FLOAT16_INT8_FEATURES);
    if (offers(adapter, EXTENSION_FLOAT_ATOMICS)) {
        CHAIN(all->core, all->float_atomics, SHADER_ATOMIC_FLOAT_FEATURES_EXT);
    }
    if (offers(adapter, EXTENSION_I64_ATOMICS)) {
        CHAIN(all->core, all->i64_atomics, SHADER_ATOMIC_INT64_FEATURES);
    }
    if (offers(adapter, EXTENSION_SUBGROUP_SIZES)) {
        CHAIN(all->core, all->subgroup_sizes, SUBGROUP_SIZE_CONTROL_FEATURES);
    }
    if (offers(adapter, EXTENSION_MEMORY_MODEL)) {
        CHAIN(all->core, all->memory_model, VULKAN_MEMORY_MODEL_FEATURES);
    }
    if (offers(adapter, EXTENSION_MATRICES)) {
        CHAIN_AS(all->core, all->matrices, STRUCTURE_MATRIX_FEATURES);
    }
    if (offers(adapter, EXTENSION_BF16)) CHAIN_AS(all->core, all->bf16, STRUCTURE_BF16_FEATURES);
}

static void query_properties(const Adapter *adapter, Properties *all) {
    *all = (Properties){.core.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
    CHAIN(all->core, all->subgroups, SUBGROUP_PROPERTIES);
    CHAIN(all->core, all->allocations, MAINTENANCE_3_PROPERTIES);
    if (offers(adapter, EXTENSION_MAINTENANCE_4)) {
        CHAIN(all->core, all->buffers, MAINTENANCE_4_PROPERTIES);
    }
    if (offers(adapter, EXTENSION_FLOAT_CONTROLS)) {
        CHAIN(all->core, all->floats, FLOAT_CONTROLS_PROPERTIES);
    }
    if (offers(adapter, EXTENSION_SUBGROUP_SIZES)) {
        CHAIN(all->core, all->subgroup_sizes, SUBGROUP_SIZE_CONTROL_PROPERTIES);
    }
    vulkan.GetPhysicalDeviceProperties2(adapter->handle, &all->core);
}

static bool find_extensions(Adapter *adapter) {
    uint32_t count = 0;
    if (vulkan.EnumerateDeviceExtensionProperties(adapter->handle, NULL, &count, NULL) < 0) {
        return false;
    }
    VkExtensionProperties *list = calloc((size_t)count + 1, sizeof *list);
    bool is_listed =
        list && vulkan.EnumerateDeviceExtensionProperties(adapter->handle, NULL, &count, list) >= 0;
    for (int i = 0; is_listed && i < EXTENSION_COUNT; i++) {
        if (vulkan_lists_extension(list, count, EXTENSION_NAMES[i])) adapter->extensions |= 1U << i;
    }
    free(list);
    return is_listed;
}

/* An adopted adapter keeps its family. Otherwise one without graphics is best: on an H200 its
 * barriers take two thirds as long. */
static bool find_queue_family(Adapter *adapter) {
    VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
    uint32_t count = MAX_QUEUE_FAMILIES;
    vulkan.GetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
    bool is_found = false;
    for (uint32_t i = adapter->queue_family; i < count; i++) {
        const VkQueueFlags flags = families[i].queueFlags;
        const bool is_best = !(flags & VK_QUEUE_GRAPHICS_BIT) && families[i].timestampValidBits;
        if (!(flags & VK_QUEUE_COMPUTE_BIT) || (is_found && !is_best)) continue;
        adapter->queue_family = i;
        adapter->timestamp_bits = families[i].timestampValidBits;
        is_found = true;
        if (is_best || adapter->is_adopted) break;
    }
    return is_found;
}

static uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static void measure_memory(Adapter *adapter, const Properties *properties) {
    vulkan.GetPhysicalDeviceMemoryProperties(adapter->handle, &adapter->memory);
    adapter->heap_bytes = vulkan_tensor_heap_bytes(adapter);

    uint64_t most = min_u64(adapter->heap_bytes, properties->allocations.maxMemoryAllocationSize);
    if (properties->buffers.maxBufferSize) most = min_u64(most, properties->buffers.maxBufferSize);
    adapter->max_allocation_bytes = most / SPAN_ALIGNMENT * SPAN_ALIGNMENT;
}

/* Widths that cannot be set apart are asked for together or not at all. */
static uint32_t float_widths(VkShaderFloatControlsIndependence independence, VkBool32 has_16,
                             VkBool32 has_32, VkBool32 has_64) {
    uint32_t widths = (has_16 ? 16U : 0) | (has_32 ? 32U : 0) | (has_64 ? 64U : 0);
    uint32_t tied = 0;
    if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY) tied = 16 | 64;
    if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE) tied = 16 | 32 | 64;
    return (widths & tied) == tied ? widths : widths & ~tied;
}

static FloatControls float_controls(const VkPhysicalDeviceFloatControlsProperties *floats) {
#define WIDTHS(independence, name)                                                                 \
    float_widths(independence, floats->name##16, floats->name##32, floats->name##64)
    return (FloatControls){
        .keeps_specials =
            WIDTHS(VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL, shaderSignedZeroInfNanPreserveFloat),
        .keeps_subnormals = WIDTHS(floats->denormBehaviorIndependence, shaderDenormPreserveFloat),
        .rounds_to_even = WIDTHS(floats->roundingModeIndependence, shaderRoundingModeRTEFloat),
    };
#undef WIDTHS
}

/* Shuffles are of use only if pipelines can be given full subgroups of one known size. */
static bool has_fixed_subgroups(const Adapter *adapter, const Features *features,
                                const Properties *properties) {
    const VkSubgroupFeatureFlags needed =
        VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
    bool can_choose =
        features->subgroup_sizes.subgroupSizeControl &&
        (properties->subgroup_sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT);
    return (properties->subgroups.supportedOperations & needed) == needed &&
           (properties->subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
           properties->subgroups.subgroupSize > 1 &&
           features->subgroup_sizes.computeFullSubgroups &&
           (can_choose || !adapter->has_many_subgroup_sizes);
}

/* Never PLAIT_FEATURE_EXACT_DIVISION: Vulkan allows division an error of 2.5 ulp. */
static uint64_t feature_bits(const Adapter *adapter, const Properties *properties) {
    Features features;
    chain_features(adapter, &features);
    vulkan.GetPhysicalDeviceFeatures2(adapter->handle, &features.core);
    const FloatControls *floats = &adapter->float_controls;
    uint32_t ieee_widths =
        floats->keeps_specials & floats->keeps_subnormals & floats->rounds_to_even;
    uint64_t bits = 0;
    if (features.core.features.shaderFloat64) bits |= PLAIT_FEATURE_F64;
    if (features.core.features.shaderInt64) bits |= PLAIT_FEATURE_I64;
    if (features.storage_8.storageBuffer8BitAccess &&
        features.storage_16.storageBuffer16BitAccess) {
        bits |= PLAIT_FEATURE_NARROW_STORAGE;
    }
    if (features.f16.shaderFloat16 && (ieee_widths & 16)) bits |= PLAIT_FEATURE_F16_CONVERSION;
    if (has_fixed_subgroups(adapter, &features, properties)) bits |= PLAIT_FEATURE_SUBGROUPS;
    if (features.float_atomics.shaderBufferFloat32AtomicAdd) bits |= PLAIT_FEATURE_F32_ATOMICS;
    if (features.core.features.shaderInt64 && features.i64_atomics.shaderBufferInt64Atomics) {
        bits |= PLAIT_FEATURE_I64_ATOMICS;
    }
    if (features.addresses.bufferDeviceAddress) bits |= PLAIT_FEATURE_BUFFER_ADDRESSES;
    /* Without 64-bit integers a pointer comes from a bitcast, which may not involve narrow types.
     */
    if ((bits & PLAIT_FEATURE_BUFFER_ADDRESSES) && !(bits & PLAIT_FEATURE_I64)) {
        bits &= ~(uint64_t)PLAIT_FEATURE_NARROW_STORAGE;
    }
    return bits;
}

/* AMD's newer GPUs prefer 64 but offer 32, for which the kernels are tuned. */
static uint32_t choose_subgroup_size(const Properties *properties) {
    enum { TUNED_SIZE = 32 };
    const VkPhysicalDeviceSubgroupSizeControlProperties *sizes = &properties->subgroup_sizes;
    bool is_offered = sizes->minSubgroupSize <= TUNED_SIZE && TUNED_SIZE <= sizes->maxSubgroupSize;
    return is_offered ? TUNED_SIZE : properties->subgroups.subgroupSize;
}

static void find_matrices(const Adapter *adapter, Target *target) {
    Features features;
    chain_features(adapter, &features);
    vulkan.GetPhysicalDeviceFeatures2(adapter->handle, &features.core);

    if (features.matrices.has_matrices && features.memory_model.vulkanMemoryModel &&
        features.f16.shaderFloat16) {
        vulkan_find_matrices(adapter->instance, adapter->handle,
                             features.bf16.has_type && features.bf16.has_matrices, target);
    }
}

static Target describe_target(const Adapter *adapter, const Properties *properties) {
    const VkPhysicalDeviceLimits *limits = &adapter->limits;
    Target target = {
        .features = adapter->is_adopted ? 0 : feature_bits(adapter, properties),
        .max_buffer_bytes = adapter->max_allocation_bytes,
        .max_group_size = (uint32_t)min_u64(limits->maxComputeWorkGroupInvocations,
                                            limits->maxComputeWorkGroupSize[0]),
        .max_shared_bytes = limits->maxComputeSharedMemorySize,
        .max_bindings = MAX_BINDINGS,
        .subgroup_size = 1,
        /* Vulkan leaves this open, but NVIDIA has no other kind. */
        .has_fused_fma = properties->core.properties.vendorID == VENDOR_NVIDIA,
    };
    vulkan_find_textures(adapter, &target);
    for (int axis = 0; axis < 3; axis++) {
        target.max_groups[axis] =
            (uint32_t)min_u64(limits->maxComputeWorkGroupCount[axis], INT32_MAX);
    }
    if (target_has(&target, PLAIT_FEATURE_SUBGROUPS)) {
        target.subgroup_size = choose_subgroup_size(properties);
        target.has_forward_progress = properties->core.properties.vendorID == VENDOR_NVIDIA;
        find_matrices(adapter, &target);
        uint64_t subgroups = properties->subgroup_sizes.maxComputeWorkgroupSubgroups;
        if (adapter->has_many_subgroup_sizes) {
            target.max_group_size =
                (uint32_t)min_u64(target.max_group_size, subgroups * target.subgroup_size);
        }
    }
    if (!target_has(&target, PLAIT_FEATURE_BUFFER_ADDRESSES)) {
        /* An index into a descriptor is a signed 32-bit number, and may count bytes. */
        uint64_t range = min_u64(limits->maxStorageBufferRange, UINT64_C(1) << 31);
        target.max_buffer_bytes =
            min_u64(target.max_buffer_bytes, range / SPAN_ALIGNMENT * SPAN_ALIGNMENT);
        target.max_bindings =
            (uint32_t)min_u64(MAX_BINDINGS, limits->maxPerStageDescriptorStorageBuffers);
    }
    return target;
}

static plait_device_kind kind_of(VkPhysicalDeviceType type) {
    if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return PLAIT_DEVICE_SOFTWARE_GPU;
    return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? PLAIT_DEVICE_DISCRETE_GPU
                                                        : PLAIT_DEVICE_INTEGRATED_GPU;
}

bool vulkan_examine(Adapter *adapter, DeviceFacts *facts) {
    VkPhysicalDeviceProperties core;
    vulkan.GetPhysicalDeviceProperties(adapter->handle, &core);
    adapter->kind = kind_of(core.deviceType);
    adapter->limits = core.limits;
    if (core.apiVersion < VK_API_VERSION_1_1 || !find_queue_family(adapter)) return false;
    if (!adapter->is_adopted && !find_extensions(adapter)) return false;

    Properties properties;
    query_properties(adapter, &properties);
    measure_memory(adapter, &properties);
    adapter->float_controls = float_controls(&properties.floats);
    adapter->subgroup_operations = properties.subgroups.supportedOperations;
    adapter->has_many_subgroup_sizes =
        properties.subgroup_sizes.minSubgroupSize != properties.subgroup_sizes.maxSubgroupSize;

    facts->kind = adapter->kind;
    facts->memory_bytes = adapter->heap_bytes;
    facts->target = describe_target(adapter, &properties);
    snprintf(facts->name, sizeof facts->name, "%s", core.deviceName);
    snprintf(facts->vendor, sizeof facts->vendor, "%s", vendor_name(core.vendorID));
    snprintf(facts->identity, sizeof facts->identity,
             "vulkan %s %" PRIx32 ":%" PRIx32 " driver %" PRIx32 " cache %016" PRIx64,
             core.deviceName, core.vendorID, core.deviceID, core.driverVersion,
             hash_bytes(0, core.pipelineCacheUUID, VK_UUID_SIZE));
    return true;
}

void vulkan_survey(Census *census) {
    VkInstance instance = vulkan_start(census);
    if (!instance) return;
    has_started = true;
    VkPhysicalDevice handles[MAX_BACKEND_DEVICES];
    uint32_t count = MAX_BACKEND_DEVICES;
    if (vulkan.EnumeratePhysicalDevices(instance, &count, handles) < VK_SUCCESS) count = 0;
    for (uint32_t i = 0; i < count; i++) {
        size_t next = census->count;
        adapters[next] = (Adapter){.instance = instance, .handle = handles[i]};
        if (vulkan_examine(&adapters[next], &census->devices[next])) census->count++;
    }
    if (census->count) return;
    vulkan_explain_no_driver(census, count ? "none has Vulkan 1.1 and a compute queue"
                                           : "its drivers list no device");
}

/* The loader's functions dispatch on their first argument, so they serve the user's instance too.
 */
plait_status vulkan_adapter_adopt(const plait_native_queue *queue, Adapter *adapter,
                                  DeviceFacts *facts) {
    if (!has_started) return FAIL(PLAIT_ERROR_NO_DEVICE, "there is no Vulkan driver");
    *adapter = (Adapter){.instance = queue->instance,
                         .handle = queue->adapter,
                         .is_adopted = true,
                         .queue_family = queue->queue_family};
    if (vulkan_examine(adapter, facts) && adapter->queue_family == queue->queue_family)
        return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT,
                "the device lacks Vulkan 1.1, or its queue family %" PRIu32 " cannot compute",
                queue->queue_family);
}

static void choose_features(const Adapter *adapter, const Target *target, Features *features) {
    chain_features(adapter, features);
    bool has_subgroups = target_has(target, PLAIT_FEATURE_SUBGROUPS);
    bool has_narrow_storage = target_has(target, PLAIT_FEATURE_NARROW_STORAGE);
    features->core.features.shaderFloat64 = target_has(target, PLAIT_FEATURE_F64);
    features->core.features.shaderInt64 = target_has(target, PLAIT_FEATURE_I64);
    features->storage_8.storageBuffer8BitAccess = has_narrow_storage;
    features->storage_16.storageBuffer16BitAccess = has_narrow_storage;
    features->addresses.bufferDeviceAddress = target_has(target, PLAIT_FEATURE_BUFFER_ADDRESSES);
    bool has_matrices = target->matrix_side != 0;
    features->f16.shaderFloat16 = target_has(target, PLAIT_FEATURE_F16_CONVERSION) || has_matrices;
    features->matrices.has_matrices = features->memory_model.vulkanMemoryModel = has_matrices;
    features->bf16.has_type = features->bf16.has_matrices = target_has_matrices(target, PLAIT_BF16);
    features->float_atomics.shaderBufferFloat32AtomicAdd =
        target_has(target, PLAIT_FEATURE_F32_ATOMICS);
    features->i64_atomics.shaderBufferInt64Atomics = target_has(target, PLAIT_FEATURE_I64_ATOMICS);
    features->subgroup_sizes.computeFullSubgroups = has_subgroups;
    features->subgroup_sizes.subgroupSizeControl =
        has_subgroups && adapter->has_many_subgroup_sizes;
}

plait_status vulkan_create_device(const Adapter *adapter, const Target *target, VkDevice *device) {
    Features features;
    choose_features(adapter, target, &features);
    const char *extensions[EXTENSION_COUNT];
    uint32_t extension_count = 0;
    for (int i = 0; i < EXTENSION_COUNT; i++) {
        if (offers(adapter, (Extension)i)) extensions[extension_count++] = EXTENSION_NAMES[i];
    }
    const float priority = 1;
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = adapter->queue_family,
                                     .queueCount = 1,
                                     .pQueuePriorities = &priority};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .pNext = &features.core,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .enabledExtensionCount = extension_count,
                               .ppEnabledExtensionNames = extensions};
    VkDevice created = NULL;
    TRY(vulkan_check(vulkan.CreateDevice(adapter->handle, &info, NULL, &created), "open the GPU"));
    *device = created;
    return PLAIT_OK;
}
