/* Factorisations and solvers on nodes, each with its gradient. Their operands have been through
 * to_solver(), or were made from some that have. */
#ifndef PLAIT_OPS_LINALG_FACTORISATIONS_H
#define PLAIT_OPS_LINALG_FACTORISATIONS_H

#include "ops/linalg/routines.h"

/* solve.c */

typedef enum { SYSTEM_GENERAL, SYSTEM_LOWER, SYSTEM_UPPER } SystemKind;

/* `b` is matrices, with the batch of `a`. */
Node *op_solve(Node *a, Node *b, SystemKind kind);
/* Unless `refuses_singular`, a singular matrix gives infinities and NaN. */
Node *op_inv(Node *x, bool refuses_singular);
Node *op_det(Node *x);

/* spectral.c */

typedef struct {
    Node *u, *s, *vh;
    Node *ratios; /* Of each singular value to the largest, even if that overflows. */
} Svd;

typedef enum { SVD_VALUES, SVD_REDUCED, SVD_FULL } SvdExtent;

plait_status op_svd(Node *x, SvdExtent extent, Svd *svd);

/* Of matrices on any device. */
Node *op_singular_values(Node *x);

#endif
