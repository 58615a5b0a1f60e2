/* Attention without the matrix of scores: by a back end's routine, or else by kernels. */
#ifndef PLAIT_OPS_ATTENTION_FUSED_H
#define PLAIT_OPS_ATTENTION_FUSED_H

#include "ops/attention/problem.h"

/* The routine's arguments, which the kernels take too. */
typedef struct {
    Attention sizes;
    /* The mask is NULL if there is none, and the offset too. That may be without a device. */
    Node *bindings[ATTENTION_BINDINGS];
} AttentionCall;

/* kernels.c. Replaces the blank bindings that the pass writes. */
plait_status attention_launch(AttentionCall *call);

/* placing.c */

/* What to bind so that `x` is read where it lies, under its views if they allow that. */
Node *placing_find(Node *x, bool needs_rows, Placing *placing);

/* A dense array of the shape of `x`, with rows outside heads if `like` has them so. */
Placing placing_dense(plait_shape shape, const Placing *like, int64_t offset);

Node *placing_view(Node *memory, plait_shape shape, const Placing *placing);

/* The tensor that q, k and v are exactly the thirds of, and through which alone they are
 * differentiated; or NULL, which is no error. */
Node *placing_of_packed(const AttentionProblem *problem, Placing placings[3]);

#endif
