/* Trains a network on Fashion-MNIST, on any device. Under mpirun, the ranks share each batch.
 *
 * The whole data set lives on the device as bytes. One compiled step picks a batch, finds the
 * gradients and updates the weights in place, so the host waits only once an epoch. Few calls are
 * checked: an error passes through every call that follows, to the next step or read. */
#include "common/dataset.h"
#include "common/progress.h"
#include "common/team.h"

#include <plait/io.h>
#include <plait/plait.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 128, TEST_BATCH = 500, WARMUP_SHARE = 20, MAX_EPOCHS = 100000, STEPS_PER_DRAW = 16 };
enum { WEIGHTS_SEED = 1, SHUFFLE_SEED = 2 };

static const double PEAK_RATE = 3e-3;

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* ---- The models ---- */

enum { MOST_WEIGHTS = 8 };

static plait_module make_mlp(void) {
    const plait_module layers[] = {
        plait_module_flatten(),
        plait_module_linear(DATASET_PIXELS, 256, true),
        plait_module_function(plait_relu),
        plait_module_linear(256, DATASET_CLASSES, true),
    };
    return plait_module_sequential(layers, NULL, COUNT_OF(layers));
}

static plait_module make_cnn(void) {
    const plait_conv_options padded = {.size = sizeof padded, .padding = {1, 1}};
    const plait_module layers[] = {
        plait_module_conv(1, 32, PLAIT_SHAPE(3, 3), true, &padded),
        plait_module_function(plait_relu),
        plait_module_max_pool(PLAIT_SHAPE(2, 2), NULL),
        plait_module_conv(32, 64, PLAIT_SHAPE(3, 3), true, &padded),
        plait_module_function(plait_relu),
        plait_module_max_pool(PLAIT_SHAPE(2, 2), NULL),
        plait_module_flatten(),
        plait_module_linear(INT64_C(64) * 7 * 7, 128, true),
        plait_module_function(plait_relu),
        plait_module_linear(128, DATASET_CLASSES, true),
    };
    return plait_module_sequential(layers, NULL, COUNT_OF(layers));
}

enum { IMAGES, LABELS, BATCH_TENSORS };

static plait_tensor to_floats(plait_tensor images) {
    return plait_mul(plait_astype(images, PLAIT_F32), plait_float(1.0 / 255));
}

/* Runs once, to be traced. Every later step replays the kernels that it gave rise to. */
static plait_tensor batch_loss(void *context, const plait_tensor *weights,
                               const plait_tensor *batch, const plait_forward_options *forward) {
    const plait_module *model = context;
    plait_tensor scores = plait_module_forward(*model, weights, to_floats(batch[IMAGES]), forward);
    return plait_cross_entropy(scores, batch[LABELS], NULL);
}

/* ---- Training and testing ---- */

typedef struct {
    const char *device;
    bool is_cnn;
    plait_dtype precision;
    int epochs;
    int last_epoch; /* Of this run. */
    const char *data;
    const char *save;
    const char *resume;
    Team team;
} Options;

/* It is for training if there is a `team`. */
static plait_loader make_loader(plait_device device, const Dataset *data, const Team *team) {
    plait_scope scope = plait_scope_begin();
    const plait_shape shape = PLAIT_SHAPE(data->count, 1, DATASET_SIDE, DATASET_SIDE);
    const plait_tensor tensors[] = {
        [IMAGES] = plait_from_host(device, PLAIT_U8, shape, data->images),
        [LABELS] = plait_from_host(device, PLAIT_U8, PLAIT_SHAPE(data->count), data->labels)};
    const plait_loader_options options = {.size = sizeof options,
                                          .drop_last = team != NULL,
                                          .share_count = team ? team->replicas.count : 0,
                                          .share_index = team ? team->replicas.index : 0};
    plait_loader loader =
        plait_loader_create(tensors, BATCH_TENSORS, team ? BATCH : TEST_BATCH,
                            team ? plait_int(SHUFFLE_SEED) : PLAIT_NO_TENSOR, &options);
    plait_scope_end(scope);
    return loader;
}

/* The schedule and the loader both go by the count of steps, so the trainer's state is all. */
static plait_status resume(plait_trainer trainer, plait_loader loader, plait_device device,
                           const Options *options) {
    plait_status status = PLAIT_OK;
    if (team_is_leader(&options->team)) {
        plait_archive archive = {.size = sizeof archive};
        status = plait_load(device, options->resume, &archive);
        if (status == PLAIT_OK) status = plait_restore_checkpoint(trainer, &archive);
        plait_archive_release(&archive);
    }
    if (status == PLAIT_OK) status = plait_trainer_synchronize(trainer);
    if (status == PLAIT_OK) status = plait_loader_seek(loader, plait_trainer_step_count(trainer));
    return status;
}

