/* What the rules that tile each template share. */
#ifndef PLAIT_KERNEL_FUSION_PROBLEM_H
#define PLAIT_KERNEL_FUSION_PROBLEM_H

#include "kernel/fusion_tiling.h"

enum {
    VECTOR_WIDTH = 4,
    PREFERRED_GROUP_SIZE = 256,
    LONG_EXPRESSION = 24, /* Terms past which more runs in flight only cost registers. */
};

typedef struct {
    const Fusion *fusion;
    const Geometry *geometry;
    const Target *target;
} Problem;

/* Smaller work shares a few kernels, so that new sizes seldom need a new one. */
bool is_worth_fitting(const Problem *problem, const Launch *launch);

/* Whether lanes can go in twos although some loads are not aligned for that, as in a stencil. Whole
 * stores, and half the arithmetic on addresses, then outweigh the split loads. */
bool suits_loose_pairs(const Problem *problem, const Tiling *tiling);

int64_t group_size_up_to(const Target *target, int64_t wanted);

/* Whether every run that starts at a multiple of the width along `lane_axis` is an aligned vector.
 * A `lane_axis` of -1 stands for the index stride. */
bool is_aligned(const Problem *problem, const Access *access, int lane_axis, int width);

/* How many of the largest elements that differ between lanes make one access of 16 bytes, up to 8.
 */
int64_t widest_run(const Problem *problem, const Tiling *tiling);

/* The most lanes that the sizes and addresses allow: a power of two up to `widest`. */
uint8_t choose_width(const Problem *problem, const Tiling *tiling, int64_t widest);

/* Cuts the depth into about `splits` chunks, each a multiple of `step`. */
void split_depth(Launch *launch, int64_t step, int64_t splits);

#endif
