#include "ops/fft/dft.h"

Node *op_dft_template(FftKind kind, Node *x, int axis, int64_t length, double scale) {
    (void)kind, (void)x, (void)axis, (void)length, (void)scale;
    return REFUSE(PLAIT_ERROR_UNSUPPORTED, "this device has no Fourier transform");
}
