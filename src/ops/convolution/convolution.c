/* A convolution ties an input, a weight and an output. Computing any one from the other two is
 * linear in each, and its gradients are the other two such computations. */
#include "ops/convolution/methods.h"
#include "ops/maths.h"
#include "ops/rule.h"

#include <inttypes.h>

/* What the rule is given. Without a bias, that is a scalar on the host. */
enum {
    AT_FIRST,
    AT_SECOND,
    AT_BIAS,
    AT_WANTED,
    AT_SLIDES,
    AT_RESULT = AT_SLIDES + SLIDE_SCALARS,
    AT_COTANGENT
};

static Node *convolve(const Convolution *sizes, ConvolutionTensor wanted, Node *const tensors[3],
                      Node *bias);

static ConvolutionTensor operand_of(ConvolutionTensor wanted, size_t index) {
    return (ConvolutionTensor)(index + (index >= (size_t)wanted));
}

static Node *through_convolution(Node *const *given, size_t input) {
    Node *cotangent = given[AT_COTANGENT];
    if (input == AT_BIAS) {
        Node *sums = op_reduce(OP_ADD, op_widen(cotangent), 1 << 0 | 1 << 2 | 1 << 3);
        return op_cast(op_flatten(sums), cotangent->dtype);
    }
    const ConvolutionTensor wanted = (ConvolutionTensor)given[AT_WANTED]->scalar.integer;
    Node *tensors[3];
    tensors[wanted] = cotangent;
    for (size_t i = AT_FIRST; i <= AT_SECOND; i++) tensors[operand_of(wanted, i)] = given[i];
    const Node *x = tensors[CONVOLUTION_INPUT];
    const Node *weight = tensors[CONVOLUTION_WEIGHT];
    const int64_t groups = x->dims[1] / weight->dims[1];
    Convolution sizes = {.batch = x->dims[0],
                         .groups = groups,
                         .channels = weight->dims[1],
                         .filters = weight->dims[0] / groups};
    slides_from_scalars(given + AT_SLIDES, x, tensors[CONVOLUTION_OUTPUT], sizes.axes);
    return convolve(&sizes, operand_of(wanted, input), tensors, NULL);
}

static Node *add_bias(Node *sums, Node *bias) {
    return bias ? op_add(sums, op_widen(op_reshape(bias, PLAIT_SHAPE(bias->count, 1, 1)))) : sums;
}

/* The tensors have rank 4 and one dtype, as does `bias` unless it is NULL. */
static Node *convolve(const Convolution *sizes, ConvolutionTensor wanted, Node *const tensors[3],
                      Node *bias) {
    static const NodeRule rule = {through_convolution, AT_RESULT};
    Node *first = tensors[operand_of(wanted, AT_FIRST)];
    Node *second = tensors[operand_of(wanted, AT_SECOND)];
    if (!first || !second) return NULL;
    const plait_dtype dtype = first->dtype;
    Node *zeros = op_full(node_device(first), dtype, convolution_shape(sizes, wanted), weak_int(0));
    if (!zeros || zeros->count == 0 || first->count == 0 || second->count == 0)
        return op_cast(add_bias(zeros, bias), dtype);
    Node *inputs[AT_RESULT] = {first, second, bias ? bias : weak_int(0), weak_int(wanted)};
    slides_to_scalars(sizes->axes, inputs + AT_SLIDES);
    Node *sums = convolution_compute(sizes, wanted, op_stop_gradient(first),
                                     op_stop_gradient(second), !bias);
    return with_node_rule(&rule, inputs, op_cast(add_bias(sums, bias), dtype));
}

/* A call of a public function. */
typedef struct {
    Node *x;
    Node *weight;
    Node *bias; /* May be NULL. */
    bool is_transposed;
    int rank; /* Of the spatial axes. */
    plait_conv_options options;
} Request;

static plait_status fit_channels(const Request *request, Convolution *sizes) {
    const Node *x = request->x;
    const Node *weight = request->weight;
    TRY(take_option("groups", request->options.groups, 1, &sizes->groups));
    const bool has_rank = (request->rank == 1 || request->rank == 2) &&
                          (x->rank == weight->rank || x->rank == weight->rank - 1);
    if (!has_rank || weight->dims[0] % sizes->groups != 0 ||
        weight->dims[1] > MAX_ELEMENTS / sizes->groups ||
        x->dims[x->rank - request->rank - 1] !=
            (request->is_transposed ? weight->dims[0] : weight->dims[1] * sizes->groups)) {
        return FAIL(PLAIT_ERROR_SHAPE,
                    "a weight of shape %s does not fit an input of shape %s in %" PRId64
                    " group(s), along 1 or 2 axes",
                    node_shape_text(weight).text, node_shape_text(x).text, sizes->groups);
    }
    sizes->batch = x->rank == weight->rank ? x->dims[0] : 1;
    sizes->channels = weight->dims[1];
    sizes->filters = weight->dims[0] / sizes->groups;
    const int64_t made =
        sizes->groups * (request->is_transposed ? sizes->channels : sizes->filters);
    const Node *bias = request->bias;
    if (!bias || (bias->rank == 1 && bias->count == made)) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "a bias of shape %s does not fit %" PRId64 " channels",
                node_shape_text(bias).text, made);
}

