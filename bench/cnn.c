/* cnn-step: one compiled AdamW step of the Fashion-MNIST CNN on a fixed batch of `rows` images,
 * with TF32 allowed. The first losses are checked against the same training in f64 on the CPU. */
#include "bench.h"

#include <string.h>

enum { CONV1, CONV2 = 2, LINEAR1 = 4, LINEAR2 = 6, WEIGHTS = 8 }; /* Each has a bias after it. */
enum { STATES = WEIGHTS + 1 + 2 * WEIGHTS, IMAGES = 0, LABELS, INPUTS };
enum { SIDE = 28, CLASSES = 10, CHECKED_STEPS = 6 };

static plait_tensor convolve_and_pool(plait_tensor x, const plait_tensor *layer) {
    const plait_conv_options padded = {.size = sizeof padded, .padding = {1, 1}};
    return plait_max_pool(plait_relu(plait_conv(x, layer[0], layer[1], &padded)), PLAIT_SHAPE(2, 2),
                          NULL);
}

static plait_status loss_of(void *context, const plait_tensor *weights, plait_tensor *loss) {
    const plait_tensor *batch = context;
    plait_tensor x = convolve_and_pool(batch[IMAGES], weights + CONV1);
    x = convolve_and_pool(x, weights + CONV2);
    x = plait_reshape(x, PLAIT_SHAPE(plait_shape_of(x).dims[0], -1));
    x = plait_relu(plait_linear(x, weights[LINEAR1], weights[LINEAR1 + 1]));
    x = plait_linear(x, weights[LINEAR2], weights[LINEAR2 + 1]);
    *loss = plait_cross_entropy(x, batch[LABELS], NULL);
    return PLAIT_OK;
}

static plait_status train_step(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    (void)context;
    plait_tensor batch[] = {inputs[IMAGES], inputs[LABELS]};
    const plait_tensor *weights = inputs + INPUTS;
    plait_tensor gradients[WEIGHTS];
    plait_status status =
        plait_value_and_grad(loss_of, batch, weights, WEIGHTS, outputs, gradients);
    if (status != PLAIT_OK) return status;
    return plait_optimizer_step(weights, gradients, WEIGHTS, weights + WEIGHTS, plait_float(1e-3),
                                NULL, outputs + 1, outputs + 1 + WEIGHTS);
}

typedef struct {
    plait_program program;
    plait_tensor inputs[INPUTS];
    plait_tensor state[STATES];
    plait_tensor loss;
} Run;

static plait_tensor noise(plait_device device, plait_dtype dtype, plait_shape shape, int seed,
                          double scale) {
    plait_tensor normal = plait_random_normal(device, PLAIT_F32, shape, plait_int(seed));
    return plait_astype(plait_mul(normal, plait_float(scale)), dtype);
}

static plait_status start(Run *run, plait_device device, plait_dtype dtype, int64_t batch) {
    static const plait_shape SHAPES[WEIGHTS] = {
        {4, {32, 1, 3, 3}},     {1, {32}},  {4, {64, 32, 3, 3}}, {1, {64}},
        {2, {128, 64 * 7 * 7}}, {1, {128}}, {2, {CLASSES, 128}}, {1, {CLASSES}}};
    run->inputs[IMAGES] = noise(device, dtype, PLAIT_SHAPE(batch, 1, SIDE, SIDE), WEIGHTS, 1);
    run->inputs[LABELS] =
        plait_remainder(plait_arange(device, PLAIT_I32, 0, batch, 1), plait_int(CLASSES));
    plait_tensor state[STATES];
    for (int i = 0; i < WEIGHTS; i++) state[i] = noise(device, dtype, SHAPES[i], i, 0.05);
    plait_status status = plait_optimizer_initialize(state, WEIGHTS, NULL, state + WEIGHTS);
    for (int i = 0; i < STATES && status == PLAIT_OK; i++) {
        run->state[i] = plait_keep(state[i]);
        plait_release(state[i]);
    }
    run->program = plait_compile(train_step, NULL, INPUTS, STATES, 1);
    return status;
}

static plait_status take_step(void *context) {
    Run *run = context;
    return plait_run(run->program, run->inputs, run->state, &run->loss);
}

static void finish(Run *run) {
    plait_program_release(run->program);
    for (int i = 0; i < STATES; i++) plait_release(run->state[i]);
}

static plait_status first_losses(Run *run, plait_device device, plait_dtype dtype, int64_t batch,
                                 double losses[CHECKED_STEPS]) {
    plait_status status = start(run, device, dtype, batch);
    for (int i = 0; i < CHECKED_STEPS && status == PLAIT_OK; i++) {
        status = take_step(run);
        if (status == PLAIT_OK) status = plait_read_scalar(run->loss, &losses[i]);
    }
    return status;
}

static plait_status reference_losses(int64_t batch, double losses[CHECKED_STEPS]) {
    Run run = {0};
    plait_device host = plait_device_open("cpu");
    plait_scope scope = plait_scope_begin();
    plait_status status = first_losses(&run, host, PLAIT_F64, batch, losses);
    finish(&run);
    plait_scope_end(scope);
    plait_device_close(host);
    return status;
}

static bool check(const Job *job, plait_device device, Run *run) {
    double expected[CHECKED_STEPS];
    double got[CHECKED_STEPS];
    bool is_right = (job->is_checked || reference_losses(job->rows, expected) == PLAIT_OK) &&
                    first_losses(run, device, PLAIT_F32, job->rows, got) == PLAIT_OK;
    if (!is_right) bench_fail(job, plait_last_error());
    for (int i = 0; i < CHECKED_STEPS && is_right && !job->is_checked; i++)
        is_right = bench_expect(job, i + 1, got[i], expected[i]);
    return is_right;
}

bool cnn_run(const Job *job, plait_device device) {
    if (strcmp(job->name, "cnn-step") != 0) return false;
    Run run = {0};
    if (check(job, device, &run)) bench_time(job, device, take_step, &run);
    finish(&run);
    return true;
}
