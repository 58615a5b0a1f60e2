/* The workloads that are one expression of two random matrices, each with its f64 reference. */
#include "bench.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The inputs, on the host. */
typedef struct {
    const float *a;
    const float *b;
    int64_t rows;
    int64_t columns;
} Inputs;

static plait_tensor add(plait_tensor a, plait_tensor b) {
    return plait_add(a, b);
}

static double add_at(const Inputs *in, int64_t i) {
    return (double)in->a[i] + in->b[i];
}

static plait_tensor chain(plait_tensor a, plait_tensor b) {
    plait_tensor squashed = plait_tanh(plait_add(plait_mul(a, b), plait_float(0.5)));
    plait_tensor bell = plait_exp(plait_mul(plait_neg(a), a));
    return plait_add(plait_mul(squashed, bell), plait_sqrt(plait_abs(b)));
}

static double chain_at(const Inputs *in, int64_t i) {
    double a = in->a[i];
    double b = in->b[i];
    return tanh(a * b + 0.5) * exp(-a * a) + sqrt(fabs(b));
}

static plait_tensor sum(plait_tensor a, plait_tensor b) {
    (void)b;
    return plait_sum(a, PLAIT_ALL_AXES);
}

static double strided_sum(const float *first, int64_t count, int64_t stride) {
    double total = 0;
    for (int64_t i = 0; i < count; i++) total += first[i * stride];
    return total;
}

static double sum_at(const Inputs *in, int64_t i) {
    (void)i;
    return strided_sum(in->a, in->rows * in->columns, 1);
}

static plait_tensor distance(plait_tensor a, plait_tensor b) {
    return plait_sum(plait_square(plait_sub(a, b)), PLAIT_ALL_AXES);
}

static double distance_at(const Inputs *in, int64_t i) {
    (void)i;
    double total = 0;
    for (int64_t j = 0; j < in->rows * in->columns; j++) {
        double difference = (double)in->a[j] - in->b[j];
        total += difference * difference;
    }
    return total;
}

static plait_tensor column_sum(plait_tensor a, plait_tensor b) {
    (void)b;
    return plait_sum(a, PLAIT_AXES(0));
}

static double column_sum_at(const Inputs *in, int64_t i) {
    return strided_sum(in->a + i, in->rows, in->columns);
}

static plait_tensor softmax(plait_tensor a, plait_tensor b) {
    (void)b;
    plait_axes row = plait_keepdims(PLAIT_AXES(1));
    plait_tensor weights = plait_exp(plait_sub(a, plait_max(a, row)));
    return plait_div(weights, plait_sum(weights, row));
}

static double softmax_at(const Inputs *in, int64_t i) {
    const float *row = in->a + (i - i % in->columns);
    double total = 0;
    for (int64_t j = 0; j < in->columns; j++) total += exp((double)row[j]);
    return exp((double)in->a[i]) / total;
}

static plait_tensor transpose(plait_tensor a, plait_tensor b) {
    (void)b;
    return plait_copy(plait_matrix_transpose(a));
}

static double transpose_at(const Inputs *in, int64_t i) {
    return in->a[i % in->rows * in->columns + i / in->rows];
}

/* The interior of `a`, moved by at most one place along each axis. */
static plait_tensor shifted(plait_tensor a, int64_t down, int64_t right) {
    const plait_range ranges[] = {{1 + down, down == 1 ? PLAIT_OPEN : down - 1, 1},
                                  {1 + right, right == 1 ? PLAIT_OPEN : right - 1, 1}};
    return plait_slice(a, ranges, 2);
}

static plait_tensor stencil(plait_tensor a, plait_tensor b) {
    (void)b;
    plait_tensor total = plait_add(shifted(a, -1, 0), shifted(a, 1, 0));
    total = plait_add(plait_add(total, shifted(a, 0, -1)), shifted(a, 0, 1));
    return plait_mul(total, plait_float(0.25));
}

static double stencil_at(const Inputs *in, int64_t i) {
    int64_t width = in->columns;
    const float *centre = in->a + (i / (width - 2) + 1) * width + i % (width - 2) + 1;
    return ((double)centre[-width] + centre[width] + centre[-1] + centre[1]) / 4;
}

static plait_tensor cumsum(plait_tensor a, plait_tensor b) {
    (void)b;
    return plait_cumulative_sum(a, 1, false);
}

static bool is_cumsum(const Job *job, const Inputs *in, const float *result) {
    double total = 0;
    for (int64_t i = 0; i < in->rows * in->columns; i++) {
        total = (i % in->columns ? total : 0) + in->a[i];
        if (!bench_expect(job, i, result[i], total)) return false;
    }
    return true;
}

