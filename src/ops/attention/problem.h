/* An attention whose operands have been checked and brought to one form. */
#ifndef PLAIT_OPS_ATTENTION_PROBLEM_H
#define PLAIT_OPS_ATTENTION_PROBLEM_H

#include "ops/ops.h"

enum { AXIS_BATCH, AXIS_HEAD, AXIS_ROW, AXIS_COLUMN, ATTENTION_RANK };

typedef struct {
    /* Of rank 4, with one batch size, dtype and device. None is empty. */
    Node *q, *k, *v;
    Node *mask;   /* NULL, or of rank 4. It is bool, or has the dtype of q or of its sums. */
    Node *offset; /* NULL unless causal. An integer within the lengths, with no device if there is a
                     mask. */
    double scale;
} AttentionProblem;

/* plait_attention(), where `mask` may be NULL for none, and `options` are whole. */
Node *op_attention(Node *q, Node *k, Node *v, Node *mask, const plait_attention_options *options);

/* By plain operations, which store the scores. */
Node *attention_composed(const AttentionProblem *problem);
/* Of q, k, v and, if it is being differentiated, the mask. */
plait_status attention_composed_gradients(const AttentionProblem *problem, Node *cotangent,
                                          Node **gradients);

bool attention_can_fuse(const AttentionProblem *problem);
Node *attention_fused(const AttentionProblem *problem);

/* Whether each query may see each key, as a mask of rank 4. */
Node *causal_mask(const AttentionProblem *problem, Node *offset);

#endif
