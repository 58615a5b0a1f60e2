/* Loading and saving: which format a file has, and what all formats ask of an archive. */
#include "io.h"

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
    [PLAIT_FILE_SAFETENSORS] = {".safetensors", safetensors_load, safetensors_save}};

static plait_status about_file(const char *function, const char *path, plait_status status) {
    if (status != PLAIT_OK)
        report(status, "%s: %.1000s: %s", function, path ? path : "NULL", plait_last_error());
    return status;
}

static plait_status check_path(const char *path) {
    return path && *path ? PLAIT_OK : FAIL(PLAIT_ERROR_ARGUMENT, "there is no path");
}

plait_status archive_check_struct(const plait_archive *archive) {
    if (archive && archive->size >= sizeof *archive) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "the archive is NULL, or its size is not set");
}

static plait_status recognise(Input input, plait_file_format *format) {
    if (input.size == 0) return DAMAGED("it is empty");
    char start[9] = {0};
    Stream stream = input_stream(&input);
    TRY(stream_read(&stream, start, input.size < sizeof start ? input.size : sizeof start, "it"));
    if (memcmp(start, NPY_MAGIC, strlen(NPY_MAGIC)) == 0)
        *format = PLAIT_FILE_NPY;
    else if (start[8] == '{')
        *format = PLAIT_FILE_SAFETENSORS;
    else if (memcmp(start, "PK\3\4", 4) == 0 || memcmp(start, "PK\5\6", 4) == 0)
        *format = PLAIT_FILE_NPZ;
    else
        return DAMAGED("it is not an npy, npz or safetensors file");
    return PLAIT_OK;
}

static plait_status load(plait_device device, const char *path, bool is_npy_only,
                         plait_archive *archive) {
    TRY(archive_check_struct(archive));
    size_t size = archive->size;
    *archive = (plait_archive){.size = size};
    TRY(plait_device_status(device));
    TRY(check_path(path));
    Contents contents = {.device = device};
    Input input;
    plait_status status = input_open(path, &input);
    if (status == PLAIT_OK) status = recognise(input, &contents.format);
    const Format *format = &FORMATS[contents.format];
    if (status == PLAIT_OK && is_npy_only && contents.format != PLAIT_FILE_NPY)
        status = DAMAGED("it is %s and not npy: use plait_load", format->extension + 1);
    if (status == PLAIT_OK) status = format->load(&input, &contents);
    input_close(&input);
    *archive = contents_archive(&contents);
    archive->size = size;
    if (status != PLAIT_OK) plait_archive_release(archive);
    return status;
}

plait_status plait_load(plait_device device, const char *path, plait_archive *archive) {
    return about_file(__func__, path, load(device, path, false, archive));
}

plait_tensor plait_load_npy(plait_device device, const char *path) {
    plait_archive archive = {.size = sizeof archive};
    plait_status status = about_file(__func__, path, load(device, path, true, &archive));
    if (status != PLAIT_OK) return error_tensor(status);
    /* This is the way to a handle that the caller's scope owns. */
    plait_tensor x = plait_scope_return(plait_scope_begin(), archive.tensors[0].tensor);
    plait_archive_release(&archive);
    return x;
}

static plait_status choose_format(const char *path, plait_file_format *format) {
    if ((size_t)*format >= COUNT_OF(FORMATS))
        return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a format", (int)*format);
    const char *extension = strrchr(path, '.');
    for (size_t i = PLAIT_FILE_NPY; extension && i < COUNT_OF(FORMATS); i++) {
        if (*format == PLAIT_FILE_BY_NAME && strcasecmp(extension, FORMATS[i].extension) == 0)
            *format = (plait_file_format)i;
    }
    if (*format != PLAIT_FILE_BY_NAME) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "its name does not end in .npy, .npz or .safetensors");
}

static plait_status check_contents(const plait_archive *archive) {
    if ((archive->tensor_count && !archive->tensors) ||
        (archive->metadata_count && !archive->metadata))
        return FAIL(PLAIT_ERROR_ARGUMENT, "the archive's tensors or metadata are NULL");
    if (archive->metadata_count && archive->format != PLAIT_FILE_SAFETENSORS)
        return FAIL(PLAIT_ERROR_ARGUMENT, "only safetensors can hold metadata");
    if (archive->format == PLAIT_FILE_NPY) {
        if (archive->tensor_count == 1) return plait_status_of(archive->tensors[0].tensor);
        return FAIL(PLAIT_ERROR_ARGUMENT, "npy holds one tensor, not %zu", archive->tensor_count);
    }
    TRY(check_counts(archive->tensor_count, archive->metadata_count));
    TRY(archive_check_text(archive, PLAIT_ERROR_ARGUMENT));
    for (size_t i = 0; i < archive->tensor_count; i++)
        TRY(about_tensor(archive->tensors[i].name, plait_status_of(archive->tensors[i].tensor)));
    return PLAIT_OK;
}

static plait_status save(const char *path, const plait_archive *given) {
    TRY(check_path(path));
    TRY(archive_check_struct(given));
    plait_archive archive = *given;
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
