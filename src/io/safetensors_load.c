#include "safetensors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct Entry {
    const char *name;
    Layout layout;
    int64_t begin;
    int64_t end;
    size_t place; /* In the header. */
} Entry;

/* Moves from a string's opening quote to its closing one, or to the end of the text. */
static plait_status skip_string(const char **at) {
    for (++*at; **at && **at != '"'; ++*at) {
        if ((unsigned char)**at < ' ') return DAMAGED("its header has a raw control character");
        if (**at != '\\' || !(*at)[1]) continue;
        if (strncmp(++*at, "u0000", 5) == 0)
            return FAIL(PLAIT_ERROR_UNSUPPORTED, "a string in its header has a zero character");
    }
    return PLAIT_OK;
}

/* Applies the limits before cJSON builds a tree, which takes some 40 times the room of dense text.
 * cJSON would also take any bytes in a string, and end it silently at a zero. */
static plait_status screen(const char *text, size_t length) {
    if (strlen(text) != length || !is_utf8(text)) return DAMAGED("its header is not UTF-8 text");
    int64_t depth = 0, values = 0, outer_commas = 0;
    for (const char *at = text; *at; at += *at != '\0') {
        bool opens = *at == '{' || *at == '[';
        depth += opens - (*at == '}' || *at == ']');
        values += opens || *at == ',';
        outer_commas += *at == ',' && depth == 1;
        if (depth > PLAIT_SAFETENSORS_MAX_DEPTH) {
            return FAIL(PLAIT_ERROR_UNSUPPORTED, "its header nests deeper than the limit of %d",
                        PLAIT_SAFETENSORS_MAX_DEPTH);
        }
        if (*at == '"') TRY(skip_string(&at));
    }
    TRY(check_counts((uint64_t)outer_commas, 0));
    if (values <= PLAIT_SAFETENSORS_MAX_VALUES) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "its header has more than the limit of %d values",
                PLAIT_SAFETENSORS_MAX_VALUES);
}

static plait_status parse(const char *text, size_t length, cJSON **header) {
    TRY(screen(text, length));
    const char *end = text;
    errno = 0;
    *header = cJSON_ParseWithOpts(text, &end, true);
    if (cJSON_IsObject(*header)) return PLAIT_OK;
    if (errno == ENOMEM) return NO_MEMORY();
    return DAMAGED("its header is not valid JSON, near character %td", end - text + 1);
}

static plait_status read_header(Stream *stream, cJSON **header) {
    uint64_t length = 0;
    TRY(stream_read(stream, &length, sizeof length, "the header"));
    TRY(stream_expect(stream, length, "the header"));
    TRY(check_header_size(length));
    char *text = calloc(length + 1, 1);
    if (!text) return NO_MEMORY();
    plait_status status = stream_read(stream, text, length, "the header");
    if (status == PLAIT_OK) status = parse(text, length, header);
    free(text);
    return status;
}

/* NULL if it is absent. */
static plait_status find_member(const cJSON *object, const char *key, const cJSON **found) {
    *found = NULL;
    for (const cJSON *member = object->child; member; member = member->next) {
        if (strcmp(member->string, key) != 0) continue;
        if (*found) return DAMAGED("\"%s\" comes twice", key);
        *found = member;
    }
    return PLAIT_OK;
}

static bool take_size(const cJSON *number, int64_t *size) {
    if (!number || !cJSON_IsNumber(number)) return false;
    if (!(number->valuedouble >= 0 && number->valuedouble <= (double)LARGEST_SIZE)) return false;
    *size = (int64_t)number->valuedouble;
    return (double)*size == number->valuedouble;
}

static plait_status take_dtype(const cJSON *object, Layout *layout) {
    const cJSON *dtype = NULL;
    TRY(find_member(object, "dtype", &dtype));
    const char *name = cJSON_GetStringValue(dtype);
    if (!name) return DAMAGED("it has no dtype");
    for (size_t i = 0; i < COUNT_OF(SAFETENSORS_DTYPES); i++) {
        layout->dtype = SAFETENSORS_DTYPES[i].dtype;
        if (strcmp(name, SAFETENSORS_DTYPES[i].name) == 0) return PLAIT_OK;
    }
    return FAIL(PLAIT_ERROR_DTYPE, "no tensor can hold its dtype, %.40s", name);
}

static plait_status take_shape(const cJSON *object, Layout *layout) {
    const cJSON *shape = NULL;
    TRY(find_member(object, "shape", &shape));
    if (!shape || !cJSON_IsArray(shape)) return DAMAGED("it has no shape");
    for (const cJSON *number = shape->child; number; number = number->next) {
        int64_t size = 0;
        if (!take_size(number, &size))
            return DAMAGED("its shape is not of whole numbers from 0 to 2^53 - 1");
        TRY(layout_add_axis(layout, size));
    }
    return PLAIT_OK;
}

