/* How operands come to share a device, a dtype and a shape. */
#include "ops/ops.h"

#include <inttypes.h>
#include <stdlib.h>

plait_status common_device(Node *const *operands, size_t count, Device **device) {
    *device = NULL;
    for (size_t i = 0; i < count; i++) {
        Device *own = node_device(operands[i]);
        if (own && *device && own != *device) {
            if (device_is_group(own) || device_is_group(*device)) {
                return FAIL(PLAIT_ERROR_ARGUMENT,
                            "operands are on different devices, %s and %s: put both on one group "
                            "with plait_replicate or plait_split_over",
                            (*device)->selector, own->selector);
            }
            bool is_same_name = own->choice.facts == (*device)->choice.facts;
            return FAIL(PLAIT_ERROR_ARGUMENT,
                        "operands are on different devices, %s and %s%s: move "
                        "one with plait_to_device",
                        (*device)->selector, own->selector,
                        is_same_name ? " with other options" : "");
        }
        if (own) *device = own;
    }
    return PLAIT_OK;
}

plait_dtype settled_dtype(plait_dtype weak) {
    return weak == PLAIT_F64 ? PLAIT_F32 : weak == PLAIT_COMPLEX128 ? PLAIT_COMPLEX64 : weak;
}

static int kind_rank(plait_dtype dtype) {
    return dtype_is_inexact(dtype) ? 1 + dtype_part_count(dtype) : dtype_is_integer(dtype);
}

plait_status common_dtype(Node *const *operands, size_t count, plait_dtype *dtype) {
    plait_dtype weak = PLAIT_BOOL;
    plait_dtype typed = PLAIT_NO_DTYPE;
    for (size_t i = 0; i < count; i++) {
        plait_dtype own = operands[i]->dtype;
        if (operands[i]->is_weak) {
            weak = dtype_promote(weak, own);
            continue;
        }
        plait_dtype promoted = typed ? dtype_promote(typed, own) : own;
        if (!promoted) {
            return FAIL(PLAIT_ERROR_DTYPE, "%s and %s have no common dtype",
                        plait_dtype_name(typed), plait_dtype_name(own));
        }
        typed = promoted;
    }
    bool weak_decides = !typed || kind_rank(weak) > kind_rank(typed);
    *dtype = !weak_decides ? typed : typed ? dtype_promote(typed, settled_dtype(weak)) : weak;
    return PLAIT_OK;
}

plait_status common_shape(Node *const *operands, size_t count, plait_shape *shape) {
    shape->rank = 0;
    for (size_t i = 0; i < count; i++) {
        plait_shape own = node_shape(operands[i]);
        if (shape_broadcast(shape, &own)) continue;
        /* Some earlier operand conflicts with this one on its own. */
        size_t other = 0;
        for (*shape = node_shape(operands[0]); shape_broadcast(shape, &own);)
            *shape = node_shape(operands[++other]);
        return FAIL(PLAIT_ERROR_SHAPE, "shapes %s and %s do not broadcast",
                    node_shape_text(operands[other]).text, shape_text(&own).text);
    }
    return PLAIT_OK;
}

Node *compute_on_host(Node *node) {
    if (!node || node_device(node)) return node;
    if (node_compute_scalar(node) != PLAIT_OK) return NULL;
    node_forget_history(node);
    return node;
}

Node *op_apply(ScalarOp op, plait_dtype dtype, Node *a, Node *b, Node *c) {
    plait_shape shape;
    NodeSpec spec = {NODE_APPLY, op, dtype, NULL, &shape, {a, b, c}, 0, false};
    int arity = op_arity(op);
    bool is_weak = true;
    for (int i = 0; i < arity; i++) {
        if (!spec.sources[i]) return NULL;
        is_weak &= spec.sources[i]->is_weak;
    }
    if (common_device(spec.sources, (size_t)arity, &spec.device) != PLAIT_OK) return NULL;
    if (common_shape(spec.sources, (size_t)arity, &shape) != PLAIT_OK) return NULL;
    for (int i = 0; i < arity; i++) {
        if (node_device(spec.sources[i])) spec.sources[i] = op_broadcast(spec.sources[i], shape);
        if (!spec.sources[i]) return NULL;
    }
    Node *node = node_create(&spec);
    if (node) node->is_weak = is_weak;
    return compute_on_host(node);
}

static Node *cast(Node *x, plait_dtype dtype, bool checks_range) {
    if (!x) return NULL;
    if (!dtype_is_valid(dtype)) return REFUSE(PLAIT_ERROR_DTYPE, "%d is not a dtype", (int)dtype);
    if (x->dtype == dtype && !x->is_weak) return x;
    if (dtype_is_complex(x->dtype) || dtype_is_complex(dtype)) return complex_cast(x, dtype);
    plait_shape shape = node_shape(x);
    Node *node =
        node_create(&(NodeSpec){NODE_APPLY, OP_CAST, dtype, node_device(x), &shape, {x}, 0, false});
    if (node)
        node->checks_range =
            checks_range && x->is_weak && x->dtype == PLAIT_I64 && dtype_is_integer(dtype);
    return compute_on_host(node);
}

Node *op_cast(Node *x, plait_dtype dtype) {
    return cast(x, dtype, false);
}

Node *op_convert(Node *x, plait_dtype dtype) {
    return cast(x, dtype, true);
}

void convert_pair(Node **a, Node **b, plait_dtype dtype) {
    bool are_weak = (*a)->is_weak && (*b)->is_weak;
    *a = op_convert(*a, dtype);
    *b = *a ? op_convert(*b, dtype) : NULL;
    if (are_weak && *a && *b) (*a)->is_weak = (*b)->is_weak = true;
}

Node *op_to_float(Node *x) {
    if (!x || dtype_is_inexact(x->dtype)) return x;
    if (!x->is_weak) return op_cast(x, PLAIT_F32);
    Node *converted = op_cast(x, PLAIT_F64);
    if (converted) converted->is_weak = true;
    return converted;
}

Node *op_widen(Node *x) {
    x = op_to_float(x);
    return x && !x->is_weak ? op_cast(x, dtype_computed(x->dtype)) : x;
}

Node *op_accumulator(Node *x) {
    if (!x || dtype_is_inexact(x->dtype)) return x;
    return op_cast(x, dtype_is_unsigned(x->dtype) ? PLAIT_U64 : PLAIT_I64);
}

Node *on_device(Node *x) {
    if (!x || node_device(x)) return x;
    return REFUSE(PLAIT_ERROR_ARGUMENT,
                  "the scalar has no device: give it one with plait_to_device or plait_full");
}

plait_dtype plait_result_dtype(const plait_tensor *tensors, size_t count) {
    call_begin(__func__);
    plait_dtype dtype = PLAIT_NO_DTYPE;
    if (count == 0) (void)FAIL(PLAIT_ERROR_ARGUMENT, "there are no tensors");
    Node **nodes = count > 0 ? call_tensors(tensors, count) : NULL;
    plait_status status = nodes ? common_dtype(nodes, count, &dtype) : status_of(nodes);
    free(nodes);
    call_end(status);
    return dtype;
}

Node *within_memory(Node *x) {
    const Device *device = x ? node_device(x) : NULL;
    if (!device || node_bytes(x) <= device->choice.facts->memory_bytes) return x;
    return REFUSE(
        PLAIT_ERROR_MEMORY,
        "the result's shape depends on a tensor of shape %s, which is larger than the %" PRIu64
        " bytes of memory on %s",
        node_shape_text(x).text, device->choice.facts->memory_bytes, device->selector);
}
