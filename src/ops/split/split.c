/* The functions of <plait/split.h> on tensors. */
#include "ops/image/image.h"
#include "ops/rule.h"
#include "ops/split/placing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static Node *on_group(Node *x) {
    if (!x || node_is_on_group(x)) return partitioned(x);
    return REFUSE(
        PLAIT_ERROR_ARGUMENT,
        "the tensor is not on a group: place it with plait_split_over or plait_replicate");
}

static plait_status check_weights(const double *weights, size_t count) {
    bool has_share = !weights;
    for (size_t i = 0; weights && i < count; i++) {
        if (!isfinite(weights[i]) || weights[i] < 0)
            return FAIL(PLAIT_ERROR_ARGUMENT, "weight %zu is negative or not finite", i);
        has_share |= weights[i] > 0;
    }
    return has_share ? PLAIT_OK : FAIL(PLAIT_ERROR_ARGUMENT, "the weights are all 0");
}

static Node *split_over(Node *x, Device *group, int axis, const double *weights) {
    if (!x || !group || axis_resolve(&axis, x->rank) != PLAIT_OK ||
        check_weights(weights, group->member_count) != PLAIT_OK)
        return NULL;
    const Layout layout = layout_by_weights(axis, x->dims[axis], weights, group->member_count);
    return op_place(x, group, &layout);
}

static Node *replicate(Node *x, Device *group) {
    return group ? op_place(x, group, &REPLICATED) : NULL;
}

static Node *place_like(Node *x, Node *model) {
    const Layout *layout = x ? split_of(model) : NULL;
    if (layout && (x->rank <= layout->axis || x->dims[layout->axis] != model->dims[layout->axis])) {
        return REFUSE(PLAIT_ERROR_SHAPE, "shape %s cannot be split along axis %d as shape %s is",
                      node_shape_text(x).text, layout->axis, node_shape_text(model).text);
    }
    return op_place_like(x, model);
}

static plait_status describe_placement(Node *x, plait_placement *placement) {
    TRY(status_of(on_group(x)));
    const Layout *layout = &x->placement.parts->layout;
    plait_placement full = {.axis = layout->axis, .count = (int64_t)member_count(x)};
    for (size_t i = 0; i <= member_count(x); i++) full.bounds[i] = layout->bounds[i];
    return struct_give(placement, &full, sizeof full);
}

static Node *through_part(Node *const *given, size_t input) {
    Node *x = given[input];
    Node *cotangent = given[3];
    if (!split_of(x)) return op_place_like(cotangent, x);
    Node *parts[PLAIT_MAX_MEMBERS] = {NULL};
    for (size_t i = 0; i < member_count(x); i++)
        parts[i] =
            (int64_t)i == given[1]->scalar.integer ? cotangent : op_zeros_like(part_of(x, i));
    return op_join(node_device(x), parts, member_count(x), split_of(x)->axis);
}

Node *op_member_part(Node *x, size_t index) {
    static const NodeRule RULE = {through_part, 2};
    if (!on_group(x)) return NULL;
    if (index >= member_count(x)) {
        return REFUSE(PLAIT_ERROR_ARGUMENT, "there is no part %zu: the group has %zu members",
                      index, member_count(x));
    }
    return with_node_rule(&RULE, (Node *[]){x, weak_int((int64_t)index)}, part_of(x, index));
}

/* The context points into a table of counts, since a rule's must outlive the call. */
static const char COUNTS[PLAIT_MAX_MEMBERS + 1];

static plait_status share_out(const void *context, Node *const *given, Node **gradients) {
    const size_t count = (size_t)((const char *)context - COUNTS);
    Node *cotangent = op_place_like(given[count + 1], given[count]);
    for (size_t i = 0; i < count; i++) {
        gradients[i] = op_member_part(cotangent, i);
        TRY(status_of(gradients[i]));
    }
    return PLAIT_OK;
}

static plait_status through_join(void *context, const plait_tensor *handles, plait_tensor *shares) {
    return call_on_nodes(share_out, context, (size_t)((const char *)context - COUNTS), 1, handles,
                         shares);
}

