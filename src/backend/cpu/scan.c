/* The lines are cut into tiles, a tile into segments, and a segment into blocks. A result joins the
 * earlier segments' total, that of its segment's earlier blocks, and its own block's scan. Threads
 * may find the segments' totals first and then take any segment, and the bits do not change. */
#include "backend/cpu/scan.h"

#include "core/dtype.h"

#include <string.h>

enum { SEGMENT_BLOCKS = 64, FEWEST_LINES_ACROSS = 16 };

typedef struct {
    Launch *launch;
    const Reduction *reduction;
    int size; /* Of an element. */
    bool is_across;
    int64_t tiles;
    int64_t blocks; /* In each tile. */
    int64_t segments;
    int64_t line_bytes; /* Room for one element of each line of a tile. */
    /* [tile][segment]: the total of each, and then of all before it. NULL if a thread takes whole
     * tiles. */
    char *carries;
    bool finds_totals;
} Plan;

/* One element for each line of the tile. */
typedef struct {
    char *carry; /* Of earlier segments. */
    char *running;
    char *base;
} Totals;

static int64_t lines_across(const Plan *plan, const Box *box) {
    return plan->is_across ? box->axes[box->rank - 2].extent : 1;
}

/* Only -0 can be added to any float without changing it. */
static void start_totals(const Plan *plan, void *totals, int64_t lines) {
    const Program *program = plan->launch->program;
    const Step *step = &program->steps[program->scan_step];
    plan->reduction->clear(totals, lines);
    if (step->op != OP_ADD || !dtype_is_float(step->dtype)) return;
    for (int64_t i = 0; i < lines; i++) {
        if (plan->size == sizeof(float))
            ((float *)totals)[i] = -0.0F;
        else
            ((double *)totals)[i] = -0.0;
    }
}

static void scan_within_block(const Plan *plan, const Box *box, char *out, const void *values) {
    const int64_t length = box->axes[box->rank - 1].extent;
    if (!plan->is_across) {
        plan->reduction->scan(out, values, box->count / length, length);
        return;
    }
    const int64_t lines = lines_across(plan, box);
    if (out != values) memcpy(out, values, (size_t)(box->count * plan->size));
    for (int64_t i = lines; i < box->count; i += lines)
        plan->reduction->combine(out + i * plan->size, out + (i - lines) * plan->size, lines);
}

static void join_earlier_blocks(const Plan *plan, const Box *box, char *out, const Totals *totals) {
    const int64_t lines = lines_across(plan, box);
    memcpy(totals->base, totals->carry, (size_t)(lines * plan->size));
    plan->reduction->combine(totals->base, totals->running, lines);
    plan->reduction->combine(totals->running, out + (box->count - lines) * plan->size, lines);
    if (plan->finds_totals || box->axes[box->rank - 1].origin == 0) return;
    if (!plan->is_across) plan->reduction->combine_one(out, totals->base, box->count);
    for (int64_t i = 0; plan->is_across && i < box->count; i += lines)
        plan->reduction->combine(out + i * plan->size, totals->base, lines);
}

static void run_block(const Plan *plan, Worker *worker, const Totals *totals) {
    const Program *program = plan->launch->program;
    const int step = program->scan_step;
    Box *box = &worker->box;
    worker_run(worker, program->constant_end, step, box);
    const void *values = worker_dense_value(worker, program->steps[step].args[0], box->count);
    char *out = plan->finds_totals ? worker->staging : worker_claim(worker, step, box);
    scan_within_block(plan, box, out, values);
    if (plan->blocks > 1) join_earlier_blocks(plan, box, out, totals);
    if (!plan->finds_totals) worker_run(worker, step + 1, program->block_end, box);
    box_advance(box, 0, box->rank);
}

