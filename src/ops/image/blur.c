/* Blurring, and the spline's prefilter. Along each spatial axis in turn, the image is extended at
 * both ends, and shifted views of it are summed. */
#include "ops/image/image.h"

#include <math.h>
#include <stdlib.h>

/* The terms of a long filter are summed in blocks, which keeps it accurate. */
enum { LONGEST_REACH = 1 << 12, BLOCK_TERMS = 64 };

typedef struct {
    plait_address_mode address;
    double border;
    bool is_odd; /* Instead, the image goes on as an odd function about the pixels just outside. */
} Outside;

static Node *addressed(Node *pixels, int64_t size, plait_address_mode address) {
    const LibraryFunction function = {"image.pk", "addressed", {{"ADDRESS", (int)address}}};
    return op_library_function(&function, (Node *[]){pixels, i32_scalar(size)}, 2, NULL);
}

static Node *odd_margin(Node *x, int axis, Node *pixels) {
    const int64_t size = x->dims[axis];
    Node *phase = op_binary(OP_REMAINDER, pixels, weak_int(2 * size + 2));
    Node *is_reflected = op_binary(OP_LESS, weak_int(size), phase);
    Node *wanted = op_where(is_reflected, op_sub(weak_int(2 * size), phase), phase);
    Node *places = addressed(wanted, size, PLAIT_ADDRESS_CLAMP);
    Node *values = op_where(op_binary(OP_EQUAL, places, wanted),
                            op_take(x, op_flatten(places), axis), weak_int(0));
    return op_where(is_reflected, op_neg(values), values);
}

/* The `count` pixels from `start`, which all lie outside. */
static Node *margin(Node *x, int axis, int64_t start, int64_t count, const Outside *outside) {
    Device *device = node_device(x);
    Node *pixels = op_add(op_positions_along(device, x->rank, axis, count), weak_int(start));
    if (outside->is_odd) return odd_margin(x, axis, pixels);
    if (outside->address != PLAIT_ADDRESS_BORDER)
        return op_take(x, op_flatten(addressed(pixels, x->dims[axis], outside->address)), axis);
    return op_full(device, working_dtype(x), shape_with_size(node_shape(x), axis, count),
                   weak_float(outside->border));
}

/* The terms from `first` of a filter of `count` taps, each with its mirror image. */
static Node *sum_block(Node *extended, int axis, const double *weights, int64_t count,
                       int64_t first) {
    const int64_t size = extended->dims[axis] - (count - 1);
    Node *sum = extended;
    for (int64_t k = first; sum && k < first + BLOCK_TERMS && 2 * k < count; k++) {
        const int64_t twin = count - 1 - k;
        Node *term = op_part_along(extended, axis, k, k + size);
        if (twin != k) term = op_add(term, op_part_along(extended, axis, twin, twin + size));
        term = op_mul(term, weak_float(weights[k]));
        sum = k == first ? term : op_add(sum, term);
    }
    return sum;
}

/* Of the first half of `count` weights, the middle one included, which the second half mirrors. */
static Node *convolve(Node *x, int axis, const double *weights, int64_t count,
                      const Outside *outside) {
    const int64_t size = x->dims[axis];
    Node *parts[] = {margin(x, axis, -(count / 2), count / 2, outside), x,
                     margin(x, axis, size, (count - 1) / 2, outside)};
    for (size_t i = 0; i < COUNT_OF(parts); i++) parts[i] = op_cast(parts[i], working_dtype(x));
    Node *extended = op_concat(parts, COUNT_OF(parts), axis);
    Node *sum = extended;
    for (int64_t first = 0; sum && 2 * first < count; first += BLOCK_TERMS) {
        Node *block = sum_block(extended, axis, weights, count, first);
        sum = first == 0 ? block : op_add(sum, block);
    }
    return sum;
}

/* The shape of a filter: its height at a distance from the middle. */
typedef double (*Profile)(double distance, double width);

static double gaussian(double distance, double sigma) {
    return exp(-0.5 * (distance / sigma) * (distance / sigma));
}

static double geometric(double distance, double ratio) {
    return pow(ratio, distance);
}

