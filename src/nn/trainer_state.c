/* A trainer's state by name. Checkpoints hold these names, so they can never change. */
#include "nn/trainer.h"

#include "ops/split/placing.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const TENSOR_NAMES[OWN_TENSOR_COUNT] = {
    [LOSS_SUM] = PLAIT_TRAINER_PREFIX "loss_sum",
    [LOSS_SCALE] = PLAIT_TRAINER_PREFIX "loss_scale",
    [GOOD_STEPS] = PLAIT_TRAINER_PREFIX "good_steps"};
static const char *const NUMBER_NAMES[NUMBER_COUNT] = {[STEP_COUNT] = PLAIT_TRAINER_PREFIX "step",
                                                       [RANDOM_KEY] = PLAIT_TRAINER_PREFIX "key",
                                                       [LOSS_COUNT] =
                                                           PLAIT_TRAINER_PREFIX "loss_count"};

Trainer *call_trainer(plait_trainer handle) {
    Trainer *trainer = handle_find(HANDLE_TRAINER, handle.id);
    if (!trainer || !trainer->is_stepping) return trainer;
    (void)FAIL(PLAIT_ERROR_ARGUMENT, "the trainer is in the middle of a step");
    return NULL;
}

static size_t name_count(const Trainer *trainer) {
    return trainer->tensor_count + NUMBER_COUNT;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(**(const char **const *)a, **(const char **const *)b);
}

static plait_status name_weights(Trainer *trainer, const char *const *names) {
    for (size_t i = 0; i < trainer->weight_count; i++) {
        if (!names[i]) return FAIL(PLAIT_ERROR_ARGUMENT, "name %zu is NULL", i);
        if (strncmp(names[i], PLAIT_TRAINER_PREFIX, strlen(PLAIT_TRAINER_PREFIX)) == 0) {
            return FAIL(PLAIT_ERROR_ARGUMENT, "the name \"%.200s\" begins as the trainer's own do",
                        names[i]);
        }
        trainer->names[i] = arena_copy(&trainer->arena, names[i], strlen(names[i]) + 1);
        if (!trainer->names[i]) return PLAIT_ERROR_MEMORY;
    }
    return PLAIT_OK;
}

static plait_status name_the_rest(Trainer *trainer) {
    const char **name = trainer->names + trainer->weight_count;
    *name++ = PLAIT_TRAINER_PREFIX "optimizer_step";
    for (size_t i = 0; i < trainer->trained_count; i++) {
        for (size_t k = 0; k < trainer->optimizer.moment_count; k++) {
            const char *moment = trainer->optimizer.moment_names[k];
            const char *weight = trainer->names[trainer->trained[i]];
            size_t bytes = sizeof PLAIT_TRAINER_PREFIX + strlen(moment) + 1 + strlen(weight);
            char *text = arena_allocate(&trainer->arena, bytes);
            if (!text) return PLAIT_ERROR_MEMORY;
            snprintf(text, bytes, PLAIT_TRAINER_PREFIX "%s/%s", moment, weight);
            *name++ = text;
        }
    }
    memcpy(name, TENSOR_NAMES, (trainer->tensor_count - trainer->own_start) * sizeof *name);
    memcpy(trainer->names + trainer->tensor_count, NUMBER_NAMES, sizeof NUMBER_NAMES);
    return PLAIT_OK;
}

plait_status trainer_name_state(Trainer *trainer, const char *const *names) {
    const size_t count = name_count(trainer);
    const char ***sorted = ARENA_ARRAY(&trainer->arena, const char **, count);
    trainer->sorted_names = sorted;
    trainer->names = ARENA_ARRAY(&trainer->arena, const char *, count);
    if (!sorted || !trainer->names) return PLAIT_ERROR_MEMORY;
    TRY(name_weights(trainer, names));
    TRY(name_the_rest(trainer));
    for (size_t i = 0; i < count; i++) sorted[i] = &trainer->names[i];
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 1; i < count; i++) {
        bool is_weight = sorted[i] < trainer->names + trainer->weight_count;
        if (is_weight && compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return FAIL(PLAIT_ERROR_ARGUMENT, "the name \"%.200s\" comes twice", *sorted[i]);
    }
    return PLAIT_OK;
}

static Node *state_at(const Trainer *trainer, size_t index) {
    if (index < trainer->tensor_count) return call_tensor(trainer->state[index]);
    return op_full(node_device(call_tensor(trainer->state[0])), PLAIT_I64, PLAIT_SHAPE(),
                   weak_int(trainer->numbers[index - trainer->tensor_count]));
}

static plait_status list(const Trainer *trainer, bool is_whole, const char **names,
                         plait_tensor *tensors) {
    TRY(status_of(trainer));
    TRY(REQUIRE(tensors));
    const size_t count = is_whole ? name_count(trainer) : trainer->weight_count;
    if (names) memcpy(names, trainer->names, count * sizeof *names);
    HeldNodes nodes = {0};
    plait_status status = held_create(&nodes, count);
    for (size_t i = 0; i < count && status == PLAIT_OK; i++)
        status = held_set(&nodes, i, state_at(trainer, i));
    status = hand_over(status, nodes.items, count, tensors);
    held_free(&nodes);
    return status;
}

plait_status plait_trainer_weights(plait_trainer trainer, plait_tensor *weights) {
    RETURN_STATUS(list(call_trainer(trainer), false, NULL, weights));
}

plait_status plait_trainer_state(plait_trainer trainer, const char **names, plait_tensor *tensors) {
    RETURN_STATUS(list(call_trainer(trainer), true, names, tensors));
}

