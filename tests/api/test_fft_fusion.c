/* What shares a kernel with a Fourier transform on a GPU. The CPU, whose FFT has nothing in common
 * with the template and fuses with nothing, is the reference. */
#include "support/signals.h"

#define LAST PLAIT_AXES(-1)
#define FIRST PLAIT_AXES(0)
#define HIGHEST_RANK PLAIT_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1 << 14)
#define OF_LENGTH(n)                                                                               \
    (&(plait_fft_options){.size = sizeof(plait_fft_options), .lengths = (int64_t[]){n}})
#define ORTHO (&(plait_fft_options){.size = sizeof(plait_fft_options), .norm = PLAIT_FFT_ORTHO})

/* Defines a function of some rows `x` and of one row `h`. */
#define USE(name, expression)                                                                      \
    static plait_tensor name(plait_tensor x, plait_tensor h) {                                     \
        (void)h;                                                                                   \
        return expression;                                                                         \
    }

static plait_tensor filtered(plait_tensor x, plait_tensor h, int64_t n) {
    return plait_irfft(plait_mul(plait_rfft(x, LAST, OF_LENGTH(n)), h), LAST, OF_LENGTH(n));
}

static plait_tensor columns(plait_tensor x, int64_t start, int64_t stop) {
    return plait_slice_axis(x, -1, start, stop, 1);
}

static plait_tensor halved(plait_tensor x) {
    return plait_mul(x, plait_float(0.5));
}

static plait_tensor width_backwards(plait_tensor x) {
    plait_device device = plait_device_of(x);
    plait_tensor order = plait_arange(device, PLAIT_I32, plait_shape_of(x).dims[1] - 1, -1, -1);
    plait_device_close(device);
    return order;
}

USE(plain, plait_fft(x, LAST, NULL))
USE(real_filter, filtered(x, h, plait_shape_of(x).dims[1]))
USE(complex_filter, plait_ifft(plait_mul(plait_fft(x, LAST, NULL), h), LAST, NULL))
USE(scaled_filters, plait_ifft(plait_mul(plait_mul(plait_fft(x, LAST, ORTHO), h), h), LAST, ORTHO))
USE(filter_and_input, plait_add(real_filter(x, h), x))
USE(low_pass, plait_irfft(columns(plait_rfft(x, LAST, NULL), 0, 5), LAST, OF_LENGTH(24)))
USE(high_pass, plait_irfft(columns(plait_rfft(x, LAST, NULL), 2, 13), LAST, OF_LENGTH(24)))
USE(convolved_middle, halved(columns(filtered(x, h, 32), 3, 14)))
USE(convolved_half, halved(columns(filtered(x, h, 32), 0, 16)))
USE(windowed_power, plait_abs(plait_rfft(plait_mul(x, h), LAST, OF_LENGTH(40))))
USE(down_columns, plait_ifft(plait_mul(plait_fft(x, FIRST, NULL), h), FIRST, NULL))
USE(of_transpose, plait_rfft(plait_matrix_transpose(x), LAST, NULL))
USE(of_gathered, plait_fft(plait_take(x, width_backwards(x), 1), LAST, NULL))
USE(reversed_between, plait_ifft(plait_flip(plain(x, h), LAST), LAST, NULL))
USE(both_axes, plait_fft(x, PLAIT_AXES(0, 1), NULL))
USE(with_spectrum, plait_add(complex_filter(x, h), plain(x, h)))
USE(of_two_spectra, plait_ifft(plait_mul(plain(x, h), plain(h, h)), LAST, NULL))
USE(of_highest_rank, plait_fft(plait_reshape(x, HIGHEST_RANK), LAST, NULL))
USE(real_spectrum, plait_rfft(x, LAST, NULL))
USE(real_signal, plait_irfft(x, LAST, NULL))

typedef struct {
    const char *name;
    plait_tensor (*use)(plait_tensor x, plait_tensor h);
    plait_dtype x_dtype;
    int rows;
    int width;
    plait_dtype h_dtype;
    int h_width;
    int kernels; /* Once any tables are made. */
    int odds;
    bool outgrows_floor; /* Its hooks may need more than four bindings. */
} Case;

