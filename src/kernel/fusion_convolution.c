#include "kernel/fusion_convolution.h"

enum {
    VECTOR_WIDTH = 4,
    GROUPS_TO_OCCUPY = 200,
    WANTED_GROUPS = 528,
    LEAST_CHUNK = 128, /* A shorter share of the depth would not pay for its partial sums. */
};

void convolution_join_batch(const Convolution *sizes, Launch *launch) {
    launch->extents[0] = sizes->groups;
    launch->extents[2] *= sizes->batch;
}

/* Filters are often few and positions many, so tiles need not be square, and the weight's gradient
 * finds its groups by splitting. */
int64_t convolution_choose_tile(const Target *target, size_t element_bytes, Launch *launch) {
    static const struct {
        uint8_t rows, columns, depth, thread_rows, thread_columns;
    } TILES[] = {{128, 128, 8, 8, 8}, {64, 64, 16, 8, 4}, {32, 64, 16, 4, 4}, {32, 32, 32, 2, 4}};
    Tiling *tiling = &launch->tiling;
    const bool is_wide = element_bytes > 4;
    const int64_t wanted_groups = target->is_software ? 4 : WANTED_GROUPS;
    int64_t splits = 1;
    for (size_t i = is_wide; i < COUNT_OF(TILES); i++) {
        const int rows = tiling->tile_rows = TILES[i].rows;
        const int columns = tiling->tile_columns = TILES[i].columns;
        tiling->tile_depth = (uint8_t)(TILES[i].depth >> is_wide);
        tiling->thread_rows = TILES[i].thread_rows;
        tiling->thread_columns = TILES[i].thread_columns;
        tiling->group_size = rows * columns / (tiling->thread_rows * tiling->thread_columns);
        launch->group_count = launch->extents[0] * ceil_div(launch->extents[1], rows) *
                              ceil_div(launch->extents[2], columns);
        splits =
            max_i64(min_i64(wanted_groups / launch->group_count, launch->depth / LEAST_CHUNK), 1);
        if (tiling->group_size <= target->max_group_size &&
            (launch->group_count * splits >= GROUPS_TO_OCCUPY || target->is_software) &&
            (launch->extents[1] > rows / 2 || rows < columns) && launch->extents[2] > columns / 2) {
            break;
        }
    }
    return splits;
}

void convolution_classify_operands(OperandKind first, const Convolution *sizes, Tiling *tiling) {
    const bool is_forward = first == OPERAND_FILTERS;
    const int64_t run =
        is_forward ? sizes->channels * plane_taps(sizes->axes) : plane_places(sizes->axes);
    const bool fills_vectors =
        tiling->tile_rows * tiling->tile_depth % (tiling->group_size * VECTOR_WIDTH) == 0;
    tiling->operand_along_k[0] = true;
    tiling->operand_width[0] = run % VECTOR_WIDTH == 0 && fills_vectors ? VECTOR_WIDTH : 1;
    tiling->operand_along_k[1] = !is_forward;
    tiling->operand_width[1] = 1;
    tiling->slab_has_one_tap = is_forward && sizes->channels % tiling->tile_depth == 0;
}

int64_t convolution_largest_index(const Convolution *sizes) {
    const Slide *axes = sizes->axes;
    int64_t largest =
        max_i64(sizes->channels * plane_size(axes), sizes->filters * plane_places(axes));
    largest = sizes->groups *
              max_i64(sizes->batch * largest, sizes->filters * sizes->channels * plane_taps(axes));
    for (int i = 0; i < 2; i++)
        largest = max_i64(largest, axes[i].places * axes[i].stride + slide_span(&axes[i]));
    return largest;
}
