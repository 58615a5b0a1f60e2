/* What the targets for file formats share. The files lie in memory. */
#ifndef FUZZ_FILES_H
#define FUZZ_FILES_H

#include "fuzz.h"

#include <plait/io.h>

/* Saves files of `format` that between them hold every dtype and several shapes. */
void plant_files(plait_file_format format);

/* Loads `prefix` and then `rest` as one file. What loads must come back the same from a save, and
 * is then shown to `visit`, which may be NULL. */
void try_file(const void *prefix, size_t prefix_size, const void *rest, size_t size,
              void (*visit)(const plait_archive *archive));

#endif
