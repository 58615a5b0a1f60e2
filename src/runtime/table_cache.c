#include "runtime/table_cache.h"

#include "runtime/device.h"

#include <string.h>

/* Moves the first `count` tables down one place. */
static void put_first(TableCache *cache, int count, Table table) {
    memmove(cache->tables + 1, cache->tables, (size_t)count * sizeof table);
    cache->tables[0] = table;
}

Buffer *table_find(Device *device, const TableKey *key) {
    TableCache *cache = &device->tables;
    for (int i = 0; i < cache->count; i++) {
        const Table table = cache->tables[i];
        if (table.key.maker != key->maker ||
            memcmp(table.key.numbers, key->numbers, sizeof key->numbers) != 0)
            continue;
        put_first(cache, i, table);
        return table.buffer;
    }
    return NULL;
}

static void keep_first(Device *device, int count) {
    TableCache *cache = &device->tables;
    while (cache->count > count) buffer_release(device, cache->tables[--cache->count].buffer);
}

void table_keep(Device *device, const TableKey *key, Buffer *buffer) {
    TableCache *cache = &device->tables;
    uint64_t bytes = buffer->span.size;
    if (bytes > MOST_TABLE_BYTES) return;
    int count = 0;
    for (; count < cache->count && count + 1 < MOST_TABLES; count++) {
        bytes += cache->tables[count].buffer->span.size;
        if (bytes > MOST_TABLE_BYTES) break;
    }
    keep_first(device, count);
    put_first(cache, cache->count++, (Table){*key, buffer_retain(buffer)});
}

uint64_t tables_idle_bytes(const Device *device) {
    uint64_t bytes = 0;
    for (int i = 0; i < device->tables.count; i++) {
        const Buffer *buffer = device->tables.tables[i].buffer;
        if (buffer->references == 1) bytes += buffer->span.size;
    }
    return bytes;
}

void tables_drop(Device *device) {
    keep_first(device, 0);
}