static plait_status fit_transposed_axis(int64_t places, int64_t added, Slide *slide) {
    if (added >= max_i64(slide->stride, slide->dilation)) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "an output padding of %" PRId64 " is not less than the stride or the dilation",
                    added);
    }
    slide->places = places;
    slide->size =
        places < 1 || places > MAX_ELEMENTS / slide->stride
            ? 0
            : (places - 1) * slide->stride + slide_span(slide) + added - 2 * slide->padding;
    if (slide->size > 0) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE,
                "an axis of size %" PRId64 " with a padding of %" PRId64
                " gives an empty or too large a result",
                places, slide->padding);
}

static plait_status fit_axis(const Request *request, int axis, Slide *slide) {
    const plait_conv_options *options = &request->options;
    const int64_t size = request->x->dims[request->x->rank - request->rank + axis];
    int64_t added = 0;
    slide->taps = request->weight->dims[2 + axis];
    TRY(slide_take_options(slide, options->stride[axis], options->padding[axis],
                           options->dilation[axis]));
    TRY(take_option("output_padding", options->output_padding[axis], 0, &added));
    if (request->is_transposed) return fit_transposed_axis(size, added, slide);
    if (added)
        return FAIL(PLAIT_ERROR_ARGUMENT, "only a transposed convolution has output padding");
    slide->size = size;
    return slide_count_places(slide, false);
}

static plait_status prepare(Request *request, Convolution *sizes) {
    Node *operands[] = {request->x, request->weight, request->bias};
    const size_t count = request->bias ? 3 : 2;
    Device *device = NULL;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    request->rank = request->weight->rank - 2;
    TRY(fit_channels(request, sizes));
    for (int axis = 0; axis < request->rank; axis++)
        TRY(fit_axis(request, axis, &sizes->axes[2 - request->rank + axis]));
    TRY(common_device(operands, count, &device));
    TRY(common_dtype(operands, count, &dtype));
    if (!dtype_is_float(dtype)) return status_of(refuse_dtype(dtype));
    for (size_t i = 0; i < count; i++) TRY(status_of(operands[i] = op_cast(operands[i], dtype)));
    request->x = operands[0];
    request->weight = operands[1];
    request->bias = operands[2];
    return PLAIT_OK;
}

static Node *convolution(plait_tensor x, plait_tensor weight, plait_tensor bias,
                         const plait_conv_options *options, bool is_transposed) {
    Request request = {.x = call_tensor(x), .is_transposed = is_transposed};
    request.weight = call_tensor(weight);
    request.bias = bias.id ? call_tensor(bias) : NULL;
    Convolution sizes = {.axes = {UNIT_SLIDE, UNIT_SLIDE}};
    if (!request.x || !request.weight || (bias.id && !request.bias) ||
        struct_take(&request.options, sizeof request.options, options) != PLAIT_OK ||
        prepare(&request, &sizes) != PLAIT_OK)
        return NULL;
    const ConvolutionTensor given = is_transposed ? CONVOLUTION_OUTPUT : CONVOLUTION_INPUT;
    const ConvolutionTensor wanted = is_transposed ? CONVOLUTION_INPUT : CONVOLUTION_OUTPUT;
    Node *tensors[3] = {NULL};
    tensors[given] = op_reshape(request.x, convolution_shape(&sizes, given));
    tensors[CONVOLUTION_WEIGHT] =
        op_reshape(request.weight, convolution_shape(&sizes, CONVOLUTION_WEIGHT));
    const bool is_batched = request.x->rank == request.weight->rank;
    return op_drop_axes(convolve(&sizes, wanted, tensors, request.bias),
                        (is_batched ? 0 : 1 << 0) | (request.rank == 2 ? 0 : 1 << 2), false);
}

plait_tensor plait_conv(plait_tensor x, plait_tensor weight, plait_tensor bias,
                        const plait_conv_options *options) {
    RETURN_TENSOR(convolution(x, weight, bias, options, false));
}

plait_tensor plait_conv_transpose(plait_tensor x, plait_tensor weight, plait_tensor bias,
                                  const plait_conv_options *options) {
    RETURN_TENSOR(convolution(x, weight, bias, options, true));
}
