/* Colour conversion, as the formula of kernels/color.pk at every element of the result. */
#include "ops/image/image.h"

static const struct {
    const char *name;
    int channels;
} SPACES[] = {[PLAIT_COLOR_RGB] = {"RGB", 3},
              [PLAIT_COLOR_RGBA] = {"RGBA", 4},
              [PLAIT_COLOR_BGR] = {"BGR", 3},
              [PLAIT_COLOR_BGRA] = {"BGRA", 4},
              [PLAIT_COLOR_GRAY] = {"grey", 1},
              [PLAIT_COLOR_GRAY_ALPHA] = {"grey with alpha", 2},
              [PLAIT_COLOR_HSV] = {"HSV", 3},
              [PLAIT_COLOR_YCBCR] = {"YCbCr", 3},
              [PLAIT_COLOR_LINEAR_RGB] = {"linear RGB", 3},
              [PLAIT_COLOR_LINEAR_RGBA] = {"linear RGBA", 4}};

static plait_status check_space(plait_color_space space) {
    if ((unsigned)space < COUNT_OF(SPACES)) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a colour space", (int)space);
}

static plait_status check_conversion(const Node *image, plait_color_space from,
                                     plait_color_space to) {
    TRY(check_space(from));
    TRY(check_space(to));
    if (!dtype_is_float(image->dtype) && image->dtype != PLAIT_U8 && image->dtype != PLAIT_U16) {
        return FAIL(PLAIT_ERROR_DTYPE, "colours must be u8, u16 or real floats, not %s",
                    plait_dtype_name(image->dtype));
    }
    if (image->rank > 0 && image->dims[image->rank - 1] == SPACES[from].channels) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "%s needs a last axis of size %d, not shape %s",
                SPACES[from].name, SPACES[from].channels, node_shape_text(image).text);
}

static Node *convert_color(Node *image, plait_color_space from, plait_color_space to) {
    enum { MOST_CHANNELS = 4 };
    if (!image || check_conversion(image, from, to) != PLAIT_OK) return NULL;
    if (from == to) return image;
    const int last = image->rank - 1;
    const plait_dtype dtype = working_dtype(image);
    const plait_shape shape = shape_with_size(node_shape(image), last, SPACES[to].channels);
    const double full = dtype_is_float(image->dtype) ? 1 : (double)dtype_highest(image->dtype);
    Node *arguments[MOST_CHANNELS + 2];
    for (int i = 0; i < MOST_CHANNELS; i++) {
        const int64_t channel = min_i64(i, SPACES[from].channels - 1);
        arguments[i] =
            op_cast(op_broadcast(op_part_along(image, last, channel, channel + 1), shape), dtype);
    }
    arguments[MOST_CHANNELS] = typed_scalar(dtype, full);
    arguments[MOST_CHANNELS + 1] = op_broadcast(
        op_positions_along(node_device(image), shape.rank, last, shape.dims[last]), shape);
    const LibraryFunction function = {
        "color.pk", "converted", {{"FROM", (int)from}, {"TO", (int)to}}};
    return as_pixels_of(op_library_function(&function, arguments, COUNT_OF(arguments), NULL),
                        image);
}

plait_tensor plait_convert_color(plait_tensor image, plait_color_space from, plait_color_space to) {
    RETURN_TENSOR(convert_color(call_tensor(image), from, to));
}
