/* Chooses how the kernel language's FFT computes a transform, and composes the real ones that its
 * template does not take whole. */
#include "ops/fft/template.h"

#include "kernel/fft_plan.h"
#include "kernel/fusion.h"
#include "ops/arrange.h"
#include "ops/fft/dft.h"
#include "ops/maths.h"

#include <inttypes.h>
#include <math.h>

/* The phases of a transform, or of a convolution four times as long, must fit in 32 bits. */
static const int64_t LONGEST_SMOOTH = INT64_C(1) << 31;
static const int64_t LONGEST_OTHER = INT64_C(1) << 30;

/* -i exp(-2 pi i k / length) / 2, or for an inverse its conjugate. Both parts are sines of small
 * angles, so that their zeros are exact. */
static Node *make_half_roots(const FftTable *table) {
    const plait_dtype real = dtype_part(table->x->dtype);
    const double step = M_PI / (double)table->transform.length;
    Node *k = table_positions(table);
    Node *rest = op_sub(weak_int(table->transform.length / 2), k);
    Node *first = op_mul(op_cast(op_binary(OP_MIN, k, rest), real), weak_float(2 * step));
    Node *second = op_mul(op_cast(op_sub(rest, k), real),
                          weak_float(table->transform.is_inverse ? -step : step));
    return scaled(op_complex(op_unary(OP_SIN, first), op_unary(OP_SIN, second)), -0.5);
}

static const FftTableKind HALF_ROOTS = {make_half_roots};

/* Passes between the frequencies of a real signal and those of its pairs of reals, taken as complex
 * numbers. Gives the first `count`, which for an inverse are half of what they should be. */
static Node *untangle(Node *z, Transform transform, int64_t count) {
    if (!z) return NULL;
    const int axis = transform.axis;
    Node *roots = template_table(&HALF_ROOTS, (FftTable){z, transform, count, 0});
    Node *mirrored = cut_to(along(z, axis, PLAIT_OPEN, PLAIT_OPEN, -1), axis, count);
    return op_add(op_mul(cut_to(z, axis, count), op_add(weak_float(0.5), roots)),
                  op_mul(op_conj(mirrored), op_sub(weak_float(0.5), roots)));
}

static Node *from_pairs(Node *x, Transform transform) {
    const int axis = transform.axis;
    const int64_t half = transform.length / 2;
    x = padded_to(x, axis, round_up(x->dims[axis], 2));
    Node *z = op_complex(along(x, axis, 0, PLAIT_OPEN, 2), along(x, axis, 1, PLAIT_OPEN, 2));
    return untangle(template_complex(z, (Transform){axis, half, false}, half + 1), transform,
                    half + 1);
}

static Node *to_pairs(Node *x, Transform transform) {
    const int axis = transform.axis;
    const int64_t half = transform.length / 2;
    Node *z = with_real_ends(padded_to(x, axis, half + 1), axis, transform.length);
    z = template_complex(untangle(z, transform, half), (Transform){axis, half, true}, half);
    z = reshape_along(z, axis, 1, half, 1);
    if (!z) return NULL;
    Node *part = op_positions_along(node_device(z), z->rank, axis + 1, 2);
    Node *reals = op_where(op_binary(OP_EQUAL, part, weak_int(0)), op_part(z, PART_REAL),
                           op_part(z, PART_IMAGINARY));
    return reshape_along(scaled(reals, 2), axis, 2, transform.length, 0);
}

/* The frequencies that are left out add to the real part what their mirror images do. */
static Node *to_real_part(Node *x, Transform transform) {
    Node *z = scale_first_and(with_real_ends(x, transform.axis, transform.length), transform.axis,
                              unpaired_frequency(transform.length), 0.5);
    return scaled(op_part(template_complex(z, transform, transform.length), PART_REAL), 2);
}

static Node *real_transform(Node *x, Transform transform, int64_t count) {
    const int64_t half = transform.length / 2;
    if (transform.length % 2 == 0 && half > 1 && fft_is_smooth(half)) {
        if (template_suits(x, transform.axis, half))
            return template_pass(x, transform, TRANSFORM_REAL, count);
        return (transform.is_inverse ? to_pairs : from_pairs)(x, transform);
    }
    if (transform.is_inverse) return to_real_part(x, transform);
    Node *z = template_complex(op_complex(x, op_zeros_like(x)), transform, count);
    return with_real_ends(z, transform.axis, transform.length);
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
    const int64_t outer = size_between(x, 0, axis);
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
