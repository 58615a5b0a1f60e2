/* Routines through cuDNN. Each describes itself as a graph of operations, for which dnn_plans.c
 * finds an engine. */
#ifndef PLAIT_BACKEND_CUDA_DNN_H
#define PLAIT_BACKEND_CUDA_DNN_H

#include "backend/cuda/dnn_api.h"
#include "backend/cuda/plans.h"

enum {
    DNN_ALIGNMENT = 16, /* Of every tensor's first element. */
    DNN_MOST_DESCRIPTORS = 128,
    DNN_MOST_OPERATIONS = 32,
    DNN_MOST_PLACES = 16,
};

/* Where a tensor is, if not in one of the command's bindings, which count from 0. */
enum { DNN_VIRTUAL = -1, DNN_SCRATCH = -2, DNN_ON_HOST = -3 };

typedef struct {
    DnnDtype dtype;
    int rank;
    int64_t dims[DNN_MOST_AXES];
    int64_t strides[DNN_MOST_AXES];
} DnnLayout;

typedef struct {
    int64_t id;
    int binding;
    int64_t offset; /* In bytes. */
    float value;    /* On the host. */
} DnnPlace;

/* Starts zeroed. After any failure the functions that take it do nothing and give NULL, so a graph
 * is built without checks. */
typedef struct {
    bool has_failed;
    uint32_t refused_notes; /* The bit 1 << DnnNote for each that rules an engine out. */
    int64_t scratch_bytes;
    size_t descriptor_count, operation_count, place_count;
    DnnDescriptor *descriptors[DNN_MOST_DESCRIPTORS]; /* All that it owns. */
    DnnDescriptor *operations[DNN_MOST_OPERATIONS];
    DnnPlace places[DNN_MOST_PLACES];
} DnnGraph;

typedef struct {
    int name;
    DnnType type;
    int64_t count; /* With 0, the attribute is left out. */
    const void *values;
} DnnAttribute;

/* These are CudaPlanner.describe() for one kind of routine, and what builds its graph. */
bool dnn_describe_attention(const Attention *sizes, int64_t *key);
void dnn_build_attention(DnnGraph *graph, const Attention *sizes);
bool dnn_describe_convolution(const ConvolutionRoutine *routine, int64_t *key);
void dnn_build_convolution(DnnGraph *graph, const ConvolutionRoutine *routine);

/* dnn.c */

/* Filled by dnn_load(), which says whether cuDNN and all that it needs are installed. */
extern DnnApi dnn_api;
bool dnn_load(void);

/* A finalised descriptor for the caller to destroy, or NULL. */
DnnDescriptor *dnn_create(DnnKind kind, const DnnAttribute *attributes, size_t count);

/* Likewise, but the graph owns it. An operation is also added to the graph's list. */
DnnDescriptor *dnn_describe(DnnGraph *graph, DnnKind kind, const DnnAttribute *attributes,
                            size_t count);
void dnn_operation(DnnGraph *graph, DnnKind kind, const DnnAttribute *attributes, size_t count);

/* `offset` bytes into a binding; or DNN_VIRTUAL; or DNN_SCRATCH, which must be dense. */
DnnDescriptor *dnn_tensor(DnnGraph *graph, const DnnLayout *layout, int binding, int64_t offset);
DnnDescriptor *dnn_scalar(DnnGraph *graph, int rank, float value);

void dnn_graph_free(DnnGraph *graph);

/* Of a float dtype. */
static inline DnnDtype dnn_dtype(plait_dtype dtype) {
    if (dtype == PLAIT_F16) return DNN_F16;
    return dtype == PLAIT_BF16 ? DNN_BF16 : dtype == PLAIT_F64 ? DNN_F64 : DNN_F32;
}

/* An attribute that is one descriptor, or is left out if that is NULL. */
static inline DnnAttribute dnn_link(int name, DnnDescriptor *const *descriptor) {
    return (DnnAttribute){name, DNN_AS_DESCRIPTOR, *descriptor != NULL, (const void *)descriptor};
}

#endif
