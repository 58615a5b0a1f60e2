/* Checks of a function of one float tensor, whose one output may have any shape. */
#ifndef TESTS_SUPPORT_DERIVATIVES_H
#define TESTS_SUPPORT_DERIVATIVES_H

#include "harness.h"

/* Compares the first and second derivatives with differences, at a random point of `shape` whose
 * elements are well apart. */
void check_derivatives(plait_function function, void *context, plait_shape shape);

/* Compares two runs of the compiled function, at different points, with plain calls. */
void check_compiled(plait_function function, void *context, plait_shape shape);

#endif
