/* What users' kernels need beyond the loops of the ScalarOps: a few instructions, and memory
 * accesses at an index for each lane. */
#ifndef PLAIT_BACKEND_CPU_ISA_INSTRUCTIONS_H
#define PLAIT_BACKEND_CPU_ISA_INSTRUCTIONS_H

#include "backend/cpu/isa/maths.h"
#include "core/half.h"

/* Exact, because f64 has bits to spare, and unlike integer division it has a vector form. */
INLINE u32 quotient(u32 a, u32 b) {
    return (u32)((f64)a / (f64)(b + (b == 0)));
}

VECTOR_LOOP(fma_f32, 3, f32, f32, f32, HAS_FMA ? fmaf(a, b, c) : MADD_PLAIN(a, b, c))
VECTOR_LOOP(fma_f64, 3, f64, f64, f64, HAS_FMA ? fma(a, b, c) : MADD_PLAIN(a, b, c))
VECTOR_LOOP(wide_left_u64, 2, u64, u64, u32, a << (u64)(b & 63))
VECTOR_LOOP(wide_right_u64, 2, u64, u64, u32, a >> (u64)(b & 63))
VECTOR_LOOP(wide_right_i64, 2, i64, i64, u32, a >> (i64)(b & 63))
FLOATS_LOOP(exp2)
FLOATS_LOOP(log2)
UNARY(reciprocal_f32, f32, f32, 1 / a)
UNARY(leading_zeros_u32, u32, u32, a ? __builtin_clz(a) : 32)
UNARY(high_u64, u32, u64, a >> 32)
UNARY(to_f16_bits, u32, f32, f32_to_f16(a))
UNARY(from_f16_bits, f32, u32, f16_to_f32((u16)a))
BINARY(quotient_u32, u32, u32, quotient(a, b))
BINARY(rest_u32, u32, u32, a - quotient(a, b) * b)
BINARY(mul_high_u32, u32, u32, ((u64)a * b) >> 32)
BINARY(join_u32, u64, u32, a | (u64)b << 32)

/* Accesses are sorted out a vector of lanes at a time, by looking at their indices. That finds the
 * rows of a tile and the inside of a guarded range, which no analysis of the code could promise. */
#define EACH_OF_VECTOR for (int i = 0; i < FLOAT_LANES; i++)
#define EACH_WORD UNROLL for (int word = 0; word < words; word++)

INLINE bool are_all(const u8 *running, u8 state) {
    u32 differences = 0;
    UNROLL for (int i = 0; i < FLOAT_LANES; i += 4) {
        u32 four = 0;
        memcpy(&four, running + i, sizeof four);
        differences |= four ^ state * 0x01010101U;
    }
    return !differences;
}

