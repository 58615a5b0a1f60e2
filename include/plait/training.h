/* Training: optimisers, schedules of the learning rate, a loader of batches, and a trainer that
 * joins them in one compiled step. <plait/io.h> saves a trainer.
 *
 * `options` may be NULL: zero is the default of every field, and `size` must be the struct's
 * sizeof. Defaults are PyTorch's. Where 0 stands for another default in the options of an optimiser
 * or a plateau, PLAIT_ZERO asks for 0. A value out of range is PLAIT_ERROR_ARGUMENT. */
#ifndef PLAIT_TRAINING_H
#define PLAIT_TRAINING_H

#include <plait/module.h>

/* Optimisers. They hold nothing: a step is a lazy function from weights and state to new ones. With
 * both as the states of a compiled program, one kernel updates each weight and its state in place.
 */

/** Each computes what its namesake in torch.optim does. Later versions may add kinds. */
typedef enum plait_optimizer_kind {
    PLAIT_ADAMW = 0,
    PLAIT_ADAM = 1,
    PLAIT_SGD = 2,
    PLAIT_RMSPROP = 3,
    PLAIT_ADAGRAD = 4
} plait_optimizer_kind;

/** Setting a field that belongs to other kinds is PLAIT_ERROR_ARGUMENT. */
typedef struct plait_optimizer_options {
    size_t size;
    plait_optimizer_kind kind;
    double weight_decay;  /**< In AdamW alone, 0 stands for 0.01. */
    const bool *no_decay; /**< NULL, or for each weight whether it is spared the decay. */
    /** Unless 0, the gradients are scaled together so that plait_global_norm() is at most this. */
    double max_gradient_norm;
    /** Unless 0, each element of a gradient is then clipped to this magnitude. */
    double max_gradient_value;
    /** If the gradients' global norm is not finite, the step changes nothing, not even its count.
     *  The device decides, and the host does not wait. */
    bool skip_nonfinite;

    double beta1;               /**< Adam and AdamW. 0 stands for 0.9. */
    double beta2;               /**< Adam and AdamW. 0 stands for 0.999. */
    double epsilon;             /**< All but SGD. 0 stands for 1e-8, or in AdaGrad for 1e-10. */
    double momentum;            /**< SGD and RMSProp. */
    double dampening;           /**< SGD. */
    bool nesterov;              /**< SGD, with momentum and without dampening. */
    double alpha;               /**< RMSProp's smoothing. 0 stands for 0.99. */
    bool centered;              /**< RMSProp. */
    double rate_decay;          /**< AdaGrad. */
    double initial_accumulator; /**< AdaGrad. */
} plait_optimizer_options;

/** How many tensors the state of `weight_count` weights has, or 0 if the options are invalid. The
 *  first is the number of steps taken, an i64 of rank 0. Then come equally many for each weight in
 *  turn, in its shape, as f32 or else f64: two for Adam and AdamW. */
PLAIT_API size_t plait_optimizer_state_count(size_t weight_count,
                                             const plait_optimizer_options *options);

/** Fills `state`, of plait_optimizer_state_count() tensors, for `weights`, which are at least one
 *  real float tensor, on one device. It is owned like any returned tensor. On failure each is an
 *  error tensor, unless `options` is invalid. */
PLAIT_API plait_status plait_optimizer_initialize(const plait_tensor *weights, size_t weight_count,
                                                  const plait_optimizer_options *options,
                                                  plait_tensor *state);

/** One step. Each of `gradients` is a float of its weight's shape, or "none" to leave that weight
 *  and its state alone. `learning_rate` has rank 0, and may be weak. f16 and bf16 weights are
 *  computed as f32 and rounded once. The results are owned, and fail, as the initial state does. */
PLAIT_API plait_status plait_optimizer_step(const plait_tensor *weights,
                                            const plait_tensor *gradients, size_t weight_count,
                                            const plait_tensor *state, plait_tensor learning_rate,
                                            const plait_optimizer_options *options,
                                            plait_tensor *new_weights, plait_tensor *new_state);

/** The square root of the sum of the squares of all elements of real float `tensors`, as f32 or
 *  else f64. Those that are "none" are left out, but not all may be. */
PLAIT_API plait_tensor plait_global_norm(const plait_tensor *tensors, size_t count);

/* Schedules give the learning rate for a `step`, or an epoch, counted from 0. They run on the host.
 * On failure they give NaN, which a trainer refuses. */

/** `rate`, multiplied by `factor` once every `period` steps. */
PLAIT_API double plait_step_schedule(int64_t step, double rate, int64_t period, double factor);

/** rate * factor^step. */
PLAIT_API double plait_exponential_schedule(int64_t step, double rate, double factor);

/** rate * (step + 1) / warmup_steps for the first `warmup_steps`. Then half a cosine falls from
 *  `rate` to `final_rate`, which is that of step `total_steps` and of all later ones. */
PLAIT_API double plait_cosine_schedule(int64_t step, double rate, int64_t warmup_steps,
                                       int64_t total_steps, double final_rate);

