/* Arithmetic on shapes. */
#ifndef PLAIT_CORE_SHAPE_H
#define PLAIT_CORE_SHAPE_H

#include "core/common.h"

/* Few enough elements that their bytes and addresses fit in 63 bits. */
#define MAX_ELEMENTS (INT64_C(1) << 59)

typedef struct {
    char text[PLAIT_MAX_RANK * 22 + 4];
} ShapeText;

/* "(2, 3)". For messages: shape_text(&shape).text lasts to the end of the statement. */
ShapeText shape_text(const plait_shape *shape);

/* Checks the rank and sizes, and gives the number of elements. */
plait_status shape_count(const plait_shape *shape, int64_t *count);

bool shape_equal(const plait_shape *a, const plait_shape *b);

/* Widens `shape` to broadcast with `other`. False, with `shape` unspecified, if they cannot. */
bool shape_broadcast(plait_shape *shape, const plait_shape *other);

/* The strides of a row-major array. */
void dense_strides(int rank, const int64_t *dims, int64_t *strides);

/* Makes an axis of a tensor of `rank` non-negative. */
plait_status axis_resolve(int *axis, int rank);

/* A bit for each of `axes`. */
plait_status axes_mask(const plait_axes *axes, int rank, uint32_t *mask);

static inline plait_shape shape_with_size(plait_shape shape, int axis, int64_t size) {
    shape.dims[axis] = size;
    return shape;
}

static inline bool mask_has(uint32_t mask, int bit) {
    return (mask >> bit) & 1;
}

#endif
