/* Kernels as compute pipelines, which all have one layout. */
#include "backend/vulkan/driver.h"

#include "core/error.h"

#include <stdlib.h>

typedef struct {
    VkPipeline pipeline;
    /* Needed only while the pipeline is built. */
    VkShaderModule module;
    VkPipelineCache cache;
} VulkanKernel;

VkPipeline vulkan_pipeline_of(const Executable *executable) {
    return ((const VulkanKernel *)executable)->pipeline;
}

static plait_status create_set_layout(VulkanDriver *driver, int set, VkDescriptorType type,
                                      uint32_t count) {
    VkDescriptorSetLayoutBinding bindings[MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++) {
        bindings[i] = (VkDescriptorSetLayoutBinding){.binding = i,
                                                     .descriptorType = type,
                                                     .descriptorCount = 1,
                                                     .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT};
    }
    VkDescriptorSetLayoutCreateInfo info = {.sType =
                                                VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                            .bindingCount = count,
                                            .pBindings = bindings};
    VULKAN_CREATE(driver, DescriptorSetLayout, &info, &driver->set_layouts[set]);
    return PLAIT_OK;
}

plait_status vulkan_layouts_create(VulkanDriver *driver) {
    VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                       .setLayoutCount = 1,
                                       .pSetLayouts = driver->set_layouts};
    TRY(create_set_layout(driver, SPIRV_ARGUMENT_SET, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
                          1));
    if (!vulkan_uses_addresses(driver)) {
        TRY(create_set_layout(driver, SPIRV_BUFFER_SET, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                              driver->target.max_bindings));
        info.setLayoutCount = 2;
    }
    VULKAN_CREATE(driver, PipelineLayout, &info, &driver->pipeline_layout);
    return PLAIT_OK;
}

void vulkan_layouts_destroy(VulkanDriver *driver) {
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

static plait_status create_pipeline(VulkanDriver *driver, const Ir *ir, VulkanKernel *kernel) {
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = driver->target.subgroup_size};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = kernel->module,
                  .pName = "main"},
        .layout = driver->pipeline_layout};
    if (spirv_needs_full_subgroups(ir, &driver->target)) {
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
        if (driver->adapter->has_many_subgroup_sizes) info.stage.pNext = &subgroup;
    }
    VkResult result = vulkan.CreateComputePipelines(driver->device, kernel->cache, 1, &info, NULL,
                                                    &kernel->pipeline);
    if (result == VK_SUCCESS) return PLAIT_OK;
    plait_status status = vulkan_check(result, "build a pipeline");
    if (status == PLAIT_ERROR_DEVICE && result != VK_ERROR_DEVICE_LOST) status = PLAIT_ERROR_KERNEL;
    return FAIL(status, "kernel %s: %s", ir->name, error_detail());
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
    vulkan.DestroyPipelineCache(driver->device, kernel->cache, NULL);
    vulkan.DestroyShaderModule(driver->device, kernel->module, NULL);
    bytes_free(&strict);
    if (status == PLAIT_OK) {
        *executable = (Executable *)kernel;
    } else {
        free(kernel);
    }
    return status;
}

void vulkan_unload(Driver *handle, Executable *executable) {
    vulkan.DestroyPipeline(vulkan_driver(handle)->device, vulkan_pipeline_of(executable), NULL);
    free(executable);
}
