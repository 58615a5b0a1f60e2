#include "core/shape.h"

#include "core/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Past the limit, or without its list, a count is kept as a value that every check refuses. */
static int32_t checked_length(const int64_t *list, size_t count) {
    if (!list && count > 0) return -1;
    return count > INT32_MAX ? INT32_MAX : (int32_t)count;
}

plait_shape plait_shape_from(const int64_t *dims, size_t rank) {
    plait_shape shape = {.rank = checked_length(dims, rank)};
    for (int i = 0; i < shape.rank && i < PLAIT_MAX_RANK; i++) shape.dims[i] = dims[i];
    return shape;
}

plait_axes plait_axes_from(const int64_t *axes, size_t count) {
    plait_axes list = {.count = checked_length(axes, count)};
    for (int i = 0; i < list.count && i < PLAIT_MAX_RANK; i++) {
        list.axes[i] = (int32_t)max_i64(INT32_MIN, min_i64(axes[i], INT32_MAX));
    }
    return list;
}

plait_axes plait_all_axes(void) {
    return (plait_axes){.all = true};
}

plait_axes plait_keepdims(plait_axes axes) {
    axes.keepdims = true;
    return axes;
}

ShapeText shape_text(const plait_shape *shape) {
    ShapeText result = {"("};
    size_t length = 1;
    for (int i = 0; i < shape->rank && i < PLAIT_MAX_RANK; i++) {
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                                   i ? ", " : "", shape->dims[i]);
    }
    result.text[length] = ')';
    return result;
}

plait_status shape_count(const plait_shape *shape, int64_t *count) {
    if (shape->rank < 0 || shape->rank > PLAIT_MAX_RANK) {
        return FAIL(PLAIT_ERROR_SHAPE, "a rank of %d is outside the limits of 0 to %d", shape->rank,
                    PLAIT_MAX_RANK);
    }
    /* Empty axes count as 1 here, so that the strides of an empty tensor cannot overflow. */
    int64_t product = 1;
    bool is_empty = false;
    for (int i = 0; i < shape->rank; i++) {
        int64_t size = shape->dims[i];
        if (size < 0) {
            return FAIL(PLAIT_ERROR_SHAPE, "shape %s has a negative size", shape_text(shape).text);
        }
        if (__builtin_mul_overflow(product, max_i64(size, 1), &product) || product > MAX_ELEMENTS) {
            return FAIL(PLAIT_ERROR_SHAPE, "shape %s is too large: the limit is 2^59 elements",
                        shape_text(shape).text);
        }
        is_empty |= size == 0;
    }
    *count = is_empty ? 0 : product;
    return PLAIT_OK;
}

bool shape_equal(const plait_shape *a, const plait_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof a->dims[0]) == 0;
}

bool shape_broadcast(plait_shape *shape, const plait_shape *other) {
    int added = other->rank - shape->rank;
    if (added > 0) {
        memmove(shape->dims + added, shape->dims, (size_t)shape->rank * sizeof shape->dims[0]);
        for (int i = 0; i < added; i++) shape->dims[i] = 1;
        shape->rank = other->rank;
    }
    int64_t *dims = shape->dims + (shape->rank - other->rank);
    for (int i = 0; i < other->rank; i++) {
        if (dims[i] == 1) dims[i] = other->dims[i];
        if (dims[i] != other->dims[i] && other->dims[i] != 1) return false;
    }
    return true;
}

void dense_strides(int rank, const int64_t *dims, int64_t *strides) {
    int64_t stride = 1;
    for (int i = rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= dims[i];
    }
}

plait_status axis_resolve(int *axis, int rank) {
    if (*axis < -rank || *axis >= rank) {
        return FAIL(PLAIT_ERROR_SHAPE, "axis %d is out of range for rank %d", *axis, rank);
    }
    if (*axis < 0) *axis += rank;
    return PLAIT_OK;
}

plait_status axes_mask(const plait_axes *axes, int rank, uint32_t *mask) {
    *mask = axes->all ? (1U << rank) - 1 : 0;
    if (axes->all) return PLAIT_OK;
    if (axes->count < 0 || axes->count > PLAIT_MAX_RANK) {
        return FAIL(PLAIT_ERROR_SHAPE, "a list of %d axes is outside the limits of 0 to %d",
                    axes->count, PLAIT_MAX_RANK);
    }
    for (int i = 0; i < axes->count; i++) {
        int axis = axes->axes[i];
        TRY(axis_resolve(&axis, rank));
        if (mask_has(*mask, axis)) return FAIL(PLAIT_ERROR_SHAPE, "axis %d is named twice", axis);
        *mask |= 1U << axis;
    }
    return PLAIT_OK;
}