/* Trains to the end of the epoch that the loader is in. */
static plait_status train_epoch(plait_trainer trainer, plait_loader loader, plait_device device,
                                const Options *options) {
    const bool is_leader = team_is_leader(&options->team);
    const int epochs = options->epochs;
    const int64_t steps = plait_loader_batch_count(loader);
    const int64_t start = plait_loader_position(loader);
    const int64_t total = epochs * steps;
    char label[32];
    snprintf(label, sizeof label, "epoch %d/%d", (int)(start / steps) + 1, epochs);
    Progress progress = is_leader ? progress_begin(label, steps) : (Progress){0};

    plait_status status = PLAIT_OK;
    for (int64_t step = start; step / steps == start / steps && status == PLAIT_OK; step++) {
        double rate = plait_cosine_schedule(step, PEAK_RATE, total / WARMUP_SHARE, total, 0);
        plait_tensor loss = plait_trainer_step_from(trainer, loader, rate);
        status = plait_status_of(loss);
        plait_release(loss);

        /* The host runs ahead of the device, so a truthful bar has to wait for it now and then. */
        const int64_t done = step % steps + 1;
        if (status == PLAIT_OK && progress.is_visible && done % STEPS_PER_DRAW == 0) {
            status = plait_device_sync(device);
            progress_draw(&progress, done);
        }
    }
    double loss = 0;
    if (status == PLAIT_OK)
        status = plait_read_scalar(plait_trainer_take_mean_loss(trainer), &loss);
    double seconds = progress_end(&progress);
    if (status == PLAIT_OK && is_leader) printf("%s  loss %.4f  %.2f s\n", label, loss, seconds);
    return status;
}

static plait_status train(plait_trainer trainer, plait_device device, const Dataset *data,
                          const Options *options) {
    plait_loader loader = make_loader(device, data, &options->team);
    plait_status status = plait_loader_status(loader);
    if (status == PLAIT_OK && options->resume) status = resume(trainer, loader, device, options);
    while (status == PLAIT_OK &&
           plait_loader_position(loader) < options->last_epoch * plait_loader_batch_count(loader)) {
        status = train_epoch(trainer, loader, device, options);
        if (status == PLAIT_OK && options->save && team_is_leader(&options->team))
            status = plait_save_checkpoint(options->save, trainer, NULL, 0);
    }
    plait_loader_release(loader);
    return status;
}

static plait_status report_accuracy(plait_module model, const plait_tensor *weights,
                                    plait_device device, const Dataset *data) {
    plait_loader loader = make_loader(device, data, NULL);
    plait_status status = plait_loader_status(loader);
    double total_right = 0;
    while (status == PLAIT_OK && plait_loader_position(loader) < plait_loader_batch_count(loader)) {
        plait_scope scope = plait_scope_begin();
        plait_tensor batch[BATCH_TENSORS];
        plait_loader_next(loader, batch);
        plait_tensor scores = plait_module_forward(model, weights, to_floats(batch[IMAGES]), NULL);
        plait_tensor is_right = plait_equal(plait_argmax(scores, PLAIT_AXES(1)), batch[LABELS]);
        double right = 0;
        status = plait_read_scalar(plait_sum(is_right, PLAIT_ALL_AXES), &right);
        total_right += right;
        plait_scope_end(scope);
    }
    plait_loader_release(loader);
    if (status == PLAIT_OK) printf("test accuracy %.4f\n", total_right / (double)data->count);
    return status;
}

static plait_status train_and_test(plait_device device, const Dataset *training,
                                   const Dataset *test, const Options *options) {
    plait_scope scope = plait_scope_begin();
    plait_module model = options->is_cnn ? make_cnn() : make_mlp();
    const Team *team = &options->team;
    const plait_trainer_options adamw = {.size = sizeof adamw,
                                         .precision = options->precision,
                                         .replicas = team->communicator ? &team->replicas : NULL};
    plait_trainer trainer = plait_trainer_from_module(batch_loss, &model, model, device,
                                                      plait_int(WEIGHTS_SEED), &adamw);

    plait_tensor weights[MOST_WEIGHTS];
    plait_status status = plait_trainer_status(trainer);
    if (status == PLAIT_OK && team_is_leader(team)) team_print(team);
    if (status == PLAIT_OK) status = train(trainer, device, training, options);
    if (status == PLAIT_OK) status = plait_trainer_weights(trainer, weights);
    if (status == PLAIT_OK && team_is_leader(team))
        status = report_accuracy(model, weights, device, test);

    plait_trainer_release(trainer);
    plait_module_release(model);
    plait_scope_end(scope);
    return status;
}

/* ---- The program ---- */

enum { EXIT_USAGE = 2 };

