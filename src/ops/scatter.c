#include "ops/scatter.h"

#include "ops/arrange.h"
#include "ops/maths.h"
#include "ops/rule.h"
#include "ops/scan.h"
#include "ops/sorting.h"

/* What the rules are given. */
enum { AT_BASE, AT_VALUES, AT_INDICES, AT_AXIS, AT_RESULT, AT_COTANGENT };

/* For each of `size` places along `axis`, the position of the last index that names it, or -1. */
static Node *last_writers(Node *indices, int axis, int64_t size) {
    if (!indices) return NULL;
    if (indices->dims[axis] > INT32_MAX)
        return REFUSE(PLAIT_ERROR_UNSUPPORTED, "the limit is 2^31 - 1 indices along the axis");
    Device *device = node_device(indices);
    const plait_shape shape = node_shape(indices);
    Node *turns = op_positions_along(device, indices->rank, axis, indices->dims[axis]);
    return op_scatter(OP_MAX,
                      op_full(device, PLAIT_I32, shape_with_size(shape, axis, size), weak_int(-1)),
                      op_broadcast(turns, shape), indices, axis);
}

/* `indices` without the copies that a broadcast made along the other axes. */
static Node *distinct_lines(Node *indices, int axis) {
    if (!node_is_lazy_view(indices) || indices->op != VIEW_BROADCAST) return indices;
    Node *source = indices->sources[0];
    return source->rank == indices->rank && source->dims[axis] == indices->dims[axis] ? source
                                                                                      : indices;
}

Node *scatter_last(Node *base, Node *values, Node *indices, int axis) {
    Node *winners = last_writers(distinct_lines(indices, axis), axis, base->dims[axis]);
    return op_where(op_binary(OP_LESS, winners, weak_int(0)), base,
                    op_take_along_axis(values, winners, axis));
}

static Node *sign_bit_of(plait_dtype dtype) {
    return weak_int(plait_dtype_size(dtype) == 8 ? INT64_MIN : INT32_MIN);
}

/* Turns the bits of a `dtype` into a signed integer of the same order, and back. */
static Node *reorder_bits(Node *bits, plait_dtype dtype) {
    if (dtype_is_unsigned(dtype)) bits = op_binary(OP_XOR, bits, sign_bit_of(dtype));
    if (dtype_is_float(dtype)) {
        bits = op_where(op_binary(OP_LESS, bits, weak_int(0)),
                        op_binary(OP_XOR, bits, op_unary(OP_NOT, sign_bit_of(dtype))), bits);
    }
    return bits;
}

static plait_dtype held_as(plait_dtype dtype) {
    return dtype == PLAIT_BOOL ? PLAIT_I32 : dtype_computed(dtype);
}

/* An i32 or i64 that is greatest for what `op` prefers. NaN has the greatest of all. */
static Node *key_of(ScalarOp op, Node *x) {
    const plait_dtype dtype = held_as(x->dtype);
    Node *bits = op_bitcast(op_cast(op_stop_gradient(x), dtype),
                            plait_dtype_size(dtype) == 8 ? PLAIT_I64 : PLAIT_I32);
    Node *key = reorder_bits(bits, dtype);
    if (op == OP_MIN) key = op_unary(OP_NOT, key);
    if (!dtype_is_float(dtype)) return key;
    return op_where(op_binary(OP_NOT_EQUAL, x, x), op_unary(OP_NOT, sign_bit_of(dtype)), key);
}

static Node *value_of_key(ScalarOp op, Node *key, plait_dtype dtype) {
    if (op == OP_MIN) key = op_unary(OP_NOT, key);
    return op_cast(op_bitcast(reorder_bits(key, held_as(dtype)), held_as(dtype)), dtype);
}

static Node *high_word(Node *key) {
    return op_cast(op_binary(OP_SHIFT_RIGHT, key, weak_int(32)), PLAIT_I32);
}

/* The low word as an i32 that keeps its order, or the least i32 if the high word is not `high`. */
static Node *low_word_under(Node *key, Node *high) {
    Node *least = sign_bit_of(PLAIT_I32);
    return op_where(op_binary(OP_EQUAL, high_word(key), high),
                    op_binary(OP_XOR, op_cast(key, PLAIT_I32), least), least);
}

