#include "backend/vulkan/api.h"

#include "core/error.h"
#include "core/system.h"

#include <stdio.h>
#include <string.h>

enum { MAX_INSTANCE_EXTENSIONS = 128 };

VulkanApi vulkan;

const char *vulkan_result_text(VkResult result) {
    switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "out of host memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "out of device memory";
    case VK_ERROR_OUT_OF_POOL_MEMORY: return "out of descriptors";
    case VK_ERROR_TOO_MANY_OBJECTS: return "the driver's limit on objects was reached";
    case VK_ERROR_MEMORY_MAP_FAILED: return "memory could not be mapped";
    case VK_ERROR_DEVICE_LOST: return "the device was lost";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver failed to initialise";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "no compatible driver is installed";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a layer is missing";
    case VK_ERROR_EXTENSION_NOT_PRESENT: return "an extension is missing";
    case VK_ERROR_FEATURE_NOT_PRESENT: return "a feature is missing";
    default: return "the driver failed";
    }
}

plait_status vulkan_check(VkResult result, const char *action) {
    if (result == VK_SUCCESS) return PLAIT_OK;
    bool is_memory = result == VK_ERROR_OUT_OF_HOST_MEMORY ||
                     result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_TOO_MANY_OBJECTS;
    plait_status status = is_memory ? PLAIT_ERROR_MEMORY : PLAIT_ERROR_DEVICE;
    return FAIL(status, "Vulkan could not %s: %s (VkResult %d)", action, vulkan_result_text(result),
                (int)result);
}

bool vulkan_lists_extension(const VkExtensionProperties *list, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++) {
        if (strcmp(list[i].extensionName, name) == 0) return true;
    }
    return false;
}

void vulkan_explain_no_driver(Census *census, const char *reason) {
    snprintf(census->reason, sizeof census->reason, "the Vulkan loader found no usable GPU: %s",
             reason);
    snprintf(census->remedy, sizeof census->remedy,
             "install the GPU's Vulkan driver (NVIDIA's own, or mesa-vulkan-drivers on Debian and "
             "Ubuntu); in an NVIDIA container, add graphics to NVIDIA_DRIVER_CAPABILITIES");
}

static VkInstance explain_no_loader(Census *census, const char *reason) {
    snprintf(census->reason, sizeof census->reason, "no Vulkan 1.1 loader: %s", reason);
    snprintf(census->remedy, sizeof census->remedy,
             "install the Vulkan loader and a driver (libvulkan1 and mesa-vulkan-drivers on Debian "
             "and Ubuntu)");
    return NULL;
}

#define FIND(find, instance, name) ((PFN_vk##name)(find)((instance), "vk" #name))

/* Drivers that are layered on another API, such as MoltenVK, are hidden unless asked for. */
static bool has_portability_enumeration(PFN_vkGetInstanceProcAddr find) {
    PFN_vkEnumerateInstanceExtensionProperties enumerate =
        FIND(find, NULL, EnumerateInstanceExtensionProperties);
    VkExtensionProperties list[MAX_INSTANCE_EXTENSIONS];
    uint32_t count = MAX_INSTANCE_EXTENSIONS;
    return enumerate && enumerate(NULL, &count, list) >= VK_SUCCESS &&
           vulkan_lists_extension(list, count, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
}

static VkResult create_instance(PFN_vkGetInstanceProcAddr find, VkInstance *instance) {
    const char *portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pEngineName = "Plait",
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    if (has_portability_enumeration(find)) {
        info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
        info.enabledExtensionCount = 1;
        info.ppEnabledExtensionNames = &portability;
    }
    PFN_vkCreateInstance create = FIND(find, NULL, CreateInstance);
    return create ? create(&info, NULL, instance) : VK_ERROR_INITIALIZATION_FAILED;
}

static bool find_functions(PFN_vkGetInstanceProcAddr find, VkInstance instance) {
    bool is_complete = true;
    vulkan.GetInstanceProcAddr = find;
#define LOAD(name)                                                                                 \
    vulkan.name = FIND(find, instance, name);                                                      \
    is_complete &= vulkan.name != NULL;
    VULKAN_FUNCTIONS(LOAD)
#undef LOAD
    return is_complete;
}

VkInstance vulkan_start(Census *census) {
    static const char *const names[] = {
#ifdef __APPLE__
        /* The system searches neither the SDK's folder nor Homebrew's. MoltenVK can do without a
         * loader, as it does inside an application's bundle. */
        "libvulkan.1.dylib",
        "/usr/local/lib/libvulkan.1.dylib",
        "/opt/homebrew/lib/libvulkan.1.dylib",
        "libMoltenVK.dylib",
        "/usr/local/lib/libMoltenVK.dylib",
        "/opt/homebrew/lib/libMoltenVK.dylib",
#else
        "libvulkan.so.1",
        "libvulkan.so",
        "vulkan-1.dll",
#endif
        NULL,
    };
    static VkInstance instance;
    char complaint[200] = "";
    void *library = library_open(names, complaint, sizeof complaint);
    if (!library) return explain_no_loader(census, complaint);
    PFN_vkGetInstanceProcAddr find = NULL;
    if (!library_function(library, "vkGetInstanceProcAddr", &find) ||
        !FIND(find, NULL, EnumerateInstanceVersion)) {
        return explain_no_loader(census, "the installed one is older");
    }
    VkResult result = create_instance(find, &instance);
    if (result != VK_SUCCESS) {
        vulkan_explain_no_driver(census, vulkan_result_text(result));
        return NULL;
    }
    if (!find_functions(find, instance)) return explain_no_loader(census, "functions are missing");
    return instance;
}
