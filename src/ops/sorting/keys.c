#include "ops/sorting/keys.h"

Node *with_order(Node *x) {
    if (!x || !dtype_is_complex(x->dtype)) return x;
    return REFUSE(PLAIT_ERROR_DTYPE, "%s has no order", plait_dtype_name(x->dtype));
}

plait_status check_key_vector(Node *keys, Node *values, int *axis) {
    Device *device = NULL;
    TRY(status_of(keys ? values : NULL));
    TRY(axis_resolve(axis, values->rank));
    TRY(common_device((Node *[]){keys, values}, 2, &device));
    if (keys->rank == 1 && keys->count == values->dims[*axis]) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "keys of shape %s do not fit axis %d of shape %s",
                node_shape_text(keys).text, *axis, node_shape_text(values).text);
}
