/* The tasks of a Sweep. */
#ifndef PLAIT_BACKEND_CPU_FFT_ISA_SWEEP_H
#define PLAIT_BACKEND_CPU_FFT_ISA_SWEEP_H

#include "backend/cpu/fft/isa/sides.h"
#include "backend/cpu/fft/isa/stages.h"

/* Takes the points at their places, and leaves their transform in order. */
static void transform_core(const BlockPlan *plan, Point *block, Point *spare) {
    const Core core = plan->core;
    const int32_t *places = plan->places;
    if (!core.chirp) {
        run_stages(plan->stages, plan->stage_count, block);
        return;
    }
    for (int64_t j = 0; j < core.points; j++)
        block[places[j]] = times(block[places[j]], entry(core.chirp, j));
    for (int64_t j = core.points; j < core.padded; j++) block[places[j]] = in_all_lanes(0, 0);
    run_stages(plan->stages, plan->stage_count, block);
    for (int64_t k = 0; k < core.padded; k++)
        spare[places[k]] = swapped(times(block[k], entry(core.filter, k)));
    run_stages(plan->stages, plan->stage_count, spare);
    for (int64_t k = 0; k < core.points; k++)
        block[k] = times(swapped(spare[k]), entry(core.chirp, k));
}

static void finish_from_real(const BlockPlan *plan, Point *block) {
    const int64_t points = plan->core.points;
    if (core_is_halved(&plan->core)) {
        block[points] = block[0];
        for (int64_t k = 0; k <= points / 2; k++)
            tangle_pair(&block[k], &block[points - k], entry(plan->tangles, k));
    }
    block[0].im = block[points].im = (Reals){0};
}

/* Makes the core's input, with its parts swapped, from frequencies in order. */
static void prepare_to_real(const BlockPlan *plan, Point *block, Point *frequencies) {
    const int64_t points = plan->core.points;
    const bool is_halved = core_is_halved(&plan->core);
    frequencies[0].im = frequencies[points].im = (Reals){0};
    for (int64_t k = 0; k <= points / 2; k++) {
        Point own = frequencies[k];
        Point mirror = is_halved ? frequencies[points - k] : conjugate(own);
        if (is_halved) tangle_pair(&own, &mirror, entry(plan->tangles, k));
        if (k > 0) block[plan->places[points - k]] = swapped(mirror);
        block[plan->places[k]] = swapped(own);
    }
}

static void twist(const Split *split, Point *block, int64_t first_column) {
    const Roots roots = split->roots;
    const int64_t height = split->columns.core.length;
    for (int64_t row = 1; row < height; row++) {
        Point root = root_in_all_lanes(&roots, row * first_column);
        block[row] = times(block[row], times(root, load_parts(split->lane_roots, row)));
    }
}

static int64_t start_of(Side side, int64_t outer, int64_t inner, int64_t column) {
    return outer * side.count * inner + (side.is_complex ? 2 * column : column);
}

static void sweep_block(const Sweep *sweep, Point *block, int64_t outer, int64_t column,
                        int64_t count) {
    const BlockPlan *plan = sweep->plan;
    const FftKind kind = plan->core.kind;
    const int64_t inner = sweep->inner;
    const Real *from = (const Real *)sweep->from + start_of(plan->input, outer, inner, column);
    Point *spare = block + plan->core.padded + 1;
    Reals *loaded = (Reals *)(kind == FFT_TO_REAL ? spare : block);
    if (kind == FFT_FROM_REAL && !core_is_halved(&plan->core))
        memset(block, 0, (size_t)plan->core.padded * sizeof *block);
    if (inner == 1) load_rows(plan->input, loaded, from, count);
    if (inner > 1) load_columns(plan->input, loaded, from, inner, count);

    if (kind == FFT_TO_REAL) prepare_to_real(plan, block, spare);
    transform_core(plan, block, spare);
    if (kind == FFT_FROM_REAL) finish_from_real(plan, block);
    if (sweep->split) twist(sweep->split, block, column);

    Real *to = sweep->to;
    if (inner == 1 || sweep->split) {
        to += (outer + column) * plan->output.count;
        store_rows(plan->output, (Reals *)block, to, count, (Real)sweep->scale);
    } else {
        to += start_of(plan->output, outer, inner, column);
        store_columns(plan->output, (Reals *)block, to, inner, count, (Real)sweep->scale);
    }
}

static void sweep_tasks(void *context, int thread, int64_t first, int64_t end) {
    const Sweep *sweep = context;
    Point *block = (Point *)(sweep->scratch + thread * sweep->scratch_stride);
    const int64_t blocks_across = ceil_div(sweep->inner, LANES);
    for (int64_t task = first; task < end; task++) {
        if (sweep->inner == 1) {
            sweep_block(sweep, block, task * LANES, 0, min_i64(sweep->outer - task * LANES, LANES));
            continue;
        }
        const int64_t column = task % blocks_across * LANES;
        sweep_block(sweep, block, task / blocks_across, column,
                    min_i64(sweep->inner - column, LANES));
    }
}

#endif
