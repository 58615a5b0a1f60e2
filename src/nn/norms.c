/* Batch, layer and RMS norm, which differ only in their axes and in whether they centre. */
#include "nn/layers.h"

#include <float.h>

static const double DEFAULT_EPSILON = 1e-5;
static const double DEFAULT_MOMENTUM = 0.1;

/* The gradient keeps the input and two numbers for each row. MEAN is absent for an RMS norm. */
enum { INPUT, WEIGHT, BIAS, MEAN, SCALE, AXES, RESULT, COTANGENT };

static Node *centred(Node *x, Node *mean) {
    return is_absent(mean) ? op_widen(x) : op_sub(op_widen(x), mean);
}

static Node *standardized(Node *const *given) {
    return op_mul(centred(given[INPUT], given[MEAN]), given[SCALE]);
}

static Node *normalized(Node *const *given) {
    Node *result = plus_optional(times_optional(standardized(given), given[WEIGHT]), given[BIAS]);
    return op_cast(result, given[INPUT]->dtype);
}

static Node *weighted_cotangent(Node *const *given) {
    return times_optional(op_widen(given[COTANGENT]), given[WEIGHT]);
}

static Node *through_input(Node *const *given) {
    const uint32_t axes = (uint32_t)given[AXES]->scalar.integer;
    Node *shift = is_absent(given[MEAN]) ? absent() : op_mean(weighted_cotangent(given), axes);
    Node *stretch = op_mean(op_mul(weighted_cotangent(given), standardized(given)), axes);
    Node *rest =
        op_sub(centred(weighted_cotangent(given), shift), op_mul(standardized(given), stretch));
    return op_cast(op_mul(rest, given[SCALE]), given[INPUT]->dtype);
}

static Node *through_norm(Node *const *given, size_t input) {
    switch (input) {
    case INPUT: return through_input(given);
    case WEIGHT:
        return gradient_for(given[WEIGHT], op_mul(op_widen(given[COTANGENT]), standardized(given)));
    case BIAS: return gradient_for(given[BIAS], op_widen(given[COTANGENT]));
    default: return no_gradient();
    }
}

static Node *variance_over(Node *x, Node *mean, uint32_t axes) {
    Node *deviation = centred(x, mean);
    return op_mean(op_mul(deviation, deviation), axes);
}

static Node *scale_for(Node *variance, double epsilon) {
    return op_div(weak_int(1), op_unary(OP_SQRT, op_add(variance, weak_float(epsilon))));
}

/* For statistics that were taken from the input itself. */
static Node *normalize(Node *const *inputs) {
    static const NodeRule rule = {through_norm, RESULT};
    return with_node_rule(&rule, inputs, normalized(inputs));
}

static Node *row_norm(Node *x, Node *weight, Node *bias, bool centres,
                      const plait_norm_options *theirs) {
    plait_norm_options options;
    if (!x || !weight || !bias || struct_take(&options, sizeof options, theirs) != PLAIT_OK ||
        check_not_negative(or_default(options.epsilon, 0), "epsilon") != PLAIT_OK)
        return NULL;
    const int count = options.axis_count ? options.axis_count : (int)max_i64(weight->rank, 1);
    if (count < 0 || count > x->rank) {
        return REFUSE(PLAIT_ERROR_SHAPE, "shape %s does not have %d axes to normalise",
                      node_shape_text(x).text, count);
    }
    const plait_shape row = plait_shape_from(x->dims + x->rank - count, (size_t)count);
    if (!require_shape(weight, row, "weight") || !require_shape(bias, row, "bias")) return NULL;
    const uint32_t axes = ((1U << count) - 1) << (x->rank - count);
    const double tiny = x->dtype == PLAIT_F64 ? DBL_EPSILON : FLT_EPSILON;
    Node *mean = centres ? op_mean(op_widen(x), axes) : absent();
    Node *scale = scale_for(variance_over(x, mean, axes),
                            or_default(options.epsilon, centres ? DEFAULT_EPSILON : tiny));
    return normalize((Node *[]){x, weight, bias, mean, scale, weak_int(axes)});
}

typedef struct {
    Node *weight;
    Node *bias;
    Node *running[2]; /* The mean and the variance. */
    plait_batch_norm_options options;
} BatchNorm;

