/* Opening and closing devices, and the back end's table. */
#include "backend/vulkan/driver.h"

#include "core/error.h"

#include <stdlib.h>

static void vulkan_close(Driver *handle) {
    VulkanDriver *driver = vulkan_driver(handle);
    if (driver->device) {
        vulkan_queue_destroy(driver);
        vulkan_layouts_destroy(driver);
        vulkan.DestroyDevice(driver->device, NULL);
    }
    free(driver);
}

static plait_status start_driver(VulkanDriver *driver) {
    const VkPhysicalDeviceLimits *limits = &driver->adapter->limits;
    if (!vulkan_uses_addresses(driver) &&
        (driver->target.max_buffer_bytes > limits->maxStorageBufferRange ||
         driver->target.max_bindings > limits->maxPerStageDescriptorStorageBuffers)) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "these limits need Vulkan's buffer addresses");
    }
    TRY(vulkan_create_device(driver->adapter, &driver->target, &driver->device));
    if (vulkan_uses_addresses(driver)) {
        driver->get_address = (PFN_vkGetBufferDeviceAddress)vulkan.GetDeviceProcAddr(
            driver->device, "vkGetBufferDeviceAddressKHR");
        if (!driver->get_address) {
            return FAIL(PLAIT_ERROR_DEVICE, "the Vulkan driver lacks vkGetBufferDeviceAddressKHR");
        }
    }
    TRY(vulkan_layouts_create(driver));
    return vulkan_queue_create(driver);
}

static plait_status vulkan_open(size_t ordinal, const Target *target, Driver **handle) {
    VulkanDriver *driver = calloc(1, sizeof *driver);
    if (!driver) return FAIL_HOST_MEMORY();
    driver->adapter = vulkan_adapter(ordinal);
    driver->target = *target;
    plait_status status = start_driver(driver);
    if (status == PLAIT_OK) {
        *handle = (Driver *)driver;
    } else {
        vulkan_close((Driver *)driver);
    }
    return status;
}

const Backend VULKAN_BACKEND = {
    .name = "vulkan",
    .survey = vulkan_survey,
    .open = vulkan_open,
    .close = vulkan_close,
    .allocate = vulkan_allocate,
    .deallocate = vulkan_deallocate,
    .upload = vulkan_upload,
    .download = vulkan_download,
    .generate = spirv_generate,
    .code_extension = "spv",
    .load = vulkan_load,
    .unload = vulkan_unload,
    .submit = vulkan_submit,
    .flush = vulkan_flush,
    .wait = vulkan_wait,
    .record = vulkan_record,
    .replay = vulkan_replay,
    .discard = vulkan_discard,
    .timestamp = vulkan_timestamp,
    .read_timestamps = vulkan_read_timestamps,
};
