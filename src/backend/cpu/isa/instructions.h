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
UNARY(reciprocal_f32, f32, f32, 1 / a)
UNARY(leading_zeros_u32, u32, u32, a ? __builtin_clz(a) : 32)
UNARY(high_u64, u32, u64, a >> 32)
UNARY(to_f16_bits, u32, f32, f32_to_f16(a))
UNARY(from_f16_bits, f32, u32, f16_to_f32((u16)a))
BINARY(quotient_u32, u32, u32, quotient(a, b))
BINARY(rest_u32, u32, u32, a - quotient(a, b) * b)
BINARY(mul_high_u32, u32, u32, ((u64)a * b) >> 32)
BINARY(join_u32, u64, u32, a | (u64)b << 32)

#define REGROUP_LOOP(name, statement)                                                              \
    static void name(u8 *running, u8 *waiting, const u8 *condition, i64 count) {                   \
        for (; count > 0;                                                                          \
             count -= CHUNK, running += CHUNK, waiting += CHUNK, condition += CHUNK) {             \
            VECTORISE for (int i = 0; i < CHUNK; i++) {                                            \
                const u8 runs = running[i], waits = waiting[i], holds = runs & condition[i];       \
                (void)waits, (void)holds;                                                          \
                statement;                                                                         \
            }                                                                                      \
        }                                                                                          \
    }

REGROUP_LOOP(split_lanes, (running[i] = holds, waiting[i] = runs ^ holds))
REGROUP_LOOP(leave_lanes, (running[i] = runs ^ holds, waiting[i] = waits | holds))
REGROUP_LOOP(swap_lanes, (running[i] = waits, waiting[i] = runs))
REGROUP_LOOP(join_lanes, running[i] = runs | waits)

/* Accesses are sorted out by looking at their indices: a chunk at a time while they are contiguous,
 * and then a vector at a time. That finds the rows of a tile and the inside of a guarded range,
 * which no analysis of the code could promise. */
#ifdef __clang__
#define INDEPENDENT /* Clang checks for overlap by itself, and warns of an unrolled inner loop. */
#else
#define INDEPENDENT VECTORISE
#endif
#define EACH_OF(count) for (int i = 0; i < (count); i++)
#define EACH_WORD UNROLL for (int word = 0; word < words; word++)

INLINE bool are_all(const u8 *running, int count, u8 state) {
    const int size = count < 8 ? count : 8;
    u64 wanted = 0;
    u64 differences = 0;
    memset(&wanted, state, size);
    UNROLL for (int i = 0; i < count; i += size) {
        u64 states = 0;
        memcpy(&states, running + i, size);
        differences |= states ^ wanted;
    }
    return !differences;
}