static plait_status take_entry(const cJSON *object, Entry *entry) {
    if (!cJSON_IsObject(object)) return DAMAGED("its description is not an object");
    TRY(take_dtype(object, &entry->layout));
    TRY(take_shape(object, &entry->layout));
    const cJSON *offsets = NULL;
    TRY(find_member(object, "data_offsets", &offsets));
    if (!cJSON_IsArray(offsets) || cJSON_GetArraySize(offsets) != 2 ||
        !take_size(cJSON_GetArrayItem(offsets, 0), &entry->begin) ||
        !take_size(cJSON_GetArrayItem(offsets, 1), &entry->end))
        return DAMAGED("its data_offsets are not two whole numbers from 0 to 2^53 - 1");
    uint64_t bytes = 0;
    TRY(layout_bytes(&entry->layout, &bytes));
    if ((int64_t)bytes == entry->end - entry->begin) return PLAIT_OK;
    return DAMAGED("its shape takes %" PRIu64 " bytes, but its data_offsets span %" PRId64, bytes,
                   entry->end - entry->begin);
}

static int compare_offsets(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    if (a->end != b->end) return a->end < b->end ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

/* The tensors must cover the rest of the file, each byte once. */
static plait_status check_coverage(const Entry *entries, size_t count, const Stream *stream) {
    int64_t end = 0;
    for (size_t i = 0; i < count; end = entries[i++].end) {
        if (entries[i].begin == end) continue;
        return about_tensor(
            entries[i].name,
            DAMAGED("its data %s", entries[i].begin < end ? "overlap another's" : "follow a gap"));
    }
    TRY(stream_expect(stream, (uint64_t)end, "the data"));
    if ((uint64_t)end == stream->left) return PLAIT_OK;
    return DAMAGED("%" PRIu64 " bytes at its end belong to no tensor",
                   stream->left - (uint64_t)end);
}

static plait_status take_notes(const cJSON *notes, Contents *contents) {
    if (!notes || cJSON_IsNull(notes)) return PLAIT_OK;
    if (!cJSON_IsObject(notes)) return DAMAGED("its metadata are not an object");
    for (const cJSON *note = notes->child; note; note = note->next) {
        if (!cJSON_IsString(note))
            return DAMAGED("the metadata value of \"%.200s\" is not a string", note->string);
        TRY(contents_add_note(contents, note->string, note->valuestring));
    }
    return PLAIT_OK;
}

static plait_status load_entries(Stream *stream, const cJSON *header, Entry *entries,
                                 Contents *contents) {
    size_t count = 0;
    for (const cJSON *member = header->child; member; member = member->next) {
        if (strcmp(member->string, METADATA_KEY) == 0) continue;
        entries[count] = (Entry){.name = member->string, .place = count};
        TRY(about_tensor(member->string, take_entry(member, &entries[count++])));
    }
    qsort(entries, count, sizeof *entries, compare_offsets);
    for (size_t i = 0; i < count; i++)
        TRY(contents_add_name(contents, entries[i].name, strlen(entries[i].name)));
    plait_archive archive = contents_archive(contents);
    TRY(archive_check_text(&archive, PLAIT_ERROR_FILE));
    TRY(check_coverage(entries, count, stream));
    for (size_t i = 0; i < count; i++) {
        TRY(about_tensor(entries[i].name,
                         elements_load(stream, &entries[i].layout, contents->device,
                                       &contents->tensors[i].tensor)));
    }
    return PLAIT_OK;
}

static plait_status load_described(Stream *stream, const cJSON *header, Contents *contents) {
    const cJSON *notes = NULL;
    TRY(find_member(header, METADATA_KEY, &notes));
    size_t count = (size_t)cJSON_GetArraySize(header) - (notes != NULL);
    TRY(contents_reserve(contents, count, (size_t)cJSON_GetArraySize(notes)));
    TRY(take_notes(notes, contents));
    Entry *entries = calloc(count + 1, sizeof *entries);
    plait_status status = entries ? load_entries(stream, header, entries, contents) : NO_MEMORY();
    free(entries);
    return status;
}

plait_status safetensors_load(Input *input, Contents *contents) {
    Stream stream = input_stream(input);
    cJSON *header = NULL;
    plait_status status = read_header(&stream, &header);
    if (status == PLAIT_OK) status = load_described(&stream, header, contents);
    cJSON_Delete(header);
    return status;
}
