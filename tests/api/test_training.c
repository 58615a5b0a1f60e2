/* Optimisers, schedules, loaders and trainers. The Python tests compare them with PyTorch. */
#include "support/harness.h"

typedef plait_optimizer_options Options;
#define OPTIONS(...)                                                                               \
    { sizeof(Options), __VA_ARGS__ }

/* ---- Optimisers ---- */

enum { SIZE = 3, STEPS = 3, MOST_STATE = 4 };
static const double START[SIZE] = {0.5, -1.5, 2};
static const double RATE = 0.125;

static double or_else(double option, double fallback) {
    return option == PLAIT_ZERO ? 0 : option == 0 ? fallback : option;
}

/* The published rules, for one element whose gradient is its own square. */
static double reference(const Options *o, double w) {
    double decay = or_else(o->weight_decay, o->kind == PLAIT_ADAMW ? 0.01 : 0);
    double beta1 = or_else(o->beta1, 0.9), beta2 = or_else(o->beta2, 0.999);
    double mean = 0, square = o->initial_accumulator, velocity = 0;
    for (int t = 1; t <= STEPS; t++) {
        double g = fmin(w * w, or_else(o->max_gradient_value, INFINITY));
        if (o->kind == PLAIT_ADAMW) w *= 1 - RATE * decay;
        if (o->kind != PLAIT_ADAMW) g += decay * w;
        if (o->kind == PLAIT_SGD) {
            velocity = t == 1 ? g : o->momentum * velocity + (1 - o->dampening) * g;
            w -= RATE * (o->nesterov ? g + o->momentum * velocity : velocity);
        } else if (o->kind == PLAIT_RMSPROP) {
            square += 0.01 * (g * g - square);
            mean += o->centered ? 0.01 * (g - mean) : 0;
            velocity = o->momentum * velocity + g / (sqrt(square - mean * mean) + 1e-8);
            w -= RATE * velocity;
        } else if (o->kind == PLAIT_ADAGRAD) {
            square += g * g;
            w -= RATE / (1 + (t - 1) * o->rate_decay) * g / (sqrt(square) + 1e-10);
        } else {
            mean += (1 - beta1) * (g - mean);
            square += (1 - beta2) * (g * g - square);
            w -= RATE * mean / (1 - pow(beta1, t)) / (sqrt(square / (1 - pow(beta2, t))) + 1e-8);
        }
    }
    return w;
}

static const Options RULES[] = {
    OPTIONS(.kind = PLAIT_ADAMW),
    OPTIONS(.kind = PLAIT_ADAMW, .weight_decay = PLAIT_ZERO, .beta1 = PLAIT_ZERO),
    OPTIONS(.kind = PLAIT_ADAM, .weight_decay = 0.5, .beta2 = 0.5),
    OPTIONS(.kind = PLAIT_SGD, .max_gradient_value = 1),
    OPTIONS(.kind = PLAIT_SGD, .momentum = 0.9, .dampening = 0.25),
    OPTIONS(.kind = PLAIT_SGD, .momentum = 0.9, .nesterov = true, .weight_decay = 0.1),
    OPTIONS(.kind = PLAIT_RMSPROP),
    OPTIONS(.kind = PLAIT_RMSPROP, .centered = true, .momentum = 0.5),
    OPTIONS(.kind = PLAIT_ADAGRAD, .rate_decay = 0.5, .initial_accumulator = 2),
};

/* (rate, weight, state...) to (weight, state...). */
static plait_status descend(void *options, const plait_tensor *in, plait_tensor *out) {
    plait_tensor gradient = plait_square(in[1]);
    return plait_optimizer_step(&in[1], &gradient, 1, in + 2, in[0], options, out, out + 1);
}

static void check_rule(const Options *options, plait_dtype dtype) {
    const size_t count = 1 + plait_optimizer_state_count(1, options);
    plait_tensor state[1 + MOST_STATE] = {
        array_upload(array_of(dtype, PLAIT_SHAPE(SIZE), START), target.device)};
    CHECK_OK(plait_optimizer_initialize(state, 1, options, state + 1));
    plait_program program = plait_compile(descend, (void *)options, 1, count, 0);
    const plait_tensor rate = plait_float(RATE);
    plait_device_stats before = {0};
    for (int step = 0; step < STEPS; step++) {
        before = target_stats();
        CHECK_OK(plait_run(program, &rate, state, NULL));
    }
    /* One kernel for the weight and its moments, and one for the count and what depends on it. */
    if (target.variant == VARIANT_PLAIN)
        CHECK_EQUAL(target_stats().kernel_launches - before.kernel_launches, 2);
    CHECK_EQUAL(target_stats().allocations, before.allocations);
    double expected[SIZE];
    for (int i = 0; i < SIZE; i++) expected[i] = reference(options, START[i]);
    check_values("weights", state[0], 64 * dtype_epsilon(dtype), expected, SIZE);
    CHECK_VALUES(state[1], STEPS);
    for (size_t i = 0; i < count; i++) plait_release(state[i]);
    plait_program_release(program);
}

