/* Each build of the FFT's loops, on both kinds of plan, and the cache of plans. */
#include "support.h"

#include "backend/cpu/fft/fft.h"
#include "backend/cpu/fft/plan.h"

#include <complex.h>
#include <math.h>
#include <omp.h>

static double complex element(Span span, const Fft *fft, bool is_real, int64_t index) {
    if (is_real) return span_get(span, fft->dtype, index);
    return span_get(span, fft->dtype, 2 * index) + I * span_get(span, fft->dtype, 2 * index + 1);
}

static double complex expected_at(const Fft *fft, Span input, int64_t index) {
    const int64_t n = fft->length;
    const int64_t inputs = dft_input_length(fft->kind, n);
    const int64_t outputs = dft_output_length(fft->kind, n);
    const int64_t k = index / fft->inner % outputs;
    const int64_t first = index / fft->inner / outputs * inputs * fft->inner + index % fft->inner;
    const double step = (kind_is_inverse(fft->kind) ? 2 : -2) * M_PI / (double)n;
    double complex total = 0;
    for (int64_t j = 0; j < inputs; j++) {
        double weight = fft->kind == FFT_TO_REAL && j > 0 && 2 * j < n ? 2 : 1;
        total += element(input, fft, fft->kind == FFT_FROM_REAL, first + j * fft->inner) * weight *
                 cexp(I * step * (double)(j * k % n));
    }
    return fft->scale * (fft->kind == FFT_TO_REAL ? creal(total) : total);
}

static void check_transform(Cpu *cpu, Fft fft) {
    enum { SAMPLES = 12 };
    if (!cpu_fft_takes(cpu, &fft)) return;
    const bool gives_real = fft.kind == FFT_TO_REAL;
    const int64_t reals = fft.outer * dft_input_length(fft.kind, fft.length) * fft.inner *
                          (fft.kind == FFT_FROM_REAL ? 1 : 2);
    const int64_t results = fft.outer * dft_output_length(fft.kind, fft.length) * fft.inner;
    Span input = span_new(reals, fft.dtype);
    Span output = span_new(gives_real ? results : 2 * results, fft.dtype);
    for (int64_t i = 0; i < reals; i++) span_set(input, fft.dtype, i, (double)random_below(9) - 4);
    assert_int_equal(cpu_fft_run(cpu, &fft, span_data(input), span_data(output)), PLAIT_OK);
    const double slack = (fft.dtype == PLAIT_F32 ? 3e-6 : 2e-14) * sqrt((double)fft.length);
    for (int i = 0; i < SAMPLES; i++) {
        int64_t index = i == 0 ? 0 : i == 1 ? results - 1 : random_below(results);
        double error =
            cabs(element(output, &fft, gives_real, index) - expected_at(&fft, input, index));
        if (!(error <= slack)) {
            fail_msg("kind %d of (%d, %d, %d) is off by %g at %d", (int)fft.kind, (int)fft.outer,
                     (int)fft.length, (int)fft.inner, error, (int)index);
        }
    }
    span_free(input);
    span_free(output);
}

static void check_every_kind_and_layout(Cpu *cpu) {
    static const int lengths[] = {2, 3, 4, 8, 15, 16, 42, 121, 206, 256, 515, 1024, 2310, 4106};
    static const int batches[][2] = {{1, 1}, {17, 1}, {2, 19}};
    for (size_t i = 0; i < COUNT_OF(lengths) * COUNT_OF(batches) * 8; i++) {
        const int *batch = batches[i / 8 % COUNT_OF(batches)];
        check_transform(cpu, (Fft){(FftKind)(i % 4), i & 4 ? PLAIT_F64 : PLAIT_F32, batch[0],
                                   lengths[i / 8 / COUNT_OF(batches)], batch[1], .scale = 0.5});
    }
}

static Span transform_by(Cpu *cpu, int threads, const Fft *fft, Span input) {
    Span output = span_new(2 * fft->outer * fft->length, fft->dtype);
    omp_set_num_threads(threads);
    cpu->alone_until = 0; /* However busy the machine. */
    assert_int_equal(cpu_fft_run(cpu, fft, span_data(input), span_data(output)), PLAIT_OK);
    return output;
}

/* Three rows are dealt whole to one or three threads, and two threads share each pass over them. */
static void check_results_ignore_threads(Cpu *cpu) {
    static const int shapes[][2] = {{3, 16384}, {3, 16875}, {3, 2 * 8209}, {100, 256}};
    for (size_t i = 0; i < COUNT_OF(shapes) * 4; i++) {
        const int *shape = shapes[i / 4];
        const Fft fft = {(FftKind)(i % 4), PLAIT_F32, shape[0], shape[1], 1, .scale = 1};
        const int64_t reals = 2 * fft.outer * fft.length;
        Span input = span_new(reals, fft.dtype);
        for (int64_t j = 0; j < reals; j++) span_set(input, fft.dtype, j, sin((double)j));
        Span alone = transform_by(cpu, 1, &fft, input);
        for (int threads = 2; threads <= 3; threads++) {
            Span shared = transform_by(cpu, threads, &fft, input);
            assert_memory_equal(alone.memory, shared.memory, alone.size);
            span_free(shared);
        }
        span_free(input);
        span_free(alone);
    }
}

static void check_plans_are_reused_and_bounded(Cpu *cpu) {
    const Fft favourite = {FFT_FORWARD, PLAIT_F32, 1, 2, 1, .scale = 1};
    check_transform(cpu, favourite);
    const FftPlan *first = cpu->fft_plans;
    for (int length = 3; length < 100; length++) {
        check_transform(cpu, (Fft){FFT_FORWARD, PLAIT_F32, 1, length, 1, .scale = 1});
        check_transform(cpu, favourite);
        assert_ptr_equal(cpu->fft_plans, first);
    }
    int count = 0;
    for (const FftPlan *plan = cpu->fft_plans; plan; plan = plan->older) count++;
    assert_in_range(count, 2, 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {BUILD_TEST(check_every_kind_and_layout),
                                       BUILD_TEST(check_results_ignore_threads),
                                       BUILD_TEST(check_plans_are_reused_and_bounded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
