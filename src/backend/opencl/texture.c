/* Textures as image objects. Their samplers are constants in the kernel's source. */
#include "backend/opencl/device.h"
#include "core/error.h"

static ClImageFormat format_of(const TextureShape *shape) {
    static const uint32_t ORDERS[] = {[1] = OPENCL_R, [2] = OPENCL_RG, [4] = OPENCL_RGBA};
    ClImageFormat format = {ORDERS[shape->channels], OPENCL_FLOAT};
    if (shape->dtype == PLAIT_U8) format.type = OPENCL_UNORM_INT8;
    if (shape->dtype == PLAIT_F16) format.type = OPENCL_HALF_FLOAT;
    return format;
}

static plait_status create(Driver *driver, const TextureShape *shape, Memory **texture) {
    const OpenclDevice *device = opencl_device(driver);
    ClImageFormat format = format_of(shape);
    ClImageShape image_shape = {.type = shape->rank == 3 ? OPENCL_MEM_OBJECT_IMAGE3D
                                                         : OPENCL_MEM_OBJECT_IMAGE2D,
                                .sizes = {shape->sizes[0], shape->sizes[1], shape->sizes[2]}};
    ClResult result = OPENCL_SUCCESS;
    ClBuffer *image = opencl_api.clCreateImage(device->context, OPENCL_MEM_READ_ONLY, &format,
                                               &image_shape, NULL, &result);
    if (result == OPENCL_IMAGE_FORMAT_NOT_SUPPORTED) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "the OpenCL device has no textures of %s with %u channels",
                    plait_dtype_name(shape->dtype), shape->channels);
    }
    TRY(opencl_settle(device, image, "clCreateImage", result));
    *texture = (Memory *)image;
    return PLAIT_OK;
}

static void destroy(Driver *driver, Memory *texture) {
    (void)driver;
    opencl_api.clReleaseMemObject((ClBuffer *)texture);
}

static plait_status fill(Driver *driver, Memory *texture, const TextureShape *shape, Span texels,
                         uint32_t row_bytes) {
    (void)row_bytes;
    const size_t origin[3] = {0}, sizes[] = {shape->sizes[0], shape->sizes[1], shape->sizes[2]};
    return OPENCL_CALL(clEnqueueCopyBufferToImage, opencl_device(driver)->queue,
                       opencl_buffer(texels), (ClBuffer *)texture, texels.offset, origin, sizes, 0,
                       NULL, NULL);
}

const TextureUnit OPENCL_TEXTURES = {
    .row_alignment = 1, .create = create, .destroy = destroy, .fill = fill};
