/* Loads cuDNN, and makes its descriptors. */
#include "backend/cuda/dnn.h"

#include "core/system.h"

DnnApi dnn_api;
static bool has_api;

static bool has_toolkit(int major) {
    CudaCompiler compiler;
    return major <= cuda_machine.driver_version / 1000 && cuda_compiler_load(&compiler, major) &&
           compiler.major == major && cuda_toolkit_library("cublasLt", major);
}

/* cuDNN loads these other libraries as it needs them, and aborts the process if one is missing. */
static void load_api(void) {
#define DNN_SYMBOL(name, suffix, ...) CUDA_SYMBOL(dnn_api, name, suffix)
    const CudaSymbol symbols[] = {DNN_FUNCTIONS(DNN_SYMBOL) DNN_SYMBOL(cudnnGetVersion, "", )
                                      DNN_SYMBOL(cudnnGetCudartVersion, "", )};
    void *library = cuda_toolkit_library("cudnn", DNN_MAJOR);
    has_api = library && cuda_toolkit_library("cudnn_graph", DNN_MAJOR) &&
              !cuda_find_symbols(library, symbols, COUNT_OF(symbols)) &&
              has_toolkit((int)(dnn_api.cudnnGetCudartVersion() / 1000));
}

bool dnn_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_api);
    return has_api;
}

DnnDescriptor *dnn_create(DnnKind kind, const DnnAttribute *attributes, size_t count) {
    DnnDescriptor *descriptor = NULL;
    int result = dnn_api.cudnnBackendCreateDescriptor((int)kind, &descriptor);
    if (result != DNN_OK) return NULL;
    for (const DnnAttribute *at = attributes; at < attributes + count && result == DNN_OK; at++) {
        if (at->count == 0) continue;
        result = dnn_api.cudnnBackendSetAttribute(descriptor, at->name, (int)at->type, at->count,
                                                  at->values);
    }
    if (result == DNN_OK && dnn_api.cudnnBackendFinalize(descriptor) == DNN_OK) return descriptor;
    dnn_api.cudnnBackendDestroyDescriptor(descriptor);
    return NULL;
}

DnnDescriptor *dnn_describe(DnnGraph *graph, DnnKind kind, const DnnAttribute *attributes,
                            size_t count) {
    const bool can_go_on = !graph->has_failed && graph->descriptor_count < DNN_MOST_DESCRIPTORS;
    DnnDescriptor *descriptor = can_go_on ? dnn_create(kind, attributes, count) : NULL;
    if (descriptor) graph->descriptors[graph->descriptor_count++] = descriptor;
    graph->has_failed = !descriptor;
    return descriptor;
}

void dnn_operation(DnnGraph *graph, DnnKind kind, const DnnAttribute *attributes, size_t count) {
    graph->has_failed |= graph->operation_count == DNN_MOST_OPERATIONS;
    DnnDescriptor *operation = dnn_describe(graph, kind, attributes, count);
    if (operation) graph->operations[graph->operation_count++] = operation;
}

static DnnDescriptor *tensor_at(DnnGraph *graph, const DnnLayout *layout, DnnPlace place) {
    const int64_t alignment = DNN_ALIGNMENT;
    const bool is_virtual = place.binding == DNN_VIRTUAL;
    const bool is_on_host = place.binding == DNN_ON_HOST;
    place.id = (int64_t)graph->descriptor_count + 1;
    const DnnAttribute attributes[] = {
        {DNN_TENSOR_DTYPE, DNN_AS_DTYPE, 1, &layout->dtype},
        {DNN_TENSOR_DIMS, DNN_AS_I64, layout->rank, layout->dims},
        {DNN_TENSOR_STRIDES, DNN_AS_I64, layout->rank, layout->strides},
        {DNN_TENSOR_ID, DNN_AS_I64, 1, &place.id},
        {DNN_TENSOR_ALIGNMENT, DNN_AS_I64, 1, &alignment},
        {DNN_TENSOR_IS_VIRTUAL, DNN_AS_FLAG, is_virtual, &is_virtual},
        {DNN_TENSOR_IS_ON_HOST, DNN_AS_FLAG, is_on_host, &is_on_host},
    };
    graph->has_failed |= !is_virtual && graph->place_count == DNN_MOST_PLACES;
    DnnDescriptor *tensor = dnn_describe(graph, DNN_TENSOR, attributes, COUNT_OF(attributes));
    if (tensor && !is_virtual) graph->places[graph->place_count++] = place;
    return tensor;
}

DnnDescriptor *dnn_tensor(DnnGraph *graph, const DnnLayout *layout, int binding, int64_t offset) {
    if (binding == DNN_SCRATCH) {
        const bool is_narrow = layout->dtype == DNN_F16 || layout->dtype == DNN_BF16;
        int64_t bytes = is_narrow ? 2 : layout->dtype == DNN_F64 ? 8 : 4;
        for (int axis = 0; axis < layout->rank; axis++) bytes *= layout->dims[axis];
        offset = graph->scratch_bytes;
        graph->scratch_bytes += round_up(bytes, SPAN_ALIGNMENT);
    }
    return tensor_at(graph, layout, (DnnPlace){.binding = binding, .offset = offset});
}

DnnDescriptor *dnn_scalar(DnnGraph *graph, int rank, float value) {
    DnnLayout layout = {.dtype = DNN_F32, .rank = rank};
    for (int axis = 0; axis < rank; axis++) layout.dims[axis] = layout.strides[axis] = 1;
    return tensor_at(graph, &layout, (DnnPlace){.binding = DNN_ON_HOST, .value = value});
}

void dnn_graph_free(DnnGraph *graph) {
    while (graph->descriptor_count > 0)
        dnn_api.cudnnBackendDestroyDescriptor(graph->descriptors[--graph->descriptor_count]);
}
