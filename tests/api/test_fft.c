/* Fourier transforms against their definitions: lengths, layouts, options and errors. */
#include "support/signals.h"

#define OPTIONS(...) (&(plait_fft_options){sizeof(plait_fft_options), __VA_ARGS__})
#define LENGTHS(...) OPTIONS(.lengths = (const int64_t[]){__VA_ARGS__})
#define LAST PLAIT_AXES(-1)

typedef struct Kind {
    const char *name;
    plait_tensor (*run)(plait_tensor x, plait_axes axes, const plait_fft_options *options);
    int sign; /* Of the exponent. */
    bool takes_real, gives_real;
} Kind;

static const Kind KINDS[] = {
    {"fft", plait_fft, -1, false, false},  {"ifft", plait_ifft, 1, false, false},
    {"rfft", plait_rfft, -1, true, false}, {"irfft", plait_irfft, 1, false, true},
    {"hfft", plait_hfft, -1, false, true}, {"ihfft", plait_ihfft, 1, true, false}};

static plait_dtype dtype_of_side(plait_dtype part, bool is_real) {
    if (is_real) return part;
    return part == PLAIT_F64 ? PLAIT_COMPLEX128 : PLAIT_COMPLEX64;
}

static double complex turn(int64_t numerator, int64_t denominator) {
    return (double complex)cexpl(2 * acosl(-1) * I * (numerator % denominator) / denominator);
}

/* The real part of its product is the result of a kind that gives reals. */
static Signal matrix_of(const Kind *kind, bool is_last, int64_t n, plait_fft_norm norm) {
    const int64_t height = is_last && kind->takes_real ? n / 2 + 1 : n;
    const int64_t width = is_last && kind->gives_real ? n / 2 + 1 : n;
    double scale = (kind->sign > 0) == (norm == PLAIT_FFT_BACKWARD) ? 1 / (double)n : 1;
    if (norm == PLAIT_FFT_ORTHO) scale = 1 / sqrt((double)n);
    Signal turns = signal_zeros(PLAIT_SHAPE(n));
    for (int64_t i = 0; i < n; i++) turns.at[i] = scale * turn(kind->sign * i, n);
    Signal matrix = signal_zeros(PLAIT_SHAPE(height, width));
    for (int64_t k = 0; k < height; k++) {
        for (int64_t j = 0; j < width; j++) {
            bool is_paired = is_last && kind->gives_real && j > 0 && 2 * j < n;
            matrix.at[k * width + j] = turns.at[j * k % n] * (is_paired ? 2 : 1);
        }
    }
    return matrix;
}

static void check_kind(const Kind *kind, plait_dtype part, plait_shape shape, plait_axes axes,
                       const plait_fft_options *options) {
    const plait_dtype dtype = dtype_of_side(part, kind->takes_real);
    Signal expected = signal_random(dtype, shape);
    plait_tensor got = kind->run(signal_upload(expected, dtype), axes, options);
    for (int step = 0; step < axes.count; step++) {
        const int i = kind->gives_real ? step : axes.count - 1 - step;
        const int axis = (axes.axes[i] + shape.rank) % shape.rank;
        const bool is_last = i == axes.count - 1;
        int64_t n = is_last && kind->gives_real ? 2 * (shape.dims[axis] - 1) : shape.dims[axis];
        if (options->lengths && options->lengths[i] != -1) n = options->lengths[i];
        expected = signal_map(expected, axis, matrix_of(kind, is_last, n, options->norm));
    }
    check_signal(kind->name, got, dtype_of_side(dtype_working(part), kind->gives_real), expected);
}

/* `ratio` to each power below `count`, given its logarithm. */
static void fill_powers(double complex *powers, int64_t count, double complex logarithm) {
    const double complex ratio = cexp(logarithm);
    for (int64_t i = 0; i < count; i++)
        powers[i] = i % 64 == 0 ? cexp((double)i * logarithm) : powers[i - 1] * ratio;
}

