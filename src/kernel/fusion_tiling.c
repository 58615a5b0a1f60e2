#include "kernel/fusion_tiling.h"

#include "core/dtype.h"
#include "kernel/fusion_convolution.h"
#include "kernel/fusion_fft.h"
#include "kernel/fusion_matrices.h"
#include "kernel/fusion_problem.h"
#include "kernel/fusion_teams.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_LOOP_STEPS = 8192, /* Software drivers silently end loops after 65,535 steps. */
    THREADS_TO_OCCUPY = 1 << 16,
    CONTENDING_THREADS = 132 * 512, /* An even share for each multiprocessor of an H100. */
    MAX_SCATTER_ROUNDS = 512,
    LONG_CHUNK = 1024, /* A share of a product's depth beside which its partial sums cost little. */
};

void fusion_part_bounds(const Fusion *fusion, int bounds[PART_COUNT + 1]) {
    bool is_tiled =
        fusion->template_kind == TEMPLATE_TRANSPOSE || fusion->template_kind == TEMPLATE_MATMUL;
    bounds[0] = 0;
    bounds[1] = is_tiled ? fusion->rank - 2 : fusion->kept_rank;
    bounds[2] = is_tiled ? fusion->rank - 1 : fusion->rank;
    bounds[3] = fusion->rank;
}

int fusion_lane_axis(const Fusion *fusion, const Tiling *tiling, int access) {
    if (tiling->accesses[access].is_turned) return fusion->rank - 2;
    return tiling->is_across ? fusion->kept_rank - 1 : fusion->rank - 1;
}

static Walk classify_walk(const Problem *problem, const Access *access, int first, int end) {
    if (first == end) return WALK_NONE;
    for (int axis = first; axis + 1 < end; axis++) {
        int64_t merged = access->strides[axis + 1] * problem->geometry->sizes[axis + 1];
        if (access->strides[axis] != merged) return WALK_COORDINATES;
    }
    int64_t stride = access->strides[end - 1];
    return stride == 0 ? WALK_NONE : stride == 1 ? WALK_UNIT : WALK_SCALED;
}

static void classify_access(const Problem *problem, Tiling *tiling, int index) {
    const Access *accesses = problem->geometry->accesses;
    const Access *access = &accesses[index];
    AccessClass *class = &tiling->accesses[index];
    int bounds[PART_COUNT + 1];
    fusion_part_bounds(problem->fusion, bounds);
    for (int part = 0; part < PART_COUNT; part++) {
        class->walks[part] = classify_walk(problem, access, bounds[part], bounds[part + 1]);
        if (class->walks[part] != WALK_COORDINATES) continue;
        for (int axis = bounds[part]; axis < bounds[part + 1]; axis++) {
            if (access->strides[axis] != 0) class->moving_axes |= 1U << axis;
        }
    }
    int axis = fusion_lane_axis(problem->fusion, tiling, index);
    if (tiling->width > 1 && access->strides[axis] != 0) {
        bool is_vector =
            access->strides[axis] == 1 && is_aligned(problem, access, axis, tiling->width);
        class->lanes = is_vector ? LANES_VECTOR : LANES_STRIDED;
    }
    size_t stride_bytes = problem->fusion->rank * sizeof access->strides[0];
    while (memcmp(accesses[class->strides_of].strides, access->strides, stride_bytes) != 0) {
        class->strides_of++;
    }
    class->has_offset = access->offset != 0;
}

static void pair_accesses(const Problem *problem, Tiling *tiling) {
    const Access *accesses = problem->geometry->accesses;
    for (int second = 0; second < problem->fusion->access_count; second++) {
        if (accesses[second].offset % 2 == 0) continue;
        for (int first = 0; first < problem->fusion->access_count; first++) {
            if (accesses[first].offset + 1 == accesses[second].offset &&
                tiling->accesses[first].strides_of == tiling->accesses[second].strides_of &&
                is_aligned(problem, &accesses[first], -1, 2)) {
                tiling->accesses[second].follows = (uint8_t)(first + 1);
            }
        }
    }
}

