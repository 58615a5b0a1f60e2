/* Filters that work along one spatial axis at a time: resizing, blurring and the spline's
 * prefilter. Each pass is a gather of taps inside a reduction. */
#include "ops/image/image.h"

#include <math.h>

enum { LONGEST_REACH = 1 << 20 };

/* Where each result along `axis` takes its taps from, and how much of each. Both broadcast to
 * (results, taps). Taps that are not `inside` have the value `border`, unless that is NULL. */
typedef struct {
    Node *places;
    Node *weights;
    Node *inside;
    double border;
} Taps;

/* From (results, taps) to where they lie among the axes of the gathered image. */
static Node *before_later_axes(Node *x, int later_count) {
    for (int i = 0; i < later_count; i++) x = op_expand_dims(x, -1);
    return x;
}

static Node *weigh_taps(Node *x, int axis, Taps taps) {
    if (!x || !taps.weights) return NULL;
    const int later_count = x->rank - 1 - axis;
    Node *values = op_cast(op_take(x, taps.places, axis), taps.weights->dtype);
    if (taps.inside) {
        values =
            op_where(before_later_axes(taps.inside, later_count), values, weak_float(taps.border));
    }
    const uint32_t tap_axis = 1U << (axis + 1);
    Node *terms = op_mul(values, before_later_axes(taps.weights, later_count));
    return op_drop_axes(op_reduce(OP_ADD, terms, tap_axis), tap_axis, false);
}

static Node *summing_to_one(Node *weights) {
    return op_div(weights, op_reduce(OP_ADD, weights, 1U << 1));
}

static Node *along_results(const Node *x, int64_t count) {
    return op_positions_along(node_device(x), 2, 0, count);
}

static Node *along_taps(const Node *x, int64_t count) {
    return op_positions_along(node_device(x), 2, 1, count);
}

/* The centres of `pixels`, counted in steps of which a pixel has 2 * `half_steps`. */
static Node *centres(Node *pixels, int64_t half_steps) {
    return op_add(op_mul(op_cast(pixels, PLAIT_I64), weak_int(2 * half_steps)),
                  weak_int(half_steps));
}

/* Distances are whole numbers of steps, 2 * old * size to the axis, so none is rounded. */
static Node *resize_axis(Node *x, int axis, int64_t size, const plait_resize_options *options) {
    static const int WIDTHS[] = {[PLAIT_RESIZE_LINEAR] = 2,
                                 [PLAIT_RESIZE_CUBIC] = 4,
                                 [PLAIT_RESIZE_LANCZOS] = 6,
                                 [PLAIT_RESIZE_BOX] = 1};
    const int64_t old = x->dims[axis];
    Node *centre = centres(along_results(x, size), old);
    if (options->filter == PLAIT_RESIZE_NEAREST) {
        Node *places = op_binary(OP_FLOOR_DIVIDE, centre, weak_int(2 * size));
        return op_take(x, op_flatten(op_cast(places, PLAIT_I32)), axis);
    }
    const int64_t half_unit = options->no_antialias ? size : max_i64(old, size);
    const int64_t reach = WIDTHS[options->filter] * half_unit;
    const int64_t count = min_i64(ceil_div(reach, size), old);
    Node *first =
        op_binary(OP_FLOOR_DIVIDE, op_add(centre, weak_int(size - reach)), weak_int(2 * size));
    first = op_binary(OP_MIN, op_binary(OP_MAX, first, weak_int(0)), weak_int(old - count));
    Node *places = op_add(op_cast(first, PLAIT_I32), along_taps(x, count));
    Node *steps = op_sub(centres(places, size), centre);
    Node *weights = NULL;
    if (options->filter == PLAIT_RESIZE_BOX) {
        weights = op_cast(op_binary(OP_AND, op_binary(OP_LESS, weak_int(-half_unit), steps),
                                    op_binary(OP_LESS_EQUAL, steps, weak_int(half_unit))),
                          working_dtype(x));
    } else {
        const LibraryFunction shape = {
            "image.pk", "resize_weight", {{"FILTER", (int)options->filter}}};
        Node *distance = op_div(op_cast(steps, working_dtype(x)), weak_int(2 * half_unit));
        weights = op_library_function(&shape, &distance, 1, NULL);
    }
    return weigh_taps(x, axis, (Taps){.places = places, .weights = summing_to_one(weights)});
}

