/* Resizing, one spatial axis at a time. */
#include "ops/image/image.h"
#include "ops/maths.h"
#include "ops/split/placing.h"

/* Up to this many taps are added one by one, which is faster than so short a reduction. */
enum { FEW_TAPS = 8 };

static Node *weighted(Node *x, int axis, Node *places, Node *weights) {
    for (int later = axis + 1; later < x->rank; later++) weights = op_expand_dims(weights, -1);
    return op_mul(op_cast(op_take(x, places, axis), working_dtype(x)), weights);
}

static Node *column(Node *matrix, int64_t k) {
    return op_flatten(op_part_along(matrix, 1, k, k + 1));
}

/* Each result along `axis` from its taps at `places`. Those and their weights, which are scaled to
 * sum to 1, have the shape (results, taps). */
static Node *weigh_taps(Node *x, int axis, Node *places, Node *weights) {
    weights = op_div(weights, op_reduce(OP_ADD, weights, 1U << 1));
    x = op_whole_along(x, axis);
    if (!weights || !x) return NULL;
    if (weights->dims[1] > FEW_TAPS) {
        const uint32_t taps = 1U << (axis + 1);
        return op_drop_axes(op_reduce(OP_ADD, weighted(x, axis, places, weights), taps), taps,
                            false);
    }
    Node *sum = NULL;
    for (int64_t k = 0; k < weights->dims[1]; k++) {
        Node *term = weighted(x, axis, column(places, k), column(weights, k));
        sum = k == 0 ? term : op_add(sum, term);
    }
    return sum;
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
    Node *nearest = op_cast(op_binary(OP_FLOOR_DIVIDE, centre, weak_int(2 * size)), PLAIT_I32);
    if (options->filter == PLAIT_RESIZE_NEAREST) return op_take(x, op_flatten(nearest), axis);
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
    /* A weight of 0 would not stop a NaN from a pixel that the filter does not reach. */
    places = op_where(equals(weights, 0), nearest, places);
    return weigh_taps(x, axis, places, weights);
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

plait_tensor plait_resize(plait_tensor image, plait_shape sizes,
                          const plait_resize_options *options) {
    RETURN_TENSOR(resize(call_tensor(image), &sizes, options));
}
