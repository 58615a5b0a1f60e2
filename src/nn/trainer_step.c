/* A trainer's step: the function that is traced, and running its program. */
#include "nn/layers.h"
#include "nn/trainer.h"
#include "ops/random.h"

#include <stdlib.h>
#include <string.h>

/* A scale stays within 2^-64 and 2^64, so that it and its inverse are normal numbers. */
static const double WIDEST_SCALE = 0x1p64;

static Node *as_loss(plait_tensor given) {
    Node *loss = call_floats(given, "loss");
    if (!loss || loss->count == 1) return op_reshape(op_widen(loss), PLAIT_SHAPE());
    return REFUSE(PLAIT_ERROR_SHAPE, "the loss must be one element, not of shape %s",
                  node_shape_text(loss).text);
}

static plait_status loss_of_trained(void *context, const plait_tensor *trained,
                                    plait_tensor *loss) {
    const Tracing *tracing = context;
    const Trainer *trainer = tracing->trainer;
    memcpy(tracing->weights, tracing->state, trainer->weight_count * sizeof *trained);
    for (size_t i = 0; i < trainer->trained_count; i++)
        tracing->weights[trainer->trained[i]] = trained[i];
    const plait_forward_options forward = {.size = sizeof forward,
                                           .training = true,
                                           .dtype = trainer->precision,
                                           .key = tracing->inputs[INPUT_KEY],
                                           .updated = tracing->updated};
    plait_tensor value =
        trainer->loss(trainer->context, tracing->weights, tracing->batch, &forward);
    call_begin("plait_trainer_step");
    *loss = call_return(as_loss(value));
    return PLAIT_OK;
}

static void find_batch(const Step *step, Tracing *tracing) {
    const plait_tensor *inputs = tracing->inputs;
    memcpy(tracing->batch, inputs + INPUT_BATCH, step->tensor_count * sizeof *inputs);
    if (step->batch_size == 0) return;
    call_begin("plait_trainer_step_from");
    plait_tensor samples = call_return(batch_samples(
        call_tensor(inputs[INPUT_ORDER]), call_tensor(inputs[INPUT_START]), step->batch_size));
    for (size_t i = 0; i < step->tensor_count; i++)
        tracing->batch[i] = plait_take(tracing->batch[i], samples, 0);
}

/* The rule of PyTorch's GradScaler. */
static plait_status adjust_scale(const Trainer *trainer, Node **own, Node *is_taken) {
    Node *streak = op_where(is_taken, op_add(own[GOOD_STEPS], weak_int(1)), weak_int(0));
    Node *grows = op_binary(OP_LESS_EQUAL, weak_int(trainer->growth_interval), streak);
    Node *scale = own[LOSS_SCALE];
    Node *doubled = op_binary(OP_MIN, op_add(scale, scale), weak_float(WIDEST_SCALE));
    Node *halved = op_binary(OP_MAX, op_mul(scale, weak_float(0.5)), weak_float(1 / WIDEST_SCALE));
    own[LOSS_SCALE] = op_where(is_taken, op_where(grows, doubled, scale), halved);
    own[GOOD_STEPS] = op_where(grows, weak_int(0), streak);
    return status_of(own[LOSS_SCALE] ? own[GOOD_STEPS] : NULL);
}

Node *updated_weight(const Tracing *tracing, size_t index) {
    const char *name = tracing->trainer->names[index];
    if (!tracing->trainer->is_untrained[index])
        return REFUSE(PLAIT_ERROR_ARGUMENT, "the loss updates \"%.200s\", which is trained", name);
    const Node *weight = call_tensor(tracing->state[index]);
    if (!weight) return NULL;
    Node *value = op_cast(on_device(call_tensor(tracing->updated[index])), weight->dtype);
    return require_shape(value, node_shape(weight), "new value of an untrained weight");
}

static plait_status update_untrained(const Tracing *tracing, size_t index, Node *is_taken) {
    Node **slot = &tracing->nodes[index];
    Node *value = updated_weight(tracing, index);
    return status_of(*slot = is_taken ? op_where(is_taken, value, *slot) : value);
}

static plait_status optimize(const Tracing *tracing, Optimized *target) {
    const Trainer *trainer = tracing->trainer;
    Node **gradients = target->weights + trainer->trained_count;
    Node **own = tracing->nodes + trainer->own_start;
    Node *inverse = trainer_scales_loss(trainer) ? op_div(weak_int(1), own[LOSS_SCALE]) : NULL;
    for (size_t i = 0; i < trainer->trained_count; i++) {
        target->weights[i] = tracing->nodes[trainer->trained[i]];
        Node *gradient = call_tensor(tracing->gradients[i]);
        TRY(status_of(gradients[i] =
                          trainer_scales_loss(trainer) ? op_mul(gradient, inverse) : gradient));
    }
    TRY(optimizer_step(&trainer->optimizer, target, gradients,
                       call_tensor(tracing->inputs[INPUT_RATE])));
    for (size_t i = 0; i < trainer->trained_count; i++)
        tracing->nodes[trainer->trained[i]] = target->weights[i];
    return trainer_scales_loss(trainer) ? adjust_scale(trainer, own, target->is_taken) : PLAIT_OK;
}

