/* Sampling, as the formulas of kernels/image.pk around gathers from the image. The coordinates keep
 * their axes throughout. */
#include "ops/image/image.h"

#include "ops/rule.h"
#include "ops/split/placing.h"

/* Up to this many, each channel works out its taps again, so that one kernel does everything. */
enum { FEW_CHANNELS = 4 };

/* A table has the shape (batch..., 1..., pixels, channels), and the rank of its indices. The
 * gradient that its broadcast would give is as large as the image for every point. */
static Node *table_gradient(Node *const *given, size_t input) {
    if (input != 0) return no_gradient();
    Node *table = given[0];
    const int last = table->rank - 1;
    const int64_t channels = table->dims[last];
    const plait_dtype wide = table->count > INT32_MAX ? PLAIT_I64 : PLAIT_I32;
    Node *positions = op_positions(node_device(table), node_shape(table));
    Node *index = op_add(op_mul(op_cast(given[1], wide), weak_int(channels)),
                         op_part_along(positions, last - 1, 0, 1));
    Node *zeros = op_widen(op_zeros_like(table));
    /* With a split axis first, flattening moves nothing between members. */
    const plait_axes split = PLAIT_AXES(split_of(given[1]) ? split_of(given[1])->axis : 0);
    Node *values = op_flatten(op_moveaxis(op_widen(given[3]), split, PLAIT_AXES(0)));
    index = op_flatten(op_moveaxis(index, split, PLAIT_AXES(0)));
    Node *sums = op_scatter(OP_ADD, op_flatten(zeros), values, index, 0);
    return op_cast(op_reshape(sums, node_shape(table)), table->dtype);
}

static Node *look_up(const FormulaTable *table, Node *index) {
    static const NodeRule RULE = {table_gradient, 2};
    Node *values = table->values;
    const int axis = values->rank - 2;
    const plait_shape others = shape_with_size(node_shape(values), axis, 1);
    plait_shape shape = node_shape(index);
    shape_broadcast(&shape, &others);
    index = op_broadcast(index, shape);
    Node *spread =
        op_broadcast(op_stop_gradient(values), shape_with_size(shape, axis, values->dims[axis]));
    Node *pixels = op_gather(spread, index, axis);
    return values->tapes ? with_node_rule(&RULE, (Node *[]){values, index}, pixels) : pixels;
}

static Node *table_of(const Sampling *sampling, int rank) {
    Node *image = sampling->image;
    plait_shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        shape.dims[axis] = axis < sampling->batch_rank ? image->dims[axis] : 1;
    shape.dims[rank - 2] = size_between(image, sampling->batch_rank, image->rank - 1);
    shape.dims[rank - 1] = image->dims[image->rank - 1];
    return op_reshape(image, shape);
}

/* The taps of a cubic filter do not fit one kernel side by side. So its lines lie along a new axis
 * after the batch, which is then summed. A single point takes that axis too, for its gathers. */
