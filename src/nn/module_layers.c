/* The modules that have weights of their own. */
#include "nn/module.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* So that no multiple of a size overflows. */
static const int64_t LARGEST_SIZE = INT64_C(1) << 48;

static const plait_weight_options ZEROS = {0};
static const plait_weight_options ONES = {.mean = 1};

typedef struct {
    const char *name; /* NULL leaves the weight out. */
    plait_shape shape;
    plait_weight_options options;
} Named;

/* From -1 / sqrt(fan) to 1 / sqrt(fan). */
static plait_weight_options uniform_for(double fan) {
    return (plait_weight_options){.deviation = 1 / sqrt(3 * fan), .uniform = true};
}

static plait_status check_sizes(plait_shape sizes) {
    if (sizes.rank < 0 || sizes.rank > PLAIT_MAX_RANK) return shape_count(&sizes, &(int64_t){0});
    for (int i = 0; i < sizes.rank; i++) {
        if (sizes.dims[i] > 0 && sizes.dims[i] <= LARGEST_SIZE) continue;
        return FAIL(PLAIT_ERROR_SHAPE, "a size must be from 1 to 2^48, not %" PRId64,
                    sizes.dims[i]);
    }
    return PLAIT_OK;
}

static Module *create_layer(const Module *contents, size_t weight_room) {
    Module *module = module_create(contents, weight_room);
    if (!module) return NULL;
    module->declarations = calloc(weight_room + 1, sizeof *module->declarations);
    if (module->declarations) return module;
    module_release(module);
    (void)FAIL_HOST_MEMORY();
    return NULL;
}

static plait_status declare(Module *module, const Named *weights, size_t count) {
    if (!module) return status_of(NULL);
    for (const Named *weight = weights; weight < weights + count; weight++) {
        if (!weight->name) continue;
        TRY(shape_count(&weight->shape, &(int64_t){0}));
        Declaration *declaration = &module->declarations[module->weight_count];
        *declaration = (Declaration){weight->shape, weight->options};
        TRY(module_add_weight(module, "", weight->name, declaration));
    }
    return PLAIT_OK;
}

/* Ends a constructor's call. */
static plait_module layer(const Module *contents, const Named *weights, size_t count) {
    Module *module = create_layer(contents, count);
    return module_return(module, declare(module, weights, count));
}

static plait_module refusal(void) {
    return module_return(NULL, status_of(NULL));
}

static plait_tensor computed(plait_tensor x, const plait_forward_options *options) {
    return options->dtype && x.id ? plait_astype(x, options->dtype) : x;
}

static plait_tensor bias_at(const Module *module, const plait_tensor *weights, size_t index) {
    return module->has_bias ? weights[index] : (plait_tensor){0};
}

static plait_tensor apply_linear(const Module *module, const plait_tensor *weights, plait_tensor x,
                                 const plait_forward_options *options) {
    return plait_linear(computed(x, options), computed(weights[0], options),
                        computed(bias_at(module, weights, 1), options));
}

plait_module plait_module_linear(int64_t in, int64_t out, bool has_bias) {
    call_begin(__func__);
    if (check_sizes(PLAIT_SHAPE(in, out)) != PLAIT_OK) return refusal();
    const Named weights[] = {{"weight", PLAIT_SHAPE(out, in), uniform_for((double)in)},
                             {"bias", PLAIT_SHAPE(out), uniform_for((double)in)}};
    return layer(&(Module){.apply = apply_linear, .has_bias = has_bias}, weights, 1 + has_bias);
}

static plait_tensor apply_conv(const Module *module, const plait_tensor *weights, plait_tensor x,
                               const plait_forward_options *options) {
    return (module->is_transposed ? plait_conv_transpose : plait_conv)(
        computed(x, options), computed(weights[0], options),
        computed(bias_at(module, weights, 1), options), &module->conv);
}

static plait_status conv_weight_shape(const Module *conv, int64_t in, int64_t out, plait_shape taps,
                                      plait_shape *shape) {
    const int64_t groups = conv->conv.groups ? conv->conv.groups : 1;
    TRY(check_sizes(PLAIT_SHAPE(in, out, groups)));
    TRY(check_sizes(taps));
    if (taps.rank != 1 && taps.rank != 2)
        return FAIL(PLAIT_ERROR_SHAPE, "the taps must have 1 or 2 axes, not %d", taps.rank);
    if (in % groups || out % groups) {
        return FAIL(PLAIT_ERROR_SHAPE,
                    "%" PRId64 " groups do not divide %" PRId64 " and %" PRId64 " channels", groups,
                    in, out);
    }
    *shape = conv->is_transposed ? PLAIT_SHAPE(in, out / groups) : PLAIT_SHAPE(out, in / groups);
    for (int i = 0; i < taps.rank; i++) shape->dims[shape->rank++] = taps.dims[i];
    return PLAIT_OK;
}