/* 32-bit positions and addresses stay below 2^31, which fast division and padding rely on. */
static bool needs_wide_index(const Problem *problem, const Launch *launch) {
    int64_t largest = max_i64(launch->depth, launch->splits * launch->extents[0]);
    for (int part = 0; part < PART_COUNT; part++) largest = max_i64(largest, launch->extents[part]);
    for (int i = 0; i < problem->fusion->access_count; i++) {
        const Access *access = &problem->geometry->accesses[i];
        int64_t last =
            access->offset + max_i64(access->index_stride, 0) * (access->index_limit - 1);
        for (int axis = 0; axis < problem->fusion->rank; axis++) {
            last += max_i64(access->strides[axis], 0) * (problem->geometry->sizes[axis] - 1);
        }
        largest = max_i64(largest, max_i64(last, access->index_limit));
    }
    if (problem->fusion->template_kind == TEMPLATE_MATMUL) {
        int64_t results = launch->extents[0] * launch->extents[1] * launch->extents[2];
        largest = max_i64(largest, launch->splits * results);
    }
    if (fusion_operand_kind(problem->fusion))
        largest = max_i64(largest, convolution_largest_index(&problem->geometry->convolution));
    return largest > INT32_MAX;
}

/* Threads that add floats to one word without the hardware's help send each other round again, and
 * a full GPU has several at each word of a small table. Far fewer keep the memory busy. */
static void limit_contention(const Problem *problem, Launch *launch) {
    const Term *scatter = fusion_find(problem->fusion, TERM_SCATTER);
    if (!scatter || scatter->op != OP_ADD || scatter->dtype != PLAIT_F32 ||
        target_has(problem->target, PLAIT_FEATURE_F32_ATOMICS))
        return;
    const Access *table = &problem->geometry->accesses[scatter->slot];
    if (launch->extents[0] < 2 * table->index_limit * table->index_stride) return;
    const int64_t groups = max_i64(CONTENDING_THREADS / launch->tiling.group_size,
                                   ceil_div(launch->group_count, MAX_SCATTER_ROUNDS));
    launch->tiling.takes_rounds = true;
    launch->group_count = min_i64(launch->group_count, groups);
}

static void tile_map(const Problem *problem, Launch *launch) {
    Tiling *tiling = &launch->tiling;
    tiling->width =
        choose_width(problem, tiling, min_i64(widest_run(problem, tiling), VECTOR_WIDTH));
    tiling->unroll = tiling->width == VECTOR_WIDTH ? 2 : 4;
    if (tiling->width == 1 && is_worth_fitting(problem, launch) &&
        suits_loose_pairs(problem, tiling))
        tiling->width = tiling->unroll = 2;

    if (problem->fusion->term_count > LONG_EXPRESSION) tiling->unroll /= 2;
    launch->group_count =
        ceil_div(launch->extents[0], (int64_t)tiling->group_size * tiling->unroll * tiling->width);
    limit_contention(problem, launch);
}

static void choose_transpose_tile(const Problem *problem, Launch *launch) {
    Tiling *tiling = &launch->tiling;
    const int64_t rows = launch->extents[1];
    const int64_t columns = launch->extents[2];
    if (rows <= 16 && columns >= 128) {
        tiling->tile_rows = (uint16_t)max_i64(next_power_of_two(rows), 4);
        tiling->tile_columns = tiling->group_size =
            (uint16_t)group_size_up_to(problem->target, rows > 8 ? 128 : 256);
    } else if (rows <= 16 && columns <= 16) {
        tiling->tile_rows = tiling->tile_columns = 16;
        tiling->group_size = 64;
    } else if ((tiling->width == 1 || rows < 32) && columns >= 64) {
        tiling->tile_rows = 32;
        tiling->tile_columns = 64;
    } else if (problem->target->has_ample_shared && min_i64(rows, columns) >= 64 &&
               problem->fusion->term_count <= LONG_EXPRESSION) {
        tiling->tile_rows = tiling->tile_columns = 64;
    } else {
        tiling->tile_rows = tiling->tile_columns = 32;
        tiling->group_size = (uint16_t)group_size_up_to(problem->target, 128);
    }
}

