/* Scenarios that save and load each format. A draft left behind fails the program as it ends. */
#include "sweep.h"

#include <plait/io.h>

static plait_tensor picture(void) {
    uint8_t pixels[8 * 8 * 3];
    for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = (uint8_t)(i * 7);
    return plait_from_host(target.device, PLAIT_U8, PLAIT_SHAPE(8, 8, 3), pixels);
}

/* After a failed save, the file of an earlier trial must still be whole. */
static void round_trip(const char *path, plait_file_format format, size_t count) {
    const plait_named_tensor tensors[] = {{"picture", picture()}, {"numbers", VARIED(3, 2)}};
    const plait_archive saved = {sizeof saved,
                                 format,
                                 tensors,
                                 count,
                                 &(plait_metadata){"k", "v"},
                                 format == PLAIT_FILE_SAFETENSORS};
    static const char *last_saved;
    if (NOTE_STATUS(plait_save(path, &saved))) last_saved = path;
    plait_archive loaded = {.size = sizeof loaded};
    if (last_saved != path || !NOTE_STATUS(plait_load(target.device, path, &loaded))) return;
    CHECK_EQUAL(loaded.metadata_count, saved.metadata_count);
    if (CHECK_EQUAL(loaded.tensor_count, count)) {
        NOTE(loaded.tensors[0].tensor);
        NOTE(loaded.tensors[count - 1].tensor);
    }
    plait_archive_release(&loaded);
}

static void npy(void) {
    round_trip("a.npy", PLAIT_FILE_NPY, 1);
}

static void npz(void) {
    round_trip("a.npz", PLAIT_FILE_NPZ, 2);
}

static void deflated_npz(void) {
    round_trip("deflated.npz", PLAIT_FILE_NPZ_DEFLATED, 2);
}

static void safetensors(void) {
    round_trip("a.safetensors", PLAIT_FILE_SAFETENSORS, 2);
}

static void png(void) {
    round_trip("a.png", PLAIT_FILE_PNG, 1);
}

static void jpeg(void) {
    round_trip("a.jpg", PLAIT_FILE_JPEG, 1);
}

static plait_tensor no_loss(void *context, const plait_tensor *weights, const plait_tensor *batch,
                            const plait_forward_options *forward) {
    (void)context;
    (void)batch;
    (void)forward;
    return weights[0];
}

static void checkpoints(void) {
    plait_trainer trainer = plait_trainer_create(
        no_loss, NULL, (const char *[]){"w"}, (plait_tensor[]){VARIED(1)}, 1, plait_int(1), NULL);
    plait_archive archive = {.size = sizeof archive};
    plait_tensor weight;
    if (NOTE_STATUS(plait_save_checkpoint("run", trainer, &(plait_metadata){"k", "v"}, 1)) &&
        NOTE_STATUS(plait_load(target.device, "run", &archive)))
        NOTE_STATUS(plait_restore_checkpoint(trainer, &archive));
    plait_archive_release(&archive);
    if (NOTE_STATUS(plait_trainer_weights(trainer, &weight))) NOTE(weight);
    CHECK_OK(plait_trainer_release(trainer));
}

const Scenario FILE_SCENARIOS[] = {
    SCENARIO(npy, 3), SCENARIO(npz, 3),  SCENARIO(deflated_npz, 3), SCENARIO(safetensors, 1),
    SCENARIO(png, 3), SCENARIO(jpeg, 3), SCENARIO(checkpoints, 3),  {0},
};
