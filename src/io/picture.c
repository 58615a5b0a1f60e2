/* Between the pixels of a codec and a tensor. */
#include "picture.h"

#include <plait/image.h>
#include <plait/manipulation.h>

#include <inttypes.h>
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_QUALITY = 90, MOST_EXIF_BYTES = 65533 };

plait_status picture_check_size(int64_t height, int64_t width) {
    if (height <= PLAIT_IMAGE_MAX_PIXELS / width) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED,
                "%" PRId64 " rows of %" PRId64 " pixels are over the limit of %d pixels", height,
                width, PLAIT_IMAGE_MAX_PIXELS);
}

plait_status picture_allocate(Picture *picture) {
    picture->pixels = calloc((size_t)(picture->height * picture->width),
                             (size_t)picture->channels * plait_dtype_size(picture->dtype));
    return picture->pixels ? PLAIT_OK : NO_MEMORY();
}

plait_status picture_read_exif(Picture *picture, const void *tags, size_t bytes) {
    if (bytes > MOST_EXIF_BYTES) bytes = MOST_EXIF_BYTES;
    unsigned char *block = malloc(sizeof EXIF_MAGIC + bytes);
    ExifData *exif = block ? exif_data_new() : NULL;
    if (exif) {
        memcpy(block, EXIF_MAGIC, sizeof EXIF_MAGIC);
        memcpy(block + sizeof EXIF_MAGIC, tags, bytes);
        exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
        exif_data_load_data(exif, block, (unsigned)(sizeof EXIF_MAGIC + bytes));
        const ExifEntry *entry =
            exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
        const ExifByteOrder order = exif_data_get_byte_order(exif);
        if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size == 2)
            picture->orientation = exif_get_short(entry->data, order);
        if (entry && entry->format == EXIF_FORMAT_LONG && entry->size == 4)
            picture->orientation = exif_get_slong(entry->data, order);
        exif_data_unref(exif);
    }
    free(block);
    return exif ? PLAIT_OK : NO_MEMORY();
}

static plait_tensor upright(plait_tensor x, int orientation) {
    if (orientation < 2 || orientation > 8) return x;
    /* 5 to 8 are 1 to 4 after a transpose. */
    const int flips = (orientation - 1) % 4;
    if (orientation > 4) x = plait_permute_dims(x, PLAIT_AXES(1, 0, 2));
    if (flips == 1 || flips == 2) x = plait_flip(x, PLAIT_AXES(1));
    if (flips == 2 || flips == 3) x = plait_flip(x, PLAIT_AXES(0));
    return plait_copy(x);
}

static plait_tensor tensor_of(const Picture *picture, const Contents *contents) {
    static const plait_color_space SPACES[] = {
        [1] = PLAIT_COLOR_GRAY, PLAIT_COLOR_GRAY_ALPHA, PLAIT_COLOR_RGB, PLAIT_COLOR_RGBA};
    const plait_load_image_options *options = &contents->image_options;
    plait_tensor x = plait_from_host(
        contents->device, picture->dtype,
        PLAIT_SHAPE(picture->height, picture->width, picture->channels), picture->pixels);
    if (!options->ignore_orientation) x = upright(x, picture->orientation);
    if (!options->channels) return x;
    return plait_convert_color(x, SPACES[picture->channels], SPACES[options->channels]);
}

plait_status picture_load(Input *input, Contents *contents) {
    TRY(contents_reserve(contents, 1, 0));
    TRY(contents_add_name(contents, "", 0));
    Picture picture = {.dtype = PLAIT_U8};
    plait_status status =
        (contents->format == PLAIT_FILE_PNG ? decode_png : decode_jpeg)(input, &picture);
    if (status == PLAIT_OK) {
        plait_scope scope = plait_scope_begin();
        contents->tensors[0].tensor = plait_keep(tensor_of(&picture, contents));
        plait_scope_end(scope);
        status = plait_eval(contents->tensors[0].tensor);
    }
    free(picture.pixels);
    return status;
}

static plait_status describe(plait_tensor image, bool is_png, Picture *picture) {
    const plait_shape shape = plait_shape_of(image);
    *picture = (Picture){shape.dims[0], shape.dims[1], shape.rank == 3 ? shape.dims[2] : 1,
                         .dtype = plait_dtype_of(image)};
    if (picture->dtype != PLAIT_U8 && !(is_png && picture->dtype == PLAIT_U16)) {
        return FAIL(PLAIT_ERROR_DTYPE, "%s, not %s: scale, round and convert it",
                    is_png ? "PNG holds u8 or u16" : "JPEG holds u8",
                    plait_dtype_name(picture->dtype));
    }
    if (shape.rank < 2 || shape.rank > 3 || picture->channels > 4 || plait_size_of(image) == 0) {
        return FAIL(PLAIT_ERROR_SHAPE, "an image must have shape (height, width) or (height, "
                                       "width, 1 to 4 channels), and not be empty");
    }
    if (!is_png && picture->channels % 2 == 0)
        return FAIL(PLAIT_ERROR_SHAPE, "JPEG has no alpha channel: drop it, or use PNG");
    return picture_check_size(picture->height, picture->width);
}

plait_status picture_save_as(Output *output, plait_tensor image, plait_file_format format,
                             int quality) {
    Picture picture;
    TRY(describe(image, format == PLAIT_FILE_PNG, &picture));
    Elements elements;
    plait_status status = elements_fetch(image, &elements);
    picture.pixels = (unsigned char *)elements.data;
    if (status == PLAIT_OK) {
        status = format == PLAIT_FILE_PNG
                     ? encode_png(output, &picture)
                     : encode_jpeg(output, &picture, quality ? quality : DEFAULT_QUALITY);
    }
    elements_release(&elements);
    return status;
}

plait_status picture_save(Output *output, const plait_archive *archive) {
    return picture_save_as(output, archive->tensors[0].tensor, archive->format, 0);
}
