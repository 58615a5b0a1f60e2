/* Making and releasing a trainer. */
#include "nn/trainer.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MAX_TRAINER_WEIGHTS = 1 << 16, DEFAULT_SCALE = 1 << 16, DEFAULT_GROWTH_INTERVAL = 2000 };

/* The arguments of plait_trainer_create(). */
typedef struct {
    plait_loss_function loss;
    void *context;
    const char *const *names;
    const plait_tensor *weights;
    size_t count;
    plait_tensor key;
    plait_trainer_options options;
} Request;

static void trainer_free(Trainer *trainer) {
    for (size_t i = 0; trainer->state && i < trainer->tensor_count; i++)
        tensor_drop(trainer->state[i]);
    arena_free(&trainer->arena);
    free(trainer);
}

static plait_status settle_precision(Trainer *trainer, plait_trainer_options *options) {
    trainer->precision = options->precision;
    if (options->precision != PLAIT_NO_DTYPE && !dtype_is_float(options->precision)) {
        return FAIL(PLAIT_ERROR_DTYPE, "the precision must be a float dtype, not %s",
                    plait_dtype_name(options->precision));
    }
    if (options->initial_scale == 0) options->initial_scale = DEFAULT_SCALE;
    if (!(options->initial_scale >= FLT_MIN && options->initial_scale <= FLT_MAX)) {
        return FAIL(PLAIT_ERROR_ARGUMENT, "`initial_scale` must be a positive f32, not %g",
                    options->initial_scale);
    }
    if (options->growth_interval < 0 || options->growth_interval > INT32_MAX) {
        return FAIL(PLAIT_ERROR_ARGUMENT,
                    "`growth_interval` must be from 1 to below 2^31, not %" PRId64,
                    options->growth_interval);
    }
    trainer->growth_interval =
        options->growth_interval ? options->growth_interval : DEFAULT_GROWTH_INTERVAL;
    trainer->optimizer.options.skip_nonfinite |= trainer_scales_loss(trainer);
    return PLAIT_OK;
}

static plait_status choose_trained(Trainer *trainer, const bool *is_untrained) {
    const size_t count = trainer->weight_count;
    const bool *given_no_decay = trainer->optimizer.options.no_decay;
    bool *no_decay = ARENA_ARRAY(&trainer->arena, bool, count);
    trainer->is_untrained = ARENA_ARRAY(&trainer->arena, bool, count);
    trainer->trained = ARENA_ARRAY(&trainer->arena, size_t, count);
    if (!no_decay || !trainer->is_untrained || !trainer->trained) return PLAIT_ERROR_MEMORY;
    trainer->optimizer.options.no_decay = no_decay;
    for (size_t i = 0; i < count; i++) {
        trainer->is_untrained[i] = is_untrained && is_untrained[i];
        if (trainer->is_untrained[i]) continue;
        no_decay[trainer->trained_count] = given_no_decay && given_no_decay[i];
        trainer->trained[trainer->trained_count++] = i;
    }
    if (trainer->trained_count == 0) return FAIL(PLAIT_ERROR_ARGUMENT, "no weight is trained");
    trainer->own_start = count + optimizer_state_count(&trainer->optimizer, trainer->trained_count);
    trainer->tensor_count =
        trainer->own_start + (trainer_scales_loss(trainer) ? OWN_TENSOR_COUNT : LOSS_SCALE);
    return PLAIT_OK;
}

/* `nodes` has room for the state, and after it for the trained weights. */
static plait_status draft_state(const Trainer *trainer, const Request *request, Node **nodes) {
    for (size_t i = 0; i < trainer->weight_count; i++)
        TRY(status_of(nodes[i] = on_device(call_tensor(request->weights[i]))));
    Device *device = NULL;
    TRY(common_device(nodes, trainer->weight_count, &device));
    Optimized target = {nodes + trainer->tensor_count, nodes + trainer->weight_count,
                        trainer->trained_count, NULL};
    for (size_t i = 0; i < trainer->trained_count; i++) {
        const Node *weight = target.weights[i] = nodes[trainer->trained[i]];
        if (dtype_is_float(weight->dtype)) continue;
        return FAIL(PLAIT_ERROR_DTYPE, "\"%.200s\" is trained, so it must be real floats, not %s",
                    trainer->names[trainer->trained[i]], plait_dtype_name(weight->dtype));
    }
    TRY(optimizer_initialize(&trainer->optimizer, &target));
    for (size_t i = 0; i < trainer->tensor_count - trainer->own_start; i++) {
        Node *value = i == LOSS_SCALE ? weak_float(request->options.initial_scale) : weak_int(0);
        TRY(status_of(nodes[trainer->own_start + i] = op_full(
                          device, i == GOOD_STEPS ? PLAIT_I32 : PLAIT_F32, PLAIT_SHAPE(), value)));
    }
    return PLAIT_OK;
}

static plait_status make_state(Trainer *trainer, const Request *request) {
    trainer->state = ARENA_ARRAY(&trainer->arena, plait_tensor, trainer->tensor_count);
    if (!trainer->state) return PLAIT_ERROR_MEMORY;
    Node **nodes = calloc(trainer->tensor_count + trainer->trained_count, sizeof(Node *));
    if (!nodes) return FAIL_HOST_MEMORY();
    plait_status status = draft_state(trainer, request, nodes);
    for (size_t i = 0; i < trainer->tensor_count && status == PLAIT_OK; i++) {
        trainer->state[i] = tensor_create_kept(make_resident(nodes[i]));
        if (is_error_id(trainer->state[i].id)) status = status_of(NULL);
    }
    free(nodes);
    return status;
}