static void each_rule_updates_in_place_in_one_kernel(void) {
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        if (case_sample(i == 0 ? 1 : 3, "rule %zu", i)) check_rule(&RULES[i], PLAIT_F32);
        if (target_has(PLAIT_F64) && case_sample(20, "rule %zu in f64", i))
            check_rule(&RULES[i], PLAIT_F64);
    }
}

static void weights_of_all_sorts_and_clipping(void) {
    const plait_tensor weights[] = {TENSOR(PLAIT_F16, PLAIT_SHAPE(), 8), ZEROS(PLAIT_F32, 0, 2),
                                    plait_matrix_transpose(ONES(PLAIT_F32, 2, 1)),
                                    VECTOR(PLAIT_F32, 7)};
    const plait_tensor gradients[] = {TENSOR(PLAIT_F16, PLAIT_SHAPE(), 3), weights[1],
                                      TENSOR(PLAIT_BF16, PLAIT_SHAPE(1, 2), 0, -4), NO_TENSOR};
    const Options options = OPTIONS(.kind = PLAIT_SGD, .momentum = 0.5, .max_gradient_norm = 2.5,
                                    .weight_decay = 0.25, .no_decay = (bool[]){0, 0, 1, 0});
    plait_tensor state[5], next[4], next_state[5];
    CHECK_NEAR(plait_global_norm(gradients, 4), 1e-6, 5);
    CHECK_OK(plait_optimizer_initialize(weights, 4, &options, state));
    CHECK_OK(plait_optimizer_step(weights, gradients, 4, state, TENSOR(PLAIT_F32, PLAIT_SHAPE(), 1),
                                  &options, next, next_state));
    CHECK_EQUAL(plait_dtype_of(next[0]), PLAIT_F16);
    CHECK_EQUAL(plait_dtype_of(next_state[1]), PLAIT_F32);
    CHECK_VALUES(next[0], 4.5);
    CHECK_NEAR(next[2], 1e-5, 1, 3);
    CHECK_VALUES(next[3], 7);
}

