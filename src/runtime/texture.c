#include "runtime/texture.h"

#include "core/error.h"
#include "kernel/compile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SPARES = 8, PACK_GROUP_BYTES = 128 * 4 };

typedef struct Texture {
    struct Texture *next;
    TextureShape image;
    Span span;
    bool is_current;
} Texture;

TextureShape texture_image(plait_dtype dtype, uint32_t rank, const int64_t *sizes) {
    TextureShape image = {dtype, (uint32_t)sizes[rank], rank == 3 ? 3 : 2, {1, 1, 1}};
    for (uint32_t axis = 0; axis < rank; axis++)
        image.sizes[axis] = (uint32_t)sizes[rank - 1 - axis];
    return image;
}

/* No API promises to filter 3 channels. */
static TextureShape hardware_shape(const Device *device, const TextureShape *image) {
    TextureShape shape = *image;
    if (shape.channels == 3 || device->target.needs_four_channels) shape.channels = 4;
    return shape;
}

static uint32_t texel_bytes(const TextureShape *shape) {
    return shape->channels * (uint32_t)plait_dtype_size(shape->dtype);
}

static uint32_t row_bytes(const Device *device, const TextureShape *image) {
    TextureShape shape = hardware_shape(device, image);
    return (uint32_t)round_up((int64_t)shape.sizes[0] * texel_bytes(&shape),
                              device->backend->textures->row_alignment);
}

static uint64_t whole_bytes(const Device *device, const TextureShape *image) {
    return (uint64_t)row_bytes(device, image) * image->sizes[1] * image->sizes[2];
}

static bool needs_packing(const Device *device, const TextureShape *image) {
    return row_bytes(device, image) != image->sizes[0] * texel_bytes(image);
}

plait_status texture_check(const Device *device, plait_dtype dtype, uint32_t rank,
                           const int64_t *sizes) {
    const Target *target = &device->target;
    plait_feature needed = PLAIT_FEATURE_TEXTURES;
    if (dtype == PLAIT_F32 && target_has(target, needed)) needed = PLAIT_FEATURE_F32_TEXTURES;
    TRY(device_check_feature(device, needed));
    int64_t most = rank == 3 ? target->max_solid_texture_side : target->max_flat_texture_side;
    most = min_i64(most, (1 << TEXTURE_SIZE_BITS) - 1);
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (sizes[axis] <= most) continue;
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "a size of %" PRId64 " passes the limit of %" PRId64
                    " for a %u-D texture on %s",
                    sizes[axis], most, rank, device->selector);
    }
    TextureShape image = texture_image(dtype, rank, sizes);
    /* The packing kernel counts bytes in 32 bits. */
    uint64_t most_bytes =
        target->max_buffer_bytes < UINT32_MAX ? target->max_buffer_bytes : UINT32_MAX;
    if (whole_bytes(device, &image) <= most_bytes) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "a texture needs %" PRIu64 " bytes, over the limit of %" PRIu64 " on %s",
                whole_bytes(device, &image), most_bytes, device->selector);
}

/* The link to the texture of that image, or else the one that ends the list. */
static Texture **find(Texture **link, const TextureShape *image) {
    while (*link && memcmp(&(*link)->image, image, sizeof *image) != 0) link = &(*link)->next;
    return link;
}

static plait_status take_memory(Device *device, Texture *texture) {
    TextureShape shape = hardware_shape(device, &texture->image);
    TRY(pool_check_room(device, texture->span.size));
    return DRIVER_CALL(device, textures->create, &shape, &texture->span.memory);
}

static plait_status make_room_and_take(Device *device, Texture *texture) {
    int spare_count = 0;
    for (const Texture *spare = device->spare_textures; spare; spare = spare->next) spare_count++;
    if (spare_count >= MOST_SPARES) {
        TRY(device_wait(device));
        textures_drop_spares(device);
    }
    plait_status status = take_memory(device, texture);
    if (status != PLAIT_ERROR_MEMORY) return status;
    TRY(pool_trim(device));
    status = take_memory(device, texture);
    if (status != PLAIT_ERROR_MEMORY) return status;
    return FAIL(status, "out of memory on %s, asked for a texture of %" PRIu64 " bytes: %s",
                device->selector, texture->span.size, error_detail());
}

static plait_status add_spare(Device *device, const TextureShape *image) {
    Texture *texture = malloc(sizeof *texture);
    if (!texture) return FAIL_HOST_MEMORY();
    *texture = (Texture){
        .image = *image,
        .span.size = (uint64_t)round_up((int64_t)whole_bytes(device, image), SPAN_ALIGNMENT)};
    plait_status status = make_room_and_take(device, texture);
    if (status != PLAIT_OK) {
        free(texture);
        return status;
    }
    device->pool.bytes_reserved += texture->span.size;
    device->pool.allocations++;
    texture->next = device->spare_textures;
    device->spare_textures = texture;
    return PLAIT_OK;
}

