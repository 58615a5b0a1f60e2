#include "runtime/disk_cache.h"

#include "core/hash.h"
#include "core/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* An entry is its whole key, the binary, and a checksum of both. The file's name is only a hash of
 * the key, so two keys that collide cost a compile and never run the wrong kernel. */
static const char EXTENSION[] = ".kernel";
enum { HASH_DIGITS = 16, DISK_BLOCK_BYTES = 4096 };

typedef struct {
    Bytes own_folder; /* The user's, which holds the shelves. */
    Bytes shelf;
    Bytes file;
} Place;

static void append_key(Bytes *entry, const char *identity, const Bytes *code) {
    bytes_print(entry, "plait %s\n%s\n%zu\n", PLAIT_VERSION, identity, code->size);
    bytes_append(entry, code->data, code->size);
}

static bool find_place(const Bytes *key, Place *place) {
    const char *folder = getenv("PLAIT_CACHE_DIR");
    if (key->failed || (folder ? !*folder : !system_cache_folder(&place->own_folder))) return false;
    bytes_print(&place->own_folder, "%s/kernels-", folder ? folder : "/plait");
    system_user_tag(&place->own_folder);
    if (place->own_folder.failed) return false;
    const uint64_t hash = hash_bytes(0, key->data, key->size);
    bytes_print(&place->shelf, "%s/%02x", place->own_folder.data,
                (unsigned)(hash % DISK_CACHE_SHELVES));
    if (place->shelf.failed) return false;
    bytes_print(&place->file, "%s/%016" PRIx64 "%s", place->shelf.data, hash, EXTENSION);
    return !place->file.failed;
}

static bool is_private(const Place *place) {
    return folder_is_private(place->own_folder.data) && folder_is_private(place->shelf.data);
}

static void free_place(Place *place) {
    bytes_free(&place->own_folder);
    bytes_free(&place->shelf);
    bytes_free(&place->file);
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
    Place place = {0};
    Bytes entry = {0};
    append_key(&key, identity, code);
    const bool is_found = find_place(&key, &place) && is_private(&place) &&
                          file_read(place.file.data, DISK_SHELF_BYTES, &entry) &&
                          unpack(&entry, &key, binary);
    if (is_found) {
        file_touch(place.file.data);
    } else {
        bytes_free(binary);
    }
    bytes_free(&key);
    free_place(&place);
    bytes_free(&entry);
    return is_found;
}

typedef struct {
    char name[64];
    int64_t bytes;
    int64_t used_at;
} Stored;

typedef struct {
    LIST(Stored) files;
    int64_t bytes;
} Stock;

/* An entry, or the draft of one that a killed process left behind. */
static bool is_own_name(const char *name) {
    if (strspn(name, "0123456789abcdef") != HASH_DIGITS) return false;
    if (strncmp(name + HASH_DIGITS, EXTENSION, strlen(EXTENSION)) != 0) return false;
    const char after = name[HASH_DIGITS + strlen(EXTENSION)];
    return after == '\0' || after == '.';
}

static int64_t bytes_on_disk(uint64_t size) {
    return round_up((int64_t)size, DISK_BLOCK_BYTES);
}

static void take_stock(const FileFacts *file, void *context) {
    Stock *stock = context;
    Stored stored = {.bytes = bytes_on_disk(file->bytes), .used_at = file->modified};
    if (!is_own_name(file->name) || strlen(file->name) >= sizeof stored.name) return;
    memcpy(stored.name, file->name, strlen(file->name));
    if (LIST_PUSH(stock->files, stored)) stock->bytes += stored.bytes;
}

/* Names settle ties, so that processes which make room at once remove the same files. */
static int by_last_use(const void *a, const void *b) {
    const Stored *first = a;
    const Stored *second = b;
    if (first->used_at != second->used_at) return first->used_at < second->used_at ? -1 : 1;
    return strcmp(first->name, second->name);
}

static void keep_within_share(const char *shelf) {
    Stock stock = {0};
    folder_visit(shelf, take_stock, &stock);
    if (stock.bytes > DISK_SHELF_BYTES)
        qsort(stock.files.items, stock.files.count, sizeof(Stored), by_last_use);
    for (size_t i = 0; i < stock.files.count && stock.bytes > DISK_SHELF_BYTES; i++) {
        Bytes path = {0};
        bytes_print(&path, "%s/%s", shelf, stock.files.items[i].name);
        if (!path.failed) file_remove(path.data);
        bytes_free(&path);
        stock.bytes -= stock.files.items[i].bytes;
    }
    free(stock.files.items);
}

static bool make_private(Place *place) {
    folder_make(place->own_folder.data);
    if (!folder_is_private(place->own_folder.data)) return false;
    folder_make(place->shelf.data);
    return folder_is_private(place->shelf.data);
}

void disk_cache_write(const char *identity, const Bytes *code, const Bytes *binary) {
    if (binary->failed || binary->size == 0) return;
    Bytes entry = {0};
    Place place = {0};
    append_key(&entry, identity, code);
    if (find_place(&entry, &place) && make_private(&place)) {
        bytes_append(&entry, binary->data, binary->size);
        uint64_t checksum = hash_bytes(0, entry.data, entry.size);
        bytes_append(&entry, &checksum, sizeof checksum);
        if (!entry.failed && entry.size <= DISK_SHELF_BYTES &&
            file_replace(place.file.data, entry.data, entry.size))
            keep_within_share(place.shelf.data);
    }
    bytes_free(&entry);
    free_place(&place);
}