static void optimizers_refuse_what_does_not_fit(void) {
    static const struct {
        Options options;
        const char *message;
    } BAD[] = {{OPTIONS(.kind = 9), "not a kind"},
               {OPTIONS(.momentum = 0.9), "AdamW does not take `momentum`"},
               {OPTIONS(.beta2 = 1), "`beta2` must be from 0 to below 1"},
               {OPTIONS(.epsilon = NAN), "`epsilon`"},
               {OPTIONS(.kind = PLAIT_SGD, .nesterov = true), "needs `momentum`"}};
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        CHECK_EQUAL(plait_optimizer_state_count(1, &BAD[i].options), 0);
        CHECK_MESSAGE(BAD[i].message);
    }
    plait_tensor weight = ONES(PLAIT_F32, 2), other = ONES(PLAIT_F32, 1),
                 whole = ONES(PLAIT_I32, 2);
    plait_tensor state[3], out[4], rate = plait_float(1);
    CHECK_STATUS(plait_optimizer_initialize(&whole, 1, NULL, state), PLAIT_ERROR_DTYPE);
    CHECK_ERROR(state[2], PLAIT_ERROR_DTYPE);
    CHECK_STATUS(plait_optimizer_initialize(&weight, 0, NULL, state), PLAIT_ERROR_ARGUMENT);
    CHECK_OK(plait_optimizer_initialize(&weight, 1, NULL, state));
    CHECK_STATUS(plait_optimizer_step(&weight, &other, 1, state, rate, NULL, out, out + 1),
                 PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("gradient of weight 0");
    CHECK_STATUS(plait_optimizer_step(&other, &other, 1, state, rate, NULL, out, out + 1),
                 PLAIT_ERROR_SHAPE);
    CHECK_STATUS(plait_optimizer_step(&weight, &weight, 1, state, weight, NULL, out, out + 1),
                 PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(out[3], PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_global_norm(&NO_TENSOR, 1), PLAIT_ERROR_ARGUMENT);
}

static void schedules(void) {
    CHECK_EQUAL(plait_step_schedule(7, 8, 3, 0.5), 2);
    CHECK_EQUAL(plait_exponential_schedule(3, 8, 0.5), 1);
    CHECK_EQUAL(plait_exponential_schedule(2000, 0, 2) == 0, true);
    const double cosine[] = {2, 4, 4, 2.5, 1, 1};
    for (int step = 0; step < 6; step++)
        CHECK_RANGE(plait_cosine_schedule(step, 4, 2, 4, 1) - cosine[step], -1e-15, 1e-15);
    CHECK_EQUAL(isnan(plait_step_schedule(1, 1, 0, 1)) != 0, true);
    CHECK_MESSAGE("`period` must be at least 1");

    plait_plateau plateau = {.size = sizeof plateau, .rate = 8};
    const plait_plateau_options options = {.size = sizeof options,
                                           .factor = 0.5,
                                           .patience = PLAIT_ZERO,
                                           .cooldown = 1,
                                           .min_rate = 3};
    const double values[] = {5, 4, 4, 4, NAN, 1}, rates[] = {8, 8, 4, 4, 3, 3};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        CHECK_OK(plait_plateau_update(&plateau, values[i], &options));
        CHECK_EQUAL(plateau.rate, rates[i]);
    }
    CHECK_STATUS(plait_plateau_update(NULL, 1, NULL), PLAIT_ERROR_ARGUMENT);
}

/* ---- Loaders ---- */

static void check_equal_tensors(plait_tensor got, plait_tensor expected) {
    check_tensor("equal tensors", got, array_download(expected));
}

static void loaders_follow_each_epochs_permutation(void) {
    const plait_tensor ids = counting(PLAIT_I64, 5), key = plait_int(3);
    const plait_tensor data[] = {ids,
                                 plait_broadcast_to(plait_expand_dims(ids, 1), PLAIT_SHAPE(5, 2))};
    for (int drops = 0; drops < 2; drops++) {
        const plait_loader_options options = {.size = sizeof options, .drop_last = drops};
        plait_loader loader = plait_loader_create(data, 2, 2, key, &options);
        const int64_t count = 3 - drops;
        CHECK_EQUAL(plait_loader_batch_count(loader), count);
        /* The last of these goes back to the first epoch. */
        for (int64_t turn = 0; turn <= 2 * count; turn++) {
            const int64_t position = turn < 2 * count ? turn : 1, start = position % count * 2;
            if (position != turn) CHECK_OK(plait_loader_seek(loader, position));
            plait_tensor order = plait_random_permutation(
                target.device, 5, plait_random_fold(key, plait_int(position / count)));
            plait_tensor batch[2];
            CHECK_OK(plait_loader_next(loader, batch));
            check_equal_tensors(batch[0], part_of(order, start, start + 2));
            check_equal_tensors(batch[1], plait_take(data[1], batch[0], 0));
            CHECK_EQUAL(plait_loader_position(loader), position + 1);
        }
        CHECK_STATUS(plait_loader_seek(loader, -1), PLAIT_ERROR_ARGUMENT);
        CHECK_OK(plait_loader_release(loader));
        CHECK_STATUS(plait_loader_release(loader), PLAIT_ERROR_HANDLE);
    }
    const plait_tensor unequal[] = {ids, ONES(PLAIT_F32, 4)}, none = ONES(PLAIT_F32, 0);
    CHECK_STATUS(plait_loader_status(plait_loader_create(unequal, 2, 2, key, NULL)),
                 PLAIT_ERROR_SHAPE);
    CHECK_STATUS(plait_loader_status(plait_loader_create(&none, 1, 2, key, NULL)),
                 PLAIT_ERROR_SHAPE);
    CHECK_EQUAL(plait_loader_position(plait_loader_create(data, 1, 0, key, NULL)), -1);
    CHECK_MESSAGE("batch size");
}

/* ---- Trainers ---- */

static const char *const NAMES[] = {"seen", "w"};
static const bool IS_UNTRAINED[] = {true, false};
static int trace_count;

