#include "ops/split/placing.h"

#include "ops/rule.h"
#include "ops/scan.h"
#include "schedule/evaluate.h"

static Node *create_on_group(Device *group, plait_dtype dtype, plait_shape shape) {
    return node_create(
        &(NodeSpec){.kind = NODE_DATA, .dtype = dtype, .device = group, .shape = &shape});
}

Node *op_assemble(Device *group, const Layout *layout, plait_shape shape, Node *const *parts) {
    for (size_t i = 0; i < group->member_count; i++) {
        if (!parts[i]) return NULL;
        if (!parts[i]->is_symbolic) continue;
        return REFUSE(PLAIT_ERROR_TRACE, "a function that plait_compile traces cannot put its "
                                         "arguments on a group: place them before the run");
    }
    Node *node = parts[0] ? create_on_group(group, parts[0]->dtype, shape) : NULL;
    return node && node_set_parts(node, layout, parts) == PLAIT_OK ? node : NULL;
}

Node *op_settled(Node *x) {
    x = partitioned(op_stop_gradient(x));
    if (!x || !x->reads_imported || x->is_symbolic) return x;
    x = node_copy(x);
    return x && evaluate_all((Node *[]){x}, 1) == PLAIT_OK ? x : NULL;
}

static bool is_placed_so(const Node *x, const Device *device, const Layout *layout) {
    if (node_device(x) != device) return false;
    if (!device_is_group(device)) return true;
    const Layout *own = &x->placement.parts->layout;
    for (size_t i = 0; i <= device->member_count; i++) {
        if (own->bounds[i] != layout->bounds[i]) return false;
    }
    return own->axis == layout->axis;
}

static Node *moved(Node *x, Device *device, const Layout *layout) {
    if (!x || device_check_dtype(device, x->dtype) != PLAIT_OK) return NULL;
    if (!device_is_group(device)) return fetch_to(x, device, EVERYTHING);
    Node *parts[PLAIT_MAX_MEMBERS];
    for (size_t i = 0; i < device->member_count; i++)
        parts[i] = fetch_to(x, device->members[i], stretch_of(layout, i));
    return op_assemble(device, layout, node_shape(x), parts);
}

static Node *through_placing(Node *const *given, size_t input) {
    return op_place_like(given[2], given[input]);
}

Node *op_place(Node *x, Device *device, const Layout *layout) {
    static const NodeRule RULE = {through_placing, 1};
    if (x && !node_device(x)) x = op_to_device(x, device);
    if (!partitioned(x)) return NULL;
    if (is_placed_so(x, device, layout)) return x;
    return with_node_rule(&RULE, &x, moved(op_settled(x), device, layout));
}

Node *op_place_like(Node *x, Node *model) {
    if (!x || !partitioned(on_device(model))) return NULL;
    if (!node_is_on_group(model)) return op_to_device(x, node_device(model));
    return op_place(x, node_device(model), &model->placement.parts->layout);
}

Node *op_split_as(Node *x, const Node *model) {
    return x && split_of(model) ? op_place(x, node_device(model), split_of(model)) : x;
}

Node *op_whole_along(Node *x, int axis) {
    if (!partitioned(x) || !is_split_along(x, axis)) return partitioned(x);
    const Layout layout = layout_along_longest(x, ~(1U << axis));
    return op_place(x, node_device(x), &layout);
}

Node *op_blank_for(Node *const *pieces, size_t count, int axis, plait_dtype dtype,
                   plait_shape shape) {
    Device *group = node_device(pieces[0]);
    Node *blank = op_blank(group, dtype, shape);
    if (!blank || partition_all(pieces, count) != PLAIT_OK) return NULL;
    const Node *largest = NULL;
    int64_t start = 0;
    for (int64_t i = 0, position = 0; i < (int64_t)count; position += pieces[i++]->dims[axis]) {
        if (!split_of(pieces[i]) || (largest && pieces[i]->count <= largest->count)) continue;
        largest = pieces[i];
        start = position;
    }
    if (!largest || largest->count == 0) return blank;
    const Layout layout = layout_around(blank, largest, split_of(largest)->axis,
                                        split_of(largest)->axis == axis ? start : 0, 1);
    return op_place(blank, group, &layout);
}