/* Keys of 64 bits compete by their high words, and then the winners by their low words. */
static Node *scatter_greatest(Node *base, Node *keys, Node *indices, int axis) {
    if (!base || base->dtype == PLAIT_I32) return op_scatter(OP_MAX, base, keys, indices, axis);
    Node *high = op_scatter(OP_MAX, high_word(base), high_word(keys), indices, axis);
    Node *low = op_scatter(OP_MAX, low_word_under(base, high),
                           low_word_under(keys, op_gather(high, indices, axis)), indices, axis);
    return op_binary(OP_OR, op_binary(OP_SHIFT_LEFT, op_cast(high, PLAIT_I64), weak_int(32)),
                     op_cast(op_binary(OP_XOR, low, sign_bit_of(PLAIT_I32)), PLAIT_U32));
}

static Node *has_won(Node *x, Node *extreme) {
    return op_binary(OP_OR, op_binary(OP_EQUAL, x, extreme), op_binary(OP_NOT_EQUAL, x, x));
}

/* A tie shares the gradient equally. */
static Node *through_extreme(Node *const *given, size_t input) {
    const int axis = (int)given[AT_AXIS]->scalar.integer;
    Node *indices = given[AT_INDICES];
    Node *base_won = has_won(given[AT_BASE], given[AT_RESULT]);
    Node *value_won = has_won(given[AT_VALUES], op_gather(given[AT_RESULT], indices, axis));
    Node *counts = op_scatter(OP_ADD, op_cast(base_won, PLAIT_I32), op_cast(value_won, PLAIT_I32),
                              indices, axis);
    Node *share = op_div(op_widen(given[AT_COTANGENT]), counts);
    return input == AT_BASE ? op_where(base_won, share, weak_int(0))
                            : op_where(value_won, op_gather(share, indices, axis), weak_int(0));
}

Node *scatter_extreme(ScalarOp op, Node *base, Node *values, Node *indices, int axis) {
    static const NodeRule rule = {through_extreme, AT_RESULT};
    Node *keys = scatter_greatest(key_of(op, base), key_of(op, values), indices, axis);
    return with_node_rule(&rule, (Node *[]){base, values, indices, weak_int(axis)},
                          value_of_key(op, keys, base->dtype));
}

/* The CPU adds in the order of the indices, and a group's members each decide for their parts. */
bool scatter_must_sort(const Node *base) {
    const Device *device = node_device(base);
    if (!dtype_is_float(base->dtype) || device_is_native(device) || device_is_group(device))
        return false;
    return device->options.deterministic ||
           (base->dtype == PLAIT_F64 && !target_has(&device->target, PLAIT_FEATURE_I64_ATOMICS));
}

static Node *through_sums(Node *const *given, size_t input) {
    if (input == AT_BASE) return given[AT_COTANGENT];
    return op_gather(given[AT_COTANGENT], given[AT_INDICES], (int)given[AT_AXIS]->scalar.integer);
}

/* A stable sort brings the values for each place together, and the last of each run has its sum. */
Node *scatter_sorted_sums(Node *base, Node *values, Node *indices, int axis) {
    static const NodeRule rule = {through_sums, AT_RESULT};
    const int64_t size = base->dims[axis];
    Node *places = op_wrap_index(distinct_lines(indices, axis), size);
    if (size <= INT32_MAX) places = op_cast(op_binary(OP_MIN, places, weak_int(size)), PLAIT_I32);
    Node *order = op_argsort(places, axis, false);
    places = op_take_along_axis(places, order, axis);
    Node *starts =
        op_binary(OP_NOT_EQUAL, places, op_roll(places, (int64_t[]){1}, PLAIT_AXES(axis)));
    Node *sums = op_scan_runs(
        OP_ADD, op_widen(op_take_along_axis(op_stop_gradient(values), order, axis)), starts, axis);
    Node *ends = last_writers(places, axis, size);
    Node *constant = op_stop_gradient(base);
    Node *added = op_cast(op_add(constant, op_take_along_axis(sums, ends, axis)), base->dtype);
    return with_node_rule(&rule, (Node *[]){base, values, indices, weak_int(axis)},
                          op_where(op_binary(OP_LESS, ends, weak_int(0)), constant, added));
}
