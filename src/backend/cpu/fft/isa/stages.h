/* A forward transform of a block in place, by decimation in time. */
#ifndef PLAIT_BACKEND_CPU_FFT_ISA_STAGES_H
#define PLAIT_BACKEND_CPU_FFT_ISA_STAGES_H

#include "backend/cpu/fft/isa/points.h"

#define UNROLL_RADIX _Pragma("GCC unroll 8")

/* Each butterfly transforms `x`, which it may change, to every `span`th point of `to`. */
INLINE void butterfly_2(Point a, Point b, Point *to, int64_t span) {
    to[0] = plus(a, b);
    to[span] = minus(a, b);
}

INLINE void butterfly_4(const Point *x, int64_t step, Point *to, int64_t span) {
    butterfly_2(plus(x[0], x[2 * step]), plus(x[step], x[3 * step]), to, 2 * span);
    butterfly_2(minus(x[0], x[2 * step]), times_minus_i(minus(x[step], x[3 * step])), to + span,
                2 * span);
}

INLINE Point eighth_turn(Point a) {
    return (Point){(a.re + a.im) * (Real)M_SQRT1_2, (a.im - a.re) * (Real)M_SQRT1_2};
}

INLINE void butterfly_8(const Point *x, Point *to, int64_t span) {
    Point even[4];
    Point odd[4];
    butterfly_4(x, 2, even, 1);
    butterfly_4(x + 1, 2, odd, 1);
    butterfly_2(even[0], odd[0], to, 4 * span);
    butterfly_2(even[1], eighth_turn(odd[1]), to + span, 4 * span);
    butterfly_2(even[2], times_minus_i(odd[2]), to + 2 * span, 4 * span);
    butterfly_2(even[3], times_minus_i(eighth_turn(odd[3])), to + 3 * span, 4 * span);
}

/* Points and frequencies that mirror each other share their products. */
INLINE void butterfly_odd(Point *x, int radix, const void *roots, Point *to, int64_t span) {
    const int half = radix / 2;
    Point total = x[0];
    UNROLL_RADIX for (int q = 1; q <= half; q++) {
        butterfly_2(x[q], x[radix - q], x + q, radix - 2 * q);
        total = plus(total, x[q]);
    }
    to[0] = total;
    UNROLL_RADIX for (int k = 1; k <= half; k++) {
        Point cosines = plus(x[0], times_reals(x[1], entry(roots, k).re));
        Point sines = times_reals(x[radix - 1], entry(roots, k).im);
        int power = k;
        _Pragma("GCC unroll 2") for (int q = 2; q <= half; q++) {
            power += power + k < radix ? k : k - radix;
            Point root = entry(roots, power);
            cosines = plus(cosines, times_reals(x[q], root.re));
            sines = plus(sines, times_reals(x[radix - q], root.im));
        }
        to[k * span] = minus(cosines, times_minus_i(sines));
        to[(radix - k) * span] = plus(cosines, times_minus_i(sines));
    }
}

INLINE void butterfly(Point *x, int radix, bool is_odd, const Stage *stage, Point *to) {
    if (is_odd) butterfly_odd(x, radix, stage->roots, to, stage->span);
    if (!is_odd && radix == 2) butterfly_2(x[0], x[1], to, stage->span);
    if (!is_odd && radix == 4) butterfly_4(x, 1, to, stage->span);
    if (!is_odd && radix == 8) butterfly_8(x, to, stage->span);
}

/* `x` has room for `radix` points. */
INLINE void run_butterflies(Stage stage, int radix, bool is_odd, Point *x, Point *block,
                            int64_t count) {
    const int64_t span = stage.span;
    for (Point *group = block; group < block + count; group += span * radix) {
        UNROLL_RADIX for (int q = 0; q < radix; q++) x[q] = group[q * span];
        butterfly(x, radix, is_odd, &stage, group);
        for (int64_t k = 1; k < span; k++) {
            x[0] = group[k];
            UNROLL_RADIX for (int q = 1; q < radix; q++) {
                x[q] = times(group[k + q * span], entry(stage.twiddles, k * (radix - 1) + q - 1));
            }
            butterfly(x, radix, is_odd, &stage, group + k);
        }
    }
}

#define STAGE(name, room, radix, is_odd)                                                           \
    static __attribute__((noinline)) void name(const Stage *stage, Point *block, int64_t count) {  \
        Point x[room];                                                                             \
        run_butterflies(*stage, radix, is_odd, x, block, count);                                   \
    }

STAGE(stage_2, 2, 2, false)
STAGE(stage_3, 3, 3, true)
STAGE(stage_4, 4, 4, false)
STAGE(stage_5, 5, 5, true)
STAGE(stage_7, 7, 7, true)
STAGE(stage_8, 8, 8, false)
STAGE(stage_odd, MAX_RADIX, stage->radix, true)

static void run_stage(const Stage *stage, Point *block, int64_t count) {
    switch (stage->radix) {
    case 2: stage_2(stage, block, count); break;
    case 3: stage_3(stage, block, count); break;
    case 4: stage_4(stage, block, count); break;
    case 5: stage_5(stage, block, count); break;
    case 7: stage_7(stage, block, count); break;
    case 8: stage_8(stage, block, count); break;
    default: stage_odd(stage, block, count);
    }
}

/* Depth first, so that the early stages work within the nearest cache. */
static void run_stages(const Stage *stages, int stage_count, Point *block) {
    enum { NEAR_POINTS = (32 << 10) / sizeof(Point) };
    if (stage_count == 0) return;
    const Stage *last = &stages[stage_count - 1];
    const int64_t count = last->span * last->radix;
    if (count <= NEAR_POINTS) {
        for (const Stage *stage = stages; stage < last; stage++) run_stage(stage, block, count);
    } else {
        for (int q = 0; q < last->radix; q++)
            run_stages(stages, stage_count - 1, block + q * last->span);
    }
    run_stage(last, block, count);
}

#endif
