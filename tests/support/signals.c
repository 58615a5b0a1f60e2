#include "signals.h"

static bool is_double(plait_dtype dtype) {
    return dtype == PLAIT_F64 || dtype == PLAIT_COMPLEX128;
}

int transform_odds(int odds) {
    return target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU ? 6 * odds : odds;
}

Signal signal_zeros(plait_shape shape) {
    _Static_assert(sizeof(Element) == sizeof(double complex), "an Array lends its memory");
    Array *memory = array_new(PLAIT_F64, shape);
    return (Signal){shape, memory->size, (void *)memory->at};
}

Signal signal_random(plait_dtype dtype, plait_shape shape) {
    Signal signal = signal_zeros(shape);
    plait_dtype part = !dtype_is_complex(dtype) ? dtype : is_double(dtype) ? PLAIT_F64 : PLAIT_F32;
    for (int64_t i = 0; i < signal.size; i++) {
        signal.at[i] = dtype_round(part, random_real(-1, 1));
        if (dtype_is_complex(dtype)) signal.at[i] += I * dtype_round(part, random_real(-1, 1));
    }
    return signal;
}

plait_tensor signal_upload(Signal signal, plait_dtype dtype) {
    plait_tensor pairs;
    if (is_double(dtype)) {
        pairs = plait_from_host(target.device, PLAIT_COMPLEX128, signal.shape, signal.at);
    } else {
        float complex *narrow = allocate_zeroed((size_t)signal.size * sizeof *narrow + 1);
        for (int64_t i = 0; i < signal.size; i++) narrow[i] = (float complex)signal.at[i];
        pairs = plait_from_host(target.device, PLAIT_COMPLEX64, signal.shape, narrow);
        free(narrow);
    }
    return dtype_is_complex(dtype) ? pairs : evaluated(plait_astype(plait_real(pairs), dtype));
}

Signal signal_download(plait_tensor tensor) {
    const plait_dtype dtype = plait_dtype_of(tensor);
    if (!CHECK_OK(plait_status_of(tensor))) return signal_zeros(PLAIT_SHAPE(0));
    Signal signal = signal_zeros(plait_shape_of(tensor));
    const size_t bytes = (size_t)signal.size * plait_dtype_size(dtype);
    void *data = allocate_zeroed(bytes + 1);
    bool is_read = CHECK_OK(plait_read(tensor, data, bytes));
    for (int64_t i = 0; i < signal.size; i++) {
        if (dtype == PLAIT_F32) signal.at[i] = ((float *)data)[i];
        if (dtype == PLAIT_F64) signal.at[i] = ((double *)data)[i];
        if (dtype == PLAIT_COMPLEX64) signal.at[i] = ((float complex *)data)[i];
        if (dtype == PLAIT_COMPLEX128) signal.at[i] = ((double complex *)data)[i];
    }
    free(data);
    return is_read ? signal : signal_zeros(PLAIT_SHAPE(0));
}

Signal signal_map(Signal x, int axis, Signal weights) {
    const int64_t height = weights.shape.dims[0];
    const int64_t width = weights.shape.dims[1];
    const int64_t length = x.shape.dims[axis];
    int64_t inner = 1;
    for (int i = axis + 1; i < x.shape.rank; i++) inner *= x.shape.dims[i];
    plait_shape shape = x.shape;
    shape.dims[axis] = height;
    Signal result = signal_zeros(shape);
    for (int64_t i = 0; i < result.size; i++) {
        const double complex *row = weights.at + i / inner % height * width;
        const int64_t first = i / inner / height * length * inner + i % inner;
        /* Kahan's sum, since a plain one would be less accurate than what it checks. */
        double complex lost = 0;
        for (int64_t j = 0; j < length && j < width; j++) {
            double complex term = row[j] * x.at[first + j * inner] - lost;
            double complex total = result.at[i] + term;
            lost = (total - result.at[i]) - term;
            result.at[i] = total;
        }
    }
    return result;
}

static double squared(double complex z) {
    return creal(z) * creal(z) + cimag(z) * cimag(z);
}

bool check_signal(const char *what, plait_tensor got, plait_dtype dtype, Signal expected) {
    Signal signal = signal_download(got);
    if (plait_dtype_of(got) != dtype || !shape_equal(signal.shape, expected.shape)) {
        case_fail("%s is %s %s, not %s %s", what, plait_dtype_name(plait_dtype_of(got)),
                  shape_text(signal.shape), plait_dtype_name(dtype), shape_text(expected.shape));
        return false;
    }
    double error = 0;
    double size = 0;
    for (int64_t i = 0; i < signal.size; i++) {
        double complex wanted = dtype_is_complex(dtype) ? expected.at[i] : creal(expected.at[i]);
        error += squared(signal.at[i] - wanted);
        size += squared(wanted);
    }
    target.compared += signal.size;
    return check_range(what, error == 0 ? 0 : sqrt(error / size), 0,
                       is_double(dtype) ? 2e-15 : 2e-6);
}

void check_impulse(int64_t n, bool is_lazy) {
    plait_tensor x =
        plait_astype(plait_equal(counting(PLAIT_I32, n), plait_int(1 % n)), PLAIT_COMPLEX64);
    Signal roots = signal_zeros(PLAIT_SHAPE(n));
    for (int64_t k = 0; k < n; k++) roots.at[k] = cexp(-2 * M_PI * I * (double)k / (double)n);
    check_signal("impulse", plait_fft(is_lazy ? x : evaluated(x), PLAIT_AXES(0), NULL),
                 PLAIT_COMPLEX64, roots);
}
