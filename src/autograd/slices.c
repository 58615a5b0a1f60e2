#include "autograd/slices.h"

#include "ops/arrange.h"
#include "ops/split/placing.h"

bool band_of_slice(Node *node, Band *band) {
    if (node->kind != NODE_VIEW || node->op != VIEW_SLICE) return false;
    const Region whole = whole_region(node_shape(node->sources[0]));
    int narrowed_count = 0;
    for (int axis = 0; axis < node->rank; axis++) {
        if (node->dims[axis] > 1 && node_strides(node)[axis] != whole.strides[axis]) return false;
        if (node->dims[axis] == whole.shape.dims[axis]) continue;
        const int64_t start = node->offset / whole.strides[axis];
        *band = (Band){axis, start, start + node->dims[axis]};
        narrowed_count++;
    }
    return narrowed_count == 1;
}

bool band_absorb(Band *band, Band other) {
    if (other.axis != band->axis || (other.start != band->stop && other.stop != band->start))
        return false;
    band->start = min_i64(band->start, other.start);
    band->stop = max_i64(band->stop, other.stop);
    return true;
}

Node *band_fill(Node *joined, const Node *whole, Band band, Node *part) {
    const plait_shape shape = node_shape(whole);
    if (!joined && split_of(whole)) {
        joined = op_split_as(op_blank(node_device(whole), whole->dtype, shape), whole);
        if (!joined) return NULL;
    }
    return op_fill_in(joined, &shape, band.axis, (plait_range){band.start, band.stop, 1}, part);
}

static Node *with_zeros(Node *joined, Band band) {
    if (!joined || band.start == band.stop) return joined;
    const plait_shape shape =
        shape_with_size(node_shape(joined), band.axis, band.stop - band.start);
    return band_fill(joined, joined, band,
                     op_full(node_device(joined), joined->dtype, shape, weak_int(0)));
}

Node *band_complete(Node *joined, Band band) {
    const Band after = {band.axis, band.stop, joined->dims[band.axis]};
    return with_zeros(with_zeros(joined, (Band){band.axis, 0, band.start}), after);
}