static plait_tensor sort(plait_tensor a, plait_tensor b) {
    (void)b;
    return plait_sort(a, 1, false);
}

static uint64_t scrambled(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    uint64_t mixed = bits * UINT64_C(0x9E3779B97F4A7C15);
    return (mixed ^ (mixed >> 32)) * mixed;
}

/* Each row rises, and a sum of hashes shows that it has the input's elements. */
static bool is_sort(const Job *job, const Inputs *in, const float *result) {
    for (int64_t start = 0; start < in->rows * in->columns; start += in->columns) {
        uint64_t difference = 0;
        bool rises = true;
        for (int64_t i = start; i < start + in->columns; i++) {
            difference += scrambled(result[i]) - scrambled(in->a[i]);
            rises &= i == start || result[i - 1] <= result[i];
        }
        if (rises && difference == 0) continue;
        bench_fail(job, rises ? "the result has other elements" : "the result is out of order");
        return false;
    }
    return true;
}

static double matmul_at(const Inputs *in, int64_t i) {
    int64_t n = in->columns;
    double total = 0;
    for (int64_t k = 0; k < n; k++) total += (double)in->a[i / n * n + k] * in->b[k * n + i % n];
    return total;
}

static void round_to_f16(plait_tensor *a, plait_tensor *b) {
    *a = plait_astype(*a, PLAIT_F16);
    *b = plait_astype(*b, PLAIT_F16);
}

static void join_parts(plait_tensor *a, plait_tensor *b) {
    *a = plait_add(*a, plait_mul(*b, plait_complex(0, 1)));
}

static plait_tensor fft(plait_tensor a, plait_tensor b) {
    (void)b;
    return plait_fft(a, PLAIT_AXES(1), NULL);
}

/* By Horner's rule. `imaginary` may be NULL. */
static double complex frequency(const float *real, const float *imaginary, int64_t n, int64_t k) {
    const double complex root = cexp(-2 * M_PI * I * (double)k / (double)n);
    double complex total = 0;
    for (int64_t j = n; j-- > 0;)
        total = total * root + (real[j] + (imaginary ? imaginary[j] * I : 0));
    return total;
}

static double fft_at(const Inputs *in, int64_t i) {
    const int64_t k = i / 2 % in->columns;
    double complex value = frequency(in->a + (i / 2 - k), in->b + (i / 2 - k), in->columns, k);
    return i % 2 ? cimag(value) : creal(value);
}

static void take_gains(plait_tensor *a, plait_tensor *b) {
    const plait_range first_row[] = {{0, 1, 1}, {0, plait_shape_of(*a).dims[1] / 2 + 1, 1}};
    *b = plait_copy(plait_slice(*b, first_row, 2));
}

static plait_tensor filter(plait_tensor a, plait_tensor gains) {
    return plait_irfft(plait_mul(plait_rfft(a, PLAIT_AXES(1), NULL), gains), PLAIT_AXES(1), NULL);
}

static double filter_at(const Inputs *in, int64_t i) {
    const int64_t n = in->columns;
    double total = 0;
    for (int64_t k = 0; k <= n / 2; k++) {
        double complex wave = cexp(2 * M_PI * I * (double)(i % n * k % n) / (double)n);
        double share = creal(frequency(in->a + (i - i % n), NULL, n, k) * wave) * in->b[k];
        total += k == 0 || 2 * k == n ? share : 2 * share;
    }
    return total / (double)n;
}

/* How many reals of a larger result are checked, by what one costs. */
enum { MANY_SAMPLES = 1 << 18, FEW_SAMPLES = 1 << 10, FEWEST_SAMPLES = 24 };

typedef struct {
    const char *name;
    plait_tensor (*expression)(plait_tensor a, plait_tensor b);
    double (*reference)(const Inputs *in, int64_t position);
    int64_t samples;
    bool reads_result; /* The time includes bringing the result to the host. */
    /* Checks the whole result, where one element's reference would cost as much. May be NULL. */
    bool (*verify)(const Job *job, const Inputs *in, const float *result);
    /* Makes the operands from the random matrices, outside the time. May be NULL. */
    void (*prepare)(plait_tensor *a, plait_tensor *b);
} Workload;

