/* PNG and JPEG files. */
#ifndef IO_PICTURE_H
#define IO_PICTURE_H

#include "io.h"

#define PNG_MAGIC "\x89PNG\r\n\x1a\n"
#define JPEG_MAGIC "\xff\xd8\xff"
/* What comes before the tags in a JPEG file, and not in a PNG file. */
#define EXIF_MAGIC "Exif\0"

/* Pixels in host memory, in row-major order with their channels last. */
typedef struct Picture {
    int64_t height, width, channels;
    plait_dtype dtype;
    unsigned char *pixels;
    int orientation; /* EXIF's, or 0. */
} Picture;

static inline unsigned char *picture_row(const Picture *picture, int64_t row) {
    return picture->pixels +
           (size_t)(row * picture->width * picture->channels) * plait_dtype_size(picture->dtype);
}

/* picture.c */

plait_status picture_check_size(int64_t height, int64_t width);
plait_status picture_allocate(Picture *picture);
/* Tags that make no sense say nothing, and are no error. */
plait_status picture_read_exif(Picture *picture, const void *tags, size_t bytes);
/* Loads the one tensor of `contents`, whose format is known. */
plait_status picture_load(Input *input, Contents *contents);
plait_status picture_save(Output *output, const plait_archive *archive);
plait_status picture_save_as(Output *output, plait_tensor image, plait_file_format format,
                             int quality);

/* The codecs. The caller frees the pixels of a decoder, even after a failure. */

plait_status decode_png(Input *input, Picture *picture);
plait_status encode_png(Output *output, const Picture *picture);
plait_status decode_jpeg(Input *input, Picture *picture);
plait_status encode_jpeg(Output *output, const Picture *picture, int quality);

#endif
