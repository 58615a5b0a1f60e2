#include "ops/sorting/keys.h"

#include "ops/maths.h"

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

Node *keys_equal(Node *a, Node *b) {
    if (!a || !b) return NULL;
    if (dtype_is_complex(a->dtype)) {
        return op_binary(OP_AND, keys_equal(op_part(a, PART_REAL), op_part(b, PART_REAL)),
                         keys_equal(op_part(a, PART_IMAGINARY), op_part(b, PART_IMAGINARY)));
    }
    Node *is_equal = op_binary(OP_EQUAL, a, b);
    if (a->dtype != PLAIT_F32 && a->dtype != PLAIT_BF16) return is_equal;
    Node *a_bits = op_bitcast(op_widen(a), PLAIT_U32);
    Node *b_bits = op_bitcast(op_widen(b), PLAIT_U32);
    Node *sizes = op_binary(OP_AND, op_binary(OP_OR, a_bits, b_bits), weak_int(INT32_MAX));
    return op_binary(OP_AND, is_equal,
                     op_binary(OP_OR, op_binary(OP_EQUAL, a_bits, b_bits),
                               op_binary(OP_EQUAL, sizes, weak_int(0))));
}

Node *run_starts(Node *keys, bool joins_nans) {
    if (!keys) return NULL;
    const int axis = keys->rank - 1;
    const int64_t length = keys->dims[axis];
    Node *first = op_full(node_device(keys), PLAIT_BOOL,
                          shape_with_size(node_shape(keys), axis, length > 0), weak_int(1));
    keys = op_stop_gradient(keys);
    Node *earlier = op_slice_axis(keys, axis, (plait_range){0, -1, 1});
    Node *later = op_slice_axis(keys, axis, (plait_range){1, length, 1});
    Node *is_same = keys_equal(earlier, later);
    if (joins_nans) {
        is_same = either(is_same, both(op_isnan(earlier), op_isnan(later)));
    }
    return op_concat((Node *[]){first, op_unary(OP_NOT, is_same)}, 2, axis);
}

Node *run_ends(Node *starts, int64_t length) {
    if (!starts || starts->count == 0) return starts;
    Node *last = op_full(node_device(starts), starts->dtype, PLAIT_SHAPE(1), weak_int(length));
    Node *others = op_slice_axis(starts, 0, (plait_range){1, PLAIT_OPEN, 1});
    return op_concat((Node *[]){others, last}, 2, 0);
}