static plait_status check_batch_norm(const Node *x, const BatchNorm *norm) {
    TRY(check_not_negative(or_default(norm->options.epsilon, 0), "epsilon"));
    TRY(check_fraction(or_default(norm->options.momentum, 0), "momentum"));
    if (x->rank < 2) {
        return FAIL(PLAIT_ERROR_SHAPE, "the input must have shape (batch, channels, ...), not %s",
                    node_shape_text(x).text);
    }
    const plait_shape channels = PLAIT_SHAPE(x->dims[1]);
    TRY(status_of(require_shape(norm->weight, channels, "weight")));
    TRY(status_of(require_shape(norm->bias, channels, "bias")));
    TRY(status_of(require_shape(norm->running[0], channels, "running mean")));
    TRY(status_of(require_shape(norm->running[1], channels, "running variance")));
    const int missing_count = is_absent(norm->running[0]) + is_absent(norm->running[1]);
    if (missing_count == 1 || (missing_count == 2 && !norm->options.training))
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "both running statistics are needed, or in training none");
    if (norm->options.training && reduced_count(x, ~2U) < 2) {
        return FAIL(PLAIT_ERROR_SHAPE, "training needs more than one value in each channel of %s",
                    node_shape_text(x).text);
    }
    return PLAIT_OK;
}

static plait_status blend_into(Node **running, Node *observed, double momentum) {
    if (!*running || is_absent(*running)) return status_of(*running);
    Node *blend = op_add(times(op_widen(*running), 1 - momentum),
                         times(op_reshape(observed, node_shape(*running)), momentum));
    *running = op_cast(blend, (*running)->dtype);
    return status_of(*running);
}

static Node *batch_norm(Node *x, BatchNorm *norm, const plait_batch_norm_options *theirs) {
    if (!x || !norm->weight || !norm->bias || !norm->running[0] || !norm->running[1] ||
        struct_take(&norm->options, sizeof norm->options, theirs) != PLAIT_OK ||
        check_batch_norm(x, norm) != PLAIT_OK)
        return NULL;
    const uint32_t axes = ((1U << x->rank) - 1) & ~2U;
    const bool is_training = norm->options.training;
    Node *mean = is_training ? op_mean(op_widen(x), axes)
                             : op_widen(lay_along(norm->running[0], x->rank, 1));
    Node *variance = is_training ? variance_over(x, mean, axes)
                                 : op_widen(lay_along(norm->running[1], x->rank, 1));
    Node *inputs[] = {x,
                      lay_along(norm->weight, x->rank, 1),
                      lay_along(norm->bias, x->rank, 1),
                      mean,
                      scale_for(variance, or_default(norm->options.epsilon, DEFAULT_EPSILON)),
                      weak_int(axes)};
    if (!is_training) return normalized(inputs);
    const double count = (double)reduced_count(x, axes);
    const double momentum = or_default(norm->options.momentum, DEFAULT_MOMENTUM);
    if (blend_into(&norm->running[0], mean, momentum) != PLAIT_OK ||
        blend_into(&norm->running[1], times(variance, count / (count - 1)), momentum) != PLAIT_OK)
        return NULL;
    return normalize(inputs);
}

plait_tensor plait_layer_norm(plait_tensor x, plait_tensor weight, plait_tensor bias,
                              const plait_norm_options *options) {
    RETURN_TENSOR(row_norm(call_floats(x, "input"), call_optional(weight, "weight"),
                           call_optional(bias, "bias"), true, options));
}

plait_tensor plait_rms_norm(plait_tensor x, plait_tensor weight,
                            const plait_norm_options *options) {
    RETURN_TENSOR(row_norm(call_floats(x, "input"), call_optional(weight, "weight"), absent(),
                           false, options));
}

plait_tensor plait_batch_norm(plait_tensor x, plait_tensor running_mean,
                              plait_tensor running_variance, plait_tensor weight, plait_tensor bias,
                              const plait_batch_norm_options *options,
                              plait_tensor *new_statistics) {
    call_begin(__func__);
    BatchNorm norm = {
        .weight = call_optional(weight, "weight"),
        .bias = call_optional(bias, "bias"),
        .running = {call_optional(running_mean, "running mean"),
                    call_optional(running_variance, "running variance")},
    };
    Node *result = batch_norm(call_floats(x, "input"), &norm, options);
    for (int i = 0; result && i < 2; i++) {
        if (is_absent(norm.running[i])) {
            norm.running[i] = NULL;
        } else if (!(norm.running[i] = op_stop_gradient(norm.running[i]))) {
            result = NULL;
        }
    }
    return return_with_state(result, norm.running, new_statistics);
}
