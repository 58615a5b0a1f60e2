/* Single values on the host. Arithmetic among scalars without a device happens here, once, instead
 * of in every thread of a kernel. */
#ifndef PLAIT_CORE_SCALAR_H
#define PLAIT_CORE_SCALAR_H

#include "core/scalar_op.h"

/* A float of any width is held exactly in `real`. Integers and bools are extended into `integer`.
 */
typedef union {
    double real;
    int64_t integer;
} Scalar;

/* OP_CAST. */
Scalar scalar_cast(Scalar value, plait_dtype from, plait_dtype to);

/* OP_BITCAST. */
Scalar scalar_bitcast(Scalar value, plait_dtype from, plait_dtype to);

/* Any other operation, on operands of `dtype` (for OP_WHERE, the last two). */
Scalar scalar_apply(ScalarOp op, plait_dtype dtype, const Scalar *operands);

/* The bits that stand for the value in a kernel: those of dtype_computed(dtype), zero-extended. */
uint64_t scalar_kernel_bits(Scalar value, plait_dtype dtype);

/* From and to one element in memory. */
Scalar scalar_load(const void *element, plait_dtype dtype);
void scalar_store(Scalar value, plait_dtype dtype, void *element);

#endif
