#include "graph/node.h"

#include "core/dtype.h"
#include "graph/tape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static LIST(Node *) temporaries;
static uint64_t last_serial;

void node_measure(Node *node) {
    uint32_t depth = 0;
    uint64_t lazy_bytes = 0;
    uint64_t own_bytes = 0;
    node->reads_imported = buffer_is_imported(node->buffer);
    node->awaits_transfer = node->kind == NODE_TRANSFER && !node->is_evaluated;
    for (int i = 0; i < MAX_SOURCES && !node->is_evaluated; i++) {
        const Node *source = node->sources[i];
        if (!source) continue;
        node->reads_imported |= source->reads_imported;
        node->awaits_transfer |= source->awaits_transfer;
        if (source->is_evaluated) {
            own_bytes += source->buffer ? node_bytes(source) : 0;
            continue;
        }
        if (source->depth > depth) depth = source->depth;
        /* What two sources share counts twice. */
        if (i == 0 || source != node->sources[i - 1]) lazy_bytes += source->bytes_below;
    }
    node->depth = node->is_evaluated ? 0 : depth + 1;
    node->bytes_below = (uint64_t)min_i64((int64_t)(lazy_bytes + own_bytes), MAX_ELEMENTS);
}

static void link_sources(Node *node, const NodeSpec *spec) {
    for (int i = 0; i < MAX_SOURCES; i++) {
        node->sources[i] = node_retain(spec->sources[i]);
        if (!spec->sources[i]) continue;
        node->is_symbolic |= spec->sources[i]->is_symbolic;
        spec->sources[i]->complex_count += node->kind == NODE_COMPLEX;
    }
}

/* Gives the source, whose reference the caller must drop. */
static Node *unlink_source(Node *node, int index) {
    Node *source = node->sources[index];
    node->sources[index] = NULL;
    if (source) source->complex_count -= node->kind == NODE_COMPLEX;
    return source;
}

static uint64_t tapes_of(const NodeSpec *spec) {
    if (spec->stops_gradient || !dtype_is_inexact(spec->dtype) || !spec->device) return 0;
    uint64_t tapes = spec->added_tapes;
    for (int i = 0; i < MAX_SOURCES; i++) tapes |= spec->sources[i] ? spec->sources[i]->tapes : 0;
    return tapes;
}

Node *node_create(const NodeSpec *spec) {
    int64_t count = 0;
    if (shape_count(spec->shape, &count) != PLAIT_OK) return NULL;
    if (spec->device && device_check_dtype(spec->device, spec->dtype) != PLAIT_OK) return NULL;
    size_t dims_bytes = (size_t)spec->shape->rank * sizeof(int64_t);
    bool has_strides = spec->kind == NODE_VIEW || spec->kind == NODE_UPDATE;
    size_t extra_bytes = has_strides ? dims_bytes : spec->kind == NODE_LAUNCH ? sizeof(Routine) : 0;
    if (spec->kind == NODE_CONVOLUTION) extra_bytes = sizeof(Convolution);
    Node *node = malloc(sizeof *node + dims_bytes + extra_bytes);
    if (!node || !LIST_PUSH(temporaries, node)) {
        free(node);
        (void)FAIL_HOST_MEMORY();
        return NULL;
    }
    *node = (Node){
        .references = 1,
        .serial = ++last_serial,
        .kind = spec->kind,
        .op = (uint8_t)spec->op,
        .dtype = spec->dtype,
        .rank = spec->shape->rank,
        .count = count,
        .placement = {device_retain(spec->device), NULL},
        .is_temporary = true,
        .is_symbolic = spec->kind == NODE_ARGUMENT,
        .is_evaluated = count == 0 || !spec->device,
    };
    memcpy(node->dims, spec->shape->dims, dims_bytes);
    link_sources(node, spec);
    node_measure(node);
    return tape_record(node, tapes_of(spec)) ? node : NULL;
}

void node_release_temporaries(void) {
    while (temporaries.count > 0) {
        Node *node = temporaries.items[--temporaries.count];
        node->is_temporary = false;
        node_release(node);
    }
}

Node *node_retain(Node *node) {
    if (node) node->references++;
    return node;
}

static void drop_reference(Node *node, Node **dead) {
    if (!node || --node->references > 0) return;
    node->next_dead = *dead;
    *dead = node;
}

static void drop_parts(Node *node, Node **dead) {
    Parts *parts = node->placement.parts;
    for (size_t i = 0; i < node_device(node)->member_count; i++) {
        parts->nodes[i]->handle_count--;
        drop_reference(parts->nodes[i], dead);
    }
    free(parts);
}

