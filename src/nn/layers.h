/* What the layers and losses share, by the conventions of ops.h.
 *
 * Narrow operands are widened anew for each use. A node with one user is never stored, so no f32
 * copy of them can reach memory. */
#ifndef PLAIT_NN_LAYERS_H
#define PLAIT_NN_LAYERS_H

#include "autograd/rules.h"
#include "ops/arrange.h"
#include "ops/maths.h"
#include "ops/rule.h"

#include <math.h>

/* operands.c. A `role` names the operand in an error. */

/* A tensor of real floats on a device. */
Node *call_floats(plait_tensor tensor, const char *role);
/* The same, or absent() for "none". */
Node *call_optional(plait_tensor tensor, const char *role);
/* `x`, if it has this shape or is absent. */
Node *require_shape(Node *x, plait_shape shape, const char *role);
/* `x` broadcast to this shape, if it can be or is absent. */
Node *require_broadcast(Node *x, plait_shape shape, const char *role);
/* Integers that make a gather fail when they are negative, rather than count from the end. */
Node *from_start_only(Node *indices, int64_t size);
/* A list as a tensor of `rank` that lies along `axis`, unless it is absent. */
Node *lay_along(Node *list, int rank, int axis);
plait_status check_fraction(double value, const char *role);
plait_status check_not_negative(double value, const char *role);
plait_status check_float_dtype(plait_dtype dtype);
/* Ends a call that has a result and, unless `handles` is NULL, two tensors of state. */
plait_tensor return_with_state(Node *result, Node *const *state, plait_tensor *handles);

/* activations.c */
/* Of f32 or f64. */
Node *op_logistic(Node *x);
Node *op_softplus(Node *x);

/* linear.c */
Node *op_linear(Node *x, Node *weight, Node *bias);

/* unstack.c */
Node *slice_at(Node *x, int axis, int64_t index);
/* Every slice along `axis`. On their own, each would have a gradient as large as the whole. */
plait_status unstack(Node *x, int axis, Node **slices);

/* multi_head.c */
plait_status check_heads(int64_t size, int64_t head_count);

/* encodings.c */
/* 0, 1, 2, ... for `x` of shape (..., time, size). */
Node *positions_in_time(const Node *x);
Node *op_sinusoidal_encoding(Node *positions, int64_t size, plait_dtype dtype,
                             const plait_encoding_options *options);

/* initial.c */
/* Random numbers with mean 0, in the type that `dtype` is computed in. */
Node *op_draw(Device *device, plait_dtype dtype, plait_shape shape, Node *key, double deviation,
              bool is_normal);

/* losses.c */
enum {
    TAKES_WEIGHT = 1,
    TAKES_POSITIVE_WEIGHT = 2,
    TAKES_DELTA = 4,
    TAKES_SMOOTHING = 8,
    TAKES_CLASSES = 16,
    TAKES_LOG_TARGET = 32,
};

/* Copies the caller's options, and refuses those that are not among the TAKES_ flags `taken`. */
plait_status take_loss_options(plait_loss_options *ours, const plait_loss_options *theirs,
                               unsigned taken);
Node *reduce_losses(Node *losses, plait_loss_reduction reduction);

/* Stands for an optional tensor that was not given. */
static inline Node *absent(void) {
    return weak_int(0);
}

static inline bool is_absent(const Node *x) {
    return x && !node_device(x);
}

static inline Node *times_optional(Node *x, Node *factor) {
    return is_absent(factor) ? x : op_mul(x, op_widen(factor));
}

static inline Node *plus_optional(Node *x, Node *term) {
    return is_absent(term) ? x : op_add(x, op_widen(term));
}

/* The gradient of `operand`, from its share at each place that it was broadcast to. */
static inline Node *gradient_for(const Node *operand, Node *shares) {
    return op_cast(sum_to_shape(shares, node_shape(operand)), operand->dtype);
}

static inline double or_default(double option, double fallback) {
    return option == 0 ? fallback : option == PLAIT_ZERO ? 0 : option;
}

#endif