/* sum(w * x) in the step's precision. It counts the samples that it has seen. */
static plait_tensor dot_loss(void *context, const plait_tensor *weights, const plait_tensor *batch,
                             const plait_forward_options *forward) {
    const plait_trainer *self = context;
    trace_count++;
    if (self) return plait_trainer_step(*self, batch, 1, 1);
    plait_assign(&forward->updated[0], plait_add(weights[0], plait_int(plait_size_of(batch[0]))));
    plait_dtype dtype = forward->dtype ? forward->dtype : PLAIT_F32;
    return sum_of(plait_mul(plait_astype(weights[1], dtype), plait_astype(batch[0], dtype)));
}

static plait_trainer dot_trainer(plait_trainer *self, plait_dtype precision) {
    const plait_tensor weights[] = {ZEROS(PLAIT_I32, 1), ONES(PLAIT_F32, 1)};
    const plait_trainer_options options = {.size = sizeof options,
                                           .optimizer = &(Options)OPTIONS(.kind = PLAIT_SGD),
                                           .untrained = IS_UNTRAINED,
                                           .precision = precision,
                                           .initial_scale = 1 << 14,
                                           .growth_interval = 2};
    trace_count = 0;
    return plait_trainer_create(dot_loss, self, NAMES, weights, 2, plait_int(1), &options);
}

enum { ROOM = 32 };

static plait_tensor state_called(plait_trainer trainer, const char *name) {
    const char *names[ROOM];
    plait_tensor tensors[ROOM];
    if (!CHECK_OK(plait_trainer_state(trainer, names, tensors))) return NO_TENSOR;
    for (size_t i = 0; i < plait_trainer_state_count(trainer); i++) {
        if (strcmp(names[i], name) == 0) return tensors[i];
    }
    return NO_TENSOR;
}

