/* Optimisers, schedules, loaders, trainers and checkpoints. */
#include "binding.h"

#include <math.h>

/* From a tuple of the struct's fields in order, with `no_decay` as bytes. */
static bool to_optimizer(PyObject *fields, size_t weight_count, plait_optimizer_options *options) {
    plait_optimizer_options *o = options;
    *o = (plait_optimizer_options){.size = sizeof *o};
    int kind, skips, nesterov, centered;
    const char *no_decay;
    Py_ssize_t flag_count;
    if (!PyArg_Parse(fields, "(idy#ddpdddddpdpdd)", &kind, &o->weight_decay, &no_decay, &flag_count,
                     &o->max_gradient_norm, &o->max_gradient_value, &skips, &o->beta1, &o->beta2,
                     &o->epsilon, &o->momentum, &o->dampening, &nesterov, &o->alpha, &centered,
                     &o->rate_decay, &o->initial_accumulator))
        return false;
    o->kind = (plait_optimizer_kind)kind;
    o->no_decay = (const bool *)no_decay;
    o->skip_nonfinite = skips;
    o->nesterov = nesterov;
    o->centered = centered;
    return (size_t)flag_count == weight_count ||
           PyErr_Format(PyExc_ValueError, "each weight needs a flag");
}

/* Room for `extra` tensors and then the state, or NULL with an exception. */
static plait_tensor *prepare_state(Frame *frame, size_t weight_count, size_t extra,
                                   plait_optimizer_options *options, size_t *state_count) {
    if (!to_optimizer(frame->arguments[0], weight_count, options)) return NULL;
    WITHOUT_GIL(*state_count = plait_optimizer_state_count(weight_count, options));
    if (*state_count > 0) return frame_allocate(frame, extra + *state_count, sizeof(plait_tensor));
    raise_status(PLAIT_ERROR_ARGUMENT);
    return NULL;
}

MODULE_FUNCTION(optimizer_initialize, "OT") {
    plait_optimizer_options options;
    size_t count = v[1].list.count, state_count;
    plait_tensor *state = prepare_state(frame, count, 0, &options, &state_count);
    if (!state) return NULL;
    plait_status status;
    WITHOUT_GIL(status = plait_optimizer_initialize(v[1].list.items, count, &options, state));
    return results_or_raise(frame, status, state, state_count);
}

/* (options, weights, gradients, state, rate). Gives the weights, then the state. */
MODULE_FUNCTION(optimizer_step, "OTNTt") {
    plait_optimizer_options options;
    size_t count = v[1].list.count, state_count;
    plait_tensor *results = prepare_state(frame, count, count, &options, &state_count);
    if (!results) return NULL;
    if (v[2].list.count != count || v[3].list.count != state_count) {
        return PyErr_Format(PyExc_ValueError,
                            "%zu weights need as many gradients, and a state of %zu", count,
                            state_count);
    }
    plait_status status;
    WITHOUT_GIL(status =
                    plait_optimizer_step(v[1].list.items, v[2].list.items, count, v[3].list.items,
                                         v[4].tensor, &options, results, results + count));
    return results_or_raise(frame, status, results, count + state_count);
}

