/* The ring of batches through which all work reaches the device. */
#include "backend/vulkan/driver.h"

#include "core/error.h"
#include "core/system.h"

static Batch *batch_of(VulkanDriver *driver, uint64_t submission) {
    return &driver->batches[submission % BATCH_COUNT];
}

plait_status vulkan_queue_create(VulkanDriver *driver) {
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    .queueFamilyIndex = driver->adapter->queue_family};
    VULKAN_CREATE(driver, CommandPool, &pool, &driver->command_pool);
    TRY(vulkan_buffer_create(driver, BUFFER_FOR_STAGING, RIDER_OFFSET + MAX_RIDER_BYTES,
                             &driver->staging));
    TRY(vulkan_arguments_create(driver, (uint64_t)BATCH_COUNT * BATCH_ARGUMENT_BYTES,
                                &driver->arguments));
    for (int i = 0; i < BATCH_COUNT; i++) {
        Batch *batch = &driver->batches[i];
        batch->encoder = (Encoder){.arguments = &driver->arguments, .ordering = &driver->ordering};
        TRY(vulkan_command_buffers_create(driver, 1, &batch->encoder.commands));
        TRY(vulkan_binding_pool_create(driver, BATCH_COMMANDS, &batch->encoder.descriptors));
        VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
        VULKAN_CREATE(driver, Fence, &fence, &batch->fence);
    }
    return PLAIT_OK;
}

void vulkan_queue_destroy(VulkanDriver *driver) {
    vulkan.DestroyCommandPool(driver->device, driver->command_pool, NULL);
    vulkan.DestroyQueryPool(driver->device, driver->timestamps, NULL);
    for (int i = 0; i < BATCH_COUNT; i++) {
        vulkan.DestroyFence(driver->device, driver->batches[i].fence, NULL);
        vulkan.DestroyDescriptorPool(driver->device, driver->batches[i].encoder.descriptors, NULL);
    }
    if (driver->copier) vulkan_unload((Driver *)driver, driver->copier);
    vulkan_arguments_destroy(driver, &driver->arguments);
    vulkan_buffer_destroy(driver, &driver->staging);
}

static plait_status health(const VulkanDriver *driver) {
    if (driver->failure == VK_SUCCESS) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_DEVICE, "the Vulkan device has stopped: %s (VkResult %d)",
                vulkan_result_text(driver->failure), (int)driver->failure);
}

/* For results that mean that queued work is lost. The queue is drained, because the caller will go
 * on to release what that work uses. */
static plait_status check_vital(VulkanDriver *driver, VkResult result) {
    if (result != VK_SUCCESS) {
        driver->failure = result;
        vulkan.QueueWaitIdle(driver->queue);
    }
    return health(driver);
}

/* Waking a blocked thread takes from 30 to 500 us. A software driver needs the core more. */
static uint64_t polling_nanoseconds(const VulkanDriver *driver) {
    if (driver->adapter->kind == PLAIT_DEVICE_SOFTWARE_GPU) return 0;
    return driver->adapter->kind == PLAIT_DEVICE_DISCRETE_GPU ? 20000000 : 200000;
}

static VkResult wait_for_fence(VulkanDriver *driver, VkFence fence) {
    VkResult result = vulkan.GetFenceStatus(driver->device, fence);
    if (result != VK_NOT_READY) return result;
    uint64_t deadline = system_nanoseconds() + polling_nanoseconds(driver);
    while (result == VK_NOT_READY && system_nanoseconds() < deadline) {
        result = vulkan.GetFenceStatus(driver->device, fence);
    }
    while (result == VK_NOT_READY || result == VK_TIMEOUT) {
        result = vulkan.WaitForFences(driver->device, 1, &fence, VK_TRUE, UINT64_MAX);
    }
    return result;
}

plait_status vulkan_wait_for(VulkanDriver *driver, uint64_t count) {
    TRY(health(driver));
    for (; driver->finished < count; driver->finished++) {
        TRY(check_vital(driver, wait_for_fence(driver, batch_of(driver, driver->finished)->fence)));
    }
    return PLAIT_OK;
}

/* Waits until the last user of the next batch has finished. */
static plait_status reclaim_batch(VulkanDriver *driver) {
    uint64_t next = driver->submitted;
    return vulkan_wait_for(driver, next < BATCH_COUNT ? 0 : next - BATCH_COUNT + 1);
}

