/* How a launch gets its arguments and buffers, as codegen/spirv.h or <plait/native.h> says.
 *
 * Arguments are in memory rather than in push constants, so that they can change without a
 * command buffer being recorded again. */
#include "backend/vulkan/driver.h"

#include "core/error.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(MAX_BINDINGS * sizeof(VkDeviceAddress) + MAX_PARAM_WORDS * sizeof(uint32_t) <=
                   MAX_ARGUMENT_BYTES,
               "a launch sees all its arguments");

static plait_status create_pool(VulkanDriver *driver, uint32_t sets,
                                const VkDescriptorPoolSize *sizes, uint32_t size_count,
                                VkDescriptorPool *pool) {
    VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = sets,
                                       .poolSizeCount = size_count,
                                       .pPoolSizes = sizes};
    VULKAN_CREATE(driver, DescriptorPool, &info, pool);
    return PLAIT_OK;
}

static plait_status create_set(VulkanDriver *driver, VkDescriptorPool pool,
                               VkDescriptorSetLayout layout, VkDescriptorSet *set) {
    VkDescriptorSetAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                        .descriptorPool = pool,
                                        .descriptorSetCount = 1,
                                        .pSetLayouts = &layout};
    return vulkan_check(vulkan.AllocateDescriptorSets(driver->device, &info, set),
                        "allocate descriptors");
}

/* A write that is longer than its binding goes on into the next ones. */
static void write_set(VulkanDriver *driver, VkDescriptorSet set, uint32_t binding,
                      VkDescriptorType type, const VkDescriptorBufferInfo *buffers,
                      uint32_t count) {
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = set,
                                  .dstBinding = binding,
                                  .descriptorCount = count,
                                  .descriptorType = type,
                                  .pBufferInfo = buffers};
    vulkan.UpdateDescriptorSets(driver->device, 1, &write, 0, NULL);
}

plait_status vulkan_arguments_create(VulkanDriver *driver, uint64_t size,
                                     ArgumentBuffer *arguments) {
    /* The descriptor's whole range must fit after the last offset. */
    TRY(vulkan_buffer_create(driver, BUFFER_FOR_ARGUMENTS, size + MAX_ARGUMENT_BYTES,
                             &arguments->buffer));
    const VkDescriptorPoolSize one = {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
    TRY(create_pool(driver, 1, &one, 1, &arguments->pool));
    TRY(create_set(driver, arguments->pool, driver->set_layouts[SPIRV_ARGUMENT_SET],
                   &arguments->set));
    VkDescriptorBufferInfo range = {arguments->buffer.handle, 0, MAX_ARGUMENT_BYTES};
    write_set(driver, arguments->set, 0, one.type, &range, 1);
    return PLAIT_OK;
}

void vulkan_arguments_destroy(VulkanDriver *driver, ArgumentBuffer *arguments) {
    vulkan.DestroyDescriptorPool(driver->device, arguments->pool, NULL);
    vulkan_buffer_destroy(driver, &arguments->buffer);
}

static uint32_t address_count(const VulkanDriver *driver, const Command *command) {
    return vulkan_uses_descriptors(driver, command) ? 0 : command->binding_count;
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
    const VkDescriptorPoolSize sizes[] = {
        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, launches * driver->target.max_bindings},
        {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, launches},
        {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, launches * MAX_TEXTURES * SAMPLER_COUNT},
    };
    return launches ? create_pool(driver, launches, sizes, COUNT_OF(sizes), pool) : PLAIT_OK;
}

static plait_status create_buffer_set(VulkanDriver *driver, const Encoder *encoder,
                                      const Command *command, VkDescriptorSetLayout layout,
                                      VkDescriptorSet *set) {
    uint32_t most = driver->adapter->limits.maxStorageBufferRange;
    VkDescriptorBufferInfo buffers[MAX_BINDINGS];
    for (uint32_t i = 0; i < command->binding_count; i++) {
        Span span = command->bindings[i];
        if (span.size > most) {
            return FAIL(PLAIT_ERROR_UNSUPPORTED,
                        "a buffer of %" PRIu64 " bytes passes the limit of %" PRIu32
                        " for a SPIR-V kernel",
                        span.size, most);
        }
        buffers[i] =
            (VkDescriptorBufferInfo){vulkan_buffer_of(span)->handle, span.offset, span.size};
    }
    TRY(create_set(driver, encoder->descriptors, layout, set));
    write_set(driver, *set, 0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, buffers, command->binding_count);
    return PLAIT_OK;
}

static plait_status bind_foreign(VulkanDriver *driver, const Encoder *encoder,
                                 const Command *command, uint32_t argument_offset) {
    const VulkanKernel *kernel = vulkan_kernel_of(command);
    VkDescriptorSet set = VK_NULL_HANDLE;
    TRY(create_buffer_set(driver, encoder, command, kernel->set_layout, &set));
    if (command->argument_bytes) {
        VkDescriptorBufferInfo params = {encoder->arguments->buffer.handle, argument_offset,
                                         MAX_ARGUMENT_BYTES};
        write_set(driver, set, command->binding_count, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, &params,
                  1);
    }
    vulkan.CmdBindDescriptorSets(encoder->commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->layout,
                                 0, 1, &set, 0, NULL);
    return PLAIT_OK;
}

static plait_status create_texture_set(VulkanDriver *driver, const Encoder *encoder,
                                       const Command *command, VkDescriptorSet *set) {
    const VulkanKernel *kernel = vulkan_kernel_of(command);
    TRY(create_set(driver, encoder->descriptors, kernel->set_layout, set));
    for (uint32_t i = 0; i < command->binding_count; i++) {
        Span span = command->bindings[i];
        if (kernel->textures >> i & 1) {
            vulkan_write_texture(driver, *set, i, span);
        } else if (!vulkan_uses_addresses(driver)) {
            VkDescriptorBufferInfo range = {vulkan_buffer_of(span)->handle, span.offset, span.size};
            write_set(driver, *set, i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, &range, 1);
        }
    }
    return PLAIT_OK;
}

plait_status vulkan_bind(VulkanDriver *driver, const Encoder *encoder, const Command *command,
                         uint32_t argument_offset) {
    const VulkanKernel *kernel = vulkan_kernel_of(command);
    if (vulkan_is_foreign(kernel)) return bind_foreign(driver, encoder, command, argument_offset);
    VkDescriptorSet sets[2] = {[SPIRV_ARGUMENT_SET] = encoder->arguments->set};
    uint32_t set_count = 1;
    if (kernel->textures) {
        TRY(create_texture_set(driver, encoder, command, &sets[SPIRV_BUFFER_SET]));
        set_count = 2;
    } else if (!vulkan_uses_addresses(driver) && command->binding_count) {
        TRY(create_buffer_set(driver, encoder, command, driver->set_layouts[SPIRV_BUFFER_SET],
                              &sets[SPIRV_BUFFER_SET]));
        set_count = 2;
    }
    vulkan.CmdBindDescriptorSets(encoder->commands, VK_PIPELINE_BIND_POINT_COMPUTE,
                                 kernel->textures ? kernel->layout : driver->pipeline_layout, 0,
                                 set_count, sets, 1, &argument_offset);
    return PLAIT_OK;
}