#define SCHEDULE_FUNCTION(name, letters, ...)                                                      \
    MODULE_FUNCTION(name, letters) {                                                               \
        double rate;                                                                               \
        WITHOUT_GIL(rate = plait_##name(v[0].integer, v[1].real, __VA_ARGS__));                    \
        return isnan(rate) ? raise_status(PLAIT_ERROR_ARGUMENT) : PyFloat_FromDouble(rate);        \
    }

SCHEDULE_FUNCTION(step_schedule, "lflf", v[2].integer, v[3].real)
SCHEDULE_FUNCTION(exponential_schedule, "lff", v[2].real)
SCHEDULE_FUNCTION(cosine_schedule, "lfllf", v[2].integer, v[3].integer, v[4].real)

/* (the state's fields, a value, then each option). Gives the state's new fields. */
MODULE_FUNCTION(plateau_update, "Offlfbblf") {
    double rate, best;
    int has_best;
    long long stalled_count, cooldown_left;
    if (!PyArg_Parse(frame->arguments[0], "(ddpLL)", &rate, &best, &has_best, &stalled_count,
                     &cooldown_left))
        return NULL;
    plait_plateau state = {sizeof state, rate, best, has_best, stalled_count, cooldown_left};
    const plait_plateau_options options = {sizeof options, v[2].real,    v[3].integer, v[4].real,
                                           v[5].integer,   v[6].integer, v[7].integer, v[8].real};
    plait_status status;
    WITHOUT_GIL(status = plait_plateau_update(&state, v[1].real, &options));
    if (status != PLAIT_OK) return raise_status(status);
    return Py_BuildValue("ddiLL", state.rate, state.best, (int)state.has_best,
                         (long long)state.stalled_count, (long long)state.cooldown_left);
}

static PyObject *handle_or_raise(plait_status status, uint64_t id) {
    return status == PLAIT_OK ? PyLong_FromUnsignedLongLong(id) : raise_status(status);
}

/* (arrays, batch size, key or None, drop_last, the number of shares, its own) */
MODULE_FUNCTION(loader_create, "Tlobll") {
    const plait_loader_options options = {sizeof options, v[3].integer, v[4].integer, v[5].integer};
    plait_loader loader;
    plait_status status;
    WITHOUT_GIL(loader = plait_loader_create(v[0].list.items, v[0].list.count, v[1].integer,
                                             v[2].tensor, &options);
                status = plait_loader_status(loader));
    return handle_or_raise(status, loader.id);
}

/* (loader, the number of its arrays) */
MODULE_FUNCTION(loader_next, "hh") {
    plait_tensor *batch = frame_allocate(frame, v[1].handle, sizeof *batch);
    if (!batch) return NULL;
    plait_status status;
    WITHOUT_GIL(status = plait_loader_next((plait_loader){v[0].handle}, batch));
    return results_or_raise(frame, status, batch, v[1].handle);
}

#define COUNT_FUNCTION(name, Handle)                                                               \
    MODULE_FUNCTION(name, "h") {                                                                   \
        int64_t count;                                                                             \
        WITHOUT_GIL(count = plait_##name((Handle){v[0].handle}));                                  \
        return count < 0 ? raise_status(PLAIT_ERROR_ARGUMENT) : PyLong_FromLongLong(count);        \
    }

COUNT_FUNCTION(loader_batch_count, plait_loader)
COUNT_FUNCTION(loader_position, plait_loader)
COUNT_FUNCTION(trainer_step_count, plait_trainer)
STATUS_FUNCTION(loader_seek, "hl", (plait_loader){v[0].handle}, v[1].integer)
STATUS_FUNCTION(loader_release, "h", (plait_loader){v[0].handle})

/* A callback that takes the weights, the batch and the key, and gives the loss and then a new value
 * or None for each weight. */
typedef struct {
    PyObject *callback;
    size_t weight_count;
    size_t batch_count;
} Loss;

/* That of the step under way, which is traced on its caller's thread. */
static _Thread_local Loss current_loss;

static plait_tensor call_loss(void *context, const plait_tensor *weights, const plait_tensor *batch,
                              const plait_forward_options *forward) {
    (void)context;
    const Loss loss = current_loss;
    const size_t input_count = loss.weight_count + loss.batch_count + 1;
    plait_tensor *inputs = calloc(input_count + 1 + loss.weight_count, sizeof *inputs);
    if (!inputs) return plait_error(PLAIT_ERROR_MEMORY, "out of host memory");
    plait_tensor *outputs = inputs + input_count;
    memcpy(inputs, weights, loss.weight_count * sizeof *inputs);
    memcpy(inputs + loss.weight_count, batch, loss.batch_count * sizeof *inputs);
    inputs[input_count - 1] = forward->key;
    plait_status status = call_python(loss.callback, inputs, outputs);
    for (size_t i = 0; i < loss.weight_count; i++)
        plait_assign(&forward->updated[i], outputs[1 + i]);
    plait_tensor value = status == PLAIT_OK ? outputs[0] : plait_error(status, "the loss raised");
    free(inputs);
    return value;
}

/* (optimiser, names, weights, key, a byte for each untrained flag, precision, initial scale,
 * growth interval, communicator or 0, bytes of a bucket) */
MODULE_FUNCTION(trainer_create, "OZTtOyflhh") {
    const size_t count = v[2].list.count;
    plait_optimizer_options optimizer;
    char *is_untrained;
    Py_ssize_t flag_count;
    if (!to_optimizer(frame->arguments[0], count, &optimizer) ||
        PyBytes_AsStringAndSize(frame->arguments[4], &is_untrained, &flag_count) < 0)
        return NULL;
    if (v[1].list.count != count || (size_t)flag_count != count)
        return PyErr_Format(PyExc_ValueError, "each weight needs a name and a flag");
    plait_replicas replicas = {.size = sizeof replicas};
    plait_status status = PLAIT_OK;
    if (v[8].handle) WITHOUT_GIL(status = replicas_of(v[8].handle, &replicas));
    if (status != PLAIT_OK) return raise_status(status);
    const plait_trainer_options options = {
        sizeof options, &optimizer,   (const bool *)is_untrained,     v[5].dtype,
        v[6].real,      v[7].integer, v[8].handle ? &replicas : NULL, v[9].handle};
    plait_trainer trainer;
    WITHOUT_GIL(trainer = plait_trainer_create(call_loss, NULL, v[1].list.items, v[2].list.items,
                                               count, v[3].tensor, &options);
                status = plait_trainer_status(trainer));
    return handle_or_raise(status, trainer.id);
}

/* (callback, the number of weights, that of a batch's arrays, trainer, loader or 0, batch, rate) */
MODULE_FUNCTION(trainer_step, "OhhhhTf") {
    if (!check_callback(frame->arguments[0])) return NULL;
    const plait_trainer trainer = {v[3].handle};
    const plait_loader loader = {v[4].handle};
    const Loss outer = current_loss;
    current_loss = (Loss){frame->arguments[0], v[1].handle, v[2].handle};
    Claim claim;
    WITHOUT_GIL(claim = claim_result(loader.id ? plait_trainer_step_from(trainer, loader, v[6].real)
                                               : plait_trainer_step(trainer, v[5].list.items,
                                                                    v[5].list.count, v[6].real)));
    current_loss = outer;
    return array_from_claim(claim);
}

MODULE_FUNCTION(trainer_take_mean_loss, "h") {
    Claim claim;
    WITHOUT_GIL(claim = claim_result(plait_trainer_take_mean_loss((plait_trainer){v[0].handle})));
    return array_from_claim(claim);
}

/* Gives (names, arrays). */
MODULE_FUNCTION(trainer_state, "h") {
    const plait_trainer trainer = {v[0].handle};
    size_t count;
    WITHOUT_GIL(count = plait_trainer_state_count(trainer));
    if (count == 0) return raise_status(PLAIT_ERROR_ARGUMENT);
    const char **names = frame_allocate(frame, count, sizeof *names);
    plait_tensor *tensors = names ? frame_allocate(frame, count, sizeof *tensors) : NULL;
    if (!tensors) return NULL;
    plait_status status;
    WITHOUT_GIL(status = plait_trainer_state(trainer, names, tensors));
    PyObject *arrays = results_or_raise(frame, status, tensors, count);
    PyObject *texts = arrays ? PyTuple_New((Py_ssize_t)count) : NULL;
    for (size_t i = 0; texts && i < count; i++) {
        PyObject *text = PyUnicode_FromString(names[i]);
        if (!text || PyTuple_SetItem(texts, (Py_ssize_t)i, text) < 0) Py_CLEAR(texts);
    }
    return Py_BuildValue("NN", texts, arrays);
}

MODULE_FUNCTION(trainer_restore, "hZT") {
    if (v[1].list.count != v[2].list.count)
        return PyErr_Format(PyExc_ValueError, "each array needs a name");
    plait_status status;
    WITHOUT_GIL(status = plait_trainer_restore((plait_trainer){v[0].handle}, v[1].list.items,
                                               v[2].list.items, v[2].list.count));
    return none_or_raise(status);
}

STATUS_FUNCTION(trainer_synchronize, "h", (plait_trainer){v[0].handle})
STATUS_FUNCTION(trainer_release, "h", (plait_trainer){v[0].handle})
/* (path, trainer, the metadata's keys and values in turn) */
STATUS_FUNCTION(save_checkpoint, "zhZ", v[0].text, (plait_trainer){v[1].handle}, v[2].list.items,
                v[2].list.count / 2)

/* (trainer, device, path). Gives the metadata. */
MODULE_FUNCTION(restore_checkpoint, "hdz") {
    plait_archive archive = {.size = sizeof archive};
    plait_status status;
    WITHOUT_GIL(status = plait_load(v[1].device, v[2].text, &archive));
    if (status != PLAIT_OK) return raise_status(status);
    PyObject *metadata = metadata_of(&archive);
    if (metadata) {
        WITHOUT_GIL(status = plait_restore_checkpoint((plait_trainer){v[0].handle}, &archive));
    }
    WITHOUT_GIL(plait_archive_release(&archive));
    if (status == PLAIT_OK) return metadata;
    Py_DECREF(metadata);
    return raise_status(status);
}

PyMethodDef TRAINING_METHODS[] = {METHOD(optimizer_initialize),
                                  METHOD(optimizer_step),
                                  METHOD(step_schedule),
                                  METHOD(exponential_schedule),
                                  METHOD(cosine_schedule),
                                  METHOD(plateau_update),
                                  METHOD(loader_create),
                                  METHOD(loader_next),
                                  METHOD(loader_batch_count),
                                  METHOD(loader_position),
                                  METHOD(loader_seek),
                                  METHOD(loader_release),
                                  METHOD(trainer_create),
                                  METHOD(trainer_step),
                                  METHOD(trainer_step_count),
                                  METHOD(trainer_take_mean_loss),
                                  METHOD(trainer_state),
                                  METHOD(trainer_restore),
                                  METHOD(trainer_release),
                                  METHOD(save_checkpoint),
                                  METHOD(restore_checkpoint),
                                  METHOD(trainer_synchronize),
                                  {0}};
