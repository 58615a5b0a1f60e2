#include "train.h"

/* How badly each token is predicted from those before it. */
static plait_tensor next_token_loss(void *config, const plait_tensor *weights,
                                    const plait_tensor *batch,
                                    const plait_forward_options *forward) {
    const plait_dtype dtype = forward->dtype ? forward->dtype : PLAIT_F32;
    const Pass pass = {.config = config, .weights = weights, .dtype = dtype};
    plait_tensor tokens = plait_slice_axis(batch[0], 1, 0, -1, 1);
    plait_tensor targets = plait_slice_axis(batch[0], 1, 1, PLAIT_OPEN, 1);
    const plait_loss_options options = {.size = sizeof options, .classes_last = true};
    return plait_cross_entropy(model_logits(&pass, model_features(&pass, tokens)), targets,
                               &options);
}

plait_status start_training(Model *model, plait_dtype dtype, plait_trainer *trainer) {
    static WeightInfo infos[MAX_WEIGHTS];
    static const char *names[MAX_WEIGHTS];
    const size_t count = weight_count(&model->config);
    for (size_t i = 0; i < count; i++) {
        infos[i] = weight_info(&model->config, i);
        names[i] = infos[i].name;
    }
    const plait_trainer_options options = {
        .size = sizeof options, .precision = dtype == PLAIT_F32 ? PLAIT_NO_DTYPE : dtype};
    plait_tensor key = plait_int(0); /* Nothing is random: there is no dropout. */
    *trainer = plait_trainer_create(next_token_loss, &model->config, names, model->weights, count,
                                    key, &options);
    plait_release(key);
    model_release(model); /* Weights that only the trainer holds are updated in place. */
    return plait_trainer_status(*trainer);
}
