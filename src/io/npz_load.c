#include "npz.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Deflate needs at least 2 bits for its longest match, of 258 bytes. */
enum { MOST_EXPANSION = 1032 };

#define BAD_ZIP "the zip archive is truncated or damaged"

static bool is_folder(const zip_stat_t *entry) {
    size_t length = strlen(entry->name);
    return entry->size == 0 && length > 0 && entry->name[length - 1] == '/';
}

static plait_status describe(zip_t *zip, uint64_t index, zip_stat_t *entry) {
    if (zip_stat_index(zip, index, ZIP_FL_ENC_GUESS, entry) == 0) return PLAIT_OK;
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

/* Where a zip's end record may lie, and the ZIP64 locator that may come just before it. */
enum { END_BYTES = 22, DIRECTORY_SIZE_AT = 12, LOCATOR_BYTES = 20, MOST_COMMENT = 65536 };

static uint64_t claimed_directory_bytes(const char *tail, size_t bytes, uint64_t file_bytes) {
    uint64_t total = 0;
    for (size_t at = 0; at + END_BYTES <= bytes; at++) {
        if (memcmp(tail + at, "PK\5\6", 4) != 0) continue;
        uint32_t size;
        memcpy(&size, tail + at + DIRECTORY_SIZE_AT, sizeof size);
        bool is_zip64 = at >= LOCATOR_BYTES && memcmp(tail + at - LOCATOR_BYTES, "PK\6\7", 4) == 0;
        total += is_zip64 || size > file_bytes ? file_bytes : size;
    }
    return total;
}

/* libzip reads a whole directory for each end record that it finds, which can take minutes. There
 * may honestly be several, when an array holds the bytes of other archives. */
static plait_status check_end_records(Input *input) {
    enum { TAIL_BYTES = LOCATOR_BYTES + END_BYTES + MOST_COMMENT, SPARE_BYTES = 4 << 20 };
    size_t bytes = input->size < TAIL_BYTES ? (size_t)input->size : TAIL_BYTES;
    char *tail = malloc(TAIL_BYTES);
    if (!tail) return NO_MEMORY();
    input->position = input->size - bytes;
    Stream stream = input_stream(input);
    plait_status status = stream_read(&stream, tail, bytes, "the end of the zip archive");
    if (status == PLAIT_OK &&
        claimed_directory_bytes(tail, bytes, input->size) > 4 * input->size + SPARE_BYTES)
        status = DAMAGED("its zip end records claim directories of over four times its size");
    free(tail);
    return status;
}

plait_status npz_load(Input *input, Contents *contents) {
    TRY(check_end_records(input));
    int code = 0;
    zip_t *zip = zip_fdopen(input->descriptor, 0, &code);
    if (!zip) {
        zip_error_t error;
        zip_error_init_with_code(&error, code);
        plait_status status = zip_failure(&error, BAD_ZIP);
        zip_error_fini(&error);
        return status;
    }
    input->descriptor = -1; /* libzip has taken it. */
    plait_status status = load_entries(zip, input->size, contents);
    zip_discard(zip);
    return status;
}
