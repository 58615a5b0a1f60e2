#include "backend/cpu/sort_keys.h"

#define VECTORISE _Pragma("omp simd")
#define VECTORISE_WITH_LOSSES _Pragma("omp simd reduction(| : losses)")

/* A float's rank is its signed magnitude, counted from the middle of the range. NaN has the last.
 */
#define DEFINE_CODING(bits, Rank)                                                                  \
    typedef uint##bits##_t Key##bits;                                                              \
    typedef Rank Rank##bits;                                                                       \
    static const Key##bits SIGN##bits = (Key##bits)1 << ((bits)-1);                                \
                                                                                                   \
    static inline __attribute__((always_inline)) bool encode_spaced##bits(                         \
        KeyCoding coding, const Key##bits *keys, Rank##bits *items, int32_t first, int32_t end,    \
        bool is_float, int64_t spacing) {                                                          \
        Key##bits losses = 0;                                                                      \
        VECTORISE_WITH_LOSSES for (int32_t i = first; i < end; i++) {                              \
            const Key##bits size = keys[i] & (SIGN##bits - 1);                                     \
            const Key##bits negative = -(keys[i] >> ((bits)-1));                                   \
            const Key##bits nan = -((Key##bits)((Key##bits)coding.infinity - size) >> ((bits)-1)); \
            const Key##bits rank = (SIGN##bits + ((size ^ negative) - negative)) | nan;            \
            losses |= nan | (negative & (size - 1));                                               \
            items[i * spacing] = (is_float ? rank : keys[i]) ^ (Key##bits)coding.flipped;          \
            if (spacing > 1) items[i * spacing + 1] = (Rank##bits)i;                               \
        }                                                                                          \
        return is_float && (losses & SIGN##bits);                                                  \
    }                                                                                              \
                                                                                                   \
    static bool encode##bits(KeyCoding coding, const void *keys, void *items, int32_t first,       \
                             int32_t end) {                                                        \
        if (coding.has_positions) {                                                                \
            return coding.infinity                                                                 \
                       ? encode_spaced##bits(coding, keys, items, first, end, true, 2)             \
                       : encode_spaced##bits(coding, keys, items, first, end, false, 2);           \
        }                                                                                          \
        return coding.infinity ? encode_spaced##bits(coding, keys, items, first, end, true, 1)     \
                               : encode_spaced##bits(coding, keys, items, first, end, false, 1);   \
    }                                                                                              \
                                                                                                   \
    static void decode##bits(KeyCoding coding, const void *items, void *result, int64_t count) {   \
        const Rank##bits *ranks = items;                                                           \
        Key##bits *keys = result;                                                                  \
        if (coding.has_positions) {                                                                \
            VECTORISE for (int64_t i = 0; i < count; i++)((uint64_t *)result)[i] =                 \
                ranks[2 * i + 1];                                                                  \
            return;                                                                                \
        }                                                                                          \
        const Key##bits float_sign = coding.infinity ? SIGN##bits : 0;                             \
        VECTORISE for (int64_t i = 0; i < count; i++) {                                            \
            const Key##bits value = (Key##bits)ranks[i] ^ (Key##bits)coding.flipped ^ float_sign;  \
            const Key##bits negative = -((value & float_sign) >> ((bits)-1));                      \
            keys[i] = ((value ^ negative) - negative) | (value & float_sign);                      \
        }                                                                                          \
    }

DEFINE_CODING(8, uint32_t)
DEFINE_CODING(16, uint32_t)
DEFINE_CODING(32, uint32_t)
DEFINE_CODING(64, uint64_t)

KeyCoding key_coding(const Sort *sort) {
    const int bytes = (int)plait_dtype_size(sort->dtype);
    const uint64_t sign = dtype_is_signed(sort->dtype) ? UINT64_C(1) << (8 * bytes - 1) : 0;
    return (KeyCoding){bytes, sort->gives_positions, sort_infinity_bits(sort->dtype),
                       sort->is_descending ? ~sign : sign};
}

bool keys_encode(const KeyCoding *coding, const char *keys, char *items, int64_t first,
                 int64_t end) {
    static bool (*const ENCODERS[])(KeyCoding, const void *, void *, int32_t, int32_t) = {
        [1] = encode8, [2] = encode16, [4] = encode32, [8] = encode64};
    return ENCODERS[coding->bytes](*coding, keys, items, (int32_t)first, (int32_t)end);
}

void keys_decode(const KeyCoding *coding, const char *items, char *result, int64_t count) {
    static void (*const DECODERS[])(KeyCoding, const void *, void *, int64_t) = {
        [1] = decode8, [2] = decode16, [4] = decode32, [8] = decode64};
    DECODERS[coding->bytes](*coding, items, result, count);
}

static uint64_t float_size(const void *keys, int bytes, int64_t i) {
    if (bytes == 2) return ((const uint16_t *)keys)[i] & INT16_MAX;
    return bytes == 4 ? ((const uint32_t *)keys)[i] & INT32_MAX
                      : ((const uint64_t *)keys)[i] & INT64_MAX;
}

static void copy_float(void *to, int64_t place, const void *keys, int bytes, int64_t i) {
    if (bytes == 2) ((uint16_t *)to)[place] = ((const uint16_t *)keys)[i];
    if (bytes == 4) ((uint32_t *)to)[place] = ((const uint32_t *)keys)[i];
    if (bytes == 8) ((uint64_t *)to)[place] = ((const uint64_t *)keys)[i];
}

void keys_restore(const KeyCoding *coding, const char *keys, char *sorted, int64_t count) {
    const int bytes = coding->bytes;
    const uint64_t infinity = coding->infinity;
    int64_t next_zero = 0;
    int64_t next_nan = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint64_t size = float_size(keys, bytes, i);
        if (size == 0) {
            while (float_size(sorted, bytes, next_zero) != 0) next_zero++;
            copy_float(sorted, next_zero++, keys, bytes, i);
        } else if (size > infinity) {
            while (float_size(sorted, bytes, next_nan) <= infinity) next_nan++;
            copy_float(sorted, next_nan++, keys, bytes, i);
        }
    }
}
