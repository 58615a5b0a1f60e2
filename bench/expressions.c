#include "expressions.h"

#include <complex.h>
#include <math.h>
#include <string.h>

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

static double product_at(const float *a, const float *b, int64_t depth, int64_t width, int64_t i) {
    double total = 0;
    for (int64_t k = 0; k < depth; k++)
        total += (double)a[i / width * depth + k] * b[k * width + i % width];
    return total;
}

static double matmul_at(const Inputs *in, int64_t i) {
    return product_at(in->a, in->b, in->columns, in->columns, i);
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

/* The same as in expressions.py. */
enum { LAYERS = 64, SKINNY = 16, SQUARE = 64 };

static plait_tensor add_unaligned(plait_tensor a, plait_tensor b) {
    const plait_range later[] = {{0, PLAIT_OPEN, 1}, {1, PLAIT_OPEN, 1}};
    const plait_range earlier[] = {{0, PLAIT_OPEN, 1}, {0, -1, 1}};
    return plait_add(plait_slice(a, later, 2), plait_slice(b, earlier, 2));
}

static double add_unaligned_at(const Inputs *in, int64_t i) {
    const int64_t place = i + i / (in->columns - 1);
    return (double)in->a[place + 1] + in->b[place];
}

static void take_row(plait_tensor *a, plait_tensor *b) {
    *b = first_elements(*b, PLAIT_SHAPE(1, plait_shape_of(*a).dims[1]));
}

static double add_row_at(const Inputs *in, int64_t i) {
    return (double)in->a[i] + in->b[i % in->columns];
}

static void take_column(plait_tensor *a, plait_tensor *b) {
    *b = first_elements(*b, PLAIT_SHAPE(plait_shape_of(*a).dims[0], 1));
}

static double add_column_at(const Inputs *in, int64_t i) {
    return (double)in->a[i] + in->b[i / in->columns];
}

static void take_layer(plait_tensor *a, plait_tensor *b) {
    const plait_shape shape = plait_shape_of(*a);
    *a = plait_reshape(*a, PLAIT_SHAPE(shape.dims[0], LAYERS, -1));
    *b = first_elements(*b, PLAIT_SHAPE(shape.dims[0], 1, shape.dims[1] / LAYERS));
}

static double add_layer_at(const Inputs *in, int64_t i) {
    const int64_t width = in->columns / LAYERS;
    return (double)in->a[i] + in->b[i / in->columns * width + i % width];
}

static plait_tensor row_sum(plait_tensor a, plait_tensor b) {
    (void)b;
    return plait_sum(a, PLAIT_AXES(1));
}

static double row_sum_at(const Inputs *in, int64_t i) {
    return strided_sum(in->a + i * in->columns, in->columns, 1);
}

static double middle_sum_at(const Inputs *in, int64_t i) {
    const int64_t width = in->columns / LAYERS;
    return strided_sum(in->a + i / width * in->columns + i % width, LAYERS, width);
}

static void take_vector(plait_tensor *a, plait_tensor *b) {
    *b = first_elements(*b, PLAIT_SHAPE(plait_shape_of(*a).dims[1]));
}

static double vector_product_at(const Inputs *in, int64_t i) {
    return product_at(in->a, in->b, in->columns, 1, i);
}

static void take_skinny(plait_tensor *a, plait_tensor *b) {
    *b = first_elements(*b, PLAIT_SHAPE(plait_shape_of(*a).dims[1], SKINNY));
}

static double skinny_product_at(const Inputs *in, int64_t i) {
    return product_at(in->a, in->b, in->columns, SKINNY, i);
}

static void take_squares(plait_tensor *a, plait_tensor *b) {
    *a = plait_reshape(*a, PLAIT_SHAPE(-1, SQUARE, SQUARE));
    *b = plait_reshape(*b, PLAIT_SHAPE(-1, SQUARE, SQUARE));
}

static double batched_product_at(const Inputs *in, int64_t i) {
    return product_at(in->a, in->b + (i - i % ((int64_t)SQUARE * SQUARE)), SQUARE, SQUARE, i);
}

/* How many reals of a larger result are checked, by what one costs. */
enum { MANY_SAMPLES = 1 << 18, FEW_SAMPLES = 1 << 10, FEWEST_SAMPLES = 24 };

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
    {"matmul-f16", plait_matmul, matmul_at, FEW_SAMPLES, .reads_result = false},
    {"fft-batch", fft, fft_at, FEW_SAMPLES, .prepare = join_parts},
    {"fft-long", fft, fft_at, FEWEST_SAMPLES, .prepare = join_parts},
    {"fft-prime", fft, fft_at, FEW_SAMPLES, .prepare = join_parts},
    {"fft-filter", filter, filter_at, FEWEST_SAMPLES, .prepare = take_gains},
    {"round-trip", add, add_at, MANY_SAMPLES, .reads_result = true},
    {"add-16", add, add_at, MANY_SAMPLES, .reads_result = false},
    {"add:unaligned", add_unaligned, add_unaligned_at, MANY_SAMPLES, .reads_result = false},
    {"broadcast:first", add, add_row_at, MANY_SAMPLES, .prepare = take_row},
    {"broadcast:middle", add, add_layer_at, MANY_SAMPLES, .prepare = take_layer},
    {"broadcast:last", add, add_column_at, MANY_SAMPLES, .prepare = take_column},
    {"row-sum", row_sum, row_sum_at, FEW_SAMPLES, .reads_result = false},
    {"sum:middle", row_sum, middle_sum_at, FEW_SAMPLES, .prepare = take_layer},
    {"matmul", plait_matmul, matmul_at, FEW_SAMPLES, .reads_result = false},
    {"matmul:vector", plait_matmul, vector_product_at, FEW_SAMPLES, .prepare = take_vector},
    {"matmul:skinny", plait_matmul, skinny_product_at, FEW_SAMPLES, .prepare = take_skinny},
    {"matmul:batched", plait_matmul, batched_product_at, FEW_SAMPLES, .prepare = take_squares},
};

static const Workload *find(const char *name, size_t length) {
    for (size_t i = 0; i < sizeof WORKLOADS / sizeof WORKLOADS[0]; i++) {
        if (strlen(WORKLOADS[i].name) == length && strncmp(name, WORKLOADS[i].name, length) == 0)
            return &WORKLOADS[i];
    }
    return NULL;
}

const Workload *workload_named(const char *name) {
    const Workload *own = find(name, strlen(name));
    return own ? own : find(name, strcspn(name, ":"));
}

plait_tensor first_elements(plait_tensor x, plait_shape shape) {
    plait_range range = {0, 1, 1};
    for (int i = 0; i < shape.rank; i++) range.stop *= shape.dims[i];
    if (range.stop == plait_size_of(x)) return plait_reshape(x, shape);
    return plait_copy(
        plait_reshape(plait_slice(plait_reshape(x, PLAIT_SHAPE(-1)), &range, 1), shape));
}
