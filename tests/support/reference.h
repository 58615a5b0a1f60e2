/* What each operation should give, worked out on the host in f64 and 64-bit integers.
 *
 * It shares no code with the library. Each element's slack is the operation's own allowed error
 * plus what follows from the slack of its operands, so a whole graph has a bound too. */
#ifndef TESTS_SUPPORT_REFERENCE_H
#define TESTS_SUPPORT_REFERENCE_H

#include "operations.h"

const Array *reference_elementwise(const Call *call, const Array *const *x);
const Array *reference_reduction(const Call *call, const Array *x);
const Array *reference_matmul(const Array *a, const Array *b);
const Array *reference_view(const Call *call, const Array *x);
const Array *reference_indexing(const Call *call, const Array *const *x);

/* The common dtype of the operands that are not NULL, or PLAIT_NO_DTYPE if they have none. */
plait_dtype reference_promote(const Array *const *x, int count);
/* Broadcasts `*shape` with `other`, if they fit. */
bool reference_merge_shape(plait_shape *shape, plait_shape other);
/* `x` converted and broadcast. */
const Array *reference_conform(const Array *x, plait_dtype dtype, plait_shape shape);
/* `axis` counted from the front. */
int reference_axis(int axis, int rank);
/* A bit for each axis named. */
unsigned reference_axis_mask(plait_axes axes, int rank);
/* The row-major position of each element, as i64: moving it shows where a view reads. */
const Array *reference_positions(plait_shape shape);

/* Adds floats, and tracks what bounds the error of adding them in any order. */
typedef struct Total {
    long double sum;
    double magnitude; /* Of the finite terms. */
    double slack;
    double grain; /* A power of two that divides every term, or 0 if it would be tiny. */
    int64_t count;
} Total;

void total_add(Total *total, double term, double slack);
/* The error of a sum in `dtype` that loses `roundings` times epsilon; 0 if it cannot round. */
double total_error(const Total *total, plait_dtype dtype, double roundings);
/* `value` as a `dtype`, where the result before that rounding may be out by `error`. */
Element element_within(plait_dtype dtype, double value, double error);

#endif
