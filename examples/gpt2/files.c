#include "files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 1 << 16, LONGEST_TEXT = 1 << 30 };

Path path_join(const char *folder, const char *name) {
    Path path;
    /* One that is cut short is too long for the system too, which then says so. */
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

/* The file may be a pipe, whose size is not known. */
static plait_status read_all(FILE *file, Text *text) {
    for (size_t capacity = FIRST_CAPACITY; capacity <= LONGEST_TEXT; capacity *= 2) {
        char *larger = realloc(text->bytes, capacity + 1);
        if (!larger) return FAIL("out of memory");
        text->bytes = larger;
        text->length += fread(text->bytes + text->length, 1, capacity - text->length, file);
        text->bytes[text->length] = '\0';
        if (text->length < capacity) return ferror(file) ? FAIL("%s", strerror(errno)) : PLAIT_OK;
    }
    return FAIL("it must be smaller than 1 GiB");
}

plait_status text_read(const char *path, Text *text) {
    *text = (Text){0};
    FILE *file = fopen(path, "rb");
    if (!file) return FAIL("cannot open %s: %s", path, strerror(errno));
    plait_status status = read_all(file, text);
    fclose(file);
    if (status != PLAIT_OK) return FAIL("cannot read %s: %s", path, plait_last_error());
    if (strncmp(text->bytes, "\xEF\xBB\xBF", 3) == 0) {
        text->length -= 3;
        memmove(text->bytes, text->bytes + 3, text->length + 1);
    }
    return PLAIT_OK;
}

size_t text_line_at(Text text, const char *place) {
    size_t line = 1;
    for (const char *at = text.bytes; at < place; at++)
        line += *at == '\n' || (*at == '\r' && at[1] != '\n');
    return line;
}

/* By way of another file, since the old one may be the model's only copy, or a link to it. */
plait_status text_write(const char *path, Text text) {
    char draft[sizeof(Path) + 8];
    snprintf(draft, sizeof draft, "%s.part", path);
    FILE *file = fopen(draft, "wb");
    bool is_written = file && fwrite(text.bytes, 1, text.length, file) == text.length;
    if (file && fclose(file) == 0 && is_written && rename(draft, path) == 0) return PLAIT_OK;
    complain("cannot write %s: %s", path, strerror(errno));
    remove(draft);
    return PLAIT_ERROR_FILE;
}

plait_status json_read_object(const char *path, cJSON **object) {
    Text text;
    plait_status status = text_read(path, &text);
    const char *end = NULL;
    *object = status == PLAIT_OK ? cJSON_ParseWithOpts(text.bytes, &end, true) : NULL;
    if (status == PLAIT_OK && !cJSON_IsObject(*object)) {
        status = FAIL("%s is not a JSON object in UTF-8: see line %zu", path,
                      *object || !end ? 1 : text_line_at(text, end));
    }
    free(text.bytes);
    return status;
}
