/* NumPy's format for several arrays: a zip archive of npy files. */
#ifndef IO_NPZ_H
#define IO_NPZ_H

#include "io.h"

#include <zip.h>

#define NPZ_SUFFIX ".npy"

static inline plait_status zip_failure(zip_error_t *error, const char *what) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY) return NO_MEMORY();
    return DAMAGED("%s: %s", what, zip_error_strerror(error));
}

#endif
