#include "runtime/disk_cache.h"

#include "core/hash.h"
#include "core/system.h"

#include <inttypes.h>
#include <stdlib.h>

/* An entry is its whole key, the binary, and a checksum of both. The file's name is only a hash of
 * the key, so two keys that collide cost a compile and never run the wrong kernel. */
enum { MAX_ENTRY_BYTES = 64 << 20 };

static void append_key(Bytes *entry, const char *identity, const Bytes *code) {
    bytes_print(entry, "plait %s\n%s\n%zu\n", PLAIT_VERSION, identity, code->size);
    bytes_append(entry, code->data, code->size);
}

static bool find_path(const Bytes *key, Bytes *path) {
    const char *folder = getenv("PLAIT_CACHE_DIR");
    if (key->failed || (folder ? !*folder : !system_cache_folder(path))) return false;
    bytes_print(path, "%s/%016" PRIx64 ".kernel", folder ? folder : "/plait",
                hash_bytes(0, key->data, key->size));
    return !path->failed;
}

static bool unpack(const Bytes *entry, const Bytes *key, Bytes *binary) {
    uint64_t checksum = 0;
    if (entry->size <= key->size + sizeof checksum) return false;
    size_t body_size = entry->size - sizeof checksum;
    memcpy(&checksum, entry->data + body_size, sizeof checksum);
    if (checksum != hash_bytes(0, entry->data, body_size)) return false;
    if (memcmp(entry->data, key->data, key->size) != 0) return false;
    bytes_append(binary, entry->data + key->size, body_size - key->size);
    return !binary->failed;
}

bool disk_cache_read(const char *identity, const Bytes *code, Bytes *binary) {
    Bytes key = {0};
    Bytes path = {0};
    Bytes entry = {0};
    append_key(&key, identity, code);
    bool is_found = find_path(&key, &path) && file_read(path.data, MAX_ENTRY_BYTES, &entry) &&
                    unpack(&entry, &key, binary);
    if (!is_found) bytes_free(binary);
    bytes_free(&key);
    bytes_free(&path);
    bytes_free(&entry);
    return is_found;
}

void disk_cache_write(const char *identity, const Bytes *code, const Bytes *binary) {
    if (binary->failed || binary->size == 0) return;
    Bytes entry = {0};
    Bytes path = {0};
    append_key(&entry, identity, code);
    if (find_path(&entry, &path)) {
        bytes_append(&entry, binary->data, binary->size);
        uint64_t checksum = hash_bytes(0, entry.data, entry.size);
        bytes_append(&entry, &checksum, sizeof checksum);
        if (!entry.failed) file_replace(path.data, entry.data, entry.size);
    }
    bytes_free(&entry);
    bytes_free(&path);
}