static const Workload WORKLOADS[] = {
    {"add", add, add_at, MANY_SAMPLES, .reads_result = false},
    {"chain", chain, chain_at, MANY_SAMPLES, .reads_result = false},
    {"sum", sum, sum_at, FEW_SAMPLES, .reads_result = false},
    {"distance", distance, distance_at, FEW_SAMPLES, .reads_result = false},
    {"column-sum", column_sum, column_sum_at, FEW_SAMPLES, .reads_result = false},
    {"softmax", softmax, softmax_at, FEW_SAMPLES, .reads_result = false},
    {"transpose", transpose, transpose_at, MANY_SAMPLES, .reads_result = false},
    {"stencil", stencil, stencil_at, MANY_SAMPLES, .reads_result = false},
    {"cumsum", cumsum, .verify = is_cumsum},
    {"sort", sort, .verify = is_sort},
    {"matmul-f32", plait_matmul, matmul_at, FEW_SAMPLES, .reads_result = false},
    {"matmul-f16", plait_matmul, matmul_at, FEW_SAMPLES, .prepare = round_to_f16},
    {"fft-batch", fft, fft_at, FEW_SAMPLES, .prepare = join_parts},
    {"fft-long", fft, fft_at, FEWEST_SAMPLES, .prepare = join_parts},
    {"fft-prime", fft, fft_at, FEW_SAMPLES, .prepare = join_parts},
    {"fft-filter", filter, filter_at, FEWEST_SAMPLES, .prepare = take_gains},
    {"round-trip", add, add_at, MANY_SAMPLES, .reads_result = true},
    {"add-16", add, add_at, MANY_SAMPLES, .reads_result = false},
};

/* Jobs with equally many elements share their inputs, since fetching a gigabyte takes a while. */
static struct {
    int64_t count;
    plait_tensor tensors[2];
    float *host; /* Both inputs, then room for a complex result. */
} shared;

void arrays_release(void) {
    plait_release(shared.tensors[0]);
    plait_release(shared.tensors[1]);
    free(shared.host);
    memset(&shared, 0, sizeof shared);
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
static const char *make_inputs(plait_device device, int64_t count) {
    if (shared.count == count) return NULL;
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
    shared.count = count;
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
    float *result;
    size_t result_bytes;
} Evaluation;

static bool check(const Job *job, Evaluation *evaluation) {
    const Workload *workload = evaluation->workload;
    plait_scope scope = plait_scope_begin();
    plait_tensor result = workload->expression(evaluation->a, evaluation->b);
    if (plait_dtype_of(result) == PLAIT_F16 && plait_eval(result) == PLAIT_OK) {
        result = plait_astype(result, PLAIT_F32);
    }
    int64_t size = plait_size_of(result);
    bool fits = size != 0 && size <= shared.count;
    if (plait_dtype_of(result) == PLAIT_COMPLEX64) size *= 2;
    evaluation->result_bytes = (size_t)size * sizeof(float);
    bool is_right =
        fits && plait_read(result, evaluation->result, evaluation->result_bytes) == PLAIT_OK;
    if (!is_right) bench_fail(job, fits ? plait_last_error() : "the result has the wrong size");
    plait_scope_end(scope);

    const Inputs inputs = {shared.host, shared.host + shared.count, job->rows, job->columns};
    if (is_right && workload->verify) return workload->verify(job, &inputs, evaluation->result);
    for (int64_t i = 0; is_right && i < size && i < workload->samples; i++) {
        int64_t position = sample_position(i, workload->samples, size);
        is_right = bench_expect(job, position, evaluation->result[position],
                                workload->reference(&inputs, position));
    }
    return is_right;
}

static plait_status evaluate(void *context) {
    const Evaluation *evaluation = context;
    plait_tensor result = evaluation->workload->expression(evaluation->a, evaluation->b);
    if (!evaluation->workload->reads_result) return plait_eval(result);
    return plait_read(result, evaluation->result, evaluation->result_bytes);
}

static void run(const Job *job, plait_device device, const Workload *workload) {
    const char *problem = make_inputs(device, job->rows * job->columns);
    if (problem) {
        bench_fail(job, problem);
        return;
    }
    bench_count_memory_from_now(device);
    plait_shape shape = PLAIT_SHAPE(job->rows, job->columns);
    Evaluation evaluation = {
        .workload = workload,
        .a = plait_reshape(shared.tensors[0], shape),
        .b = plait_reshape(shared.tensors[1], shape),
        .result = shared.host + 2 * shared.count,
    };
    if (workload->prepare) workload->prepare(&evaluation.a, &evaluation.b);
    if (plait_eval(evaluation.a) != PLAIT_OK || plait_eval(evaluation.b) != PLAIT_OK) {
        bench_fail(job, plait_last_error());
    } else if (check(job, &evaluation)) {
        bench_time(job, device, evaluate, &evaluation);
    }
}

bool arrays_run(const Job *job, plait_device device) {
    for (size_t i = 0; i < sizeof WORKLOADS / sizeof WORKLOADS[0]; i++) {
        if (strcmp(job->name, WORKLOADS[i].name) != 0) continue;
        run(job, device, &WORKLOADS[i]);
        return true;
    }
    return false;
}
