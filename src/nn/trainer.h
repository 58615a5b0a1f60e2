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
};

/* trainer_state.c */
/* The trainer, or NULL if the handle is invalid or a step is under way. */
Trainer *call_trainer(plait_trainer handle);
/* Names the state after the weights, whose `names` must differ. */
plait_status trainer_name_state(Trainer *trainer, const char *const *names);

static inline bool trainer_scales_loss(const Trainer *trainer) {
    return trainer->precision == PLAIT_F16;
}

#endif