/* An impulse at index 1, and a dense sequence whose transform has a closed form. */
static void check_length(int64_t n) {
    const double complex logarithm = -1 / (double)n + I * random_real(-3, 3);
    const double complex ratio = cexp(logarithm);
    const double complex top = 1 - cexp((double)n * logarithm);
    Signal x = signal_zeros(PLAIT_SHAPE(2, n));
    Signal roots = signal_zeros(PLAIT_SHAPE(n));
    Signal dense = signal_zeros(PLAIT_SHAPE(n));
    x.at[1 % n] = 1;
    fill_powers(x.at + n, n, logarithm);
    fill_powers(roots.at, n, -2 * M_PI * I / (double)n);
    for (int64_t k = 0; k < n; k++) {
        double complex bottom = 1 - ratio * roots.at[k];
        dense.at[k] = top * conj(bottom) / creal(bottom * conj(bottom));
    }
    plait_tensor y = evaluated(plait_fft(signal_upload(x, PLAIT_COMPLEX64), LAST, NULL));
    check_signal("impulse", plait_squeeze(part_of(y, 0, 1), PLAIT_AXES(0)), PLAIT_COMPLEX64, roots);
    check_signal("dense", plait_squeeze(part_of(y, 1, 2), PLAIT_AXES(0)), PLAIT_COMPLEX64, dense);
}

static void every_length(void) {
    if (target_is_cpu() && target.variant != VARIANT_PLAIN) return;
    cases_thin(50);
    for (int n = 1; n <= 5000; n++) {
        if (case_sample(transform_odds(20), "length %d", n)) check_length(n);
    }
}

static void long_lengths(void) {
    if (target_is_cpu() && target.variant != VARIANT_PLAIN) return;
    /* Primes, a square of one, and products of small and of middling primes. */
    static const int lengths[] = {4093, 10007, 16384, 65537, 10609, 100000, 101 * 97 * 8, 3 << 19};
    static const int longer[] = {1048583, 1 << 21, 1030 * 1031, 1594323};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        if (case_sample(transform_odds(4), "length %d", lengths[i])) check_length(lengths[i]);
    }
    for (size_t i = 0; i < COUNT_OF(longer) && target.full; i++) {
        if (case_begin("length %d", longer[i])) check_length(longer[i]);
    }
}

/* The real kinds agree with the complex one, undo each other, and leave their inputs alone. */
static void long_real_round_trips(void) {
    static const int lengths[] = {999, 4093, 8186, 10000, 32768, 65537, 50625, 131074};
    for (size_t i = 0; i < 2 * COUNT_OF(lengths); i++) {
        const int n = lengths[i / 2];
        const plait_dtype part = i % 2 ? PLAIT_F64 : PLAIT_F32;
        const plait_dtype pair = dtype_of_side(part, false);
        if (!target_has(part) ||
            !case_sample(transform_odds(8), "%s %d", plait_dtype_name(part), n))
            continue;
        Signal signal = signal_random(part, PLAIT_SHAPE(n));
        plait_tensor x = signal_upload(signal, part);
        plait_tensor spectrum = evaluated(plait_rfft(x, LAST, NULL));
        check_signal("round trip", plait_irfft(spectrum, LAST, LENGTHS(n)), part, signal);
        check_signal("spectrum", spectrum, pair,
                     signal_download(part_of(plait_fft(x, LAST, NULL), 0, n / 2 + 1)));
        check_signal("input", x, part, signal);
    }
}

/* Enough of them for a vendor's library, which leaves the scale and the real ends to others. */
static void large_batches(void) {
    static const plait_shape shapes[] = {DIMS(2000, 34, 1), DIMS(1, 34, 2000), DIMS(2, 34, 1000)};
    if (target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU && !target.full) skip();
    if (target_is_cpu() && target.variant != VARIANT_PLAIN) return;
    for (size_t i = 0; i < COUNT_OF(shapes) * 4; i++) {
        const plait_dtype part = i % 5 == 3 && target_has(PLAIT_F64) ? PLAIT_F64 : PLAIT_F32;
        if (case_begin("%s of %s", KINDS[i % 4].name, shape_text(shapes[i / 4])))
            check_kind(&KINDS[i % 4], part, shapes[i / 4], PLAIT_AXES(1), LENGTHS(34));
    }
}

