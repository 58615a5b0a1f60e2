/* A fast hash for table lookups and checksums. It does not resist forgery. */
#ifndef PLAIT_CORE_HASH_H
#define PLAIT_CORE_HASH_H

#include "core/common.h"

#include <string.h>

static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ (hash >> 29);
}

static inline uint64_t hash_bytes(uint64_t seed, const void *data, size_t size) {
    const char *bytes = data;
    uint64_t hash = hash_word(seed, size);
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = hash_word(hash, word);
    }
    word = 0;
    if (size) memcpy(&word, bytes, size);
    return hash_word(hash, word);
}

#endif
