/* Learns which arm of a spiral a point lies on.
 *
 *     classifier [--device DEVICE]
 *
 * No straight line parts the arms. So a kernel of our own turns each point into its nearness to
 * each place of a grid, and a trainer fits a linear layer to those features. */
#include <plait/plait.h>
#include <stdio.h>
#include <string.h>

enum { ARMS = 3, SAMPLES = 300, STEPS = 100, STEPS_PER_REPORT = 25 };
enum { SIDE = 8, FEATURES = SIDE * SIDE, THREADS = 128 };

static const char NEARNESS[] =
    "const u32 SIDE = 8;\n"
    "const buffer f32 points;\n"
    "buffer f32 features;\n"
    "param f32 sharpness;\n"
    "kernel(128) void nearness() {\n"
    "    const u32 i = group_id.x * group_size + thread_id;\n"
    "    if (i >= count(features)) return;\n"
    "    const u32x2 cell = {i / SIDE % SIDE, i % SIDE};\n"
    "    const f32x2 place = f32(cell) * 2 / f32(SIDE - 1) - 1;\n"
    "    const f32x2 offset = load(points, i / (SIDE * SIDE) * 2, 2) - place;\n"
    "    features[i] = exp(-sharpness * (offset.x * offset.x + offset.y * offset.y));\n"
    "}";

/* Point i lies on the arm that `labels` names, at (i + phase) / SAMPLES from the middle. */
static plait_tensor spiral(plait_device device, plait_tensor labels, double phase) {
    const double turn = 6.283185307179586;
    plait_tensor i = plait_arange(device, PLAIT_F32, 0, SAMPLES, 1);
    plait_tensor radius = plait_div(plait_add(i, plait_float(phase)), plait_float(SAMPLES));
    plait_tensor angle =
        plait_add(plait_mul(labels, plait_float(turn / ARMS)), plait_mul(radius, plait_float(5)));
    plait_tensor xy[] = {plait_mul(radius, plait_cos(angle)), plait_mul(radius, plait_sin(angle))};
    return plait_stack(xy, 2, -1);
}

/* If the launch fails, its result is an error tensor, which later calls pass on. */
static plait_tensor features_of(plait_device device, plait_kernel nearness, plait_tensor points) {
    plait_tensor arguments[] = {
        points, plait_empty(device, PLAIT_F32, PLAIT_SHAPE(SAMPLES, FEATURES)), plait_float(20)};
    plait_grid groups = {(SAMPLES * FEATURES + THREADS - 1) / THREADS, 1, 1};
    plait_tensor features;
    plait_launch(nearness, groups, arguments, 3, &features, 1);
    return features;
}

static plait_tensor batch_loss(void *context, const plait_tensor *weights,
                               const plait_tensor *batch, const plait_forward_options *forward) {
    (void)context;
    (void)forward;
    return plait_cross_entropy(plait_linear(batch[0], weights[0], weights[1]), batch[1], NULL);
}

static plait_status train(plait_trainer trainer, plait_tensor features, plait_tensor labels) {
    plait_status status = PLAIT_OK;
    for (int step = 1; step <= STEPS && status == PLAIT_OK; step++) {
        plait_scope turn = plait_scope_begin();
        plait_tensor loss = plait_trainer_step(trainer, (plait_tensor[]){features, labels}, 2, 2.0);
        status = plait_status_of(loss);
        if (step % STEPS_PER_REPORT == 0) { /* Only these steps wait for the device. */
            double value = 0;
            status = plait_read_scalar(loss, &value);
            if (status == PLAIT_OK) printf("step %d loss %.6f\n", step, value);
        }
        plait_scope_end(turn);
    }
    return status;
}

static plait_status test(plait_trainer trainer, plait_tensor features, plait_tensor labels) {
    plait_tensor weights[2];
    plait_status status = plait_trainer_weights(trainer, weights);
    if (status != PLAIT_OK) return status;
    plait_tensor scores = plait_linear(features, weights[0], weights[1]);
    plait_tensor is_right = plait_equal(plait_argmax(scores, PLAIT_AXES(1)), labels);
    double right = 0;
    status = plait_read_scalar(plait_sum(is_right, PLAIT_ALL_AXES), &right);
    if (status == PLAIT_OK) printf("right %.0f of %d new points\n", right, SAMPLES);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 1 && (argc != 3 || strcmp(argv[1], "--device") != 0)) {
        fputs("usage: classifier [--device DEVICE]\n", stderr);
        return 2;
    }
    plait_device device = plait_device_open(argc == 3 ? argv[2] : "auto");
    plait_kernel nearness = plait_kernel_create(NEARNESS, NULL);
    plait_scope scope = plait_scope_begin();

    plait_tensor labels =
        plait_remainder(plait_arange(device, PLAIT_I64, 0, SAMPLES, 1), plait_int(ARMS));
    plait_tensor seen = features_of(device, nearness, spiral(device, labels, 0));
    plait_tensor unseen = features_of(device, nearness, spiral(device, labels, 1.5));

    const char *names[] = {"weight", "bias"};
    plait_tensor weights[] = {plait_zeros(device, PLAIT_F32, PLAIT_SHAPE(ARMS, FEATURES)),
                              plait_zeros(device, PLAIT_F32, PLAIT_SHAPE(ARMS))};
    plait_optimizer_options sgd = {.size = sizeof sgd, .kind = PLAIT_SGD, .momentum = 0.9};
    plait_trainer_options options = {.size = sizeof options, .optimizer = &sgd};
    plait_trainer trainer =
        plait_trainer_create(batch_loss, NULL, names, weights, 2, plait_int(0), &options);

    plait_status status = train(trainer, seen, labels);
    if (status == PLAIT_OK) status = test(trainer, unseen, labels);

    if (status != PLAIT_OK) fprintf(stderr, "classifier: %s\n", plait_last_error());
    plait_trainer_release(trainer);
    plait_scope_end(scope);
    plait_kernel_release(nearness);
    plait_device_close(device);
    return status != PLAIT_OK;
}
