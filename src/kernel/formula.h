/* A function of scalars as a list of ScalarOps. */
#ifndef PLAIT_KERNEL_FORMULA_H
#define PLAIT_KERNEL_FORMULA_H

#include "kernel/lower.h"
#include "kernel/user.h"

enum { MAX_FORMULA_STEPS = 1 << 14 };

/* For a lowerer in MODE_FORMULA, and a value type for each of the function's parameters. The caller
 * frees `formula`, even after a failure. */
void formula_lower(Lowerer *lowerer, const Node *function, const plait_dtype *dtypes,
                   Formula *formula);

#endif