static plait_status check_members(const Device *group, Node *const *tensors, size_t count) {
    if (count != group->member_count) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "%zu tensors are given for a group of %zu members", count,
                    group->member_count);
    }
    for (size_t i = 0; i < count; i++) {
        TRY(status_of(on_device(tensors[i])));
        if (node_device(tensors[i]) == group->members[i]) continue;
        return FAIL(PLAIT_ERROR_ARGUMENT, "tensor %zu is on %s, which is not member %zu (%s)", i,
                    node_device(tensors[i])->selector, i, group->members[i]->selector);
    }
    return PLAIT_OK;
}

Node *op_join(Device *group, Node *const *parts, size_t count, int axis) {
    plait_shape shape;
    if (check_members(group, parts, count) != PLAIT_OK || !parts[0] ||
        axis_resolve(&axis, parts[0]->rank) != PLAIT_OK ||
        joined_shape(parts, count, axis, &shape) != PLAIT_OK)
        return NULL;
    Layout layout = {.axis = axis};
    Node *constants[PLAIT_MAX_MEMBERS];
    for (size_t i = 0; i < count; i++) {
        if (parts[i]->dtype != parts[0]->dtype) {
            return REFUSE(PLAIT_ERROR_DTYPE, "part 0 is %s, but part %zu is %s",
                          plait_dtype_name(parts[0]->dtype), i, plait_dtype_name(parts[i]->dtype));
        }
        layout.bounds[i + 1] = layout.bounds[i] + parts[i]->dims[axis];
        constants[i] = op_settled(parts[i]);
    }
    Node *joined = op_assemble(group, &layout, shape, constants);
    const GradientRule rule = {through_join, (void *)&COUNTS[count], count, 1, NULL};
    return joined && attach_rule(rule, parts, &joined) == PLAIT_OK ? joined : NULL;
}

static Node *sample_each(Node *const *images, size_t count, Node *coordinates,
                         const plait_sample_options *options) {
    if (!images || !on_group(coordinates) ||
        check_members(node_device(coordinates), images, count) != PLAIT_OK)
        return NULL;
    if (!split_of(coordinates) || is_split_along(coordinates, coordinates->rank - 1)) {
        return REFUSE(PLAIT_ERROR_ARGUMENT,
                      "the coordinates must be split along an axis other than their last");
    }
    Node *samples[PLAIT_MAX_MEMBERS] = {NULL};
    for (size_t i = 0; i < count; i++) {
        samples[i] = op_sample(images[i], op_member_part(coordinates, i), options);
        if (!samples[i]) return NULL;
    }
    return op_join(node_device(coordinates), samples, count, split_of(coordinates)->axis);
}

plait_tensor plait_split_over(plait_tensor x, plait_device group, int axis, const double *weights) {
    RETURN_TENSOR(split_over(call_tensor(x), call_group(group), axis, weights));
}

plait_tensor plait_replicate(plait_tensor x, plait_device group) {
    RETURN_TENSOR(replicate(call_tensor(x), call_group(group)));
}

plait_tensor plait_place_like(plait_tensor x, plait_tensor model) {
    RETURN_TENSOR(place_like(call_tensor(x), call_tensor(model)));
}

plait_status plait_placement_of(plait_tensor x, plait_placement *placement) {
    RETURN_STATUS(describe_placement(call_tensor(x), placement));
}

plait_tensor plait_part(plait_tensor x, size_t index) {
    RETURN_TENSOR(op_member_part(call_tensor(x), index));
}

plait_tensor plait_from_parts(plait_device group, const plait_tensor *parts, size_t count,
                              int axis) {
    call_begin(__func__);
    Device *device = call_group(group);
    Node **nodes = call_tensors(parts, count);
    Node *joined = device && nodes ? op_join(device, nodes, count, axis) : NULL;
    free(nodes);
    return call_return(joined);
}

plait_tensor plait_sample_each(const plait_tensor *images, size_t count, plait_tensor coordinates,
                               const plait_sample_options *options) {
    call_begin(__func__);
    Node **nodes = call_tensors(images, count);
    Node *samples = sample_each(nodes, count, call_tensor(coordinates), options);
    free(nodes);
    return call_return(samples);
}
