/* One compiled program takes the latest tokens and gives the next. Its states are the keys and
 * values of all earlier tokens. It is traced once for the prompt, and once for a single token. */
#include "generate.h"

#include <math.h>
#include <string.h>

enum { TOKENS, POSITION, INPUTS };

typedef struct {
    const Model *model;
    const Options *options;
    plait_program program;
    plait_tensor cache[2 * MAX_LAYERS];
    size_t cache_count;
    int64_t position;
    int traces;
} Generator;

/* The largest of the scores plus Gumbel noise is a sample of their softmax. */
static plait_tensor choose(const Generator *generator, plait_tensor logits, plait_tensor position) {
    const Options *options = generator->options;
    if (options->temperature == 0) return plait_argmax(logits, PLAIT_AXES(-1));
    if (options->top_k > 0 && options->top_k < plait_size_of(logits)) {
        plait_tensor best;
        plait_top_k(logits, options->top_k, -1, true, &best, NULL);
        plait_tensor is_kept = plait_greater_equal(logits, plait_min(best, PLAIT_ALL_AXES));
        logits = plait_where(is_kept, logits, plait_float(-INFINITY));
    }
    plait_tensor key = plait_random_fold(plait_int(options->seed), position);
    plait_tensor waits =
        plait_random_exponential(generator->model->device, PLAIT_F32, plait_shape_of(logits), key);
    plait_tensor noise = plait_neg(plait_log(plait_maximum(waits, plait_float(1e-30))));
    return plait_argmax(plait_add(logits, plait_mul(noise, plait_float(options->temperature))),
                        PLAIT_AXES(-1));
}

static plait_status predict(void *context, const plait_tensor *inputs, plait_tensor *outputs) {
    Generator *generator = context;
    const Model *model = generator->model;
    generator->traces++;
    plait_tensor *cache = outputs + 1;
    memcpy(cache, inputs + INPUTS, generator->cache_count * sizeof *cache);
    const Pass pass = {&model->config, model->weights, PLAIT_F32, cache, inputs[POSITION]};
    plait_tensor features = model_features(&pass, inputs[TOKENS]);
    plait_tensor logits = model_logits(&pass, plait_slice_axis(features, 1, -1, PLAIT_OPEN, 1));
    outputs[0] = plait_astype(choose(generator, logits, inputs[POSITION]), PLAIT_I32);
    return PLAIT_OK;
}

static plait_status advance(Generator *generator, Tokens latest, int32_t *next) {
    plait_scope scope = plait_scope_begin();
    const plait_tensor inputs[INPUTS] = {plait_from_host(generator->model->device, PLAIT_I32,
                                                         PLAIT_SHAPE(1, latest.count),
                                                         latest.items),
                                         plait_int(generator->position)};
    plait_tensor token;
    plait_status status = plait_run(generator->program, inputs, generator->cache, &token);
    if (status == PLAIT_OK) status = plait_read(token, next, sizeof *next);
    generator->position += latest.count;
    plait_scope_end(scope);
    return status;
}

plait_status generate(const Model *model, const Vocabulary *vocabulary, Tokens prompt,
                      const Options *options) {
    const Config *config = &model->config;
    Generator generator = {model, options, .cache_count = 2 * (size_t)config->layers};
    const plait_shape shape = PLAIT_SHAPE(1, config->heads, prompt.count + options->tokens,
                                          config->width / config->heads);
    plait_scope scope = plait_scope_begin();
    for (size_t i = 0; i < generator.cache_count; i++)
        generator.cache[i] = plait_keep(plait_zeros(model->device, PLAIT_F32, shape));
    plait_scope_end(scope);
    generator.program = plait_compile(predict, &generator, INPUTS, generator.cache_count, 1);

    plait_status status = PLAIT_OK;
    int32_t token = 0;
    int64_t count = 0;
    for (; count < options->tokens; count++) {
        status = advance(&generator, count == 0 ? prompt : (Tokens){&token, 1}, &token);
        if (status != PLAIT_OK || token == config->end_token) break;
        vocabulary_print(vocabulary, token, stdout);
        fflush(stdout);
    }
    putchar('\n');
    if (options->wants_stats)
        fprintf(stderr, "%lld tokens, %d traces\n", (long long)count, generator.traces);
    plait_program_release(generator.program);
    for (size_t i = 0; i < generator.cache_count; i++) plait_release(generator.cache[i]);
    return status;
}
