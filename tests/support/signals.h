/* Complex arrays on the host, and linear maps of them by their definitions. */
#ifndef TESTS_SUPPORT_SIGNALS_H
#define TESTS_SUPPORT_SIGNALS_H

#include "harness.h"

#include <complex.h>

/* For case_sample(). A software GPU takes half a second to build each transform. */
int transform_odds(int odds);

/* Row-major. It lasts as an Array does. */
typedef struct Signal {
    plait_shape shape;
    int64_t size;
    double complex *at;
} Signal;

Signal signal_zeros(plait_shape shape);
/* Values that `dtype`, a float or a complex one, holds exactly. */
Signal signal_random(plait_dtype dtype, plait_shape shape);
plait_tensor signal_upload(Signal signal, plait_dtype dtype);
/* Records a failure, and has no elements, if it cannot be read. */
Signal signal_download(plait_tensor tensor);

/* Along `axis`, element k of the result is the sum of weights[k][j] times element j. Elements
 * past the width of the weights are left out. */
Signal signal_map(Signal x, int axis, Signal weights);

/* That the dtype and shape are right, and the relative L2 error is that of a good FFT. */
bool check_signal(const char *what, plait_tensor got, plait_dtype dtype, Signal expected);

/* That the transform of `n` points, all 0 but for a 1 at index 1, is the roots of unity. */
void check_impulse(int64_t n, bool is_lazy);

#endif
