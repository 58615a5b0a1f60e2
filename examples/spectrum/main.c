/* The absorption spectrum of a gas, line by line, on any device. To follow it, read lines.c,
 * partition.c, grid.c, tables.c, transform.c and output.c in that order. */
#include "options.h"
#include "output.h"
#include "transform.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { EXIT_USAGE = 2 };

typedef struct {
    Options options;
    plait_device device;
    LineList list;
    Partition partition;
    Transform transform;
    float *values;
    struct timespec lap_start;
    double stage_seconds[STAGES];
} Run;

/* The seconds since the lap before. */
static double lap(Run *run) {
    const struct timespec start = run->lap_start, *end = &run->lap_start;
    clock_gettime(CLOCK_MONOTONIC, &run->lap_start);
    return difftime(end->tv_sec, start.tv_sec) + 1e-9 * (double)(end->tv_nsec - start.tv_nsec);
}

static void print_time(const Run *run, const char *stage, double seconds) {
    if (run->options.wants_timing) printf("%-28s %10.3f ms\n", stage, 1e3 * seconds);
}

static void time_stage(void *context, Stage stage, plait_tensor result) {
    Run *run = context;
    plait_eval(result);
    plait_device_sync(run->device);
    run->stage_seconds[stage] += lap(run);
}

/* The program runs as a whole, so its stages are timed apart from it, with a wait after each. */
static plait_status time_stages(Run *run) {
    static const char *const NAMES[STAGES] = {"scatter", "FFT", "multiply and sum", "inverse FFT"};
    TRY(transform_run(&run->transform, 0, run->values));
    print_time(run, "one spectrum, compiled", lap(run));
    for (int round = 0; round < 2; round++) { /* The first builds kernels. */
        for (int i = 0; i < STAGES; i++) run->stage_seconds[i] = 0;
        TRY(transform_observe(&run->transform, 0, time_stage, run));
    }
    for (int i = 0; i < STAGES; i++) print_time(run, NAMES[i], run->stage_seconds[i]);
    return PLAIT_OK;
}

static uint64_t kernels_built(plait_device device) {
    plait_device_stats stats = {.size = sizeof stats};
    plait_device_measure(device, &stats);
    return stats.kernels_built;
}

static plait_status compute(Run *run) {
    const size_t states = run->options.problem.state_count;
    const size_t points = (size_t)run->transform.grid.points;
    run->values = calloc(states * points, sizeof *run->values);
    if (!run->values) return FAIL("out of memory for %zu spectra of %zu points", states, points);
    TRY(transform_run(&run->transform, 0, run->values));
    print_time(run, "compile, and first spectrum", lap(run));
    if (states > 1) {
        uint64_t built = kernels_built(run->device);
        for (size_t i = 1; i < states; i++)
            TRY(transform_run(&run->transform, i, run->values + i * points));
        print_time(run, "each later spectrum", lap(run) / (double)(states - 1));
        printf("%zu temperatures, with %d kernels built after the first\n", states,
               (int)(kernels_built(run->device) - built));
    }
    for (size_t i = 0; i < states * points; i++) {
        if (!isfinite(run->values[i])) return FAIL("the spectrum is too strong for f32");
    }
    return run->options.wants_timing ? time_stages(run) : PLAIT_OK;
}

static plait_status read_compute_write(Run *run) {
    const Options *options = &run->options;
    Problem problem = options->problem;
    problem.list = &run->list;
    problem.partition = &run->partition;

    lap(run);
    plait_device_info info = {.size = sizeof info};
    run->device = plait_device_open(options->device);
    TRY(plait_device_describe(run->device, &info));
    printf("device %s (%s)\n", info.selector, info.name);
    print_time(run, "open the device", lap(run));

    TRY(lines_read(options->lines, problem.low, problem.high, &run->list));
    if (run->list.count == 0) fprintf(stderr, "warning: no line lies in the range\n");
    TRY(partition_read(options->partition, &run->list, &run->partition));
    print_time(run, "read the files", lap(run));

    TRY(transform_begin(&run->transform, run->device, &problem));
    const Grid *grid = &run->transform.grid;
    printf("%zu lines, %d points, %d x %d planes of %d cells, %d at a time\n", run->list.count,
           (int)grid->points, (int)grid->gaussian.nodes, (int)grid->lorentzian.nodes,
           (int)grid->period, (int)run->transform.batch_planes);
    print_time(run, "plan and upload", lap(run));

    TRY(compute(run));
    TRY(output_write(options->output, &(Spectra){&problem, (size_t)grid->points, run->values}));
    print_time(run, "write", lap(run));
    return PLAIT_OK;
}

int main(int argc, char **argv) {
    static Run run;
    if (options_parse(argc, argv, &run.options) != PLAIT_OK) {
        fprintf(stderr, "error: %s\n%s", plait_last_error(), USAGE);
        return EXIT_USAGE;
    }
    if (run.options.wants_help) {
        fputs(USAGE, stdout);
        return EXIT_SUCCESS;
    }
    plait_scope scope = plait_scope_begin();
    plait_status status = read_compute_write(&run);
    if (status != PLAIT_OK) fprintf(stderr, "error: %s\n", plait_last_error());
    transform_end(&run.transform);
    plait_scope_end(scope);
    plait_device_close(run.device);
    partition_free(&run.partition);
    free(run.list.lines);
    free(run.values);
    return status == PLAIT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
