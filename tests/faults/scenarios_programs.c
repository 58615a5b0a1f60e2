/* Scenarios in which the library runs a user's code: kernels, gradients, programs and training. */
#include "sweep.h"

#include <pthread.h>

static void launching(void) {
    static const char SOURCE[] = "const u32 SCALE = 1;\n"
                                 "const buffer f32 x; buffer f32 y; param u32 n;\n"
                                 "f32 twice(f32 v) { return v + v; }\n"
                                 "kernel(8) void scale() {\n"
                                 "    u32 i = group_id.x * group_size + thread_id;\n"
                                 "    if (i < n) y[i] = twice(x[i]) * f32(SCALE);\n"
                                 "}\n";
    const plait_kernel_options options = {
        .size = sizeof options, .constants = &(plait_constant){"SCALE", "3"}, .constant_count = 1};
    plait_kernel kernel = plait_kernel_create(SOURCE, &options);
    const plait_tensor arguments[] = {VARIED(12), ZEROS(PLAIT_F32, 12), plait_int(12)};
    plait_tensor y;
    NOTE_STATUS(plait_launch(kernel, (plait_grid){2, 1, 1}, arguments, 3, &y, 1));
    CHECK_OK(plait_kernel_release(kernel));
    NOTE(y);
}

static void mapping(void) {
    plait_kernel function =
        plait_kernel_create("f32 f(f32 x) { if (x < 0) return -x; return log1p(x); }", NULL);
    NOTE(plait_map(function, (plait_tensor[]){VARIED(7)}, 1));
    CHECK_OK(plait_kernel_release(function));
}

FUNCTION(doubled_cotangent, plait_add(x[2], x[2]))
FUNCTION(bent, sum_of(plait_mul(plait_sin(x[0]),
                                plait_custom_gradient(x[0], x, 1, doubled_cotangent, NULL))))
FUNCTION(slope, sum_of(gradient_of(bent, NULL, x[0])))

static void gradients(void) {
    NOTE(gradient_of(slope, NULL, VARIED(5)));
}

FUNCTION(attended,
         sum_of(plait_attention(x[0], x[0], plait_layer_norm(x[0], NO_TENSOR, NO_TENSOR, NULL),
                                NO_TENSOR, NULL)))
FUNCTION(convolved,
         sum_of(plait_max_pool(plait_conv(x[0], x[0], NO_TENSOR, NULL), PLAIT_SHAPE(1), NULL)))

static void layers(void) {
    NOTE(gradient_of(attended, NULL, VARIED(1, 1, 4, 8)));
    NOTE(gradient_of(convolved, NULL, VARIED(2, 2, 3)));
}

enum { OUTPUTS = 70 };

/* The states are updated by different kernels, between which a run may fail. There are enough
 * outputs that the library's tables of handles must grow. */
static plait_status advance(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    outputs[0] = sum_of(x[1]);
    outputs[1] = plait_add(x[0], plait_int(1));
    for (int i = 2; i < OUTPUTS; i++) outputs[i] = outputs[1];
    outputs[OUTPUTS] = plait_add(x[1], x[0]);
    outputs[OUTPUTS + 1] = plait_add(x[2], x[0]);
    return PLAIT_OK;
}

/* A run that fails has not happened, unless the state says that it is spoilt. */
static void check_state(plait_tensor state, int runs) {
    int32_t values[6];
    const size_t bytes = (size_t)plait_size_of(state) * sizeof values[0];
    if (NOTE_STATUS(plait_read(state, values, bytes)))
        CHECK_EQUAL(2 * values[0], runs * (runs + 1));
}

static void replaying(void) {
    plait_program program = plait_compile(advance, NULL, 1, 2, OUTPUTS);
    plait_tensor state[] = {plait_keep(INDICES(0, 1, 2)), plait_keep(INDICES(0, 1, 2, 3, 4, 5))},
                 outputs[OUTPUTS];
    int runs = 0;
    for (int attempt = 0; attempt < 4 && runs < 3; attempt++)
        runs +=
            NOTE_STATUS(plait_run(program, (plait_tensor[]){plait_int(runs + 1)}, state, outputs));
    CHECK_OK(plait_program_release(program));
    if (runs == 3) NOTE(outputs[0]);
    for (int i = 0; i < 2; i++) {
        check_state(state[i], runs);
        CHECK_OK(plait_release(state[i]));
    }
}

static void *replay_in_a_scope(void *unused) {
    plait_scope scope = plait_scope_begin();
    replaying();
    NOTE_STATUS(plait_scope_end(scope));
    return unused;
}

/* A new thread has no room yet for its scopes and their handles. */
static void replaying_on_a_new_thread(void) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, replay_in_a_scope, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

static plait_tensor loss_of(void *module, const plait_tensor *weights, const plait_tensor *batch,
                            const plait_forward_options *forward) {
    return plait_cross_entropy(
        plait_module_forward(*(plait_module *)module, weights, batch[0], forward), batch[1], NULL);
}

static void training(void) {
    const plait_module children[] = {plait_module_linear(3, 2, false), plait_module_dropout(0.25)};
    plait_module module = plait_module_sequential(children, NULL, COUNT_OF(children));
    plait_trainer trainer =
        plait_trainer_from_module(loss_of, &module, module, target.device, plait_int(1), NULL);
    plait_loader loader = plait_loader_create((plait_tensor[]){VARIED(4, 3), INDICES(0, 1, 1, 0)},
                                              2, 2, NO_TENSOR, NULL);
    int steps = 0;
    for (int attempt = 0; attempt < 3 && steps < 2; attempt++)
        steps += NOTE_STATUS(plait_status_of(plait_trainer_step_from(trainer, loader, 0.1)));
    plait_tensor weight;
    if (steps == 2 && NOTE_STATUS(plait_trainer_weights(trainer, &weight))) {
        NOTE(weight);
        NOTE(plait_trainer_take_mean_loss(trainer));
    }
    CHECK_OK(plait_loader_release(loader));
    CHECK_OK(plait_trainer_release(trainer));
    CHECK_OK(plait_module_release(module));
}

static void modules(void) {
    const plait_module children[] = {plait_module_lstm(2, 2, 1, true, NULL),
                                     plait_module_batch_norm(2, NULL)};
    plait_module module = plait_module_sequential(children, (const char *[]){"a", "b"}, 2);
    plait_weight_info info = {.size = sizeof info};
    plait_tensor weights[8];
    if (NOTE_STATUS(plait_module_weight_info(module, 5, &info))) NOTE_TEXT(info.name);
    if (NOTE_STATUS(
            plait_module_initialize(module, target.device, PLAIT_F32, plait_int(2), weights)))
        NOTE(plait_module_forward(module, weights, VARIED(1, 2, 2), NULL));
    CHECK_OK(plait_module_release(module));
}

const Scenario PROGRAM_SCENARIOS[] = {
    SCENARIO(replaying_on_a_new_thread, 1),
    SCENARIO(launching, 1),
    SCENARIO(mapping, 1),
    SCENARIO(gradients, 1),
    SCENARIO(layers, 6),
    SCENARIO(training, 2),
    SCENARIO(modules, 6),
    {0},
};
