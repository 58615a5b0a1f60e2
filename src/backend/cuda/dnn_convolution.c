/* One tensor of a convolution from the other two, as a graph of one operation. */
#include "backend/cuda/dnn.h"

#include <string.h>

/* The kind of an operation, and the names of its attributes. */
typedef struct {
    DnnKind kind;
    int alpha, beta, how;
    int tensors[3]; /* By ConvolutionTensor. */
} Operation;

static const Operation OPERATIONS[] = {
    [CONVOLUTION_INPUT] = {DNN_CONVOLUTION_DATA_OPERATION, 706, 707, 708, {710, 709, 711}},
    [CONVOLUTION_WEIGHT] = {DNN_CONVOLUTION_FILTER_OPERATION, 712, 713, 714, {716, 715, 717}},
    [CONVOLUTION_OUTPUT] = {DNN_CONVOLUTION_FORWARD_OPERATION, 700, 701, 702, {704, 703, 705}},
};

static DnnDescriptor *describe_tensor(DnnGraph *graph, const ConvolutionRoutine *routine,
                                      ConvolutionTensor tensor) {
    const plait_shape shape = convolution_shape(&routine->sizes, tensor);
    DnnLayout layout = {.dtype = dnn_dtype(routine->dtype), .rank = shape.rank};
    int64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        layout.dims[axis] = shape.dims[axis];
        layout.strides[axis] = stride;
        stride *= shape.dims[axis];
    }
    const int binding = tensor == routine->wanted ? 2 : (int)tensor - (tensor > routine->wanted);
    return dnn_tensor(graph, &layout, binding, 0);
}

static DnnDescriptor *describe_windows(DnnGraph *graph, const Slide axes[2]) {
    const DnnDtype sums = DNN_F32;
    const int mode = DNN_CROSS_CORRELATION;
    const int64_t rank = 2;
    const int64_t paddings[] = {axes[0].padding, axes[1].padding};
    const int64_t dilations[] = {axes[0].dilation, axes[1].dilation};
    const int64_t strides[] = {axes[0].stride, axes[1].stride};
    const DnnAttribute attributes[] = {
        {DNN_CONVOLUTION_DTYPE, DNN_AS_DTYPE, 1, &sums},
        {DNN_CONVOLUTION_MODE, DNN_AS_CONVOLUTION_MODE, 1, &mode},
        {DNN_CONVOLUTION_RANK, DNN_AS_I64, 1, &rank},
        {DNN_CONVOLUTION_PADDINGS_BEFORE, DNN_AS_I64, rank, paddings},
        {DNN_CONVOLUTION_PADDINGS_AFTER, DNN_AS_I64, rank, paddings},
        {DNN_CONVOLUTION_DILATIONS, DNN_AS_I64, rank, dilations},
        {DNN_CONVOLUTION_STRIDES, DNN_AS_I64, rank, strides},
    };
    return dnn_describe(graph, DNN_CONVOLUTION, attributes, COUNT_OF(attributes));
}

void dnn_build_convolution(DnnGraph *graph, const ConvolutionRoutine *routine) {
    const Operation *operation = &OPERATIONS[routine->wanted];
    /* Transforms would spread a NaN, and the rounding errors of large elements, to other results.
     */
    graph->refused_notes = 1U << DNN_NOTE_UNREPEATABLE | 1U << DNN_NOTE_NARROW_SUMS |
                           1U << DNN_NOTE_NARROWS_INPUTS | 1U << DNN_NOTE_FFT |
                           1U << DNN_NOTE_WINOGRAD;
    DnnDescriptor *tensors[3];
    for (int i = 0; i < 3; i++) tensors[i] = describe_tensor(graph, routine, i);
    DnnDescriptor *windows = describe_windows(graph, routine->sizes.axes);
    const float one = 1;
    const float zero = 0;
    const DnnAttribute attributes[] = {
        dnn_link(operation->tensors[0], &tensors[0]), dnn_link(operation->tensors[1], &tensors[1]),
        dnn_link(operation->tensors[2], &tensors[2]), dnn_link(operation->how, &windows),
        {operation->alpha, DNN_AS_F32, 1, &one},      {operation->beta, DNN_AS_F32, 1, &zero},
    };
    dnn_operation(graph, operation->kind, attributes, COUNT_OF(attributes));
}

/* cuDNN gains by its tensor cores, which must repay turning each tensor's channels last. Narrow
 * types have them in Plait's kernels too, which are as fast but for the weight's gradient. */
static bool is_worthwhile(const ConvolutionRoutine *routine) {
    enum { FEWEST_CHANNELS = 16, FEWEST_PRODUCTS = 3 << 28 };
    const Convolution *sizes = &routine->sizes;
    const double products = (double)(sizes->batch * sizes->groups * sizes->filters) *
                            (double)plane_places(sizes->axes) *
                            (double)(sizes->channels * plane_taps(sizes->axes));
    const bool can_gain = routine->dtype == PLAIT_F32 ? routine->allows_tf32
                                                      : routine->dtype != PLAIT_F64 &&
                                                            routine->wanted == CONVOLUTION_WEIGHT;
    return can_gain && min_i64(sizes->channels, sizes->filters) >= FEWEST_CHANNELS &&
           products >= FEWEST_PRODUCTS;
}

/* cuDNN counts the places for itself, from equal padding at both ends. */
static bool has_usual_places(const Slide *slide) {
    const int64_t room = slide->size + 2 * slide->padding - slide_span(slide);
    return slide->padding >= 0 && room >= 0 && slide->places == room / slide->stride + 1;
}

/* Not every engine counts elements in 64 bits. */
static bool has_small_tensors(const Convolution *sizes) {
    for (int tensor = 0; tensor < 3; tensor++) {
        const plait_shape shape = convolution_shape(sizes, tensor);
        if (shape.dims[0] * shape.dims[1] * shape.dims[2] * shape.dims[3] > INT32_MAX) return false;
    }
    return true;
}

bool dnn_describe_convolution(const ConvolutionRoutine *routine, int64_t *key) {
    const Convolution *sizes = &routine->sizes;
    _Static_assert(sizeof *sizes <= (PLAN_KEY_WORDS - 2) * sizeof *key, "the key fits");
    key[0] = routine->wanted;
    key[1] = routine->dtype;
    memcpy(&key[2], sizes, sizeof *sizes);
    return is_worthwhile(routine) && has_usual_places(&sizes->axes[0]) &&
           has_usual_places(&sizes->axes[1]) && has_small_tensors(sizes);
}
