/* GPT-2 from its published weights: see docs/gpt2.md. The network is in model.c. */
#include "folder.h"
#include "generate.h"
#include "train.h"

#include <plait/io.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIVERGED "the training has diverged: try a lower --rate"

typedef struct {
    Options options;
    Model model;
    Vocabulary vocabulary;
    Text text;
    Tokens tokens;
} Run;

static plait_status read_tokens(Run *run) {
    const Options *options = &run->options;
    TRY(folder_read_config(options->model, &run->model.config));
    TRY(vocabulary_read(options->model, run->model.config.vocabulary, &run->vocabulary));
    if (options->text)
        TRY(text_read(options->text, &run->text));
    else
        run->text = (Text){strdup(options->prompt), strlen(options->prompt)};
    if (!run->text.bytes) return FAIL("out of memory");
    if (options->command != TOKENIZE && strlen(run->text.bytes) < run->text.length)
        return FAIL("%s has zero bytes: save it as plain text in UTF-8", options->text);
    if (tokenize(&run->vocabulary, run->text, &run->tokens) == PLAIT_OK) return PLAIT_OK;
    return FAIL("%s: %s", options->text ? options->text : "the prompt", plait_last_error());
}

static plait_status read_model(Run *run) {
    run->model.device = plait_device_open(run->options.device);
    TRY(plait_device_status(run->model.device));
    return folder_read_weights(run->options.model, &run->model);
}

static plait_status prepare_prompt(Run *run, int64_t new_tokens) {
    const Config *config = &run->model.config;
    if (run->tokens.count == 0 && config->end_token >= config->vocabulary) {
        return FAIL("the prompt is empty, and eos_token_id, %lld, is not in the vocabulary",
                    (long long)config->end_token);
    }
    if (run->tokens.count == 0) run->tokens.items[run->tokens.count++] = (int32_t)config->end_token;
    if (run->tokens.count + new_tokens <= config->context) return read_model(run);
    return FAIL("the prompt's %lld tokens and %lld new ones do not fit the model's context of %lld",
                (long long)run->tokens.count, (long long)new_tokens, (long long)config->context);
}

static plait_status continue_text(Run *run) {
    TRY(prepare_prompt(run, run->options.tokens));
    fwrite(run->text.bytes, 1, run->text.length, stdout);
    return generate(&run->model, &run->vocabulary, run->tokens, &run->options);
}

static plait_status write_logits(Run *run) {
    TRY(prepare_prompt(run, 0));
    const Model *model = &run->model;
    const Pass pass = {.config = &model->config, .weights = model->weights, .dtype = PLAIT_F32};
    plait_scope scope = plait_scope_begin();
    plait_tensor tokens = plait_from_host(model->device, PLAIT_I32,
                                          PLAIT_SHAPE(1, run->tokens.count), run->tokens.items);
    plait_tensor logits = plait_scope_return(
        scope, plait_squeeze(model_logits(&pass, model_features(&pass, tokens)), PLAIT_AXES(0)));
    plait_status status = plait_save_npy(run->options.output, logits);
    plait_release(logits);
    return status;
}

/* Sequences follow one another through the text, and wrap round at its end. Each has one token
 * more than the model reads, which is the last one's target. */
static plait_status train_on_batch(const Run *run, plait_trainer trainer, int64_t step,
                                   int32_t *batch) {
    const Options *options = &run->options;
    const int64_t row = options->length + 1, starts = run->tokens.count - options->length;
    for (int64_t i = 0; i < options->batch; i++) {
        int64_t start = (step * options->batch + i) % starts * options->length % starts;
        memcpy(batch + i * row, run->tokens.items + start, (size_t)row * sizeof *batch);
    }
    plait_scope scope = plait_scope_begin();
    plait_tensor sequences =
        plait_from_host(run->model.device, PLAIT_I32, PLAIT_SHAPE(options->batch, row), batch);
    double loss = 0;
    plait_status status =
        plait_read_scalar(plait_trainer_step(trainer, &sequences, 1, options->rate), &loss);
    plait_scope_end(scope);
    TRY(status);
    printf("step %lld: loss %.6f\n", (long long)step + 1, loss);
    fflush(stdout);
    return isfinite(loss) ? PLAIT_OK : FAIL(DIVERGED);
}

/* A step's loss is that before its update, so none shows what the last update did. */
static plait_status check_weights(const Model *model) {
    plait_scope scope = plait_scope_begin();
    plait_status status = PLAIT_OK;
    double is_finite = 1;
    for (size_t i = 0; i < weight_count(&model->config) && status == PLAIT_OK && is_finite; i++) {
        plait_tensor each = plait_isfinite(plait_reshape(model->weights[i], PLAIT_SHAPE(-1)));
        status = plait_read_scalar(plait_all(each, PLAIT_ALL_AXES), &is_finite);
    }
    plait_scope_end(scope);
    TRY(status);
    return is_finite ? PLAIT_OK : FAIL(DIVERGED);
}

static plait_status check_training_text(const Run *run) {
    const long long length = run->options.length, context = run->model.config.context;
    if (length > context)
        return FAIL("--length is %lld, but the model's context is %lld", length, context);
    if (run->tokens.count > length) return PLAIT_OK;
    return FAIL("the text is too short: it has %lld tokens, and --length %lld needs %lld",
                (long long)run->tokens.count, length, length + 1);
}

static plait_status finetune(Run *run) {
    const Options *options = &run->options;
    TRY(check_training_text(run));
    TRY(read_model(run));
    TRY(folder_prepare(options->output));
    int32_t *batch = calloc((size_t)(options->batch * (options->length + 1)), sizeof *batch);
    if (!batch) return FAIL("out of memory");
    plait_trainer trainer;
    plait_status status = start_training(&run->model, options->dtype, &trainer);
    for (int64_t step = 0; step < options->steps && status == PLAIT_OK; step++)
        status = train_on_batch(run, trainer, step, batch);
    if (status == PLAIT_OK) status = plait_trainer_weights(trainer, run->model.weights);
    plait_trainer_release(trainer);
    free(batch);
    TRY(status);
    TRY(check_weights(&run->model));
    return folder_write(options->output, options->model, &run->model);
}

static plait_status run_command(Run *run) {
    TRY(read_tokens(run));
    if (run->options.command == GENERATE) return continue_text(run);
    if (run->options.command == LOGITS) return write_logits(run);
    if (run->options.command == FINETUNE) return finetune(run);
    for (int64_t i = 0; i < run->tokens.count; i++) printf("%d\n", run->tokens.items[i]);
    return PLAIT_OK;
}

int main(int count, char **arguments) {
    static Run run;
    if (options_parse(count, arguments, &run.options) != PLAIT_OK) {
        fprintf(stderr, "gpt2: %s\n\n%s", plait_last_error(), USAGE);
        return 2;
    }
    if (run.options.command == HELP) return fputs(USAGE, stdout) == EOF;
    plait_status status = run_command(&run);
    if (status == PLAIT_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = FAIL("cannot write to standard output");
    if (status != PLAIT_OK) fprintf(stderr, "gpt2: %s\n", plait_last_error());
    free(run.tokens.items);
    free(run.text.bytes);
    vocabulary_free(&run.vocabulary);
    model_release(&run.model);
    plait_device_close(run.model.device);
    return status != PLAIT_OK;
}