static void run_segment(const Plan *plan, Worker *worker, const Totals *totals, int64_t task) {
    const int64_t segment = task % plan->segments;
    const int64_t lines = lines_across(plan, &worker->box);
    char *stored = plan->carries ? plan->carries + task * plan->line_bytes : NULL;
    if (segment == 0 || plan->finds_totals) {
        start_totals(plan, totals->carry, lines);
    } else if (stored) {
        memcpy(totals->carry, stored, (size_t)(lines * plan->size));
    } else {
        plan->reduction->combine(totals->carry, totals->running, lines);
    }
    start_totals(plan, totals->running, lines);
    int64_t blocks = min_i64(SEGMENT_BLOCKS, plan->blocks - segment * SEGMENT_BLOCKS);
    for (int64_t i = 0; i < blocks; i++) run_block(plan, worker, totals);
    if (stored && plan->finds_totals) memcpy(stored, totals->running, (size_t)(lines * plan->size));
}

static void run_segments(void *context, int thread, int64_t first, int64_t end) {
    const Plan *plan = context;
    Worker worker;
    worker_start(&worker, plan->launch, thread);
    char *own = worker.chunks + worker_bytes(plan->launch);
    const Totals totals = {own, own + plan->line_bytes, own + 2 * plan->line_bytes};
    box_seek(&worker.box, 0, worker.box.rank,
             first / plan->segments * plan->blocks + first % plan->segments * SEGMENT_BLOCKS);
    for (int64_t task = first; task < end; task++) run_segment(plan, &worker, &totals, task);
}

static void run_tiles(void *context, int thread, int64_t first, int64_t end) {
    const Plan *plan = context;
    run_segments(context, thread, first * plan->segments, end * plan->segments);
}

static void turn_totals_into_carries(const Plan *plan) {
    Box box = plan->launch->box;
    char *carry = plan->launch->cpu->scratch;
    char *total = carry + plan->line_bytes;
    for (int64_t tile = 0; tile < plan->tiles; tile++, box_advance(&box, 0, box.rank - 1)) {
        const int64_t lines = lines_across(plan, &box);
        start_totals(plan, carry, lines);
        for (int64_t task = tile * plan->segments; task < (tile + 1) * plan->segments; task++) {
            char *stored = plan->carries + task * plan->line_bytes;
            memcpy(total, stored, (size_t)(lines * plan->size));
            memcpy(stored, carry, (size_t)(lines * plan->size));
            plan->reduction->combine(carry, total, lines);
        }
    }
}

static void shape_box(const Plan *plan) {
    Box *box = &plan->launch->box;
    const int last = box->rank - 1;
    if (plan->is_across) {
        box->order[last - 1] = (uint8_t)last;
        box->order[last] = (uint8_t)(last - 1);
    }
    box_grow(box, plan->is_across ? last - 1 : 0, box->rank, plan->launch->program->block_points);
}

plait_status scan_run(Launch *launch, Team team) {
    const Program *program = launch->program;
    const Step *step = &program->steps[program->scan_step];
    const int last = program->rank - 1;
    Plan plan = {.launch = launch, .reduction = step->reduction, .size = step->size};
    plan.is_across =
        program->reduces_across && launch->geometry->sizes[last - 1] >= FEWEST_LINES_ACROSS;
    shape_box(&plan);
    plan.tiles = box_places(&launch->box, 0, last);
    plan.blocks = box_places(&launch->box, last, program->rank);
    plan.segments = ceil_div(plan.blocks, SEGMENT_BLOCKS);
    plan.line_bytes = round_up(lines_across(&plan, &launch->box) * plan.size, CACHE_LINE);
    launch->thread_bytes = worker_bytes(launch) + 3 * plan.line_bytes;

    const int64_t tasks = plan.tiles * plan.segments;
    const int64_t own_bytes = team.threads * launch->thread_bytes;
    const bool shares_tiles = 2 * plan.tiles <= team.threads && plan.segments > 2;
    TRY(cpu_reserve(launch->cpu, own_bytes + (shares_tiles ? tasks * plan.line_bytes : 0)));
    if (!shares_tiles) {
        cpu_share(team, plan.tiles, run_tiles, &plan);
        return PLAIT_OK;
    }
    plan.carries = launch->cpu->scratch + own_bytes;
    plan.finds_totals = true;
    cpu_share(team, tasks, run_segments, &plan);
    turn_totals_into_carries(&plan);
    plan.finds_totals = false;
    cpu_share(team, tasks, run_segments, &plan);
    return PLAIT_OK;
}
