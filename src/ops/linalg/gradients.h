/* The derivatives of linear algebra. They are made of differentiable operations, so they have
 * derivatives too. A complex cotangent is that of the real part plus i times that of the other. */
#ifndef PLAIT_OPS_LINALG_GRADIENTS_H
#define PLAIT_OPS_LINALG_GRADIENTS_H

#include "ops/ops.h"

/* Each is followed by its inputs and then its outputs. Inputs in brackets get no gradient. */
typedef enum {
    RULE_EUCLIDEAN_NORM,   /* x; the norm, with the rank of x. */
    RULE_SOLVE,            /* a, b, with one batch; x. */
    RULE_SOLVE_LOWER,      /* The same. */
    RULE_SOLVE_UPPER,      /* The same. */
    RULE_INV,              /* x; its inverse. */
    RULE_DET,              /* x; its determinant. */
    RULE_SLOGDET,          /* x; the sign, the logarithm. */
    RULE_CHOLESKY,         /* x; the lower triangle. */
    RULE_QR,               /* x; q, r, reduced. */
    RULE_SVD,              /* x, which is not wide; u, s, vh, reduced. */
    RULE_EIGH,             /* x; values, vectors. */
    RULE_EIG,              /* x; values, vectors. */
    RULE_SPECTRUM,         /* x = u diag(s) vh for orthonormal (u), (vh); s. */
    RULE_EIGENVALUES,      /* x, (vectors); values. */
    RULE_PINV,             /* x, which is not wide; its pseudo-inverse. */
    RULE_SAME_VALUE,       /* The output computed another way; the output. */
    RULE_NONE_FOR_LU,      /* x; l, u. These three are errors. */
    RULE_NONE_FOR_FULL_QR, /* x; q, r. */
    RULE_NONE_FOR_FULL_U,  /* x; u. */
} RuleName;

/* attach_rule(), which fails if any of the nodes is NULL. */
plait_status differentiate_by(RuleName name, Node *const *inputs, Node **outputs);

/* The same for one output, which it returns. */
Node *with_rule(RuleName name, Node *const *inputs, Node *output);

#endif
