/* Chooses how the kernel language's FFT computes a transform, and composes the real ones that its
 * template does not take whole. */
#include "ops/fft/template.h"

#include "kernel/fft_plan.h"
#include "kernel/fusion.h"
#include "ops/fft/dft.h"

#include <inttypes.h>
#include <math.h>

/* The phases of a transform, or of a convolution four times as long, must fit in 32 bits. */
static const int64_t LONGEST_SMOOTH = INT64_C(1) << 31;
static const int64_t LONGEST_OTHER = INT64_C(1) << 30;

static const plait_range BACKWARDS = {PLAIT_OPEN, PLAIT_OPEN, -1};

static Node *conjugate(Node *z) {
    return op_complex(op_part(z, PART_REAL), op_unary(OP_NEG, op_part(z, PART_IMAGINARY)));
}

static Node *positions_like(const Node *x, int axis, int64_t count) {
    return op_positions_along(node_device(x), x->rank, axis, count);
}

/* Where among its frequencies a real signal has no imaginary part. */
static Node *is_real_frequency(const Node *x, Transform transform) {
    Node *k = positions_like(x, transform.axis, x->dims[transform.axis]);
    Node *last = weak_int(transform.length % 2 ? 0 : transform.length / 2);
    return op_binary(OP_OR, op_binary(OP_EQUAL, k, weak_int(0)), op_binary(OP_EQUAL, k, last));
}

static Node *as_spectrum_of_reals(Node *z, Transform transform) {
    if (!z) return NULL;
    Node *imaginary = op_part(z, PART_IMAGINARY);
    return op_complex(op_part(z, PART_REAL),
                      op_where(is_real_frequency(z, transform), weak_int(0), imaginary));
}

/* The first `count` of scale * ((1 + u) z + (1 - u) conj(flip(z))), with u = -i exp(-2 pi i k /
 * length), or for an inverse its conjugate. That passes between the frequencies of a real signal
 * and those of its pairs of reals taken as complex numbers. */
static Node *untangle(Node *z, Transform transform, int64_t count, double scale) {
    if (!z) return NULL;
    const int axis = transform.axis;
    const int64_t half = transform.length / 2;
    const plait_dtype real = dtype_part(z->dtype);
    Node *k = positions_like(z, axis, count);
    Node *rest = op_sub(weak_int(half), k);
    /* Both parts are sines of small angles, so that their zeros are exact. */
    const double step = M_PI / (double)transform.length;
    Node *first = op_mul(op_cast(op_binary(OP_MIN, k, rest), real), weak_float(-2 * step));
    Node *second =
        op_mul(op_cast(op_sub(rest, k), real), weak_float(transform.is_inverse ? step : -step));
    Node *u = op_complex(op_mul(op_unary(OP_SIN, first), weak_float(scale)),
                         op_mul(op_unary(OP_SIN, second), weak_float(scale)));
    Node *mirrored = cut_to(op_slice_axis(z, axis, BACKWARDS), axis, count);
    return op_add(op_mul(cut_to(z, axis, count), op_add(weak_float(scale), u)),
                  op_mul(conjugate(mirrored), op_sub(weak_float(scale), u)));
}

static Node *from_pairs(Node *x, Transform transform) {
    const int axis = transform.axis;
    const int64_t half = transform.length / 2;
    x = padded_to(x, axis, round_up(x->dims[axis], 2));
    Node *z = op_complex(op_slice_axis(x, axis, (plait_range){0, PLAIT_OPEN, 2}),
                         op_slice_axis(x, axis, (plait_range){1, PLAIT_OPEN, 2}));
    z = template_complex(z, (Transform){axis, half, false}, half + 1);
    return untangle(z, transform, half + 1, 0.5);
}

static Node *to_pairs(Node *x, Transform transform) {
    const int axis = transform.axis;
    const int64_t half = transform.length / 2;
    Node *z = as_spectrum_of_reals(padded_to(x, axis, half + 1), transform);
    z = template_complex(untangle(z, transform, half, 1), (Transform){axis, half, true}, half);
    z = reshape_along(z, axis, 1, half, 1);
    if (!z) return NULL;
    Node *is_first = op_binary(OP_EQUAL, positions_like(z, axis + 1, 2), weak_int(0));
    Node *reals = op_where(is_first, op_part(z, PART_REAL), op_part(z, PART_IMAGINARY));
    return reshape_along(reals, axis, 2, transform.length, 0);
}

/* The frequencies that are left out add to the real part what their mirror images do. */
static Node *to_real_part(Node *x, Transform transform) {
    Node *real = op_part(x, PART_REAL);
    Node *imaginary = op_part(x, PART_IMAGINARY);
    Node *is_single = is_real_frequency(x, transform);
    Node *z = op_complex(op_where(is_single, real, op_add(real, real)),
                         op_where(is_single, weak_int(0), op_add(imaginary, imaginary)));
    return op_part(template_complex(z, transform, transform.length), PART_REAL);
}

static Node *real_transform(Node *x, Transform transform, int64_t count) {
    const int64_t half = transform.length / 2;
    if (transform.length % 2 == 0 && half > 1 && fft_is_smooth(half)) {
        if (template_suits(x, transform.axis, half))
            return template_pass(x, transform, TRANSFORM_REAL, count);
        return (transform.is_inverse ? to_pairs : from_pairs)(x, transform);
    }
    if (transform.is_inverse) return to_real_part(x, transform);
    Node *z = op_complex(x, op_zeros_like(x));
    return as_spectrum_of_reals(template_complex(z, transform, count), transform);
}

static Node *transform_axis(FftKind kind, Node *x, int axis, int64_t length) {
    if (!x) return NULL;
    const Transform transform = {axis, length, kind == FFT_INVERSE || kind == FFT_TO_REAL};
    const bool is_real = kind == FFT_FROM_REAL || kind == FFT_TO_REAL;
    return (is_real ? real_transform : template_complex)(x, transform,
                                                         dft_output_length(kind, length));
}

/* Passes split the axis, so a tensor of high rank first has the other axes joined. */
static Node *transform_flattened(FftKind kind, Node *x, int axis, int64_t length) {
    plait_shape shape = node_shape(x);
    int64_t outer = 1;
    for (int i = 0; i < axis; i++) outer *= shape.dims[i];
    const int64_t given = shape.dims[axis];
    x = op_reshape(x, PLAIT_SHAPE(outer, given, x->count / (outer * given)));
    shape.dims[axis] = dft_output_length(kind, length);
    return op_reshape(transform_axis(kind, x, 1, length), shape);
}

Node *op_dft_template(FftKind kind, Node *x, int axis, int64_t length, double scale) {
    if (length > (fft_is_smooth(length) ? LONGEST_SMOOTH : LONGEST_OTHER)) {
        return REFUSE(PLAIT_ERROR_UNSUPPORTED,
                      "a transform of %" PRId64 " points is too long for %s", length,
                      node_device(x)->selector);
    }
    const bool has_room = x->rank + 2 <= PLAIT_MAX_RANK;
    x = op_stop_gradient(x);
    Node *y = x ? (has_room ? transform_axis : transform_flattened)(kind, x, axis, length) : NULL;
    return scaled(y, scale);
}
