/* The lazy graph. A node is an immutable value; evaluating it only changes how it is held.
 *
 * Everything in this layer and above runs under the library's one lock. */
#ifndef PLAIT_GRAPH_NODE_H
#define PLAIT_GRAPH_NODE_H

#include "core/scalar.h"
#include "core/shape.h"
#include "graph/user_kernel.h"
#include "runtime/device.h"

enum { MAX_SOURCES = 3 };

typedef enum {
    NODE_DATA,     /* Given from outside. Without a device, a constant in `scalar`. */
    NODE_ARGUMENT, /* What a compiled program will be given. */
    NODE_POSITION, /* 0, 1, 2, ... in row-major order, as i32 or i64. */
    /* The ScalarOp `op`. Each source has the node's shape, or no device. With no device itself, the
     * node is computed on the host at once. OP_CAST to the same dtype is a copy, or a fill. */
    NODE_APPLY,
    NODE_VIEW,   /* Element c is the source's row-major element offset + c . strides. */
    NODE_REDUCE, /* By `op` over `axes`, which are kept with size 1 and were larger. */
    NODE_SCAN,   /* By `op` along the one axis in `axes`, which is longer than 1. */
    /* The Fourier transform of `length` points along the one axis in `axes`, where the source may
     * be short of zeros. `op` holds TRANSFORM_ flags. A complex one may have length + 1 results, of
     * which the last repeats the first. Never on a back end with native loops. */
    NODE_FFT,
    NODE_MATMUL, /* Of two sources with the node's rank and batch sizes. */
    /* The ConvolutionTensor `op` of node_convolution(), in the type of its sums. The output is
     * (batch, groups, filters, places), of (weight with its channels last, input). The weight is
     * (groups, filters, channels x taps), of (output, input). Never on a back end with native
     * loops. */
    NODE_CONVOLUTION,
    NODE_GATHER, /* (table, indices) along `axis`. Both have the node's sizes on the other axes. */
    /* (base, value): the base, with the value written where a view with these strides would read.
     * Without a base, the rest is unspecified. */
    NODE_UPDATE,
    /* (base, values, indices) along `axis`, by the `op` of TERM_SCATTER. Values and indices have
     * one shape, which is the base's on the other axes. */
    NODE_SCATTER,
    NODE_TRANSFER, /* Its source, from another device. No plan computes it: see exchange.h. */
    NODE_COMPLEX,  /* (real, imaginary), with the node's shape and device. */
    NODE_PART,     /* The Part `op` of a complex source. */
    NODE_LIST,     /* (argument, rest of the list), for a launch. `op` is the argument's Role. */
    NODE_LAUNCH,   /* (list): `kernel` over `groups`, or else a routine. It has no value. */
    NODE_RESULT,   /* (launch): what it leaves in the buffer of its `argument`. */
} NodeKind;

typedef enum { PART_REAL, PART_IMAGINARY } Part;

/* The `op` of a view, which only its gradient needs. */
typedef enum { VIEW_RESHAPE, VIEW_PERMUTE, VIEW_BROADCAST, VIEW_SLICE } ViewKind;

/* The `op` of an update: whether the region held values that it now hides. */
typedef enum { UPDATE_REPLACE, UPDATE_FILL_IN } UpdateKind;

typedef struct Node Node;

typedef struct {
    int axis;                              /* Or PLAIT_REPLICATED, and then the bounds are 0. */
    int64_t bounds[PLAIT_MAX_MEMBERS + 1]; /* Member i holds from bounds[i] up to the next. */
} Layout;

typedef struct {
    Layout layout;
    Node *nodes[PLAIT_MAX_MEMBERS]; /* Each is held as if by a handle. */
} Parts;

/* Where a value lives. */
typedef struct {
    Device *device; /* NULL for a scalar on the host. */
    Parts *parts;   /* On a group, once it has been partitioned. */
} Placement;

/* A user's rule for the gradient of some outputs, carried by the first of them that is on a tape.
 * It owns its nodes, that one included, until the tapes end. */
typedef struct {
    plait_function function; /* NULL if a gradient that arrives here is an error. */
    void *context;
    size_t input_count;
    size_t output_count;
    Node **nodes; /* The inputs, then the outputs. They follow it in memory. */
} GradientRule;

struct Node {
    size_t references; /* From handles, other nodes, tapes and calls under way. */
    size_t handle_count;
    size_t complex_count; /* References from each NODE_COMPLEX that it is a part of. */
    uint64_t serial;      /* Rises, so sources sort before their users. */
    NodeKind kind;
    uint8_t op;
    plait_dtype dtype;
    int rank;
    int64_t count;
    Placement placement;
    Node *sources[MAX_SOURCES]; /* Dropped on evaluation, unless a tape needs them. */