static const char USAGE[] =
    "Usage: fashion_mnist [OPTION]...\n"
    "Trains by AdamW on batches of 128, with a learning rate that warms up and then falls.\n"
    "Under mpirun, the ranks share each batch, and rank 0 alone prints and keeps checkpoints.\n"
    "\n"
    "  --device D      auto (the default), cpu, cuda, vulkan:1, ...: see 'plait devices'\n"
    "  --model M       mlp (the default): linear 256, linear 10; or\n"
    "                  cnn: conv 32, pool, conv 64, pool, linear 128, linear 10\n"
    "  --epochs N      passes over the training set (default 5)\n"
    "  --precision P   f32 (the default), or bf16 or f16 over f32 weights\n"
    "  --data DIR      the folder of the four IDX files, gzipped or not (default\n"
    "                  $FASHION_MNIST_DIR, else /usr/share/datasets/fashion-mnist)\n"
    "  --save FILE     writes a safetensors checkpoint after each epoch\n"
    "  --stop-after N  breaks off after epoch N\n"
    "  --resume FILE   goes on from a checkpoint: give the same model, epochs and precision\n";

static bool fail(const char *cause) {
    fprintf(stderr, "error: %s\n", cause);
    return false;
}

static bool run(const Options *options) {
    plait_device device = team_open_device(&options->team, options->device);
    plait_device_info info = {.size = sizeof info};
    if (plait_device_describe(device, &info) != PLAIT_OK) return fail(plait_last_error());
    if (team_is_leader(&options->team)) printf("device %s (%s)\n", info.selector, info.name);

    Dataset training = {0};
    Dataset test = {0};
    bool is_done = dataset_load(&training, options->data, "train") &&
                   dataset_load(&test, options->data, "t10k");
    if (is_done && training.count < BATCH)
        is_done = fail("the training set is smaller than one batch of 128 images");
    if (is_done && train_and_test(device, &training, &test, options) != PLAIT_OK)
        is_done = fail(plait_last_error());
    dataset_free(&training);
    dataset_free(&test);
    plait_device_close(device);
    return is_done;
}

static const char *parse_epoch(const char *text, int *epoch) {
    char *rest = NULL;
    long number = strtol(text, &rest, 10);
    if (*rest || number < 1 || number > MAX_EPOCHS)
        return "an epoch is a whole number from 1 to 100000, not";
    *epoch = (int)number;
    return NULL;
}

static const char *parse_precision(const char *text, plait_dtype *precision) {
    for (*precision = PLAIT_F16; *precision <= PLAIT_F32; ++*precision) {
        if (strcmp(text, plait_dtype_name(*precision)) == 0) return NULL;
    }
    return "unknown precision";
}

static const char UNKNOWN_OPTION[] = "unknown option";

/* Gives what is wrong, or NULL. */
static const char *set_option(Options *options, const char *name, const char *value) {
    if (strcmp(name, "--epochs") == 0) return parse_epoch(value, &options->epochs);
    if (strcmp(name, "--stop-after") == 0) return parse_epoch(value, &options->last_epoch);
    if (strcmp(name, "--precision") == 0) return parse_precision(value, &options->precision);
    if (strcmp(name, "--model") == 0) {
        options->is_cnn = strcmp(value, "cnn") == 0;
        return options->is_cnn || strcmp(value, "mlp") == 0 ? NULL : "unknown model";
    }
    const char **text = strcmp(name, "--device") == 0   ? &options->device
                        : strcmp(name, "--data") == 0   ? &options->data
                        : strcmp(name, "--save") == 0   ? &options->save
                        : strcmp(name, "--resume") == 0 ? &options->resume
                                                        : NULL;
    if (text) *text = value;
    return text ? NULL : UNKNOWN_OPTION;
}

static int refuse(const char *problem, const char *argument) {
    fprintf(stderr, "error: %s '%s'\n%s", problem, argument, USAGE);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    Options options = {
        .device = "auto", .epochs = 5, .last_epoch = MAX_EPOCHS, .data = dataset_default_folder()};
    for (int i = 1; i < argc; i += 2) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            fputs(USAGE, stdout);
            return EXIT_SUCCESS;
        }
        const char *value = i + 1 < argc ? argv[i + 1] : "";
        const char *problem = set_option(&options, argv[i], value);
        if (problem == UNKNOWN_OPTION) return refuse(problem, argv[i]);
        if (i + 1 == argc) return refuse("a value must follow", argv[i]);
        if (problem) return refuse(problem, value);
    }
    if (options.last_epoch > options.epochs) options.last_epoch = options.epochs;

    setvbuf(stdout, NULL, _IOLBF, BUFSIZ); /* A log shows each epoch as it ends. */
    bool is_done = team_join(&options.team) == PLAIT_OK ? run(&options) : fail(plait_last_error());
    if (team_leave(&options.team) != PLAIT_OK && is_done) is_done = fail(plait_last_error());
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
