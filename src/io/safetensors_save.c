#include "safetensors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 8 };

typedef struct Entry {
    plait_named_tensor named;
    size_t dtype_index;
} Entry;

static plait_status make_entry(plait_named_tensor named, Entry *entry) {
    if (strcmp(named.name, METADATA_KEY) == 0)
        return FAIL(PLAIT_ERROR_ARGUMENT, "safetensors keeps that name for its metadata");
    plait_shape shape = plait_shape_of(named.tensor);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] > LARGEST_SIZE)
            return FAIL(PLAIT_ERROR_UNSUPPORTED, "a size is over the limit of 2^53 - 1");
    }
    plait_dtype dtype = plait_dtype_of(named.tensor);
    for (size_t i = 0; i < COUNT_OF(SAFETENSORS_DTYPES); i++) {
        *entry = (Entry){named, i};
        if (SAFETENSORS_DTYPES[i].dtype == dtype) return PLAIT_OK;
    }
    return FAIL(PLAIT_ERROR_DTYPE, "safetensors has no %s: convert it, or use npz",
                plait_dtype_name(dtype));
}

static int compare_entries(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    if (a->dtype_index != b->dtype_index) return a->dtype_index < b->dtype_index ? -1 : 1;
    return strcmp(a->named.name, b->named.name);
}

/* As text, since cJSON prints a large number with an exponent. */
static bool add_sizes(cJSON *object, const char *key, const int64_t *sizes, int count) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (int i = 0; array && i < count; i++) {
        char text[24];
        snprintf(text, sizeof text, "%" PRId64, sizes[i]);
        if (!cJSON_AddItemToArray(array, cJSON_CreateRaw(text))) return false;
    }
    return array != NULL;
}

static plait_status describe_entry(cJSON *header, const Entry *entry, int64_t *end) {
    plait_tensor x = entry->named.tensor;
    Layout layout = {.dtype = plait_dtype_of(x), .shape = plait_shape_of(x)};
    uint64_t bytes = 0;
    TRY(layout_bytes(&layout, &bytes));
    if (bytes > (uint64_t)(LARGEST_SIZE - *end))
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the data are over the limit of 2^53 - 1 bytes");
    const int64_t offsets[] = {*end, *end + (int64_t)bytes};
    *end = offsets[1];
    cJSON *object = cJSON_AddObjectToObject(header, entry->named.name);
    bool is_added =
        object &&
        cJSON_AddStringToObject(object, "dtype", SAFETENSORS_DTYPES[entry->dtype_index].name) &&
        add_sizes(object, "shape", layout.shape.dims, layout.shape.rank) &&
        add_sizes(object, "data_offsets", offsets, 2);
    return is_added ? PLAIT_OK : NO_MEMORY();
}

static plait_status describe(cJSON *header, const plait_archive *archive, const Entry *entries) {
    cJSON *notes = archive->metadata_count ? cJSON_AddObjectToObject(header, METADATA_KEY) : NULL;
    for (size_t i = 0; i < archive->metadata_count; i++) {
        const plait_metadata *note = &archive->metadata[i];
        if (!notes || !cJSON_AddStringToObject(notes, note->key, note->value)) return NO_MEMORY();
    }
    int64_t end = 0;
    for (size_t i = 0; i < archive->tensor_count; i++)
        TRY(describe_entry(header, &entries[i], &end));
    return PLAIT_OK;
}

static plait_status write_text(Output *output, const char *text) {
    size_t length = strlen(text);
    uint64_t padded = (length + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    TRY(check_header_size(padded));
    TRY(output_write(output, &padded, sizeof padded));
    TRY(output_write(output, text, length));
    return output_write(output, "       ", padded - length);
}

static plait_status write_header(Output *output, const plait_archive *archive,
                                 const Entry *entries) {
    cJSON *header = cJSON_CreateObject();
    plait_status status = header ? describe(header, archive, entries) : NO_MEMORY();
    char *text = status == PLAIT_OK ? cJSON_PrintUnformatted(header) : NULL;
    cJSON_Delete(header);
    if (status == PLAIT_OK) status = text ? write_text(output, text) : NO_MEMORY();
    cJSON_free(text);
    return status;
}

static plait_status write_entries(Output *output, const plait_archive *archive, Entry *entries) {
    for (size_t i = 0; i < archive->tensor_count; i++)
        TRY(about_tensor(archive->tensors[i].name, make_entry(archive->tensors[i], &entries[i])));
    qsort(entries, archive->tensor_count, sizeof *entries, compare_entries);
    TRY(write_header(output, archive, entries));
    for (size_t i = 0; i < archive->tensor_count; i++)
        TRY(about_tensor(entries[i].named.name, elements_save(output, entries[i].named.tensor)));
    return PLAIT_OK;
}

plait_status safetensors_save(Output *output, const plait_archive *archive) {
    Entry *entries = calloc(archive->tensor_count + 1, sizeof *entries);
    plait_status status = entries ? write_entries(output, archive, entries) : NO_MEMORY();
    free(entries);
    return status;
}
