/* JPEG through libjpeg, which reports an error by a jump. Whatever must outlast one is in a Codec.
 */
#include "picture.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

/* These two need <stdio.h>, and this order. */
#include <jpeglib.h>

#include <jerror.h>

enum { BUFFER_BYTES = 1 << 14, EXIF_MARKER = JPEG_APP0 + 1 };

typedef struct Codec {
    union {
        struct jpeg_common_struct common;
        struct jpeg_decompress_struct reader;
        struct jpeg_compress_struct writer;
    };
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    struct jpeg_source_mgr source;
    struct jpeg_destination_mgr destination;
    jmp_buf escape;
    plait_status status;
    Picture *picture;
    Stream stream;
    Output *output;
    int quality;
    JOCTET buffer[BUFFER_BYTES];
} Codec;

static void check(Codec *codec, plait_status status) {
    if (status == PLAIT_OK) return;
    codec->status = status;
    longjmp(codec->escape, 1);
}

static void on_error(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    switch (jpeg->err->msg_code) {
    case JERR_OUT_OF_MEMORY: check((Codec *)jpeg, NO_MEMORY()); break;
    case JERR_BAD_PRECISION:
    case JERR_IMAGE_TOO_BIG:
    case JERR_SOF_UNSUPPORTED:
        check((Codec *)jpeg, FAIL(PLAIT_ERROR_UNSUPPORTED, "%s", message));
        break;
    default: check((Codec *)jpeg, DAMAGED("damaged JPEG: %s", message));
    }
}

/* After most warnings libjpeg would make pixels up. Cameras and editors cause these few, which
 * leave the pixels whole. */
static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_NOT_SEQUENTIAL &&
        code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM)
        on_error(jpeg);
}

/* Each scan of a progressive file goes through the whole image, and may take only a few bytes. */
static void limit_scans(j_common_ptr jpeg) {
    Codec *codec = (Codec *)jpeg;
    if (codec->reader.input_scan_number <= PLAIT_JPEG_MAX_SCANS) return;
    check(codec, FAIL(PLAIT_ERROR_UNSUPPORTED, "it has more than the limit of %d scans",
                      PLAIT_JPEG_MAX_SCANS));
}

static void leave_source(j_decompress_ptr jpeg) {
    (void)jpeg;
}

static boolean fill_buffer(j_decompress_ptr jpeg) {
    Codec *codec = (Codec *)jpeg;
    const size_t bytes = codec->stream.left < BUFFER_BYTES ? codec->stream.left : BUFFER_BYTES;
    if (bytes == 0) check(codec, DAMAGED("truncated: it ends before its image does"));
    check(codec, stream_read(&codec->stream, codec->buffer, bytes, "the next part"));
    codec->source.next_input_byte = codec->buffer;
    codec->source.bytes_in_buffer = bytes;
    return TRUE;
}

/* Without `out`, it skips them. */
static void take_bytes(j_decompress_ptr jpeg, JOCTET *out, long count) {
    for (long i = 0; i < count; i++) {
        if (jpeg->src->bytes_in_buffer == 0) fill_buffer(jpeg);
        if (out) out[i] = *jpeg->src->next_input_byte;
        jpeg->src->next_input_byte++;
        jpeg->src->bytes_in_buffer--;
    }
}

static void skip_bytes(j_decompress_ptr jpeg, long count) {
    take_bytes(jpeg, NULL, count);
}

/* Takes the first EXIF block. libjpeg's own way would keep every marker of this kind in memory. */
static boolean read_marker(j_decompress_ptr jpeg) {
    Codec *codec = (Codec *)jpeg;
    JOCTET start[sizeof EXIF_MAGIC];
    take_bytes(jpeg, start, 2);
    long left = (start[0] << 8 | start[1]) - 2;
    if (left > (long)sizeof start && !jpeg->client_data) {
        take_bytes(jpeg, start, sizeof start);
        left -= (long)sizeof start;
        if (memcmp(start, EXIF_MAGIC, sizeof start) == 0) {
            jpeg->client_data = jpeg->mem->alloc_large(&codec->common, JPOOL_IMAGE, (size_t)left);
            take_bytes(jpeg, jpeg->client_data, left);
            check(codec, picture_read_exif(codec->picture, jpeg->client_data, (size_t)left));
            return TRUE;
        }
    }
    skip_bytes(jpeg, left);
    return TRUE;
}

