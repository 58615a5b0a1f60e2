/* Schedules of the learning rate. */
#include "nn/layers.h"
#include "nn/optimizer.h"

#include <inttypes.h>
#include <math.h>

static plait_status check_at_least(int64_t value, int64_t least, const char *name) {
    if (value >= least) return PLAIT_OK;
    return FAIL(PLAIT_ERROR_ARGUMENT, "`%s` must be at least %" PRId64 ", not %" PRId64, name,
                least, value);
}

static plait_status decay(int64_t step, double *rate, int64_t period, double factor) {
    TRY(check_at_least(step, 0, "step"));
    TRY(check_not_negative(*rate, "rate"));
    TRY(check_at_least(period, 1, "period"));
    TRY(check_not_negative(factor, "factor"));
    int64_t whole_periods = step / period;
    /* The power may overflow, and NaN would pass for a failure. */
    if (*rate > 0) *rate *= pow(factor, (double)whole_periods);
    return PLAIT_OK;
}

double plait_step_schedule(int64_t step, double rate, int64_t period, double factor) {
    call_begin(__func__);
    return call_end(decay(step, &rate, period, factor)) == PLAIT_OK ? rate : NAN;
}

double plait_exponential_schedule(int64_t step, double rate, double factor) {
    call_begin(__func__);
    return call_end(decay(step, &rate, 1, factor)) == PLAIT_OK ? rate : NAN;
}

static plait_status cosine(int64_t step, double *rate, int64_t warmup_steps, int64_t total_steps,
                           double final_rate) {
    TRY(check_at_least(step, 0, "step"));
    TRY(check_not_negative(*rate, "rate"));
    TRY(check_at_least(warmup_steps, 0, "warmup_steps"));
    TRY(check_at_least(total_steps, warmup_steps, "total_steps"));
    TRY(check_not_negative(final_rate, "final_rate"));
    if (step < warmup_steps) {
        *rate *= (double)(step + 1) / (double)warmup_steps;
    } else if (step < total_steps) {
        double progress = (double)(step - warmup_steps) / (double)(total_steps - warmup_steps);
        *rate = final_rate + (*rate - final_rate) * (1 + cos(M_PI * progress)) / 2;
    } else {
        *rate = final_rate;
    }
    return PLAIT_OK;
}

double plait_cosine_schedule(int64_t step, double rate, int64_t warmup_steps, int64_t total_steps,
                             double final_rate) {
    call_begin(__func__);
    plait_status status = cosine(step, &rate, warmup_steps, total_steps, final_rate);
    return call_end(status) == PLAIT_OK ? rate : NAN;
}

static plait_status take_plateau_options(plait_plateau_options *ours,
                                         const plait_plateau_options *theirs) {
    enum { DEFAULT_PATIENCE = 10 };
    TRY(struct_take(ours, sizeof *ours, theirs));
    TRY(settle_option(&ours->factor, 0.1, 1, "factor"));
    TRY(settle_option(&ours->threshold, 1e-4, INFINITY, "threshold"));
    TRY(check_not_negative(ours->min_rate, "min_rate"));
    if (ours->patience == 0) {
        ours->patience = DEFAULT_PATIENCE;
    } else if (ours->patience == PLAIT_ZERO) {
        ours->patience = 0;
    }
    TRY(check_at_least(ours->patience, 0, "patience"));
    return check_at_least(ours->cooldown, 0, "cooldown");
}

static bool is_gain(const plait_plateau *plateau, double value,
                    const plait_plateau_options *options) {
    double sign = options->maximize ? 1 : -1;
    if (!plateau->has_best) return sign * value > -INFINITY;
    double bar = options->absolute ? plateau->best + sign * options->threshold
                                   : plateau->best * (1 + sign * options->threshold);
    return sign * value > sign * bar;
}

static plait_status update_plateau(plait_plateau *plateau, double value,
                                   const plait_plateau_options *given) {
    static const double LEAST_CUT = 1e-8;
    plait_plateau_options options;
    plait_plateau next;
    TRY(REQUIRE(plateau));
    TRY(struct_take(&next, sizeof next, plateau));
    TRY(take_plateau_options(&options, given));
    TRY(check_not_negative(next.rate, "rate"));
    if (is_gain(&next, value, &options)) {
        next.best = value;
        next.has_best = true;
        next.stalled_count = 0;
    } else if (next.cooldown_left > 0) {
        next.stalled_count = 0;
    } else if (next.stalled_count < options.patience) {
        next.stalled_count++;
    } else {
        double lower = fmax(next.rate * options.factor, options.min_rate);
        if (next.rate - lower > LEAST_CUT) next.rate = lower;
        next.stalled_count = 0;
        next.cooldown_left = options.cooldown;
        return struct_give(plateau, &next, sizeof next);
    }
    next.cooldown_left -= next.cooldown_left > 0;
    return struct_give(plateau, &next, sizeof next);
}

plait_status plait_plateau_update(plait_plateau *plateau, double value,
                                  const plait_plateau_options *options) {
    RETURN_STATUS(update_plateau(plateau, value, options));
}
