/* Sampling on texture hardware, as a launch of kernels/texture_sample.pk. */
#include "ops/image/image.h"

#include "ops/launch.h"
#include "ops/rule.h"
#include "ops/split/placing.h"

/* The kernel counts its elements in 32 bits. */
enum { MOST_CHANNELS = 4, MOST_POINTS = 1 << 30, GROUP_SIZE = 128 };

static plait_status check(const Sampling *sampling, int64_t channels) {
    const Node *image = sampling->image;
    TRY(device_check_feature(node_device(image), PLAIT_FEATURE_TEXTURES));
    if (image->dtype != PLAIT_U8 && image->dtype != PLAIT_F16 && image->dtype != PLAIT_F32) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "texture hardware takes an image of u8, f16 or f32, not %s",
                    plait_dtype_name(image->dtype));
    }
    if (sampling->dtype != PLAIT_F32)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "texture hardware cannot take coordinates of f64");
    if (channels < 1 || channels > MOST_CHANNELS ||
        size_between(image, 0, sampling->batch_rank) != 1) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "texture hardware takes one image of 1 to %d channels, with no batch, not "
                    "shape %s with %d spatial axes",
                    MOST_CHANNELS, node_shape_text(image).text, sampling->spatial_rank);
    }
    if (sampling->coordinates->count / sampling->spatial_rank <= MOST_POINTS) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_UNSUPPORTED, "texture hardware takes at most 2^30 points at once");
}

static Node *launch(const Sampling *sampling, int64_t channels) {
    static const char *const DIGITS[] = {"0", "1", "2", "3", "4"};
    const plait_sample_options *options = &sampling->options;
    Node *image = op_stop_gradient(sampling->image);
    if (!image) return NULL;
    plait_shape unbatched = {.rank = sampling->spatial_rank + 1};
    for (int axis = 0; axis < unbatched.rank; axis++)
        unbatched.dims[axis] = image->dims[sampling->batch_rank + axis];
    const int64_t points = size_between(sampling->coordinates, 0, sampling->coordinates->rank - 1);
    const plait_constant constants[] = {{"T", plait_dtype_name(image->dtype)},
                                        {"RANK", DIGITS[sampling->spatial_rank]},
                                        {"CHANNELS", DIGITS[channels]},
                                        {"FILTER", DIGITS[options->filter]},
                                        {"ADDRESS", DIGITS[options->address]}};
    const LibraryKernel kernel = {
        .file = "texture_sample.pk", .constants = constants, .constant_count = COUNT_OF(constants)};
    Node *arguments[] = {op_reshape(image, unbatched),
                         op_stop_gradient(sampling->coordinates),
                         op_blank(node_device(image), PLAIT_F32, sampling->shape),
                         weak_int(points),
                         weak_float(options->border),
                         weak_int(options->normalized)};
    Node *values = NULL;
    return launch_library(&kernel, ceil_div(points, GROUP_SIZE), arguments, &values) == PLAIT_OK
               ? values
               : NULL;
}

static Node *launch_on_part(const void *context, Node *const *operands, Stretch stretch) {
    Sampling part = *(const Sampling *)context;
    part.image = operands[0];
    part.coordinates = operands[1];
    if (stretch.axis != PLAIT_REPLICATED)
        part.shape.dims[stretch.axis] = stretch.stop - stretch.start;
    return launch(&part, part.shape.dims[part.shape.rank - 1]);
}

static Node *pass_cotangent(Node *const *given, size_t input) {
    (void)input;
    return given[2];
}

/* The exact values stand in for the hardware's in differentiation, which need not compute them. */
Node *sample_by_hardware(const Sampling *sampling) {
    static const NodeRule RULE = {pass_cotangent, 1};
    const int64_t channels = sampling->shape.dims[sampling->shape.rank - 1];
    if (check(sampling, channels) != PLAIT_OK) return NULL;
    const PartWork work = {launch_on_part, sampling, 2, .shared = 1,
                           .free_axes = ~(1U << (sampling->shape.rank - 1))};
    Node *values = op_by_parts(&work, (Node *[]){sampling->image, sampling->coordinates});
    if (!values || !(sampling->image->tapes | sampling->coordinates->tapes)) return values;
    return with_node_rule(&RULE, (Node *[]){sample_exactly(sampling)}, values);
}
