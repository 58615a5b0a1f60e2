/* The layers without weights. */
#include "nn/module.h"

typedef enum {
    MAX_POOL,
    AVG_POOL,
    DROPOUT,
    ENCODING,
    FLATTEN,
    FUNCTION,
    LEAKY_RELU,
    ELU,
    SOFTMAX,
    LOG_SOFTMAX
} Plain;

static Node *flatten(Node *x) {
    if (!x) return NULL;
    if (x->rank < 2) {
        return REFUSE(PLAIT_ERROR_SHAPE, "shape %s has no axes to join after the first",
                      node_shape_text(x).text);
    }
    return op_reshape(x, PLAIT_SHAPE(x->dims[0], size_between(x, 1, x->rank)));
}

static Node *add_encoding(Node *x, const plait_encoding_options *options) {
    Node *positions = positions_in_time(x);
    if (!positions) return NULL;
    Node *encoding =
        op_sinusoidal_encoding(positions, x->dims[x->rank - 1], dtype_computed(x->dtype), options);
    return op_cast(op_add(op_widen(x), encoding), x->dtype);
}

static plait_tensor drop_out(plait_tensor x, double probability,
                             const plait_forward_options *options) {
    if (!options->training || probability == 0) return x;
    return options->key.id
               ? plait_dropout(x, probability, options->key)
               : plait_error(PLAIT_ERROR_ARGUMENT, "in training, dropout needs the option `key`");
}

static plait_tensor apply_plain(const Module *module, const plait_tensor *weights, plait_tensor x,
                                const plait_forward_options *options) {
    (void)weights;
    switch ((Plain)module->kind) {
    case MAX_POOL: return plait_max_pool(x, module->window, &module->pool);
    case AVG_POOL: return plait_avg_pool(x, module->window, &module->pool);
    case DROPOUT: return drop_out(x, module->number, options);
    case FUNCTION: return module->function(x);
    case LEAKY_RELU: return plait_leaky_relu(x, module->number);
    case ELU: return plait_elu(x, module->number);
    case SOFTMAX: return plait_softmax(x, (int)module->count);
    case LOG_SOFTMAX: return plait_log_softmax(x, (int)module->count);
    case FLATTEN: call_begin("plait_module_flatten"); return call_return(flatten(call_tensor(x)));
    default:
        call_begin("plait_module_sinusoidal_encoding");
        return call_return(add_encoding(call_floats(x, "input"), &module->encoding));
    }
}

/* Ends a constructor's call. */
static plait_module plain(Module *contents, plait_status status) {
    contents->apply = apply_plain;
    return module_return(status == PLAIT_OK ? module_create(contents, 0) : NULL, status);
}

static plait_module pool(Plain kind, plait_shape window, const plait_pool_options *options) {
    Module contents = {.kind = kind, .window = window};
    return plain(&contents, options_keep(&contents.pool, sizeof contents.pool, options));
}

plait_module plait_module_max_pool(plait_shape window, const plait_pool_options *options) {
    call_begin(__func__);
    return pool(MAX_POOL, window, options);
}

plait_module plait_module_avg_pool(plait_shape window, const plait_pool_options *options) {
    call_begin(__func__);
    return pool(AVG_POOL, window, options);
}

plait_module plait_module_dropout(double probability) {
    call_begin(__func__);
    return plain(&(Module){.kind = DROPOUT, .number = probability, .uses_key = true},
                 check_fraction(probability, "probability"));
}

plait_module plait_module_sinusoidal_encoding(const plait_encoding_options *options) {
    call_begin(__func__);
    Module contents = {.kind = ENCODING};
    return plain(&contents, options_keep(&contents.encoding, sizeof contents.encoding, options));
}

plait_module plait_module_flatten(void) {
    call_begin(__func__);
    return plain(&(Module){.kind = FLATTEN}, PLAIT_OK);
}

plait_module plait_module_function(plait_tensor (*function)(plait_tensor x)) {
    call_begin(__func__);
    return plain(&(Module){.kind = FUNCTION, .function = function}, REQUIRE(function));
}

plait_module plait_module_leaky_relu(double slope) {
    call_begin(__func__);
    return plain(&(Module){.kind = LEAKY_RELU, .number = slope}, PLAIT_OK);
}

plait_module plait_module_elu(double alpha) {
    call_begin(__func__);
    return plain(&(Module){.kind = ELU, .number = alpha}, PLAIT_OK);
}

plait_module plait_module_softmax(int axis) {
    call_begin(__func__);
    return plain(&(Module){.kind = SOFTMAX, .count = axis}, PLAIT_OK);
}

plait_module plait_module_log_softmax(int axis) {
    call_begin(__func__);
    return plain(&(Module){.kind = LOG_SOFTMAX, .count = axis}, PLAIT_OK);
}
