#include "kernel/fusion_matrices.h"

enum { WIDEST_RUN = 8, PADDING = 8 };

/* Sizes count matrices: those of a group, and those of each subgroup. */
typedef struct {
    int rows, columns, depth, part_rows, part_columns;
    int least_steps;  /* A shorter share of the depth would not pay for its partial sums. */
    int least_groups; /* With fewer, a smaller tile keeps more of the GPU busy. */
} MatrixTile;

/* Through Vulkan on an H200, larger and deeper tiles were slower, and so was every kernel tried
 * with the whole-group matrices of VK_NV_cooperative_matrix2. */
static const MatrixTile TILES[] = {{8, 8, 2, 4, 4, 16, 128}, {4, 4, 2, 2, 2, 4, 0}};

plait_dtype fusion_factor_dtype(const Fusion *fusion) {
    const uint8_t *operands = fusion_find(fusion, TERM_PRODUCT)->args;
    uint8_t dtype = fusion->terms[operands[0]].dtype;
    return dtype == fusion->terms[operands[1]].dtype ? dtype : PLAIT_NO_DTYPE;
}

static int64_t group_size_of(const MatrixTile *tile, const Target *target) {
    return (int64_t)target->subgroup_size * (tile->rows / tile->part_rows) *
           (tile->columns / tile->part_columns);
}

static bool fits(const MatrixTile *tile, const Target *target) {
    int64_t side = target->matrix_side;
    int64_t threads = group_size_of(tile, target);
    int64_t depth = tile->depth * side;
    int64_t slab_bytes = 2 * side * (tile->rows + tile->columns) * (depth + PADDING);
    int64_t band_bytes =
        4 * threads / target->subgroup_size * side * (tile->part_columns * side + PADDING);
    return threads <= target->max_group_size &&
           threads * WIDEST_RUN <= min_i64(tile->rows, tile->columns) * side * depth &&
           max_i64(slab_bytes, band_bytes) <= target->max_shared_bytes;
}

static void adopt(const MatrixTile *tile, const Target *target, Launch *launch) {
    Tiling *tiling = &launch->tiling;
    tiling->uses_matrices = true;
    tiling->group_size = (uint16_t)group_size_of(tile, target);
    tiling->tile_rows = (uint16_t)(tile->rows * target->matrix_side);
    tiling->tile_columns = (uint16_t)(tile->columns * target->matrix_side);
    tiling->tile_depth = (uint8_t)(tile->depth * target->matrix_side);

    tiling->thread_rows = (uint8_t)tile->part_rows;
    tiling->thread_columns = (uint8_t)tile->part_columns;
    launch->group_count = launch->extents[0] * ceil_div(launch->extents[1], tiling->tile_rows) *
                          ceil_div(launch->extents[2], tiling->tile_columns);
}

int64_t fusion_tile_matrices(const Fusion *fusion, const Target *target, Launch *launch) {
    if (!target_has_matrices(target, fusion_factor_dtype(fusion)) ||
        min_i64(launch->extents[1], launch->extents[2]) < target->matrix_side) {
        return 0;
    }
    const Tiling *tiling = &launch->tiling;

    int64_t splits = 0;
    for (const MatrixTile *tile = TILES; tile < TILES + COUNT_OF(TILES); tile++) {
        if (!fits(tile, target)) continue;
        adopt(tile, target, launch);
        int64_t wanted_groups = target->is_software ? 4 : 528;
        int64_t most_splits = launch->depth / tiling->tile_depth / tile->least_steps;
        splits = max_i64(min_i64(wanted_groups / launch->group_count, most_splits), 1);
        if ((launch->group_count * splits >= tile->least_groups || target->is_software) &&
            launch->extents[1] > tiling->tile_rows / 2 &&
            launch->extents[2] > tiling->tile_columns / 2) {
            break;
        }
    }
    return splits;
}
