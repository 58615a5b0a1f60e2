/* Vectors as wide as the instruction set being built, and the shapes of a Loop. */
#ifndef PLAIT_BACKEND_CPU_ISA_VECTOR_H
#define PLAIT_BACKEND_CPU_ISA_VECTOR_H

#include "backend/cpu/loops.h"

#include <math.h>
#include <string.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define TILE_VECTORS 4
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define TILE_VECTORS 2
#define X86(name) _mm256_##name
#elif defined(__SSE2__)
#include <immintrin.h>
#define VECTOR_BYTES 16
#define TILE_VECTORS 2
#define X86(name) _mm_##name
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_BYTES 16
#define TILE_VECTORS 4
#else
#define VECTOR_BYTES 16
#define TILE_VECTORS 2
#endif

#define INLINE static inline __attribute__((always_inline))
#define VECTORISE _Pragma("omp simd")
#define ROLLED _Pragma("GCC unroll 1")
#define UNROLL _Pragma("GCC unroll 16")

/* Short names, so that macros can paste a type into the name of a loop. */
typedef uint8_t b8;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;

typedef f32 Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef f64 Doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef i32 Ints __attribute__((vector_size(VECTOR_BYTES)));
typedef u32 Words __attribute__((vector_size(VECTOR_BYTES)));
typedef u64 LongWords __attribute__((vector_size(VECTOR_BYTES)));

enum { FLOAT_LANES = VECTOR_BYTES / 4 };

/* a * b + c, fused where the instruction set can. */
#if defined(__FMA__)
#define HAS_FMA 1
#define MADD_F32 X86(fmadd_ps)
#define MADD_F64 X86(fmadd_pd)
#elif defined(__aarch64__)
#define HAS_FMA 1
#define MADD_F32(a, b, c) vfmaq_f32(c, a, b)
#define MADD_F64(a, b, c) vfmaq_f64(c, a, b)
#else
#define HAS_FMA 0
#define MADD_F32 MADD_PLAIN
#define MADD_F64 MADD_PLAIN
#endif
#define MADD_PLAIN(a, b, c) ((a) * (b) + (c))

INLINE Floats splat(f32 value) {
    return value - (Floats){0};
}

INLINE Floats madd(Floats a, Floats b, Floats c) {
    return MADD_F32(a, b, c);
}

INLINE Floats pick(Ints mask, Floats if_set, Floats otherwise) {
#if VECTOR_BYTES == 32
    return _mm256_blendv_ps(otherwise, if_set, (Floats)mask);
#else
    return (Floats)((mask & (Ints)if_set) | (~mask & (Ints)otherwise));
#endif
}

/* Both limits let NaN through. */
INLINE Floats at_most(Floats x, f32 limit) {
#ifdef X86
    return X86(min_ps)(splat(limit), x);
#else
    return pick(x > limit, splat(limit), x);
#endif
}

INLINE Floats at_least(Floats x, f32 limit) {
#ifdef X86
    return X86(max_ps)(splat(limit), x);
#else
    return pick(x < limit, splat(limit), x);
#endif
}

INLINE bool any_lane(Ints mask) {
#if VECTOR_BYTES == 64
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(X86)
    return X86(movemask_ps)((Floats)mask) != 0;
#else
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
#endif
}

/* Defines a Loop that runs `body` for each chunk, with `to`, `as`, `bs` and `cs` pointing at it.
 * Operands past the arity repeat the last one. */
#define CHUNK_LOOP(name, arity, Out, First, Rest, body)                                            \
    static void name(void *out, const Operand *const *args, int64_t count) {                       \
        typedef Out Result;                                                                        \
        Result *to = out;                                                                          \
        const First *as = args[0]->data;                                                           \
        const Rest *bs = args[(arity) > 1]->data;                                                  \
        const Rest *cs = args[(arity)-1]->data;                                                    \
        const int64_t steps[] = {args[0]->step, args[(arity) > 1]->step, args[(arity)-1]->step};   \
        for (; count > 0; count -= CHUNK, to += CHUNK) {                                           \
            body;                                                                                  \
            as += steps[0], bs += steps[1], cs += steps[2];                                        \
        }                                                                                          \
    }

#define ELEMENT(First, Rest, expression)                                                           \
    {                                                                                              \
        const First a = as[i];                                                                     \
        const Rest b = bs[i];                                                                      \
        const Rest c = cs[i];                                                                      \
        (void)b, (void)c;                                                                          \
        to[i] = (Result)(expression);                                                              \
    }

/* Loops that compute an `expression` of the elements a, b and c. */
#define VECTOR_LOOP(name, arity, Out, First, Rest, expression)                                     \
    CHUNK_LOOP(name, arity, Out, First, Rest,                                                      \
               VECTORISE for (int i = 0; i < CHUNK; i++) ELEMENT(First, Rest, expression))
#define UNARY(name, Out, In, expression) VECTOR_LOOP(name, 1, Out, In, In, expression)
#define BINARY(name, Out, In, expression) VECTOR_LOOP(name, 2, Out, In, In, expression)

/* For what has no vector form, and costs too much to spend on padding. */
#define SCALAR_LOOP(name, arity, Out, In, expression)                                              \
    CHUNK_LOOP(name, arity, Out, In, In,                                                           \
               for (int i = 0; i < min_i64(count, CHUNK); i++) ELEMENT(In, In, expression))

#endif
