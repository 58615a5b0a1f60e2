#include "model.h"

/* Each norm and each projection is a weight followed by its bias. */
enum { TOKEN_EMBEDDING, POSITION_EMBEDDING, FINAL_NORM };
enum { NORM_1 = 0, ATTENTION_IN = 2, ATTENTION_OUT = 4, NORM_2 = 6, MLP_IN = 8, MLP_OUT = 10 };

static plait_tensor normalise(const Pass *pass, plait_tensor x, const plait_tensor *weights) {
    const plait_norm_options options = {.size = sizeof options, .epsilon = pass->config->epsilon};
    return plait_astype(plait_layer_norm(x, weights[0], weights[1], &options), pass->dtype);
}

/* GPT-2 stores these matrices as (in, out), and not as plait_linear() takes them. */
static plait_tensor project(const Pass *pass, plait_tensor x, const plait_tensor *weights) {
    return plait_add(plait_matmul(x, plait_astype(weights[0], pass->dtype)),
                     plait_astype(weights[1], pass->dtype));
}

/* `x` holds the query, the key and the value of each token, side by side. */
static plait_tensor attend(const Pass *pass, plait_tensor x, int64_t layer) {
    const plait_shape shape = plait_shape_of(x);
    const int64_t batch = shape.dims[0], time = shape.dims[1];
    const plait_axes swap_time_and_heads = PLAIT_AXES(0, 2, 1, 3);
    plait_tensor parts[3];
    if (plait_split(x, 2, NULL, 3, parts) != PLAIT_OK) return parts[0];
    for (int i = 0; i < 3; i++) {
        parts[i] = plait_reshape(parts[i], PLAIT_SHAPE(batch, time, pass->config->heads, -1));
        parts[i] = plait_permute_dims(parts[i], swap_time_and_heads);
    }
    for (int i = 1; i < 3 && pass->cache; i++) {
        plait_tensor *cached = &pass->cache[2 * layer + i - 1];
        parts[i] = *cached = plait_window_update(*cached, 2, pass->position, parts[i]);
    }
    const plait_attention_options options = {
        .size = sizeof options, .causal = true, .query_offset = pass->position};
    plait_tensor heads = plait_attention(parts[0], parts[1], parts[2], PLAIT_NO_TENSOR, &options);
    return plait_reshape(plait_permute_dims(heads, swap_time_and_heads),
                         PLAIT_SHAPE(batch, time, -1));
}

static plait_tensor run_layer(const Pass *pass, plait_tensor x, int64_t layer) {
    const plait_tensor *weights = pass->weights + MODEL_WEIGHTS + layer * LAYER_WEIGHTS;
    plait_tensor y = project(pass, normalise(pass, x, weights + NORM_1), weights + ATTENTION_IN);
    x = plait_add(x, project(pass, attend(pass, y, layer), weights + ATTENTION_OUT));
    y = project(pass, normalise(pass, x, weights + NORM_2), weights + MLP_IN);
    return plait_add(x, project(pass, plait_gelu_tanh(y), weights + MLP_OUT));
}

plait_tensor model_features(const Pass *pass, plait_tensor tokens) {
    const int64_t time = plait_shape_of(tokens).dims[1];
    const plait_tensor table = pass->weights[POSITION_EMBEDDING];
    plait_tensor positions = pass->cache ? plait_window(table, 0, pass->position, time)
                                         : plait_slice_axis(table, 0, 0, time, 1);
    plait_tensor x = plait_add(plait_embedding(tokens, pass->weights[TOKEN_EMBEDDING]), positions);
    for (int64_t layer = 0; layer < pass->config->layers; layer++) x = run_layer(pass, x, layer);
    return normalise(pass, x, pass->weights + FINAL_NORM);
}

plait_tensor model_logits(const Pass *pass, plait_tensor features) {
    return plait_linear(features, plait_astype(pass->weights[TOKEN_EMBEDDING], pass->dtype),
                        PLAIT_NO_TENSOR);
}

size_t weight_count(const Config *config) {
    return (size_t)(MODEL_WEIGHTS + config->layers * LAYER_WEIGHTS);
}

WeightInfo weight_info(const Config *config, size_t index) {
    const int64_t width = config->width, inner = config->inner_width;
    if (index == TOKEN_EMBEDDING)
        return (WeightInfo){"wte.weight", PLAIT_SHAPE(config->vocabulary, width)};
    if (index == POSITION_EMBEDDING)
        return (WeightInfo){"wpe.weight", PLAIT_SHAPE(config->context, width)};
    if (index == FINAL_NORM) return (WeightInfo){"ln_f.weight", PLAIT_SHAPE(width)};
    if (index == FINAL_NORM + 1) return (WeightInfo){"ln_f.bias", PLAIT_SHAPE(width)};

    const WeightInfo parts[] = {{"ln_1", PLAIT_SHAPE(width)},
                                {"attn.c_attn", PLAIT_SHAPE(width, 3 * width)},
                                {"attn.c_proj", PLAIT_SHAPE(width, width)},
                                {"ln_2", PLAIT_SHAPE(width)},
                                {"mlp.c_fc", PLAIT_SHAPE(width, inner)},
                                {"mlp.c_proj", PLAIT_SHAPE(inner, width)}};
    const int layer = (int)(index - MODEL_WEIGHTS) / LAYER_WEIGHTS;
    const WeightInfo *part = &parts[(index - MODEL_WEIGHTS) % LAYER_WEIGHTS / 2];
    const bool is_bias = index % 2;
    WeightInfo info = {.shape = part->shape};
    if (is_bias) info.shape = PLAIT_SHAPE(part->shape.dims[part->shape.rank - 1]);
    snprintf(info.name, sizeof info.name, "h.%d.%.16s.%s", layer, part->name,
             is_bias ? "bias" : "weight");
    return info;
}

void model_release(Model *model) {
    for (size_t i = 0; i < MAX_WEIGHTS; i++) plait_assign(&model->weights[i], PLAIT_NO_TENSOR);
}
