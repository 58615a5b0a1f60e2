/* The results are cut into tiles, and the points of each tile into blocks. Blocks give partial
 * totals, which are combined like the carries of a binary counter. Any aligned run of 2^n partials
 * is thus a subtree, so threads can take such runs and the bits do not depend on how many do. */
#include "backend/cpu/reduce.h"

#include <string.h>

enum {
    BLOCKS_PER_PARTIAL = 16, /* When reducing across, where a partial is as large as a block. */
    TASKS_PER_THREAD = 8,
};

typedef struct {
    Launch *launch;
    const Reduction *reduction;
    int size; /* Of an element. */
    bool is_across;
    int64_t tiles;
    int64_t blocks;         /* In each tile. */
    int64_t segment_blocks; /* In each task. A power of two, or all. */
    int64_t segments;
    int64_t partial_bytes;
    char *segment_totals; /* [tile][segment], if there are several segments. */
} Plan;

/* The partial totals of one tile that still wait for a partner, oldest first. */
typedef struct {
    const Plan *plan;
    char *bottom;
    char *top; /* Where the next one goes. */
    int64_t width;
    int64_t pushed;
} Cascade;

/* Across, a partial has a total for each point of a full block. Along, one for each result. */
static int64_t partial_width(const Plan *plan, const Box *box) {
    int kept_rank = plan->launch->program->kept_rank;
    int64_t width = 1;
    for (int axis = 0; axis < (plan->is_across ? box->rank : kept_rank); axis++) {
        width *= axis < kept_rank ? box->axes[axis].extent : box->axes[axis].side;
    }
    return width;
}

static Cascade cascade_begin(const Plan *plan, const Worker *worker) {
    char *bottom = worker->chunks + worker_bytes(plan->launch);
    return (Cascade){plan, bottom, bottom, partial_width(plan, &worker->box), 0};
}

static void cascade_merge(Cascade *cascade) {
    const Plan *plan = cascade->plan;
    cascade->top -= plan->partial_bytes;
    plan->reduction->combine(cascade->top - plan->partial_bytes, cascade->top, cascade->width);
}

static void cascade_push(Cascade *cascade) {
    cascade->top += cascade->plan->partial_bytes;
    for (int64_t carries = cascade->pushed++; carries & 1; carries >>= 1) cascade_merge(cascade);
}

static char *cascade_total(Cascade *cascade) {
    while (cascade->top > cascade->bottom + cascade->plan->partial_bytes) cascade_merge(cascade);
    return cascade->bottom;
}

/* Computes the points of the worker's block, and moves it to the next of the tile. */
static const void *next_values(Worker *worker, int first_step, int64_t *count) {
    const Program *program = worker->launch->program;
    *count = worker->box.count;
    worker_run(worker, first_step, program->block_end - 1, &worker->box);
    box_advance(&worker->box, program->kept_rank, program->rank);
    return worker_dense_value(worker, program->steps[program->block_end - 1].args[0], *count);
}

/* Folds each row of the worker's block, and moves it to the next of the tile. */
static void fold_next(const Plan *plan, Worker *worker, void *totals, int64_t rows) {
    const Program *program = worker->launch->program;
    const int64_t length = worker->box.count / rows;
    int first = program->constant_end;
    if (program->dot && length >= CHUNK) {
        worker_run(worker, first, program->block_end - 2, &worker->box);
        first = program->block_end - 2;
        const Operand *a = &worker->values[program->steps[first].args[0]];
        const Operand *b = &worker->values[program->steps[first].args[1]];
        if (a->step && b->step) {
            program->dot(totals, a->data, b->data, rows, length);
            box_advance(&worker->box, program->kept_rank, program->rank);
            return;
        }
    }
    int64_t count = 0;
    plan->reduction->fold(totals, next_values(worker, first, &count), rows, length);
}

static bool is_in_scratch(const Cpu *cpu, const void *values) {
    return (uintptr_t)values - (uintptr_t)cpu->scratch < (uintptr_t)cpu->scratch_bytes;
}

/* Blocks that are read where they lie go two at a time, as memory serves two streams faster. */
static void combine_next(const Plan *plan, Worker *worker, void *totals, int64_t blocks) {
    const void *waiting = NULL;
    int64_t count = 0;
    while (blocks-- > 0) {
        const void *values = next_values(worker, plan->launch->program->constant_end, &count);
        if (waiting) {
            plan->reduction->combine_two(totals, waiting, values, count);
            waiting = NULL;
        } else if (blocks > 0 && worker->box.count == count &&
                   !is_in_scratch(plan->launch->cpu, values)) {
            waiting = values;
        } else {
            plan->reduction->combine(totals, values, count);
        }
    }
}

static char *total_of_blocks(const Plan *plan, Worker *worker, int64_t blocks) {
    Cascade cascade = cascade_begin(plan, worker);
    while (blocks > 0) {
        if (plan->is_across) {
            plan->reduction->clear(cascade.top, cascade.width);
            combine_next(plan, worker, cascade.top, min_i64(blocks, BLOCKS_PER_PARTIAL));
            blocks -= BLOCKS_PER_PARTIAL;
        } else {
            fold_next(plan, worker, cascade.top, cascade.width);
            blocks--;
        }
        cascade_push(&cascade);
    }
    return cascade_total(&cascade);
}