static plait_status set_up(Trainer *trainer, Request *request) {
    const plait_loss_function loss = request->loss;
    const char *const *names = request->names;
    const plait_tensor *weights = request->weights;
    if (request->count == 0) return FAIL(PLAIT_ERROR_ARGUMENT, "there are no weights");
    if (request->count > MAX_TRAINER_WEIGHTS)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d weights", MAX_TRAINER_WEIGHTS);
    TRY(REQUIRE(loss));
    TRY(REQUIRE(names));
    TRY(REQUIRE(weights));
    *trainer = (Trainer){.loss = loss, .context = request->context, .weight_count = request->count};
    TRY(optimizer_configure(&trainer->optimizer, request->options.optimizer));
    TRY(settle_precision(trainer, &request->options));
    TRY(choose_trained(trainer, request->options.untrained));
    TRY(trainer_name_state(trainer, names));
    TRY(read_key(call_tensor(request->key), &trainer->numbers[RANDOM_KEY]));
    TRY(make_state(trainer, request));
    return team_configure(trainer, &request->options, weights);
}

/* Ends the call. Passes on `status` if that is a failure. */
static plait_trainer return_trainer(plait_status status, Request *request) {
    Trainer *trainer = status == PLAIT_OK ? calloc(1, sizeof *trainer) : NULL;
    if (status == PLAIT_OK) status = trainer ? set_up(trainer, request) : FAIL_HOST_MEMORY();
    plait_trainer handle = {status == PLAIT_OK ? handle_create(HANDLE_TRAINER, trainer)
                                               : error_latest()};
    if (status != PLAIT_OK || is_error_id(handle.id)) {
        if (trainer) trainer_free(trainer);
        status = error_restore(handle.id);
    }
    call_end(status);
    if (status != PLAIT_OK) {
        team_report_failure(request->options.replicas, handle.id);
    } else if (plait_trainer_synchronize(handle) != PLAIT_OK) {
        const plait_trainer failure = {error_latest()};
        plait_trainer_release(handle);
        return failure;
    }
    return handle;
}

plait_trainer plait_trainer_create(plait_loss_function loss, void *context,
                                   const char *const *names, const plait_tensor *weights,
                                   size_t count, plait_tensor key,
                                   const plait_trainer_options *options) {
    call_begin(__func__);
    Request request = {loss, context, names, weights, count, key, {0}};
    return return_trainer(struct_take(&request.options, sizeof request.options, options), &request);
}

/* Completes the request. It is outside any call, since it uses the module's public functions. */
static plait_status ask_module(plait_module module, plait_device device, Arena *arena,
                               Request *request) {
    TRY(plait_module_status(module));
    const size_t count = request->count = plait_module_weight_count(module);
    const char **names = ARENA_ARRAY(arena, const char *, count + 1);
    plait_tensor *weights = ARENA_ARRAY(arena, plait_tensor, count + 1);
    bool *is_untrained = ARENA_ARRAY(arena, bool, count + 1);
    if (!names || !weights || !is_untrained) return PLAIT_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        plait_weight_info info = {.size = sizeof info};
        TRY(plait_module_weight_info(module, i, &info));
        names[i] = info.name;
        is_untrained[i] =
            !info.trained || (request->options.untrained && request->options.untrained[i]);
    }
    request->names = names;
    request->weights = weights;
    request->options.untrained = is_untrained;
    return plait_module_initialize(module, device, PLAIT_F32,
                                   plait_random_fold(request->key, plait_int(-1)), weights);
}

plait_trainer plait_trainer_from_module(plait_loss_function loss, void *context,
                                        plait_module module, plait_device device, plait_tensor key,
                                        const plait_trainer_options *options) {
    Request request = {.loss = loss, .context = context, .key = key};
    Arena arena = {0};
    call_begin(__func__);
    plait_scope scope = {scope_begin()};
    plait_status status = call_end(
        is_error_id(scope.id) ? status_of(NULL)
                              : struct_take(&request.options, sizeof request.options, options));
    if (status == PLAIT_OK) status = ask_module(module, device, &arena, &request);
    call_begin(__func__);
    plait_trainer trainer = return_trainer(status, &request);
    plait_scope_end(scope);
    arena_free(&arena);
    return trainer;
}

plait_status plait_trainer_status(plait_trainer trainer) {
    RETURN_STATUS(status_of(call_trainer(trainer)));
}

plait_status plait_trainer_release(plait_trainer trainer) {
    if (handle_owns_nothing(trainer.id)) return PLAIT_OK;
    call_begin(__func__);
    Trainer *found = call_trainer(trainer);
    if (!found) return call_end(status_of(found));
    const plait_program programs[] = {found->steps[0].program, found->steps[1].program,
                                      found->team.update};
    handle_destroy(trainer.id);
    trainer_free(found);
    call_end(PLAIT_OK);
    for (size_t i = 0; i < COUNT_OF(programs); i++) plait_program_release(programs[i]);
    return PLAIT_OK;
}