#define CASE(use, ...)                                                                             \
    { #use, use, __VA_ARGS__, false }
#define HEAVY_CASE(use, ...)                                                                       \
    { #use, use, __VA_ARGS__, true }
#define C64 PLAIT_COMPLEX64

static const Case CASES[] = {
    CASE(real_filter, PLAIT_F32, 37, 48, C64, 25, 1, 1),
    CASE(real_filter, PLAIT_F32, 3, 4096, C64, 2049, 1, 16),
    CASE(real_filter, PLAIT_F32, 3, 90, PLAIT_F32, 46, 1, 4),
    CASE(real_filter, PLAIT_F32, 3, 15, C64, 8, 1, 4),
    CASE(real_filter, PLAIT_F64, 3, 20, PLAIT_COMPLEX128, 11, 1, 4),
    CASE(complex_filter, C64, 70, 20, C64, 20, 1, 1),
    CASE(complex_filter, C64, 2, 1 << 14, C64, 1 << 14, 3, 8),
    HEAVY_CASE(scaled_filters, C64, 3, 18, C64, 18, 1, 2),
    CASE(filter_and_input, PLAIT_F32, 3, 12, C64, 7, 1, 4),
    CASE(low_pass, PLAIT_F32, 3, 24, C64, 1, 1, 4),
    CASE(high_pass, PLAIT_F32, 3, 24, C64, 1, 2, 4),
    CASE(convolved_middle, PLAIT_F32, 3, 11, C64, 17, 1, 4),
    CASE(convolved_half, PLAIT_F32, 3, 16, C64, 17, 1, 4),
    CASE(windowed_power, PLAIT_F16, 3, 25, PLAIT_F32, 25, 1, 4),
    CASE(down_columns, C64, 36, 21, C64, 21, 1, 4),
    CASE(of_transpose, PLAIT_F32, 72, 19, C64, 1, 1, 4),
    CASE(of_gathered, C64, 3, 14, C64, 1, 1, 4),
    CASE(reversed_between, C64, 3, 6, C64, 1, 2, 2),
    CASE(both_axes, C64, 6, 6, C64, 1, 2, 2),
    CASE(with_spectrum, C64, 3, 6, C64, 6, 2, 2),
    CASE(of_two_spectra, C64, 3, 6, C64, 6, 2, 2),
    CASE(plain, C64, 3, 17, C64, 1, 1, 2),
    CASE(plain, C64, 3, 1021, C64, 1, 1, 16),
    CASE(of_highest_rank, C64, 1, 1 << 14, C64, 1, 2, 2),
    HEAVY_CASE(real_spectrum, PLAIT_F32, 2, 1 << 15, C64, 1, 3, 8),
    HEAVY_CASE(real_signal, C64, 2, (1 << 14) + 1, C64, 1, 3, 8),
};

static void check_case(const Case *c, plait_device cpu) {
    plait_tensor x =
        signal_upload(signal_random(c->x_dtype, PLAIT_SHAPE(c->rows, c->width)), c->x_dtype);
    plait_tensor h = signal_upload(signal_random(c->h_dtype, PLAIT_SHAPE(c->h_width)), c->h_dtype);
    plait_tensor expected = c->use(plait_to_device(x, cpu), plait_to_device(h, cpu));
    check_signal("first", c->use(x, h), plait_dtype_of(expected), signal_download(expected));
    const uint64_t before = target_stats().kernel_launches;
    plait_tensor again = c->use(x, h);
    CHECK_OK(plait_eval(again));
    if (!c->outgrows_floor || target.variant != VARIANT_FLOOR)
        CHECK_EQUAL(target_stats().kernel_launches - before, c->kernels);
    check_signal("again", again, plait_dtype_of(expected), signal_download(expected));
}

static void kernels_are_shared(void) {
    if (target_is_cpu()) skip();
    plait_device cpu = plait_device_open("cpu");
    for (const Case *c = CASES; c < CASES + COUNT_OF(CASES); c++) {
        if (target_has(c->x_dtype) && case_sample(c->odds, "%s %d", c->name, c->width))
            check_case(c, cpu);
    }
    plait_device_close(cpu);
}

static void more_rows_build_nothing(void) {
    if (target_is_cpu()) skip();
    evaluated(plait_fft(evaluated(ONES(C64, 2, 6)), LAST, NULL));
    const uint64_t built = target_stats().kernels_built;
    plait_tensor y = plait_fft(evaluated(ONES(C64, 1001, 6)), LAST, NULL);
    CHECK_OK(plait_eval(y));
    CHECK_EQUAL(target_stats().kernels_built, built);
    CHECK_NEAR(plait_real(columns(y, 0, 1)), 1e-6, 6);
}

/* All these lengths pad to 64 points, so they share their kernels. */
static void tables_are_few_and_can_be_trimmed(void) {
    static const int lengths[] = {17, 19, 23, 29, 31};
    if (target_is_cpu()) skip();
    CHECK_OK(plait_device_trim(target.device));
    const plait_device_stats before = target_stats();
    for (int i = 0; i < 40; i++) {
        plait_scope scope = plait_scope_begin();
        const int n = lengths[i / 2 % 5];
        plait_tensor y = (i % 2 ? plait_ifft : plait_fft)(evaluated(ONES(C64, 3, n)), LAST, NULL);
        CHECK_NEAR(plait_real(columns(evaluated(y), 0, 1)), 1e-4, i % 2 ? 1 : n);
        plait_scope_end(scope);
    }
    CHECK_EQUAL(target_stats().bytes_in_use, before.bytes_in_use);
    CHECK_OK(plait_device_trim(target.device));
    CHECK_EQUAL(target_stats().bytes_reserved, before.bytes_reserved);
}

static void a_transform_may_be_too_long(void) {
    if (target_is_cpu()) skip();
    CHECK_ERROR(plait_fft(ONES(C64, 1), LAST, OF_LENGTH(INT64_C(1) << 32)),
                PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE("too long");
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(kernels_are_shared), TEST(more_rows_build_nothing),
                                 TEST(tables_are_few_and_can_be_trimmed),
                                 TEST(a_transform_may_be_too_long)};
    return run_on_devices(argc, argv, VARIANT_NO_VENDOR | VARIANT_FLOOR, tests, COUNT_OF(tests));
}
