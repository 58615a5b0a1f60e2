/* Each rule is elementwise in a weight, its gradient and its moments, so the three fuse. What
 * depends on the count of steps is worked out once, for all weights. */
#include "nn/optimizer.h"

#include "ops/maths.h"
#include "ops/split/placing.h"

#include <math.h>
#include <stdlib.h>

/* The scalars of one step, for weights that are computed in one dtype. */
typedef struct {
    Node *rate;
    Node *step_size;      /* What the direction is multiplied by. */
    Node *correction;     /* In Adam, what the root of the second moment is multiplied by. */
    Node *gradient_share; /* In SGD, what the momentum takes of the gradient. */
} Factors;

static Node *moving_average(Node *average, Node *value, double beta) {
    return op_add(times(average, beta), times(value, 1 - beta));
}

/* 1 - beta^count. In f32, 0.999 itself would leave only four digits of it. */
static Node *bias_of(double beta, Node *count) {
    static const double LOG_OF_NOTHING = -100;
    return op_unary(OP_NEG, op_unary(OP_EXPM1, times(count, fmax(log(beta), LOG_OF_NOTHING))));
}

static Factors find_factors(const plait_optimizer_options *options, Node *rate, Node *steps_taken,
                            plait_dtype dtype) {
    if (!rate->is_weak) rate = op_cast(rate, dtype);
    Node *taken = op_cast(steps_taken, dtype);
    Factors factors = {.rate = rate, .step_size = rate};
    if (options->kind == PLAIT_ADAM || options->kind == PLAIT_ADAMW) {
        Node *count = op_add(taken, weak_int(1));
        factors.step_size = op_div(rate, bias_of(options->beta1, count));
        factors.correction = op_div(weak_int(1), op_unary(OP_SQRT, bias_of(options->beta2, count)));
    } else if (options->rate_decay != 0) {
        factors.step_size = op_div(rate, op_add(times(taken, options->rate_decay), weak_int(1)));
    } else if (options->dampening != 0) {
        Node *is_first = op_binary(OP_EQUAL, taken, weak_int(0));
        factors.gradient_share =
            op_where(is_first, op_cast(weak_int(1), dtype), weak_float(1 - options->dampening));
    }
    return factors;
}

/* The rules replace `moments`, and give the direction in which the loss rises. */

static Node *adam(const plait_optimizer_options *options, const Factors *factors, Node *gradient,
                  Node **moments) {
    moments[0] = moving_average(moments[0], gradient, options->beta1);
    moments[1] = moving_average(moments[1], op_mul(gradient, gradient), options->beta2);
    Node *root = op_mul(op_unary(OP_SQRT, moments[1]), factors->correction);
    return op_div(moments[0], op_add(root, weak_float(options->epsilon)));
}

static Node *sgd(const plait_optimizer_options *options, const Factors *factors, Node *gradient,
                 Node **moments) {
    if (options->momentum == 0) return gradient;
    Node *push = options->dampening == 0 ? gradient : op_mul(gradient, factors->gradient_share);
    moments[0] = op_add(times(moments[0], options->momentum), push);
    return options->nesterov ? op_add(gradient, times(moments[0], options->momentum)) : moments[0];
}

static Node *over_root(Node *gradient, Node *square, double epsilon) {
    return op_div(gradient, op_add(op_unary(OP_SQRT, square), weak_float(epsilon)));
}

static Node *rmsprop(const plait_optimizer_options *options, Node *gradient, Node **moments) {
    Node *square = moments[0] =
        moving_average(moments[0], op_mul(gradient, gradient), options->alpha);
    if (options->centered) {
        moments[1] = moving_average(moments[1], gradient, options->alpha);
        square = op_sub(square, op_mul(moments[1], moments[1]));
    }
    Node *direction = over_root(gradient, square, options->epsilon);
    if (options->momentum == 0) return direction;
    Node **buffer = &moments[1 + options->centered];
    return *buffer = op_add(times(*buffer, options->momentum), direction);
}

