/* mlp-step: one compiled AdamW step of a 784-256-10 network on a fixed batch. The first losses are
 * checked against the same training in f64. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 128, FEATURES = 784, HIDDEN = 256, CLASSES = 10, CHECKED_STEPS = 6 };
enum { W1, B1, W2, B2, PARAMETERS, STATES = 3 * PARAMETERS }; /* Each has two moments. */
enum { IMAGES, LABELS, STEP, INPUTS };

/* Where each parameter starts when they are laid end to end. */
enum {
    B1_START = FEATURES * HIDDEN,
    W2_START = B1_START + HIDDEN,
    B2_START = W2_START + HIDDEN * CLASSES,
    WEIGHTS = B2_START + CLASSES
};

static const double RATE = 1e-3;
static const double BETA1 = 0.9;
static const double BETA2 = 0.999;
static const double EPSILON = 1e-8;
static const double DECAY = 0.01;

static plait_status cross_entropy(void *context, const plait_tensor *p, plait_tensor *loss) {
    const plait_tensor *inputs = context;
    plait_tensor hidden = plait_relu(plait_add(plait_matmul(inputs[IMAGES], p[W1]), p[B1]));
    plait_tensor logits = plait_add(plait_matmul(hidden, p[W2]), p[B2]);
    plait_tensor picked = plait_take_along_axis(plait_log_softmax(logits, 1), inputs[LABELS], 1);
    *loss = plait_neg(plait_mean(picked, PLAIT_ALL_AXES));
    return PLAIT_OK;
}

static plait_tensor blend(plait_tensor average, plait_tensor latest, double beta) {
    return plait_add(plait_mul(average, plait_float(beta)),
                     plait_mul(latest, plait_float(1 - beta)));
}

/* 1 / (1 - beta^step), which stays a weak scalar. */
static plait_tensor bias_correction(double beta, plait_tensor step) {
    return plait_div(plait_float(1), plait_sub(plait_float(1), plait_pow(plait_float(beta), step)));
}

static plait_status train_step(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    (void)context;
    plait_tensor batch[] = {inputs[IMAGES], inputs[LABELS]};
    const plait_tensor *state = inputs + INPUTS;
    plait_tensor *next = outputs + 1;
    plait_tensor gradients[PARAMETERS];
    plait_status status =
        plait_value_and_grad(cross_entropy, batch, state, PARAMETERS, &outputs[0], gradients);
    plait_tensor rate = plait_mul(plait_float(RATE), bias_correction(BETA1, inputs[STEP]));
    plait_tensor correction = bias_correction(BETA2, inputs[STEP]);
    for (int i = 0; i < PARAMETERS; i++) {
        plait_tensor mean = blend(state[PARAMETERS + i], gradients[i], BETA1);
        plait_tensor square = blend(state[2 * PARAMETERS + i], plait_square(gradients[i]), BETA2);
        plait_tensor spread =
            plait_add(plait_sqrt(plait_mul(square, correction)), plait_float(EPSILON));
        next[i] = plait_sub(plait_mul(state[i], plait_float(1 - RATE * DECAY)),
                            plait_div(plait_mul(mean, rate), spread));
        next[PARAMETERS + i] = mean;
        next[2 * PARAMETERS + i] = square;
    }
    return status;
}

typedef struct {
    float images[BATCH][FEATURES];
    int32_t labels[BATCH];
    float initial[WEIGHTS];
    double weights[WEIGHTS];
    double gradient[WEIGHTS];
    double mean[WEIGHTS];
    double square[WEIGHTS];
} Reference;

/* A layer's bias follows its matrix. */
static void layer_forward(const double *layer, const double *in, size_t ins, double *out,
                          size_t outs) {
    memcpy(out, layer + ins * outs, outs * sizeof *out);
    for (size_t i = 0; i < ins; i++) {
        for (size_t j = 0; j < outs; j++) out[j] += in[i] * layer[i * outs + j];
    }
}

static void layer_backward(double *gradient, const double *in, size_t ins, const double *slope,
                           size_t outs) {
    for (size_t i = 0; i <= ins; i++) {
        for (size_t j = 0; j < outs; j++)
            gradient[i * outs + j] += (i < ins ? in[i] : 1) * slope[j];
    }
}

/* Adds one example's share of the gradient, and returns its share of the loss. */
static double reference_example(Reference *reference, int example) {
    double image[FEATURES];
    double hidden[HIDDEN];
    double logits[CLASSES];
    const double *w2 = reference->weights + W2_START;
    for (int i = 0; i < FEATURES; i++) image[i] = reference->images[example][i];
    layer_forward(reference->weights, image, FEATURES, hidden, HIDDEN);
    for (int i = 0; i < HIDDEN; i++) hidden[i] = fmax(hidden[i], 0);
    layer_forward(w2, hidden, HIDDEN, logits, CLASSES);
    double total = 0;
    for (int j = 0; j < CLASSES; j++) total += exp(logits[j]);

    int label = reference->labels[example];
    double logit_slope[CLASSES];
    double hidden_slope[HIDDEN] = {0};
    for (int j = 0; j < CLASSES; j++) {
        logit_slope[j] = (exp(logits[j]) / total - (j == label)) / BATCH;
        for (int i = 0; i < HIDDEN; i++) {
            if (hidden[i] > 0) hidden_slope[i] += logit_slope[j] * w2[i * CLASSES + j];
        }
    }
    layer_backward(reference->gradient + W2_START, hidden, HIDDEN, logit_slope, CLASSES);
    layer_backward(reference->gradient, image, FEATURES, hidden_slope, HIDDEN);
    return (log(total) - logits[label]) / BATCH;
}

