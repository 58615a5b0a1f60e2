#include "folder.h"

#include "files.h"

#include <plait/io.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "transformer."

enum { LARGEST_SIZE = 1 << 24 };

/* A setting that is left out keeps the default that `*value` has. */
static plait_status take_integer(const cJSON *json, const char *key, int least, int most,
                                 int64_t *value) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(json, key);
    if (!item || cJSON_IsNull(item)) return PLAIT_OK;
    *value = item->valueint;
    if (cJSON_GetNumberValue(item) == item->valueint && *value >= least && *value <= most)
        return PLAIT_OK;
    return FAIL("%s must be an integer from %d to %d", key, least, most);
}

/* Refuses the variants of the architecture that model.c does not compute. */
static plait_status check_variant(const cJSON *json) {
    static const char *const REQUIRED[][2] = {
        {"model_type", "\"gpt2\""},       {"activation_function", "\"gelu_new\""},
        {"scale_attn_weights", "true"},   {"scale_attn_by_inverse_layer_idx", "false"},
        {"add_cross_attention", "false"}, {"tie_word_embeddings", "true"}};
    for (size_t i = 0; i < sizeof REQUIRED / sizeof REQUIRED[0]; i++) {
        cJSON *item = cJSON_GetObjectItemCaseSensitive(json, REQUIRED[i][0]);
        char value[64] = "";
        if (item) cJSON_PrintPreallocated(item, value, sizeof value - 1, false);
        if (item && strcmp(value, REQUIRED[i][1]) != 0)
            return FAIL("%s must be %s, not %s", REQUIRED[i][0], REQUIRED[i][1], value);
    }
    return PLAIT_OK;
}

static plait_status take_config(const cJSON *json, Config *config) {
    TRY(check_variant(json));
    *config = (Config){.vocabulary = 50257,
                       .context = 1024,
                       .layers = 12,
                       .heads = 12,
                       .width = 768,
                       .epsilon = 1e-5,
                       .end_token = 50256};
    TRY(take_integer(json, "vocab_size", 1, LARGEST_SIZE, &config->vocabulary));
    TRY(take_integer(json, "n_positions", 1, LARGEST_SIZE, &config->context));
    TRY(take_integer(json, "n_layer", 1, MAX_LAYERS, &config->layers));
    TRY(take_integer(json, "n_head", 1, LARGEST_SIZE, &config->heads));
    TRY(take_integer(json, "n_embd", 1, LARGEST_SIZE, &config->width));
    config->inner_width = 4 * config->width;
    TRY(take_integer(json, "n_inner", 1, LARGEST_SIZE, &config->inner_width));
    TRY(take_integer(json, "eos_token_id", 0, LARGEST_SIZE, &config->end_token));
    const cJSON *epsilon = cJSON_GetObjectItemCaseSensitive(json, "layer_norm_epsilon");
    if (epsilon) config->epsilon = cJSON_GetNumberValue(epsilon);
    if (!(config->epsilon > 0)) return FAIL("layer_norm_epsilon must be a number above 0");
    return config->width % config->heads ? FAIL("n_head must divide n_embd") : PLAIT_OK;
}

plait_status folder_read_config(const char *folder, Config *config) {
    const Path path = path_join(folder, "config.json");
    cJSON *json = NULL;
    plait_status status = json_read_object(path.text, &json);
    if (status == PLAIT_OK && take_config(json, config) != PLAIT_OK)
        status = FAIL("%s: %s", path.text, plait_last_error());
    cJSON_Delete(json);
    return status;
}

typedef struct {
    char text[sizeof PREFIX + sizeof(WeightInfo)];
} FullName;

static FullName full_name(const WeightInfo *info) {
    FullName name;
    snprintf(name.text, sizeof name.text, PREFIX "%s", info->name);
    return name;
}

