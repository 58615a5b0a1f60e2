/* Elementwise operations that are more than one ScalarOp, by the conventions of ops.h. Those that
 * are one, such as OP_HYPOT or OP_COPYSIGN, go through op_unary() and op_binary(). */
#ifndef PLAIT_OPS_MATHS_H
#define PLAIT_OPS_MATHS_H

#include "ops/ops.h"

/* elementwise.c */
/* Records that the operation is not defined for `dtype`. */
Node *refuse_dtype(plait_dtype dtype);
Node *op_isnan(Node *x);
Node *op_isinf(Node *x);
Node *op_isfinite(Node *x);

/* maths.c */
Node *op_logaddexp(Node *a, Node *b);

/* bits.c */
Node *op_bitcast(Node *x, plait_dtype dtype);
Node *op_signbit(Node *x);

/* complex.c */
Node *op_conj(Node *x);

#endif
