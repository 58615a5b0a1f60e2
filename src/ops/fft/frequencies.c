/* The frequencies of a transform's results, their order, and the lengths that suit it. */
#include "core/factors.h"
#include "ops/arrange.h"
#include "ops/fft/axis.h"
#include "ops/fft/request.h"

#include <inttypes.h>

static Node *frequencies(FftKind kind, Device *device, plait_dtype dtype, int64_t n,
                         double spacing) {
    if (!device) return NULL;
    if (!dtype_is_float(dtype)) return REFUSE(PLAIT_ERROR_DTYPE, "the dtype must be a real float");
    if (n < 1)
        return REFUSE(PLAIT_ERROR_SHAPE, "a transform of %" PRId64 " points has no frequencies", n);
    if (spacing == 0) return REFUSE(PLAIT_ERROR_ARGUMENT, "the spacing is 0");
    Node *turns = op_positions(device, PLAIT_SHAPE(dft_output_length(kind, n)));
    if (kind == FFT_FORWARD) {
        Node *is_positive = op_binary(OP_LESS, turns, weak_int(n - n / 2));
        turns = op_where(is_positive, turns, op_sub(turns, weak_int(n)));
    }
    return op_cast(scaled(op_cast(turns, dtype_computed(dtype)), 1 / ((double)n * spacing)), dtype);
}

static Node *shift(Node *x, plait_axes axes, bool is_inverse) {
    FftRequest request;
    if (!x || request_axes(x, &axes, &request) != PLAIT_OK) return NULL;
    if (request.count == 0) return x;
    plait_axes listed = {.count = request.count};
    int64_t shifts[PLAIT_MAX_RANK];
    for (int i = 0; i < request.count; i++) {
        listed.axes[i] = request.axes[i];
        shifts[i] = x->dims[request.axes[i]] / (is_inverse ? -2 : 2);
    }
    return op_roll(x, shifts, listed);
}

plait_tensor plait_fftfreq(plait_device device, plait_dtype dtype, int64_t n, double spacing) {
    RETURN_TENSOR(frequencies(FFT_FORWARD, call_device(device), dtype, n, spacing));
}

plait_tensor plait_rfftfreq(plait_device device, plait_dtype dtype, int64_t n, double spacing) {
    RETURN_TENSOR(frequencies(FFT_FROM_REAL, call_device(device), dtype, n, spacing));
}

plait_tensor plait_fftshift(plait_tensor x, plait_axes axes) {
    RETURN_TENSOR(shift(call_tensor(x), axes, false));
}

plait_tensor plait_ifftshift(plait_tensor x, plait_axes axes) {
    RETURN_TENSOR(shift(call_tensor(x), axes, true));
}

int64_t plait_fft_fast_length(int64_t n) {
    return n < 1 || n > INT64_C(1) << 62 ? -1 : next_smooth(n);
}