Node *sample_exactly(const Sampling *sampling) {
    const plait_sample_options *options = &sampling->options;
    const int rank = sampling->spatial_rank;
    const int batch_rank = sampling->batch_rank;
    const int lines = options->filter == PLAIT_FILTER_CUBIC ? 1 << 2 * (rank - 1) : 1;
    Node *coordinates = sampling->coordinates;
    if (lines > 1 || coordinates->rank == batch_rank + 1)
        coordinates = op_expand_dims(coordinates, batch_rank);
    if (!coordinates) return NULL;
    const int last = coordinates->rank - 1;
    const int64_t channels = sampling->shape.dims[sampling->shape.rank - 1];
    plait_shape shape =
        shape_with_size(node_shape(coordinates), last, channels <= FEW_CHANNELS ? channels : 1);
    for (int axis = 0; axis < batch_rank; axis++) shape.dims[axis] = sampling->shape.dims[axis];
    shape.dims[batch_rank] *= lines;

    Node *arguments[MOST_FUNCTION_ARGUMENTS];
    size_t count = 2 * (size_t)PLAIT_MAX_SPATIAL_RANK;
    for (int i = 0; i < PLAIT_MAX_SPATIAL_RANK; i++) {
        const int64_t size = i < rank ? sampling->image->dims[batch_rank + i] : 1;
        Node *x = i < rank ? op_broadcast(op_part_along(coordinates, last, i, i + 1), shape)
                           : typed_scalar(sampling->dtype, 0);
        if (options->normalized) x = op_sub(op_mul(x, weak_int(size)), weak_float(0.5));
        arguments[i] = x;
        arguments[PLAIT_MAX_SPATIAL_RANK + i] = i32_scalar(size);
    }
    arguments[count++] = typed_scalar(sampling->dtype, options->border);
    if (lines > 1) {
        Node *line = op_positions_along(node_device(coordinates), shape.rank, batch_rank, lines);
        arguments[count++] = op_broadcast(line, shape);
    }
    const LibraryFunction function = {
        "image.pk",
        lines > 1 ? "sampled_line" : "sampled",
        {{"FILTER", (int)options->filter}, {"ADDRESS", (int)options->address}, {"RANK", rank}}};
    const FormulaTable table = {look_up, table_of(sampling, shape.rank)};
    Node *values = table.values ? op_library_function(&function, arguments, count, &table) : NULL;
    if (lines > 1) values = op_reduce(OP_ADD, values, 1U << batch_rank);
    return op_reshape(values, sampling->shape);
}

static plait_status shape_result(Sampling *sampling, const Node *coordinates) {
    const Node *image = sampling->image;
    const int last = coordinates->rank - 1;
    sampling->shape = shape_with_size(node_shape(coordinates), last, image->dims[image->rank - 1]);
    for (int axis = 0; axis < sampling->batch_rank; axis++) {
        const int64_t size = sampling->shape.dims[axis] = image->dims[axis];
        if (axis < last && (coordinates->dims[axis] == size || coordinates->dims[axis] == 1))
            continue;
        return FAIL(PLAIT_ERROR_SHAPE,
                    "coordinates of shape %s do not begin with the batch axes of an image of shape "
                    "%s and %d spatial axes",
                    node_shape_text(coordinates).text, node_shape_text(image).text,
                    sampling->spatial_rank);
    }
    return PLAIT_OK;
}

static plait_status prepare(Sampling *sampling, Node *image, Node *coordinates) {
    Device *device = NULL;
    if (coordinates->rank == 0) {
        return FAIL(PLAIT_ERROR_SHAPE,
                    "the coordinates need a last axis with an element for each spatial axis");
    }
    const int64_t spatial_rank = coordinates->dims[coordinates->rank - 1];
    TRY(check_image(image, spatial_rank));
    TRY(check_real(coordinates, "coordinates"));
    TRY(common_device((Node *[]){image, coordinates}, 2, &device));
    sampling->image = image;
    sampling->spatial_rank = (int)spatial_rank;
    sampling->batch_rank = first_spatial_axis(image, sampling->spatial_rank);
    double pixels = 1;
    for (int i = 0; i < spatial_rank; i++) pixels *= (double)image->dims[sampling->batch_rank + i];
    if (pixels > INT32_MAX) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "an image of shape %s has 2^31 pixels or more",
                    node_shape_text(image).text);
    }
    TRY(shape_result(sampling, coordinates));
    sampling->dtype = image->dtype == PLAIT_F64 ? PLAIT_F64 : working_dtype(coordinates);
    sampling->coordinates = op_cast(coordinates, sampling->dtype);
    return status_of(sampling->coordinates);
}

Node *op_sample(Node *image, Node *coordinates, const plait_sample_options *options) {
    Sampling sampling;
    if (!image || !coordinates || take_sample_options(options, &sampling.options) != PLAIT_OK ||
        prepare(&sampling, image, coordinates) != PLAIT_OK)
        return NULL;
    return (sampling.options.texture_hardware ? sample_by_hardware : sample_exactly)(&sampling);
}

plait_tensor plait_sample(plait_tensor image, plait_tensor coordinates,
                          const plait_sample_options *options) {
    RETURN_TENSOR(op_sample(call_tensor(image), call_tensor(coordinates), options));
}
