/* Checkpoints: a trainer's state, by name, in a safetensors file with a note of its version. */
#include "io.h"

#include <stdlib.h>
#include <string.h>

static const char VERSION[] = "1";

static plait_status about_call(const char *function, plait_status status) {
    return status == PLAIT_OK ? status : FAIL(status, "%s: %s", function, plait_last_error());
}

/* Tensors and their names, in the two arrays that a trainer takes. */
typedef struct State {
    const char **names;
    plait_tensor *tensors;
} State;

static plait_status state_reserve(State *state, size_t count) {
    state->names = calloc(count + 1, sizeof *state->names);
    state->tensors = calloc(count + 1, sizeof *state->tensors);
    return state->names && state->tensors ? PLAIT_OK : NO_MEMORY();
}

static void state_free(State *state) {
    free(state->names);
    free(state->tensors);
}

/* Borrows from the trainer and the caller, so that only the arrays are to be freed. */
static plait_status describe(plait_trainer trainer, const plait_metadata *notes, size_t note_count,
                             State *state, Contents *contents) {
    if (note_count > 0 && !notes) return FAIL(PLAIT_ERROR_ARGUMENT, "`metadata` is NULL");
    const size_t count = plait_trainer_state_count(trainer);
    TRY(check_counts(count, note_count));
    TRY(state_reserve(state, count));
    TRY(contents_reserve(contents, count, note_count + 1));
    TRY(plait_trainer_state(trainer, state->names, state->tensors));
    for (size_t i = 0; i < count; i++)
        contents->tensors[i] = (plait_named_tensor){state->names[i], state->tensors[i]};
    contents->tensor_count = count;
    contents->notes[0] = (plait_metadata){PLAIT_CHECKPOINT_KEY, VERSION};
    for (size_t i = 0; i < note_count; i++) contents->notes[i + 1] = notes[i];
    contents->note_count = note_count + 1;
    return PLAIT_OK;
}

plait_status plait_save_checkpoint(const char *path, plait_trainer trainer,
                                   const plait_metadata *metadata, size_t metadata_count) {
    State state = {0};
    Contents contents = {.format = PLAIT_FILE_SAFETENSORS};
    plait_status status = describe(trainer, metadata, metadata_count, &state, &contents);
    const plait_archive archive = contents_archive(&contents);
    if (status == PLAIT_OK) status = plait_save(path, &archive);
    for (size_t i = 0; i < contents.tensor_count; i++) plait_release(state.tensors[i]);
    free(contents.tensors);
    free(contents.notes);
    state_free(&state);
    return about_call(__func__, status);
}

static plait_status restore(plait_trainer trainer, const plait_archive *given, State *state) {
    plait_archive archive;
    TRY(archive_take(&archive, given));
    const char *version = plait_archive_note(&archive, PLAIT_CHECKPOINT_KEY);
    if (!version || !archive.tensors)
        return DAMAGED("it is not a checkpoint, with tensors and a note \"" PLAIT_CHECKPOINT_KEY
                       "\"");
    if (strcmp(version, VERSION) != 0) {
        return FAIL(PLAIT_ERROR_UNSUPPORTED,
                    "the checkpoint has version %.20s, and this release reads version %s", version,
                    VERSION);
    }
    TRY(state_reserve(state, archive.tensor_count));
    for (size_t i = 0; i < archive.tensor_count; i++) {
        state->names[i] = archive.tensors[i].name;
        state->tensors[i] = archive.tensors[i].tensor;
    }
    return plait_trainer_restore(trainer, state->names, state->tensors, archive.tensor_count);
}

plait_status plait_restore_checkpoint(plait_trainer trainer, const plait_archive *archive) {
    State state = {0};
    plait_status status = restore(trainer, archive, &state);
    state_free(&state);
    return about_call(__func__, status);
}