static Node *adagrad(const plait_optimizer_options *options, Node *gradient, Node **moments) {
    moments[0] = op_add(moments[0], op_mul(gradient, gradient));
    return over_root(gradient, moments[0], options->epsilon);
}

static Node *descend(const plait_optimizer_options *options, const Factors *factors, Node *weight,
                     Node *gradient, Node **moments, double decay) {
    if (decay != 0 && options->kind == PLAIT_ADAMW) {
        weight = op_mul(weight, op_sub(weak_int(1), times(factors->rate, decay)));
    } else if (decay != 0) {
        gradient = op_add(gradient, times(weight, decay));
    }
    Node *direction = NULL;
    switch (options->kind) {
    case PLAIT_SGD: direction = sgd(options, factors, gradient, moments); break;
    case PLAIT_RMSPROP: direction = rmsprop(options, gradient, moments); break;
    case PLAIT_ADAGRAD: direction = adagrad(options, gradient, moments); break;
    default: direction = adam(options, factors, gradient, moments); break;
    }
    return op_sub(weight, op_mul(direction, factors->step_size));
}

static plait_status check_floats(Node *x, const char *role, size_t index) {
    TRY(status_of(on_device(x)));
    if (dtype_is_float(x->dtype)) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_DTYPE, "%s %zu must be real floats, not %s", role, index,
                plait_dtype_name(x->dtype));
}

/* Leaves out the tensors that are NULL. */
static Node *global_norm(Node *const *tensors, size_t count) {
    Node *total = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!tensors[i]) continue;
        if (check_floats(tensors[i], "tensor", i) != PLAIT_OK) return NULL;
        Node *x = op_widen(tensors[i]);
        Node *sum = op_reshape(op_reduce(OP_ADD, op_mul(x, x), UINT32_MAX), PLAIT_SHAPE());
        total = total ? op_add(total, sum) : sum;
        if (!total) return NULL;
    }
    return total ? op_unary(OP_SQRT, total) : REFUSE(PLAIT_ERROR_ARGUMENT, "there are no tensors");
}

static plait_status clip_gradients(const plait_optimizer_options *options, Optimized *target,
                                   Node **gradients) {
    static const double NORM_EPSILON = 1e-6;
    bool has_any = false;
    for (size_t i = 0; i < target->weight_count; i++) has_any |= gradients[i] != NULL;
    Node *scale = NULL;
    if (has_any && (options->max_gradient_norm != 0 || options->skip_nonfinite)) {
        Node *norm = global_norm(gradients, target->weight_count);
        scale =
            op_div(weak_float(options->max_gradient_norm), op_add(norm, weak_float(NORM_EPSILON)));
        TRY(status_of(scale = op_binary(OP_MIN, scale, weak_int(1))));
        if (options->skip_nonfinite)
            TRY(status_of(target->is_taken = op_binary(OP_LESS, norm, weak_float(INFINITY))));
    }
    const double limit = options->max_gradient_value;
    for (size_t i = 0; i < target->weight_count; i++) {
        if (!gradients[i]) continue;
        plait_dtype dtype = dtype_computed(target->weights[i]->dtype);
        Node *x = op_cast(gradients[i], dtype);
        if (options->max_gradient_norm != 0) x = op_mul(x, op_cast(scale, dtype));
        if (limit != 0)
            x = op_binary(OP_MIN, op_binary(OP_MAX, x, weak_float(-limit)), weak_float(limit));
        TRY(status_of(gradients[i] = x));
    }
    return PLAIT_OK;
}

static plait_status replace(const Optimized *target, Node **slot, Node *value) {
    value = op_cast(value, (*slot)->dtype);
    *slot = target->is_taken ? op_where(target->is_taken, value, *slot) : value;
    return status_of(*slot);
}