size_t plait_trainer_weight_count(plait_trainer trainer) {
    call_begin(__func__);
    const Trainer *found = call_trainer(trainer);
    size_t count = found ? found->weight_count : 0;
    call_end(PLAIT_OK);
    return count;
}

size_t plait_trainer_state_count(plait_trainer trainer) {
    call_begin(__func__);
    const Trainer *found = call_trainer(trainer);
    size_t count = found ? name_count(found) : 0;
    call_end(PLAIT_OK);
    return count;
}

int64_t plait_trainer_step_count(plait_trainer trainer) {
    call_begin(__func__);
    const Trainer *found = call_trainer(trainer);
    int64_t count = found ? found->numbers[STEP_COUNT] : -1;
    call_end(PLAIT_OK);
    return count;
}

plait_tensor plait_trainer_take_mean_loss(plait_trainer trainer) {
    call_begin(__func__);
    Trainer *found = call_trainer(trainer);
    if (!found) return call_return(NULL);
    plait_tensor *slot = &found->state[found->own_start + LOSS_SUM];
    Node *sum = call_tensor(*slot);
    plait_tensor zero = tensor_create_kept(op_zeros_like(sum));
    if (is_error_id(zero.id)) return call_return(NULL);
    plait_tensor mean = tensor_create(op_div(sum, weak_int(found->numbers[LOSS_COUNT])));
    if (is_error_id(mean.id)) {
        tensor_drop(zero);
        return call_return(NULL);
    }
    tensor_drop(*slot);
    *slot = zero;
    found->numbers[LOSS_COUNT] = 0;
    call_end(PLAIT_OK);
    return mean;
}

/* Puts `given` in its place among `nodes`, if it fits there. */
static plait_status place(const Trainer *trainer, const char *name, Node *given, HeldNodes *nodes) {
    TRY(REQUIRE(name));
    TRY(status_of(given));
    const char **const *found = bsearch(&(const char **){&name}, trainer->sorted_names,
                                        name_count(trainer), sizeof *found, compare_names);
    if (!found)
        return FAIL(PLAIT_ERROR_ARGUMENT, "the trainer has nothing called \"%.200s\"", name);
    const size_t index = (size_t)(*found - trainer->names);
    if (nodes->items[index])
        return FAIL(PLAIT_ERROR_ARGUMENT, "the name \"%.200s\" comes twice", name);
    const Node *own = state_at(trainer, index);
    TRY(status_of(own));
    given = node_device(given) ? given : op_to_device(given, node_device(own));
    TRY(status_of(given));
    const plait_shape shape = node_shape(own);
    const plait_shape given_shape = node_shape(given);
    if (given->dtype == own->dtype && shape_equal(&shape, &given_shape))
        return held_set(nodes, index, given);
    return FAIL(given->dtype == own->dtype ? PLAIT_ERROR_SHAPE : PLAIT_ERROR_DTYPE,
                "\"%.200s\" is %s %s, but the trainer's is %s %s", name,
                plait_dtype_name(given->dtype), shape_text(&given_shape).text,
                plait_dtype_name(own->dtype), shape_text(&shape).text);
}

static plait_status read_numbers(const Trainer *trainer, const HeldNodes *nodes, int64_t *numbers) {
    for (size_t i = 0; i < NUMBER_COUNT; i++) {
        TRY(op_read_integer(nodes->items[trainer->tensor_count + i], &numbers[i]));
        if (i == RANDOM_KEY || (numbers[i] >= 0 && numbers[i] <= LAST_POSITION)) continue;
        return FAIL(PLAIT_ERROR_ARGUMENT, "\"%s\" must be from 0 to 2^62, not %" PRId64,
                    NUMBER_NAMES[i], numbers[i]);
    }
    return PLAIT_OK;
}

/* All that can fail comes before the first change. */
static plait_status replace_state(Trainer *trainer, HeldNodes *nodes) {
    for (size_t i = 0; i < nodes->count; i++) {
        if (!nodes->items[i])
            return FAIL(PLAIT_ERROR_ARGUMENT, "\"%.200s\" is missing", trainer->names[i]);
    }
    int64_t numbers[NUMBER_COUNT] = {0};
    TRY(read_numbers(trainer, nodes, numbers));
    for (size_t i = 0; i < trainer->tensor_count; i++) {
        Node *placed = op_place_like(nodes->items[i], state_at(trainer, i));
        TRY(held_set(nodes, i, make_resident(placed)));
    }
    for (size_t i = 0; i < trainer->tensor_count; i++) {
        /* Dropping first frees a place in the handle table, so that the new handle cannot fail. */
        tensor_drop(trainer->state[i]);
        trainer->state[i] = tensor_create_kept(nodes->items[i]);
    }
    memcpy(trainer->numbers, numbers, sizeof numbers);
    return PLAIT_OK;
}

static plait_status restore(Trainer *trainer, const char *const *names, const plait_tensor *tensors,
                            size_t count) {
    TRY(status_of(trainer));
    if (count > 0) TRY(REQUIRE(names));
    if (count > 0) TRY(REQUIRE(tensors));
    HeldNodes nodes = {0};
    plait_status status = held_create(&nodes, name_count(trainer));
    for (size_t i = 0; i < count && status == PLAIT_OK; i++)
        status = place(trainer, names[i], call_tensor(tensors[i]), &nodes);
    if (status == PLAIT_OK) status = replace_state(trainer, &nodes);
    held_free(&nodes);
    return status;
}

plait_status plait_trainer_restore(plait_trainer trainer, const char *const *names,
                                   const plait_tensor *tensors, size_t count) {
    RETURN_STATUS(restore(call_trainer(trainer), names, tensors, count));
}
