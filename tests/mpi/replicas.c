/* Trainers with replicas, against one trainer on the CPU that has the whole of each batch. */
#include "ranks.h"

/* Batches of 10 have uneven shares, and the last, of 1, has empty ones. */
enum { SAMPLES = 31, FEATURES = 6, HIDDEN = 8, BATCH = 10, STEPS = 12, WEIGHTS = 4 };
static const double TOLERANCE = 1e-4;

static plait_replicas replicas_of_world(void) {
    plait_replicas replicas = {.size = sizeof replicas};
    CHECK_OK(plait_mpi_replicas(world, &replicas));
    return replicas;
}

static plait_tensor network_loss(void *model, const plait_tensor *weights,
                                 const plait_tensor *batch, const plait_forward_options *forward) {
    const plait_tensor y = plait_module_forward(*(plait_module *)model, weights, batch[0], forward);
    return plait_mean(plait_square(plait_sub(y, batch[1])), PLAIT_ALL_AXES);
}

typedef struct {
    plait_trainer trainer;
    plait_loader loader;
} Run;

static Run begin_run(plait_module *model, plait_device device, Array *const *data,
                     const plait_replicas *replicas, uint64_t bucket_bytes) {
    /* SGD, since Adam would hide a gradient of the wrong size. The limit clips only some steps. */
    const plait_optimizer_options sgd = {
        .size = sizeof sgd, .kind = PLAIT_SGD, .momentum = 0.5, .max_gradient_norm = 3};
    const plait_trainer_options options = {.size = sizeof options,
                                           .optimizer = &sgd,
                                           .replicas = replicas,
                                           .bucket_bytes = bucket_bytes};
    const plait_loader_options share = {
        .size = sizeof share, .share_count = rank_count, .share_index = rank};
    const plait_tensor tensors[] = {array_upload(data[0], device), array_upload(data[1], device)};
    /* Each replica draws other weights, and must start from those of the first. */
    return (Run){plait_trainer_from_module(network_loss, model, *model, device,
                                           plait_int(replicas ? rank : 0), &options),
                 plait_loader_create(tensors, 2, BATCH, plait_int(3), replicas ? &share : NULL)};
}

static plait_tensor step_on_next(Run run) {
    plait_tensor batch[2];
    plait_loader_next(run.loader, batch);
    return plait_trainer_step(run.trainer, batch, 2, 0.05);
}

static void compare_runs(Run shared, Run alone, bool gives_batches) {
    for (int step = 0; step < STEPS; step++) {
        const double expected =
            number_of(plait_trainer_step_from(alone.trainer, alone.loader, 0.05));
        CHECK_NEAR(gives_batches ? step_on_next(shared)
                                 : plait_trainer_step_from(shared.trainer, shared.loader, 0.05),
                   TOLERANCE, expected);
    }
    CHECK_NEAR(plait_trainer_take_mean_loss(shared.trainer), TOLERANCE,
               number_of(plait_trainer_take_mean_loss(alone.trainer)));
    plait_tensor got[WEIGHTS], wanted[WEIGHTS];
    CHECK_OK(plait_trainer_weights(shared.trainer, got));
    CHECK_OK(plait_trainer_weights(alone.trainer, wanted));
    for (int i = 0; i < WEIGHTS; i++) {
        Array *expected = array_download(wanted[i]);
        for (int64_t k = 0; k < expected->size; k++) expected->at[k].slack = TOLERANCE;
        check_tensor("weight", got[i], expected);
    }
}

void replicas_follow_one_trainer(void) {
    const plait_module layers[] = {plait_module_linear(FEATURES, HIDDEN, true),
                                   plait_module_function(plait_tanh),
                                   plait_module_linear(HIDDEN, 1, true)};
    plait_module model = plait_module_sequential(layers, NULL, COUNT_OF(layers));
    const plait_device host = plait_device_open("cpu");
    const plait_replicas replicas = replicas_of_world();
    for (int is_small = 0; is_small < 2; is_small++) {
        if (!case_begin(is_small ? "small buckets, given batches" : "one bucket")) continue;
        Array *data[] = {array_random(PLAIT_F32, PLAIT_SHAPE(SAMPLES, FEATURES), VALUES_ORDINARY),
                         array_random(PLAIT_F32, PLAIT_SHAPE(SAMPLES, 1), VALUES_ORDINARY)};
        const Run runs[] = {begin_run(&model, target.device, data, &replicas, is_small ? 64 : 0),
                            begin_run(&model, host, data, NULL, 0)};
        const plait_communicator_info before = info_of(world);
        compare_runs(runs[0], runs[1], is_small);
        const plait_communicator_info after = info_of(world);
        CHECK_EQUAL(after.mpi_calls + after.nccl_calls - before.mpi_calls - before.nccl_calls,
                    STEPS * (is_small ? 3 : 1));
        for (size_t i = 0; i < COUNT_OF(runs); i++) {
            CHECK_OK(plait_trainer_release(runs[i].trainer));
            CHECK_OK(plait_loader_release(runs[i].loader));
        }
    }
    plait_device_close(host);
    plait_module_release(model);
}

enum { SLOPE, MEAN, COUNT, SMALL_WEIGHTS, SMALL_STATE = 10 };

