/* f16 and bf16 on the host, rounded to nearest even. Free of branches, so loops vectorise. */
#ifndef PLAIT_CORE_HALF_H
#define PLAIT_CORE_HALF_H

#include "core/common.h"

#include <string.h>

static inline uint32_t f32_bits(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float f32_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint64_t f64_bits(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double f64_from_bits(uint64_t bits) {
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float f16_to_f32(uint16_t half) {
    uint32_t magnitude = half & 0x7FFFU;
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00U ? 224U << 23 : 112U << 23);
    uint32_t subnormal = f32_bits((float)(int32_t)magnitude * 0x1p-24F);
    return f32_from_bits((half & 0x8000U) << 16 | (magnitude < 0x400U ? subnormal : normal));
}

static inline uint16_t f32_to_f16(float value) {
    uint32_t bits = f32_bits(value);
    uint32_t magnitude = bits & 0x7FFFFFFFU;
    uint32_t normal = (magnitude - (112U << 23) + 0xFFFU + ((magnitude >> 13) & 1)) >> 13;
    /* Adding 0.5 leaves the value in units of 2^-24 in the low bits, rounded by the hardware. */
    uint32_t subnormal = f32_bits(f32_from_bits(magnitude) + 0.5F) - f32_bits(0.5F);
    uint32_t half = magnitude < (113U << 23) ? subnormal : normal;
    half = magnitude >= (143U << 23) ? 0x7C00U : half;
    half = magnitude > 0x7F800000U ? 0x7E00U : half;
    return (uint16_t)(((bits >> 16) & 0x8000U) | half);
}

static inline float bf16_to_f32(uint16_t half) {
    return f32_from_bits((uint32_t)half << 16);
}

static inline uint16_t f32_to_bf16(float value) {
    uint32_t bits = f32_bits(value);
    uint32_t rounded = (bits + 0x7FFFU + ((bits >> 16) & 1)) >> 16;
    return (uint16_t)((bits & 0x7FFFFFFFU) > 0x7F800000U ? (bits >> 16) | 0x40U : rounded);
}

/* Rounds to odd, so that rounding the result again to f16 or bf16 equals rounding once. */
static inline float f64_to_f32_odd(double value) {
    float nearest = (float)value;
    double error = value < 0 ? (double)nearest - value : value - (double)nearest;
    uint32_t truncated = f32_bits(nearest) - (error < 0);
    return f32_from_bits(truncated | (error < 0 || error > 0));
}

#endif