/* Whether `count` indices go up by `stride`. A U32 that wraps around does not count. */
INLINE bool is_progression(const void *indices, bool is_wide, int count, u32 stride) {
    static const u32 RAMP[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    static const u64 LONG_RAMP[] = {0, 1, 2, 3, 4, 5, 6, 7};
    Words ramp;
    memcpy(&ramp, is_wide ? (const void *)LONG_RAMP : RAMP, sizeof ramp);
    const int size = is_wide ? 8 : 4;
    Words differences = {0};
    UNROLL for (int i = 0; i < count; i += VECTOR_BYTES / size) {
        Words given;
        memcpy(&given, (const char *)indices + (i64)i * size, sizeof given);
        const Words steps = ramp * stride;
        const u32 ahead = i * stride;
        differences |=
            given ^ (is_wide ? (Words)((LongWords)steps + (u64)ahead + *(const u64 *)indices)
                             : steps + ahead + *(const u32 *)indices);
    }
    return !any_lane(differences != 0) &&
           (is_wide || *(const u32 *)indices <= ~((count - 1) * stride));
}

INLINE const void *vector_at(Operand operand, i64 lane, bool is_wide) {
    return (const char *)operand.data + (operand.step ? lane : 0) * (is_wide ? 8 : 4);
}

INLINE u64 index_at(const void *indices, bool is_wide, int i) {
    return is_wide ? ((const u64 *)indices)[i] : ((const u32 *)indices)[i];
}

/* Loads `count` lanes if they all run and are contiguous. */
INLINE bool load_run(const Lanes *lanes, i64 lane, int count, bool is_wide, int words) {
    const void *indices = vector_at(lanes->index, lane, is_wide);
    if (!is_progression(indices, is_wide, count, words) ||
        !are_all(lanes->running + lane, count, 1))
        return false;
    const u32 *from = (const u32 *)lanes->memory + index_at(indices, is_wide, 0);
    u32 *out[MAX_ACCESS_WORDS];
    EACH_WORD out[word] = (u32 *)lanes->words[word].data + lane;
    INDEPENDENT EACH_OF(count) EACH_WORD out[word][i] = from[i * words + word];
    return true;
}

/* Idle lanes get zeros, which unlike stale bits cannot slow the arithmetic that follows. */
INLINE void gather_vector(const Lanes *lanes, i64 lane, bool is_wide, int words) {
    const u32 *memory = lanes->memory;
    const u8 *running = lanes->running + lane;
    const void *indices = vector_at(lanes->index, lane, is_wide);
    u32 *out[MAX_ACCESS_WORDS];
    EACH_WORD out[word] = (u32 *)lanes->words[word].data + lane;
    if (!are_all(running, FLOAT_LANES, 1)) {
        EACH_WORD memset(out[word], 0, VECTOR_BYTES);
        if (are_all(running, FLOAT_LANES, 0)) return;
        ROLLED EACH_OF(FLOAT_LANES) {
            if (!running[i]) continue;
            EACH_WORD out[word][i] = memory[index_at(indices, is_wide, i) + word];
        }
    } else if (is_progression(indices, is_wide, FLOAT_LANES, 0)) {
        EACH_WORD {
            const Words copies = memory[index_at(indices, is_wide, 0) + word] + (Words){0};
            memcpy(out[word], &copies, sizeof copies);
        }
    } else {
        _Pragma("GCC unroll 4") EACH_OF(FLOAT_LANES) {
            const u32 *from = memory + index_at(indices, is_wide, i);
            EACH_WORD out[word][i] = from[word];
        }
    }
}

INLINE void load_lanes(const Lanes *given, bool is_wide, int words) {
    Lanes lanes = *given;
    lanes.index.step = CHUNK;
    i64 lane = 0;
    while (lane < lanes.count && load_run(&lanes, lane, CHUNK, is_wide, words)) lane += CHUNK;
    for (; lane < lanes.count; lane += FLOAT_LANES) {
        if (load_run(&lanes, lane, FLOAT_LANES, is_wide, words)) continue;
        gather_vector(&lanes, lane, is_wide, words);
    }
}

INLINE void put(void *memory, u64 index, int size, u32 value) {
    if (size == 1) ((u8 *)memory)[index] = (u8)value;
    if (size == 2) ((u16 *)memory)[index] = (u16)value;
    if (size == 4) ((u32 *)memory)[index] = value;
}

/* Stores `count` lanes if they all run and are contiguous. */
INLINE bool store_run(const Lanes *lanes, i64 lane, int count, bool is_wide, int size, int words) {
    const void *indices = vector_at(lanes->index, lane, is_wide);
    if (!is_progression(indices, is_wide, count, words) ||
        !are_all(lanes->running + lane, count, 1))
        return false;
    void *to = (char *)lanes->memory + index_at(indices, is_wide, 0) * size;
    const u32 *in[MAX_ACCESS_WORDS];
    EACH_WORD in[word] = vector_at(lanes->words[word], lane, false);
    INDEPENDENT EACH_OF(count) EACH_WORD put(to, (u64)i * words + word, size, in[word][i]);
    return true;
}

INLINE void scatter_vector(const Lanes *lanes, i64 lane, bool is_wide, int size, int words) {
    if (are_all(lanes->running + lane, FLOAT_LANES, 0)) return;
    const void *indices = vector_at(lanes->index, lane, is_wide);
    const u32 *in[MAX_ACCESS_WORDS];
    EACH_WORD in[word] = vector_at(lanes->words[word], lane, false);
    ROLLED EACH_OF(FLOAT_LANES) {
        if (!lanes->running[lane + i]) continue;
        const u64 index = index_at(indices, is_wide, i);
        EACH_WORD put(lanes->memory, index + word, size, in[word][i]);
    }
}

INLINE void store_lanes(const Lanes *given, bool is_wide, int size, int words) {
    const Lanes lanes = *given;
    i64 lane = 0;
    while (lane < lanes.count && store_run(&lanes, lane, CHUNK, is_wide, size, words))
        lane += CHUNK;
    for (; lane < lanes.count; lane += FLOAT_LANES) {
        if (store_run(&lanes, lane, FLOAT_LANES, is_wide, size, words)) continue;
        scatter_vector(&lanes, lane, is_wide, size, words);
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
