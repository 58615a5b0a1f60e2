#include "kernel/fusion_problem.h"

#include "core/dtype.h"

#include <stdlib.h>

int64_t group_size_up_to(const Target *target, int64_t wanted) {
    return min_i64(wanted, next_power_of_two((int64_t)target->max_group_size + 1) / 2);
}

bool is_worth_fitting(const Problem *problem, const Launch *launch) {
    return launch->extents[0] * launch->depth >= (problem->target->is_software ? 1 << 16 : 1 << 22);
}

bool is_aligned(const Problem *problem, const Access *access, int lane_axis, int width) {
    int64_t bits = access->offset | (lane_axis < 0 ? 0 : access->index_stride);
    for (int axis = 0; axis < problem->fusion->rank; axis++) {
        if (axis != lane_axis) bits |= access->strides[axis];
    }
    return bits % width == 0;
}

/* Misaligned neighbours are read faster by neighbouring threads than by the lanes of one. */
static bool allows_width(const Problem *problem, const Tiling *tiling, int width,
                         bool aligns_loads) {
    const Fusion *fusion = problem->fusion;
    for (int i = 0; i < fusion->term_count; i++) {
        const Term *term = &fusion->terms[i];
        if (!term_has_access(term) || term->kind == TERM_OPERAND) continue;
        const Access *access = &problem->geometry->accesses[term->slot];
        int axis = fusion_lane_axis(fusion, tiling, term->slot);
        if (problem->geometry->sizes[axis] % width != 0) return false;
        bool must_align = term->kind == TERM_STORE || (term->kind == TERM_LOAD && aligns_loads);
        if (must_align && access->strides[axis] == 1 && !is_aligned(problem, access, axis, width))
            return false;
        if (term->kind == TERM_STORE && llabs(access->strides[axis]) > 1) return false;
        if (term->kind == TERM_SCATTER) return false;
    }
    return true;
}

int64_t widest_run(const Problem *problem, const Tiling *tiling) {
    const Fusion *fusion = problem->fusion;
    int64_t bytes = 0;
    for (const Term *term = fusion->terms; term < fusion->terms + fusion->term_count; term++) {
        if (!(term_reads(term) || term_writes(term)) || term->is_per_result) continue;
        const int axis = fusion_lane_axis(fusion, tiling, term->slot);
        if (problem->geometry->accesses[term->slot].strides[axis] != 0)
            bytes = max_i64(bytes, (int64_t)plait_dtype_size(term->dtype));
    }
    return bytes ? 16 / max_i64(bytes, 2) : VECTOR_WIDTH;
}

uint8_t choose_width(const Problem *problem, const Tiling *tiling, int64_t widest) {
    int width = (int)widest;
    while (width > 1 && !allows_width(problem, tiling, width, true)) width /= 2;
    return (uint8_t)width;
}

bool suits_loose_pairs(const Problem *problem, const Tiling *tiling) {
    return widest_run(problem, tiling) >= VECTOR_WIDTH && allows_width(problem, tiling, 2, false);
}

void split_depth(Launch *launch, int64_t step, int64_t splits) {
    launch->chunk = round_up(ceil_div(launch->depth, splits), step);
    launch->splits = ceil_div(launch->depth, launch->chunk);
    if (launch->splits > 1) launch->tiling.pass = PASS_SPLIT;
}