static void tile_transpose(const Problem *problem, Launch *launch) {
    const Fusion *fusion = problem->fusion;
    Tiling *tiling = &launch->tiling;
    for (int i = 0; i < fusion->term_count; i++) {
        if (fusion->terms[i].kind != TERM_LOAD) continue;
        const int64_t *strides = problem->geometry->accesses[fusion->terms[i].slot].strides;
        tiling->accesses[fusion->terms[i].slot].is_turned =
            strides[fusion->rank - 2] == 1 && llabs(strides[fusion->rank - 1]) > 1;
    }
    tiling->width =
        choose_width(problem, tiling, min_i64(widest_run(problem, tiling), VECTOR_WIDTH));
    choose_transpose_tile(problem, launch);
    launch->group_count = launch->extents[0] * ceil_div(launch->extents[1], tiling->tile_rows) *
                          ceil_div(launch->extents[2], tiling->tile_columns);
}

typedef struct {
    uint8_t rows, columns, depth, thread_rows, thread_columns;
    int64_t least_groups; /* With fewer, a smaller tile keeps more of the GPU busy. */
} MatmulTile;

/* A side should be over half full, unless it is the shortest. A short one must span the matrix. */
static bool side_suits(int64_t extent, int side) {
    return (extent > side / 2 || side <= 16) && (side >= 64 || extent <= side);
}

static void adopt_tile(const MatmulTile *tile, const Target *target, size_t element_bytes,
                       Launch *launch) {
    Tiling *tiling = &launch->tiling;
    tiling->tile_rows = tile->rows;
    tiling->tile_columns = tile->columns;
    tiling->tile_depth = tile->depth;
    while (element_bytes * tiling->tile_depth * (tile->rows + tile->columns + 8U) >
           target->max_shared_bytes)
        tiling->tile_depth /= 2;
    tiling->thread_rows = tile->thread_rows;
    tiling->thread_columns = tile->thread_columns;
    tiling->group_size = tile->rows * tile->columns / (tile->thread_rows * tile->thread_columns);
    launch->group_count = launch->extents[0] * ceil_div(launch->extents[1], tile->rows) *
                          ceil_div(launch->extents[2], tile->columns);
}

static bool tile_suits(const MatmulTile *tile, const Target *target, const Launch *launch) {
    const int64_t groups = launch->group_count * max_i64(launch->depth / LONG_CHUNK, 1);
    return launch->tiling.group_size <= target->max_group_size &&
           (groups >= tile->least_groups || target->is_software) &&
           side_suits(launch->extents[1], tile->rows) &&
           side_suits(launch->extents[2], tile->columns);
}

static void choose_matmul_tile(const Problem *problem, Launch *launch, size_t element_bytes) {
    /* By Target.has_ample_shared. Their threads each fetch too much to do it an element at a time.
     */
    static const MatmulTile DEEP_TILES[] = {{128, 64, 16, 8, 8, 2048}, {128, 128, 16, 16, 8, 1024}};
    static const MatmulTile TILES[] = {{128, 128, 8, 8, 8, 200}, {64, 64, 16, 8, 4, 200},
                                       {128, 32, 16, 8, 4, 200}, {32, 128, 16, 8, 4, 200},
                                       {128, 16, 32, 4, 4, 128}, {16, 128, 32, 4, 4, 128},
                                       {16, 16, 16, 2, 4, 2048}, {32, 32, 32, 2, 4, 0}};
    const Target *target = problem->target;
    const MatmulTile *deep = &DEEP_TILES[target->has_ample_shared];
    adopt_tile(deep, target, element_bytes, launch);
    const bool is_regular =
        (launch->extents[1] | launch->extents[2] | launch->depth) % deep->depth == 0;
    if (element_bytes == 4 && is_regular && launch->depth >= LONG_CHUNK &&
        launch->group_count >= (target->is_software ? 2 : deep->least_groups) &&
        tile_suits(deep, target, launch))
        return;
    for (const MatmulTile *tile = TILES; tile < TILES + COUNT_OF(TILES); tile++) {
        adopt_tile(tile, target, element_bytes, launch);
        if (tile_suits(tile, target, launch)) return;
    }
}

