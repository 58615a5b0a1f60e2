/* Taking a tensor apart along an axis, with one gradient for all the slices. */
#include "nn/layers.h"

Node *slice_at(Node *x, int axis, int64_t index) {
    return op_drop_axes(op_slice_axis(x, axis, (plait_range){index, index + 1, 1}), 1U << axis,
                        false);
}

/* It is given the whole, its axis, the slices and their cotangents. */
static plait_status stack_cotangents(void *context, const plait_tensor *given,
                                     plait_tensor *gradients) {
    (void)context;
    call_begin(call_name());
    const int axis = (int)call_tensor(given[1])->scalar.integer;
    const size_t count = (size_t)call_tensor(given[0])->dims[axis];
    call_end(PLAIT_OK);
    gradients[0] = plait_stack(given + 2 + count, count, axis);
    return plait_status_of(gradients[0]);
}

plait_status unstack(Node *x, int axis, Node **slices) {
    Node *inputs[] = {x, weak_int(axis)};
    if (!x || !inputs[1]) return status_of(NULL);
    for (int64_t i = 0; i < x->dims[axis]; i++) {
        slices[i] = slice_at(x, axis, i);
        TRY(status_of(slices[i]));
    }
    return attach_rule((GradientRule){stack_cotangents, NULL, 2, (size_t)x->dims[axis], NULL},
                       inputs, slices);
}