static void finish_tile(const Plan *plan, Worker *worker, char *total) {
    const Program *program = plan->launch->program;
    box_of_results(&worker->box, program->kept_rank, &worker->results);
    int64_t columns = worker->results.count;
    for (int64_t rows = partial_width(plan, &worker->box) / columns; rows > 1; rows -= rows / 2) {
        plan->reduction->combine(total, total + (rows - rows / 2) * columns * plan->size,
                                 rows / 2 * columns);
    }
    worker->values[program->block_end] = (Operand){total, CHUNK};
    worker_run(worker, program->block_end, program->step_count, &worker->results);
}

static void run_segments(void *context, int thread, int64_t first, int64_t end) {
    const Plan *plan = context;
    const Program *program = plan->launch->program;
    Worker worker;
    worker_start(&worker, plan->launch, thread);
    int64_t block = first % plan->segments * plan->segment_blocks;
    box_seek(&worker.box, 0, program->kept_rank, first / plan->segments);
    box_seek(&worker.box, program->kept_rank, program->rank, block);
    for (int64_t task = first; task < end; task++) {
        int64_t blocks = min_i64(plan->segment_blocks, plan->blocks - block);
        char *total = total_of_blocks(plan, &worker, blocks);
        if (plan->segments == 1) {
            finish_tile(plan, &worker, total);
        } else {
            memcpy(plan->segment_totals + task * plan->partial_bytes, total,
                   (size_t)plan->partial_bytes);
        }
        block += blocks;
        if (block < plan->blocks) continue;
        block = 0;
        box_advance(&worker.box, 0, program->kept_rank);
    }
}

static void join_segments(void *context, int thread, int64_t first, int64_t end) {
    const Plan *plan = context;
    Worker worker;
    worker_start(&worker, plan->launch, thread);
    for (int64_t tile = first; tile < end; tile++) {
        box_seek(&worker.box, 0, plan->launch->program->kept_rank, tile);
        Cascade cascade = cascade_begin(plan, &worker);
        for (int64_t task = tile * plan->segments; task < (tile + 1) * plan->segments; task++) {
            memcpy(cascade.top, plan->segment_totals + task * plan->partial_bytes,
                   (size_t)plan->partial_bytes);
            cascade_push(&cascade);
        }
        finish_tile(plan, &worker, cascade_total(&cascade));
    }
}

/* Reducing across gives each tile one run of the last kept axis. When such tiles would be tiny, it
 * is faster to take many results at once and reorder their points within the cache. */
static bool is_best_across(const Program *program, const int64_t *sizes) {
    enum { TINY = 128 };
    double tile_points = 1;
    for (int axis = program->kept_rank - 1; axis < program->rank; axis++) {
        tile_points *= (double)sizes[axis];
    }
    return program->reduces_across && tile_points >= TINY;
}

static void shape_box(const Plan *plan) {
    const Program *program = plan->launch->program;
    Box *box = &plan->launch->box;
    int first = plan->is_across ? program->kept_rank - 1 : 0;
    if (plan->is_across) {
        for (int i = first; i < box->rank - 1; i++) box->order[i] = (uint8_t)(i + 1);
        box->order[box->rank - 1] = (uint8_t)first;
    }
    box_grow(box, first, box->rank, program->block_points);
}

static void cut_segments(Plan *plan, int threads) {
    plan->segment_blocks = plan->blocks;
    if (threads > 1 && plan->tiles < threads * TASKS_PER_THREAD) {
        int64_t wanted = ceil_div(threads * TASKS_PER_THREAD, plan->tiles);
        plan->segment_blocks = max_i64(next_power_of_two(ceil_div(plan->blocks, wanted)),
                                       plan->is_across ? BLOCKS_PER_PARTIAL : 1);
    }
    plan->segments = ceil_div(plan->blocks, plan->segment_blocks);
}

plait_status reduce_run(Launch *launch, Team team) {
    const Program *program = launch->program;
    const Step *total = &program->steps[program->block_end];
    Plan plan = {.launch = launch, .reduction = total->reduction, .size = total->size};
    plan.is_across = is_best_across(program, launch->geometry->sizes);
    shape_box(&plan);
    plan.tiles = box_places(&launch->box, 0, program->kept_rank);
    plan.blocks = box_places(&launch->box, program->kept_rank, program->rank);
    plan.partial_bytes =
        round_up(whole_chunks(partial_width(&plan, &launch->box)) * plan.size, CACHE_LINE);
    cut_segments(&plan, team.threads);

    int64_t depth = 1;
    for (int64_t partials = plan.blocks; partials > 1; partials /= 2) depth++;
    launch->thread_bytes = worker_bytes(launch) + depth * plan.partial_bytes;
    int64_t shared_bytes = plan.segments > 1 ? plan.tiles * plan.segments * plan.partial_bytes : 0;
    TRY(cpu_reserve(launch->cpu, team.threads * launch->thread_bytes + shared_bytes));
    plan.segment_totals = launch->cpu->scratch + team.threads * launch->thread_bytes;

    cpu_share(team, plan.tiles * plan.segments, run_segments, &plan);
    if (plan.segments == 1) return PLAIT_OK;
    team.threads =
        (int)min_i64(team.threads, cpu_team(launch->cpu, (double)shared_bytes / 4).threads);
    cpu_share(team, plan.tiles, join_segments, &plan);
    return PLAIT_OK;
}
