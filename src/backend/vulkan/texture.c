/* Textures as sampled images, each bound once with every sampler. */
#include "backend/vulkan/driver.h"

#include "core/error.h"

#include <stdlib.h>

typedef struct {
    /* Only its memory. First, so that a texture is a Memory like any other. */
    VulkanBuffer storage;
    VkImage image;
    VkImageView view;
} VulkanTexture;

/* For 1, 2 and 4 channels. Vulkan promises to filter all but those of f32. */
static const VkFormat U8_FORMATS[] = {VK_FORMAT_R8_UNORM, VK_FORMAT_R8G8_UNORM,
                                      VK_FORMAT_R8G8B8A8_UNORM};
static const VkFormat F16_FORMATS[] = {VK_FORMAT_R16_SFLOAT, VK_FORMAT_R16G16_SFLOAT,
                                       VK_FORMAT_R16G16B16A16_SFLOAT};
static const VkFormat F32_FORMATS[] = {VK_FORMAT_R32_SFLOAT, VK_FORMAT_R32G32_SFLOAT,
                                       VK_FORMAT_R32G32B32A32_SFLOAT};

static const VkImageSubresourceRange WHOLE_IMAGE = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

void vulkan_find_textures(const Adapter *adapter, Target *target) {
    target->features |= PLAIT_FEATURE_TEXTURES;
    target->max_flat_texture_side = adapter->limits.maxImageDimension2D;
    target->max_solid_texture_side = adapter->limits.maxImageDimension3D;
    for (size_t i = 0; i < COUNT_OF(F32_FORMATS); i++) {
        VkFormatProperties format;
        vulkan.GetPhysicalDeviceFormatProperties(adapter->handle, F32_FORMATS[i], &format);
        if (!(format.optimalTilingFeatures & VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT))
            return;
    }
    target->features |= PLAIT_FEATURE_F32_TEXTURES;
}

static plait_status create_samplers(VulkanDriver *driver) {
    for (int i = 0; i < SAMPLER_COUNT; i++) {
        if (driver->samplers[i]) continue;
        VkFilter filter = i == SAMPLER_NEAREST ? VK_FILTER_NEAREST : VK_FILTER_LINEAR;
        VkSamplerAddressMode address = i == SAMPLER_REPEATING
                                           ? VK_SAMPLER_ADDRESS_MODE_REPEAT
                                           : VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE;
        VkSamplerCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
                                    .magFilter = filter,
                                    .minFilter = filter,
                                    .addressModeU = address,
                                    .addressModeV = address,
                                    .addressModeW = address};
        VULKAN_CREATE(driver, Sampler, &info, &driver->samplers[i]);
    }
    return PLAIT_OK;
}

void vulkan_write_texture(VulkanDriver *driver, VkDescriptorSet set, uint32_t binding, Span span) {
    VkDescriptorImageInfo images[SAMPLER_COUNT];
    for (int i = 0; i < SAMPLER_COUNT; i++) {
        images[i] =
            (VkDescriptorImageInfo){driver->samplers[i], ((const VulkanTexture *)span.memory)->view,
                                    VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
    }
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = set,
                                  .dstBinding = binding,
                                  .descriptorCount = SAMPLER_COUNT,
                                  .descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                  .pImageInfo = images};
    vulkan.UpdateDescriptorSets(driver->device, 1, &write, 0, NULL);
}

static VkFormat format_of(const TextureShape *shape) {
    if (shape->dtype == PLAIT_U8) return U8_FORMATS[shape->channels / 2];
    return (shape->dtype == PLAIT_F16 ? F16_FORMATS : F32_FORMATS)[shape->channels / 2];
}

static VkExtent3D extent_of(const TextureShape *shape) {
    return (VkExtent3D){shape->sizes[0], shape->sizes[1], shape->sizes[2]};
}

