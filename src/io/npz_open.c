/* Opens a zip archive for reading.
 *
 * libzip tries all that looks like an end record in a file's last 64 KiB, and reads a whole
 * directory for each, which can take minutes. An array may hold any number of those. So libzip is
 * shown the file, a longer gap of zeros, and then only the true record. */
#include "npz.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    COMMENT_LENGTH_AT = 20,
    TAIL_BYTES = ZIP_LOCATOR_BYTES + ZIP_END_BYTES + UINT16_MAX,
    GAP_BYTES = 2 * TAIL_BYTES
};

/* The last whose comment ends where the file does, or else the last of all; or NULL. */
static const char *find_end_record(const char *tail, size_t bytes) {
    const char *last = NULL;
    for (size_t after = 0; after + ZIP_END_BYTES <= bytes; after++) {
        const char *record = tail + bytes - after - ZIP_END_BYTES;
        if (memcmp(record, ZIP_END_MAGIC, strlen(ZIP_END_MAGIC)) != 0) continue;
        uint16_t comment_length;
        memcpy(&comment_length, record + COMMENT_LENGTH_AT, sizeof comment_length);
        if (comment_length == after) return record;
        if (!last) last = record;
    }
    return last;
}

static plait_status read_ending(ZipSource *source, char *tail) {
    Input input = source->input;
    const size_t bytes = input.size < TAIL_BYTES ? (size_t)input.size : TAIL_BYTES;
    input.position = input.size - bytes;
    Stream stream = input_stream(&input);
    TRY(stream_read(&stream, tail, bytes, "the end of the zip archive"));
    const char *record = find_end_record(tail, bytes);
    if (!record) return DAMAGED(BAD_ZIP ": it has no end record");
    /* The copy has no comment. */
    memcpy(source->ending + ZIP_LOCATOR_BYTES, record, COMMENT_LENGTH_AT);
    if (record - tail >= ZIP_LOCATOR_BYTES && memcmp(record - ZIP_LOCATOR_BYTES, "PK\6\7", 4) == 0)
        memcpy(source->ending, record - ZIP_LOCATOR_BYTES, ZIP_LOCATOR_BYTES);
    return PLAIT_OK;
}

static uint64_t shown_size(const ZipSource *source) {
    return source->input.size + GAP_BYTES + sizeof source->ending;
}

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static zip_int64_t read_shown(ZipSource *source, unsigned char *out, uint64_t wanted) {
    Input *input = &source->input;
    const uint64_t ending_at = input->size + GAP_BYTES;
    const uint64_t count = lesser(wanted, shown_size(source) - input->position);
    uint64_t done = 0;
    if (input->position < input->size) {
        Stream stream = input_stream(input);
        done = lesser(count, stream.left);
        errno = 0;
        if (stream_read(&stream, out, done, "the next part") != PLAIT_OK) {
            zip_error_set(&source->error, errno ? ZIP_ER_READ : ZIP_ER_EOF, errno);
            return -1;
        }
    }
    for (; done < count; done++, input->position++)
        out[done] = input->position < ending_at ? 0 : source->ending[input->position - ending_at];
    return (zip_int64_t)count;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t length, zip_source_cmd_t command) {
    ZipSource *source = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_OPEN: source->input.position = 0; return 0;
    case ZIP_SOURCE_READ: return read_shown(source, data, length);
    case ZIP_SOURCE_TELL: return (zip_int64_t)source->input.position;
    case ZIP_SOURCE_SEEK: {
        const zip_int64_t position = zip_source_seek_compute_offset(
            source->input.position, shown_size(source), data, length, &source->error);
        if (position < 0) return -1;
        source->input.position = (uint64_t)position;
        return 0;
    }
    case ZIP_SOURCE_STAT: {
        zip_stat_t *facts = data;
        zip_stat_init(facts);
        facts->valid = ZIP_STAT_SIZE;
        facts->size = shown_size(source);
        return sizeof *facts;
    }
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&source->error, data, length);
    default: return 0;
    }
}

plait_status npz_open(ZipSource *source, zip_t **zip) {
    char *tail = malloc(TAIL_BYTES);
    const plait_status status = tail ? read_ending(source, tail) : NO_MEMORY();
    free(tail);
    TRY(status);
    zip_source_t *file = zip_source_function_create(serve, source, &source->error);
    *zip = file ? zip_open_from_source(file, ZIP_RDONLY, &source->error) : NULL;
    if (*zip) return PLAIT_OK;
    zip_source_free(file);
    return zip_failure(&source->error, BAD_ZIP);
}
