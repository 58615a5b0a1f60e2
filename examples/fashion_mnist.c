/* Trains a 784-256-10 network on Fashion-MNIST, on any device.
 *
 * The whole data set lives on the device as bytes. One compiled program picks a batch, finds the
 * gradients and updates the weights in place, so the host waits only once an epoch. Few calls are
 * checked: an error passes through every call that follows, to the next run or read. */
#include "common/dataset.h"
#include "common/progress.h"

#include <plait/plait.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HIDDEN = 256, BATCH = 128, MAX_EPOCHS = 100000, STEPS_PER_DRAW = 16 };
enum { WEIGHTS_SEED = 1, SHUFFLE_SEED = 2 };

static const double LEARNING_RATE = 1e-3;
static const double WEIGHT_DECAY = 0.01;
static const double BETA1 = 0.9;
static const double BETA2 = 0.999;
static const double EPSILON = 1e-8;

/* ---- The model ---- */

enum { HIDDEN_WEIGHT, HIDDEN_BIAS, OUTPUT_WEIGHT, OUTPUT_BIAS, PARAMETER_COUNT };

typedef struct {
    plait_tensor images; /* u8 [count, 784] */
    plait_tensor labels; /* u8 [count] */
} Samples;

/* PyTorch's default for a Linear layer: uniform within 1 / sqrt(inputs), the bias too. */
static plait_tensor initial_parameter(plait_device device, int which) {
    int inputs = which < OUTPUT_WEIGHT ? DATASET_PIXELS : HIDDEN;
    int outputs = which < OUTPUT_WEIGHT ? HIDDEN : DATASET_CLASSES;
    bool is_bias = which == HIDDEN_BIAS || which == OUTPUT_BIAS;
    plait_shape shape = is_bias ? PLAIT_SHAPE(outputs) : PLAIT_SHAPE(inputs, outputs);

    plait_tensor key = plait_random_fold(plait_int(WEIGHTS_SEED), plait_int(which));
    plait_tensor uniform = plait_random_uniform(device, PLAIT_F32, shape, key);
    return plait_mul(plait_sub(uniform, plait_float(0.5)), plait_float(2 / sqrt(inputs)));
}

static plait_tensor linear(plait_tensor x, plait_tensor weight, plait_tensor bias) {
    return plait_add(plait_matmul(x, weight), bias);
}

/* A score for each class of each image. */
static plait_tensor forward(const plait_tensor *parameters, plait_tensor images) {
    plait_tensor x = plait_mul(plait_astype(images, PLAIT_F32), plait_float(1.0 / 255));
    x = plait_relu(linear(x, parameters[HIDDEN_WEIGHT], parameters[HIDDEN_BIAS]));
    return linear(x, parameters[OUTPUT_WEIGHT], parameters[OUTPUT_BIAS]);
}

/* The mean cross-entropy of a batch, as a function of the parameters. */
static plait_status batch_loss(void *context, const plait_tensor *parameters, plait_tensor *loss) {
    const Samples *batch = context;
    plait_tensor log_chances = plait_log_softmax(forward(parameters, batch->images), 1);
    plait_tensor picked =
        plait_take_along_axis(log_chances, plait_expand_dims(batch->labels, 1), 1);
    *loss = plait_neg(plait_mean(picked, PLAIT_ALL_AXES));
    return PLAIT_OK;
}

/* ---- One step of training ---- */

/* A step's inputs: this epoch's order of the samples, where the batch starts in it, and the
 * step's number, counted from 1. */
enum { ORDER, BATCH_START, STEP_NUMBER, INPUT_COUNT };

/* The state that a step replaces: the parameters, AdamW's two moments of each, and the sum of this
 * epoch's losses. */
enum {
    PARAMETERS = 0,
    MEANS = PARAMETERS + PARAMETER_COUNT,
    SQUARES = MEANS + PARAMETER_COUNT,
    LOSS_SUM = SQUARES + PARAMETER_COUNT,
    STATE_COUNT
};

static plait_tensor moving_average(plait_tensor average, plait_tensor value, double beta) {
    return plait_add(plait_mul(average, plait_float(beta)),
                     plait_mul(value, plait_float(1 - beta)));
}

/* An average that starts at zero is too small by the factor 1 - beta^step. */
static plait_tensor unbiased(plait_tensor average, double beta, plait_tensor step) {
    plait_tensor factor = plait_sub(plait_float(1), plait_pow(plait_float(beta), step));
    return plait_mul(average, plait_div(plait_float(1), factor));
}

static plait_tensor adamw(plait_tensor parameter, plait_tensor mean, plait_tensor square,
                          plait_tensor step) {
    plait_tensor size = plait_add(plait_sqrt(unbiased(square, BETA2, step)), plait_float(EPSILON));
    plait_tensor direction = plait_div(unbiased(mean, BETA1, step), size);
    plait_tensor decayed = plait_mul(parameter, plait_float(1 - LEARNING_RATE * WEIGHT_DECAY));
    return plait_sub(decayed, plait_mul(direction, plait_float(LEARNING_RATE)));
}

