/* What the parts of the trainer share. */
#ifndef PLAIT_NN_TRAINER_H
#define PLAIT_NN_TRAINER_H

#include "core/arena.h"
#include "nn/loader.h"
#include "nn/optimizer.h"

/* The tensors of state that follow the optimiser's. The last two exist only for f16. */
enum { LOSS_SUM, LOSS_SCALE, GOOD_STEPS, OWN_TENSOR_COUNT };
/* State that the host keeps, and that is listed after the tensors. */
enum { STEP_COUNT, RANDOM_KEY, LOSS_COUNT, NUMBER_COUNT };

typedef struct Trainer Trainer;

/* A compiled step. */
typedef struct {
    Trainer *trainer;
    plait_program program;
    size_t tensor_count; /* In a batch. */
    int64_t batch_size;  /* Of the batches that it gathers, or 0 if it is given them. */
} Step;

/* What a trainer with replicas adds. Its `steps` then only find gradients. */
typedef struct {
    plait_replicas replicas; /* The count is 0 if there are none. */
    plait_dtype dtype;       /* Of the buckets. */
    size_t bucket_count;
    size_t *bucket_ends;  /* Among the trained weights. */
    size_t counter_count; /* Of untrained weights that are not floats, and so have no mean. */
    bool *is_updated;     /* For each weight, whether the loss gives it a new value. */
    bool is_traced;
    plait_program update;
} Team;

struct Trainer {
    Arena arena;
    plait_loss_function loss;
    void *context;
    Optimizer optimizer; /* Of the trained weights alone. */
    plait_dtype precision;
    int64_t growth_interval;

    size_t weight_count;
    bool *is_untrained;
    size_t trained_count;
    size_t *trained; /* Their places among the weights. */

    /* Owned handles: the weights, the optimiser's state, and from `own_start` the trainer's. */
    plait_tensor *state;
    size_t own_start;
    size_t tensor_count;
    int64_t numbers[NUMBER_COUNT];
    const char **names;         /* Of the tensors, then of the numbers. */
    const char ***sorted_names; /* Pointers into `names`. */

    Step steps[2]; /* For batches that are given, and for those that are gathered. */
    bool is_stepping;
    Team team;
};

/* A step's inputs. The batch follows: its tensors, or those that it is gathered from. */
enum { INPUT_RATE, INPUT_KEY, INPUT_START, INPUT_ORDER, INPUT_ROWS, INPUT_BATCH };

/* One trace of a step, or of half of one. */
typedef struct {
    Trainer *trainer;
    const plait_tensor *inputs;
    const plait_tensor *state;
    plait_tensor *batch;
    plait_tensor *weights; /* As the loss function sees them. */
    plait_tensor *updated; /* Owned. */
    plait_tensor *trained;
    plait_tensor *gradients;
    plait_tensor loss;
    Node **nodes; /* Room for the new state, then the trained weights, then their gradients. */
} Tracing;

/* trainer_step.c */
/* The state follows `input_count` inputs. tracing_end() must follow, even a failure. */
plait_status tracing_begin(Tracing *tracing, Trainer *trainer, const plait_tensor *inputs,
                           size_t input_count);
void tracing_end(Tracing *tracing);
/* The value in `updated`, checked, in the dtype of the weight. */
Node *updated_weight(const Tracing *tracing, size_t index);
/* From the loss, the gradients and `updated`. */
plait_status find_next_state(const Tracing *tracing, plait_tensor *next);

/* trainer_replicas.c. All but the first two are called outside any call. */
plait_status team_configure(Trainer *trainer, const plait_trainer_options *options,
                            const plait_tensor *weights);
/* Sets the team_parcel_count() tensors that a replica brings to a step. */
plait_status team_pack(const Tracing *tracing, plait_tensor *parcels);
/* Finds those by `program`, exchanges them and updates the state. `program` may be an error. */
plait_status team_step(Trainer *trainer, plait_program program, const plait_tensor *inputs,
                       size_t input_count, plait_tensor *loss);
/* Lets the others know of a trainer that could not be made. */
void team_report_failure(const plait_replicas *replicas, uint64_t error);

static inline size_t team_parcel_count(const Team *team) {
    return team->bucket_count + team->counter_count;
}

/* trainer_state.c */
/* The trainer, or NULL if the handle is invalid or a step is under way. */
Trainer *call_trainer(plait_trainer handle);
/* Names the state after the weights, whose `names` must differ. */
plait_status trainer_name_state(Trainer *trainer, const char *const *names);

static inline bool trainer_scales_loss(const Trainer *trainer) {
    return trainer->precision == PLAIT_F16;
}

#endif
