/* Commands and barriers, written into a command buffer. */
#include "backend/vulkan/driver.h"

#include "core/error.h"

#include <string.h>

plait_status vulkan_command_buffers_create(VulkanDriver *driver, uint32_t count,
                                           VkCommandBuffer *buffers) {
    VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = driver->command_pool,
                                        .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                        .commandBufferCount = count};
    return vulkan_check(vulkan.AllocateCommandBuffers(driver->device, &info, buffers),
                        "allocate command buffers");
}

VkResult vulkan_encoder_begin(const Encoder *encoder, VkCommandBufferUsageFlags usage) {
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = usage};
    return vulkan.BeginCommandBuffer(encoder->commands, &info);
}

/* A light barrier orders launches alone, which spares the driver its transfer engines' caches. */
static void encode_barrier(const Encoder *encoder, bool is_light) {
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                               .dstAccessMask =
                                   VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
    if (!is_light) {
        stages |= VK_PIPELINE_STAGE_TRANSFER_BIT;
        barrier.srcAccessMask |= VK_ACCESS_TRANSFER_WRITE_BIT;
        barrier.dstAccessMask |= VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    }
    vulkan.CmdPipelineBarrier(encoder->commands, stages, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
    *encoder->ordering = (Ordering){.has_light_barrier = is_light};
}

void vulkan_encode_barrier(const Encoder *encoder) {
    encode_barrier(encoder, false);
}

static void order(const Encoder *encoder, const Command *command) {
    Ordering *ordering = encoder->ordering;
    bool needs_barrier = command->needs_barrier || ordering->needs_barrier;
    if (command->kind == COMMAND_LAUNCH) {
        if (needs_barrier) encode_barrier(encoder, !ordering->has_transfers);
    } else {
        if (needs_barrier || ordering->has_light_barrier) encode_barrier(encoder, false);
        ordering->has_transfers = true;
    }
}

plait_status vulkan_encode(VulkanDriver *driver, const Encoder *encoder, const Command *command,
                           uint32_t argument_offset) {
    const Span *spans = command->bindings;
    order(encoder, command);
    switch (command->kind) {
    case COMMAND_LAUNCH:
        vulkan.CmdBindPipeline(encoder->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                               vulkan_kernel_of(command)->pipeline);
        TRY(vulkan_bind(driver, encoder, command, argument_offset));
        vulkan.CmdDispatch(encoder->commands, command->groups[0], command->groups[1],
                           command->groups[2]);
        return PLAIT_OK;
    case COMMAND_COPY: {
        VkBufferCopy region = {spans[0].offset, spans[1].offset, spans[0].size};
        vulkan.CmdCopyBuffer(encoder->commands, vulkan_buffer_of(spans[0])->handle,
                             vulkan_buffer_of(spans[1])->handle, 1, &region);
        return PLAIT_OK;
    }
    case COMMAND_FILL: {
        uint32_t word = 0;
        memcpy(&word, command->arguments, sizeof word);
        vulkan.CmdFillBuffer(encoder->commands, vulkan_buffer_of(spans[0])->handle, spans[0].offset,
                             spans[0].size, word);
        return PLAIT_OK;
    }
    default: return FAIL(PLAIT_ERROR_UNSUPPORTED, "Vulkan has no built-in matrix product");
    }
}

/* A command's time is unknown, so the bytes that it binds stand in for it. Likewise a card's memory
 * stands in for its speed. */
static uint64_t submission_bytes(const Adapter *adapter) {
    const int64_t least = INT64_C(128) << 20;
    if (adapter->kind != PLAIT_DEVICE_DISCRETE_GPU) return least;
    return (uint64_t)max_i64(least, min_i64((int64_t)adapter->heap_bytes / 32, INT64_C(2) << 30));
}

bool vulkan_workload_add(const VulkanDriver *driver, Workload *workload, const Command *command,
                         uint32_t max_commands) {

    for (uint32_t i = 0; i < command->binding_count; i++) {
        workload->bytes += command->bindings[i].size;
    }
    return ++workload->commands >= max_commands ||
           workload->bytes >= submission_bytes(driver->adapter);
}
