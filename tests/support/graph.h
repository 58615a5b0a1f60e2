/* Random expression graphs, which can be run on a device and on the host. */
#ifndef TESTS_SUPPORT_GRAPH_H
#define TESTS_SUPPORT_GRAPH_H

#include "operations.h"

enum { MOST_NODES = 96, MOST_OUTPUTS = 4, MOST_STATES = 2, NO_NODE = -1 };

typedef enum NodeKind {
    NODE_CALL,
    NODE_DATA,   /* An input that may hold any values. */
    NODE_SCALAR, /* A weak input. */
    NODE_INDEX,  /* An input whose values lie in [0, bound), or [-bound, bound) if `wraps`. */
    NODE_FULL,   /* Made inside the graph, and lazy. */
    NODE_ARANGE
} NodeKind;

typedef struct Node {
    NodeKind kind;
    Call call;
    int operands[MOST_OPERANDS];
    const Array *value; /* For the inputs that the graph was grown with. */
    int64_t bound;
    bool wraps;
    Layout layout;
    bool evaluate_early;
    bool release_early; /* Its handle is dropped after its last use, so its buffer may be reused. */
} Node;

typedef struct Graph {
    Node nodes[MOST_NODES];
    int count;
    int outputs[MOST_OUTPUTS];
    int output_count;
    /* Input states[i] takes the value of node new_states[i] for the next run. */
    int states[MOST_STATES], new_states[MOST_STATES];
    int state_count;
} Graph;

typedef enum Flavour {
    FLAVOUR_MIXED,       /* Every operation and dtype. */
    FLAVOUR_FIXED_ORDER, /* No float sums, so that every way to fuse it gives the same bits. */
    FLAVOUR_FLOATS,      /* f32, rich in reductions and products, like a network. */
    FLAVOUR_UPDATES,     /* Rich in views and updates of a few buffers. */
    FLAVOUR_SMOOTH       /* f64 and differentiable. */
} Flavour;

/* Grows a graph of about `steps` operations whose values are finite and well determined. */
void graph_grow(Graph *graph, Flavour flavour, int steps);
/* Chooses inputs to be states, and nodes to replace them. */
void graph_add_states(Graph *graph);

bool node_is_input(const Node *node);
/* Other values that the input may take. */
const Array *node_random_input(const Node *node);
/* The reference for a call, given the values of earlier nodes. */
const Array *node_on_host(const Node *node, const Array *const *values);

/* Each of these takes an entry for each node, with those of the inputs set, and sets the rest. */
void graph_on_host(const Graph *graph, const Array **values);
/* With `direct`, the inputs' handles are the graph's to release, and nodes may be evaluated. */
void graph_on_device(const Graph *graph, plait_device device, plait_tensor *tensors, bool direct);

void graph_print(const Graph *graph);

#endif
