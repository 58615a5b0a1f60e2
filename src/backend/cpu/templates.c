#include "backend/cpu/templates.h"

#include "backend/cpu/reduce.h"
#include "backend/cpu/scan.h"

enum {
    /* A row this long is a block by itself, so that even a slice of it is read where it lies. */
    LONG_ROW = 256,
    LARGE_POINTS = 1 << 20,
    TRANSPOSE_COLUMNS = 64,
    TRANSPOSE_POINTS = 4096,
};

static void run_blocks(void *context, int thread, int64_t first, int64_t end) {
    const Launch *launch = context;
    const Program *program = launch->program;
    Worker worker;
    worker_start(&worker, launch, thread);
    if (first > 0) box_seek(&worker.box, 0, program->rank, first);
    for (int64_t block = first; block < end; block++) {
        if (block > first) box_advance(&worker.box, 0, program->rank);
        if (program->template_kind == TEMPLATE_ROW) {
            box_of_results(&worker.box, program->kept_rank, &worker.results);
        }
        worker_run(&worker, program->constant_end, program->block_end, &worker.box);
    }
}

static void shape_for_map(Box *box, const Program *program) {
    int last = box->rank - 1;
    box_grow(box, box->sizes[last] >= LONG_ROW ? last : 0, box->rank, program->block_points);
}

static void shape_for_transpose(Box *box) {
    int last = box->rank - 1;
    box_grow(box, last, box->rank,
             max_i64(TRANSPOSE_COLUMNS, TRANSPOSE_POINTS / box->sizes[last - 1]));
    box_grow(box, 0, last, TRANSPOSE_POINTS);
}

static void shape_for_rows(Box *box, const Program *program) {
    box_grow(box, program->kept_rank, box->rank, INT64_MAX);
    if (box->count < LONG_ROW) box_grow(box, 0, program->kept_rank, program->block_points);
}

plait_status templates_run(Cpu *cpu, const Program *program, const Geometry *geometry,
                           const Span *bindings) {
    Launch launch;
    launch.cpu = cpu;
    launch.program = program;
    launch.geometry = geometry;
    launch.bindings = bindings;
    box_init(&launch.box, program->rank, geometry->sizes);

    double work = program->cost;
    for (int axis = 0; axis < program->rank; axis++) work *= (double)geometry->sizes[axis];
    launch.is_large = work >= (double)program->cost * LARGE_POINTS;
    Team team = cpu_team(cpu, program->is_serial ? 0 : work);

    switch ((Template)program->template_kind) {
    case TEMPLATE_REDUCE: return reduce_run(&launch, team);
    case TEMPLATE_SCAN: return scan_run(&launch, team);
    case TEMPLATE_ROW: shape_for_rows(&launch.box, program); break;
    case TEMPLATE_TRANSPOSE: shape_for_transpose(&launch.box); break;
    default: shape_for_map(&launch.box, program); break;
    }
    launch.thread_bytes = worker_bytes(&launch);
    TRY(cpu_reserve(cpu, team.threads * launch.thread_bytes));
    cpu_share(team, box_places(&launch.box, 0, program->rank), run_blocks, &launch);
    return PLAIT_OK;
}
