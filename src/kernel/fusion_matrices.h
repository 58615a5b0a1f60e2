/* When a product runs on tensor cores, by kernels/matmul_matrices.pk, and in what tiles. */
#ifndef PLAIT_KERNEL_FUSION_MATRICES_H
#define PLAIT_KERNEL_FUSION_MATRICES_H

#include "kernel/fusion_tiling.h"

/* The dtype in which both operands of the product lie, or PLAIT_NO_DTYPE. */
plait_dtype fusion_factor_dtype(const Fusion *fusion);

/* Chooses the tiles and counts them, for a launch that has its extents and depth. Gives how many
 * ways to split the depth, or 0 if matrices do not suit it. */
int64_t fusion_tile_matrices(const Fusion *fusion, const Target *target, Launch *launch);

#endif