static Node *resize(Node *image, const plait_shape *sizes, const plait_resize_options *given) {
    plait_resize_options options;
    if (check_image(image, sizes->rank) != PLAIT_OK || check_sizes(sizes) != PLAIT_OK ||
        struct_take(&options, sizeof options, given) != PLAIT_OK)
        return NULL;
    if ((unsigned)options.filter > PLAIT_RESIZE_BOX)
        return REFUSE(PLAIT_ERROR_ARGUMENT, "%d is not a filter", (int)options.filter);
    const int first = first_spatial_axis(image, sizes->rank);
    /* Shrinking comes first, and a pass along the last axis, which is the slowest, is smallest. */
    Node *x = image;
    for (int i = 0; x && i < sizes->rank; i++) {
        if (sizes->dims[i] < x->dims[first + i])
            x = resize_axis(x, first + i, sizes->dims[i], &options);
    }
    for (int i = sizes->rank - 1; x && i >= 0; i--) {
        if (sizes->dims[i] > x->dims[first + i])
            x = resize_axis(x, first + i, sizes->dims[i], &options);
    }
    return as_pixels_of(x, image);
}

/* The distance of each tap from its pixel. */
static Node *offsets(const Node *x, int64_t count) {
    return op_sub(along_taps(x, count), weak_int(count / 2));
}

static Node *addressed(Node *taps, int64_t size, plait_address_mode address) {
    const LibraryFunction function = {"image.pk", "addressed", {{"ADDRESS", (int)address}}};
    return op_library_function(&function, (Node *[]){taps, i32_scalar(size)}, 2, NULL);
}

static Node *convolve_axis(Node *x, int axis, Node *weights, plait_address_mode address,
                           double border) {
    if (!weights) return NULL;
    Node *taps = op_add(along_results(x, x->dims[axis]), offsets(x, weights->count));
    Node *places = addressed(taps, x->dims[axis], address);
    Node *inside = op_binary(OP_EQUAL, places, taps);
    if (!inside) return NULL;
    return weigh_taps(
        x, axis, (Taps){places, weights, address == PLAIT_ADDRESS_BORDER ? inside : NULL, border});
}

static plait_status prepare_blur(Node *image, int64_t spatial_rank, const plait_blur_options *given,
                                 plait_blur_options *options) {
    TRY(check_image(image, spatial_rank));
    TRY(struct_take(options, sizeof *options, given));
    if (options->truncate == 0) options->truncate = 4;
    if (!(options->truncate > 0))
        return FAIL(PLAIT_ERROR_ARGUMENT, "`truncate` is %g, not positive", options->truncate);
    return check_address(options->address);
}

static Node *gaussian_axis(Node *x, int axis, double sigma, const plait_blur_options *options) {
    if (!(sigma >= 0)) return REFUSE(PLAIT_ERROR_ARGUMENT, "a sigma is %g, not 0 or more", sigma);
    const double reach = sigma == 0 ? 0 : floor(options->truncate * sigma + 0.5);
    if (reach > LONGEST_REACH)
        return REFUSE(PLAIT_ERROR_UNSUPPORTED, "a sigma of %g reaches past 2^20 pixels", sigma);
    if (reach == 0) return x;
    Node *offset = op_cast(offsets(x, 2 * (int64_t)reach + 1), working_dtype(x));
    Node *exponent = op_mul(op_mul(offset, offset), weak_float(-0.5 / fmax(sigma * sigma, 1e-30)));
    return convolve_axis(x, axis, summing_to_one(op_unary(OP_EXP, exponent)), options->address,
                         options->border);
}

static Node *gaussian_blur(Node *image, const double *sigmas, size_t spatial_rank,
                           const plait_blur_options *given) {
    plait_blur_options options;
    if (prepare_blur(image, (int64_t)spatial_rank, given, &options) != PLAIT_OK ||
        REQUIRE(sigmas) != PLAIT_OK)
        return NULL;
    const int first = first_spatial_axis(image, (int)spatial_rank);
    Node *x = image;
    for (int i = 0; x && i < (int)spatial_rank; i++)
        x = gaussian_axis(x, first + i, sigmas[i], &options);
    return as_pixels_of(x, image);
}

