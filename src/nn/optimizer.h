/* Optimisers on nodes, by the conventions of ops.h. */
#ifndef PLAIT_NN_OPTIMIZER_H
#define PLAIT_NN_OPTIMIZER_H

#include "ops/ops.h"

enum { MAX_MOMENTS = 3 };

typedef struct {
    plait_optimizer_options options; /* Checked, with the defaults filled in. */
    /* The tensors of state for each weight, under PyTorch's names. */
    size_t moment_count;
    const char *moment_names[MAX_MOMENTS];
} Optimizer;

/* What a step replaces, in place in these arrays. */
typedef struct {
    Node **weights;
    Node **state;
    size_t weight_count;
    Node *is_taken; /* Set by a step that may be skipped, to a bool of rank 0. */
} Optimized;

/* optimizer_options.c */
plait_status optimizer_configure(Optimizer *optimizer, const plait_optimizer_options *options);
/* Replaces 0 by `fallback` and PLAIT_ZERO by 0, and checks that it is from 0 to below `limit`. */
plait_status settle_option(double *value, double fallback, double limit, const char *name);

/* optimizer.c. These fail, rather than pass on NULL, and expect none. */
plait_status optimizer_initialize(const Optimizer *optimizer, Optimized *target);
/* A gradient may be NULL for none. Overwrites `gradients`. */
plait_status optimizer_step(const Optimizer *optimizer, Optimized *target, Node **gradients,
                            Node *rate);

static inline size_t optimizer_state_count(const Optimizer *optimizer, size_t weight_count) {
    return 1 + optimizer->moment_count * weight_count;
}

#endif
