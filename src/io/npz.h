/* NumPy's format for several arrays: a zip archive of npy files. */
#ifndef IO_NPZ_H
#define IO_NPZ_H

#include "io.h"

#include <zip.h>

#define NPZ_SUFFIX ".npy"
#define BAD_ZIP "the zip archive is truncated or damaged"
#define ZIP_END_MAGIC "PK\5\6"

/* The end record of a zip archive, and the ZIP64 locator that may come just before it. */
enum { ZIP_END_BYTES = 22, ZIP_LOCATOR_BYTES = 20 };

static inline plait_status zip_failure(zip_error_t *error, const char *what) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY) return NO_MEMORY();
    return DAMAGED("%s: %s", what, zip_error_strerror(error));
}

/* libzip takes a name with any other control character for CP437, in which that is a symbol. */
static inline plait_status npz_check_name(const char *name) {
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at >= ' ' || *at == '\t' || *at == '\n' || *at == '\r') continue;
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "a name in npz cannot have the control character 0x%02x", (unsigned)*at);
    }
    return PLAIT_OK;
}

/* npz_open.c */

/* What libzip reads a file through. */
typedef struct ZipSource {
    Input input;
    zip_error_t error;
    unsigned char ending[ZIP_LOCATOR_BYTES + ZIP_END_BYTES];
} ZipSource;

/* `source` has its input and an initialised error, and must outlive the archive. */
plait_status npz_open(ZipSource *source, zip_t **zip);

#endif
