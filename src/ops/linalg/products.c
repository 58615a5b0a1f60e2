/* Products of two tensors, and the trace. */
#include "ops/linalg/contraction.h"
#include "ops/linalg/matrices.h"

#include <inttypes.h>

static Factor with_own_labels(Node *x, int first_label) {
    Factor factor = {x, {.count = x->rank}};
    for (int axis = 0; axis < x->rank; axis++)
        factor.labels.of_axis[axis] = (uint8_t)(first_label + axis);
    return factor;
}

/* The axes in the order given, none of them negative. */
static plait_status list_axes(const Node *x, plait_axes *axes, uint32_t *mask) {
    TRY(axes_mask(axes, x->rank, mask));
    if (axes->all) axes->count = x->rank;
    for (int i = 0; i < axes->count; i++)
        axes->axes[i] = axes->all ? i : (axes->axes[i] + x->rank) % x->rank;
    return PLAIT_OK;
}

static Node *tensordot(Node *a, Node *b, plait_axes a_axes, plait_axes b_axes) {
    uint32_t summed[2] = {0, 0};
    if (!a || !b || list_axes(a, &a_axes, &summed[0]) != PLAIT_OK ||
        list_axes(b, &b_axes, &summed[1]) != PLAIT_OK)
        return NULL;
    if (a_axes.count != b_axes.count)
        return REFUSE(PLAIT_ERROR_SHAPE, "%d axes do not pair with %d", a_axes.count, b_axes.count);
    if (a->rank + b->rank - 2 * a_axes.count > PLAIT_MAX_RANK)
        return REFUSE(PLAIT_ERROR_UNSUPPORTED, "the result would have more than %d axes",
                      PLAIT_MAX_RANK);
    Factor factors[] = {with_own_labels(a, 0), with_own_labels(b, PLAIT_MAX_RANK)};
    for (int i = 0; i < a_axes.count; i++) {
        if (a->dims[a_axes.axes[i]] != b->dims[b_axes.axes[i]]) {
            return REFUSE(
                PLAIT_ERROR_SHAPE, "axis %d of shape %s and axis %d of shape %s differ in size",
                a_axes.axes[i], node_shape_text(a).text, b_axes.axes[i], node_shape_text(b).text);
        }
        factors[1].labels.of_axis[b_axes.axes[i]] = (uint8_t)a_axes.axes[i];
    }
    Labels result = {0};
    for (int i = 0; i < 2; i++) {
        const Labels *own = &factors[i].labels;
        for (int axis = 0; axis < own->count; axis++) {
            if (!mask_has(summed[i], axis)) result.of_axis[result.count++] = own->of_axis[axis];
        }
    }
    return op_contract(factors, 2, &result);
}

/* Makes `axis` count from the end, where it must be an axis of both with one size. */
static plait_status find_vectors(Node *a, Node *b, int *axis, int64_t *length) {
    TRY(status_of(a && b ? a : NULL));
    const int given = *axis;
    if (given >= 0) *axis -= (int)max_i64(a->rank, b->rank);
    if (*axis >= 0 || *axis < -min_i64(a->rank, b->rank)) {
        return FAIL(PLAIT_ERROR_SHAPE, "axis %d is not one that shapes %s and %s share", given,
                    node_shape_text(a).text, node_shape_text(b).text);
    }
    *length = a->dims[a->rank + *axis];
    if (*length == b->dims[b->rank + *axis]) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_SHAPE, "shapes %s and %s differ in size along axis %d",
                node_shape_text(a).text, node_shape_text(b).text, given);
}

/* The common dtype of two numeric operands, and them in the dtype that sums of products need. */
static plait_status widen_pair(Node **a, Node **b, plait_dtype *dtype) {
    TRY(common_dtype((Node *[]){*a, *b}, 2, dtype));
    if (*dtype == PLAIT_BOOL) return status_of(refuse_dtype(*dtype));
    convert_pair(a, b, *dtype);
    if (dtype_is_float(*dtype)) {
        *a = op_widen(*a);
        *b = op_widen(*b);
    }
    return PLAIT_OK;
}

static Node *vecdot(Node *a, Node *b, int axis) {
    int64_t length = 0;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (find_vectors(a, b, &axis, &length) != PLAIT_OK || widen_pair(&a, &b, &dtype) != PLAIT_OK)
        return NULL;
    Node *products = op_mul(op_conj(a), b);
    if (!products) return NULL;
    uint32_t axes = 1U << (products->rank + axis);
    return op_cast(op_drop_axes(op_reduce(OP_ADD, products, axes), axes, false), dtype);
}

static Node *outer(Node *a, Node *b) {
    if (!a || !b) return NULL;
    if (a->rank == 1 && b->rank == 1) return op_mul(as_column(a), b);
    return REFUSE(PLAIT_ERROR_SHAPE, "shapes %s and %s are not both vectors",
                  node_shape_text(a).text, node_shape_text(b).text);
}

static Node *component(Node *x, int axis, int index) {
    return op_slice_axis(x, axis, (plait_range){index % 3, index % 3 + 1, 1});
}

static Node *cross(Node *a, Node *b, int axis) {
    int64_t length = 0;
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (find_vectors(a, b, &axis, &length) != PLAIT_OK || widen_pair(&a, &b, &dtype) != PLAIT_OK)
        return NULL;
    if (length != 3)
        return REFUSE(PLAIT_ERROR_SHAPE, "the vectors have %" PRId64 " elements, not 3", length);
    Node *parts[3];
    for (int i = 0; i < 3; i++) {
        Node *forward = op_mul(component(a, axis, i + 1), component(b, axis, i + 2));
        Node *backward = op_mul(component(a, axis, i + 2), component(b, axis, i + 1));
        parts[i] = op_cast(op_sub(forward, backward), dtype);
    }
    return op_concat(parts, 3, axis);
}

plait_tensor plait_tensordot(plait_tensor a, plait_tensor b, plait_axes a_axes, plait_axes b_axes) {
    RETURN_TENSOR(tensordot(call_tensor(a), call_tensor(b), a_axes, b_axes));
}

plait_tensor plait_vecdot(plait_tensor a, plait_tensor b, int axis) {
    RETURN_TENSOR(vecdot(call_tensor(a), call_tensor(b), axis));
}

plait_tensor plait_outer(plait_tensor a, plait_tensor b) {
    RETURN_TENSOR(outer(call_tensor(a), call_tensor(b)));
}

plait_tensor plait_cross(plait_tensor a, plait_tensor b, int axis) {
    RETURN_TENSOR(cross(call_tensor(a), call_tensor(b), axis));
}

plait_tensor plait_trace(plait_tensor x, int64_t offset) {
    RETURN_TENSOR(reduce_vectors(OP_ADD, op_accumulator(op_diagonal(call_tensor(x), offset))));
}