static plait_status create_parts(VulkanDriver *driver, const TextureShape *shape,
                                 VulkanTexture *texture) {
    TRY(create_samplers(driver));
    VkImageCreateInfo image = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                               .imageType = shape->rank == 3 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
                               .format = format_of(shape),
                               .extent = extent_of(shape),
                               .mipLevels = 1,
                               .arrayLayers = 1,
                               .samples = VK_SAMPLE_COUNT_1_BIT,
                               .usage =
                                   VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VULKAN_CREATE(driver, Image, &image, &texture->image);
    VkMemoryRequirements needs;
    vulkan.GetImageMemoryRequirements(driver->device, texture->image, &needs);
    TRY(vulkan_check(
        vulkan_take_memory(driver, &needs, BUFFER_FOR_TENSORS, false, &texture->storage),
        "allocate a texture"));
    TRY(vulkan_check(
        vulkan.BindImageMemory(driver->device, texture->image, texture->storage.memory, 0),
        "allocate a texture"));
    VkImageViewCreateInfo view = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                  .image = texture->image,
                                  .viewType = shape->rank == 3 ? VK_IMAGE_VIEW_TYPE_3D
                                                               : VK_IMAGE_VIEW_TYPE_2D,
                                  .format = image.format,
                                  .subresourceRange = WHOLE_IMAGE};
    VULKAN_CREATE(driver, ImageView, &view, &texture->view);
    return PLAIT_OK;
}

static void destroy(Driver *handle, Memory *memory) {
    VulkanDriver *driver = vulkan_driver(handle);
    VulkanTexture *texture = (VulkanTexture *)memory;
    vulkan.DestroyImageView(driver->device, texture->view, NULL);
    vulkan.DestroyImage(driver->device, texture->image, NULL);
    vulkan_buffer_destroy(driver, &texture->storage);
    free(texture);
}

static plait_status create(Driver *handle, const TextureShape *shape, Memory **memory) {
    VulkanTexture *texture = calloc(1, sizeof *texture);
    if (!texture) return FAIL_HOST_MEMORY();
    plait_status status = create_parts(vulkan_driver(handle), shape, texture);
    if (status == PLAIT_OK) {
        *memory = (Memory *)texture;
    } else {
        destroy(handle, (Memory *)texture);
    }
    return status;
}

/* Also a barrier between all earlier and all later commands. */
static void change_layout(const Encoder *encoder, VkImage image, VkImageLayout from,
                          VkImageLayout to) {
    VkMemoryBarrier all = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                           .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                           .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    VkImageMemoryBarrier change = {.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                   .srcAccessMask = all.srcAccessMask,
                                   .dstAccessMask = all.dstAccessMask,
                                   .oldLayout = from,
                                   .newLayout = to,
                                   .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                   .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                   .image = image,
                                   .subresourceRange = WHOLE_IMAGE};
    vulkan.CmdPipelineBarrier(encoder->commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                              VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 1, &all, 0, NULL, 1, &change);
}

static plait_status fill(Driver *handle, Memory *texture, const TextureShape *shape, Span texels,
                         uint32_t row_bytes) {
    (void)row_bytes;
    const VkImageLayout receiving = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    VkImage image = ((VulkanTexture *)texture)->image;
    const Encoder *encoder = NULL;
    TRY(vulkan_batch_open(vulkan_driver(handle), 0, 0, &encoder));
    VkBufferImageCopy region = {.bufferOffset = texels.offset,
                                .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                .imageExtent = extent_of(shape)};
    change_layout(encoder, image, VK_IMAGE_LAYOUT_UNDEFINED, receiving);
    vulkan.CmdCopyBufferToImage(encoder->commands, vulkan_buffer_of(texels)->handle, image,
                                receiving, 1, &region);
    change_layout(encoder, image, receiving, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
    return PLAIT_OK;
}

const TextureUnit VULKAN_TEXTURES = {
    .row_alignment = 1, .create = create, .destroy = destroy, .fill = fill};
