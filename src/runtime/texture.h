/* The textures that launches sample.
 *
 * A texture is a copy of a buffer in the device's own layout. It stays with that buffer, and is
 * filled again only after the buffer has been written. When the buffer is released the texture
 * becomes a spare, for the next image of its shape. Its bytes count as the pool's.
 *
 * Here an `image` is the TextureShape of what a buffer holds, which may have 3 channels. */
#ifndef PLAIT_RUNTIME_TEXTURE_H
#define PLAIT_RUNTIME_TEXTURE_H

#include "runtime/device.h"

/* Describes a tensor with `rank` spatial `sizes`, which its number of channels follows. */
TextureShape texture_image(plait_dtype dtype, uint32_t rank, const int64_t *sizes);

/* Fails, naming the feature or limit, unless the device can make a texture of such a tensor. */
plait_status texture_check(const Device *device, plait_dtype dtype, uint32_t rank,
                           const int64_t *sizes);

/* Does whatever texture_bind() might fail at for lack of memory. */
plait_status texture_prepare(Device *device, Buffer *buffer, const TextureShape *image);

/* Gives the binding of a prepared texture, and queues its filling if it is stale. */
plait_status texture_bind(Device *device, Buffer *buffer, const TextureShape *image, Span *span);

/* For a buffer that is about to be written; and for one that has lost its last reference. */
void textures_outdate(Buffer *buffer);
void textures_detach(Device *device, Buffer *buffer);

/* No queued work may be left. */
void textures_drop_spares(Device *device);

#endif
