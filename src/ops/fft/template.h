/* The parts of op_dft_template(). Their tensors have room for two more axes. */
#ifndef PLAIT_OPS_FFT_TEMPLATE_H
#define PLAIT_OPS_FFT_TEMPLATE_H

#include "ops/fft/axis.h"

typedef struct {
    int axis;
    int64_t length;
    bool is_inverse;
} Transform;

/* Whether the template takes rows of `points` complex numbers along that axis of `x` in one pass.
 */
bool template_suits(const Node *x, int axis, int64_t points);

/* One NODE_FFT with `count` results, and these TRANSFORM_ flags beside its direction. */
Node *template_pass(Node *x, Transform transform, int flags, int64_t count);

/* The first `count` results of a complex transform. If the length is smooth there may be one more
 * than that, which repeats the first. */
Node *template_complex(Node *x, Transform transform, int64_t count);

/* `x` with `removed` axes from `axis` on replaced by one of size `a`, and one of `b` unless 0. */
Node *reshape_along(Node *x, int axis, int removed, int64_t a, int64_t b);

#endif
