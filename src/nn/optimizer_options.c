#include "nn/layers.h"
#include "nn/optimizer.h"

#include <math.h>

plait_status settle_option(double *value, double fallback, double limit, const char *name) {
    *value = or_default(*value, fallback);
    if (*value >= 0 && *value < limit) return PLAIT_OK;
    if (isinf(limit))
        return FAIL(PLAIT_ERROR_ARGUMENT, "`%s` must be finite and not negative, not %g", name,
                    *value);
    return FAIL(PLAIT_ERROR_ARGUMENT, "`%s` must be from 0 to below %g, not %g", name, limit,
                *value);
}

enum {
    ADAMS = 1 << PLAIT_ADAMW | 1 << PLAIT_ADAM,
    SGD = 1 << PLAIT_SGD,
    RMSPROP = 1 << PLAIT_RMSPROP,
    ADAGRAD = 1 << PLAIT_ADAGRAD,
    ALL = ADAMS | SGD | RMSPROP | ADAGRAD
};

static plait_status check_taken(plait_optimizer_kind kind, unsigned takers, const char *name) {
    static const char *const NAMES[] = {"AdamW", "Adam", "SGD", "RMSProp", "AdaGrad"};
    if (mask_has(takers, (int)kind)) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "%s does not take `%s`", NAMES[kind], name);
}

static plait_status settle_numbers(plait_optimizer_options *options) {
    const plait_optimizer_kind kind = options->kind;
    const struct {
        const char *name;
        double *value;
        unsigned takers;
        double fallback;
        double limit;
    } fields[] = {
        {"weight_decay", &options->weight_decay, ALL, kind == PLAIT_ADAMW ? 0.01 : 0, INFINITY},
        {"max_gradient_norm", &options->max_gradient_norm, ALL, 0, INFINITY},
        {"max_gradient_value", &options->max_gradient_value, ALL, 0, INFINITY},
        {"beta1", &options->beta1, ADAMS, 0.9, 1},
        {"beta2", &options->beta2, ADAMS, 0.999, 1},
        {"epsilon", &options->epsilon, ALL & ~SGD, kind == PLAIT_ADAGRAD ? 1e-10 : 1e-8, INFINITY},
        {"momentum", &options->momentum, SGD | RMSPROP, 0, INFINITY},
        {"dampening", &options->dampening, SGD, 0, INFINITY},
        {"alpha", &options->alpha, RMSPROP, 0.99, 1},
        {"rate_decay", &options->rate_decay, ADAGRAD, 0, INFINITY},
        {"initial_accumulator", &options->initial_accumulator, ADAGRAD, 0, INFINITY},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        double *value = fields[i].value;
        if (*value != 0) TRY(check_taken(kind, fields[i].takers, fields[i].name));
        TRY(settle_option(value, fields[i].fallback, fields[i].limit, fields[i].name));
    }
    return PLAIT_OK;
}

static void name_moments(Optimizer *optimizer) {
    const plait_optimizer_options *options = &optimizer->options;
    const char **name = optimizer->moment_names;
    if (mask_has(ADAMS, (int)options->kind)) {
        *name++ = "exp_avg";
        *name++ = "exp_avg_sq";
    }
    if (options->kind == PLAIT_ADAGRAD) *name++ = "sum";
    if (options->kind == PLAIT_RMSPROP) *name++ = "square_avg";
    if (options->centered) *name++ = "grad_avg";
    if (options->momentum != 0) *name++ = "momentum_buffer";
    optimizer->moment_count = (size_t)(name - optimizer->moment_names);
}

plait_status optimizer_configure(Optimizer *optimizer, const plait_optimizer_options *options) {
    plait_optimizer_options *ours = &optimizer->options;
    TRY(struct_take(ours, sizeof *ours, options));
    if ((unsigned)ours->kind > PLAIT_ADAGRAD)
        return FAIL(PLAIT_ERROR_ARGUMENT, "%d is not a kind of optimiser", (int)ours->kind);
    TRY(settle_numbers(ours));
    if (ours->centered) TRY(check_taken(ours->kind, RMSPROP, "centered"));
    if (ours->nesterov) TRY(check_taken(ours->kind, SGD, "nesterov"));
    if (ours->nesterov && (ours->momentum == 0 || ours->dampening != 0))
        return FAIL(PLAIT_ERROR_ARGUMENT, "`nesterov` needs `momentum`, and no `dampening`");
    name_moments(optimizer);
    return PLAIT_OK;
}

size_t plait_optimizer_state_count(size_t weight_count, const plait_optimizer_options *options) {
    call_begin(__func__);
    Optimizer optimizer;
    plait_status status = call_end(optimizer_configure(&optimizer, options));
    return status == PLAIT_OK ? optimizer_state_count(&optimizer, weight_count) : 0;
}
