/* Checkpoints: resuming, refusing, and reading the files of every release. */
#include "support/scratch.h"

#include <plait/io.h>

/* The gradient is 2 w / 1024, which f16 holds even when it is scaled. */
static plait_tensor loss(void *context, const plait_tensor *weights, const plait_tensor *batch,
                         const plait_forward_options *forward) {
    (void)context;
    (void)batch;
    plait_assign(&forward->updated[1], plait_add(weights[1], plait_int(1)));
    return plait_div(sum_of(plait_square(weights[0])), plait_int(1024));
}

static plait_trainer make_trainer(plait_tensor w, plait_dtype precision) {
    const plait_trainer_options options = {
        .size = sizeof options, .untrained = (bool[]){false, true}, .precision = precision};
    return plait_trainer_create(loss, NULL, (const char *[]){"layer.weight", "seen"},
                                (plait_tensor[]){w, ZEROS(PLAIT_F32, 1)}, 2, plait_int(7),
                                &options);
}

/* Takes the steps, and gives the trained weight. */
static plait_tensor train(plait_trainer trainer, int steps) {
    plait_tensor weights[2] = {{0}};
    for (int i = 0; i < steps; i++)
        CHECK_ERROR(plait_trainer_step(trainer, NULL, 0, 0.25), PLAIT_OK);
    CHECK_OK(plait_trainer_weights(trainer, weights));
    CHECK_VALUES(weights[1], (double)plait_trainer_step_count(trainer));
    return weights[0];
}

static plait_status restore(plait_trainer trainer, const char *path) {
    plait_archive archive = {.size = sizeof archive};
    CHECK_OK(plait_load(target.device, path, &archive));
    plait_status status = plait_restore_checkpoint(trainer, &archive);
    const char *position = plait_archive_note(&archive, "position");
    if (status == PLAIT_OK) CHECK_EQUAL(position && strcmp(position, "2") == 0, true);
    plait_archive_release(&archive);
    return status;
}

static void a_run_goes_on_from_its_file(void) {
    plait_trainer unbroken = make_trainer(VECTOR(PLAIT_F32, 1, -2), PLAIT_F16);
    plait_trainer resumed = make_trainer(ZEROS(PLAIT_F32, 2), PLAIT_F16);
    train(unbroken, 2);
    CHECK_OK(plait_save_checkpoint("file", unbroken, &(plait_metadata){"position", "2"}, 1));
    const Array *expected = array_download(train(unbroken, 2));
    CHECK_OK(restore(resumed, "file"));
    check_tensor("resumed", train(resumed, 2), expected);

    /* The first release wrote this file at the same point. It must never be written again. */
    CHECK_OK(restore(resumed, FIRST_CHECKPOINT));
    CHECK_NEAR(train(resumed, 2), 1e-5, expected->at[0].real, expected->at[1].real);
    CHECK_EQUAL(plait_trainer_step_count(resumed), 4);
    plait_trainer_release(unbroken);
    plait_trainer_release(resumed);
}

static void check_refused(plait_tensor w, plait_dtype precision, const char *path,
                          plait_status cause, const char *message) {
    plait_trainer trainer = make_trainer(w, precision);
    CHECK_STATUS(restore(trainer, path), cause);
    CHECK_MESSAGE(message);
    CHECK_VALUES(train(trainer, 0), 1);
    plait_trainer_release(trainer);
}

static void what_does_not_fit_changes_nothing(void) {
    const plait_tensor w = ONES(PLAIT_F32, 2);
    check_refused(ONES(PLAIT_F32, 3), PLAIT_F16, FIRST_CHECKPOINT, PLAIT_ERROR_SHAPE,
                  "layer.weight");
    check_refused(w, PLAIT_BF16, FIRST_CHECKPOINT, PLAIT_ERROR_ARGUMENT,
                  "nothing called \"trainer/");
    for (size_t note_count = 0; note_count < 2; note_count++) {
        CHECK_OK(plait_save("file", &(plait_archive){sizeof(plait_archive), PLAIT_FILE_SAFETENSORS,
                                                     &(plait_named_tensor){"layer.weight", w}, 1,
                                                     &(plait_metadata){PLAIT_CHECKPOINT_KEY, "99"},
                                                     note_count}));
        check_refused(w, PLAIT_F16, "file", note_count ? PLAIT_ERROR_UNSUPPORTED : PLAIT_ERROR_FILE,
                      note_count ? "version 99" : "not a checkpoint");
    }
    CHECK_STATUS(plait_save_checkpoint("file", (plait_trainer){0}, NULL, 0), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_restore_checkpoint((plait_trainer){0}, NULL), PLAIT_ERROR_ARGUMENT);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(a_run_goes_on_from_its_file),
                                 TEST(what_does_not_fit_changes_nothing)};
    if (!scratch_enter()) return 1;
    return scratch_leave(run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests)));
}