static double reference_step(Reference *reference, int step) {
    memset(reference->gradient, 0, sizeof reference->gradient);
    double loss = 0;
    for (int example = 0; example < BATCH; example++) loss += reference_example(reference, example);
    double mean_bias = 1 - pow(BETA1, step);
    double square_bias = 1 - pow(BETA2, step);
    for (int i = 0; i < WEIGHTS; i++) {
        double gradient = reference->gradient[i];
        reference->mean[i] += (1 - BETA1) * (gradient - reference->mean[i]);
        reference->square[i] += (1 - BETA2) * (gradient * gradient - reference->square[i]);
        double direction =
            reference->mean[i] / mean_bias / (sqrt(reference->square[i] / square_bias) + EPSILON);
        reference->weights[i] -= RATE * (direction + DECAY * reference->weights[i]);
    }
    return loss;
}

typedef struct {
    plait_program program;
    plait_tensor inputs[INPUTS];
    plait_tensor state[STATES];
    plait_tensor loss;
    int64_t step;
} Training;

static plait_status start(Training *training, Reference *reference, plait_device device) {
    plait_tensor images =
        plait_random_normal(device, PLAIT_F32, PLAIT_SHAPE(BATCH, FEATURES), plait_int(0));
    plait_tensor noise = plait_random_normal(device, PLAIT_F32, PLAIT_SHAPE(WEIGHTS), plait_int(1));
    plait_status status = plait_read(images, reference->images, sizeof reference->images);
    if (status != PLAIT_OK) return status;
    status = plait_read(plait_mul(noise, plait_float(0.05)), reference->initial,
                        sizeof reference->initial);
    if (status != PLAIT_OK) return status;
    for (int i = 0; i < WEIGHTS; i++) reference->weights[i] = reference->initial[i];
    for (int i = 0; i < BATCH; i++) reference->labels[i] = i % CLASSES;

    training->inputs[IMAGES] = images;
    training->inputs[LABELS] =
        plait_from_host(device, PLAIT_I32, PLAIT_SHAPE(BATCH, 1), reference->labels);
    const plait_shape shapes[] = {PLAIT_SHAPE(FEATURES, HIDDEN), PLAIT_SHAPE(HIDDEN),
                                  PLAIT_SHAPE(HIDDEN, CLASSES), PLAIT_SHAPE(CLASSES)};
    static const int starts[] = {0, B1_START, W2_START, B2_START};
    for (int i = 0; i < STATES; i++) {
        plait_shape shape = shapes[i % PARAMETERS];
        plait_tensor value = i < PARAMETERS ? plait_from_host(device, PLAIT_F32, shape,
                                                              reference->initial + starts[i])
                                            : plait_zeros(device, PLAIT_F32, shape);
        training->state[i] = plait_keep(value);
        plait_release(value);
    }
    training->program = plait_compile(train_step, NULL, INPUTS, STATES, 1);
    return PLAIT_OK;
}

static plait_status take_step(void *context) {
    Training *training = context;
    training->inputs[STEP] = plait_int(++training->step);
    return plait_run(training->program, training->inputs, training->state, &training->loss);
}

static bool check(const Job *job, plait_device device, Training *training, Reference *reference) {
    plait_status status = start(training, reference, device);
    for (int step = 1; step <= CHECKED_STEPS && status == PLAIT_OK; step++) {
        double loss = 0;
        status = take_step(training);
        if (status == PLAIT_OK) status = plait_read_scalar(training->loss, &loss);
        if (status != PLAIT_OK) break;
        if (!job->is_checked && !bench_expect(job, step, loss, reference_step(reference, step)))
            return false;
    }
    if (status != PLAIT_OK) bench_fail(job, plait_last_error());
    return status == PLAIT_OK;
}

bool training_run(const Job *job, plait_device device) {
    if (strcmp(job->name, "mlp-step") != 0) return false;
    Training training = {0};
    Reference *reference = calloc(1, sizeof *reference);
    if (!reference) {
        bench_fail(job, "out of host memory");
    } else if (check(job, device, &training, reference)) {
        bench_time(job, device, take_step, &training);
    }
    plait_program_release(training.program);
    for (int i = 0; i < STATES; i++) plait_release(training.state[i]);
    free(reference);
    return true;
}
