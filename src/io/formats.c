/* Loading and saving: which format a file has, and what all formats ask of an archive. */
#include "picture.h"

#include <plait/device.h>

#include <string.h>
#include <strings.h>

typedef struct Format {
    const char *extension;
    plait_status (*load)(Input *input, Contents *contents);
    plait_status (*save)(Output *output, const plait_archive *archive);
} Format;

static const Format FORMATS[] = {
    [PLAIT_FILE_NPY] = {".npy", npy_load, npy_save},
    [PLAIT_FILE_NPZ] = {".npz", npz_load, npz_save},
    [PLAIT_FILE_NPZ_DEFLATED] = {".npz", npz_load, npz_save},
    [PLAIT_FILE_SAFETENSORS] = {".safetensors", safetensors_load, safetensors_save},
    [PLAIT_FILE_PNG] = {".png", picture_load, picture_save},
    [PLAIT_FILE_JPEG] = {".jpeg", picture_load, picture_save}};

/* Sets of formats. */
enum {
    NPY_ONLY = 1 << PLAIT_FILE_NPY,
    IMAGES = 1 << PLAIT_FILE_PNG | 1 << PLAIT_FILE_JPEG,
    ANY_FORMAT = (1 << COUNT_OF(FORMATS)) - 1
};

static plait_status about_file(const char *function, const char *path, plait_status status) {
    if (status != PLAIT_OK)
        report(status, "%s: %.1000s: %s", function, path ? path : "NULL", plait_last_error());
    return status;
}

static plait_status check_path(const char *path) {
    return path && *path ? PLAIT_OK : FAIL(PLAIT_ERROR_ARGUMENT, "there is no path");
}

static plait_status recognise(Input input, plait_file_format *format) {
    if (input.size == 0) return DAMAGED("it is empty");
    char start[9] = {0};
    Stream stream = input_stream(&input);
    TRY(stream_read(&stream, start, input.size < sizeof start ? input.size : sizeof start, "it"));
    if (memcmp(start, NPY_MAGIC, strlen(NPY_MAGIC)) == 0)
        *format = PLAIT_FILE_NPY;
    else if (memcmp(start, PNG_MAGIC, strlen(PNG_MAGIC)) == 0)
        *format = PLAIT_FILE_PNG;
    /* A safetensors file may begin likewise, but the length of its header keeps this byte low. */
    else if (memcmp(start, JPEG_MAGIC, strlen(JPEG_MAGIC)) == 0 && (unsigned char)start[3] >= 0xC0)
        *format = PLAIT_FILE_JPEG;
    else if (start[8] == '{')
        *format = PLAIT_FILE_SAFETENSORS;
    else if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0)
        *format = PLAIT_FILE_NPZ;
    else if (memcmp(start, "version h", sizeof start) == 0)
        return DAMAGED("it seems to be a Git LFS pointer: fetch the file with \"git lfs pull\"");
    else
        return DAMAGED("it is not an npy, npz, safetensors, PNG or JPEG file");
    return PLAIT_OK;
}

static plait_status load(Contents contents, const char *path, int formats, plait_archive *archive) {
    TRY(archive_check_struct(archive));
    size_t size = archive->size;
    *archive = (plait_archive){.size = size};
    TRY(plait_device_status(contents.device));
    TRY(check_path(path));
    Input input;
    plait_status status = input_open(path, &input);
    if (status == PLAIT_OK) status = recognise(input, &contents.format);
    const Format *format = &FORMATS[contents.format];
    if (status == PLAIT_OK && !(formats >> contents.format & 1)) {
        status = DAMAGED("it is %s and not %s: use plait_load", format->extension + 1,
                         formats == IMAGES ? "an image" : "npy");
    }
    if (status == PLAIT_OK) status = format->load(&input, &contents);
    input_close(&input);
    *archive = contents_archive(&contents);
    archive->size = size;
    if (status != PLAIT_OK) plait_archive_release(archive);
    return status;
}

plait_status plait_load(plait_device device, const char *path, plait_archive *archive) {
    return about_file(__func__, path,
                      load((Contents){.device = device}, path, ANY_FORMAT, archive));
}

static plait_tensor load_one(const char *function, Contents contents, const char *path,
                             int formats) {
    plait_archive archive = {.size = sizeof archive};
    plait_status status = about_file(function, path, load(contents, path, formats, &archive));
    if (status != PLAIT_OK) return error_tensor(status);
    /* This is the way to a handle that the caller's scope owns. */
    plait_tensor x = plait_scope_return(plait_scope_begin(), archive.tensors[0].tensor);
    plait_archive_release(&archive);
    return x;
}