/* Whether a vector of indices goes up by `stride`. A U32 that wraps around does not count. */
INLINE bool is_progression(const void *indices, bool is_wide, u32 stride) {
    static const u32 RAMP[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    static const u64 LONG_RAMP[] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (!is_wide) {
        Words ramp;
        Words given;
        memcpy(&ramp, RAMP, sizeof ramp);
        memcpy(&given, indices, sizeof given);
        const u32 first = *(const u32 *)indices;
        return !any_lane(given - ramp * stride != first) && first <= ~((FLOAT_LANES - 1) * stride);
    }
    LongWords ramp;
    LongWords given[2];
    memcpy(&ramp, LONG_RAMP, sizeof ramp);
    memcpy(given, indices, sizeof given);
    const LongWords low = ramp * stride + *(const u64 *)indices;
    const LongWords high = low + (u64)stride * (FLOAT_LANES / 2);
    return !any_lane((Ints)((given[0] ^ low) | (given[1] ^ high)) != 0);
}

INLINE const void *vector_at(Operand operand, i64 lane, bool is_wide) {
    return (const char *)operand.data + (operand.step ? lane : 0) * (is_wide ? 8 : 4);
}

INLINE u64 index_at(const void *indices, bool is_wide, int i) {
    return is_wide ? ((const u64 *)indices)[i] : ((const u32 *)indices)[i];
}

/* Idle lanes get zeros, which unlike stale bits cannot slow the arithmetic that follows. */
INLINE void load_lanes(const Lanes *given, bool is_wide, int words) {
    const Lanes lanes = *given;
    const u32 *memory = lanes.memory;
    for (i64 lane = 0; lane < lanes.count; lane += FLOAT_LANES) {
        const u8 *running = lanes.running + lane;
        const void *indices = (const char *)lanes.index.data + lane * (is_wide ? 8 : 4);
        const u64 first = index_at(indices, is_wide, 0);
        u32 *out[MAX_ACCESS_WORDS];
        EACH_WORD out[word] = (u32 *)lanes.words[word].data + lane;
        if (!are_all(running, 1)) {
            EACH_WORD memset(out[word], 0, VECTOR_BYTES);
            if (are_all(running, 0)) continue;
            ROLLED EACH_OF_VECTOR {
                if (!running[i]) continue;
                EACH_WORD out[word][i] = memory[index_at(indices, is_wide, i) + word];
            }
        } else if (is_progression(indices, is_wide, words)) {
            const u32 *from = memory + first;
            VECTORISE EACH_OF_VECTOR EACH_WORD out[word][i] = from[i * words + word];
        } else if (is_progression(indices, is_wide, 0)) {
            EACH_WORD {
                const Words copies = memory[first + word] + (Words){0};
                memcpy(out[word], &copies, sizeof copies);
            }
        } else {
            EACH_OF_VECTOR EACH_WORD out[word][i] = memory[index_at(indices, is_wide, i) + word];
        }
    }
}

INLINE void put(void *memory, u64 index, int size, u32 value) {
    if (size == 1) ((u8 *)memory)[index] = (u8)value;
    if (size == 2) ((u16 *)memory)[index] = (u16)value;
    if (size == 4) ((u32 *)memory)[index] = value;
}

INLINE void store_lanes(const Lanes *given, bool is_wide, int size, int words) {
    const Lanes lanes = *given;
    for (i64 lane = 0; lane < lanes.count; lane += FLOAT_LANES) {
        const u8 *running = lanes.running + lane;
        const void *indices = vector_at(lanes.index, lane, is_wide);
        const u32 *in[MAX_ACCESS_WORDS];
        EACH_WORD in[word] = vector_at(lanes.words[word], lane, false);
        if (are_all(running, 1) && is_progression(indices, is_wide, words)) {
            void *to = (char *)lanes.memory + index_at(indices, is_wide, 0) * size;
            VECTORISE EACH_OF_VECTOR EACH_WORD put(to, (u64)i * words + word, size, in[word][i]);
        } else if (!are_all(running, 0)) {
            ROLLED EACH_OF_VECTOR {
                if (!running[i]) continue;
                const u64 index = index_at(indices, is_wide, i);
                EACH_WORD put(lanes.memory, index + word, size, in[word][i]);
            }
        }
    }
}

#define LANE_LOOP(name, function, ...)                                                             \
    static void name##_u32(const Lanes *lanes) {                                                   \
        function(lanes, false, __VA_ARGS__);                                                       \
    }                                                                                              \
    static void name##_u64(const Lanes *lanes) {                                                   \
        function(lanes, true, __VA_ARGS__);                                                        \
    }

LANE_LOOP(load_1, load_lanes, 1)
LANE_LOOP(load_2, load_lanes, 2)
LANE_LOOP(load_4, load_lanes, 4)
LANE_LOOP(store_1, store_lanes, 1, 1)
LANE_LOOP(store_2, store_lanes, 2, 1)
LANE_LOOP(store_4, store_lanes, 4, 1)
LANE_LOOP(store_8, store_lanes, 4, 2)
LANE_LOOP(store_16, store_lanes, 4, 4)

#endif
