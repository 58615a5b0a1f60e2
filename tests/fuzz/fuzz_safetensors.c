/* An input that begins with "{" is a header up to its first line's end, and gets the right length
 * however it has changed. Any other is a whole file. What loads is also tried as a checkpoint. */
#include "files.h"

#include <string.h>

static plait_tensor loss(void *context, const plait_tensor *weights, const plait_tensor *batch,
                         const plait_forward_options *forward) {
    (void)context;
    (void)batch;
    (void)forward;
    return plait_square(weights[0]);
}

static plait_trainer make_trainer(void) {
    const plait_tensor weight = plait_ones(cpu(), PLAIT_F32, (plait_shape){0});
    const plait_trainer_options options = {.size = sizeof options, .precision = PLAIT_F16};
    return plait_trainer_create(loss, NULL, (const char *[]){"w"}, &weight, 1, plait_int(7),
                                &options);
}

void plant_seeds(void) {
    plant_files(PLAIT_FILE_SAFETENSORS);
    PLANT_TEXTS(
        "{\"a\":{\"dtype\":\"I16\",\"shape\":[2,1],\"data_offsets\":[1,5]},"
        "\"\\ud83d\\ude00\":{\"dtype\":\"BOOL\",\"shape\":[],\"data_offsets\":[0,1]}}\nabcde",
        "{\"__metadata__\":{\"plait.checkpoint\":\"1\"},\"w\":{\"dtype\":\"F32\","
        "\"shape\":[0,1e15],\"data_offsets\":[0,0],\"more\":[[null,true]]}}\n");
    plait_trainer trainer = make_trainer();
    CHECK(plait_save_checkpoint(seed_path(), trainer, NULL, 0) == PLAIT_OK);
    plait_trainer_release(trainer);
}

static void try_restoring(const plait_archive *archive) {
    if (!plait_archive_note(archive, PLAIT_CHECKPOINT_KEY)) return;
    plait_trainer trainer = make_trainer();
    const plait_status status = plait_restore_checkpoint(trainer, archive);
    if (status == PLAIT_OK)
        CHECK(plait_status_of(plait_trainer_step(trainer, NULL, 0, 0.25)) == PLAIT_OK);
    else
        check_refusal(status);
    plait_trainer_release(trainer);
}

void try_input(const char *input, size_t size) {
    const uint64_t length = strcspn(input, "\n") + 1;
    try_file(&length, *input == '{' ? sizeof length : 0, input, size, try_restoring);
}
