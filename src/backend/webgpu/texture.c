/* Textures, and the samplers that every kernel with one is given. */
#include "backend/webgpu/device.h"
#include "core/error.h"

#include <stdlib.h>

static plait_status create_samplers(WebgpuDevice *device) {
    for (int i = 0; i < SAMPLER_COUNT; i++) {
        if (device->samplers[i]) continue;
        uint32_t address = i == SAMPLER_REPEATING ? WGPU_ADDRESS_REPEAT : WGPU_ADDRESS_CLAMP;
        uint32_t filter = i == SAMPLER_NEAREST ? WGPU_TEXELS_NEAREST : WGPU_TEXELS_LINEAR;
        WgpuSamplerDescriptor descriptor = {.address_modes = {address, address, address},
                                            .filters = {filter, filter, WGPU_TEXELS_NEAREST},
                                            .anisotropy = 1};
        WgpuSampler *sampler = wgpu.DeviceCreateSampler(device->handle, &descriptor);
        plait_status status = webgpu_check(device, "make a sampler");
        if (status != PLAIT_OK) {
            wgpu.SamplerRelease(sampler);
            return status;
        }
        device->samplers[i] = sampler;
    }
    return PLAIT_OK;
}

static uint32_t format_of(const TextureShape *shape) {
    static const uint32_t FORMATS[][3] = {{WGPU_FORMAT_R8, WGPU_FORMAT_RG8, WGPU_FORMAT_RGBA8},
                                          {WGPU_FORMAT_R16, WGPU_FORMAT_RG16, WGPU_FORMAT_RGBA16},
                                          {WGPU_FORMAT_R32, WGPU_FORMAT_RG32, WGPU_FORMAT_RGBA32}};
    return FORMATS[plait_dtype_size(shape->dtype) / 2][shape->channels / 2];
}

static plait_status create_parts(WebgpuDevice *device, const TextureShape *shape,
                                 WebgpuBuffer *texture) {
    TRY(create_samplers(device));
    WgpuTextureDescriptor descriptor = {
        .usage = WGPU_TEXTURE_COPY_DESTINATION | WGPU_TEXTURE_SAMPLED,
        .rank = shape->rank,
        .sizes = {shape->sizes[0], shape->sizes[1], shape->sizes[2]},
        .format = format_of(shape),
        .levels = 1,
        .samples = 1};
    texture->texture = wgpu.DeviceCreateTexture(device->handle, &descriptor);
    /* The request is valid, as for a buffer. */
    if (webgpu_has_failed(device)) device->is_out_of_memory = true;
    TRY(webgpu_check(device, "make a texture"));
    texture->view = wgpu.TextureCreateView(texture->texture, NULL);
    return webgpu_check(device, "make a texture");
}

static void destroy(Driver *driver, Memory *memory) {
    WebgpuBuffer *texture = (WebgpuBuffer *)memory;
    webgpu_groups_forget(webgpu_device(driver));
    if (texture->view) wgpu.TextureViewRelease(texture->view);
    if (texture->texture) wgpu.TextureRelease(texture->texture);
    free(texture);
}

static plait_status create(Driver *driver, const TextureShape *shape, Memory **memory) {
    WebgpuDevice *device = webgpu_device(driver);
    WebgpuBuffer *texture = calloc(1, sizeof *texture);
    if (!texture) return FAIL_HOST_MEMORY();
    plait_status status = WEBGPU_SCOPED(device, create_parts(device, shape, texture));
    if (status == PLAIT_OK) {
        *memory = (Memory *)texture;
    } else {
        destroy(driver, (Memory *)texture);
    }
    return status;
}

static plait_status encode_fill(WebgpuDevice *device, WgpuTexture *texture,
                                const TextureShape *shape, Span texels, uint32_t row_bytes) {
    TRY(webgpu_span_check(device, texels));
    WebgpuBuffer *source = webgpu_buffer(texels);
    WgpuTexelRows from = {texels.offset, row_bytes, shape->sizes[1], source->handle};
    WgpuTexelPlace to = {.texture = texture, .aspect = WGPU_ASPECT_ALL};
    wgpu.CommandEncoderCopyBufferToTexture(webgpu_encoder(device), &from, &to, shape->sizes);
    source->last_batch = device->batch_number;
    return webgpu_check(device, "fill a texture");
}

static plait_status fill(Driver *driver, Memory *texture, const TextureShape *shape, Span texels,
                         uint32_t row_bytes) {
    WebgpuDevice *device = webgpu_device(driver);
    return WEBGPU_SCOPED(
        device, encode_fill(device, ((WebgpuBuffer *)texture)->texture, shape, texels, row_bytes));
}

const TextureUnit WEBGPU_TEXTURES = {
    .row_alignment = 256, .create = create, .destroy = destroy, .fill = fill};
