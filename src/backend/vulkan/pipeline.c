/* Kernels as compute pipelines, which all have one layout unless they have textures or are a
 * user's SPIR-V. */
#include "backend/vulkan/driver.h"

#include "core/error.h"

#include <stdlib.h>

/* Storage buffers, and then perhaps one uniform buffer. */
static plait_status create_set_layout(VulkanDriver *driver, uint32_t buffer_count,
                                      VkDescriptorType uniform_type, bool has_uniform,
                                      VkDescriptorSetLayout *layout) {
    uint32_t count = buffer_count + has_uniform;
    VkDescriptorSetLayoutBinding bindings[MAX_BINDINGS + 1];
    for (uint32_t i = 0; i < count; i++) {
        VkDescriptorType type = i < buffer_count ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : uniform_type;
        bindings[i] = (VkDescriptorSetLayoutBinding){.binding = i,
                                                     .descriptorType = type,
                                                     .descriptorCount = 1,
                                                     .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
    }
    VkDescriptorSetLayoutCreateInfo info = {.sType =
                                                VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                            .bindingCount = count,
                                            .pBindings = bindings};
    VULKAN_CREATE(driver, DescriptorSetLayout, &info, layout);
    return PLAIT_OK;
}

plait_status vulkan_layouts_create(VulkanDriver *driver) {
    VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       .setLayoutCount = 1,
                                       .pSetLayouts = driver->set_layouts};
    TRY(create_set_layout(driver, 0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, true,
                          &driver->set_layouts[SPIRV_ARGUMENT_SET]));
    if (!vulkan_uses_addresses(driver)) {
        TRY(create_set_layout(driver, driver->target.max_bindings,
                              VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, false,
                              &driver->set_layouts[SPIRV_BUFFER_SET]));
        info.setLayoutCount = 2;
    }
    VULKAN_CREATE(driver, PipelineLayout, &info, &driver->pipeline_layout);
    return PLAIT_OK;
}

/* For a kernel that has textures. */
static plait_status create_own_layout(VulkanDriver *driver, const Ir *ir, VulkanKernel *kernel) {
    VkDescriptorSetLayoutBinding bindings[MAX_BINDINGS];
    VkDescriptorSetLayoutCreateInfo set = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .pBindings = bindings};
    for (uint32_t i = 0; i < ir->buffer_count; i++) {
        bool is_texture = ir->memories.items[i].texture_rank != 0;
        if (!is_texture && vulkan_uses_addresses(driver)) continue;
        bindings[set.bindingCount++] = (VkDescriptorSetLayoutBinding){
            .binding = i,
            .descriptorType = is_texture ? VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER
                                         : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
            .descriptorCount = is_texture ? SAMPLER_COUNT : 1,
            .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
    }
    VULKAN_CREATE(driver, DescriptorSetLayout, &set, &kernel->set_layout);
    const VkDescriptorSetLayout sets[] = {[SPIRV_ARGUMENT_SET] =
                                              driver->set_layouts[SPIRV_ARGUMENT_SET],
                                          [SPIRV_BUFFER_SET] = kernel->set_layout};
    VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = COUNT_OF(sets),
                                         .pSetLayouts = sets};
    VULKAN_CREATE(driver, PipelineLayout, &layout, &kernel->layout);
    return PLAIT_OK;
}

void vulkan_layouts_destroy(VulkanDriver *driver) {
    for (int i = 0; i < SAMPLER_COUNT; i++)
        vulkan.DestroySampler(driver->device, driver->samplers[i], NULL);
    vulkan.DestroyPipelineLayout(driver->device, driver->pipeline_layout, NULL);
    for (size_t i = 0; i < COUNT_OF(driver->set_layouts); i++) {
        vulkan.DestroyDescriptorSetLayout(driver->device, driver->set_layouts[i], NULL);
    }
}

static plait_status create_inputs(VulkanDriver *driver, const Bytes *code, const Bytes *binary,
                                  VulkanKernel *kernel) {
    VkShaderModuleCreateInfo module = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = code->size,
                                       .pCode = (const void *)code->data};
    VULKAN_CREATE(driver, ShaderModule, &module, &kernel->module);
    VkPipelineCacheCreateInfo cache = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = binary->size,
                                       .pInitialData = binary->size ? binary->data : NULL};
    VULKAN_CREATE(driver, PipelineCache, &cache, &kernel->cache);
    return PLAIT_OK;
}

