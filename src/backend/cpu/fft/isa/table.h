/* The tasks of each RowStep, and the table of all the loops. Define REAL_BYTES first. */
#ifndef PLAIT_BACKEND_CPU_FFT_ISA_TABLE_H
#define PLAIT_BACKEND_CPU_FFT_ISA_TABLE_H

#include "backend/cpu/fft/isa/sweep.h"

/* Defines the Share of a function that does points [first, end) of a step. */
#define ROW_STEP(name, points)                                                                     \
    static void name(void *context, int thread, int64_t first, int64_t end) {                      \
        (void)thread;                                                                              \
        const RowStep step = *(const RowStep *)context;                                            \
        points(&step, step.from, step.to, first *STEP_POINTS,                                      \
               min_i64(end *STEP_POINTS, step.count));                                             \
    }

INLINE void multiply_points(const RowStep *step, const Real *from, Real *to, int64_t first,
                            int64_t end) {
    const Real *factors = step->factors;
    const int64_t zeros = max_i64(first, min_i64(end, step->factor_count));
    for (int64_t k = first; k < zeros; k += LANES) {
        const int64_t count = min_i64(zeros - k, LANES);
        Point factor = load_lanes(factors + 2 * k, 0, count);
        store_lanes(to + 2 * k, times(load_lanes(from + 2 * k, 0, count), factor), 0, count);
    }
    memset(to + 2 * zeros, 0, (size_t)(end - zeros) * 2 * sizeof *to);
}

INLINE void tangle_points(const RowStep *step, const Real *from, Real *to, int64_t first,
                          int64_t end) {
    const RowPlan *plan = step->plan;
    const int64_t points = plan->core.points;
    const bool is_inverse = plan->core.kind == FFT_TO_REAL;
    const Point lane_factors = load_parts(plan->lane_tangles, 0);
    if (first == 0) {
        /* The two ends are real. Forward, both come from the first point. */
        const Real a = from[0];
        const Real b = from[is_inverse ? 2 * points : 1];
        to[0] = is_inverse ? a + b : 2 * (a + b);
        to[1] = is_inverse ? a - b : 0;
        to[2 * points] = 2 * (a - b);
        to[2 * points + 1] = 0;
    }
    for (int64_t k = max_i64(first, 1), count = 0; k < end; k += count) {
        /* Runs start at multiples of LANES, so that results do not depend on how tasks are dealt.
         */
        const int64_t skipped = k % LANES;
        count = min_i64(end - k, LANES - skipped);
        const int64_t mirror_at = 2 * (points - k - count + 1);
        const int64_t mirror_lane = LANES - skipped - count;
        Point own = load_lanes(from + 2 * k, skipped, count);
        Point mirror = backwards(load_lanes(from + mirror_at, mirror_lane, count));
        Point root = root_in_all_lanes(&plan->roots, k - skipped);
        tangle_pair(&own, &mirror, times(is_inverse ? conjugate(root) : root, lane_factors));
        store_lanes(to + mirror_at, backwards(mirror), mirror_lane, count);
        store_lanes(to + 2 * k, own, skipped, count);
    }
}

INLINE void widen_points(const RowStep *step, const Real *from, Real *to, int64_t first,
                         int64_t end) {
    const int64_t length = step->count;
    const bool is_real = step->plan->core.kind == FFT_FROM_REAL;
    for (int64_t k = first; is_real && k < end; k++) {
        to[2 * k] = from[k];
        to[2 * k + 1] = 0;
    }
    for (int64_t k = first; !is_real && k < end; k++) {
        const bool is_mirrored = 2 * k > length;
        const Real *parts = from + 2 * (is_mirrored ? length - k : k);
        to[2 * k] = parts[0];
        to[2 * k + 1] = is_mirrored ? -parts[1] : parts[1];
    }
    if (first == 0) to[1] = 0;
}

INLINE void narrow_points(const RowStep *step, const Real *from, Real *to, int64_t first,
                          int64_t end) {
    if (step->plan->core.kind == FFT_TO_REAL) {
        for (int64_t k = first; k < end; k++) to[k] = from[2 * k];
        return;
    }
    memcpy(to + 2 * first, from + 2 * first, (size_t)(end - first) * 2 * sizeof *to);
    if (first == 0) to[1] = 0;
}

ROW_STEP(multiply_tasks, multiply_points)
ROW_STEP(tangle_tasks, tangle_points)
ROW_STEP(widen_tasks, widen_points)
ROW_STEP(narrow_tasks, narrow_points)

#define FFT_LOOPS                                                                                  \
    { sweep_tasks, multiply_tasks, tangle_tasks, widen_tasks, narrow_tasks }

#endif
