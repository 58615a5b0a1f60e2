/* Compiled kernels on disk, shared between processes.
 *
 * The folder is PLAIT_CACHE_DIR, or else plait/ in the user's cache folder; an empty
 * PLAIT_CACHE_DIR turns the cache off. It is disposable, so no failure here is an error: an entry
 * that is missing, damaged or cannot be written only costs a compile. */
#ifndef PLAIT_RUNTIME_DISK_CACHE_H
#define PLAIT_RUNTIME_DISK_CACHE_H

#include "core/bytes.h"

/* Fills the empty `binary` with what was stored for this device identity and code. */
bool disk_cache_read(const char *identity, const Bytes *code, Bytes *binary);

void disk_cache_write(const char *identity, const Bytes *code, const Bytes *binary);

#endif
