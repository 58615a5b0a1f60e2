/* Chooses a plan, keeps the recent ones, and shares the work out. */
#include "backend/cpu/fft/fft.h"

#include "backend/cpu/fft/loops.h"
#include "core/error.h"
#include "core/system.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_PLANS = 32,
    MAX_PLAN_BYTES = 256 << 20,
    /* A block should stay in the second level of cache. A strided axis has dearer alternatives. */
    MAX_BLOCK_BYTES = 512 << 10,
    MAX_STRIDED_BLOCK_BYTES = 2 << 20,
    MIN_ROW_POINTS = 128,
    /* More working memory than this is given back after each transform. */
    MAX_KEPT_SCRATCH = 64 << 20,
    /* Rows that need more than this are taken one at a time, by all the threads. */
    MAX_OWN_ROW_BYTES = 4 << 20,
};

static const FftLoops *loops_for(const Cpu *cpu, plait_dtype dtype) {
    const bool is_single = dtype == PLAIT_F32;
#ifdef __x86_64__
    if (cpu->loops == &LOOPS_AVX512) return is_single ? &FFT_F32_AVX512 : &FFT_F64_AVX512;
    if (cpu->loops == &LOOPS_AVX2) return is_single ? &FFT_F32_AVX2 : &FFT_F64_AVX2;
#endif
    (void)cpu;
    return is_single ? &FFT_F32_BASELINE : &FFT_F64_BASELINE;
}

static int lanes_of(const Cpu *cpu, const Fft *fft) {
    return cpu->loops->vector_bytes / (int)plait_dtype_size(fft->dtype);
}

/* It depends on the shape alone, so that results do not vary with the number of threads. */
static bool suits_blocks(const Cpu *cpu, const Fft *fft) {
    const int64_t padded = core_of(fft->kind, fft->length).padded;
    const bool is_strided = fft->inner > 1;
    const int64_t limit = is_strided ? MAX_STRIDED_BLOCK_BYTES : MAX_BLOCK_BYTES;
    if (padded > limit / cpu->loops->vector_bytes / 2) return false;
    if (is_strided) return 2 * fft->inner >= lanes_of(cpu, fft);
    return 2 * fft->outer > lanes_of(cpu, fft) || padded < MIN_ROW_POINTS;
}

bool cpu_fft_takes(const Cpu *cpu, const Fft *fft) {
    return fft->inner == 1 || suits_blocks(cpu, fft);
}

void cpu_fft_trim(Cpu *cpu, int plan_limit, int64_t byte_limit) {
    FftPlan **link = &cpu->fft_plans;
    for (; *link && plan_limit > 0 && (*link)->bytes <= byte_limit; link = &(*link)->older) {
        plan_limit--;
        byte_limit -= (*link)->bytes;
    }
    while (*link) {
        FftPlan *plan = *link;
        *link = plan->older;
        fft_plan_destroy(plan);
    }
}

static bool is_same_key(const PlanKey *a, const PlanKey *b) {
    return a->kind == b->kind && a->dtype == b->dtype && a->length == b->length &&
           a->lanes == b->lanes && a->is_by_rows == b->is_by_rows;
}

/* Makes it the first of cpu->fft_plans. The limits are on the others. */
static plait_status recall_plan(Cpu *cpu, PlanKey key) {
    FftPlan **link = &cpu->fft_plans;
    while (*link && !is_same_key(&(*link)->key, &key)) link = &(*link)->older;
    FftPlan *plan = *link;
    if (plan) {
        *link = plan->older;
    } else {
        TRY(fft_plan_create(cpu, key, &plan));
        cpu_fft_trim(cpu, MAX_PLANS, MAX_PLAN_BYTES);
    }
    plan->older = cpu->fft_plans;
    cpu->fft_plans = plan;
    return PLAIT_OK;
}