static plait_status update_weight(const Optimizer *optimizer, const Factors *factors,
                                  const Optimized *target, size_t index, Node *gradient) {
    const plait_optimizer_options *options = &optimizer->options;
    Node **slots = target->state + optimizer_state_count(optimizer, index);
    Node *moments[MAX_MOMENTS] = {NULL};
    for (size_t i = 0; i < optimizer->moment_count; i++) moments[i] = slots[i];
    double decay = options->no_decay && options->no_decay[index] ? 0 : options->weight_decay;
    Node *weight =
        descend(options, factors, op_widen(target->weights[index]), gradient, moments, decay);
    for (size_t i = 0; i < optimizer->moment_count; i++)
        TRY(replace(target, &slots[i], moments[i]));
    return replace(target, &target->weights[index], weight);
}

static plait_status check_weights(const Optimized *target) {
    if (target->weight_count == 0) return FAIL(PLAIT_ERROR_ARGUMENT, "there are no weights");
    for (size_t i = 0; i < target->weight_count; i++)
        TRY(check_floats(target->weights[i], "weight", i));
    Device *device = NULL;
    return common_device(target->weights, target->weight_count, &device);
}

/* That `x` has the shape of weight `index`, and `dtype`. */
static plait_status check_like(const Optimized *target, size_t index, const Node *x,
                               plait_dtype dtype, const char *role) {
    const plait_shape shape = node_shape(target->weights[index]);
    const plait_shape own = node_shape(x);
    if (x->dtype == dtype && shape_equal(&own, &shape)) return PLAIT_OK;
    return FAIL(x->dtype == dtype ? PLAIT_ERROR_SHAPE : PLAIT_ERROR_DTYPE,
                "the %s of weight %zu must be %s %s, not %s %s", role, index,
                plait_dtype_name(dtype), shape_text(&shape).text, plait_dtype_name(x->dtype),
                shape_text(&own).text);
}

static plait_status check_step(const Optimizer *optimizer, const Optimized *target,
                               Node *const *gradients, const Node *rate) {
    TRY(check_weights(target));
    if (rate->rank != 0 || dtype_is_complex(rate->dtype))
        return FAIL(PLAIT_ERROR_ARGUMENT, "the learning rate must be a real number of rank 0");
    if (target->state[0]->rank != 0 || target->state[0]->dtype != PLAIT_I64)
        return FAIL(PLAIT_ERROR_ARGUMENT, "the state must begin with its count, an i64 of rank 0");
    Node *const *moment = target->state + 1;
    for (size_t i = 0; i < target->weight_count; i++) {
        if (gradients[i]) {
            TRY(check_floats(gradients[i], "gradient", i));
            TRY(check_like(target, i, gradients[i], gradients[i]->dtype, "gradient"));
        }
        plait_dtype dtype = dtype_computed(target->weights[i]->dtype);
        for (size_t k = 0; k < optimizer->moment_count; k++)
            TRY(check_like(target, i, *moment++, dtype, optimizer->moment_names[k]));
    }
    return PLAIT_OK;
}

plait_status optimizer_step(const Optimizer *optimizer, Optimized *target, Node **gradients,
                            Node *rate) {
    TRY(check_step(optimizer, target, gradients, rate));
    TRY(clip_gradients(&optimizer->options, target, gradients));
    Node *steps_taken = target->state[0];
    TRY(replace(target, &target->state[0], op_add(steps_taken, weak_int(1))));
    Factors by_width[2] = {{0}};
    for (size_t i = 0; i < target->weight_count; i++) {
        if (!gradients[i]) continue;
        Factors *factors = &by_width[gradients[i]->dtype == PLAIT_F64];
        if (!factors->rate)
            *factors = find_factors(&optimizer->options, rate, steps_taken, gradients[i]->dtype);
        TRY(update_weight(optimizer, factors, target, i, gradients[i]));
    }
    return PLAIT_OK;
}

