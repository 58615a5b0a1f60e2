/* The public complex, real and Hermitian transforms. */
#include "ops/fft/request.h"

static Node *conjugate(Node *z) {
    if (!z) return NULL;
    return op_complex(op_part(z, PART_REAL), op_unary(OP_NEG, op_part(z, PART_IMAGINARY)));
}

/* A Hermitian transform is a real one whose complex side is conjugated, so it runs the other way.
 */
static Node *transform(FftKind kind, bool is_hermitian, plait_tensor handle, plait_axes axes,
                       const plait_fft_options *options) {
    Node *x = call_tensor(handle);
    FftRequest request;
    if (request_take(kind, x, &axes, options, &request) != PLAIT_OK) return NULL;
    if (kind == FFT_FROM_REAL && dtype_is_complex(x->dtype))
        return REFUSE(PLAIT_ERROR_DTYPE, "the input must be real, not %s",
                      plait_dtype_name(x->dtype));
    x = op_widen(x);
    if (x && kind != FFT_FROM_REAL) x = op_cast(x, dtype_promote(x->dtype, PLAIT_COMPLEX64));

    double points = 1;
    for (int i = 0; i < request.count; i++) points *= (double)request.lengths[i];
    bool is_inverse = (kind == FFT_INVERSE || kind == FFT_TO_REAL) != is_hermitian;
    if (is_hermitian && kind == FFT_TO_REAL) x = conjugate(x);
    x = op_dft_axes(kind, x, &request, norm_scale(request.norm, is_inverse, points));
    return is_hermitian && kind == FFT_FROM_REAL ? conjugate(x) : x;
}

plait_tensor plait_fft(plait_tensor x, plait_axes axes, const plait_fft_options *options) {
    RETURN_TENSOR(transform(FFT_FORWARD, false, x, axes, options));
}

plait_tensor plait_ifft(plait_tensor x, plait_axes axes, const plait_fft_options *options) {
    RETURN_TENSOR(transform(FFT_INVERSE, false, x, axes, options));
}

plait_tensor plait_rfft(plait_tensor x, plait_axes axes, const plait_fft_options *options) {
    RETURN_TENSOR(transform(FFT_FROM_REAL, false, x, axes, options));
}

plait_tensor plait_irfft(plait_tensor x, plait_axes axes, const plait_fft_options *options) {
    RETURN_TENSOR(transform(FFT_TO_REAL, false, x, axes, options));
}

plait_tensor plait_hfft(plait_tensor x, plait_axes axes, const plait_fft_options *options) {
    RETURN_TENSOR(transform(FFT_TO_REAL, true, x, axes, options));
}

plait_tensor plait_ihfft(plait_tensor x, plait_axes axes, const plait_fft_options *options) {
    RETURN_TENSOR(transform(FFT_FROM_REAL, true, x, axes, options));
}
