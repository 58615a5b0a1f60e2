/* Opening and closing devices, and the back end's table. */
#include "backend/vulkan/driver.h"

#include "core/error.h"

#include <stdlib.h>

static Mutex registry_mutex = MUTEX_INITIALIZER;
static VulkanDriver *open_drivers;
static bool watches_exit;
static unsigned watched_fork_count;

/* Drivers tear their own state down at exit, under any work that is still running. */
static void drain_open_drivers(void) {
    if (system_fork_count() != watched_fork_count) return;
    mutex_lock(&registry_mutex);
    for (VulkanDriver *driver = open_drivers; driver; driver = driver->next_open) {
        vulkan_drain(driver);
    }
    mutex_unlock(&registry_mutex);
}

static void register_driver(VulkanDriver *driver) {
    mutex_lock(&registry_mutex);
    if (!watches_exit) {
        watched_fork_count = system_fork_count();
        watches_exit = atexit(drain_open_drivers) == 0;
    }
    driver->next_open = open_drivers;
    open_drivers = driver;
    mutex_unlock(&registry_mutex);
}

static void unregister_driver(VulkanDriver *driver) {
    mutex_lock(&registry_mutex);
    VulkanDriver **link = &open_drivers;
    while (*link && *link != driver) link = &(*link)->next_open;
    if (*link) *link = driver->next_open;
    mutex_unlock(&registry_mutex);
}

static void vulkan_close(Driver *handle) {
    VulkanDriver *driver = vulkan_driver(handle);
    unregister_driver(driver);
    if (driver->device) {
        vulkan_queue_destroy(driver);
        vulkan_layouts_destroy(driver);
        vulkan.DestroyDevice(driver->device, NULL);
    }
    mutex_destroy(&driver->queue_mutex);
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
    mutex_init(&driver->queue_mutex);
    plait_status status = start_driver(driver);
    if (status == PLAIT_OK) {
        register_driver(driver);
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