void node_release(Node *node) {
    Node *dead = NULL;
    drop_reference(node, &dead);
    while (dead) {
        node = dead;
        dead = node->next_dead;
        for (int i = 0; i < MAX_SOURCES; i++) drop_reference(unlink_source(node, i), &dead);
        if (node->placement.parts) drop_parts(node, &dead);
        if (node->kind == NODE_LAUNCH) user_kernel_release(node->kernel);
        buffer_release(node_device(node), node->buffer);
        device_release(node_device(node));
        free(node);
    }
}

void node_set_buffer(Node *node, Buffer *buffer) {
    node->buffer = buffer;
    node->is_evaluated = true;
    node_measure(node);
}

plait_status node_upload(Node *node, const void *data) {
    Device *device = node_device(node);
    Buffer *buffer = NULL;
    TRY(pool_acquire(device, node_bytes(node), &buffer));
    const plait_status status = device_upload(device, buffer, data, node_bytes(node));
    if (status == PLAIT_OK) {
        node_set_buffer(node, buffer);
    } else {
        buffer_release(device, buffer);
    }
    return status;
}

plait_status node_set_parts(Node *node, const Layout *layout, Node *const *nodes) {
    Parts *parts = node->placement.parts = malloc(sizeof *parts);
    if (!parts) return FAIL_HOST_MEMORY();
    parts->layout = *layout;
    for (size_t i = 0; i < node_device(node)->member_count; i++) {
        parts->nodes[i] = node_retain(nodes[i]);
        nodes[i]->handle_count++;
        if (nodes[i]->count == 0) node_forget_history(nodes[i]);
    }
    node_set_buffer(node, NULL);
    return PLAIT_OK;
}

void node_copy_attributes(Node *node, const Node *model) {
    memcpy(&node->scalar, &model->scalar, offsetof(Node, visit) - offsetof(Node, scalar));
    node->is_blank = model->is_blank;
}

void node_forget_history(Node *node) {
    if (node->tapes) return;
    if (node->rule) {
        GradientRule *rule = node->rule;
        for (size_t i = 0; i < rule->input_count + rule->output_count; i++)
            node_release(rule->nodes[i]);
        free(node->rule);
        node->rule = NULL;
    }
    if (!node->is_evaluated || node->is_symbolic) return;
    for (int i = 0; i < MAX_SOURCES; i++) node_release(unlink_source(node, i));
}

plait_status node_compute_scalar(Node *node) {
    const Node *first = node->sources[0];
    if (node->kind != NODE_APPLY) {
        node->scalar = node->kind == NODE_PART && node->op == PART_IMAGINARY ? first->imaginary
                                                                             : first->scalar;
        if (node->kind == NODE_COMPLEX) node->imaginary = node->sources[1]->scalar;
        return PLAIT_OK;
    }
    if (node->op == OP_BITCAST) {
        node->scalar = scalar_bitcast(first->scalar, first->dtype, node->dtype);
        return PLAIT_OK;
    }
    if (node->op != OP_CAST) {
        Scalar operands[MAX_SOURCES] = {{0}};
        int arity = op_arity(node->op);
        for (int i = 0; i < arity; i++) operands[i] = node->sources[i]->scalar;
        node->scalar = scalar_apply(node->op, node->sources[arity - 1]->dtype, operands);
        return PLAIT_OK;
    }
    int64_t value = first->scalar.integer;
    if (node->checks_range && (value < dtype_lowest(node->dtype) ||
                               (value > 0 && (uint64_t)value > dtype_highest(node->dtype)))) {
        return FAIL(PLAIT_ERROR_DTYPE, "the integer %" PRId64 " does not fit in %s", value,
                    plait_dtype_name(node->dtype));
    }
    node->scalar = scalar_cast(first->scalar, first->dtype, node->dtype);
    return PLAIT_OK;
}

plait_shape node_shape(const Node *node) {
    return plait_shape_from(node->dims, (size_t)node->rank);
}

ShapeText node_shape_text(const Node *node) {
    plait_shape shape = node_shape(node);
    return shape_text(&shape);
}

Node *node_under_views(Node *node) {
    while (node_is_lazy_view(node)) node = node->sources[0];
    return node;
}

Node *node_under_reshapes(Node *node) {
    while (node_is_lazy_view(node) && node->op == VIEW_RESHAPE) node = node->sources[0];
    return node;
}
