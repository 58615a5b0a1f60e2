/* The constant tables that a device has used lately, such as the chirps of a Fourier transform.
 * They are pooled memory like any other, in that trimming the pool drops them. */
#ifndef PLAIT_RUNTIME_TABLE_CACHE_H
#define PLAIT_RUNTIME_TABLE_CACHE_H

#include "runtime/pool.h"

enum { MOST_TABLES = 16, MOST_TABLE_BYTES = 128 << 20 };

typedef struct {
    const void *maker; /* The address of something that only the table's maker uses. */
    int64_t numbers[5];
} TableKey;

typedef struct {
    TableKey key;
    Buffer *buffer;
} Table;

typedef struct {
    int count;
    Table tables[MOST_TABLES]; /* The most lately used first. */
} TableCache;

/* The table's buffer, which the cache owns; or NULL. */
Buffer *table_find(Device *device, const TableKey *key);

/* Retains `buffer` if it is small enough, and drops the least lately used to make room. */
void table_keep(Device *device, const TableKey *key, Buffer *buffer);

/* Of tables that nothing else holds. */
uint64_t tables_idle_bytes(const Device *device);

void tables_drop(Device *device);

#endif