static plait_module conv_layer(bool is_transposed, int64_t in, int64_t out, plait_shape taps,
                               bool has_bias, const plait_conv_options *options) {
    Module conv = {.apply = apply_conv, .has_bias = has_bias, .is_transposed = is_transposed};
    plait_shape shape = {0};
    if (options_keep(&conv.conv, sizeof conv.conv, options) != PLAIT_OK ||
        conv_weight_shape(&conv, in, out, taps, &shape) != PLAIT_OK)
        return refusal();
    double fan = 1;
    for (int i = 1; i < shape.rank; i++) fan *= (double)shape.dims[i];
    const Named weights[] = {{"weight", shape, uniform_for(fan)},
                             {"bias", PLAIT_SHAPE(out), uniform_for(fan)}};
    return layer(&conv, weights, 1 + has_bias);
}

plait_module plait_module_conv(int64_t in, int64_t out, plait_shape taps, bool has_bias,
                               const plait_conv_options *options) {
    call_begin(__func__);
    return conv_layer(false, in, out, taps, has_bias, options);
}

plait_module plait_module_conv_transpose(int64_t in, int64_t out, plait_shape taps, bool has_bias,
                                         const plait_conv_options *options) {
    call_begin(__func__);
    return conv_layer(true, in, out, taps, has_bias, options);
}

static plait_tensor apply_batch_norm(const Module *module, const plait_tensor *weights,
                                     plait_tensor x, const plait_forward_options *options) {
    plait_batch_norm_options own = module->batch_norm;
    own.training = options->training;
    plait_tensor statistics[2];
    const plait_tensor result =
        plait_batch_norm(x, weights[2], weights[3], weights[0], weights[1], &own, statistics);
    for (int i = 0; i < 2 && own.training && options->updated && !is_error_id(result.id); i++) {
        if (plait_assign(&options->updated[2 + i], statistics[i]) != PLAIT_OK)
            return (plait_tensor){error_latest()};
    }
    return result;
}

plait_module plait_module_batch_norm(int64_t channels, const plait_batch_norm_options *options) {
    call_begin(__func__);
    Module norm = {.apply = apply_batch_norm};
    const plait_shape shape = PLAIT_SHAPE(channels);
    if (check_sizes(shape) != PLAIT_OK ||
        options_keep(&norm.batch_norm, sizeof norm.batch_norm, options) != PLAIT_OK)
        return refusal();
    const Named weights[] = {{"weight", shape, ONES},
                             {"bias", shape, ZEROS},
                             {"running_mean", shape, {.untrained = true}},
                             {"running_var", shape, {.mean = 1, .untrained = true}}};
    return layer(&norm, weights, COUNT_OF(weights));
}

static plait_tensor apply_layer_norm(const Module *module, const plait_tensor *weights,
                                     plait_tensor x, const plait_forward_options *options) {
    (void)options;
    return plait_layer_norm(x, weights[0], bias_at(module, weights, 1), &module->norm);
}

static plait_tensor apply_rms_norm(const Module *module, const plait_tensor *weights,
                                   plait_tensor x, const plait_forward_options *options) {
    (void)options;
    return plait_rms_norm(x, weights[0], &module->norm);
}

static plait_module norm_layer(Apply apply, plait_shape shape, bool has_bias,
                               const plait_norm_options *options) {
    Module norm = {.apply = apply, .has_bias = has_bias};
    if (check_sizes(shape) != PLAIT_OK ||
        options_keep(&norm.norm, sizeof norm.norm, options) != PLAIT_OK)
        return refusal();
    if (shape.rank == 0)
        return module_return(NULL, FAIL(PLAIT_ERROR_SHAPE, "there are no axes to normalise"));
    norm.norm.axis_count = shape.rank;
    return layer(&norm, (Named[]){{"weight", shape, ONES}, {"bias", shape, ZEROS}}, 1 + has_bias);
}

plait_module plait_module_layer_norm(plait_shape shape, bool has_bias,
                                     const plait_norm_options *options) {
    call_begin(__func__);
    return norm_layer(apply_layer_norm, shape, has_bias, options);
}

plait_module plait_module_rms_norm(plait_shape shape, const plait_norm_options *options) {
    call_begin(__func__);
    return norm_layer(apply_rms_norm, shape, false, options);
}

static plait_tensor apply_embedding(const Module *module, const plait_tensor *weights,
                                    plait_tensor x, const plait_forward_options *options) {
    (void)module;
    return computed(plait_embedding(x, weights[0]), options);
}

plait_module plait_module_embedding(int64_t count, int64_t size) {
    call_begin(__func__);
    const Named table = {"weight", PLAIT_SHAPE(count, size), {.deviation = 1}};
    if (check_sizes(table.shape) != PLAIT_OK) return refusal();
    return layer(&(Module){.apply = apply_embedding}, &table, 1);
}

