/* What is built on Fourier transforms: cosine transforms, convolutions, gradients and programs. */
#include "support/signals.h"

#define LAST PLAIT_AXES(-1)

static double cosine_weight(int type, int64_t n, int64_t k, int64_t j, bool is_ortho) {
    const int64_t sample = type % 2 ? 2 * j : 2 * j + 1;
    const int64_t frequency = type <= 2 ? 2 * k : 2 * k + 1;
    const int64_t half_turn = 4 * (type == 1 ? n - 1 : n);
    double weight =
        2 * (double)cosl(acosl(-1) * (sample * frequency % (2 * half_turn)) / half_turn);
    if (type % 2 && (j == 0 || (type == 1 && j == n - 1))) weight *= is_ortho ? M_SQRT1_2 : 0.5;
    if (is_ortho && type <= 2 && (k == 0 || (type == 1 && k == n - 1))) weight *= M_SQRT1_2;
    return weight;
}

static Signal cosine_matrix(int type, int64_t n, plait_fft_norm norm) {
    const double points = 2 * (double)(type == 1 ? n - 1 : n);
    const double scales[] = {1, 1 / sqrt(points), 1 / points};
    Signal matrix = signal_zeros(PLAIT_SHAPE(n, n));
    for (int64_t i = 0; i < matrix.size; i++)
        matrix.at[i] = scales[norm] * cosine_weight(type, n, i / n, i % n, norm == PLAIT_FFT_ORTHO);
    return matrix;
}

static void cosine_transforms(void) {
    static const int lengths[] = {1, 2, 3, 4, 5, 18, 107};
    static const plait_dtype dtypes[] = {PLAIT_F32, PLAIT_F64, PLAIT_COMPLEX64};
    cases_thin(4);
    for (size_t i = 0; i < COUNT_OF(lengths) * 36; i++) {
        const int type = 1 + (int)(i % 4);
        const plait_fft_options options = {sizeof options, NULL, (plait_fft_norm)(i / 4 % 3)};
        const plait_dtype dtype = dtypes[i / 12 % 3];
        const int n = lengths[i / 36];
        if ((type == 1 && n == 1) || !target_has(dtype) ||
            !case_sample(transform_odds(30), "type %d, norm %d, %s %d", type, (int)options.norm,
                         plait_dtype_name(dtype), n))
            continue;
        Signal x = signal_random(dtype, PLAIT_SHAPE(2, n, 5));
        Signal y = signal_map(x, 1, cosine_matrix(type, n, options.norm));
        check_signal("dct", plait_dct(signal_upload(x, dtype), type, PLAIT_AXES(1), &options),
                     dtype, y);
        check_signal("idct", plait_idct(signal_upload(y, dtype), type, PLAIT_AXES(1), &options),
                     dtype, x);
    }
}