static plait_status build_pipeline(VulkanDriver *driver, const char *name,
                                   VkPipelineShaderStageCreateInfo stage, VulkanKernel *kernel) {
    stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
    stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
    stage.module = kernel->module;
    VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                        .stage = stage,
                                        .layout = kernel->layout ? kernel->layout
                                                                 : driver->pipeline_layout};
    VkResult result = vulkan.CreateComputePipelines(driver->device, kernel->cache, 1, &info, NULL,
                                                    &kernel->pipeline);
    if (result == VK_SUCCESS) return PLAIT_OK;
    plait_status status = vulkan_check(result, "build a pipeline");
    if (status == PLAIT_ERROR_DEVICE && result != VK_ERROR_DEVICE_LOST) status = PLAIT_ERROR_KERNEL;
    return FAIL(status, "kernel %s: %s", name, error_detail());
}

static plait_status create_pipeline(VulkanDriver *driver, const Ir *ir, VulkanKernel *kernel) {
    for (uint32_t i = 0; i < ir->buffer_count; i++) {
        if (ir->memories.items[i].texture_rank) kernel->textures |= 1U << i;
    }
    if (kernel->textures) TRY(create_own_layout(driver, ir, kernel));
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = driver->target.subgroup_size};
    VkPipelineShaderStageCreateInfo stage = {.pName = "main"};
    if (spirv_needs_full_subgroups(ir, &driver->target)) {
        stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
        if (driver->adapter->has_many_subgroup_sizes) stage.pNext = &subgroup;
    }
    return build_pipeline(driver, ir->name, stage, kernel);
}

/* The binary only saves time, so it is left empty if anything fails. */
static void save_cache(VulkanDriver *driver, VkPipelineCache cache, Bytes *binary) {
    size_t size = 0;
    if (vulkan.GetPipelineCacheData(driver->device, cache, &size, NULL) != VK_SUCCESS) return;
    void *data = bytes_extend(binary, size);
    if (data && vulkan.GetPipelineCacheData(driver->device, cache, &size, data) == VK_SUCCESS) {
        binary->size = size;
    } else {
        bytes_free(binary);
    }
}

/* Hands over a kernel whose building ended with `status`, or destroys it. */
static plait_status finish_kernel(VulkanDriver *driver, VulkanKernel *kernel, plait_status status,
                                  Executable **executable) {
    vulkan.DestroyPipelineCache(driver->device, kernel->cache, NULL);
    vulkan.DestroyShaderModule(driver->device, kernel->module, NULL);
    if (status == PLAIT_OK) {
        *executable = (Executable *)kernel;
    } else {
        vulkan_unload((Driver *)driver, (Executable *)kernel);
    }
    return status;
}

plait_status vulkan_load(Driver *handle, const Ir *ir, const Bytes *code, Bytes *binary,
                         Executable **executable) {
    VulkanDriver *driver = vulkan_driver(handle);
    VulkanKernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return FAIL_HOST_MEMORY();
    Bytes strict = {0};
    plait_status status = spirv_add_float_controls(code, &driver->adapter->float_controls, &strict);
    if (status == PLAIT_OK) status = create_inputs(driver, &strict, binary, kernel);
    if (status == PLAIT_OK) status = create_pipeline(driver, ir, kernel);
    if (status == PLAIT_OK && !binary->size) save_cache(driver, kernel->cache, binary);
    bytes_free(&strict);
    return finish_kernel(driver, kernel, status, executable);
}

static plait_status build_foreign(VulkanDriver *driver, const ForeignKernel *foreign,
                                  VulkanKernel *kernel) {
    TRY(create_set_layout(driver, foreign->buffer_count, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER,
                          foreign->argument_bytes > 0, &kernel->set_layout));
    VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1,
                                         .pSetLayouts = &kernel->set_layout};
    VULKAN_CREATE(driver, PipelineLayout, &layout, &kernel->layout);
    TRY(create_inputs(driver, foreign->code, &(Bytes){0}, kernel));
    return build_pipeline(driver, foreign->entry,
                          (VkPipelineShaderStageCreateInfo){.pName = foreign->entry}, kernel);
}

plait_status vulkan_load_foreign(Driver *handle, const ForeignKernel *foreign,
                                 Executable **executable) {
    VulkanDriver *driver = vulkan_driver(handle);
    plait_status status = vulkan_check_module(driver, foreign);
    if (status != PLAIT_OK) return FAIL(status, "kernel %s: %s", foreign->entry, error_detail());
    VulkanKernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) return FAIL_HOST_MEMORY();
    return finish_kernel(driver, kernel, build_foreign(driver, foreign, kernel), executable);
}

void vulkan_unload(Driver *handle, Executable *executable) {
    VkDevice device = vulkan_driver(handle)->device;
    VulkanKernel *kernel = (VulkanKernel *)executable;
    vulkan.DestroyPipeline(device, kernel->pipeline, NULL);
    vulkan.DestroyPipelineLayout(device, kernel->layout, NULL);
    vulkan.DestroyDescriptorSetLayout(device, kernel->set_layout, NULL);
    free(kernel);
}
