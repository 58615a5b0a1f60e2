/* Makes the inputs of the workloads in expressions.c, and checks their results. */
#include "expressions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each job takes the start of the same inputs, since fetching a gigabyte takes a while. */
static struct {
    int64_t count;
    plait_tensor tensors[2];
    bool is_made;
    float *host; /* Both inputs, then room for a complex or f64 result. */
} shared;

void arrays_reserve(const Job *job) {
    const int64_t count = job->rows * job->columns;
    if (count > shared.count) shared.count = count;
}

void arrays_release(void) {
    plait_release(shared.tensors[0]);
    plait_release(shared.tensors[1]);
    free(shared.host);
    shared.tensors[0] = shared.tensors[1] = (plait_tensor){0};
    shared.host = NULL;
}

/* A device that did nothing would pass many checks with inputs of zero. */
static bool ends_look_normal(const float *values, int64_t count) {
    int64_t length = count < 4096 ? count : 4096;
    double first = 0;
    double last = 0;
    for (int64_t i = 0; i < length; i++) {
        first += fabs((double)values[i]) / (double)length;
        last += fabs((double)values[count - 1 - i]) / (double)length;
    }
    return first > 0.2 && first < 2 && last > 0.2 && last < 2;
}

/* NULL, or what went wrong. */
static const char *make_inputs(plait_device device) {
    if (shared.is_made) return NULL;
    const int64_t count = shared.count;
    arrays_release();
    size_t bytes = (size_t)count * sizeof(float);
    shared.host = calloc(4, bytes);
    if (!shared.host) return "out of host memory";
    for (int i = 0; i < 2; i++) {
        plait_tensor input =
            plait_random_normal(device, PLAIT_F32, PLAIT_SHAPE(count), plait_int(i));
        shared.tensors[i] = plait_keep(input);
        if (plait_read(input, shared.host + i * count, bytes) != PLAIT_OK)
            return plait_last_error();
        if (!ends_look_normal(shared.host + i * count, count)) return "the inputs are not random";
    }
    shared.is_made = true;
    return NULL;
}

/* Sample `i` of `samples`: the first and last elements, then a seeded choice. */
static int64_t sample_position(int64_t i, int64_t samples, int64_t size) {
    int64_t edge = samples / 8;
    if (size <= samples || i < edge) return i;
    if (i < 2 * edge) return size - 1 - (i - edge);
    uint64_t mixed = (uint64_t)i * UINT64_C(0x9E3779B97F4A7C15);
    return (int64_t)((mixed ^ (mixed >> 32)) % (uint64_t)size);
}

typedef struct {
    const Workload *workload;
    plait_tensor a;
    plait_tensor b;
    void *result;
    size_t result_bytes; /* Of a workload that reads its result. */
} Evaluation;

static bool check(const Job *job, const Evaluation *evaluation) {
    const Workload *workload = evaluation->workload;
    plait_scope scope = plait_scope_begin();
    plait_tensor result = workload->expression(evaluation->a, evaluation->b);
    if (plait_dtype_of(result) == PLAIT_F16 && plait_eval(result) == PLAIT_OK) {
        result = plait_astype(result, PLAIT_F32);
    }
    int64_t size = plait_size_of(result);
    bool fits = size != 0 && size <= job->rows * job->columns;
    if (plait_dtype_of(result) == PLAIT_COMPLEX64) size *= 2;
    const bool is_wide = plait_dtype_of(result) == PLAIT_F64;
    const size_t bytes = (size_t)size * (is_wide ? sizeof(double) : sizeof(float));
    bool is_right = fits && plait_read(result, evaluation->result, bytes) == PLAIT_OK;
    if (!is_right) bench_fail(job, fits ? plait_last_error() : "the result has the wrong size");
    plait_scope_end(scope);

    const Inputs inputs = {shared.host, shared.host + shared.count, job->rows, job->columns};
    if (is_right && workload->verify) return workload->verify(job, &inputs, evaluation->result);
    for (int64_t i = 0; is_right && i < size && i < workload->samples; i++) {
        int64_t position = sample_position(i, workload->samples, size);
        double got = is_wide ? ((const double *)evaluation->result)[position]
                             : ((const float *)evaluation->result)[position];
        is_right = bench_expect(job, position, got, workload->reference(&inputs, position));
    }
    return is_right;
}

static plait_status evaluate(void *context) {
    const Evaluation *evaluation = context;
    plait_tensor result = evaluation->workload->expression(evaluation->a, evaluation->b);
    if (!evaluation->workload->reads_result) return plait_eval(result);
    return plait_read(result, evaluation->result, evaluation->result_bytes);
}

static plait_dtype dtype_of(const Job *job) {
    return strstr(job->name, "f16") ? PLAIT_F16 : strstr(job->name, "f64") ? PLAIT_F64 : PLAIT_F32;
}

static bool can_compute(plait_device device, plait_dtype dtype) {
    plait_device_info info = {.size = sizeof info};
    plait_device_describe(device, &info);
    return dtype != PLAIT_F64 || (info.features & PLAIT_FEATURE_F64);
}

static plait_status make_operands(const Job *job, Evaluation *evaluation) {
    plait_tensor *a = &evaluation->a;
    plait_tensor *b = &evaluation->b;
    if (dtype_of(job) != PLAIT_F32) {
        *a = plait_astype(*a, dtype_of(job));
        *b = plait_astype(*b, dtype_of(job));
    }
    if (evaluation->workload->prepare) evaluation->workload->prepare(a, b);
    plait_status status = plait_eval(*a);
    return status == PLAIT_OK ? plait_eval(*b) : status;
}

static void run(const Job *job, plait_device device, const Workload *workload) {
    const char *problem = make_inputs(device);
    if (problem) {
        bench_fail(job, problem);
        return;
    }
    const plait_shape shape = PLAIT_SHAPE(job->rows, job->columns);
    Evaluation evaluation = {
        .workload = workload,
        .a = first_elements(shared.tensors[0], shape),
        .b = first_elements(shared.tensors[1], shape),
        .result = shared.host + 2 * shared.count,
        .result_bytes = (size_t)(job->rows * job->columns) * sizeof(float),
    };
    const bool has_inputs =
        plait_eval(evaluation.a) == PLAIT_OK && plait_eval(evaluation.b) == PLAIT_OK;
    bench_count_memory_from_now(device);
    if (!has_inputs || make_operands(job, &evaluation) != PLAIT_OK) {
        bench_fail(job, plait_last_error());
    } else if (job->is_checked || check(job, &evaluation)) {
        bench_time(job, device, evaluate, &evaluation);
    }
}

bool arrays_run(const Job *job, plait_device device) {
    const Workload *workload = workload_named(job->name);
    if (!workload) return false;
    if (can_compute(device, dtype_of(job))) {
        run(job, device, workload);
    } else {
        bench_skip(job, "the device has no f64");
    }
    return true;
}
