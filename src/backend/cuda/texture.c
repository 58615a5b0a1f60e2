/* Textures as CUDA arrays, each with one texture object for every sampler. */
#include "backend/cuda/device.h"
#include "core/error.h"

#include <stdlib.h>

static int format_of(plait_dtype dtype) {
    if (dtype == PLAIT_U8) return CUDA_FORMAT_U8;
    return dtype == PLAIT_F16 ? CUDA_FORMAT_F16 : CUDA_FORMAT_F32;
}

static plait_status create_parts(const TextureShape *shape, CudaMemory *texture) {
    CudaArrayShape array_shape = {
        .sizes = {shape->sizes[0], shape->sizes[1], shape->rank == 3 ? shape->sizes[2] : 0},
        .format = format_of(shape->dtype),
        .channels = shape->channels};
    CudaArray *array = NULL;
    TRY(CUDA_CALL(cuArray3DCreate, &array, &array_shape));
    texture->array = array;
    for (int i = 0; i < SAMPLER_COUNT; i++) {
        int address = i == SAMPLER_REPEATING ? CUDA_ADDRESS_WRAP : CUDA_ADDRESS_CLAMP;
        CudaSampling sampling = {.address_modes = {address, address, address},
                                 .is_linear = i != SAMPLER_NEAREST,
                                 .flags = CUDA_NORMALIZED_COORDINATES};
        uint64_t object = 0;
        TRY(CUDA_CALL(cuTexObjectCreate, &object, &(CudaResource){.array = array}, &sampling,
                      NULL));
        texture->samplers[i] = object;
    }
    return PLAIT_OK;
}

static void destroy(Driver *driver, Memory *memory) {
    CudaMemory *texture = (CudaMemory *)memory;
    bool has_entered = cuda_enter_quietly(driver);
    for (int i = 0; i < SAMPLER_COUNT; i++) {
        if (texture->samplers[i]) cuda_api.cuTexObjectDestroy(texture->samplers[i]);
    }
    if (texture->array) cuda_api.cuArrayDestroy(texture->array);
    if (has_entered) cuda_leave(PLAIT_OK);
    free(texture);
}

static plait_status create(Driver *driver, const TextureShape *shape, Memory **memory) {
    CudaMemory *texture = calloc(1, sizeof *texture);
    if (!texture) return FAIL_HOST_MEMORY();
    plait_status status = cuda_enter(driver);
    if (status == PLAIT_OK) status = cuda_leave(create_parts(shape, texture));
    if (status == PLAIT_OK) {
        *memory = (Memory *)texture;
    } else {
        destroy(driver, (Memory *)texture);
    }
    return status;
}

/* A wrapped buffer may be the host's memory, so the driver is left to tell what kind it is. */
static plait_status fill(Driver *driver, Memory *texture, const TextureShape *shape, Span texels,
                         uint32_t row_bytes) {
    CudaBoxCopy copy = {
        .from = {.memory_type = CUDA_MEMORY_TYPE_UNIFIED,
                 .address = cuda_address(texels),
                 .row_bytes = row_bytes,
                 .rows = shape->sizes[1]},
        .to = {.memory_type = CUDA_MEMORY_TYPE_ARRAY, .array = ((CudaMemory *)texture)->array},
        .sizes = {row_bytes, shape->sizes[1], shape->sizes[2]}};
    TRY(cuda_enter(driver));
    return cuda_leave(CUDA_CALL(cuMemcpy3DAsync, &copy, ((CudaDevice *)driver)->stream));
}

const TextureUnit CUDA_TEXTURES = {
    .row_alignment = 1, .create = create, .destroy = destroy, .fill = fill};