plait_status find_next_state(const Tracing *tracing, plait_tensor *next) {
    const Trainer *trainer = tracing->trainer;
    Node **nodes = tracing->nodes;
    for (size_t i = 0; i < trainer->tensor_count; i++)
        TRY(status_of(nodes[i] = call_tensor(tracing->state[i])));
    Node **sum = &nodes[trainer->own_start + LOSS_SUM];
    TRY(status_of(*sum = op_add(*sum, op_cast(call_tensor(tracing->loss), PLAIT_F32))));
    Optimized target = {nodes + trainer->tensor_count, nodes + trainer->weight_count,
                        trainer->trained_count, NULL};
    TRY(optimize(tracing, &target));
    for (size_t i = 0; i < trainer->weight_count; i++) {
        if (tracing->updated[i].id) TRY(update_untrained(tracing, i, target.is_taken));
    }
    return hand_over(PLAIT_OK, nodes, trainer->tensor_count, next);
}

static plait_status trace_with(const Step *step, Tracing *tracing, plait_tensor *outputs) {
    const Trainer *trainer = step->trainer;
    find_batch(step, tracing);
    for (size_t i = 0; i < trainer->trained_count; i++)
        tracing->trained[i] = tracing->state[trainer->trained[i]];
    plait_tensor scale = trainer_scales_loss(trainer)
                             ? tracing->state[trainer->own_start + LOSS_SCALE]
                             : plait_int(1);
    TRY(plait_vjp(loss_of_trained, tracing, tracing->trained, trainer->trained_count, &scale, 1,
                  &tracing->loss, tracing->gradients));
    call_begin("plait_trainer_step");
    if (trainer->team.replicas.count) return call_end(team_pack(tracing, outputs));
    outputs[0] = tracing->loss;
    return call_end(find_next_state(tracing, outputs + 1));
}

plait_status tracing_begin(Tracing *tracing, Trainer *trainer, const plait_tensor *inputs,
                           size_t input_count) {
    const size_t count = trainer->weight_count;
    plait_tensor *room = calloc(4 * count + input_count, sizeof *room);
    *tracing = (Tracing){.trainer = trainer,
                         .inputs = inputs,
                         .state = inputs + input_count,
                         .weights = room,
                         .nodes = calloc(trainer->tensor_count + 2 * count, sizeof(Node *))};
    if (!room || !tracing->nodes) return FAIL_HOST_MEMORY();
    tracing->updated = room + count;
    tracing->trained = room + 2 * count;
    tracing->gradients = room + 3 * count;
    tracing->batch = room + 4 * count;
    return PLAIT_OK;
}

void tracing_end(Tracing *tracing) {
    for (size_t i = 0; tracing->updated && i < tracing->trainer->weight_count; i++)
        plait_release(tracing->updated[i]);
    free(tracing->weights);
    free(tracing->nodes);
}

static plait_status trace_step(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    const Step *step = context;
    Tracing tracing;
    plait_status status =
        tracing_begin(&tracing, step->trainer, inputs, INPUT_BATCH + step->tensor_count);
    if (status == PLAIT_OK) status = trace_with(step, &tracing, outputs);
    tracing_end(&tracing);
    return status;
}

/* One call of a step. Its `inputs` are handles of its own, since it gives up the lock. */
typedef struct {
    Trainer *trainer;
    plait_tensor *inputs;
    size_t tensor_count;
    int64_t batch_size;
} Turn;

static plait_status set_input(Turn *turn, size_t index, Node *node) {
    /* Either would make plait_run() leave in the state what ends with the trace or the tape. */
    if (node && (node->is_symbolic || node->tapes))
        return FAIL(PLAIT_ERROR_TRACE, "a trainer's step cannot be compiled or differentiated");
    turn->inputs[index] = tensor_create_kept(node);
    return is_error_id(turn->inputs[index].id) ? status_of(NULL) : PLAIT_OK;
}

static Node *step_key(const Trainer *trainer) {
    const plait_replicas *replicas = &trainer->team.replicas;
    Node *key = op_random_fold(weak_int(trainer->numbers[RANDOM_KEY]),
                               weak_int(trainer->numbers[STEP_COUNT]));
    return replicas->count > 1 ? op_random_fold(key, weak_int(replicas->index)) : key;
}

static plait_status begin_turn(Turn *turn, size_t tensor_count, double rate, BatchPlace place) {
    enum { MAX_BATCH_TENSORS = 1 << 16 };
    TRY(check_not_negative(rate, "learning rate"));
    if (tensor_count > MAX_BATCH_TENSORS)
        return FAIL(PLAIT_ERROR_UNSUPPORTED, "the limit is %d tensors", MAX_BATCH_TENSORS);
    turn->inputs = calloc(INPUT_BATCH + tensor_count, sizeof *turn->inputs);
    if (!turn->inputs) return FAIL_HOST_MEMORY();
    turn->tensor_count = tensor_count;
    turn->batch_size = place.full_size;
    TRY(set_input(turn, INPUT_RATE, weak_float(rate)));
    TRY(set_input(turn, INPUT_KEY, step_key(turn->trainer)));
    TRY(set_input(turn, INPUT_START, weak_int(place.start)));
    TRY(set_input(turn, INPUT_ROWS, weak_float((double)place.size)));
    return set_input(turn, INPUT_ORDER, place.order);
}

