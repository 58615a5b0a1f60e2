/* Discrete cosine transforms, each as one Fourier transform between rearrangements and rotations.
 * Types 2 and 3 follow Makhoul, "A fast cosine transform in one and two dimensions" (1980). */
#include "ops/fft/axis.h"
#include "ops/fft/request.h"

#include <math.h>

/* `x` times exp(i (first + k step)) at each position k. No angle here is above pi, so it has no
 * whole turns to lose its precision to. */
static Node *rotated(Node *x, int axis, double first, double step) {
    if (!x) return NULL;
    Node *angles = scaled(op_cast(positions_of(x, axis), dtype_part(x->dtype)), step);
    if (first != 0) angles = op_add(angles, weak_float(first));
    return op_mul(x, op_complex(op_unary(OP_COS, angles), op_unary(OP_SIN, angles)));
}

static Node *reversed(Node *x, int axis) {
    return along(x, axis, PLAIT_OPEN, PLAIT_OPEN, -1);
}

static Node *evens(Node *x, int axis) {
    return along(x, axis, 0, PLAIT_OPEN, 2);
}

static Node *odds_reversed(Node *x, int axis) {
    return reversed(along(x, axis, 1, PLAIT_OPEN, 2), axis);
}

/* Undoes evens() and odds_reversed(). */
static Node *interleaved(Node *even, Node *odd, int axis) {
    if (!even || !odd) return NULL;
    plait_shape shape = shape_with_size(node_shape(even), axis, even->dims[axis] + odd->dims[axis]);
    Node *whole = op_fill_in(NULL, &shape, axis, (plait_range){0, PLAIT_OPEN, 2}, even);
    if (!whole) return NULL;
    return op_fill_in(whole, &shape, axis, (plait_range){1, PLAIT_OPEN, 2}, reversed(odd, axis));
}

/* Each of these takes real `x` that is not empty and has `n` elements along the axis. */
typedef Node *Cosine(Node *x, int axis, int64_t n, double scale);

static Node *first_type(Node *x, int axis, int64_t n, double scale) {
    Node *period = joined(x, along(x, axis, n - 2, 0, -1), axis);
    return op_part(op_dft(FFT_FROM_REAL, period, axis, 2 * (n - 1), scale), PART_REAL);
}

static Node *second_type(Node *x, int axis, int64_t n, double scale) {
    x = joined(evens(x, axis), odds_reversed(x, axis), axis);
    x = rotated(op_dft(FFT_FROM_REAL, x, axis, n, 2 * scale), axis, 0, -M_PI_2 / (double)n);
    Node *upper = along(op_part(x, PART_IMAGINARY), axis, (n - 1) / 2, 0, -1);
    return joined(op_part(x, PART_REAL), op_neg(upper), axis);
}

static Node *third_type(Node *x, int axis, int64_t n, double scale) {
    Node *upper = along(x, axis, n - 1, (n - 1) / 2, -1);
    Node *imaginary = joined(zeros_along(x, axis, x->dtype, 1), op_neg(upper), axis);
    x = rotated(op_complex(cut_to(x, axis, n / 2 + 1), imaginary), axis, 0, M_PI_2 / (double)n);
    x = op_dft(FFT_TO_REAL, x, axis, n, scale);
    return interleaved(cut_to(x, axis, (n + 1) / 2), along(x, axis, (n + 1) / 2, n, 1), axis);
}

static Node *fourth_type(Node *x, int axis, int64_t n, double scale) {
    const double step = -M_PI / (double)n;
    Node *even = evens(x, axis);
    Node *odd = odds_reversed(x, axis);
    if (n % 2 == 0) {
        x = rotated(op_complex(even, odd), axis, step / 4, step);
        x = rotated(op_dft(FFT_FORWARD, x, axis, n / 2, 2 * scale), axis, 0, step);
        return interleaved(op_part(x, PART_REAL), op_neg(op_part(x, PART_IMAGINARY)), axis);
    }
    x = rotated(joined(even, op_neg(odd), axis), axis, 0, step);
    x = rotated(op_dft(FFT_FORWARD, x, axis, n, 2 * scale), axis, step / 4, step / 2);
    return op_part(x, PART_REAL);
}

/* An orthonormal transform weighs the ends that its symmetry does not repeat. */
static Node *cosine_along(Node *x, int type, int axis, int64_t n, plait_fft_norm norm,
                          bool is_inverse) {
    static Cosine *const TYPES[] = {NULL, first_type, second_type, third_type, fourth_type};
    x = padded_to(cut_to(x, axis, n), axis, n);
    if (!x || x->count == 0) return x;
    const bool is_ortho = norm == PLAIT_FFT_ORTHO;
    const int64_t other_end = type == 1 ? n - 1 : 0;
    if (is_ortho && (type == 1 || type == 3)) x = scale_first_and(x, axis, other_end, M_SQRT2);
    if (!x) return NULL;
    x = TYPES[type](x, axis, n, norm_scale(norm, is_inverse, 2 * (double)(n - (type == 1))));
    return is_ortho && type <= 2 ? scale_first_and(x, axis, other_end, M_SQRT1_2) : x;
}

static Node *real_cosine(Node *x, int type, const FftRequest *request, bool is_inverse) {
    for (int i = 0; i < request->count; i++)
        x = cosine_along(x, type, request->axes[i], request->lengths[i], request->norm, is_inverse);
    return x;
}

static Node *cosine(Node *x, int type, plait_axes axes, const plait_fft_options *options,
                    bool is_inverse) {
    FftRequest request;
    uint32_t distinct = 0;
    if (request_take(FFT_FORWARD, x, &axes, options, &request) != PLAIT_OK ||
        axes_mask(&axes, x->rank, &distinct) != PLAIT_OK)
        return NULL;
    if (type < 1 || type > 4)
        return REFUSE(PLAIT_ERROR_ARGUMENT, "the type is %d, and must be from 1 to 4", type);
    for (int i = 0; i < request.count && type == 1; i++) {
        if (request.lengths[i] == 1)
            return REFUSE(PLAIT_ERROR_SHAPE, "type 1 needs at least 2 points along axis %d",
                          request.axes[i]);
    }
    if (is_inverse && (type == 2 || type == 3)) type = 5 - type;
    if (!dtype_is_complex(x->dtype)) return real_cosine(op_widen(x), type, &request, is_inverse);
    return op_complex(real_cosine(op_part(x, PART_REAL), type, &request, is_inverse),
                      real_cosine(op_part(x, PART_IMAGINARY), type, &request, is_inverse));
}

plait_tensor plait_dct(plait_tensor x, int type, plait_axes axes,
                       const plait_fft_options *options) {
    RETURN_TENSOR(cosine(call_tensor(x), type, axes, options, false));
}

plait_tensor plait_idct(plait_tensor x, int type, plait_axes axes,
                        const plait_fft_options *options) {
    RETURN_TENSOR(cosine(call_tensor(x), type, axes, options, true));
}