    bool is_weak;
    bool is_symbolic;     /* Depends on a NODE_ARGUMENT. */
    bool is_evaluated;    /* Held in `buffer`, row-major; or in parts; or empty; or on the host. */
    bool was_inlined;     /* Computed inside some kernel without being stored. */
    bool checks_range;    /* A cast of a weak integer, which must fit. */
    bool reads_imported;  /* Its value depends on memory that a user may yet change. */
    bool awaits_transfer; /* A lazy transfer may be below it. */
    bool is_temporary;    /* One of its references is the call's that made it. */
    bool is_blank;        /* A fill whose value does not matter. */
    Buffer *buffer;
    uint64_t tapes; /* A bit for each differentiation that depends on it. */
    GradientRule *rule;

    /* The longest lazy path below it, and no less than the bytes that its lazy graph reads. */
    uint32_t depth;
    uint64_t bytes_below;

    union {
        struct {
            Scalar scalar;
            Scalar imaginary;
        };
        struct {
            UserKernel *kernel;
            uint32_t groups[3];
        };
        uint32_t argument;
        struct {
            uint32_t axes;
            int64_t length;
        };
        struct {
            int axis;
            bool joins_axes;  /* The axis stands for several, so its size would mislead. */
            const char *call; /* Blamed for an index out of range. */
        };
        struct {
            int64_t offset;
            uint8_t order[PLAIT_MAX_RANK]; /* Of VIEW_PERMUTE. */
        };
    };

    /* Scratch for one walk at a time: see walk.h. */
    uint64_t visit;
    union {
        size_t index;
        Node *next_dead;
    };
    int64_t dims[]; /* Then strides, for a view or update; a launch's routine; or a Convolution. */
};

typedef struct {
    NodeKind kind;
    int op;
    plait_dtype dtype;
    Device *device;
    const plait_shape *shape;
    Node *sources[MAX_SOURCES];
    uint64_t added_tapes; /* Beyond those of its sources. */
    bool stops_gradient;
} NodeSpec;

/* A new node, which lives until node_release_temporaries() unless it is retained. NULL, with an
 * error recorded, if the shape is invalid, the device lacks the dtype or memory ran out. */
Node *node_create(const NodeSpec *spec);
void node_release_temporaries(void);

/* Both take NULL. Releasing frees whole chains without recursion. */
Node *node_retain(Node *node);
void node_release(Node *node);

/* Takes over one reference to `buffer`. */
void node_set_buffer(Node *node, Buffer *buffer);

/* Makes a copy of `data` the value of a lazy node that is not empty. */
plait_status node_upload(Node *node, const void *data);

/* Retains a part for each member of the node's group. */
plait_status node_set_parts(Node *node, const Layout *layout, Node *const *nodes);

/* Copies what the union holds, for a node that owns nothing there. */
void node_copy_attributes(Node *node, const Node *model);

/* Drops what an evaluated node no longer needs, unless a tape or a trace still does. */
void node_forget_history(Node *node);

/* Computes a host node from its sources. Fails if a weak integer does not fit. */
plait_status node_compute_scalar(Node *node);

/* Sets `depth` and `bytes_below` from the sources. */
void node_measure(Node *node);

plait_shape node_shape(const Node *node);
ShapeText node_shape_text(const Node *node);

static inline Device *node_device(const Node *node) {
    return node->placement.device;
}

static inline bool node_is_on_group(const Node *node) {
    return node_device(node) && device_is_group(node_device(node));
}

static inline int64_t *node_strides(Node *node) {
    return node->dims + node->rank;
}

static inline Routine *node_routine(Node *launch) {
    return (Routine *)launch->dims;
}

static inline Convolution *node_convolution(Node *node) {
    return (Convolution *)(node->dims + node->rank);
}

static inline uint64_t node_bytes(const Node *node) {
    return (uint64_t)node->count * plait_dtype_size(node->dtype);
}

static inline bool node_is_lazy_view(const Node *node) {
    return node->kind == NODE_VIEW && !node->is_evaluated;
}

/* Whether it is a lazy tensor of one scalar. */
static inline bool node_is_fill(const Node *node) {
    return node->kind == NODE_APPLY && node->op == OP_CAST && !node->is_evaluated &&
           !node_device(node->sources[0]);
}

/* What is under any views, or under any that leave the elements in order. */
Node *node_under_views(Node *node);
Node *node_under_reshapes(Node *node);

#endif
