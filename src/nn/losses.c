/* The losses that compare two tensors element by element, and what all losses share. */
#include "nn/layers.h"

static plait_status refuse_if_set(bool is_set, unsigned taken, const char *field) {
    if (!is_set || taken) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "this loss does not take the option `%s`", field);
}

plait_status take_loss_options(plait_loss_options *ours, const plait_loss_options *theirs,
                               unsigned taken) {
    TRY(struct_take(ours, sizeof *ours, theirs));
    if ((unsigned)ours->reduction > PLAIT_LOSS_BATCH_MEAN)
        return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a reduction", (int)ours->reduction);
    TRY(refuse_if_set(ours->weight.id, taken & TAKES_WEIGHT, "weight"));
    TRY(refuse_if_set(ours->positive_weight.id, taken & TAKES_POSITIVE_WEIGHT, "positive_weight"));
    TRY(refuse_if_set(ours->delta != 0, taken & TAKES_DELTA, "delta"));
    TRY(refuse_if_set(ours->label_smoothing != 0, taken & TAKES_SMOOTHING, "label_smoothing"));
    TRY(refuse_if_set(ours->has_ignore_index, taken & TAKES_CLASSES, "ignore_index"));
    TRY(refuse_if_set(ours->classes_last, taken & TAKES_CLASSES, "classes_last"));
    TRY(refuse_if_set(ours->log_target, taken & TAKES_LOG_TARGET, "log_target"));
    if (ours->ignore_index && !ours->has_ignore_index)
        return FAIL(PLAIT_ERROR_ARGUMENT, "`ignore_index` is set without `has_ignore_index`");
    TRY(check_not_negative(ours->delta, "delta"));
    return check_fraction(ours->label_smoothing, "label smoothing");
}

Node *reduce_losses(Node *losses, plait_loss_reduction reduction) {
    if (!losses || reduction == PLAIT_LOSS_NONE) return losses;
    Node *total = sum_to_shape(losses, PLAIT_SHAPE());
    if (reduction == PLAIT_LOSS_SUM || losses->rank == 0) return total;
    return op_div(total, weak_int(reduction == PLAIT_LOSS_MEAN ? losses->count : losses->dims[0]));
}

typedef Node *(*ElementLoss)(Node *x, Node *target, const plait_loss_options *options);

static Node *squared_error(Node *x, Node *target, const plait_loss_options *options) {
    (void)options;
    Node *error = op_sub(x, target);
    return op_mul(error, error);
}

static Node *huber(Node *x, Node *target, const plait_loss_options *options) {
    const double delta = or_default(options->delta, 1);
    Node *error = op_sub(x, target);
    Node *linear = times(op_sub(magnitude(error), weak_float(delta / 2)), delta);
    Node *is_far = exceeds(magnitude(error), delta);
    /* The square of an infinite error would spoil the gradient of the side that is taken. */
    Node *near = replaced(error, is_far, 0);
    return op_where(is_far, linear, times(op_mul(near, near), 0.5));
}

static Node *binary_cross_entropy(Node *x, Node *target, const plait_loss_options *options) {
    const plait_shape shape = node_shape(x);
    Node *weight = require_broadcast(call_optional(options->weight, "weight"), shape, "weight");
    Node *boost = require_broadcast(call_optional(options->positive_weight, "positive weight"),
                                    shape, "positive weight");
    Node *positive = op_mul(times_optional(target, boost), op_softplus(op_unary(OP_NEG, x)));
    Node *negative = op_mul(one_minus(target), op_softplus(x));
    return times_optional(op_add(positive, negative), weight);
}

static Node *divergence(Node *x, Node *target, const plait_loss_options *options) {
    if (options->log_target) return op_mul(op_unary(OP_EXP, target), op_sub(target, x));
    Node *gap = op_sub(op_unary(OP_LOG, non_zero(target)), x);
    return op_mul(target, replaced(gap, equals(target, 0), 0));
}

static Node *compare(ElementLoss loss, unsigned taken, plait_tensor input, plait_tensor target,
                     const plait_loss_options *theirs) {
    plait_loss_options options;
    Node *x = call_floats(input, "input");
    Node *wanted = on_device(call_tensor(target));
    if (!x || !wanted || take_loss_options(&options, theirs, taken) != PLAIT_OK) return NULL;
    if (dtype_is_complex(wanted->dtype)) return refuse_dtype(wanted->dtype);
    if (!dtype_is_float(wanted->dtype)) wanted = op_cast(wanted, dtype_computed(x->dtype));
    wanted = op_widen(require_shape(wanted, node_shape(x), "target"));
    x = op_widen(x);
    return x && wanted ? reduce_losses(loss(x, wanted, &options), options.reduction) : NULL;
}

plait_tensor plait_mse_loss(plait_tensor x, plait_tensor target,
                            const plait_loss_options *options) {
    RETURN_TENSOR(compare(squared_error, 0, x, target, options));
}

plait_tensor plait_huber_loss(plait_tensor x, plait_tensor target,
                              const plait_loss_options *options) {
    RETURN_TENSOR(compare(huber, TAKES_DELTA, x, target, options));
}

plait_tensor plait_binary_cross_entropy_with_logits(plait_tensor logits, plait_tensor target,
                                                    const plait_loss_options *options) {
    RETURN_TENSOR(compare(binary_cross_entropy, TAKES_WEIGHT | TAKES_POSITIVE_WEIGHT, logits,
                          target, options));
}

plait_tensor plait_kl_divergence(plait_tensor log_probabilities, plait_tensor target,
                                 const plait_loss_options *options) {
    RETURN_TENSOR(compare(divergence, TAKES_LOG_TARGET, log_probabilities, target, options));
}