plait_status optimizer_initialize(const Optimizer *optimizer, Optimized *target) {
    TRY(check_weights(target));
    Device *device = node_device(target->weights[0]);
    Node **slot = target->state;
    TRY(status_of(*slot++ = op_full(device, PLAIT_I64, PLAIT_SHAPE(), weak_int(0))));
    for (size_t i = 0; i < target->weight_count; i++) {
        const Node *weight = target->weights[i];
        for (size_t k = 0; k < optimizer->moment_count; k++) {
            Node *moment = op_full(device, dtype_computed(weight->dtype), node_shape(weight),
                                   weak_float(optimizer->options.initial_accumulator));
            TRY(status_of(*slot++ = op_split_as(moment, weight)));
        }
    }
    return PLAIT_OK;
}

/* call_tensors(), with NULL for "none". */
static Node **call_optional_tensors(const plait_tensor *tensors, size_t count) {
    if (count > 0 && REQUIRE(tensors) != PLAIT_OK) return NULL;
    Node **nodes = calloc(count + 1, sizeof(Node *));
    if (!nodes) (void)FAIL_HOST_MEMORY();
    for (size_t i = 0; nodes && i < count; i++) {
        if (!tensors[i].id || (nodes[i] = call_tensor(tensors[i]))) continue;
        free(nodes);
        return NULL;
    }
    return nodes;
}

plait_tensor plait_global_norm(const plait_tensor *tensors, size_t count) {
    call_begin(__func__);
    Node **nodes = call_optional_tensors(tensors, count);
    Node *norm = nodes ? global_norm(nodes, count) : NULL;
    free(nodes);
    return call_return(norm);
}

static plait_status initialize(const plait_tensor *weights, size_t weight_count,
                               const plait_optimizer_options *options, plait_tensor *state) {
    Optimizer optimizer;
    TRY(optimizer_configure(&optimizer, options));
    TRY(REQUIRE(state));
    size_t state_count = optimizer_state_count(&optimizer, weight_count);
    Optimized target = {call_tensors(weights, weight_count), calloc(state_count, sizeof(Node *)),
                        weight_count, NULL};
    plait_status status = target.state ? status_of(target.weights) : FAIL_HOST_MEMORY();
    if (target.weights && target.state) status = optimizer_initialize(&optimizer, &target);
    status = hand_over(status, target.state, state_count, state);
    free(target.weights);
    free(target.state);
    return status;
}

plait_status plait_optimizer_initialize(const plait_tensor *weights, size_t weight_count,
                                        const plait_optimizer_options *options,
                                        plait_tensor *state) {
    RETURN_STATUS(initialize(weights, weight_count, options, state));
}

plait_status plait_optimizer_step(const plait_tensor *weights, const plait_tensor *gradients,
                                  size_t weight_count, const plait_tensor *state,
                                  plait_tensor learning_rate,
                                  const plait_optimizer_options *options, plait_tensor *new_weights,
                                  plait_tensor *new_state) {
    call_begin(__func__);
    Optimizer optimizer;
    plait_status status = optimizer_configure(&optimizer, options);
    if (status != PLAIT_OK) return call_end(status);
    size_t state_count = optimizer_state_count(&optimizer, weight_count);
    Optimized target = {call_tensors(weights, weight_count), call_tensors(state, state_count),
                        weight_count, NULL};
    Node **slopes = call_optional_tensors(gradients, weight_count);
    Node *rate = call_tensor(learning_rate);
    const bool is_ready = target.weights && target.state && slopes && rate &&
                          REQUIRE(new_weights) == PLAIT_OK && REQUIRE(new_state) == PLAIT_OK;
    status = is_ready ? optimizer_step(&optimizer, &target, slopes, rate) : status_of(NULL);
    plait_status first = hand_over(status, target.weights, weight_count, new_weights);
    status = hand_over(first, target.state, state_count, new_state);
    if (status != first) take_back(new_weights, weight_count);
    free(target.weights);
    free(target.state);
    free(slopes);
    return call_end(status);
}
