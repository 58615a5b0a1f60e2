/* libzip does its work when an archive is closed. It then asks for each entry's bytes in turn, so
 * one tensor at a time is on the host, and hands the archive's bytes to the temporary file. */
#include "npz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    NUMPY_DEFLATE_LEVEL = 6,
    FIRST_DOS_DATE = 1 << 5 | 1, /* 1 January 1980, so that equal contents give equal files. */
    MOST_NAME_BYTES = UINT16_MAX - (sizeof NPZ_SUFFIX - 1)
};

typedef struct Saver {
    Output *output;
    uint64_t size;
    plait_status status; /* Of a callback. */
    zip_error_t error;
    /* The entry that is being read. */
    NpyHeader header;
    Elements elements;
    size_t position;
} Saver;

typedef struct Entry {
    Saver *saver;
    const plait_named_tensor *named;
} Entry;

static zip_int64_t answer(Saver *saver, plait_status status, zip_int64_t result) {
    if (status == PLAIT_OK) return result;
    saver->status = status;
    zip_error_set(&saver->error, ZIP_ER_CANCELLED, 0);
    return -1;
}

static zip_int64_t answer_any_source(Saver *saver, void *data, zip_uint64_t length,
                                     zip_source_cmd_t command) {
    if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(&saver->error, data, length);
    if (command != ZIP_SOURCE_STAT) return 0;
    /* An entry of unknown size gets ZIP64 fields, as all of NumPy's do. */
    zip_stat_init(data);
    return sizeof(zip_stat_t);
}

static plait_status open_entry(Saver *saver, plait_tensor x) {
    saver->position = 0;
    TRY(npy_make_header(x, &saver->header));
    return elements_fetch(x, &saver->elements);
}

static size_t read_entry(Saver *saver, void *out, size_t length) {
    bool is_in_header = saver->position < saver->header.size;
    size_t offset = saver->position - (is_in_header ? 0 : saver->header.size);
    size_t left = (is_in_header ? saver->header.size : saver->elements.bytes) - offset;
    size_t count = length < left ? length : left;
    memcpy(out, (is_in_header ? saver->header.bytes : saver->elements.data) + offset, count);
    saver->position += count;
    return count;
}

static zip_int64_t serve_entry(void *context, void *data, zip_uint64_t length,
                               zip_source_cmd_t command) {
    const Entry *entry = context;
    Saver *saver = entry->saver;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_OPEN:
        return answer(saver,
                      about_tensor(entry->named->name, open_entry(saver, entry->named->tensor)), 0);
    case ZIP_SOURCE_READ: return (zip_int64_t)read_entry(saver, data, length);
    case ZIP_SOURCE_CLOSE: elements_release(&saver->elements); return 0;
    default: return answer_any_source(saver, data, length, command);
    }
}

/* To libzip this is an empty file, and a new one to write. */
static zip_int64_t serve_file(void *context, void *data, zip_uint64_t length,
                              zip_source_cmd_t command) {
    Saver *saver = context;
    Output *output = saver->output;
    if (output->position > saver->size) saver->size = output->position;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_WRITE:
        return answer(saver, output_write(output, data, length), (zip_int64_t)length);
    case ZIP_SOURCE_TELL_WRITE: return (zip_int64_t)output->position;
    case ZIP_SOURCE_SEEK_WRITE: {
        zip_int64_t position = zip_source_seek_compute_offset(output->position, saver->size, data,
                                                              length, &saver->error);
        if (position < 0) return -1;
        output->position = (uint64_t)position;
        return 0;
    }
    default: return answer_any_source(saver, data, length, command);
    }
}

static plait_status add_entry(zip_t *zip, Entry *entry, bool is_deflated) {
    NpyHeader header;
    TRY(npy_make_header(entry->named->tensor, &header));
    TRY(npz_check_name(entry->named->name));
    if (strlen(entry->named->name) > MOST_NAME_BYTES)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "npz limits a name to %d bytes", MOST_NAME_BYTES);
    size_t size = strlen(entry->named->name) + sizeof NPZ_SUFFIX;
    char *name = malloc(size);
    if (!name) return NO_MEMORY();
    snprintf(name, size, "%s" NPZ_SUFFIX, entry->named->name);
    zip_source_t *source = zip_source_function(zip, serve_entry, entry);
    zip_int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_UTF_8) : -1;
    free(name);
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_file_set_dostime(zip, (uint64_t)index, 0, FIRST_DOS_DATE, 0) != 0 ||
        zip_set_file_compression(zip, (uint64_t)index, is_deflated ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                 is_deflated ? NUMPY_DEFLATE_LEVEL : 0) != 0)
        return zip_failure(zip_get_error(zip), "cannot add it");
    return PLAIT_OK;
}

/* Closes `zip` if it succeeds. */
static plait_status write_entries(zip_t *zip, Saver *saver, Entry *entries,
                                  const plait_archive *archive) {
    for (size_t i = 0; i < archive->tensor_count; i++) {
        entries[i] = (Entry){saver, &archive->tensors[i]};
        TRY(about_tensor(archive->tensors[i].name,
                         add_entry(zip, &entries[i], archive->format == PLAIT_FILE_NPZ_DEFLATED)));
    }
    if (zip_close(zip) == 0) return PLAIT_OK;
    return saver->status != PLAIT_OK ? saver->status
                                     : zip_failure(zip_get_error(zip), "cannot write it");
}

static plait_status write_archive(Saver *saver, Entry *entries, const plait_archive *archive) {
    zip_source_t *file = zip_source_function_create(serve_file, saver, &saver->error);
    zip_t *zip = file ? zip_open_from_source(file, ZIP_CREATE | ZIP_TRUNCATE, &saver->error) : NULL;
    if (!zip) {
        zip_source_free(file);
        return zip_failure(&saver->error, "cannot write it");
    }
    plait_status status = write_entries(zip, saver, entries, archive);
    if (status != PLAIT_OK) zip_discard(zip);
    return status;
}

plait_status npz_save(Output *output, const plait_archive *archive) {
    /* libzip writes no archive without entries. One is only its closing record. */
    static const char EMPTY[ZIP_END_BYTES] = ZIP_END_MAGIC;
    if (archive->tensor_count == 0) return output_write(output, EMPTY, sizeof EMPTY);
    Entry *entries = calloc(archive->tensor_count, sizeof *entries);
    if (!entries) return NO_MEMORY();
    Saver saver = {.output = output};
    zip_error_init(&saver.error);
    plait_status status = write_archive(&saver, entries, archive);
    elements_release(&saver.elements);
    zip_error_fini(&saver.error);
    free(entries);
    return status != PLAIT_OK ? status : saver.status;
}
