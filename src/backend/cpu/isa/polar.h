/* The length and angle of a point, in f32 and f64. Free of branches, so the loops vectorise. */
#ifndef PLAIT_BACKEND_CPU_ISA_POLAR_H
#define PLAIT_BACKEND_CPU_ISA_POLAR_H

#include "backend/cpu/isa/vector.h"

/* (atan(t) / t - 1) / z, for z = t^2 up to 1. The constant term comes first. */
static const f32 ATAN_TAIL_f32[] = {-0.3333333F,  0.1999974F,   -0.14278568F,
                                    0.110337645F, -0.0865688F,  0.06250169F,
                                    -0.03587154F, 0.013507771F, -0.0023869972F};
static const f64 ATAN_TAIL_f64[] = {
    -0.3333333333333333,    0.1999999999999753,    -0.14285714285384132,    0.11111111093490827,
    -0.09090908590891934,   0.07692298971033217,   -0.06666564699289104,    0.05881506877793656,
    -0.052579733342841106,  0.04737749579527779,   -0.04260356632601652,    0.03749486812535247,
    -0.031277189066996385,  0.023696731580048622,  -0.015535152475414177,   0.008368931178450162,
    -0.0034958859739163094, 0.0010496035084968515, -0.00019996189377901382, 1.806195461861215e-05};

/* `f` is the suffix of libm's functions for T. A length beyond `limit` or its inverse is scaled by
 * `scale` or its inverse, so that the larger square is a normal number. */
#define POLAR_LOOPS(T, f, limit, scale)                                                            \
    INLINE T length_##T(T a, T b) {                                                                \
        T large = a > b ? a : b;                                                                   \
        T down = large > (limit) ? 1 / (scale) : large < 1 / (limit) ? (scale) : 1;                \
        T up = large > (limit) ? (scale) : large < 1 / (limit) ? 1 / (scale) : 1;                  \
        T finite = sqrt##f(a * down * (a * down) + b * down * (b * down)) * up;                    \
        return ((a == INFINITY) | (b == INFINITY)) ? INFINITY : finite;                            \
    }                                                                                              \
    INLINE T angle_##T(T y, T x) {                                                                 \
        bool is_steep = fabs##f(y) > fabs##f(x);                                                   \
        T large = fabs##f(is_steep ? y : x);                                                       \
        T small = fabs##f(is_steep ? x : y);                                                       \
        T t = small == large ? (large == 0 ? (T)0 : (T)1) : small / large;                         \
        T tail = ATAN_TAIL_##T[COUNT_OF(ATAN_TAIL_##T) - 1];                                       \
        _Pragma("GCC unroll 32") for (int i = COUNT_OF(ATAN_TAIL_##T) - 2; i >= 0; i--) tail =     \
            tail * (t * t) + ATAN_TAIL_##T[i];                                                     \
        T side = copysign##f(1, x);                                                                \
        T turn = (t + t * (t * t) * tail) * side;                                                  \
        return copysign##f(is_steep ? (T)M_PI_2 - turn : (1 - side) * (T)M_PI_2 + turn, y);        \
    }                                                                                              \
    BINARY(hypot_##T, T, T, length_##T(fabs##f(a), fabs##f(b)))                                    \
    BINARY(atan2_##T, T, T, angle_##T(a, b))

POLAR_LOOPS(f32, f, 0x1p40F, 0x1p90F)
POLAR_LOOPS(f64, , 0x1p400, 0x1p700)

#endif