static void cosine_requests(void) {
    const plait_fft_options options = {sizeof options, (int64_t[]){3, 8}, PLAIT_FFT_ORTHO};
    Signal x = signal_random(PLAIT_F16, PLAIT_SHAPE(4, 6));
    plait_tensor tensor = signal_upload(x, PLAIT_F16);
    x = signal_map(x, 0, cosine_matrix(2, 3, PLAIT_FFT_ORTHO));
    x = signal_map(x, 1, cosine_matrix(2, 8, PLAIT_FFT_ORTHO));
    check_signal("cut and padded", plait_dct(tensor, 2, PLAIT_ALL_AXES, &options), PLAIT_F32, x);
    check_signal("empty", plait_dct(ONES(PLAIT_F32, 0, 4), 3, LAST, NULL), PLAIT_F32,
                 signal_zeros(PLAIT_SHAPE(0, 4)));
    CHECK_ERROR(plait_dct(tensor, 5, LAST, NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_dct(tensor, 2, PLAIT_AXES(1, -1), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_idct(ONES(PLAIT_F32, 1), 1, LAST, NULL), PLAIT_ERROR_SHAPE);
}

/* Of two matrices, along both axes. */
static Signal convolution_of(Signal a, Signal b, plait_convolve_mode mode) {
    plait_shape shape = {.rank = 2};
    int64_t starts[2];
    for (int axis = 0; axis < 2; axis++) {
        const int64_t m = a.shape.dims[axis];
        const int64_t n = b.shape.dims[axis];
        const int64_t sizes[] = {m + n - 1, m, llabs(m - n) + 1};
        shape.dims[axis] = sizes[mode];
        starts[axis] = (sizes[PLAIT_CONVOLVE_FULL] - sizes[mode]) / 2;
    }
    Signal result = signal_zeros(shape);
    for (int64_t i = 0; i < a.size; i++) {
        for (int64_t j = 0; j < b.size; j++) {
            int64_t row = i / a.shape.dims[1] + j / b.shape.dims[1] - starts[0];
            int64_t column = i % a.shape.dims[1] + j % b.shape.dims[1] - starts[1];
            if (row >= 0 && row < shape.dims[0] && column >= 0 && column < shape.dims[1])
                result.at[row * shape.dims[1] + column] += a.at[i] * b.at[j];
        }
    }
    return result;
}

static void convolutions(void) {
    static const plait_shape pairs[][2] = {{DIMS(1, 100), DIMS(1, 13)},
                                           {DIMS(9, 12), DIMS(4, 5)},
                                           {DIMS(2, 3), DIMS(7, 16)},
                                           {DIMS(5, 1), DIMS(1, 6)},
                                           {DIMS(4, 32), DIMS(1, 2)}};
    for (size_t i = 0; i < COUNT_OF(pairs) * 6; i++) {
        const plait_convolve_mode mode = (plait_convolve_mode)(i % 3);
        const plait_dtype dtype = i / 3 % 2 ? PLAIT_COMPLEX64 : PLAIT_F32;
        if (!case_sample(transform_odds(10), "pair %d, mode %d, %s", (int)(i / 6), (int)mode,
                         plait_dtype_name(dtype)))
            continue;
        Signal a = signal_random(PLAIT_F32, pairs[i / 6][0]);
        Signal b = signal_random(dtype, pairs[i / 6][1]);
        plait_tensor got = plait_fft_convolve(signal_upload(a, PLAIT_F32), signal_upload(b, dtype),
                                              PLAIT_ALL_AXES, mode);
        check_signal("convolution", got, dtype, convolution_of(a, b, mode));
    }
}

static void convolution_requests(void) {
    const plait_convolve_mode full = PLAIT_CONVOLVE_FULL;
    plait_tensor rows = TENSOR(PLAIT_I32, PLAIT_SHAPE(2, 2), 1, 2, 3, 4);
    CHECK_NEAR(plait_fft_convolve(rows, rows, LAST, full), 1e-5, 1, 4, 4, 9, 24, 16);
    CHECK_VALUES(plait_fft_convolve(sum_of(rows), sum_of(rows), PLAIT_ALL_AXES, full), 100);
    check_signal("empty",
                 plait_fft_convolve(ONES(PLAIT_F32, 0, 4), part_of(rows, 0, 1), LAST, full),
                 PLAIT_F32, signal_zeros(PLAIT_SHAPE(0, 5)));
    CHECK_ERROR(plait_fft_convolve(rows, ONES(PLAIT_F32, 2), LAST, full), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_fft_convolve(rows, ONES(PLAIT_F32, 3, 2), LAST, full), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_fft_convolve(rows, rows, (plait_axes){0}, full), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_fft_convolve(rows, rows, LAST, (plait_convolve_mode)3), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_fft_convolve(ONES(PLAIT_F32, 2, 3), ONES(PLAIT_F32, 3, 2), PLAIT_ALL_AXES,
                                   PLAIT_CONVOLVE_VALID),
                PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("neither covers");
}

enum { USE_COUNT = 11 };

/* Of real `x`, and of a complex tensor that is made from it. */
static plait_tensor use(int which, plait_tensor x) {
    plait_fft_options odd = {sizeof odd, (int64_t[]){7, 5}, PLAIT_FFT_ORTHO};
    plait_fft_options even = {sizeof even, (int64_t[]){8, 2}, PLAIT_FFT_BACKWARD};
    plait_tensor z = plait_add(x, plait_mul(plait_flip(x, PLAIT_ALL_AXES), plait_complex(0, 0.5)));
    switch (which) {
    case 0: return plait_fft(z, LAST, &odd);
    case 1: return plait_ifft(z, PLAIT_ALL_AXES, &even);
    case 2: return plait_rfft(x, LAST, &odd);
    case 3: return plait_ihfft(x, LAST, &even);
    case 4: return plait_hfft(z, LAST, &odd);
    case 5: return plait_irfft(z, PLAIT_AXES(0), &even);
    case 6: return plait_irfft(plait_mul(plait_rfft(x, LAST, &even), z), LAST, &even);
    case 7: return plait_dct(plait_dct(x, 1, LAST, &odd), 2, LAST, &odd);
    case 8: return plait_idct(plait_idct(x, 4, LAST, &odd), 2, LAST, &even);
    case 9: return plait_fft_convolve(x, z, LAST, PLAIT_CONVOLVE_SAME);
    default: return plait_irfft(z, LAST, &even);
    }
}

static plait_tensor waves_like(plait_tensor x, double phase) {
    plait_shape shape = plait_shape_of(x);
    plait_tensor steps = plait_reshape(counting(PLAIT_F32, shape_size(shape)), shape);
    return plait_sin(plait_add(plait_mul(steps, steps), plait_float(phase)));
}

/* Not linear, so that it has second derivatives. */
static plait_tensor score(plait_tensor y) {
    plait_tensor mixed = plait_add(plait_mul(plait_real(y), waves_like(y, 1)),
                                   plait_mul(plait_imag(y), waves_like(y, 2)));
    return sum_of(plait_sin(mixed));
}

FUNCTION(used, use(*(const int *)context, x[0]))
FUNCTION(loss, score(use(*(const int *)context, x[0])))
FUNCTION(slope, sum_of(plait_mul(gradient_of(loss, context, x[0]), waves_like(x[0], 3))))

static void check_slope(plait_function function, int which, plait_tensor x, double step) {
    plait_tensor direction = plait_astype(waves_like(x, 4), plait_dtype_of(x));
    double values[2];
    for (int side = 0; side < 2; side++) {
        plait_tensor moved = plait_add(x, plait_mul(direction, plait_float(side ? step : -step)));
        plait_tensor value;
        function(&which, &moved, &value);
        values[side] = number_of(value);
    }
    const double expected = (values[1] - values[0]) / (2 * step);
    const double slack = 2 * step * (1 + fabs(expected));
    CHECK_RANGE(number_of(sum_of(plait_mul(gradient_of(function, &which, x), direction))),
                expected - slack, expected + slack);
}

static void gradients_of_two_orders(void) {
    const plait_dtype dtype = target_has(PLAIT_F64) ? PLAIT_F64 : PLAIT_F32;
    for (int i = 0; i < 2 * USE_COUNT; i++) {
        if (!case_sample(transform_odds(11), "use %d, order %d", i / 2, 1 + i % 2)) continue;
        plait_tensor x = signal_upload(signal_random(dtype, PLAIT_SHAPE(3, 5)), dtype);
        check_slope(i % 2 ? slope : loss, i / 2, x, dtype == PLAIT_F64 ? 1e-6 : 3e-3);
    }
}

static void programs_run_again(void) {
    for (int which = 0; which < USE_COUNT; which++) {
        if (!case_sample(which == 6 ? 1 : transform_odds(10), "use %d", which)) continue;
        plait_program program = plait_compile(used, &which, 1, 0, 1);
        for (int run = 0; run < 3; run++) {
            plait_tensor x = signal_upload(signal_random(PLAIT_F32, PLAIT_SHAPE(3, 5)), PLAIT_F32);
            plait_tensor eager = use(which, x);
            check_signal("output", run_on(program, x), plait_dtype_of(eager),
                         signal_download(eager));
        }
        plait_program_release(program);
    }
}

FUNCTION(there_and_back, plait_irfft(plait_rfft(x[0], LAST, NULL), LAST, NULL))

/* Long enough for a vendor's library, whose work must be recorded with the rest. */
static void long_transforms_in_a_program(void) {
    if (target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU && !target.full) skip();
    plait_program program = plait_compile(there_and_back, NULL, 1, 0, 1);
    /* On CUDA, the shorter rows go to cuFFT. */
    for (int run = 0; run < 6; run++) {
        Signal x = signal_random(PLAIT_F32, PLAIT_SHAPE(2, run < 3 ? 100000 : 40000));
        check_signal("output", run_on(program, signal_upload(x, PLAIT_F32)), PLAIT_F32, x);
    }
    plait_program_release(program);
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(cosine_transforms),           TEST(cosine_requests),         TEST(convolutions),
        TEST(convolution_requests),        TEST(gradients_of_two_orders), TEST(programs_run_again),
        TEST(long_transforms_in_a_program)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
