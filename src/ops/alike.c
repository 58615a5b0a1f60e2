/* New tensors that take their device and shape from another. */
#include "ops/ops.h"

#include "ops/split/placing.h"

#include <inttypes.h>

static Node *full_like(Node *x, Node *value) {
    if (!on_device(x)) return NULL;
    return op_split_as(op_full(node_device(x), x->dtype, node_shape(x), value), x);
}

static Node *empty_like(Node *x) {
    if (!on_device(x)) return NULL;
    return op_split_as(op_blank(node_device(x), x->dtype, node_shape(x)), x);
}

static Node *one_hot(Node *indices, int64_t count, plait_dtype dtype) {
    if (!on_device(indices)) return NULL;
    if (!dtype_is_integer(indices->dtype)) {
        return REFUSE(PLAIT_ERROR_DTYPE, "the indices must be integers, not %s",
                      plait_dtype_name(indices->dtype));
    }
    if (count < 0) return REFUSE(PLAIT_ERROR_SHAPE, "the count %" PRId64 " is negative", count);
    if (indices->rank == PLAIT_MAX_RANK)
        return REFUSE(PLAIT_ERROR_SHAPE, "the result would pass %d axes", PLAIT_MAX_RANK);
    plait_shape column = node_shape(indices);
    column.dims[column.rank++] = 1;
    Node *places = op_positions(node_device(indices), PLAIT_SHAPE(count));
    /* u64 has no common dtype with the signed places. */
    if (indices->dtype == PLAIT_U64) places = op_cast(places, PLAIT_U64);
    return op_cast(op_binary(OP_EQUAL, op_reshape(indices, column), places), dtype);
}

plait_tensor plait_full_like(plait_tensor x, plait_tensor value) {
    RETURN_TENSOR(full_like(call_tensor(x), call_tensor(value)));
}

plait_tensor plait_empty_like(plait_tensor x) {
    RETURN_TENSOR(empty_like(call_tensor(x)));
}

plait_tensor plait_zeros_like(plait_tensor x) {
    RETURN_TENSOR(full_like(call_tensor(x), weak_int(0)));
}

plait_tensor plait_ones_like(plait_tensor x) {
    RETURN_TENSOR(full_like(call_tensor(x), weak_int(1)));
}

plait_tensor plait_one_hot(plait_tensor indices, int64_t count, plait_dtype dtype) {
    RETURN_TENSOR(one_hot(call_tensor(indices), count, dtype));
}
