#include "nn/layers.h"

Node *call_floats(plait_tensor tensor, const char *role) {
    Node *x = on_device(call_tensor(tensor));
    if (!x || dtype_is_float(x->dtype)) return x;
    return REFUSE(PLAIT_ERROR_DTYPE, "the %s must be real floats, not %s", role,
                  plait_dtype_name(x->dtype));
}

Node *call_optional(plait_tensor tensor, const char *role) {
    return tensor.id ? call_floats(tensor, role) : absent();
}

Node *require_shape(Node *x, plait_shape shape, const char *role) {
    if (!x || is_absent(x)) return x;
    const plait_shape own = node_shape(x);
    if (shape_equal(&own, &shape)) return x;
    return REFUSE(PLAIT_ERROR_SHAPE, "the %s must have shape %s, not %s", role,
                  shape_text(&shape).text, shape_text(&own).text);
}

Node *require_broadcast(Node *x, plait_shape shape, const char *role) {
    if (!x || is_absent(x)) return x;
    plait_shape common = node_shape(x);
    if (shape_broadcast(&common, &shape) && shape_equal(&common, &shape))
        return op_broadcast(x, shape);
    return REFUSE(PLAIT_ERROR_SHAPE, "the %s must broadcast to shape %s, which %s does not", role,
                  shape_text(&shape).text, node_shape_text(x).text);
}

Node *from_start_only(Node *indices, int64_t size) {
    if (indices && size > INT32_MAX) indices = op_cast(indices, PLAIT_I64);
    return op_where(op_binary(OP_LESS, indices, weak_int(0)), weak_int(size), indices);
}

Node *lay_along(Node *list, int rank, int axis) {
    if (!list || is_absent(list)) return list;
    plait_shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++) shape.dims[i] = i == axis ? list->count : 1;
    return op_reshape(list, shape);
}

plait_status check_fraction(double value, const char *role) {
    if (value >= 0 && value <= 1) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "the %s must be from 0 to 1, not %g", role, value);
}

plait_status check_not_negative(double value, const char *role) {
    if (value >= 0 && isfinite(value)) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "the %s must be finite and not negative, not %g", role,
                value);
}

plait_status check_float_dtype(plait_dtype dtype) {
    if (dtype_is_float(dtype)) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_DTYPE, "the dtype must be a float, not %s", plait_dtype_name(dtype));
}

plait_tensor return_with_state(Node *result, Node *const *state, plait_tensor *handles) {
    plait_tensor made[3] = {{0}};
    call_end(hand_over(status_of(result), (Node *[]){result, state[0], state[1]}, handles ? 3 : 1,
                       made));
    for (int i = 0; handles && i < 2; i++) handles[i] = made[i + 1];
    return made[0];
}
