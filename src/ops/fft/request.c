#include "ops/fft/request.h"

#include "ops/fft/axis.h"

#include <inttypes.h>
#include <math.h>

plait_status request_axes(const Node *x, const plait_axes *axes, FftRequest *request) {
    request->count = axes->all ? x->rank : axes->count;
    if (request->count < 0 || request->count > PLAIT_MAX_RANK) {
        return FAIL(PLAIT_ERROR_SHAPE, "a list of %d axes is outside the limits of 0 to %d",
                    request->count, PLAIT_MAX_RANK);
    }
    for (int i = 0; i < request->count; i++) {
        request->axes[i] = axes->all ? i : axes->axes[i];
        TRY(axis_resolve(&request->axes[i], x->rank));
    }
    return PLAIT_OK;
}

plait_status request_take(FftKind kind, Node *x, const plait_axes *axes,
                          const plait_fft_options *options, FftRequest *request) {
    plait_fft_options taken;
    TRY(status_of(on_device(x)));
    TRY(struct_take(&taken, sizeof taken, options));
    if ((unsigned)taken.norm > PLAIT_FFT_FORWARD)
        return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a plait_fft_norm", (int)taken.norm);
    request->norm = taken.norm;
    TRY(request_axes(x, axes, request));
    if (request->count == 0 && (kind == FFT_FROM_REAL || kind == FFT_TO_REAL))
        return FAIL(PLAIT_ERROR_SHAPE, "a real transform needs at least one axis");
    for (int i = 0; i < request->count; i++) {
        int64_t length = x->dims[request->axes[i]];
        if (kind == FFT_TO_REAL && i == request->count - 1) length = 2 * (length - 1);
        if (taken.lengths && taken.lengths[i] != -1) length = taken.lengths[i];
        if (length < 1 || length > MAX_ELEMENTS) {
            return FAIL(PLAIT_ERROR_SHAPE,
                        "a transform of %" PRId64 " points, along axis %d of shape %s, is outside "
                        "the limits of 1 to 2^59",
                        length, request->axes[i], node_shape_text(x).text);
        }
        request->lengths[i] = length;
    }
    return PLAIT_OK;
}

double norm_scale(plait_fft_norm norm, bool is_inverse, double points) {
    if (norm == PLAIT_FFT_ORTHO) return 1 / sqrt(points);
    return is_inverse == (norm == PLAIT_FFT_BACKWARD) ? 1 / points : 1;
}

/* The order is NumPy's, which matters where an axis comes twice. */
Node *op_dft_axes(FftKind kind, Node *x, const FftRequest *request, double scale) {
    const int last = request->count - 1;
    const FftKind others = kind == FFT_FORWARD || kind == FFT_FROM_REAL ? FFT_FORWARD : FFT_INVERSE;
    for (int step = 0; step <= last; step++) {
        int i = kind == FFT_TO_REAL ? step : last - step;
        FftKind own = i == last ? kind : others;
        x = cut_to(x, request->axes[i], dft_input_length(own, request->lengths[i]));
        x = op_dft(own, x, request->axes[i], request->lengths[i], step == last ? scale : 1);
    }
    return x;
}