/** The options of plait_plateau_update(). */
typedef struct plait_plateau_options {
    size_t size;
    double factor;    /**< What a cut multiplies the rate by. 0 stands for 0.1. */
    int64_t patience; /**< How many updates without a gain are borne. 0 stands for 10. */
    double threshold; /**< The least gain, as a share of the best value. 0 stands for 1e-4. */
    bool absolute;    /**< The threshold is a difference, and not a share. */
    bool maximize;    /**< Higher values are better. */
    int64_t cooldown; /**< How many updates after a cut do not count against the patience. */
    double min_rate;  /**< No cut goes below this. */
} plait_plateau_options;

/** All that a plateau schedule remembers. Begin with `size` and `rate` set, and the rest zero. */
typedef struct plait_plateau {
    size_t size;
    double rate; /**< The learning rate to go on with. */
    double best; /**< The best value so far, if `has_best` is set. */
    bool has_best;
    int64_t stalled_count; /**< Updates since the last gain or cut. */
    int64_t cooldown_left; /**< Updates before they count again. */
} plait_plateau;

/** Takes note of `value`, such as a validation loss, and cuts the rate if values have stopped
 *  improving, as ReduceLROnPlateau does. On failure `plateau` is left as it was. */
PLAIT_API plait_status plait_plateau_update(plait_plateau *plateau, double value,
                                            const plait_plateau_options *options);

/* Loaders. */

/** An endless run of batches, one epoch after another. The caller owns it, and scopes do not. */
typedef struct plait_loader {
    uint64_t id;
} plait_loader;

/** The options of plait_loader_create(). */
typedef struct plait_loader_options {
    size_t size;
    bool drop_last; /**< Samples that do not fill a last batch sit that epoch out. */
    /** Unless 0, each batch is cut into this many runs of rows, at most `batch_size`, whose lengths
     *  differ by at most 1. The loader gives run `share_index`, which in a last batch may be
     *  empty. */
    int64_t share_count;
    int64_t share_index;
} plait_loader_options;

/** Makes a loader that keeps `tensors`: at least one, on one device, whose first axes are the same
 *  samples, fewer than 2^31 and enough for a batch. Epoch e takes them in the order of
 *  plait_random_permutation() for plait_random_fold(key, e), or in their own if `key` is "none". */
PLAIT_API plait_loader plait_loader_create(const plait_tensor *tensors, size_t count,
                                           int64_t batch_size, plait_tensor key,
                                           const plait_loader_options *options);

/** PLAIT_OK, or the error that the handle carries. */
PLAIT_API plait_status plait_loader_status(plait_loader loader);

/** Fills `batch` with the next rows of each tensor. They are owned like any returned tensor. On
 *  failure the loader stays where it was, and each is an error tensor, unless it is invalid. */
PLAIT_API plait_status plait_loader_next(plait_loader loader, plait_tensor *batch);

/** The number of batches in an epoch, or -1 for an error. */
PLAIT_API int64_t plait_loader_batch_count(plait_loader loader);

/** The number of batches given so far, in all epochs, or -1 for an error. It is the whole of the
 *  loader's state. */
PLAIT_API int64_t plait_loader_position(plait_loader loader);

/** Goes to `position`, from 0 to 2^62. */
PLAIT_API plait_status plait_loader_seek(plait_loader loader, int64_t position);

/** Releasing "none" or an error is PLAIT_OK; releasing twice is PLAIT_ERROR_HANDLE. */
PLAIT_API plait_status plait_loader_release(plait_loader loader);

/* Trainers. */

/** Holds weights and all else that training changes, on one device. The caller owns it, and scopes
 *  do not. While it takes a step, any other call on it is PLAIT_ERROR_ARGUMENT. */
typedef struct plait_trainer {
    uint64_t id;
} plait_trainer;

/** Gives the loss of a batch: a float with one element. It is traced as a plait_function is, so it
 *  runs only for each new shape of batch. `forward` is ready for plait_module_forward(): it has the
 *  precision, this step's key, and the place for new values of the untrained weights. */
typedef plait_tensor (*plait_loss_function)(void *context, const plait_tensor *weights,
                                            const plait_tensor *batch,
                                            const plait_forward_options *forward);

/** Passes `x` among replicas, and gives a tensor of its shape, dtype and device, owned like any
 *  that is returned. It must fail on all of them if `x` is an error on one, or if `serial`
 *  differs. */
typedef plait_tensor (*plait_exchange_function)(void *context, plait_tensor x, int64_t serial);

/** Joins trainers in several processes, which take each step together on batches of their own.
 *  <plait/mpi.h> fills this in.
 *
 *  Each replica's loss, gradients and new untrained floats count in proportion to the first axis of
 *  its batch's first tensor. So a loss that is a mean over samples gives the step that one trainer
 *  would take on the whole batch. They travel as f32, or f64 if a weight is. Step s has the key
 *  plait_random_fold(plait_random_fold(key, s), index), unless `count` is 1. */
typedef struct plait_replicas {
    size_t size;
    int32_t index;
    int32_t count;
    plait_exchange_function sum;   /**< Gives the sum of all, with the same bits on each. */
    plait_exchange_function first; /**< Gives that of replica 0. */
    void *context;                 /**< Must last as long as the trainer. */
} plait_replicas;

