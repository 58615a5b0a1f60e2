/* Memory is kept busy by having about 64 bytes in flight for each thread, with few idle lanes. */
#include "kernel/fusion_teams.h"

#include "core/dtype.h"

enum {
    GROUPS_TO_FILL = 2048,      /* Two waves on the largest GPUs. */
    MAX_SEQUENTIAL_STEPS = 512, /* Bounds the rounding error of one accumulator. */
    THREADS_TO_FILL = 1 << 18,

    SHORT_EXPRESSION = 12, /* Terms that leave a thread registers for a longer share of a row. */
    ROW_REGISTERS = 32,
    POINTS_IN_FLIGHT = 16,
    LONGEST_ROW_ACROSS = 256,
};

int64_t fusion_longest_row(const Target *target, bool is_across) {
    if (is_across) return group_size_up_to(target, LONGEST_ROW_ACROSS);
    return min_i64(FUSION_MAX_ROW, (int64_t)target->max_group_size * ROW_REGISTERS);
}

static int64_t result_runs(const Launch *launch) {
    return launch->extents[0] / (launch->tiling.is_across ? launch->tiling.width : 1);
}

static int64_t depth_runs(const Launch *launch) {
    return launch->depth / (launch->tiling.is_across ? 1 : launch->tiling.width);
}

static int64_t count_blocks(const Launch *launch) {
    const Tiling *tiling = &launch->tiling;
    return ceil_div(result_runs(launch),
                    (int64_t)tiling->group_size / tiling->team * tiling->thread_rows);
}

static int64_t choose_team(const Launch *launch) {
    const int64_t group_size = launch->tiling.group_size;
    if (launch->tiling.is_across) {
        const int64_t runs = result_runs(launch);
        if (launch->depth <= 8) return 1;
        return group_size / (runs > 8 ? 32 : runs > 2 ? 8 : runs);
    }
    const int64_t runs = depth_runs(launch);
    if (runs <= 4) return 1;
    if (runs <= 32) return 8;
    return runs <= 128 || (runs <= 1024 && launch->extents[0] >= 2048) ? 32 : group_size;
}

static int64_t fitted_team(const Problem *problem, const Launch *launch) {
    const Tiling *tiling = &launch->tiling;
    const int64_t results = result_runs(launch);
    const int64_t runs = depth_runs(launch);
    if (tiling->is_across && results <= 32) return tiling->group_size / next_power_of_two(results);
    if (tiling->is_across) return runs <= 32 && results >= THREADS_TO_FILL ? 1 : tiling->team;
    if (runs > 128) return tiling->team;
    /* The cache makes up for a thread that reads along a short line, but not for one that writes.
     */
    if (problem->fusion->template_kind == TEMPLATE_SCAN)
        return next_power_of_two(ceil_div(runs, 4));
    if (launch->depth <= 12) return 1;
    return max_i64(4, next_power_of_two(ceil_div(runs, tiling->width > 1 ? 4 : 8)));
}

static void fit_team(const Problem *problem, Launch *launch) {
    Tiling *tiling = &launch->tiling;
    const bool is_scan = problem->fusion->template_kind == TEMPLATE_SCAN;
    if (tiling->width == 1 && !is_scan && (tiling->is_across || launch->depth <= 128))
        tiling->unroll *= 2;
    tiling->team = (uint16_t)fitted_team(problem, launch);
    const int64_t runs_each = ceil_div(depth_runs(launch), tiling->team);
    if (runs_each > tiling->unroll * 3 / 2) return;
    tiling->unroll = (uint8_t)runs_each;
    const int64_t points = runs_each * tiling->width;
    if (!is_scan) tiling->thread_rows = points <= 2 ? 4 : points <= 4 ? 2 : 1;
}

/* Chunks of one step, as long as the registers allow so that fewer groups wait. */
static void chain_scan(const Problem *problem, Launch *launch) {
    Tiling *tiling = &launch->tiling;
    if (!problem->target->has_forward_progress || tiling->is_across ||
        tiling->team != tiling->group_size || tiling->width == 1)
        return;
    if (widest_run(problem, tiling) >= tiling->width) tiling->unroll *= 2;
    launch->chunk = (int64_t)tiling->team * tiling->unroll * tiling->width;
    launch->splits = ceil_div(launch->depth, launch->chunk);
    launch->group_count = launch->extents[0] * launch->splits;
    tiling->pass = PASS_CHAINED;
}

/* Splitting reads the input twice, and each group reads the totals of all those before it. */
static int64_t scan_splits(int64_t blocks, int64_t steps) {
    bool leaves_idle = blocks < GROUPS_TO_FILL / 8 && steps > 8;
    return leaves_idle ? min_i64(GROUPS_TO_FILL / blocks, steps / 2) : 1;
}

