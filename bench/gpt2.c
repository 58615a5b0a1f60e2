/* gpt2-step: one step of the example's fine-tuning in bf16, from seeded weights, on a fixed batch.
 * The first losses are checked against the same training in f32, and by run.py against the peers'.
 * The sizes and the seeded numbers are the same as in gpt2.py. */
#include "bench.h"

#include "gpt2/train.h"

#include <string.h>

enum { CHECKED_STEPS = 4, FULL_LENGTH = 1024 };
static const double RATE = 3e-4;
static const Config FULL = {50304, FULL_LENGTH, 12, 12, 768, 3072, 1e-5, 0};
static const Config SMALL = {256, FULL_LENGTH, 1, 2, 64, 256, 1e-5, 0};

/* Integers below 2^31 - 1, by arithmetic that any library repeats exactly. */
static plait_tensor scrambled(plait_device device, plait_shape shape, int64_t seed) {
    const int64_t count = shape.dims[0] * (shape.rank > 1 ? shape.dims[1] : 1);
    plait_tensor x = plait_arange(device, PLAIT_I64, seed, seed + count, 1);
    for (int round = 0; round < 3; round++)
        x = plait_remainder(plait_mul(x, plait_add(x, plait_int(1234567891))),
                            plait_int(INT32_MAX));
    return plait_reshape(x, shape);
}

/* Uniform, with about GPT-2's initial spread. The weights of the norms lie around 1. */
static plait_status seed_weights(Model *model) {
    plait_status status = PLAIT_OK;
    for (size_t i = 0; i < weight_count(&model->config) && status == PLAIT_OK; i++) {
        const WeightInfo info = weight_info(&model->config, i);
        const bool is_gain = info.shape.rank == 1 && strstr(info.name, "weight");
        plait_scope scope = plait_scope_begin();
        plait_tensor x = scrambled(model->device, info.shape, (int64_t)i << 22);
        x = plait_mul(plait_astype(x, PLAIT_F32), plait_float(0.07 / INT32_MAX));
        plait_assign(&model->weights[i], plait_add(x, plait_float(is_gain - 0.035)));
        plait_scope_end(scope);
        status = plait_eval(model->weights[i]);
    }
    return status;
}

typedef struct {
    Model model;
    plait_tensor batch;
    plait_trainer trainer;
    double losses[CHECKED_STEPS];
    double first_seconds;
} Training;

static plait_status take_step(void *context) {
    const Training *training = context;
    return plait_status_of(plait_trainer_step(training->trainer, &training->batch, 1, RATE));
}

static plait_status take_first_steps(const Job *job, plait_dtype dtype, Training *training) {
    Model *model = &training->model;
    plait_tensor numbers = scrambled(model->device, PLAIT_SHAPE(job->rows, job->columns + 1), 1);
    training->batch =
        plait_astype(plait_remainder(numbers, plait_int(model->config.vocabulary)), PLAIT_I32);
    TRY(plait_eval(training->batch));
    TRY(seed_weights(model));
    const double start = bench_now();
    TRY(start_training(model, dtype, &training->trainer));
    for (int i = 0; i < CHECKED_STEPS; i++) {
        plait_tensor loss = plait_trainer_step(training->trainer, &training->batch, 1, RATE);
        TRY(plait_read_scalar(loss, &training->losses[i]));
        if (i == 0) training->first_seconds = bench_now() - start;
    }
    return PLAIT_OK;
}

static void end_training(Training *training) {
    plait_trainer_release(training->trainer);
    model_release(&training->model);
}

/* Only one training holds memory at a time. */
static bool check(const Job *job, const Training *timed, Training *reference) {
    plait_status status = take_first_steps(job, PLAIT_F32, reference);
    if (status != PLAIT_OK) bench_fail(job, plait_last_error());
    end_training(reference);
    bool is_right = status == PLAIT_OK;
    for (int i = 0; i < CHECKED_STEPS && is_right; i++)
        is_right = bench_expect(job, i + 1, timed->losses[i], reference->losses[i]);
    return is_right;
}

bool gpt2_run(const Job *job, plait_device device) {
    if (strcmp(job->name, "gpt2-step") != 0) return false;
    Training timed = {.model = {job->columns == FULL_LENGTH ? FULL : SMALL, device, {{0}}}};
    Training reference = timed;
    const bool has_started = take_first_steps(job, PLAIT_BF16, &timed) == PLAIT_OK;
    if (!has_started) bench_fail(job, plait_last_error());
    if (has_started && job->is_checked) bench_time(job, device, take_step, &timed);
    end_training(&timed);
    if (has_started && !job->is_checked) {
        bench_note_start(timed.losses, CHECKED_STEPS, timed.first_seconds);
        plait_device_trim(device);
        if (check(job, &timed, &reference)) bench_time(job, device, NULL, NULL);
    }
    return true;
}