/** The options of plait_trainer_create() and plait_trainer_from_module(). */
typedef struct plait_trainer_options {
    size_t size;
    const plait_optimizer_options *optimizer; /**< Copied. NULL is AdamW. */
    const bool *untrained; /**< NULL, or for each weight whether the optimiser leaves it. */
    /** PLAIT_BF16 or PLAIT_F16 for mixed precision. The weights keep their own dtype, and the loss
     *  function finds this one in `forward`. With f16 the loss is scaled, so that small gradients
     *  survive. A step whose gradients overflow changes no weight, and halves the scale. */
    plait_dtype precision;
    double initial_scale;    /**< 0 stands for 65536. */
    int64_t growth_interval; /**< So many good steps in a row double the scale: 2000 by default. */
    /** Copied. Unless NULL, every replica must make its trainer and take each step together, and
     *  they start as after plait_trainer_synchronize(). A step then waits for the others. */
    const plait_replicas *replicas;
    /** Replicas sum gradients in buckets of up to this size, or of one weight. 0 stands for 32
     *  MiB. */
    uint64_t bucket_bytes;
} plait_trainer_options;

/** The names of the trainer's state begin with this, except those of the weights, which may not. */
#define PLAIT_TRAINER_PREFIX "trainer/"

/** Makes a trainer that starts from `count` weights, at most 2^16, whose `names` differ. At least
 *  one is trained, and those that are must be real floats. Step s has plait_random_fold(key, s).
 *  `context` must last as long as the trainer. */
PLAIT_API plait_trainer plait_trainer_create(plait_loss_function loss, void *context,
                                             const char *const *names, const plait_tensor *weights,
                                             size_t count, plait_tensor key,
                                             const plait_trainer_options *options);

/** plait_trainer_create() with the names of `module`, and f32 weights that
 *  plait_module_initialize() draws from plait_random_fold(key, -1). Those that the module does not
 *  train are untrained too. The module is borrowed for this call. */
PLAIT_API plait_trainer plait_trainer_from_module(plait_loss_function loss, void *context,
                                                  plait_module module, plait_device device,
                                                  plait_tensor key,
                                                  const plait_trainer_options *options);

/** PLAIT_OK, or the error that the handle carries. */
PLAIT_API plait_status plait_trainer_status(plait_trainer trainer);

/** Starts one step on the `count` tensors of `batch`, and gives the loss before it, as f32 or else
 *  f64 of rank 0. It does not wait. If the result is an error, the trainer is left as it was. An
 *  error that the device finds later, or that stops a step midway, sticks to the state, until that
 *  is restored. */
PLAIT_API plait_tensor plait_trainer_step(plait_trainer trainer, const plait_tensor *batch,
                                          size_t count, double learning_rate);

/** plait_trainer_step() on the loader's next batch, which is gathered within the compiled step. */
PLAIT_API plait_tensor plait_trainer_step_from(plait_trainer trainer, plait_loader loader,
                                               double learning_rate);

/** The number of steps taken, skipped ones included, or -1 for an error. */
PLAIT_API int64_t plait_trainer_step_count(plait_trainer trainer);

/** The mean loss of the steps since the last such call, or NaN if there were none. */
PLAIT_API plait_tensor plait_trainer_take_mean_loss(plait_trainer trainer);

/** The number of weights, or 0 for an error. */
PLAIT_API size_t plait_trainer_weight_count(plait_trainer trainer);

/** Fills `weights`, of plait_trainer_weight_count() tensors, with the present ones. They are owned
 *  like any returned tensor, and later steps never change them: one that is still held costs the
 *  next step a copy. On failure each is an error tensor, unless `trainer` itself is invalid. */
PLAIT_API plait_status plait_trainer_weights(plait_trainer trainer, plait_tensor *weights);

/** How many tensors the whole state has, or 0 for an error. The weights come first. */
PLAIT_API size_t plait_trainer_state_count(plait_trainer trainer);

/** plait_trainer_weights() for the whole state. `names`, unless NULL, receives a string for each
 *  tensor, which lasts as long as the trainer. */
PLAIT_API plait_status plait_trainer_state(plait_trainer trainer, const char **names,
                                           plait_tensor *tensors);

/** Replaces the whole state by `tensors`, in any order and on any device, so that training goes on
 *  as it would have from there. On a group, each is split as the one that it replaces. A name that
 *  is missing, repeated or unknown, or a tensor of another shape or dtype, is an error that names
 *  it, and nothing changes. */
PLAIT_API plait_status plait_trainer_restore(plait_trainer trainer, const char *const *names,
                                             const plait_tensor *tensors, size_t count);

/** Gives every replica the whole state of replica 0, and so all must call it: after that one alone
 *  has restored a checkpoint, for instance. Without replicas it does nothing. */
PLAIT_API plait_status plait_trainer_synchronize(plait_trainer trainer);

/** Releasing "none" or an error is PLAIT_OK; releasing twice is PLAIT_ERROR_HANDLE. */
PLAIT_API plait_status plait_trainer_release(plait_trainer trainer);

#endif