static void every_kind_in_every_layout(void) {
    static const int lengths[] = {1, 2, 3, 4, 6, 7, 16, 30, 64, 77, 101, 103, 128, 206, 256, 315};
    static const int batches[][2] = {{1, 1}, {19, 1}, {2, 3}, {1, 17}};
    cases_thin(4);
    for (size_t i = 0; i < COUNT_OF(lengths) * COUNT_OF(batches) * 8; i++) {
        const Kind *kind = &KINDS[i % 4];
        const plait_dtype part = i / 4 % 2 ? PLAIT_F64 : PLAIT_F32;
        const int n = lengths[i / 8 % COUNT_OF(lengths)];
        const int *batch = batches[i / 8 / COUNT_OF(lengths)];
        plait_shape shape = PLAIT_SHAPE(batch[0], kind->gives_real ? n / 2 + 1 : n, batch[1]);
        if (target_has(part) && case_sample(transform_odds(12), "%s %s %d of %s", kind->name,
                                            plait_dtype_name(part), n, shape_text(shape)))
            check_kind(kind, part, shape, PLAIT_AXES(1), LENGTHS(n));
    }
}

static void axes_lengths_and_norms(void) {
    static const struct {
        plait_shape shape;
        plait_axes axes;
        int64_t lengths[3];
    } requests[] = {
        {DIMS(6, 10), AXES(0, 1), {-1, -1}},
        {DIMS(5, 4, 9), AXES(-1, 0), {12, 3}},
        {DIMS(3, 4, 5), AXES(1, 2, 0), {7, 1, 4}},
        {DIMS(5, 6), AXES(1, 1), {4, 9}},
        {DIMS(3, 2), AXES(1), {40}},
        {DIMS(0, 6), AXES(1), {-1}},
        {DIMS(3, 0), AXES(1), {4}},
    };
    for (size_t i = 0; i < COUNT_OF(requests) * COUNT_OF(KINDS) * 3; i++) {
        const Kind *kind = &KINDS[i / 3 % COUNT_OF(KINDS)];
        const size_t row = i / 3 / COUNT_OF(KINDS);
        if (case_sample(transform_odds(16), "%s, request %d, norm %d", kind->name, (int)row,
                        (int)(i % 3)))
            check_kind(kind, PLAIT_F32, requests[row].shape, requests[row].axes,
                       OPTIONS(.lengths = requests[row].lengths, .norm = (plait_fft_norm)(i % 3)));
    }
}

static void other_dtypes_and_views(void) {
    check_kind(&KINDS[2], PLAIT_F16, PLAIT_SHAPE(3, 8), LAST, OPTIONS(NULL, PLAIT_FFT_BACKWARD));
    plait_tensor columns = plait_matrix_transpose(TENSOR(PLAIT_I8, PLAIT_SHAPE(2, 2), 1, 2, 3, 5));
    CHECK_VALUES(plait_real(plait_fft(columns, LAST, NULL)), 4, -2, 7, -3);
    CHECK_VALUES(plait_real(plait_fft(columns, PLAIT_ALL_AXES, NULL)), 11, -5, -3, 1);
    plait_tensor unchanged = plait_ifft(columns, (plait_axes){0}, NULL);
    CHECK_EQUAL(plait_dtype_of(unchanged), PLAIT_COMPLEX64);
    CHECK_VALUES(plait_real(unchanged), 1, 3, 2, 5);
    CHECK_VALUES(plait_real(plait_fft(sum_of(columns), PLAIT_ALL_AXES, NULL)), 11);
}

/* Real sequences must not be packed in pairs, as one complex one. */
static void a_row_of_nan_spoils_no_other(void) {
    plait_tensor x = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 3), 1, 1, 1, 1, NAN, 1);
    plait_tensor y = plait_rfft(x, LAST, NULL);
    CHECK_NEAR(plait_real(y), 1e-6, 3, 0, NAN, NAN);
    CHECK_NEAR(plait_irfft(y, LAST, LENGTHS(3)), 1e-6, 1, 1, 1, NAN, NAN, NAN);
}