/* An operand that is split along an axis that the work needs whole is split along another. */
static Layout layout_for_work(const PartWork *work, Node *const *operands) {
    const Node *bound = NULL;
    for (size_t i = 0; i < work->count; i++) {
        const Layout *layout = split_of(operands[i]);
        if (!layout || mask_has(work->shared, (int)i) || operands[i]->count == 0) continue;
        if (mask_has(work->free_axes, layout->axis)) return *layout;
        bound = operands[i];
    }
    return bound ? layout_along_longest(bound, work->free_axes) : REPLICATED;
}

typedef struct {
    const PartWork *work;
    Node *const *operands;
} Job;

static Node *work_on(const void *context, size_t member, Stretch stretch) {
    const PartWork *work = ((const Job *)context)->work;
    Node *const *operands = ((const Job *)context)->operands;
    Node *pieces[MOST_PART_OPERANDS];
    for (size_t i = 0; i < work->count; i++) {
        pieces[i] =
            fetch(operands[i], member, mask_has(work->shared, (int)i) ? EVERYTHING : stretch);
        if (!pieces[i]) return NULL;
    }
    return work->compute(work->context, pieces, stretch);
}

static Node *summed(Device *group, Node *const *terms, size_t count) {
    Partition sum = {.node = create_on_group(group, terms[0]->dtype, node_shape(terms[0]))};
    if (!sum.node) return NULL;
    partition_combine(&sum, OP_ADD, terms, count);
    return op_assemble(group, &REPLICATED, node_shape(sum.node), sum.parts);
}

Node *op_from_members(Device *group, const Layout *layout, bool is_summed, MakePart *make,
                      const void *context) {
    const bool is_split = layout->axis != PLAIT_REPLICATED;
    Node *parts[PLAIT_MAX_MEMBERS] = {NULL};
    Node *made[PLAIT_MAX_MEMBERS] = {NULL};
    plait_dtype dtype = PLAIT_NO_DTYPE;
    size_t count = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        const Stretch own = stretch_of(layout, i);
        if (is_split && own.start == own.stop) continue;
        parts[i] = make(context, i, own);
        if (!parts[i]) return NULL;
        dtype = dtype ? dtype_promote(dtype, parts[i]->dtype) : parts[i]->dtype;
    }
    /* One member's method may round to a narrow float where another's does not. */
    for (size_t i = 0; i < group->member_count; i++) {
        if (parts[i] && !(parts[i] = made[count++] = op_cast(parts[i], dtype))) return NULL;
    }
    if (!made[0]) return NULL;
    plait_shape shape = node_shape(made[0]);
    if (!is_split) return op_assemble(group, layout, shape, parts);
    if (is_summed) return summed(group, made, count);
    for (size_t i = 0; i < group->member_count; i++) {
        if (!parts[i])
            parts[i] = op_blank(group->members[i], made[0]->dtype,
                                shape_with_size(shape, layout->axis, 0));
    }
    shape.dims[layout->axis] = layout->bounds[group->member_count];
    return op_assemble(group, layout, shape, parts);
}

Node *op_by_parts(const PartWork *work, Node *const *operands) {
    Device *group = NULL;
    for (size_t i = 0; i < work->count; i++) {
        if (!operands[i]) return NULL;
    }
    if (common_device(operands, work->count, &group) != PLAIT_OK) return NULL;
    if (!group || !device_is_group(group))
        return work->compute(work->context, operands, EVERYTHING);
    if (partition_all(operands, work->count) != PLAIT_OK) return NULL;
    const Layout layout = layout_for_work(work, operands);
    return op_from_members(group, &layout, work->is_summed, work_on, &(Job){work, operands});
}

static Node *through_sum_from_end(Node *const *given, size_t input) {
    return input == 0 ? op_scan(OP_ADD, given[3], (int)given[1]->scalar.integer) : no_gradient();
}

Node *op_split_sum_from_end(Node *x) {
    static const NodeRule RULE = {through_sum_from_end, 2};
    const Layout *layout = split_of(x);
    const size_t count = member_count(x);
    Node *backwards[PLAIT_MAX_MEMBERS] = {NULL};
    Node *parts[PLAIT_MAX_MEMBERS] = {NULL};
    for (size_t i = 0; i < count; i++)
        backwards[count - 1 - i] = op_flip(part_of(x, i), PLAIT_AXES(layout->axis));
    scan_parts(OP_ADD, backwards, count, layout->axis);
    for (size_t i = 0; i < count; i++)
        parts[i] = op_flip(backwards[count - 1 - i], PLAIT_AXES(layout->axis));
    return with_node_rule(&RULE, (Node *[]){x, weak_int(layout->axis)},
                          op_assemble(node_device(x), layout, node_shape(x), parts));
}