/* Runs once, to be traced. Every later step replays the kernels that it gave rise to. */
static plait_status train_step(void *context, const plait_tensor *inputs, plait_tensor *next) {
    const Samples *training = context;
    const plait_tensor *state = inputs + INPUT_COUNT;

    plait_tensor picks = plait_window(inputs[ORDER], 0, inputs[BATCH_START], BATCH);
    Samples batch = {plait_take(training->images, picks, 0),
                     plait_take(training->labels, picks, 0)};

    plait_tensor loss;
    plait_tensor gradients[PARAMETER_COUNT];
    plait_status status = plait_value_and_grad(batch_loss, &batch, state + PARAMETERS,
                                               PARAMETER_COUNT, &loss, gradients);
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        next[MEANS + i] = moving_average(state[MEANS + i], gradients[i], BETA1);
        next[SQUARES + i] = moving_average(state[SQUARES + i], plait_square(gradients[i]), BETA2);
        next[PARAMETERS + i] =
            adamw(state[PARAMETERS + i], next[MEANS + i], next[SQUARES + i], inputs[STEP_NUMBER]);
    }
    next[LOSS_SUM] = plait_add(state[LOSS_SUM], loss);
    return status;
}

/* ---- Training and testing ---- */

typedef struct {
    plait_device device;
    plait_program step;
    plait_tensor state[STATE_COUNT];
    int64_t sample_count;
    uint32_t *order; /* Room on the host to shuffle in. */
    int epochs;
} Trainer;

/* A Fisher-Yates shuffle, which replaces each random word as it uses it. The words are the same on
 * every device, and so are the batches. */
static plait_status shuffle(Trainer *trainer, int epoch, plait_tensor *shuffled) {
    uint32_t *order = trainer->order;
    plait_shape shape = PLAIT_SHAPE(trainer->sample_count);
    plait_tensor key = plait_random_fold(plait_int(SHUFFLE_SEED), plait_int(epoch));
    plait_status status = plait_read(plait_random_bits(trainer->device, shape, key), order,
                                     trainer->sample_count * sizeof *order);
    if (status != PLAIT_OK) return status;
    for (uint32_t i = 0; i < trainer->sample_count; i++) {
        uint32_t place = order[i] % (i + 1);
        order[i] = order[place];
        order[place] = i;
    }
    *shuffled = plait_from_host(trainer->device, PLAIT_I32, shape, order);
    return PLAIT_OK;
}

/* The samples left over after the last whole batch sit this epoch out. */
static plait_status train_epoch(Trainer *trainer, int epoch) {
    int64_t steps = trainer->sample_count / BATCH;
    char label[32];
    snprintf(label, sizeof label, "epoch %d/%d", epoch + 1, trainer->epochs);
    Progress progress = progress_begin(label, steps);
    plait_scope epoch_scope = plait_scope_begin();

    plait_tensor inputs[INPUT_COUNT];
    plait_status status = shuffle(trainer, epoch, &inputs[ORDER]);
    plait_assign(&trainer->state[LOSS_SUM], plait_zeros(trainer->device, PLAIT_F32, PLAIT_SHAPE()));
    for (int64_t step = 0; step < steps && status == PLAIT_OK; step++) {
        plait_scope step_scope = plait_scope_begin();
        inputs[BATCH_START] = plait_int(step * BATCH);
        inputs[STEP_NUMBER] = plait_int(epoch * steps + step + 1);
        status = plait_run(trainer->step, inputs, trainer->state, NULL);
        plait_scope_end(step_scope);

        /* The host runs ahead of the device, so a truthful bar has to wait for it now and then. */
        if (status == PLAIT_OK && progress.is_visible && (step + 1) % STEPS_PER_DRAW == 0) {
            status = plait_device_sync(trainer->device);
            progress_draw(&progress, step + 1);
        }
    }
    double loss_sum = 0;
    if (status == PLAIT_OK) status = plait_read_scalar(trainer->state[LOSS_SUM], &loss_sum);

    plait_scope_end(epoch_scope);
    double seconds = progress_end(&progress);
    if (status == PLAIT_OK) printf("%s  loss %.4f  %.2f s\n", label, loss_sum / steps, seconds);
    return status;
}

static plait_status report_accuracy(const plait_tensor *parameters, Samples test) {
    plait_tensor guesses = plait_argmax(forward(parameters, test.images), PLAIT_AXES(1));
    plait_tensor share_right = plait_mean(plait_equal(guesses, test.labels), PLAIT_ALL_AXES);
    double accuracy = 0;
    plait_status status = plait_read_scalar(share_right, &accuracy);
    if (status == PLAIT_OK) printf("test accuracy %.4f\n", accuracy);
    return status;
}

static Samples upload(plait_device device, const Dataset *data) {
    return (Samples){
        plait_from_host(device, PLAIT_U8, PLAIT_SHAPE(data->count, DATASET_PIXELS), data->images),
        plait_from_host(device, PLAIT_U8, PLAIT_SHAPE(data->count), data->labels)};
}

