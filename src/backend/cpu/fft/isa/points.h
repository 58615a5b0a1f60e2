/* A complex number in each lane, with parts of REAL_BYTES. */
#ifndef PLAIT_BACKEND_CPU_FFT_ISA_POINTS_H
#define PLAIT_BACKEND_CPU_FFT_ISA_POINTS_H

#include "backend/cpu/fft/loops.h"
#include "backend/cpu/isa/vector.h"

#if REAL_BYTES == 4
typedef f32 Real;
typedef Floats Reals;
typedef Words Mask;
#else
typedef f64 Real;
typedef Doubles Reals;
typedef LongWords Mask;
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)

typedef struct {
    Reals re, im;
} Point;

#define LANES_2(from, lane) from(lane), from((lane) + 1)
#define LANES_4(from, lane) LANES_2(from, lane), LANES_2(from, (lane) + 2)
#define LANES_8(from, lane) LANES_4(from, lane), LANES_4(from, (lane) + 4)
#if LANES == 16
#define EACH_LANE(from) LANES_8(from, 0), LANES_8(from, 8)
#elif LANES == 8
#define EACH_LANE(from) LANES_8(from, 0)
#elif LANES == 4
#define EACH_LANE(from) LANES_4(from, 0)
#else
#define EACH_LANE(from) LANES_2(from, 0)
#endif

/* Lane i is lane from(i) of `a` followed by `b`. */
#ifdef __clang__
#define GATHER(a, b, from) __builtin_shufflevector(a, b, EACH_LANE(from))
#else
#define GATHER(a, b, from) __builtin_shuffle(a, b, (Mask){EACH_LANE(from)})
#endif

#define EVENS(i) (2 * (i))
#define ODDS(i) (2 * (i) + 1)
#define ZIP_LOW(i) ((i) / 2 + (i) % 2 * LANES)
#define ZIP_HIGH(i) (ZIP_LOW(i) + LANES / 2)
#define BACKWARDS(i) (LANES - 1 - (i))

INLINE Reals load_reals(const Real *from) {
    Reals reals;
    memcpy(&reals, from, sizeof reals);
    return reals;
}

INLINE void store_reals(Real *to, Reals reals) {
    memcpy(to, &reals, sizeof reals);
}

/* From and to complex numbers as they lie in memory. */
INLINE Point load_point(const Real *from) {
    Reals low = load_reals(from);
    Reals high = load_reals(from + LANES);
    return (Point){GATHER(low, high, EVENS), GATHER(low, high, ODDS)};
}

INLINE void store_point(Real *to, Point point) {
    store_reals(to, GATHER(point.re, point.im, ZIP_LOW));
    store_reals(to + LANES, GATHER(point.re, point.im, ZIP_HIGH));
}

/* The same for `count` lanes from lane `first`. The others load as zeros. */
INLINE Point load_lanes(const Real *from, int64_t first, int64_t count) {
    if (count == LANES) return load_point(from);
    Real parts[2 * LANES] = {0};
    memcpy(parts + 2 * first, from, (size_t)count * 2 * sizeof *from);
    return load_point(parts);
}

INLINE void store_lanes(Real *to, Point point, int64_t first, int64_t count) {
    Real parts[2 * LANES];
    store_point(count == LANES ? to : parts, point);
    if (count < LANES) memcpy(to, parts + 2 * first, (size_t)count * 2 * sizeof *to);
}

/* From a table that is laid out as a block. */
INLINE Point load_parts(const void *table, int64_t index) {
    const Real *parts = (const Real *)table + 2 * index * LANES;
    return (Point){load_reals(parts), load_reals(parts + LANES)};
}

INLINE Point in_all_lanes(Real re, Real im) {
    return (Point){re - (Reals){0}, im - (Reals){0}};
}

INLINE Point entry(const void *table, int64_t index) {
    const Real *parts = (const Real *)table + 2 * index;
    return in_all_lanes(parts[0], parts[1]);
}

INLINE Point root_in_all_lanes(const Roots *roots, int64_t power) {
    Root root = root_at(roots, power);
    return in_all_lanes((Real)root.re, (Real)root.im);
}

INLINE Point plus(Point a, Point b) {
    return (Point){a.re + b.re, a.im + b.im};
}

INLINE Point minus(Point a, Point b) {
    return (Point){a.re - b.re, a.im - b.im};
}

INLINE Point times(Point a, Point b) {
    return (Point){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

INLINE Point times_reals(Point a, Reals b) {
    return (Point){a.re * b, a.im * b};
}

INLINE Point times_minus_i(Point a) {
    return (Point){a.im, -a.re};
}

INLINE Point conjugate(Point a) {
    return (Point){a.re, -a.im};
}

INLINE Point swapped(Point a) {
    return (Point){a.im, a.re};
}

INLINE Point backwards(Point a) {
    return (Point){GATHER(a.re, a.re, BACKWARDS), GATHER(a.im, a.im, BACKWARDS)};
}

/* Takes a frequency and its mirror image between the transform of a real sequence and that of its
 * samples in pairs, in the direction of the tangle factor. */
INLINE void tangle_pair(Point *own, Point *mirror, Point factor) {
    Point sum = plus(*own, conjugate(*mirror));
    Point turned = times(minus(*own, conjugate(*mirror)), factor);
    *own = plus(sum, turned);
    *mirror = (Point){sum.re - turned.re, turned.im - sum.im};
}

#endif
