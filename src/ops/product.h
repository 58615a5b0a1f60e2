/* Products of many floats. Their factors are multiplied in whatever order suits the device, and a
 * part of them may overflow or underflow where the whole does not. */
#ifndef PLAIT_OPS_PRODUCT_H
#define PLAIT_OPS_PRODUCT_H

#include "ops/ops.h"

/* Which elements of a tensor meet in each result, as in a reduction or a scan. */
typedef struct Gathering {
    /* Combines them by OP_ADD or OP_MUL. */
    Node *(*combine)(const struct Gathering *gathering, ScalarOp op, Node *x);
    int64_t most_factors;
    uint32_t axes; /* These two are for `combine`. */
    Node *starts;
} Gathering;

/* The products of `x`. Those of floats leave the dtype's range only where the true ones do. */
Node *gathered_product(const Gathering *gathering, Node *x);

/* Keeps the reduced axes and the dtype. */
Node *op_product(Node *x, uint32_t axes);

/* For each element, the product of the others that op_product() would multiply it by. */
Node *op_product_of_others(Node *x, uint32_t axes);

#endif
