/* The loops of the ScalarOps other than casts and transcendental functions. Where the sign makes no
 * difference, signed integers use the unsigned loop, which wraps. */
#ifndef PLAIT_BACKEND_CPU_ISA_ARITHMETIC_H
#define PLAIT_BACKEND_CPU_ISA_ARITHMETIC_H

#include "backend/cpu/isa/vector.h"
#include "core/philox.h"
#include "core/special.h"

#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
#define BOTH(a, b) ((a) & (b))
#define EITHER(a, b) ((a) | (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define LARGER_OR_NAN(a, b) (((a) > (b)) | isunordered(a, a) ? (a) : (b))
#define SMALLER_OR_NAN(a, b) (((a) < (b)) | isunordered(a, a) ? (a) : (b))

#define EQUALITY_LOOPS(T)                                                                          \
    BINARY(equal_##T, b8, T, a == b)                                                               \
    BINARY(not_equal_##T, b8, T, a != b)

#define BIT_LOOPS(T)                                                                               \
    EQUALITY_LOOPS(T)                                                                              \
    BINARY(and_##T, T, T, BOTH(a, b))                                                              \
    BINARY(or_##T, T, T, EITHER(a, b))                                                             \
    BINARY(xor_##T, T, T, a ^ b)                                                                   \
    VECTOR_LOOP(where_##T, 3, T, b8, T, a ? b : c)

#define RING_LOOPS(T)                                                                              \
    UNARY(neg_##T, T, T, -a)                                                                       \
    BINARY(add_##T, T, T, SUM(a, b))                                                               \
    BINARY(sub_##T, T, T, a - b)                                                                   \
    BINARY(mul_##T, T, T, PRODUCT(a, b))

#define ORDER_LOOPS(T, larger, smaller)                                                            \
    BINARY(maximum_##T, T, T, larger(a, b))                                                        \
    BINARY(minimum_##T, T, T, smaller(a, b))                                                       \
    BINARY(less_##T, b8, T, a < b)                                                                 \
    BINARY(less_equal_##T, b8, T, a <= b)

static u64 unsigned_power(u64 base, u64 exponent) {
    u64 result = 1;
    for (; exponent; exponent >>= 1, base *= base) {
        if (exponent & 1) result *= base;
    }
    return result;
}

static u64 signed_power(i64 base, i64 exponent) {
    if (exponent >= 0) return unsigned_power((u64)base, (u64)exponent);
    return base == 1 || base == -1 ? unsigned_power((u64)base, (u64)exponent & 1) : 0;
}

#define INTEGER_LOOPS(S, U, bits)                                                                  \
    INLINE U floored_quotient_##S(S a, S b) {                                                      \
        if (b == 0 || b == -1) return (U)a * (U)b;                                                 \
        return (U)(a / b - (a % b != 0 && (a < 0) != (b < 0)));                                    \
    }                                                                                              \
    BIT_LOOPS(U)                                                                                   \
    RING_LOOPS(U)                                                                                  \
    ORDER_LOOPS(S, LARGER, SMALLER)                                                                \
    ORDER_LOOPS(U, LARGER, SMALLER)                                                                \
    UNARY(same_##U, U, U, a)                                                                       \
    UNARY(not_##U, U, U, ~a)                                                                       \
    UNARY(abs_##S, U, S, a < 0 ? -(U)a : (U)a)                                                     \
    BINARY(shift_left_##U, U, U, b < (bits) ? a << (b & ((bits)-1)) : 0)                           \
    BINARY(shift_right_##U, U, U, b < (bits) ? a >> (b & ((bits)-1)) : 0)                          \
    BINARY(shift_right_##S, S, S, a >> SMALLER((U)b, (bits)-1))                                    \
    SCALAR_LOOP(floor_divide_##U, 2, U, U, b ? a / b : 0)                                          \
    SCALAR_LOOP(floor_divide_##S, 2, U, S, floored_quotient_##S(a, b))                             \
    SCALAR_LOOP(remainder_##U, 2, U, U, b ? a % b : 0)                                             \
    SCALAR_LOOP(remainder_##S, 2, U, S, b ? (U)a - floored_quotient_##S(a, b) * (U)b : 0)          \
    SCALAR_LOOP(gcd_##U, 2, U, U, special_gcd(a, b))                                               \
    SCALAR_LOOP(gcd_##S, 2, U, S, special_gcd(a < 0 ? -(U)a : (U)a, b < 0 ? -(U)b : (U)b))         \
    SCALAR_LOOP(pow_##U, 2, U, U, unsigned_power(a, b))                                            \
    SCALAR_LOOP(pow_##S, 2, U, S, signed_power(a, b))

/* `f` is the suffix of libm's functions for T. Floored division goes through the exact remainder,
 * as NumPy's does, because a rounded quotient may land on the wrong side of an integer. */
#define FLOAT_LOOPS(T, f)                                                                          \
    static T floored_remainder_##T(T a, T b) {                                                     \
        T rest = fmod##f(a, b);                                                                    \
        if (rest == 0) return copysign##f(0, b);                                                   \
        return (rest < 0) != (b < 0) ? rest + b : rest;                                            \
    }                                                                                              \
    static T floored_quotient_##T(T a, T b) {                                                      \
        if (b == 0 || isinf(a) || isinf(b)) return a / b;                                          \
        T rest = fmod##f(a, b);                                                                    \
        T quotient = (a - rest) / b - (T)(rest != 0 && (rest < 0) != (b < 0));                     \
        if (quotient == 0) return copysign##f(0, a / b);                                           \
        T whole = floor##f(quotient);                                                              \
        return quotient - whole > (T)0.5 ? whole + 1 : whole;                                      \
    }                                                                                              \
    EQUALITY_LOOPS(T)                                                                              \
    RING_LOOPS(T)                                                                                  \
    ORDER_LOOPS(T, LARGER_OR_NAN, SMALLER_OR_NAN)                                                  \
    UNARY(abs_##T, T, T, fabs##f(a))                                                               \
    UNARY(sqrt_##T, T, T, sqrt##f(a))                                                              \
    UNARY(floor_##T, T, T, floor##f(a))                                                            \
    UNARY(ceil_##T, T, T, ceil##f(a))                                                              \
    UNARY(trunc_##T, T, T, trunc##f(a))                                                            \
    UNARY(round_##T, T, T, rint##f(a))                                                             \
    BINARY(copysign_##T, T, T, copysign##f(a, b))                                                  \
    BINARY(div_##T, T, T, a / b)                                                                   \
    SCALAR_LOOP(floor_divide_##T, 2, T, T, floored_quotient_##T(a, b))                             \
    SCALAR_LOOP(remainder_##T, 2, T, T, floored_remainder_##T(a, b))                               \
    SCALAR_LOOP(pow_##T, 2, T, T, pow##f(a, b))

BIT_LOOPS(b8)
UNARY(not_b8, b8, b8, a ^ 1)
INTEGER_LOOPS(i32, u32, 32)
INTEGER_LOOPS(i64, u64, 64)
FLOAT_LOOPS(f32, f)
FLOAT_LOOPS(f64, )
BINARY(random_u64, u32, u64, philox_word(a, b))

#endif