typedef struct {
    const Fft *fft;
    const FftPlan *plan;
    const FftLoops *loops;
    const char *from;
    char *to;
    int64_t point_bytes;
    double scale;
    Team team;
    bool shares_rows; /* Each thread takes whole rows, rather than part of every pass. */
    int thread;
    char *scratch; /* For sweeps, and then the spare rows. */
    int64_t sweep_bytes;
    int64_t spare_bytes;
} Job;

static void run_tasks(const Job *job, int64_t count, Share share, void *context) {
    if (job->shares_rows) {
        share(context, job->thread, 0, count);
    } else {
        cpu_share(job->team, count, share, context);
    }
}

static void run_sweep(const Job *job, Sweep sweep) {
    const int lanes = job->plan->key.lanes;
    sweep.scratch = job->scratch;
    sweep.scratch_stride = job->sweep_bytes;
    int64_t blocks = sweep.inner == 1 ? ceil_div(sweep.outer, lanes)
                                      : sweep.outer * ceil_div(sweep.inner, lanes);
    run_tasks(job, blocks, job->loops->sweep, &sweep);
}

static void run_step(const Job *job, Share loop, RowStep step) {
    step.plan = &job->plan->row;
    run_tasks(job, ceil_div(step.count, STEP_POINTS), loop, &step);
}

/* The columns leave their results transposed, so that the rows can be done in place. */
static void run_split(const Job *job, bool is_inverse, const void *from, void *to, double scale) {
    const Split *split = &job->plan->row.splits[is_inverse];
    const int64_t height = split->columns.core.length;
    const int64_t width = split->rows.core.length;
    run_sweep(job, (Sweep){&split->columns, from, to, 1, width, .scale = 1, .split = split});
    run_sweep(job, (Sweep){&split->rows, to, to, 1, height, .scale = scale});
}

/* `spare` has room for twice the padded length, if there is a chirp. */
static void run_core(const Job *job, const void *from, void *to, char *spare) {
    const Core *core = &job->plan->row.core;
    if (!core->chirp) {
        run_split(job, kind_is_inverse(core->kind), from, to, job->scale);
        return;
    }
    const int64_t points = core->points;
    const int64_t padded = core->padded;
    const Share multiply = job->loops->multiply;
    char *spectrum = spare + padded * job->point_bytes;
    run_step(job, multiply, (RowStep){NULL, from, spare, padded, core->chirp, points});
    run_split(job, false, spare, spectrum, 1);
    run_step(job, multiply, (RowStep){NULL, spectrum, spectrum, padded, core->filter, padded});
    run_split(job, true, spectrum, spare, job->scale);
    run_step(job, multiply, (RowStep){NULL, spare, to, points, core->chirp, points});
}

/* The points that run_row() needs beside those of run_core(). */
static int64_t staging_points(const Core *core) {
    if (core_is_halved(core)) return core->kind == FFT_TO_REAL ? core->points + 1 : 0;
    return core->kind == FFT_FORWARD || core->kind == FFT_INVERSE ? 0 : 2 * core->points;
}

static void run_row(const Job *job, const char *from, char *to, char *staging) {
    const Core *core = &job->plan->row.core;
    const FftLoops *loops = job->loops;
    const int64_t pairs = core->points / 2 + 1;
    char *spare = staging + staging_points(core) * job->point_bytes;
    if (core->kind == FFT_FORWARD || core->kind == FFT_INVERSE) {
        run_core(job, from, to, spare);
    } else if (!core_is_halved(core)) {
        char *whole = staging + core->points * job->point_bytes;
        int64_t kept = dft_output_length(core->kind, core->length);
        run_step(job, loops->widen, (RowStep){.from = from, .to = staging, .count = core->length});
        run_core(job, staging, whole, spare);
        run_step(job, loops->narrow, (RowStep){.from = whole, .to = to, .count = kept});
    } else if (core->kind == FFT_FROM_REAL) {
        run_core(job, from, to, spare);
        run_step(job, loops->tangle, (RowStep){.from = to, .to = to, .count = pairs});
    } else {
        run_step(job, loops->tangle, (RowStep){.from = from, .to = staging, .count = pairs});
        run_core(job, staging, to, spare);
    }
}

