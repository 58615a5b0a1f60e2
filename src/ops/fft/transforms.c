/* The public complex, real and Hermitian transforms. */
#include "ops/fft/request.h"
#include "ops/maths.h"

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
    if (is_hermitian && kind == FFT_TO_REAL) x = op_conj(x);
    x = op_dft_axes(kind, x, &request, norm_scale(request.norm, is_inverse, points));
    return is_hermitian && kind == FFT_FROM_REAL ? op_conj(x) : x;
}

#define TRANSFORM(name, kind, is_hermitian)                                                        \
    plait_tensor plait_##name(plait_tensor x, plait_axes axes, const plait_fft_options *options) { \
        RETURN_TENSOR(transform(kind, is_hermitian, x, axes, options));                            \
    }

TRANSFORM(fft, FFT_FORWARD, false)
TRANSFORM(ifft, FFT_INVERSE, false)
TRANSFORM(rfft, FFT_FROM_REAL, false)
TRANSFORM(irfft, FFT_TO_REAL, false)
TRANSFORM(hfft, FFT_TO_REAL, true)
TRANSFORM(ihfft, FFT_FROM_REAL, true)