static plait_program find_program(const Turn *turn) {
    Trainer *trainer = turn->trainer;
    Step *step = &trainer->steps[turn->batch_size != 0];
    if (!handle_owns_nothing(step->program.id) && step->tensor_count == turn->tensor_count &&
        step->batch_size == turn->batch_size)
        return step->program;
    plait_program_release(step->program);
    *step = (Step){trainer, {0}, turn->tensor_count, turn->batch_size};
    const size_t input_count = INPUT_BATCH + turn->tensor_count;
    const size_t parcel_count = team_parcel_count(&trainer->team);
    return step->program =
               parcel_count
                   ? plait_compile(trace_step, step, input_count + trainer->tensor_count, 0,
                                   parcel_count)
                   : plait_compile(trace_step, step, input_count, trainer->tensor_count, 1);
}

static plait_status run_step(const Turn *turn, plait_program program, plait_tensor *loss) {
    Trainer *trainer = turn->trainer;
    if (!trainer->team.replicas.count)
        return plait_run(program, turn->inputs, trainer->state, loss);
    return team_step(trainer, program, turn->inputs, INPUT_BATCH + turn->tensor_count, loss);
}

/* Runs the step, and gives the loss or the error. If `status` is a failure, it only tells replicas.
 */
static plait_tensor finish_turn(Turn *turn, plait_status status) {
    plait_tensor loss = {0};
    if (turn->trainer && (status == PLAIT_OK || turn->trainer->team.replicas.count)) {
        const char *name = call_name();
        const plait_program failure = {status == PLAIT_OK ? 0 : error_latest()};
        turn->trainer->is_stepping = true;
        call_end(PLAIT_OK);
        status = run_step(turn, failure.id ? failure : find_program(turn), &loss);
        call_begin(name);
        turn->trainer->is_stepping = false;
        turn->trainer->numbers[STEP_COUNT] += status == PLAIT_OK;
        turn->trainer->numbers[LOSS_COUNT] += status == PLAIT_OK;
    }
    if (status != PLAIT_OK) loss.id = error_latest();
    for (size_t i = 0; turn->inputs && i < INPUT_BATCH + turn->tensor_count; i++)
        tensor_drop(turn->inputs[i]);
    free(turn->inputs);
    return loss;
}

static plait_status give_batch(Turn *turn, const plait_tensor *batch, size_t count, double rate) {
    if (!turn->trainer) return status_of(NULL);
    if (count > 0) TRY(REQUIRE(batch));
    const Node *first = count > 0 ? call_tensor(batch[0]) : NULL;
    const int64_t rows = first && first->rank > 0 ? first->dims[0] : 1;
    TRY(begin_turn(turn, count, rate, (BatchPlace){.order = absent(), .size = rows}));
    for (size_t i = 0; i < count; i++) TRY(set_input(turn, INPUT_BATCH + i, call_tensor(batch[i])));
    return PLAIT_OK;
}

plait_tensor plait_trainer_step(plait_trainer trainer, const plait_tensor *batch, size_t count,
                                double learning_rate) {
    call_begin(__func__);
    Turn turn = {.trainer = call_trainer(trainer)};
    plait_tensor loss = finish_turn(&turn, give_batch(&turn, batch, count, learning_rate));
    call_end(is_error_id(loss.id) ? error_restore(loss.id) : PLAIT_OK);
    return loss;
}

static plait_status give_loader(Turn *turn, Loader *loader, double rate) {
    if (!loader) return status_of(NULL);
    BatchPlace place;
    TRY(loader_locate(loader, &place));
    if (place.size == 0 && !turn->trainer->team.replicas.count)
        return FAIL(PLAIT_ERROR_SHAPE, "the loader's share of this batch is empty");
    TRY(begin_turn(turn, loader->tensors.count, rate, place));
    for (size_t i = 0; i < loader->tensors.count; i++)
        TRY(set_input(turn, INPUT_BATCH + i, loader->tensors.items[i]));
    return PLAIT_OK;
}

plait_tensor plait_trainer_step_from(plait_trainer trainer, plait_loader loader,
                                     double learning_rate) {
    call_begin(__func__);
    Turn turn = {.trainer = call_trainer(trainer)};
    Loader *source = turn.trainer ? handle_find(HANDLE_LOADER, loader.id) : NULL;
    plait_status status = give_loader(&turn, source, learning_rate);
    /* The batch is claimed before other threads are let in, and given back if the step fails. */
    const int64_t claimed_until = source && status == PLAIT_OK ? ++source->position : -1;
    plait_tensor loss = finish_turn(&turn, status);
    source = handle_peek(HANDLE_LOADER, loader.id);
    if (is_error_id(loss.id) && source && source->position == claimed_until) source->position--;
    call_end(is_error_id(loss.id) ? error_restore(loss.id) : PLAIT_OK);
    return loss;
}
