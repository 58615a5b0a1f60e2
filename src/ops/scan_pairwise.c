/* A scan for any associative operation: join neighbours, scan those, and fill in the rest. */
#include "ops/scan.h"

static void slice_parts(Node *const *parts, size_t count, int axis, plait_range range,
                        Node **slices) {
    for (size_t i = 0; i < count; i++) slices[i] = op_slice_axis(parts[i], axis, range);
}

static Node *interleave(Node *x, int axis, Node *odd, Node *even) {
    if (!odd || !even) return NULL;
    const plait_shape shape = node_shape(x);
    const plait_range ranges[] = {{0, 1, 1}, {1, PLAIT_OPEN, 2}, {2, PLAIT_OPEN, 2}};
    Node *pieces[] = {op_slice_axis(x, axis, ranges[0]), odd, even};
    Node *whole = NULL;
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        whole = op_fill_in(whole, &shape, axis, ranges[i], pieces[i]);
        if (!whole) return NULL;
    }
    return whole;
}

void scan_pairwise(Join *join, ScalarOp op, Node **parts, size_t count, int axis) {
    for (size_t i = 0; i < count; i++) {
        if (parts[i]) continue;
        for (size_t j = 0; j < count; j++) parts[j] = NULL;
        return;
    }
    const int64_t length = parts[0]->dims[axis];
    if (length < 2 || parts[0]->count == 0) return;
    Node *earlier[MAX_SCAN_PARTS] = {NULL};
    Node *later[MAX_SCAN_PARTS] = {NULL};
    Node *odd[MAX_SCAN_PARTS];
    Node *even[MAX_SCAN_PARTS];
    slice_parts(parts, count, axis, (plait_range){0, length - 1, 2}, earlier);
    slice_parts(parts, count, axis, (plait_range){1, length, 2}, later);
    join(op, earlier, later, odd);
    scan_pairwise(join, op, odd, count, axis);
    slice_parts(odd, count, axis, (plait_range){0, (length - 1) / 2, 1}, earlier);
    slice_parts(parts, count, axis, (plait_range){2, length, 2}, later);
    join(op, earlier, later, even);
    for (size_t i = 0; i < count; i++) parts[i] = interleave(parts[i], axis, odd[i], even[i]);
}
