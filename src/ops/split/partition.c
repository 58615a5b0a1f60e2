/* The rule for each primitive but views, updates, gathers and scatters. */
#include "ops/split/partition.h"

#include "graph/walk.h"
#include "ops/scan.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SEAMS = 8 };

Node *node_like_with(const Node *model, Device *device, plait_shape shape, Node *const *sources) {
    NodeSpec spec = {model->kind, model->op, model->dtype, device, &shape, .stops_gradient = true};
    for (int i = 0; i < MAX_SOURCES; i++) {
        if (model->sources[i] && !sources[i] && (model->kind != NODE_UPDATE || i > 0)) return NULL;
        spec.sources[i] = sources[i];
    }
    Node *node = node_create(&spec);
    if (node) node_copy_attributes(node, model);
    return node;
}

/* The node on a member, over one stretch of itself and of each source. */
static Node *restricted(const Node *node, size_t member, Stretch stretch) {
    Node *sources[MAX_SOURCES];
    for (int i = 0; i < MAX_SOURCES; i++) sources[i] = fetch(node->sources[i], member, stretch);
    if (node->kind == NODE_PART) return op_part(sources[0], node->op);
    if (node->kind == NODE_SCATTER) {
        Node *part = op_scatter(node->op, sources[0], sources[1], sources[2], node->axis);
        if (part && part->kind == NODE_SCATTER && part != sources[0]) part->call = node->call;
        return part;
    }
    if (node->kind == NODE_MATMUL) return op_matmul(sources[0], sources[1]);
    return node_like_with(node, node_device(node)->members[member], stretch_shape(node, stretch),
                          sources);
}

void restrict_all(Partition *partition, const Layout *layout) {
    partition->layout = *layout;
    for (size_t i = 0; i < member_count(partition->node); i++)
        partition->parts[i] = restricted(partition->node, i, stretch_of(layout, i));
}

/* A broadcast is small underneath, so it is the one to move. */
const Layout *leading_split(const Node *node, uint32_t axes) {
    const Layout *found = NULL;
    for (int i = 0; i < MAX_SOURCES; i++) {
        const Node *source = node->sources[i];
        const Layout *layout = split_of(source);
        if (!layout || !mask_has(axes, layout->axis)) continue;
        if (source->kind != NODE_VIEW || source->op != VIEW_BROADCAST) return layout;
        if (!found) found = layout;
    }
    return found;
}

/* Where an operand is a part with its halo, the part fuses with the operation and is never copied,
 * and the halo gets a small kernel of its own. */
static Node *applied_by_pieces(const Node *node, size_t member, Stretch stretch) {
    Device *device = node_device(node)->members[member];
    const int64_t size = stretch.stop - stretch.start;
    Node *sources[MAX_SOURCES];
    for (int i = 0; i < MAX_SOURCES; i++) {
        sources[i] = fetch(node->sources[i], member, stretch);
        if (node->sources[i] && !sources[i]) return NULL;
    }
    Node *pieces[MOST_SEAMS];
    size_t count = 0;
    for (Stretch piece = {stretch.axis, 0, 0}; count == 0 || piece.stop < size; count++) {
        piece = (Stretch){stretch.axis, piece.stop, size};
        for (int i = 0; i < MAX_SOURCES && count + 1 < MOST_SEAMS; i++) {
            if (sources[i] && node_device(sources[i]))
                piece.stop = min_i64(piece.stop, next_seam(sources[i], piece.axis, piece.start));
        }
        Node *operands[MAX_SOURCES];
        for (int i = 0; i < MAX_SOURCES; i++)
            operands[i] =
                sources[i] && node_device(sources[i]) ? cut(sources[i], piece) : sources[i];
        pieces[count] = node_like_with(node, device, stretch_shape(node, piece), operands);
    }
    return count == 1 ? pieces[0] : op_concat(pieces, count, stretch.axis);
}

static void partition_elementwise(Partition *partition) {
    const Node *node = partition->node;
    const Layout *layout = leading_split(node, UINT32_MAX);
    if (!layout || node->kind != NODE_APPLY) {
        restrict_all(partition, layout ? layout : &REPLICATED);
        return;
    }
    partition->layout = *layout;
    for (size_t i = 0; i < member_count(node); i++)
        partition->parts[i] = applied_by_pieces(node, i, stretch_of(layout, i));
}

/* As the scalar operation itself, with no promotion. */
static Node *joined_by(ScalarOp op, Node *a, Node *b) {
    return a ? op_apply(op, a->dtype, a, b, NULL) : NULL;
}

void partition_combine(Partition *partition, ScalarOp op, Node *const *terms, size_t count) {
    const Device *group = node_device(partition->node);
    Node *total = terms[0];
    for (size_t i = 1; i < count && total; i++)
        total = joined_by(op, total, send(terms[i], node_device(total)));
    total = op_cast(total, partition->node->dtype);
    partition->layout = REPLICATED;
    for (size_t i = 0; i < group->member_count; i++)
        partition->parts[i] = send(total, group->members[i]);
}

/* Partial results of narrow floats stay wide, so that the whole is rounded once. */
static Node *wide(Node *x) {
    return x && dtype_is_float(x->dtype) ? op_widen(x) : x;
}

static void partition_reduce(Partition *partition) {
    const Node *node = partition->node;
    const Node *x = node->sources[0];
    const Layout *layout = &x->placement.parts->layout;
    if (!split_of(x) || !mask_has(node->axes, layout->axis)) {
        restrict_all(partition, layout);
        return;
    }
    Node *terms[PLAIT_MAX_MEMBERS] = {NULL};
    size_t count = 0;
    for (size_t i = 0; i < member_count(x); i++) {
        if (part_of(x, i)->count > 0)
            terms[count++] = op_reduce(node->op, wide(part_of(x, i)), node->axes);
    }
    partition_combine(partition, node->op, terms, count);
}

