/* The names, tensors and notes of a file. */
#include "io.h"

#include <stdlib.h>
#include <string.h>

plait_status check_counts(uint64_t tensors, uint64_t notes) {
    if (tensors <= PLAIT_FILE_MAX_TENSORS && notes <= PLAIT_FILE_MAX_TENSORS) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "it has more than the limit of %d %s",
                PLAIT_FILE_MAX_TENSORS, tensors > notes ? "tensors" : "notes");
}

plait_status contents_reserve(Contents *contents, uint64_t tensors, uint64_t notes) {
    TRY(check_counts(tensors, notes));
    contents->tensors = calloc(tensors + 1, sizeof *contents->tensors);
    contents->notes = calloc(notes + 1, sizeof *contents->notes);
    return contents->tensors && contents->notes ? PLAIT_OK : NO_MEMORY();
}

plait_status contents_add_name(Contents *contents, const char *name, size_t length) {
    plait_named_tensor *named = &contents->tensors[contents->tensor_count++];
    named->name = strndup(name, length);
    return named->name ? PLAIT_OK : NO_MEMORY();
}

plait_status contents_add_note(Contents *contents, const char *key, const char *value) {
    plait_metadata *note = &contents->notes[contents->note_count++];
    *note = (plait_metadata){strdup(key), strdup(value)};
    return note->key && note->value ? PLAIT_OK : NO_MEMORY();
}

plait_archive contents_archive(const Contents *contents) {
    return (plait_archive){sizeof(plait_archive),  contents->format, contents->tensors,
                           contents->tensor_count, contents->notes,  contents->note_count};
}

bool is_utf8(const char *text) {
    static const uint32_t LEAST[] = {0, 0x80, 0x800, 0x10000};
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        uint32_t first = *at++;
        if (first < 0x80) continue;
        if (first < 0xC0 || first > 0xF4) return false;
        int following = first < 0xE0 ? 1 : first < 0xF0 ? 2 : 3;
        uint32_t point = first & 0x3FU >> following;
        for (int i = 0; i < following; i++, at++) {
            if ((*at & 0xC0) != 0x80) return false;
            point = point << 6 | (*at & 0x3FU);
        }
        bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
        if (point < LEAST[following] || point > 0x10FFFF || is_surrogate) return false;
    }
    return true;
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static plait_status check_string(const char *text, const char *what, plait_status cause) {
    if (text && is_utf8(text)) return PLAIT_OK;
    return FAIL(cause, "a %s is %s", what, text ? "not UTF-8" : "NULL");
}

static plait_status check_unique(const char **strings, size_t count, const char *what,
                                 plait_status cause) {
    for (size_t i = 0; i < count; i++) TRY(check_string(strings[i], what, cause));
    qsort(strings, count, sizeof *strings, compare_strings);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(strings[i - 1], strings[i]) == 0)
            return FAIL(cause, "the %s \"%.200s\" comes twice", what, strings[i]);
    }
    return PLAIT_OK;
}

static plait_status check_text(const plait_archive *archive, const char **scratch,
                               plait_status cause) {
    for (size_t i = 0; i < archive->tensor_count; i++) scratch[i] = archive->tensors[i].name;
    TRY(check_unique(scratch, archive->tensor_count, "name", cause));
    for (size_t i = 0; i < archive->metadata_count; i++) {
        TRY(check_string(archive->metadata[i].value, "metadata value", cause));
        scratch[i] = archive->metadata[i].key;
    }
    return check_unique(scratch, archive->metadata_count, "metadata key", cause);
}

plait_status archive_check_text(const plait_archive *archive, plait_status cause) {
    const char **scratch =
        calloc(archive->tensor_count + archive->metadata_count + 1, sizeof *scratch);
    plait_status status = scratch ? check_text(archive, scratch, cause) : NO_MEMORY();
    free(scratch);
    return status;
}

plait_status archive_check_struct(const plait_archive *archive) {
    if (archive && archive->size >= sizeof *archive) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "the archive is NULL, or its size is not set");
}

plait_status archive_take(plait_archive *archive, const plait_archive *given) {
    TRY(archive_check_struct(given));
    return sized_struct_take(archive, sizeof *archive, given);
}

plait_tensor plait_archive_find(const plait_archive *archive, const char *name) {
    if (!archive || !name)
        return plait_error(PLAIT_ERROR_ARGUMENT, "plait_archive_find: an argument is NULL");
    for (size_t i = 0; archive->tensors && i < archive->tensor_count; i++) {
        const plait_named_tensor *named = &archive->tensors[i];
        if (named->name && strcmp(named->name, name) == 0) return named->tensor;
    }
    report(PLAIT_ERROR_ARGUMENT, "plait_archive_find: there is no tensor \"%.200s\"", name);
    return error_tensor(PLAIT_ERROR_ARGUMENT);
}

const char *plait_archive_note(const plait_archive *archive, const char *key) {
    for (size_t i = 0; archive && key && archive->metadata && i < archive->metadata_count; i++) {
        const plait_metadata *note = &archive->metadata[i];
        if (note->key && strcmp(note->key, key) == 0) return note->value;
    }
    return NULL;
}

void plait_archive_release(plait_archive *archive) {
    if (!archive || archive->size < sizeof *archive) return;
    for (size_t i = 0; i < archive->tensor_count; i++) {
        free((void *)archive->tensors[i].name);
        plait_release(archive->tensors[i].tensor);
    }
    for (size_t i = 0; i < archive->metadata_count; i++) {
        free((void *)archive->metadata[i].key);
        free((void *)archive->metadata[i].value);
    }
    free((void *)archive->tensors);
    free((void *)archive->metadata);
    *archive = (plait_archive){.size = archive->size};
}
