#include "npz.h"

#include <inttypes.h>
#include <string.h>

/* Deflate needs at least 2 bits for its longest match, of 258 bytes. */
enum { MOST_EXPANSION = 1032 };

static bool is_folder(const zip_stat_t *entry) {
    size_t length = strlen(entry->name);
    return entry->size == 0 && length > 0 && entry->name[length - 1] == '/';
}

static plait_status describe(zip_t *zip, uint64_t index, zip_stat_t *entry) {
    const char *stored_name = zip_get_name(zip, index, ZIP_FL_ENC_RAW);
    if (stored_name && zip_stat_index(zip, index, ZIP_FL_ENC_GUESS, entry) == 0)
        return npz_check_name(stored_name);
    return zip_failure(zip_get_error(zip), BAD_ZIP);
}

/* Entries may not share bytes, so all of them together must fit in the file. */
static plait_status check_claims(const zip_stat_t *entry, uint64_t *unclaimed) {
    if (entry->encryption_method != ZIP_EM_NONE) return DAMAGED("it is encrypted");
    bool is_stored = entry->comp_method == ZIP_CM_STORE;
    if (!is_stored && entry->comp_method != ZIP_CM_DEFLATE)
        return DAMAGED("its compression, method %d, is not deflate", entry->comp_method);
    if (entry->comp_size > *unclaimed) {
        return DAMAGED("it claims %" PRIu64 " bytes of the file, which has only %" PRIu64 " left",
                       entry->comp_size, *unclaimed);
    }
    *unclaimed -= entry->comp_size;
    if (entry->size / (is_stored ? 1 : MOST_EXPANSION) <= entry->comp_size) return PLAIT_OK;
    return DAMAGED("it claims %" PRIu64 " bytes, more than its %" PRIu64 " in the file can hold",
                   entry->size, entry->comp_size);
}

static plait_status list_entries(zip_t *zip, uint64_t count, uint64_t file_bytes,
                                 Contents *contents) {
    TRY(contents_reserve(contents, count, 0));
    for (uint64_t i = 0; i < count; i++) {
        zip_stat_t entry;
        TRY(describe(zip, i, &entry));
        if (is_folder(&entry)) continue;
        size_t length = strlen(entry.name), suffix = strlen(NPZ_SUFFIX);
        if (length >= suffix && strcmp(entry.name + length - suffix, NPZ_SUFFIX) == 0)
            length -= suffix;
        TRY(contents_add_name(contents, entry.name, length));
        TRY(about_tensor(contents->tensors[contents->tensor_count - 1].name,
                         check_claims(&entry, &file_bytes)));
        if (entry.comp_method == ZIP_CM_DEFLATE) contents->format = PLAIT_FILE_NPZ_DEFLATED;
    }
    plait_archive archive = contents_archive(contents);
    return archive_check_text(&archive, PLAIT_ERROR_FILE);
}

static plait_status read_entry(void *file, void *out, size_t bytes) {
    enum { PIECE_BYTES = 1 << 18 }; /* Its checksum is then taken while it is in the cache. */
    for (size_t done = 0; done < bytes;) {
        size_t piece = bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES;
        zip_int64_t count = zip_fread(file, (char *)out + done, piece);
        if (count < 0) return zip_failure(zip_file_get_error(file), BAD_ZIP);
        if (count == 0) return DAMAGED("it holds fewer bytes than it claims");
        done += (size_t)count;
    }
    return PLAIT_OK;
}

static plait_status load_array(zip_file_t *file, uint64_t size, plait_device device,
                               plait_tensor *tensor) {
    Stream stream = {read_entry, file, size};
    Layout layout;
    TRY(npy_read_header(&stream, &layout));
    TRY(elements_load(&stream, &layout, device, tensor));
    /* libzip compares the checksum when a read reaches the end. */
    char extra;
    zip_int64_t count = zip_fread(file, &extra, 1);
    if (count < 0) return zip_failure(zip_file_get_error(file), BAD_ZIP);
    return count == 0 ? PLAIT_OK : DAMAGED("it holds more bytes than its shape needs");
}

static plait_status load_entries(zip_t *zip, uint64_t file_bytes, Contents *contents) {
    uint64_t count = (uint64_t)zip_get_num_entries(zip, 0);
    TRY(list_entries(zip, count, file_bytes, contents));
    plait_named_tensor *named = contents->tensors;
    for (uint64_t i = 0; i < count; i++) {
        zip_stat_t entry;
        TRY(describe(zip, i, &entry));
        if (is_folder(&entry)) continue;
        zip_file_t *file = zip_fopen_index(zip, i, 0);
        if (!file) return about_tensor(named->name, zip_failure(zip_get_error(zip), BAD_ZIP));
        plait_status status = load_array(file, entry.size, contents->device, &named->tensor);
        zip_fclose(file);
        TRY(about_tensor(named++->name, status));
    }
    return PLAIT_OK;
}

plait_status npz_load(Input *input, Contents *contents) {
    ZipSource source = {.input = *input};
    zip_error_init(&source.error);
    zip_t *zip = NULL;
    plait_status status = npz_open(&source, &zip);
    if (status == PLAIT_OK) status = load_entries(zip, input->size, contents);
    if (zip) zip_discard(zip);
    zip_error_fini(&source.error);
    return status;
}
