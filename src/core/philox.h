/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) on the host. */
#ifndef PLAIT_CORE_PHILOX_H
#define PLAIT_CORE_PHILOX_H

#include "core/common.h"

/* Word `position` of the stream of `key`, as <plait/random.h> defines it. */
static inline uint32_t philox_word(uint64_t key, uint64_t position) {
    uint32_t x = (uint32_t)(position >> 2);
    uint32_t y = (uint32_t)(position >> 34);
    uint32_t z = 0;
    uint32_t w = 0;
#pragma GCC unroll 10
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = UINT64_C(0xD2511F53) * x;
        uint64_t second = UINT64_C(0xCD9E8D57) * z;
        x = (uint32_t)(second >> 32) ^ y ^ ((uint32_t)key + round * 0x9E3779B9U);
        y = (uint32_t)second;
        z = (uint32_t)(first >> 32) ^ w ^ ((uint32_t)(key >> 32) + round * 0xBB67AE85U);
        w = (uint32_t)first;
    }
    uint32_t low = position & 1 ? y : x;
    uint32_t high = position & 1 ? w : z;
    return position & 2 ? high : low;
}

#endif
