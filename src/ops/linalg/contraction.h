/* Sums of products of tensors whose axes have labels, as einsum's subscripts give them. */
#ifndef PLAIT_OPS_LINALG_CONTRACTION_H
#define PLAIT_OPS_LINALG_CONTRACTION_H

#include "ops/ops.h"

enum { MAX_LABELS = 128, MAX_FACTORS = 64 };

typedef struct {
    int count;
    uint8_t of_axis[PLAIT_MAX_RANK];
} Labels;

typedef struct {
    Node *node;
    Labels labels;
} Factor;

/* The position of `label`, or -1. */
int labels_find(const Labels *labels, int label);

/* The product of 1 to MAX_FACTORS factors, which it overwrites, summed over the labels that
 * `result` lacks. Axes with one label have one size, or in different factors also size 1. Each
 * label of `result` is there once, and in some factor. */
Node *op_contract(Factor *factors, size_t count, const Labels *result);

#endif
