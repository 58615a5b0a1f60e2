/* What makes a tensor an image, and a part of one. */
#include "ops/image/image.h"

#include <inttypes.h>

/* A period of a mirrored image, or the farthest tap, then fits an i32. */
enum { LARGEST_SIZE = 1 << 28 };

static plait_status check_spatial_rank(int64_t spatial_rank) {
    if (spatial_rank >= 1 && spatial_rank <= PLAIT_MAX_SPATIAL_RANK) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "an image has 1 to 3 spatial axes, not %" PRId64, spatial_rank);
}

plait_status check_sizes(const plait_shape *sizes) {
    TRY(check_spatial_rank(sizes->rank));
    for (int axis = 0; axis < sizes->rank; axis++) {
        if (sizes->dims[axis] >= 1 && sizes->dims[axis] <= LARGEST_SIZE) continue;
        return FAIL(sizes->dims[axis] < 1 ? PLAIT_ERROR_SHAPE : PLAIT_ERROR_UNSUPPORTED,
                    "an image's sizes are from 1 to 2^28, not %s", shape_text(sizes).text);
    }
    return PLAIT_OK;
}

plait_status check_real(const Node *x, const char *what) {
    if (dtype_is_integer(x->dtype) || dtype_is_float(x->dtype)) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_DTYPE, "%s must be integers or real floats, not %s", what,
                plait_dtype_name(x->dtype));
}

plait_status check_image(Node *image, int64_t spatial_rank) {
    if (!on_device(image)) return status_of(NULL);
    TRY(check_real(image, "pixels"));
    TRY(check_spatial_rank(spatial_rank));
    if (image->rank <= spatial_rank) {
        return FAIL(PLAIT_ERROR_SHAPE,
                    "an image of shape %s lacks %d spatial axes and then one for its channels",
                    node_shape_text(image).text, (int)spatial_rank);
    }
    const plait_shape sizes = plait_shape_from(
        image->dims + first_spatial_axis(image, (int)spatial_rank), (size_t)spatial_rank);
    return check_sizes(&sizes);
}

plait_status check_address(plait_address_mode address) {
    if ((unsigned)address <= PLAIT_ADDRESS_BORDER) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not an address mode", (int)address);
}

plait_status take_sample_options(const plait_sample_options *given, plait_sample_options *options) {
    TRY(struct_take(options, sizeof *options, given));
    if ((unsigned)options->filter > PLAIT_FILTER_CUBIC)
        return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a filter", (int)options->filter);
    return check_address(options->address);
}

Node *as_pixels_of(Node *x, const Node *image) {
    return op_cast(dtype_is_integer(image->dtype) ? op_unary(OP_ROUND, x) : x, image->dtype);
}

static Node *crop(Node *image, const plait_shape *start, const plait_shape *sizes) {
    if (check_image(image, sizes->rank) != PLAIT_OK || check_spatial_rank(start->rank) != PLAIT_OK)
        return NULL;
    const int first = first_spatial_axis(image, sizes->rank);
    Node *part = image;
    for (int i = 0; i < sizes->rank; i++) {
        const int64_t from = start->dims[i];
        if (start->rank != sizes->rank || from < 0 || sizes->dims[i] < 0 ||
            sizes->dims[i] > image->dims[first + i] - from) {
            return REFUSE(PLAIT_ERROR_SHAPE, "sizes %s from %s do not lie within shape %s",
                          shape_text(sizes).text, shape_text(start).text,
                          node_shape_text(image).text);
        }
        part = op_part_along(part, first + i, from, from + sizes->dims[i]);
    }
    return part;
}

plait_tensor plait_crop(plait_tensor image, plait_shape start, plait_shape sizes) {
    RETURN_VIEW(crop(call_tensor(image), &start, &sizes));
}