plait_status vulkan_batch_open(VulkanDriver *driver, uint32_t staging_bytes,
                               uint32_t argument_bytes, const Encoder **encoder) {
    if (driver->staging_used + staging_bytes > BATCH_STAGING_BYTES ||
        driver->arguments_used + argument_bytes > BATCH_ARGUMENT_BYTES) {
        TRY(vulkan_batch_submit(driver, NULL));
    }
    TRY(reclaim_batch(driver));
    *encoder = &batch_of(driver, driver->submitted)->encoder;
    if (driver->is_encoding) return PLAIT_OK;
    vulkan.ResetDescriptorPool(driver->device, (*encoder)->descriptors, 0);
    VkResult result = vulkan_encoder_begin(*encoder, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    driver->is_encoding = result == VK_SUCCESS;
    /* Later commands count on the barrier of the one that is refused. */
    if (!driver->is_encoding) driver->ordering.needs_barrier = true;
    return vulkan_check(result, "begin a command buffer");
}

plait_status vulkan_batch_submit(VulkanDriver *driver, VkCommandBuffer recorded) {
    if (!driver->is_encoding && !recorded) return health(driver);
    TRY(reclaim_batch(driver));
    Batch *batch = batch_of(driver, driver->submitted);
    VkCommandBuffer buffers[2];
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .pCommandBuffers = buffers};
    if (driver->is_encoding) {
        TRY(check_vital(driver, vulkan.EndCommandBuffer(batch->encoder.commands)));
        buffers[info.commandBufferCount++] = batch->encoder.commands;
    }
    if (recorded) buffers[info.commandBufferCount++] = recorded;
    TRY(check_vital(driver, vulkan.ResetFences(driver->device, 1, &batch->fence)));
    TRY(check_vital(driver, vulkan.QueueSubmit(driver->queue, 1, &info, batch->fence)));
    driver->submitted++;
    driver->is_encoding = false;
    driver->workload = (Workload){0};
    driver->staging_used = 0;
    driver->arguments_used = 0;
    return PLAIT_OK;
}

plait_status vulkan_submit(Driver *handle, const Command *command) {
    VulkanDriver *driver = vulkan_driver(handle);
    uint32_t room = vulkan_argument_room(driver, command);
    const Encoder *encoder = NULL;
    TRY(vulkan_batch_open(driver, 0, room, &encoder));
    uint32_t offset =
        (uint32_t)(driver->submitted % BATCH_COUNT) * BATCH_ARGUMENT_BYTES + driver->arguments_used;
    vulkan_write_arguments(driver, command, driver->arguments.buffer.mapped + offset);
    TRY(vulkan_encode(driver, encoder, command, offset));
    driver->arguments_used += room;
    bool is_full = vulkan_workload_add(driver, &driver->workload, command, BATCH_COMMANDS);
    return is_full ? vulkan_batch_submit(driver, NULL) : PLAIT_OK;
}

plait_status vulkan_flush(Driver *handle) {
    return vulkan_batch_submit(vulkan_driver(handle), NULL);
}

plait_status vulkan_wait(Driver *handle) {
    VulkanDriver *driver = vulkan_driver(handle);
    TRY(vulkan_batch_submit(driver, NULL));
    return vulkan_wait_for(driver, driver->submitted);
}

plait_status vulkan_timestamp(Driver *handle, uint32_t slot) {
    VulkanDriver *driver = vulkan_driver(handle);
    if (!driver->adapter->timestamp_bits) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "this Vulkan device has no timestamps");
    }
    if (!driver->timestamps) {
        VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                      .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                      .queryCount = TIMESTAMP_SLOTS};
        VULKAN_CREATE(driver, QueryPool, &info, &driver->timestamps);
    }
    const Encoder *encoder = NULL;
    TRY(vulkan_batch_open(driver, 0, 0, &encoder));
    /* A slot comes again if the launch that it was to time failed. */
    if (slot == 0 || slot < driver->next_timestamp) {
        vulkan.CmdResetQueryPool(encoder->commands, driver->timestamps, slot,
                                 TIMESTAMP_SLOTS - slot);
    }
    driver->next_timestamp = slot + 1;
    vulkan.CmdWriteTimestamp(encoder->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                             driver->timestamps, slot);
    vulkan.CmdPipelineBarrier(encoder->commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                              VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 0, NULL);
    return PLAIT_OK;
}

plait_status vulkan_read_timestamps(Driver *handle, uint32_t count, double *seconds) {
    VulkanDriver *driver = vulkan_driver(handle);
    TRY(vulkan_wait(handle));
    if (!count) return PLAIT_OK;
    uint64_t ticks[TIMESTAMP_SLOTS];
    TRY(vulkan_check(vulkan.GetQueryPoolResults(driver->device, driver->timestamps, 0, count,
                                                count * sizeof ticks[0], ticks, sizeof ticks[0],
                                                VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
                     "read timestamps"));
    /* A short counter wraps, so time is summed from one reading to the next. */
    uint64_t mask = UINT64_MAX >> (64 - driver->adapter->timestamp_bits);
    uint64_t elapsed = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (i) elapsed += (ticks[i] - ticks[i - 1]) & mask;
        seconds[i] = (double)elapsed * driver->adapter->limits.timestampPeriod * 1e-9;
    }
    return PLAIT_OK;
}