static void read_header(Codec *codec) {
    j_decompress_ptr jpeg = &codec->reader;
    jpeg_create_decompress(jpeg);
    codec->source = (struct jpeg_source_mgr){.init_source = leave_source,
                                             .fill_input_buffer = fill_buffer,
                                             .skip_input_data = skip_bytes,
                                             .resync_to_restart = jpeg_resync_to_restart,
                                             .term_source = leave_source};
    jpeg->src = &codec->source;
    codec->progress.progress_monitor = limit_scans;
    jpeg->progress = &codec->progress;
    jpeg_set_marker_processor(jpeg, EXIF_MARKER, read_marker);
    const Stream whole = codec->stream;
    jpeg_read_header(jpeg, TRUE);
    check(codec, picture_check_size(jpeg->image_height, jpeg->image_width));
    /* With Huffman's codes, each block takes a bit or more. */
    const uint64_t blocks =
        (uint64_t)jpeg->comp_info->width_in_blocks * jpeg->comp_info->height_in_blocks;
    if (!jpeg->arith_code)
        check(codec, stream_expect(&whole, blocks / 8, "at the very least, an image of its size"));
    if (jpeg->out_color_space == JCS_UNKNOWN)
        check(codec, FAIL(PLAIT_ERROR_UNSUPPORTED, "it has %d channels", jpeg->num_components));
}

/* Adobe's files hold what each ink leaves of the light, and others hold the inks. */
static void inks_to_rgb(const JSAMPLE *inks, bool is_adobe, int64_t count, unsigned char *rgb) {
    const int mask = is_adobe ? 0 : 255;
    for (int64_t i = 0; i < count; i++, inks += 4) {
        for (int c = 0; c < 3; c++)
            *rgb++ = (unsigned char)(((inks[c] ^ mask) * (inks[3] ^ mask) + 127) / 255);
    }
}

static void read_picture(Codec *codec) {
    j_decompress_ptr jpeg = &codec->reader;
    Picture *picture = codec->picture;
    read_header(codec);
    picture->height = jpeg->image_height;
    picture->width = jpeg->image_width;
    picture->channels = jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3;
    check(codec, picture_allocate(picture));
    JSAMPARRAY inks =
        jpeg->out_color_space == JCS_CMYK
            ? jpeg->mem->alloc_sarray(&codec->common, JPOOL_IMAGE, 4 * jpeg->image_width, 1)
            : NULL;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = picture_row(picture, jpeg->output_scanline);
        jpeg_read_scanlines(jpeg, inks ? inks : &row, 1);
        if (inks) inks_to_rgb(inks[0], jpeg->saw_Adobe_marker, picture->width, row);
    }
    jpeg_finish_decompress(jpeg);
}

static void empty_buffer(j_compress_ptr jpeg) {
    jpeg->dest->next_output_byte = ((Codec *)jpeg)->buffer;
    jpeg->dest->free_in_buffer = BUFFER_BYTES;
}

static void write_rest(j_compress_ptr jpeg) {
    Codec *codec = (Codec *)jpeg;
    check(codec,
          output_write(codec->output, codec->buffer, BUFFER_BYTES - jpeg->dest->free_in_buffer));
}

static boolean write_buffer(j_compress_ptr jpeg) {
    jpeg->dest->free_in_buffer = 0;
    write_rest(jpeg);
    empty_buffer(jpeg);
    return TRUE;
}

static void write_picture(Codec *codec) {
    j_compress_ptr jpeg = &codec->writer;
    const Picture *picture = codec->picture;
    jpeg_create_compress(jpeg);
    codec->destination = (struct jpeg_destination_mgr){.init_destination = empty_buffer,
                                                       .empty_output_buffer = write_buffer,
                                                       .term_destination = write_rest};
    jpeg->dest = &codec->destination;
    jpeg->image_height = (JDIMENSION)picture->height;
    jpeg->image_width = (JDIMENSION)picture->width;
    jpeg->input_components = (int)picture->channels;
    jpeg->in_color_space = picture->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, codec->quality, TRUE);
    jpeg_start_compress(jpeg, TRUE);
    while (jpeg->next_scanline < jpeg->image_height) {
        JSAMPROW row = picture_row(picture, jpeg->next_scanline);
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
}

static plait_status run(void (*work)(Codec *), Codec *codec) {
    codec->common.err = jpeg_std_error(&codec->errors);
    codec->errors.error_exit = on_error;
    codec->errors.emit_message = on_message;
    if (setjmp(codec->escape) == 0) work(codec);
    jpeg_destroy(&codec->common);
    return codec->status;
}

plait_status decode_jpeg(Input *input, Picture *picture) {
    return run(read_picture, &(Codec){.picture = picture, .stream = input_stream(input)});
}

plait_status encode_jpeg(Output *output, const Picture *picture, int quality) {
    return run(write_picture,
               &(Codec){.picture = (Picture *)picture, .output = output, .quality = quality});
}