static void run_rows(void *context, int thread, int64_t first, int64_t end) {
    Job job = *(const Job *)context;
    const FftKind kind = job.fft->kind;
    const int64_t from_bytes =
        dft_input_length(kind, job.fft->length) * job.point_bytes / (kind == FFT_FROM_REAL ? 2 : 1);
    const int64_t to_bytes =
        dft_output_length(kind, job.fft->length) * job.point_bytes / (kind == FFT_TO_REAL ? 2 : 1);
    char *spare = job.scratch + job.team.threads * job.sweep_bytes + thread * job.spare_bytes;
    job.thread = thread;
    for (int64_t row = first; row < end; row++)
        run_row(&job, job.from + row * from_bytes, job.to + row * to_bytes, spare);
}

/* Sets the sizes of the job's scratch, and how it is shared. Returns the total. */
static int64_t lay_out(Job *job, int vector_bytes) {
    if (!job->plan->key.is_by_rows) {
        job->sweep_bytes = sweep_bytes(&job->plan->block.core, vector_bytes);
        return job->team.threads * job->sweep_bytes;
    }
    const RowPlan *row = &job->plan->row;
    const Core *core = &row->core;
    const int threads = job->team.threads;
    /* The rows of a split are no shorter than its columns. */
    job->sweep_bytes =
        sweep_bytes(&row->splits[kind_is_inverse(core->kind)].rows.core, vector_bytes);
    int64_t spare_points = staging_points(core) + (core->chirp ? 2 * core->padded : 0);
    job->spare_bytes = round_up(spare_points * job->point_bytes, CACHE_LINE);
    const int64_t outer = job->fft->outer;
    bool is_balanced = outer % threads == 0 || outer >= 4 * (int64_t)threads;
    job->shares_rows = is_balanced && job->spare_bytes <= MAX_OWN_ROW_BYTES;
    return threads * job->sweep_bytes + (job->shares_rows ? threads : 1) * job->spare_bytes;
}

static void run_job(Job *job) {
    const Fft *fft = job->fft;
    if (!job->plan->key.is_by_rows) {
        run_sweep(job, (Sweep){&job->plan->block, job->from, job->to, fft->outer, fft->inner,
                               .scale = job->scale});
    } else if (job->shares_rows) {
        cpu_share(job->team, fft->outer, run_rows, job);
    } else {
        run_rows(job, 0, 0, fft->outer);
    }
}

plait_status cpu_fft_run(Cpu *cpu, const Fft *fft, const void *from, void *to) {
    TRY(recall_plan(cpu, (PlanKey){fft->kind, fft->dtype, fft->length, lanes_of(cpu, fft),
                                   !suits_blocks(cpu, fft)}));
    const FftPlan *plan = cpu->fft_plans;
    const Core *core = plan->key.is_by_rows ? &plan->row.core : &plan->block.core;
    const double points = (double)(fft->outer * fft->inner) * (double)core->padded;
    /* Untangling leaves each frequency doubled. */
    const bool is_doubled = fft->kind == FFT_FROM_REAL && core_is_halved(core);
    Job job = {fft,
               plan,
               loops_for(cpu, fft->dtype),
               from,
               to,
               2 * (int64_t)plait_dtype_size(fft->dtype),
               is_doubled ? fft->scale / 2 : fft->scale,
               .team = cpu_team(cpu, points * (4 + log2((double)core->padded)))};
    const int64_t bytes = lay_out(&job, cpu->loops->vector_bytes);
    const bool is_kept = bytes <= MAX_KEPT_SCRATCH;
    if (is_kept) TRY(cpu_reserve(cpu, bytes));
    job.scratch = is_kept ? cpu->scratch : system_allocate((size_t)bytes);
    if (!job.scratch) {
        return FAIL(PLAIT_ERROR_MEMORY, "out of host memory for a transform of %" PRId64 " points",
                    fft->length);
    }
    run_job(&job);
    if (!is_kept) system_free(job.scratch);
    return PLAIT_OK;
}