static plait_status check_no_tensor(plait_tensor tensor) {
    return tensor.id ? FAIL(PLAIT_ERROR_ARGUMENT, "a module's options cannot hold a tensor")
                     : PLAIT_OK;
}

/* Without a state to give back, the layers can run one call at a time. */
static plait_tensor apply_lstm(const Module *module, const plait_tensor *weights, plait_tensor x,
                               const plait_forward_options *options) {
    const size_t per_layer = module->has_bias ? 4 : 2;
    x = computed(x, options);
    for (size_t first = 0; first < module->weight_count; first += per_layer) {
        plait_tensor own[4] = {{0}};
        for (size_t i = 0; i < per_layer; i++) own[i] = computed(weights[first + i], options);
        x = plait_lstm(x, own, 1, &module->lstm, NULL);
    }
    return x;
}

static plait_status declare_lstm_layer(Module *module, size_t index, int64_t in, int64_t size) {
    static const char *const STEMS[] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh"};
    for (int i = 0; i < (module->has_bias ? 4 : 2); i++) {
        char name[40];
        snprintf(name, sizeof name, "%s_l%zu", STEMS[i], index);
        const plait_shape shape =
            i < 2 ? PLAIT_SHAPE(4 * size, i == 0 ? in : size) : PLAIT_SHAPE(4 * size);
        TRY(declare(module, &(Named){name, shape, uniform_for((double)size)}, 1));
    }
    return PLAIT_OK;
}

plait_module plait_module_lstm(int64_t in, int64_t hidden_size, size_t layer_count, bool has_bias,
                               const plait_lstm_options *options) {
    call_begin(__func__);
    Module lstm = {.apply = apply_lstm, .has_bias = has_bias};
    if (check_sizes(PLAIT_SHAPE(in, hidden_size, (int64_t)layer_count)) != PLAIT_OK ||
        options_keep(&lstm.lstm, sizeof lstm.lstm, options) != PLAIT_OK ||
        check_no_tensor(lstm.lstm.hidden) != PLAIT_OK ||
        check_no_tensor(lstm.lstm.cell) != PLAIT_OK)
        return refusal();
    Module *module = create_layer(&lstm, layer_count * (has_bias ? 4 : 2));
    if (!module) return refusal();
    plait_status status = PLAIT_OK;
    for (size_t i = 0; i < layer_count && status == PLAIT_OK; i++)
        status = declare_lstm_layer(module, i, i == 0 ? in : hidden_size, hidden_size);
    return module_return(module, status);
}

static plait_tensor apply_attention(const Module *module, const plait_tensor *weights,
                                    plait_tensor x, const plait_forward_options *options) {
    plait_tensor own[4] = {{0}};
    for (size_t i = 0; i < module->weight_count; i++)
        own[module->has_bias ? i : 2 * i] = computed(weights[i], options);
    x = computed(x, options);
    return plait_multi_head_attention(x, x, x, own, module->count, (plait_tensor){0},
                                      &module->attention);
}

plait_module plait_module_attention(int64_t size, int64_t head_count, bool has_bias,
                                    const plait_attention_options *options) {
    call_begin(__func__);
    Module attention = {.apply = apply_attention, .has_bias = has_bias, .count = head_count};
    if (check_sizes(PLAIT_SHAPE(size)) != PLAIT_OK || check_heads(size, head_count) != PLAIT_OK ||
        options_keep(&attention.attention, sizeof attention.attention, options) != PLAIT_OK ||
        check_no_tensor(attention.attention.query_offset) != PLAIT_OK)
        return refusal();
    const plait_weight_options xavier = {.deviation = 1 / sqrt(2 * (double)size), .uniform = true};
    const Named weights[] = {
        {"in_proj_weight", PLAIT_SHAPE(3 * size, size), xavier},
        {has_bias ? "in_proj_bias" : NULL, PLAIT_SHAPE(3 * size), ZEROS},
        {"out_proj.weight", PLAIT_SHAPE(size, size), uniform_for((double)size)},
        {has_bias ? "out_proj.bias" : NULL, PLAIT_SHAPE(size), ZEROS}};
    return layer(&attention, weights, COUNT_OF(weights));
}

static plait_tensor apply_weight(const Module *module, const plait_tensor *weights, plait_tensor x,
                                 const plait_forward_options *options) {
    (void)module, (void)x, (void)options;
    return weights[0];
}

plait_module plait_module_weight(plait_shape shape, const plait_weight_options *options) {
    call_begin(__func__);
    Named weight = {.name = "", .shape = shape};
    if (struct_take(&weight.options, sizeof weight.options, options) != PLAIT_OK ||
        check_not_negative(weight.options.deviation, "deviation") != PLAIT_OK)
        return refusal();
    return layer(&(Module){.apply = apply_weight, .ignores_input = true}, &weight, 1);
}