static int64_t matmul_splits(const Target *target, const Launch *launch) {
    const int64_t steps = ceil_div(launch->depth, launch->tiling.tile_depth);
    const int64_t threads = launch->group_count * launch->tiling.group_size;
    if (steps <= 4) return 1;
    if (target->is_software) return min_i64(4 / launch->group_count, steps / 2);
    int64_t splits = min_i64(256 / launch->group_count, steps / 2);
    if (threads < THREADS_TO_OCCUPY)
        splits =
            max_i64(splits, min_i64(2 * THREADS_TO_OCCUPY / threads, launch->depth / LONG_CHUNK));
    return splits;
}

int fusion_band_width(const Term *product) {
    return plait_dtype_size(product->dtype) == 8 ? VECTOR_WIDTH / 2 : VECTOR_WIDTH;
}

static void classify_operand(const Problem *problem, const Term *product, int side,
                             Tiling *tiling) {
    const Fusion *fusion = problem->fusion;
    const Access *access = &problem->geometry->accesses[fusion->terms[product->args[side]].slot];
    int axis = fusion->rank - 2 + side;
    bool is_along_k = access->index_stride == 1 || access->strides[axis] != 1;
    int64_t stride = is_along_k ? access->index_stride : 1;
    int64_t size = is_along_k ? access->index_limit : problem->geometry->sizes[axis];
    int width = tiling->uses_matrices ? 2 * VECTOR_WIDTH : fusion_band_width(product);
    while (width > 1 && !(stride == 1 && size % width == 0 &&
                          is_aligned(problem, access, is_along_k ? -1 : axis, width))) {
        width = width > VECTOR_WIDTH ? VECTOR_WIDTH : 1;
    }
    const int slab = (side ? tiling->tile_columns : tiling->tile_rows) * tiling->tile_depth;
    while (width * tiling->group_size > slab) width /= 2;
    tiling->operand_along_k[side] = is_along_k;
    tiling->operand_width[side] = (uint8_t)width;
}

static void tile_matmul(const Problem *problem, Launch *launch) {
    const Term *product = fusion_find(problem->fusion, TERM_PRODUCT);
    Tiling *tiling = &launch->tiling;
    const OperandKind first = fusion_operand_kind(problem->fusion);
    const Convolution *convolution = &problem->geometry->convolution;
    if (first == OPERAND_FILTERS) convolution_join_batch(convolution, launch);
    tiling->width = choose_width(problem, tiling, fusion_band_width(product));
    if (tiling->pass == PASS_COMBINE) {
        int64_t results = launch->extents[0] * launch->extents[1] * launch->extents[2];
        tiling->team = launch->depth <= 16 ? 1 : launch->depth <= 128 ? 8 : 32;
        launch->group_count =
            ceil_div(results, (int64_t)(tiling->group_size / tiling->team) * tiling->width);
        return;
    }
    const size_t element_bytes = plait_dtype_size(product->dtype);
    int64_t splits = fusion_tile_matrices(problem->fusion, problem->target, launch);
    if (first == OPERAND_MATRIX) {
        if (!splits) choose_matmul_tile(problem, launch, element_bytes);
        classify_operand(problem, product, 0, tiling);
        classify_operand(problem, product, 1, tiling);
    } else {
        if (!splits) splits = convolution_choose_tile(problem->target, element_bytes, launch);
        convolution_classify_operands(first, convolution, tiling);
    }

    tiling->has_whole_slabs = launch->depth % tiling->tile_depth == 0;
    int64_t steps = ceil_div(launch->depth, tiling->tile_depth);
    if (!splits) splits = matmul_splits(problem->target, launch);
    split_depth(launch, tiling->tile_depth, max_i64(splits, ceil_div(steps, MAX_LOOP_STEPS)));
    launch->group_count *= launch->splits;
}