static void a_trainer_traces_once_for_each_shape(void) {
    plait_trainer trainer = dot_trainer(NULL, PLAIT_NO_DTYPE);
    const plait_tensor data = VECTOR(PLAIT_F32, 1, 2, 3, 4, 5);
    plait_loader loader = plait_loader_create(&data, 1, 2, NO_TENSOR, NULL);
    const double losses[] = {3, -14, -45, -42, -119, -120};
    for (size_t i = 0; i < COUNT_OF(losses); i++)
        CHECK_VALUES(plait_trainer_step_from(trainer, loader, 1), losses[i]);
    CHECK_EQUAL(trace_count, 2);
    CHECK_NEAR(plait_trainer_take_mean_loss(trainer), 1e-5, -337.0 / 6);
    plait_tensor earlier = state_called(trainer, "w");
    CHECK_VALUES(plait_trainer_step(trainer, &data, 1, 2), -29 * 15);
    CHECK_VALUES(plait_trainer_take_mean_loss(trainer), -29 * 15);
    CHECK_VALUES(earlier, -29);
    CHECK_VALUES(state_called(trainer, "w"), -59);
    CHECK_VALUES(state_called(trainer, "seen"), 15);

    CHECK_ERROR(plait_trainer_step_from(trainer, loader, NAN), PLAIT_ERROR_ARGUMENT);
    CHECK_EQUAL(plait_trainer_step_count(trainer), 7);
    CHECK_OK(plait_trainer_release(trainer));
    CHECK_ERROR(plait_trainer_step_from(trainer, loader, 1), PLAIT_ERROR_HANDLE);

    trainer = dot_trainer(&trainer, PLAIT_NO_DTYPE);
    CHECK_ERROR(plait_trainer_step_from(trainer, loader, 1), PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("in the middle of a step");
    CHECK_EQUAL(plait_loader_position(loader), 6);
    plait_trainer_release(trainer);
    plait_loader_release(loader);
}

static void f16_steps_that_overflow_are_skipped(void) {
    /* Scaled by 2^14, a gradient of 4 is past the largest f16. */
    static const struct {
        double x, w, scale, taken;
    } TURNS[] = {{1, 0, 1 << 14, 1}, {4, 0, 1 << 13, 1}, {4, -4, 1 << 13, 2}, {1, -5, 1 << 14, 3}};
    plait_trainer trainer = dot_trainer(NULL, PLAIT_F16);
    for (size_t i = 0; i < COUNT_OF(TURNS); i++) {
        plait_tensor x = VECTOR(PLAIT_F32, TURNS[i].x);
        CHECK_ERROR(plait_trainer_step(trainer, &x, 1, 1), PLAIT_OK);
        CHECK_VALUES(state_called(trainer, "w"), TURNS[i].w);
        CHECK_VALUES(state_called(trainer, "seen"), TURNS[i].taken);
        CHECK_VALUES(state_called(trainer, "trainer/optimizer_step"), TURNS[i].taken);
        CHECK_VALUES(state_called(trainer, "trainer/loss_scale"), TURNS[i].scale);
    }
    plait_trainer_release(trainer);
}

static plait_tensor module_loss(void *module, const plait_tensor *weights,
                                const plait_tensor *batch, const plait_forward_options *forward) {
    plait_tensor y = plait_module_forward(*(plait_module *)module, weights, batch[0], forward);
    return plait_mse_loss(y, batch[0], NULL);
}

static void a_restored_trainer_goes_on_bit_for_bit(void) {
    const plait_module layers[] = {plait_module_linear(3, 3, true),
                                   plait_module_batch_norm(3, NULL), plait_module_dropout(0.5)};
    plait_module module = plait_module_sequential(layers, NULL, 3);
    const plait_tensor x =
        plait_random_normal(target.device, PLAIT_F32, PLAIT_SHAPE(8, 3), plait_int(0));
    plait_trainer trainers[2];
    for (int i = 0; i < 2; i++) {
        trainers[i] = plait_trainer_from_module(module_loss, &module, module, target.device,
                                                plait_int(i), NULL);
    }
    /* Only dropout can change the loss at a rate of 0. */
    double first = number_of(plait_trainer_step(trainers[0], &x, 1, 0));
    CHECK_EQUAL(number_of(plait_trainer_step(trainers[0], &x, 1, 0.1)) != first, true);
    const size_t count = plait_trainer_state_count(trainers[0]);
    CHECK_EQUAL(count, 6 + 2 * 4 + 5);
    const char *names[ROOM];
    plait_tensor saved[ROOM], ends[2][ROOM];
    CHECK_OK(plait_trainer_state(trainers[0], names, saved));

    CHECK_STATUS(plait_trainer_restore(trainers[1], names + 1, saved + 1, count - 1),
                 PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("\"0.weight\" is missing");
    CHECK_STATUS(plait_trainer_restore(trainers[1], names, saved + 1, 1), PLAIT_ERROR_SHAPE);
    CHECK_MESSAGE("\"0.weight\" is f32 (3");
    CHECK_EQUAL(plait_trainer_step_count(trainers[1]), 0);
    CHECK_OK(plait_trainer_restore(trainers[1], names, saved, count));
    for (int i = 0; i < 2; i++) {
        for (int step = 0; step < 2; step++) plait_trainer_step(trainers[i], &x, 1, 0.1);
        CHECK_EQUAL(plait_trainer_step_count(trainers[i]), 4);
        CHECK_OK(plait_trainer_state(trainers[i], NULL, ends[i]));
        plait_trainer_release(trainers[i]);
    }
    for (size_t i = 0; i < count; i++) check_equal_tensors(ends[1][i], ends[0][i]);
    plait_module_release(module);
}

static void trainers_refuse_bad_weights(void) {
    static const struct {
        const char *names[2];
        const char *message;
    } BAD[] = {{{"a", "a"}, "\"a\" comes twice"},
               {{"a", "trainer/b"}, "begins as the trainer's own"},
               {{"a", NULL}, "name 1 is NULL"},
               {{"a", "b"}, "\"b\" is trained"}};
    const plait_tensor weights[] = {ONES(PLAIT_F32, 1), ONES(PLAIT_I32, 1)};
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        plait_trainer trainer =
            plait_trainer_create(dot_loss, NULL, BAD[i].names, weights, 2, plait_int(0), NULL);
        CHECK_EQUAL(plait_trainer_state_count(trainer), 0);
        CHECK_MESSAGE(BAD[i].message);
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(each_rule_updates_in_place_in_one_kernel),
                                 TEST(weights_of_all_sorts_and_clipping),
                                 TEST(optimizers_refuse_what_does_not_fit),
                                 TEST(schedules),
                                 TEST(loaders_follow_each_epochs_permutation),
                                 TEST(a_trainer_traces_once_for_each_shape),
                                 TEST(f16_steps_that_overflow_are_skipped),
                                 TEST(a_restored_trainer_goes_on_bit_for_bit),
                                 TEST(trainers_refuse_bad_weights)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
