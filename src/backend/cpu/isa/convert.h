/* Casts, and the moves between a narrow dtype in memory and the type that it is computed in. */
#ifndef PLAIT_BACKEND_CPU_ISA_CONVERT_H
#define PLAIT_BACKEND_CPU_ISA_CONVERT_H

#include "backend/cpu/isa/vector.h"
#include "core/half.h"

/* Rounds to odd at a precision that f64 holds, so that later rounding happens as if once. */
INLINE f64 u64_to_f64_odd(u64 value) {
    u64 sticky = (value & 0x7FFU) ? 0x800U : 0;
    return (f64)(value >> 53 ? (value & ~(u64)0x7FFU) | sticky : value);
}

INLINE f64 i64_to_f64_odd(i64 value) {
    return value < 0 ? -u64_to_f64_odd(-(u64)value) : u64_to_f64_odd((u64)value);
}

#define CAST_TO_F16(T, as_f32) UNARY(cast_##T##_f16, f32, T, f16_to_f32(f32_to_f16(as_f32)))

/* `as_f32` is an f32 that rounds to 16 bits as the element itself would. */
#define CASTS_TO_FLOATS(T, as_f32) CAST_TO_F16(T, as_f32) CASTS_BESIDE_F16(T, as_f32)
#define CASTS_BESIDE_F16(T, as_f32)                                                                \
    UNARY(cast_##T##_b8, b8, T, a != 0)                                                            \
    UNARY(cast_##T##_bf16, f32, T, bf16_to_f32(f32_to_bf16(as_f32)))                               \
    UNARY(cast_##T##_f32, f32, T, a)                                                               \
    UNARY(cast_##T##_f64, f64, T, a)

#define WRAPPING_CASTS(T)                                                                          \
    UNARY(cast_##T##_i8, i32, T, (i32)((a & 0xFF) ^ 0x80) - 0x80)                                  \
    UNARY(cast_##T##_i16, i32, T, (i16)a)                                                          \
    UNARY(cast_##T##_u8, u32, T, (u8)a)                                                            \
    UNARY(cast_##T##_u16, u32, T, (u16)a)                                                          \
    UNARY(cast_##T##_u32, u32, T, a)                                                               \
    UNARY(cast_##T##_u64, u64, T, a)

/* A limit that T cannot hold rounds up to a power of two, the first value that is too large. */
#define SATURATING_CAST(T, To, Out, lowest, highest)                                               \
    INLINE Out saturate_##T##_##To(T a) {                                                          \
        const bool fits = (a > (T)(lowest)) & (a < (T)(highest));                                  \
        Out inside = (Out)(fits ? a : 0);                                                          \
        inside = a <= (T)(lowest) ? (lowest) : inside;                                             \
        return a >= (T)(highest) ? (highest) : inside;                                             \
    }                                                                                              \
    UNARY(cast_##T##_##To, Out, T, saturate_##T##_##To(a))

#define SATURATING_CASTS(T)                                                                        \
    SATURATING_CAST(T, i8, i32, INT8_MIN, INT8_MAX)                                                \
    SATURATING_CAST(T, i16, i32, INT16_MIN, INT16_MAX)                                             \
    SATURATING_CAST(T, i32, i32, INT32_MIN, INT32_MAX)                                             \
    SATURATING_CAST(T, i64, i64, INT64_MIN, INT64_MAX)                                             \
    SATURATING_CAST(T, u8, i32, 0, UINT8_MAX)                                                      \
    SATURATING_CAST(T, u16, i32, 0, UINT16_MAX)                                                    \
    SATURATING_CAST(T, u32, u32, 0, UINT32_MAX)                                                    \
    SATURATING_CAST(T, u64, u64, 0, UINT64_MAX)

CASTS_TO_FLOATS(i32, f64_to_f32_odd(a))
CASTS_TO_FLOATS(u32, f64_to_f32_odd(a))
CASTS_TO_FLOATS(i64, f64_to_f32_odd(i64_to_f64_odd(a)))
CASTS_TO_FLOATS(u64, f64_to_f32_odd(u64_to_f64_odd(a)))
CASTS_BESIDE_F16(f32, a)
CASTS_TO_FLOATS(f64, f64_to_f32_odd(a))
WRAPPING_CASTS(u32)
WRAPPING_CASTS(u64)
SATURATING_CASTS(f32)
SATURATING_CASTS(f64)
UNARY(cast_i32_i64, i64, i32, a)
UNARY(cast_b8_u64, u64, b8, a)
UNARY(cast_b8_f32, f32, b8, a)
UNARY(cast_b8_f64, f64, b8, a)

/* Memory from outside may hold any byte in a bool. */
UNARY(widen_b8, b8, u8, a != 0)
UNARY(widen_i8, i32, i8, a)
UNARY(widen_i16, i32, i16, a)
UNARY(widen_u8, u32, u8, a)
UNARY(widen_u16, u32, u16, a)
UNARY(widen_bf16, f32, u16, bf16_to_f32(a))
UNARY(narrow_u8, u8, u32, a)
UNARY(narrow_u16, u16, u32, a)
UNARY(narrow_bf16, u16, f32, f32_to_bf16(a))

#ifdef __F16C__
#define EIGHTS for (int i = 0; i < CHUNK; i += 8)
CHUNK_LOOP(widen_f16, 1, f32, u16, u16,
           EIGHTS _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)&as[i]))))
CHUNK_LOOP(narrow_f16, 1, u16, f32, f32,
           EIGHTS _mm_storeu_si128((void *)&to[i], _mm256_cvtps_ph(_mm256_loadu_ps(as + i), 0)))
CHUNK_LOOP(cast_f32_f16, 1, f32, f32, f32,
           EIGHTS _mm256_storeu_ps(to + i,
                                   _mm256_cvtph_ps(_mm256_cvtps_ph(_mm256_loadu_ps(as + i), 0))))
#else
CAST_TO_F16(f32, a)
UNARY(widen_f16, f32, u16, f16_to_f32(a))
UNARY(narrow_f16, u16, f32, f32_to_f16(a))
#endif

#endif