static void tile_fft(const Problem *problem, Launch *launch) {
    fusion_tile_fft(problem->fusion, problem->geometry, problem->target, launch);
}

static void tile_pass(const Problem *problem, Pass pass, int64_t depth, Launch *launch) {
    static void (*const TILE[])(const Problem *, Launch *) = {
        [TEMPLATE_MAP] = tile_map,       [TEMPLATE_TRANSPOSE] = tile_transpose,
        [TEMPLATE_REDUCE] = tile_reduce, [TEMPLATE_ROW] = tile_row,
        [TEMPLATE_MATMUL] = tile_matmul, [TEMPLATE_SCAN] = tile_reduce,
        [TEMPLATE_FFT] = tile_fft,
    };
    const Fusion *fusion = problem->fusion;
    *launch = (Launch){.extents = {1, 1, 1}, .splits = 1};
    int bounds[PART_COUNT + 1];
    fusion_part_bounds(fusion, bounds);
    for (int part = 0; part < PART_COUNT; part++) {
        for (int axis = bounds[part]; axis < bounds[part + 1]; axis++) {
            launch->extents[part] *= problem->geometry->sizes[axis];
        }
    }
    launch->depth = depth ? depth : launch->extents[1];
    launch->tiling.pass = (uint8_t)pass;
    launch->tiling.group_size = (uint16_t)group_size_up_to(problem->target, PREFERRED_GROUP_SIZE);
    TILE[fusion->template_kind](problem, launch);
    for (int i = 0; i < fusion->access_count; i++) classify_access(problem, &launch->tiling, i);
    pair_accesses(problem, &launch->tiling);
    launch->tiling.has_wide_index = needs_wide_index(problem, launch);
}

int fusion_tile(const Fusion *fusion, const Geometry *geometry, const Target *target,
                Launch launches[MAX_PASSES], uint64_t *partial_bytes) {
    const Problem problem = {fusion, geometry, target};
    const Term *operand = fusion_find(fusion, TERM_OPERAND);
    Launch *first = &launches[0];
    tile_pass(&problem, PASS_WHOLE, operand ? geometry->accesses[operand->slot].index_limit : 0,
              first);
    *partial_bytes = first->tiling.pass == PASS_CHAINED ? scan_board_bytes(&problem, first) : 0;
    if (first->tiling.pass != PASS_SPLIT) return 1;

    if (fusion->template_kind == TEMPLATE_SCAN) {
        launches[1] = *first;
        launches[1].tiling.pass = PASS_COMBINE;
    } else {
        tile_pass(&problem, PASS_COMBINE, first->splits, &launches[1]);
    }
    launches[1].tiling.has_wide_index |= first->tiling.has_wide_index;
    int64_t results = first->extents[0] * (operand ? first->extents[1] * first->extents[2] : 1);
    const Term *total = fusion_total(fusion);
    *partial_bytes = (uint64_t)(results * first->splits) * plait_dtype_size(total->dtype);
    return 2;
}

void fusion_grid(const Launch *launch, const Target *target, uint32_t groups[3]) {
    int64_t rows = ceil_div(launch->group_count, target->max_groups[0]);
    groups[0] = (uint32_t)ceil_div(launch->group_count, rows);
    groups[1] = (uint32_t)rows;
    groups[2] = 1;
}
