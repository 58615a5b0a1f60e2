/* Compiled kernels on disk, shared between processes.
 *
 * They lie in a folder of the user's own, inside PLAIT_CACHE_DIR or else plait/ in the user's cache
 * folder; an empty PLAIT_CACHE_DIR turns the cache off. A binary is code that the process will run,
 * so nothing is read that another user could have written. The cache is disposable, so no failure
 * here is an error: an entry that is missing, damaged or cannot be written only costs a compile. */
#ifndef PLAIT_RUNTIME_DISK_CACHE_H
#define PLAIT_RUNTIME_DISK_CACHE_H

#include "core/bytes.h"

/* Entries are spread evenly over shelves, each a folder. Whoever adds one keeps that shelf within
 * its share by removing the least recently used, so there is no index to lock, load or damage. */
enum { DISK_CACHE_SHELVES = 64, DISK_SHELF_BYTES = 8 << 20 };

/* Fills the empty `binary` with what was stored for this device identity and code. */
bool disk_cache_read(const char *identity, const Bytes *code, Bytes *binary);

void disk_cache_write(const char *identity, const Bytes *code, const Bytes *binary);

#endif