plait_tensor plait_load_npy(plait_device device, const char *path) {
    return load_one(__func__, (Contents){.device = device}, path, NPY_ONLY);
}

plait_tensor plait_load_image(plait_device device, const char *path,
                              const plait_load_image_options *options) {
    Contents contents = {.device = device};
    plait_status status = sized_struct_take(&contents.image_options, sizeof *options, options);
    const int channels = contents.image_options.channels;
    if (channels < 0 || channels > 4)
        status = FAIL(PLAIT_ERROR_ARGUMENT, "an image has 1 to 4 channels, not %d", channels);
    if (status != PLAIT_OK) return error_tensor(about_file(__func__, path, status));
    return load_one(__func__, contents, path, IMAGES);
}

static plait_status choose_format(const char *path, plait_file_format *format) {
    if ((size_t)*format >= COUNT_OF(FORMATS))
        return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a format", (int)*format);
    const char *extension = strrchr(path, '.');
    if (extension && strcasecmp(extension, ".jpg") == 0) extension = ".jpeg";
    for (size_t i = PLAIT_FILE_NPY; extension && i < COUNT_OF(FORMATS); i++) {
        if (*format == PLAIT_FILE_BY_NAME && strcasecmp(extension, FORMATS[i].extension) == 0)
            *format = (plait_file_format)i;
    }
    if (*format != PLAIT_FILE_BY_NAME) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT,
                "its name does not end in .npy, .npz, .safetensors, .png, .jpg or .jpeg");
}

static plait_status check_contents(const plait_archive *archive) {
    if ((archive->tensor_count && !archive->tensors) ||
        (archive->metadata_count && !archive->metadata))
        return FAIL(PLAIT_ERROR_ARGUMENT, "the archive's tensors or metadata are NULL");
    if (archive->metadata_count && archive->format != PLAIT_FILE_SAFETENSORS)
        return FAIL(PLAIT_ERROR_ARGUMENT, "only safetensors can hold metadata");
    if ((NPY_ONLY | IMAGES) >> archive->format & 1) {
        if (archive->tensor_count == 1) return plait_status_of(archive->tensors[0].tensor);
        return FAIL(PLAIT_ERROR_ARGUMENT, "%s holds one tensor, not %zu",
                    FORMATS[archive->format].extension + 1, archive->tensor_count);
    }
    TRY(check_counts(archive->tensor_count, archive->metadata_count));
    TRY(archive_check_text(archive, PLAIT_ERROR_ARGUMENT));
    for (size_t i = 0; i < archive->tensor_count; i++)
        TRY(about_tensor(archive->tensors[i].name, plait_status_of(archive->tensors[i].tensor)));
    return PLAIT_OK;
}

static plait_status save(const char *path, const plait_archive *given) {
    TRY(check_path(path));
    plait_archive archive;
    TRY(archive_take(&archive, given));
    TRY(choose_format(path, &archive.format));
    TRY(check_contents(&archive));
    Output output;
    plait_status status = output_begin(path, &output);
    if (status == PLAIT_OK) status = FORMATS[archive.format].save(&output, &archive);
    return output_finish(&output, status);
}

plait_status plait_save(const char *path, const plait_archive *archive) {
    return about_file(__func__, path, save(path, archive));
}

plait_status plait_save_npy(const char *path, plait_tensor x) {
    plait_archive archive = {.size = sizeof archive,
                             .format = PLAIT_FILE_NPY,
                             .tensors = &(plait_named_tensor){"", x},
                             .tensor_count = 1};
    return about_file(__func__, path, save(path, &archive));
}

static plait_status save_image(const char *path, plait_tensor image,
                               const plait_save_image_options *given) {
    plait_save_image_options options = {0};
    TRY(plait_status_of(image));
    TRY(check_path(path));
    TRY(sized_struct_take(&options, sizeof options, given));
    if (choose_format(path, &options.format) != PLAIT_OK || !(IMAGES >> options.format & 1)) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "the format must be PNG or JPEG, or the name end in .png, .jpg or .jpeg");
    }
    if (options.quality < 0 || options.quality > 100)
        return FAIL(PLAIT_ERROR_ARGUMENT, "the quality is from 1 to 100, not %d", options.quality);
    Output output;
    plait_status status = output_begin(path, &output);
    if (status == PLAIT_OK)
        status = picture_save_as(&output, image, options.format, options.quality);
    return output_finish(&output, status);
}

plait_status plait_save_image(const char *path, plait_tensor image,
                              const plait_save_image_options *options) {
    return about_file(__func__, path, save_image(path, image, options));
}
