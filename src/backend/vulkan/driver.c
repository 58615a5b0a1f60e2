/* Opening and closing devices, and the back end's table. */
#include "backend/vulkan/driver.h"

#include "core/error.h"

#include <stdlib.h>

static void vulkan_close(Driver *handle) {
    VulkanDriver *driver = vulkan_driver(handle);
    if (driver->device) {
        vulkan_queue_destroy(driver);
        vulkan_layouts_destroy(driver);
        if (!driver->adapter->is_adopted) vulkan.DestroyDevice(driver->device, NULL);
    }
    free(driver);
}

static plait_status create_device(VulkanDriver *driver) {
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
    vulkan.GetDeviceQueue(driver->device, driver->adapter->queue_family, 0, &driver->queue);
    return PLAIT_OK;
}

/* Completes a driver that got its device and queue with `status`, or closes it. */
static plait_status finish_opening(VulkanDriver *driver, plait_status status, Driver **handle) {
    if (status == PLAIT_OK) status = vulkan_layouts_create(driver);
    if (status == PLAIT_OK) status = vulkan_queue_create(driver);
    if (status == PLAIT_OK) {
        *handle = (Driver *)driver;
    } else {
        vulkan_close((Driver *)driver);
    }
    return status;
}

static plait_status vulkan_open(size_t ordinal, const Target *target, Driver **handle) {
    VulkanDriver *driver = calloc(1, sizeof *driver);
    if (!driver) return FAIL_HOST_MEMORY();
    driver->adapter = vulkan_adapter(ordinal);
    driver->target = *target;
    return finish_opening(driver, create_device(driver), handle);
}

static void lend_queue(Driver *handle, plait_native_queue *queue) {
    const VulkanDriver *driver = vulkan_driver(handle);
    queue->instance = driver->adapter->instance;
    queue->adapter = driver->adapter->handle;
    queue->context = driver->device;
    queue->queue = driver->queue;
    queue->queue_family = driver->adapter->queue_family;
}

static plait_status adopt_queue(const plait_native_queue *queue, bool is_floor, DeviceFacts *facts,
                                Driver **handle) {
    if (!queue->instance || !queue->adapter || !queue->context || !queue->queue) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "Vulkan needs the queue's `instance`, `adapter`, `context` and `queue`");
    }
    Adapter adapter;
    TRY(vulkan_adapter_adopt(queue, &adapter, facts));
    VulkanDriver *driver = calloc(1, sizeof *driver);
    if (!driver) return FAIL_HOST_MEMORY();
    driver->adopted = adapter;
    driver->adapter = &driver->adopted;
    driver->target = is_floor ? PORTABLE_FLOOR : facts->target;
    driver->device = queue->context;
    driver->queue = queue->queue;
    return finish_opening(driver, PLAIT_OK, handle);
}

static const Interop INTEROP = {
    .language = PLAIT_LANGUAGE_SPIRV,
    .load_foreign = vulkan_load_foreign,
    .lend_queue = lend_queue,
    .adopt_queue = adopt_queue,
    .memory_handle = vulkan_memory_handle,
    .wrap = vulkan_wrap,
    .allocate_host = vulkan_allocate_host,
};

const Backend VULKAN_BACKEND = {
    .name = "vulkan",
    .interop = &INTEROP,
    .textures = &VULKAN_TEXTURES,
    .survey = vulkan_survey,
    .open = vulkan_open,
    .close = vulkan_close,
    .allocate = vulkan_allocate,
    .deallocate = vulkan_deallocate,
    .upload = vulkan_upload,
    .download = vulkan_download,
    .download_with = vulkan_download_with,
    .generate = spirv_generate,
    .code_extension = "spv",
    .load = vulkan_load,
    .loads_in_parallel = true,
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