/* The gradient of the slope is the batch's mean. */
static plait_tensor small_loss(void *context, const plait_tensor *weights,
                               const plait_tensor *batch, const plait_forward_options *forward) {
    (void)context;
    const plait_tensor mean = plait_mean(batch[0], PLAIT_ALL_AXES);
    plait_assign(&forward->updated[MEAN], mean);
    plait_assign(&forward->updated[COUNT], plait_add(weights[COUNT], plait_int(1)));
    return plait_mul(plait_astype(weights[SLOPE], PLAIT_F16), plait_astype(mean, PLAIT_F16));
}

static plait_trainer small_trainer(plait_tensor slope) {
    const plait_replicas replicas = replicas_of_world();
    const plait_optimizer_options sgd = {.size = sizeof sgd, .kind = PLAIT_SGD};
    const plait_trainer_options options = {.size = sizeof options,
                                           .optimizer = &sgd,
                                           .untrained = (bool[]){false, true, true},
                                           .precision = PLAIT_F16,
                                           .initial_scale = 1024,
                                           .replicas = &replicas};
    const plait_tensor weights[] = {slope, ZEROS(PLAIT_F32, ), ZEROS(PLAIT_I32, )};
    return plait_trainer_create(small_loss, NULL, (const char *[]){"slope", "mean", "count"},
                                weights, SMALL_WEIGHTS, plait_int(0), &options);
}

static void check_small_state(plait_trainer trainer, double slope, double mean, double count,
                              double scale) {
    enum { SCALE = 5 };
    const char *names[SMALL_STATE];
    plait_tensor state[SMALL_STATE];
    assert_int_equal(plait_trainer_state_count(trainer), SMALL_STATE);
    CHECK_OK(plait_trainer_state(trainer, names, state));
    assert_string_equal(names[SCALE], "trainer/loss_scale");
    CHECK_NEAR(state[SLOPE], 1e-6, slope);
    CHECK_NEAR(state[MEAN], 1e-6, mean);
    CHECK_VALUES(state[COUNT], count);
    CHECK_VALUES(state[SCALE], scale);
}

void replicas_share_overflows_and_statistics(void) {
    const plait_trainer trainer = small_trainer(ONES(PLAIT_F32, ));
    /* Rank r has r + 1 samples of r + 1. */
    plait_tensor batch =
        plait_full(target.device, PLAIT_F32, PLAIT_SHAPE(rank + 1), plait_int(rank + 1));
    const double mean = (2 * rank_count + 1) / 3.0;
    CHECK_NEAR(plait_trainer_step(trainer, &batch, 1, 1), 1e-6, mean);
    check_small_state(trainer, 1 - mean, mean, 1, 1024);
    if (rank == rank_count - 1) batch = plait_mul(batch, plait_int(100));
    CHECK_OK(plait_status_of(plait_trainer_step(trainer, &batch, 1, 1)));
    check_small_state(trainer, 1 - mean, mean, 1, 512);
    CHECK_OK(plait_trainer_release(trainer));
}

void a_failed_step_fails_everywhere(void) {
    const bool is_odd = rank == rank_count - 1;
    const plait_trainer unmade = small_trainer(ONES(is_odd ? PLAIT_I32 : PLAIT_F32, ));
    CHECK_STATUS(plait_trainer_status(unmade), PLAIT_ERROR_DTYPE);
    const plait_trainer trainer = small_trainer(ONES(PLAIT_F32, ));
    const char *names[SMALL_STATE];
    plait_tensor start[SMALL_STATE];
    CHECK_OK(plait_trainer_state(trainer, names, start));
    const plait_tensor batch = ONES(PLAIT_F32, rank + 1);
    const plait_tensor spoilt = is_odd ? plait_error(PLAIT_ERROR_FILE, "no such batch") : batch;
    CHECK_ERROR(plait_trainer_step(trainer, &spoilt, 1, 1), PLAIT_ERROR_FILE);
    CHECK_MESSAGE("no such batch");
    CHECK_ERROR(plait_trainer_step(trainer, &batch, 1, is_odd ? -1 : 1), PLAIT_ERROR_ARGUMENT);
    CHECK_VALUES(plait_trainer_step(trainer, &batch, 1, 1), 1);
    check_small_state(trainer, 0, 1, 1, 1024);

    if (rank == 0) CHECK_OK(plait_trainer_restore(trainer, names, start, SMALL_STATE));
    if (rank_count > 1)
        CHECK_ERROR(plait_trainer_step(trainer, &batch, 1, 1), PLAIT_ERROR_ARGUMENT);
    CHECK_OK(plait_trainer_synchronize(trainer));
    CHECK_EQUAL(plait_trainer_step_count(trainer), 0);
    check_small_state(trainer, 1, 0, 0, 1024);
    CHECK_OK(plait_trainer_release(trainer));

    const plait_loader_options shares[] = {{sizeof *shares, false, 2, 0},
                                           {sizeof *shares, false, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        CHECK_STATUS(plait_loader_status(plait_loader_create(&batch, 1, 1, NO_TENSOR, &shares[i])),
                     PLAIT_ERROR_ARGUMENT);
    }
}
