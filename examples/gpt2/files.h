/* Whole files in memory. A failure names the file. */
#ifndef GPT2_FILES_H
#define GPT2_FILES_H

#include "../common/failure.h"

#include <cjson/cJSON.h>

typedef struct {
    char text[4096];
} Path;

Path path_join(const char *folder, const char *name);

typedef struct {
    char *bytes; /* With a zero after them. The caller frees it, even after a failure. */
    size_t length;
} Text;

/* Leaves out a byte order mark. */
plait_status text_read(const char *path, Text *text);
plait_status text_write(const char *path, Text text);

/* The number, from 1, of the line that holds `place`. */
size_t text_line_at(Text text, const char *place);

/* The caller deletes the object, even after a failure. */
plait_status json_read_object(const char *path, cJSON **object);

#endif
