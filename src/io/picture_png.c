/* PNG through libpng, which reports an error by a jump. Whatever must outlast one is in a Codec. */
#include "picture.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEFLATION = 1032 };

typedef struct Codec {
    png_structp png;
    png_infop info;
    plait_status status;
    Stream stream;
    Output *output;
} Codec;

static void check(Codec *codec, plait_status status) {
    if (status == PLAIT_OK) return;
    codec->status = status;
    png_longjmp(codec->png, 1);
}

static void on_error(png_structp png, const char *message) {
    Codec *codec = png_get_error_ptr(png);
    if (codec->status == PLAIT_OK) codec->status = DAMAGED("damaged PNG: %s", message);
    png_longjmp(png, 1);
}

/* libpng warns of what leaves the pixels whole. */
static void on_warning(png_structp png, const char *message) {
    (void)png;
    (void)message;
}

/* libpng would go on without a chunk for which it has no room. */
static void *allocate(png_structp png, png_alloc_size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) ((Codec *)png_get_mem_ptr(png))->status = NO_MEMORY();
    return memory;
}

static void release(png_structp png, void *memory) {
    (void)png;
    free(memory);
}

static void read_bytes(png_structp png, png_bytep out, size_t bytes) {
    Codec *codec = png_get_io_ptr(png);
    check(codec, stream_read(&codec->stream, out, bytes, "the next part"));
}

static void write_bytes(png_structp png, png_bytep data, size_t bytes) {
    Codec *codec = png_get_io_ptr(png);
    check(codec, output_write(codec->output, data, bytes));
}

static void flush_nothing(png_structp png) {
    (void)png;
}

static void read_header(Codec *codec, Picture *picture) {
    png_structp png = codec->png;
    png_set_read_fn(png, codec, read_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_chunk_malloc_max(png, (png_alloc_size_t)codec->stream.left);
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    /* Text and colour profiles are passed over, and never inflated. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
    png_read_info(png, codec->info);
    picture->height = png_get_image_height(png, codec->info);
    picture->width = png_get_image_width(png, codec->info);
    check(codec, picture_check_size(picture->height, picture->width));
    const uint64_t stored_bytes = (uint64_t)picture->height * png_get_rowbytes(png, codec->info);
    check(codec, stream_expect(&codec->stream, stored_bytes / MOST_DEFLATION,
                               "at the very least, an image of its size"));
}

static void read_picture(Codec *codec, Picture *picture) {
    png_structp png = codec->png;
    read_header(codec, picture);
    png_set_expand(png);
    png_set_swap(png);
    const int pass_count = png_set_interlace_handling(png);
    png_read_update_info(png, codec->info);
    picture->channels = png_get_channels(png, codec->info);
    if (png_get_bit_depth(png, codec->info) == 16) picture->dtype = PLAIT_U16;
    check(codec, picture_allocate(picture));
    for (int pass = 0; pass < pass_count; pass++) {
        for (int64_t row = 0; row < picture->height; row++)
            png_read_row(png, picture_row(picture, row), NULL);
    }
    png_read_end(png, codec->info);
    png_uint_32 bytes = 0;
    png_bytep tags = NULL;
    if (png_get_eXIf_1(png, codec->info, &bytes, &tags))
        check(codec, picture_read_exif(picture, tags, bytes));
}

static void write_picture(Codec *codec, Picture *picture) {
    static const int TYPES[] = {[1] = PNG_COLOR_TYPE_GRAY,
                                PNG_COLOR_TYPE_GRAY_ALPHA,
                                PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGB_ALPHA};
    png_structp png = codec->png;
    png_set_write_fn(png, codec, write_bytes, flush_nothing);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_IHDR(png, codec->info, (png_uint_32)picture->width, (png_uint_32)picture->height,
                 picture->dtype == PLAIT_U16 ? 16 : 8, TYPES[picture->channels], PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, codec->info);
    png_set_swap(png);
    for (int64_t row = 0; row < picture->height; row++)
        png_write_row(png, picture_row(picture, row));
    png_write_end(png, NULL);
}

static void run(void (*work)(Codec *, Picture *), Codec *codec, Picture *picture) {
    codec->info = png_create_info_struct(codec->png);
    if (!codec->info) {
        codec->status = NO_MEMORY();
        return;
    }
    if (setjmp(png_jmpbuf(codec->png)) == 0) work(codec, picture);
}

plait_status decode_png(Input *input, Picture *picture) {
    Codec codec = {.stream = input_stream(input)};
    codec.png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, &codec, on_error, on_warning,
                                         &codec, allocate, release);
    run(read_picture, &codec, picture);
    png_destroy_read_struct(&codec.png, &codec.info, NULL);
    return codec.status;
}

plait_status encode_png(Output *output, const Picture *picture) {
    Codec codec = {.output = output};
    codec.png = png_create_write_struct_2(PNG_LIBPNG_VER_STRING, &codec, on_error, on_warning,
                                          &codec, allocate, release);
    run(write_picture, &codec, (Picture *)picture);
    png_destroy_write_struct(&codec.png, &codec.info);
    return codec.status;
}