static plait_status train_and_test(Trainer *trainer, const Dataset *training, const Dataset *test) {
    plait_device device = trainer->device;
    plait_tensor *state = trainer->state;
    plait_scope scope = plait_scope_begin();

    for (int i = 0; i < PARAMETER_COUNT; i++) {
        plait_tensor parameter = initial_parameter(device, i);
        plait_shape shape = plait_shape_of(parameter);
        plait_assign(&state[PARAMETERS + i], parameter);
        plait_assign(&state[MEANS + i], plait_zeros(device, PLAIT_F32, shape));
        plait_assign(&state[SQUARES + i], plait_zeros(device, PLAIT_F32, shape));
    }
    Samples samples = upload(device, training);
    trainer->step = plait_compile(train_step, &samples, INPUT_COUNT, STATE_COUNT, 0);

    plait_status status = PLAIT_OK;
    for (int epoch = 0; epoch < trainer->epochs && status == PLAIT_OK; epoch++) {
        status = train_epoch(trainer, epoch);
    }
    if (status == PLAIT_OK) status = report_accuracy(state + PARAMETERS, upload(device, test));

    plait_program_release(trainer->step);
    for (int i = 0; i < STATE_COUNT; i++) plait_release(state[i]);
    plait_scope_end(scope);
    return status;
}

/* ---- The program ---- */

typedef struct {
    const char *device;
    const char *model;
    const char *epochs;
    const char *data;
} Options;

enum { EXIT_USAGE = 2 };

static const char USAGE[] =
    "Usage: fashion_mnist [--device D] [--model mlp] [--epochs N] [--data DIR]\n"
    "\n"
    "  --device D   auto (the default), cpu, cuda, vulkan:1, ...: see 'plait devices'\n"
    "  --model mlp  784-256-10 with ReLU, trained by AdamW on batches of 128\n"
    "  --epochs N   passes over the training set (default 5)\n"
    "  --data DIR   the folder of the four IDX files, gzipped or not (default\n"
    "               $FASHION_MNIST_DIR, else /usr/share/datasets/fashion-mnist)\n";

static bool fail(const char *cause) {
    fprintf(stderr, "error: %s\n", cause);
    return false;
}

static bool run(const Options *options, int epochs) {
    Trainer trainer = {.device = plait_device_open(options->device), .epochs = epochs};
    plait_device_info info = {.size = sizeof info};
    if (plait_device_describe(trainer.device, &info) != PLAIT_OK) return fail(plait_last_error());
    printf("device %s (%s)\n", info.selector, info.name);

    Dataset training = {0};
    Dataset test = {0};
    bool is_done = false;
    if (dataset_load(&training, options->data, "train") &&
        dataset_load(&test, options->data, "t10k")) {
        trainer.sample_count = training.count;
        trainer.order = malloc(training.count * sizeof *trainer.order);
        if (training.count < BATCH) {
            fail("the training set is smaller than one batch of 128 images");
        } else if (!trainer.order) {
            fail("out of memory");
        } else if (train_and_test(&trainer, &training, &test) != PLAIT_OK) {
            fail(plait_last_error());
        } else {
            is_done = true;
        }
    }
    free(trainer.order);
    dataset_free(&training);
    dataset_free(&test);
    plait_device_close(trainer.device);
    return is_done;
}

static int refuse(const char *problem, const char *argument) {
    fprintf(stderr, "error: %s '%s'\n%s", problem, argument, USAGE);
    return EXIT_USAGE;
}

static const char **find_option(Options *options, const char *name) {
    if (strcmp(name, "--device") == 0) return &options->device;
    if (strcmp(name, "--model") == 0) return &options->model;
    if (strcmp(name, "--epochs") == 0) return &options->epochs;
    if (strcmp(name, "--data") == 0) return &options->data;
    return NULL;
}

int main(int argc, char **argv) {
    Options options = {"auto", "mlp", "5", dataset_default_folder()};
    for (int i = 1; i < argc; i += 2) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            fputs(USAGE, stdout);
            return EXIT_SUCCESS;
        }
        const char **value = find_option(&options, argv[i]);
        if (!value) return refuse("unknown option", argv[i]);
        if (i + 1 == argc) return refuse("a value must follow", argv[i]);
        *value = argv[i + 1];
    }
    if (strcmp(options.model, "mlp") != 0) return refuse("unknown model", options.model);
    char *rest = NULL;
    long epochs = strtol(options.epochs, &rest, 10);
    if (*rest || epochs < 1 || epochs > MAX_EPOCHS) {
        return refuse("--epochs takes a whole number from 1 to 100000, not", options.epochs);
    }

    setvbuf(stdout, NULL, _IOLBF, BUFSIZ); /* A log shows each epoch as it ends. */
    return run(&options, (int)epochs) ? EXIT_SUCCESS : EXIT_FAILURE;
}
