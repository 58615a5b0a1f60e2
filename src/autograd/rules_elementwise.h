/* The derivative of each ScalarOp. */
#ifndef PLAIT_AUTOGRAD_RULES_ELEMENTWISE_H
#define PLAIT_AUTOGRAD_RULES_ELEMENTWISE_H

#include "ops/ops.h"

/* Whether the operation is constant in its operand `index`, apart from jumps. */
bool is_step_function(ScalarOp op, int index);

/* The share of source `index` in `g`, the cotangent of the NODE_APPLY `y`. */
Node *through_apply(Node *y, int index, Node *g);

#endif