static plait_status take_weight(const plait_archive *archive, Model *model, size_t index) {
    const WeightInfo info = weight_info(&model->config, index);
    const FullName name = full_name(&info);
    plait_tensor weight = plait_archive_find(archive, name.text);
    if (plait_status_of(weight) != PLAIT_OK) weight = plait_archive_find(archive, info.name);
    TRY(plait_status_of(weight));
    const plait_shape shape = plait_shape_of(weight);
    if (shape.rank != info.shape.rank ||
        memcmp(shape.dims, info.shape.dims, (size_t)shape.rank * sizeof shape.dims[0]) != 0)
        return FAIL("the shape of %s does not agree with config.json", info.name);
    const plait_dtype dtype = plait_dtype_of(weight);
    if (dtype != PLAIT_F32 && dtype != PLAIT_F16 && dtype != PLAIT_BF16)
        return FAIL("%s is %s, and not f32, f16 or bf16", info.name, plait_dtype_name(dtype));
    TRY(plait_assign(&model->weights[index], plait_astype(weight, PLAIT_F32)));
    return plait_eval(model->weights[index]);
}

plait_status folder_read_weights(const char *folder, Model *model) {
    const Path path = path_join(folder, "model.safetensors");
    plait_archive archive = {.size = sizeof archive};
    plait_scope scope = plait_scope_begin();
    plait_status status = plait_load(model->device, path.text, &archive);
    for (size_t i = 0; i < weight_count(&model->config) && status == PLAIT_OK; i++) {
        if (take_weight(&archive, model, i) != PLAIT_OK)
            status = FAIL("%s: %s", path.text, plait_last_error());
    }
    plait_archive_release(&archive);
    plait_scope_end(scope);
    return status;
}

plait_status folder_prepare(const char *folder) {
    const Path inside = path_join(folder, ".");
    if ((mkdir(folder, 0777) == 0 || errno == EEXIST) && access(inside.text, W_OK) == 0)
        return PLAIT_OK;
    return FAIL("cannot write to the folder %s: %s", folder, strerror(errno));
}

static plait_status write_weights(const char *folder, const Model *model) {
    static FullName names[MAX_WEIGHTS];
    static plait_named_tensor tensors[MAX_WEIGHTS];
    const plait_metadata format = {"format", "pt"}; /* transformers asks for it. */
    const plait_archive archive = {.size = sizeof archive,
                                   .tensors = tensors,
                                   .tensor_count = weight_count(&model->config),
                                   .metadata = &format,
                                   .metadata_count = 1};
    for (size_t i = 0; i < archive.tensor_count; i++) {
        const WeightInfo info = weight_info(&model->config, i);
        names[i] = full_name(&info);
        tensors[i] = (plait_named_tensor){names[i].text, model->weights[i]};
    }
    const Path path = path_join(folder, "model.safetensors");
    return plait_save(path.text, &archive);
}

/* The weights are now f32, whatever they were. Without a dtype, transformers takes theirs. */
static plait_status write_config(const char *folder, const char *source) {
    const Path from = path_join(source, "config.json"), to = path_join(folder, "config.json");
    cJSON *json = NULL;
    plait_status status = json_read_object(from.text, &json);
    cJSON_DeleteItemFromObjectCaseSensitive(json, "dtype");
    cJSON_DeleteItemFromObjectCaseSensitive(json, "torch_dtype");
    char *text = cJSON_Print(json);
    if (status == PLAIT_OK)
        status = text ? text_write(to.text, (Text){text, strlen(text)}) : FAIL("out of memory");
    cJSON_free(text);
    cJSON_Delete(json);
    return status;
}

/* One that the source lacks is removed: it is another model's, and would be taken for this one's.
 */
static plait_status mirror_file(const char *folder, const char *source, const char *name) {
    const Path from = path_join(source, name), to = path_join(folder, name);
    if (access(from.text, F_OK) != 0) {
        if (remove(to.text) == 0 || errno == ENOENT) return PLAIT_OK;
        return FAIL("cannot remove %s: %s", to.text, strerror(errno));
    }
    Text text;
    plait_status status = text_read(from.text, &text);
    if (status == PLAIT_OK) status = text_write(to.text, text);
    free(text.bytes);
    return status;
}

plait_status folder_write(const char *folder, const char *source, const Model *model) {
    static const char *const UNCHANGED[] = {"vocab.json", "merges.txt", "tokenizer.json",
                                            "tokenizer_config.json", "generation_config.json"};
    TRY(write_weights(folder, model));
    for (size_t i = 0; i < sizeof UNCHANGED / sizeof UNCHANGED[0]; i++)
        TRY(mirror_file(folder, source, UNCHANGED[i]));
    return write_config(folder, source);
}