static Node *box_blur(Node *image, const plait_shape *window, const plait_blur_options *given) {
    plait_blur_options options;
    if (prepare_blur(image, window->rank, given, &options) != PLAIT_OK) return NULL;
    const int first = first_spatial_axis(image, window->rank);
    Node *x = image;
    for (int i = 0; x && i < window->rank; i++) {
        const int64_t count = window->dims[i];
        if (count < 1 || count > LONGEST_REACH) {
            return REFUSE(count < 1 ? PLAIT_ERROR_ARGUMENT : PLAIT_ERROR_UNSUPPORTED,
                          "a window's sizes are from 1 to 2^20, not %s", shape_text(window).text);
        }
        if (count == 1) continue;
        Node *weights = op_full(node_device(x), working_dtype(x), PLAIT_SHAPE(1, count),
                                weak_float(1 / (double)count));
        x = convolve_axis(x, first + i, weights, options.address, options.border);
    }
    return as_pixels_of(x, image);
}

/* The inverse of the filter (1 4 1) / 6 falls by sqrt(3) - 2 with each pixel, so it is cut off
 * where that passes the precision. */
static Node *spline_weights(const Node *x) {
    Node *offset = offsets(x, x->dtype == PLAIT_F64 ? 59 : 29);
    Node *distance = op_cast(op_unary(OP_ABS, offset), x->dtype);
    return summing_to_one(op_binary(OP_POW, weak_float(sqrt(3) - 2), distance));
}

/* The coefficients just outside must be 0, as they are if the image goes on as an odd function
 * about those two places. */
static Node *spline_axis_within_zeros(Node *x, int axis) {
    const int64_t size = x->dims[axis];
    Node *weights = spline_weights(x);
    if (!weights) return NULL;
    Node *taps = op_add(along_results(x, size), offsets(x, weights->count));
    Node *phase = op_binary(OP_REMAINDER, taps, weak_int(2 * size + 2));
    Node *is_reflected = op_binary(OP_LESS, weak_int(size), phase);
    Node *wanted = op_where(is_reflected, op_sub(weak_int(2 * size), phase), phase);
    Node *places = addressed(wanted, size, PLAIT_ADDRESS_CLAMP);
    Node *inside = op_binary(OP_EQUAL, places, wanted);
    if (!inside) return NULL;
    return weigh_taps(x, axis,
                      (Taps){places, op_where(is_reflected, op_neg(weights), weights), inside, 0});
}

static Node *spline_filter(Node *image, int spatial_rank, const plait_sample_options *given) {
    plait_sample_options options;
    if (check_image(image, spatial_rank) != PLAIT_OK ||
        take_sample_options(given, &options) != PLAIT_OK)
        return NULL;
    /* At the pixels' centres, only the first coefficient outside counts. Clamping and mirroring
     * agree on that, and a border that is not finite spoils the edge whatever is done here. */
    const bool has_border = options.address == PLAIT_ADDRESS_BORDER && isfinite(options.border);
    const plait_address_mode address =
        options.address == PLAIT_ADDRESS_REPEAT ? PLAIT_ADDRESS_REPEAT : PLAIT_ADDRESS_MIRROR;
    Node *x = op_cast(image, working_dtype(image));
    if (has_border) x = op_sub(x, weak_float(options.border));
    for (int axis = first_spatial_axis(image, spatial_rank); x && axis < image->rank - 1; axis++) {
        x = has_border ? spline_axis_within_zeros(x, axis)
                       : convolve_axis(x, axis, spline_weights(x), address, 0);
    }
    return has_border ? op_add(x, weak_float(options.border)) : x;
}

plait_tensor plait_resize(plait_tensor image, plait_shape sizes,
                          const plait_resize_options *options) {
    RETURN_TENSOR(resize(call_tensor(image), &sizes, options));
}

plait_tensor plait_gaussian_blur(plait_tensor image, const double *sigmas, size_t spatial_rank,
                                 const plait_blur_options *options) {
    RETURN_TENSOR(gaussian_blur(call_tensor(image), sigmas, spatial_rank, options));
}

plait_tensor plait_box_blur(plait_tensor image, plait_shape window,
                            const plait_blur_options *options) {
    RETURN_TENSOR(box_blur(call_tensor(image), &window, options));
}

plait_tensor plait_spline_filter(plait_tensor image, int spatial_rank,
                                 const plait_sample_options *options) {
    RETURN_TENSOR(spline_filter(call_tensor(image), spatial_rank, options));
}