static void a_bad_index_spoils_the_result(void) {
    if (target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU && !target.full) skip();
    plait_tensor x = plait_take(ONES(PLAIT_F32, 3, 17), VECTOR(PLAIT_I32, 3), 0);
    x = plait_broadcast_to(x, PLAIT_SHAPE(2000, 17));
    CHECK_READ(plait_irfft(x, LAST, LENGTHS(34)), PLAIT_ERROR_INDEX);
}

static void frequencies_and_shifts(void) {
    CHECK_NEAR(plait_fftfreq(target.device, PLAIT_F32, 5, 0.1), 1e-6, 0, 2, 4, -4, -2);
    CHECK_VALUES(plait_fftfreq(target.device, PLAIT_F16, 4, 1), 0, 0.25, -0.5, -0.25);
    CHECK_VALUES(plait_rfftfreq(target.device, PLAIT_F32, 4, 1), 0, 0.25, 0.5);
    plait_tensor x = TENSOR(PLAIT_I32, PLAIT_SHAPE(2, 3), 0, 1, 2, 3, 4, 5);
    CHECK_VALUES(plait_fftshift(x, PLAIT_ALL_AXES), 5, 3, 4, 2, 0, 1);
    CHECK_VALUES(plait_ifftshift(x, LAST), 1, 2, 0, 4, 5, 3);
    CHECK_VALUES(plait_fftshift(x, PLAIT_AXES(1, 1)), 1, 2, 0, 4, 5, 3);
    CHECK_READ(plait_fftshift(ONES(PLAIT_F32, 0, 3), PLAIT_ALL_AXES), PLAIT_OK);
    CHECK_EQUAL(plait_fft_fast_length(1), 1);
    CHECK_EQUAL(plait_fft_fast_length(1001), 1024);
    CHECK_EQUAL(plait_fft_fast_length(1025), 1080);
    CHECK_EQUAL(plait_fft_fast_length(INT64_C(1) << 62) - (INT64_C(1) << 62), 0);
    CHECK_EQUAL(plait_fft_fast_length((INT64_C(1) << 62) + 1), -1);
    CHECK_EQUAL(plait_fft_fast_length(0), -1);
}

static void errors(void) {
    plait_tensor x = ONES(PLAIT_F32, 3, 4);
    CHECK_ERROR(plait_fft(x, LAST, LENGTHS(0)), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("0 points");
    CHECK_ERROR(plait_fft(x, LAST, LENGTHS(-2)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_fft(x, LAST, LENGTHS(INT64_MAX)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_rfft(x, LAST, LENGTHS(INT64_C(1) << 59)), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_fft(ONES(PLAIT_F32, 3, 0), LAST, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_irfft(ONES(PLAIT_F32, 3, 1), LAST, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_fft(x, PLAIT_AXES(2), NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_fft(x, (plait_axes){.count = 99}, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_rfft(x, (plait_axes){0}, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_rfft(ONES(PLAIT_COMPLEX64, 4), LAST, NULL), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_fft(x, LAST, OPTIONS(.norm = (plait_fft_norm)3)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_fft(plait_float(1), PLAIT_ALL_AXES, NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_fft(NO_TENSOR, LAST, NULL), PLAIT_ERROR_HANDLE);
    CHECK_ERROR(plait_fftfreq(target.device, PLAIT_I32, 4, 1), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(plait_fftfreq(target.device, PLAIT_F32, 0, 1), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_rfftfreq(target.device, PLAIT_F32, 4, 0), PLAIT_ERROR_ARGUMENT);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(every_length),
                                 TEST(long_lengths),
                                 TEST(long_real_round_trips),
                                 TEST(large_batches),
                                 TEST(every_kind_in_every_layout),
                                 TEST(axes_lengths_and_norms),
                                 TEST(other_dtypes_and_views),
                                 TEST(a_row_of_nan_spoils_no_other),
                                 TEST(a_bad_index_spoils_the_result),
                                 TEST(frequencies_and_shifts),
                                 TEST(errors)};
    /* Only CUDA has a vendor's library for these. */
    int without_vendor = argc < 2 || strcmp(argv[1], "cuda") == 0 ? VARIANT_NO_VENDOR : 0;
    return run_on_devices(argc, argv, VARIANTS_USUAL | without_vendor, tests, COUNT_OF(tests));
}