static void move_first(Texture **from, Texture **to) {
    Texture *texture = *from;
    *from = texture->next;
    texture->next = *to;
    texture->is_current = false;
    *to = texture;
}

static plait_status find_packer(Device *device, Kernel **kernel) {
    static const char FILE_NAME[] = "texture_pack.pk";
    KernelKey key = {FILE_NAME, sizeof FILE_NAME};
    *kernel = kernel_cache_find(device, key);
    if (*kernel) return PLAIT_OK;
    TRY(kernel_cache_request(device, key, kernel_file(FILE_NAME), kernel));
    return kernel_cache_build(device);
}

plait_status texture_prepare(Device *device, Buffer *buffer, const TextureShape *image) {
    if (!*find(&buffer->textures, image)) {
        if (!*find(&device->spare_textures, image)) TRY(add_spare(device, image));
        move_first(find(&device->spare_textures, image), &buffer->textures);
        pool_note_use(&device->pool, buffer->textures->span.size);
    }
    if (!needs_packing(device, image)) return PLAIT_OK;
    Kernel *packer = NULL;
    TRY(find_packer(device, &packer));
    /* This leaves one in the pool for fill() to find. */
    Buffer *rows = NULL;
    TRY(pool_acquire(device, whole_bytes(device, image), &rows));
    buffer_release(device, rows);
    return PLAIT_OK;
}

static plait_status pack(Device *device, const TextureShape *image, Span pixels, Span rows) {
    Kernel *packer = NULL;
    TRY(find_packer(device, &packer));
    TextureShape shape = hardware_shape(device, image);
    uint64_t bytes = whole_bytes(device, image);
    int64_t groups = ceil_div((int64_t)bytes, PACK_GROUP_BYTES);
    int64_t group_rows = ceil_div(groups, device->target.max_groups[0]);
    uint32_t words[] = {(uint32_t)(bytes / 4), row_bytes(device, image) / 4, image->sizes[0],
                        texel_bytes(image), (uint32_t)__builtin_ctz(texel_bytes(&shape))};
    Command launch = {.kind = COMMAND_LAUNCH,
                      .needs_barrier = true,
                      .executable = packer->executable,
                      .groups = {(uint32_t)ceil_div(groups, group_rows), (uint32_t)group_rows, 1},
                      .binding_count = 2,
                      .bindings = (Span[]){pixels, rows},
                      .argument_bytes = sizeof words,
                      .arguments = words};
    packer->launches++;
    device->kernel_launches++;
    return device->profiler.is_on ? profiler_submit(device, packer, &launch)
                                  : DRIVER_CALL(device, submit, &launch);
}

static plait_status copy_rows(Device *device, const Texture *texture, Span rows) {
    TextureShape shape = hardware_shape(device, &texture->image);
    return DRIVER_CALL(device, textures->fill, texture->span.memory, &shape, rows,
                       row_bytes(device, &shape));
}

/* These commands are ordered against all others, so no hazard needs noting. */
static plait_status fill(Device *device, const Texture *texture, const Buffer *buffer) {
    if (!needs_packing(device, &texture->image)) return copy_rows(device, texture, buffer->span);
    Buffer *rows = NULL;
    TRY(pool_acquire(device, whole_bytes(device, &texture->image), &rows));
    plait_status status = pack(device, &texture->image, buffer->span, rows->span);
    if (status == PLAIT_OK) status = copy_rows(device, texture, rows->span);
    buffer_release(device, rows);
    return status;
}

plait_status texture_bind(Device *device, Buffer *buffer, const TextureShape *image, Span *span) {
    Texture *texture = *find(&buffer->textures, image);
    if (!texture) return FAIL(PLAIT_ERROR_ARGUMENT, "a texture was bound before it was prepared");
    *span = texture->span;
    if (texture->is_current) return PLAIT_OK;
    TRY(fill(device, texture, buffer));
    device->texture_fills++;
    /* A user's memory may change unseen. */
    texture->is_current = !buffer_is_imported(buffer);
    return PLAIT_OK;
}

void textures_outdate(Buffer *buffer) {
    for (Texture *texture = buffer->textures; texture; texture = texture->next)
        texture->is_current = false;
}

void textures_detach(Device *device, Buffer *buffer) {
    while (buffer->textures) {
        device->pool.bytes_in_use -= buffer->textures->span.size;
        move_first(&buffer->textures, &device->spare_textures);
    }
}

void textures_drop_spares(Device *device) {
    while (device->spare_textures) {
        Texture *texture = device->spare_textures;
        device->spare_textures = texture->next;
        DRIVER_RETURN(device, textures->destroy, texture->span.memory);
        device->pool.bytes_reserved -= texture->span.size;
        free(texture);
    }
}