/* Each member scans its part, and then takes in the totals of the parts before it. */
void scan_parts(ScalarOp op, Node **parts, size_t count, int axis) {
    Node *totals[PLAIT_MAX_MEMBERS] = {NULL};
    size_t total_count = 0;
    for (size_t i = 0; i < count; i++) {
        Node *part = parts[i];
        if (!part || part->count == 0) continue;
        Node *own = op_scan(op, wide(part), axis);
        Node *carry = total_count > 0 ? send(totals[0], node_device(part)) : NULL;
        for (size_t j = 1; j < total_count; j++)
            carry = joined_by(op, carry, send(totals[j], node_device(part)));
        parts[i] = op_cast(total_count > 0 ? joined_by(op, carry, own) : own, part->dtype);
        totals[total_count++] = op_part_along(own, axis, part->dims[axis] - 1, part->dims[axis]);
    }
}

static void partition_scan(Partition *partition) {
    const Node *node = partition->node;
    const Node *x = node->sources[0];
    const int axis = __builtin_ctz(node->axes);
    if (!is_split_along(x, axis)) {
        restrict_all(partition, &x->placement.parts->layout);
        return;
    }
    partition->layout = *split_of(x);
    for (size_t i = 0; i < member_count(x); i++) partition->parts[i] = part_of(x, i);
    scan_parts(node->op, partition->parts, member_count(x), axis);
}

static void multiply_along_sum(Partition *partition, const Layout *layout) {
    const Node *node = partition->node;
    Node *terms[PLAIT_MAX_MEMBERS] = {NULL};
    size_t count = 0;
    for (size_t i = 0; i < member_count(node); i++) {
        const int64_t start = layout->bounds[i];
        const int64_t stop = layout->bounds[i + 1];
        if (start == stop) continue;
        Node *a = fetch(node->sources[0], i, (Stretch){node->rank - 1, start, stop});
        Node *b = fetch(node->sources[1], i, (Stretch){node->rank - 2, start, stop});
        terms[count++] = op_matmul(wide(a), wide(b));
    }
    partition_combine(partition, OP_ADD, terms, count);
}

static void partition_matmul(Partition *partition) {
    const Node *node = partition->node;
    Node *a = node->sources[0];
    Node *b = node->sources[1];
    const int row = node->rank - 2;
    const Layout *batch = leading_split(node, (1U << row) - 1);
    if (batch || (!split_of(a) && !split_of(b))) {
        restrict_all(partition, batch ? batch : &REPLICATED);
        return;
    }
    const bool by_rows = is_split_along(a, row);
    if (!by_rows && !is_split_along(b, row + 1)) {
        multiply_along_sum(partition, split_of(split_of(a) ? a : b));
        return;
    }
    partition->layout = *split_of(by_rows ? a : b);
    for (size_t i = 0; i < member_count(node); i++) {
        const Stretch own = stretch_of(&partition->layout, i);
        partition->parts[i] = op_matmul(fetch(a, i, by_rows ? own : EVERYTHING),
                                        fetch(b, i, by_rows ? EVERYTHING : own));
    }
}

static void apply_rule(Partition *partition) {
    const Node *node = partition->node;
    if (node->count == 0) {
        for (size_t i = 0; i < member_count(node); i++) {
            partition->parts[i] =
                op_blank(node_device(node)->members[i], node->dtype, node_shape(node));
        }
        return;
    }
    switch (node->kind) {
    case NODE_VIEW: partition_view(partition); break;
    case NODE_UPDATE: partition_update(partition); break;
    case NODE_REDUCE: partition_reduce(partition); break;
    case NODE_SCAN: partition_scan(partition); break;
    case NODE_MATMUL: partition_matmul(partition); break;
    case NODE_GATHER: partition_gather(partition); break;
    case NODE_SCATTER: partition_scatter(partition); break;
    case NODE_POSITION:
    case NODE_APPLY:
    case NODE_COMPLEX:
    case NODE_PART: partition_elementwise(partition); break;
    default:
        (void)FAIL(PLAIT_ERROR_UNSUPPORTED,
                   "this operation does not take tensors on a group: use plait_part");
    }
}

static bool lacks_parts(const Node *node) {
    return node_is_on_group(node) && !node->placement.parts;
}

static plait_status partition_node(Node *node) {
    if (node->is_symbolic) {
        return FAIL(PLAIT_ERROR_TRACE,
                    "a function that plait_compile traces cannot reach a group: pass it the "
                    "tensors that are on one as inputs");
    }
    Partition partition = {.node = node, .layout = REPLICATED};
    apply_rule(&partition);
    for (size_t i = 0; i < member_count(node); i++) TRY(status_of(partition.parts[i]));
    return node_set_parts(node, &partition.layout, partition.parts);
}

plait_status partition_all(Node *const *nodes, size_t count) {
    bool is_needed = false;
    for (size_t i = 0; i < count; i++) is_needed |= lacks_parts(nodes[i]);
    if (!is_needed) return PLAIT_OK;
    NodeList graph = {0};
    plait_status status = walk_graph(nodes, count, lacks_parts, &graph);
    for (size_t i = 0; i < graph.count && status == PLAIT_OK; i++) {
        if (lacks_parts(graph.items[i])) status = partition_node(graph.items[i]);
    }
    /* Sources come first, so none is looked at again once its users have let go of it. */
    for (size_t i = 0; i < graph.count && status == PLAIT_OK; i++) {
        if (node_is_on_group(graph.items[i])) node_forget_history(graph.items[i]);
    }
    free(graph.items);
    return status;
}
