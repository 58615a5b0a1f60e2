/* How a launch gets its arguments and buffers, as codegen/spirv.h lays them out.
 *
 * Arguments are in memory rather than in push constants, so that they can change without a
 * command buffer being recorded again. */
#include "backend/vulkan/driver.h"

#include <string.h>

_Static_assert(MAX_BINDINGS * sizeof(VkDeviceAddress) + MAX_PARAM_WORDS * sizeof(uint32_t) <=
                   MAX_ARGUMENT_BYTES,
               "a launch sees all its arguments");

static plait_status create_pool(VulkanDriver *driver, VkDescriptorType type, uint32_t sets,
                                uint32_t set_size, VkDescriptorPool *pool) {
    VkDescriptorPoolSize size = {type, sets * set_size};
    VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = sets,
                                       .poolSizeCount = 1,
                                       .pPoolSizes = &size};
    VULKAN_CREATE(driver, DescriptorPool, &info, pool);
    return PLAIT_OK;
}

static plait_status create_set(VulkanDriver *driver, VkDescriptorPool pool, int layout,
                               const VkDescriptorBufferInfo *buffers, uint32_t count,
                               VkDescriptorSet *set) {
    VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = pool,
                                        .descriptorSetCount = 1,
                                        .pSetLayouts = &driver->set_layouts[layout]};
    TRY(vulkan_check(vulkan.AllocateDescriptorSets(driver->device, &info, set),
                     "allocate descriptors"));
    /* A write that is longer than its binding goes on into the next ones. */
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = *set,
                                  .descriptorCount = count,
                                  .descriptorType = layout == SPIRV_ARGUMENT_SET
                                                        ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC
                                                        : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                  .pBufferInfo = buffers};
    vulkan.UpdateDescriptorSets(driver->device, 1, &write, 0, NULL);
    return PLAIT_OK;
}

plait_status vulkan_arguments_create(VulkanDriver *driver, uint64_t size,
                                     ArgumentBuffer *arguments) {
    /* The descriptor's whole range must fit after the last offset. */
    TRY(vulkan_buffer_create(driver, BUFFER_FOR_ARGUMENTS, size + MAX_ARGUMENT_BYTES,
                             &arguments->buffer));
    TRY(create_pool(driver, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1, 1, &arguments->pool));
    VkDescriptorBufferInfo range = {arguments->buffer.handle, 0, MAX_ARGUMENT_BYTES};
    return create_set(driver, arguments->pool, SPIRV_ARGUMENT_SET, &range, 1, &arguments->set);
}

void vulkan_arguments_destroy(VulkanDriver *driver, ArgumentBuffer *arguments) {
    vulkan.DestroyDescriptorPool(driver->device, arguments->pool, NULL);
    vulkan_buffer_destroy(driver, &arguments->buffer);
}

static uint32_t address_count(const VulkanDriver *driver, const Command *command) {
    return vulkan_uses_addresses(driver) ? command->binding_count : 0;
}

uint32_t vulkan_argument_room(const VulkanDriver *driver, const Command *command) {
    if (command->kind != COMMAND_LAUNCH) return 0;
    uint32_t mask = ((uint32_t)driver->adapter->limits.minUniformBufferOffsetAlignment - 1) | 15;
    uint32_t address_bytes = address_count(driver, command) * (uint32_t)sizeof(VkDeviceAddress);
    return (address_bytes + command->argument_bytes + mask) & ~mask;
}

/* `place` may be across the bus: it is written once, in order, and never read. */
void vulkan_write_arguments(const VulkanDriver *driver, const Command *command, char *place) {
    if (command->kind != COMMAND_LAUNCH) return;
    for (uint32_t i = 0; i < address_count(driver, command); i++) {
        Span span = command->bindings[i];
        VkDeviceAddress address = vulkan_buffer_of(span)->address + span.offset;
        memcpy(place, &address, sizeof address);
        place += sizeof address;
    }
    if (command->argument_bytes) memcpy(place, command->arguments, command->argument_bytes);
}

plait_status vulkan_binding_pool_create(VulkanDriver *driver, uint32_t launches,
                                        VkDescriptorPool *pool) {
    if (vulkan_uses_addresses(driver)) return PLAIT_OK;
    return create_pool(driver, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, launches,
                       driver->target.max_bindings, pool);
}

plait_status vulkan_bind(VulkanDriver *driver, const Encoder *encoder, const Command *command,
                         uint32_t argument_offset) {
    VkDescriptorSet sets[2] = {[SPIRV_ARGUMENT_SET] = encoder->arguments->set};
    uint32_t set_count = 1;
    if (!vulkan_uses_addresses(driver) && command->binding_count) {
        VkDescriptorBufferInfo buffers[MAX_BINDINGS];
        for (uint32_t i = 0; i < command->binding_count; i++) {
            Span span = command->bindings[i];
            buffers[i] =
                (VkDescriptorBufferInfo){vulkan_buffer_of(span)->handle, span.offset, span.size};
        }
        TRY(create_set(driver, encoder->descriptors, SPIRV_BUFFER_SET, buffers,
                       command->binding_count, &sets[SPIRV_BUFFER_SET]));
        set_count = 2;
    }
    vulkan.CmdBindDescriptorSets(encoder->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                 driver->pipeline_layout, 0, set_count, sets, 1, &argument_offset);
    return PLAIT_OK;
}
