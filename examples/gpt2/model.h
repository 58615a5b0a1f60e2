/* GPT-2 as a function of its weights, which have the layouts of Hugging Face's files. */
#ifndef GPT2_MODEL_H
#define GPT2_MODEL_H

#include "../common/failure.h"

enum { MAX_LAYERS = 96, MODEL_WEIGHTS = 4, LAYER_WEIGHTS = 12 };
enum { MAX_WEIGHTS = MODEL_WEIGHTS + MAX_LAYERS * LAYER_WEIGHTS };

typedef struct {
    int64_t vocabulary;
    int64_t context; /* The most tokens in a sequence. */
    int64_t layers;
    int64_t heads;
    int64_t width;
    int64_t inner_width;
    double epsilon;
    int64_t end_token; /* It also stands for an empty prompt. */
} Config;

typedef struct {
    Config config;
    plait_device device;               /* Borrowed. */
    plait_tensor weights[MAX_WEIGHTS]; /* In f32. Owned. */
} Model;

typedef struct {
    char name[48]; /* Without the prefix "transformer.". */
    plait_shape shape;
} WeightInfo;

size_t weight_count(const Config *config);
WeightInfo weight_info(const Config *config, size_t index);
void model_release(Model *model);

/* One pass through the network. */
typedef struct {
    const Config *config;
    const plait_tensor *weights;
    plait_dtype
        dtype; /* Of the products. Norms and the sum that runs through the layers are f32. */
    /* NULL, or the keys and the values of each layer in turn, as (batch, heads, capacity, head
     * size). The pass adds its own to them, after the first `position`. */
    plait_tensor *cache;
    plait_tensor position;
} Pass;

/* The last layer's output, (batch, time, width), for `tokens` of shape (batch, time). */
plait_tensor model_features(const Pass *pass, plait_tensor tokens);

/* The score of each token of the vocabulary as the next one. */
plait_tensor model_logits(const Pass *pass, plait_tensor features);

#endif