/* More groups even out the last wave, but across memory each leaves a line of partials. */
static int64_t reduce_splits(const Tiling *tiling, int64_t blocks, int64_t steps) {
    if (steps <= 16 || blocks >= GROUPS_TO_FILL) return 1;
    return min_i64((tiling->is_across ? 1 : 8) * GROUPS_TO_FILL / blocks, steps / 2);
}

void tile_reduce(const Problem *problem, Launch *launch) {
    Tiling *tiling = &launch->tiling;
    const bool is_combining = tiling->pass == PASS_COMBINE;
    const bool is_scan = problem->fusion->template_kind == TEMPLATE_SCAN;
    tiling->is_across = is_combining || problem->fusion->reduces_across;
    const int64_t widest =
        is_scan ? VECTOR_WIDTH
                : min_i64(widest_run(problem, tiling), tiling->is_across ? VECTOR_WIDTH : 8);
    tiling->width = is_combining ? 1 : choose_width(problem, tiling, widest);
    tiling->unroll = problem->fusion->term_count > LONG_EXPRESSION ? 2 : 4;
    if (is_combining && launch->depth > 4096)
        tiling->group_size = (uint16_t)group_size_up_to(problem->target, 1024);
    tiling->team = (uint16_t)choose_team(launch);
    tiling->thread_rows = 1;
    if (!is_combining && is_worth_fitting(problem, launch)) fit_team(problem, launch);

    const int64_t step =
        (int64_t)tiling->team * tiling->unroll * (tiling->is_across ? 1 : tiling->width);
    const int64_t blocks = count_blocks(launch);
    const int64_t steps = ceil_div(launch->depth, step);
    int64_t splits = is_scan ? scan_splits(blocks, steps) : reduce_splits(tiling, blocks, steps);
    splits = is_combining ? 1 : max_i64(splits, ceil_div(steps, MAX_SEQUENTIAL_STEPS));
    split_depth(launch, step, splits);
    launch->group_count = blocks * launch->splits;
    const int64_t fewest_chained_steps = problem->target->is_software ? 128 : 4096;
    if (is_scan && launch->splits > 1 && blocks * steps >= fewest_chained_steps)
        chain_scan(problem, launch);
}

uint64_t scan_board_bytes(const Problem *problem, const Launch *launch) {
    int64_t levels = 0;
    for (int64_t nodes = launch->splits; nodes > 0; nodes /= problem->target->subgroup_size)
        levels++;
    int64_t halves = plait_dtype_size(fusion_total(problem->fusion)->dtype) == 8 ? 4 : 2;
    return sizeof(uint32_t) * (uint64_t)(32 + levels * halves * launch->group_count);
}

static void tile_row_across(const Problem *problem, Launch *launch) {
    Tiling *tiling = &launch->tiling;
    tiling->width =
        choose_width(problem, tiling, min_i64(widest_run(problem, tiling), VECTOR_WIDTH));
    const int64_t team =
        next_power_of_two(ceil_div(launch->depth * tiling->width, POINTS_IN_FLIGHT));
    /* A group's rows should span a line of the cache. */
    tiling->team = (uint16_t)min_i64(team, tiling->group_size * tiling->width /
                                               max_i64(16, 8 * (int64_t)tiling->width));
}

static void tile_row_along(const Problem *problem, Launch *launch) {
    Tiling *tiling = &launch->tiling;
    tiling->width = choose_width(problem, tiling, widest_run(problem, tiling));
    const int64_t runs_each = tiling->width > VECTOR_WIDTH ? 2 : tiling->width > 1 ? 4 : 8;
    int64_t team = next_power_of_two(ceil_div(depth_runs(launch), runs_each));
    /* Large teams wait longer at their barriers. */
    const bool has_room = problem->fusion->term_count <= SHORT_EXPRESSION &&
                          widest_run(problem, tiling) >= VECTOR_WIDTH;
    const int64_t usual = has_room ? PREFERRED_GROUP_SIZE / 2 : PREFERRED_GROUP_SIZE;
    if (team > usual) {
        const int64_t points = has_room ? ROW_REGISTERS : POINTS_IN_FLIGHT;
        team = max_i64(usual, next_power_of_two(ceil_div(launch->depth, points)));
    }
    tiling->team = (uint16_t)group_size_up_to(problem->target, min_i64(team, 512));
    tiling->group_size = (uint16_t)max_i64(tiling->team, group_size_up_to(problem->target, 128));
}

void tile_row(const Problem *problem, Launch *launch) {
    Tiling *tiling = &launch->tiling;
    tiling->is_across = problem->fusion->reduces_across;
    (tiling->is_across ? tile_row_across : tile_row_along)(problem, launch);
    const int64_t unroll = ceil_div(depth_runs(launch), tiling->team);
    tiling->unroll =
        (uint8_t)(is_worth_fitting(problem, launch) ? unroll : next_power_of_two(unroll));
    tiling->thread_rows = 1;
    launch->group_count = count_blocks(launch);
}
