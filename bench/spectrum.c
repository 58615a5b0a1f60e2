/* The spectrum example on the hot CO lines of the case co_doppler, repeated `rows` times. The time
 * includes reading the result. spectrum-graph is the same, with other peers. */
#include "bench.h"

#include "spectrum/transform.h"

#include <plait/io.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { POINTS = 75001, PATH_BYTES = 4096 };

typedef struct {
    LineList list;
    Partition partition;
    Transform transform;
    float values[POINTS];
    double exact[POINTS];
} Case;

static plait_status repeat_lines(LineList *list, size_t times) {
    Line *lines = realloc(list->lines, times * list->count * sizeof *lines + 1);
    if (!lines) return FAIL("out of host memory");
    for (size_t i = list->count; i < times * list->count; i++) lines[i] = lines[i - list->count];
    *list = (LineList){lines, times * list->count};
    return PLAIT_OK;
}

static plait_status prepare(Case *data, const char *folder, size_t times, plait_device device) {
    static const State STATE = {.temperature = 2000, .pressure = 0.1, .fraction = 0.1};
    const Problem problem = {&data->list, &data->partition, &STATE, 1, 4100, 4400,
                             0.004,       .is_fast = true};
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/lines/co_hitemp_4100_4400.par", folder);
    TRY(lines_read(path, problem.low, problem.high, &data->list));
    snprintf(path, sizeof path, "%s/partition", folder);
    TRY(partition_read(path, &data->list, &data->partition));
    snprintf(path, sizeof path, "%s/cases/co_doppler.npy", folder);
    plait_device host = plait_device_open("cpu");
    plait_status status = plait_read(plait_load_npy(host, path), data->exact, sizeof data->exact);
    plait_device_close(host);
    TRY(status);
    TRY(repeat_lines(&data->list, times));
    return transform_begin(&data->transform, device, &problem);
}

static plait_status compute(void *context) {
    Case *data = context;
    return transform_run(&data->transform, 0, data->values);
}

static plait_status check(Case *data, const Job *job) {
    TRY(compute(data));
    double error = 0, norm = 0;
    for (int i = 0; i < POINTS; i++) {
        error += pow(data->values[i] / (double)job->rows - data->exact[i], 2);
        norm += pow(data->exact[i], 2);
    }
    error = sqrt(error / norm);
    return error <= job->relative_tolerance ? PLAIT_OK : FAIL("the relative error is %.3g", error);
}

bool spectrum_run(const Job *job, plait_device device) {
    if (strcmp(job->name, "spectrum") != 0 && strcmp(job->name, "spectrum-graph") != 0)
        return false;
    const char *folder = getenv("PLAIT_SPECTRUM_DATA");
    if (!folder) {
        bench_skip(job, "PLAIT_SPECTRUM_DATA names no folder of line lists");
        return true;
    }
    static Case data;
    if (prepare(&data, folder, (size_t)job->rows, device) == PLAIT_OK &&
        check(&data, job) == PLAIT_OK)
        bench_time(job, device, compute, &data);
    else
        bench_fail(job, plait_last_error());
    transform_end(&data.transform);
    partition_free(&data.partition);
    free(data.list.lines);
    return true;
}