static Node *filter_axis(Node *x, int axis, Profile profile, double width, int64_t count,
                         const Outside *outside) {
    if (count == 1) return x;
    const int64_t middle = (count - 1) / 2;
    double *weights = calloc((size_t)middle + 1, sizeof *weights);
    if (!weights) return REFUSE(PLAIT_ERROR_MEMORY, "out of host memory");
    double total = 0;
    for (int64_t k = 0; k <= middle; k++) {
        weights[k] = profile((double)(middle - k), width);
        total += 2 * k + 1 == count ? weights[k] : 2 * weights[k];
    }
    for (int64_t k = 0; k <= middle; k++) weights[k] /= total;
    Node *result = convolve(x, axis, weights, count, outside);
    free(weights);
    return result;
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

static Node *gaussian_blur(Node *image, const double *sigmas, size_t spatial_rank,
                           const plait_blur_options *given) {
    plait_blur_options options;
    if (prepare_blur(image, (int64_t)spatial_rank, given, &options) != PLAIT_OK ||
        REQUIRE(sigmas) != PLAIT_OK)
        return NULL;
    const Outside outside = {options.address, options.border, false};
    const int first = first_spatial_axis(image, (int)spatial_rank);
    Node *x = image;
    for (int i = 0; x && i < (int)spatial_rank; i++) {
        const double sigma = sigmas[i];
        if (!(sigma >= 0))
            return REFUSE(PLAIT_ERROR_ARGUMENT, "a sigma is %g, not 0 or more", sigma);
        const double reach = sigma == 0 ? 0 : floor(options.truncate * sigma + 0.5);
        if (reach > LONGEST_REACH) {
            return REFUSE(PLAIT_ERROR_UNSUPPORTED, "a sigma of %g reaches past %d pixels", sigma,
                          LONGEST_REACH);
        }
        x = filter_axis(x, first + i, gaussian, sigma, 2 * (int64_t)reach + 1, &outside);
    }
    return as_pixels_of(x, image);
}

static Node *box_blur(Node *image, const plait_shape *window, const plait_blur_options *given) {
    plait_blur_options options;
    if (prepare_blur(image, window->rank, given, &options) != PLAIT_OK) return NULL;
    const Outside outside = {options.address, options.border, false};
    const int first = first_spatial_axis(image, window->rank);
    Node *x = image;
    for (int i = 0; x && i < window->rank; i++) {
        const int64_t count = window->dims[i];
        if (count < 1 || count / 2 > LONGEST_REACH) {
            return REFUSE(count < 1 ? PLAIT_ERROR_ARGUMENT : PLAIT_ERROR_UNSUPPORTED,
                          "a window's sizes are from 1 to %d, not %s", 2 * LONGEST_REACH + 1,
                          shape_text(window).text);
        }
        x = filter_axis(x, first + i, geometric, 1, count, &outside);
    }
    return as_pixels_of(x, image);
}

/* The inverse of the filter (1 4 1) / 6 falls by sqrt(3) - 2 with each pixel, so it is cut off
 * where that passes the precision.
 *
 * At the pixels' centres, only the first coefficient outside counts. Clamping and mirroring agree
 * on that, and an odd function makes it 0. A border that is not finite spoils the edge in any case.
 */
static Node *spline_filter(Node *image, int spatial_rank, const plait_sample_options *given) {
    plait_sample_options options;
    if (check_image(image, spatial_rank) != PLAIT_OK ||
        take_sample_options(given, &options) != PLAIT_OK)
        return NULL;
    const Outside outside = {
        options.address == PLAIT_ADDRESS_REPEAT ? PLAIT_ADDRESS_REPEAT : PLAIT_ADDRESS_MIRROR,
        .is_odd = options.address == PLAIT_ADDRESS_BORDER && isfinite(options.border)};
    const int64_t count = image->dtype == PLAIT_F64 ? 59 : 29;
    Node *x = op_cast(image, working_dtype(image));
    if (outside.is_odd) x = op_sub(x, weak_float(options.border));
    for (int axis = first_spatial_axis(image, spatial_rank); x && axis < image->rank - 1; axis++)
        x = filter_axis(x, axis, geometric, sqrt(3) - 2, count, &outside);
    return outside.is_odd ? op_add(x, weak_float(options.border)) : x;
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
