/* What is behind a plait_module. It never changes once it has a handle, so only its count of
 * references needs the library's lock. */
#ifndef PLAIT_NN_MODULE_H
#define PLAIT_NN_MODULE_H

#include "nn/layers.h"

enum { DEEPEST_MODULE = 64, MOST_LAYERS = 1 << 16, MOST_WEIGHTS = 1 << 16, LONGEST_NAME = 255 };

typedef struct {
    plait_shape shape;
    plait_weight_options options;
} Declaration;

typedef struct {
    char *name;
    const Declaration *declaration; /* Owned by the layer that it is a weight of. */
} Weight;

typedef struct Module Module;

typedef struct {
    Module *module;
    size_t first_weight;
} Child;

/* Runs without the lock, in a scope, on weights that have been checked. */
typedef plait_tensor (*Apply)(const Module *module, const plait_tensor *weights, plait_tensor x,
                              const plait_forward_options *options);

struct Module {
    size_t references;
    Apply apply;
    Weight *weights;
    size_t weight_count;
    Declaration *declarations; /* NULL for a container. */
    Child *children;
    size_t child_count;
    size_t layer_count; /* Itself and all below it, counted as often as they appear. */
    int depth;
    bool uses_key;
    bool ignores_input;

    int kind; /* Of a layer without weights. */
    bool has_bias;
    bool is_transposed;
    int64_t count; /* Of heads; or an axis. */
    double number;
    plait_shape window;
    union {
        plait_conv_options conv;
        plait_pool_options pool;
        plait_norm_options norm;
        plait_batch_norm_options batch_norm;
        plait_lstm_options lstm;
        plait_attention_options attention;
        plait_encoding_options encoding;
        plait_tensor (*function)(plait_tensor x);
        struct {
            plait_forward_function function;
            void *context;
        } custom;
    };
};

/* A constructor creates a module, fills it in, and ends its call with module_return(), which frees
 * the module if `status` is a failure. Creating gives NULL, with an error, if it fails. */
Module *module_create(const Module *contents, size_t weight_room);
plait_status module_add_weight(Module *module, const char *prefix, const char *name,
                               const Declaration *declaration);
plait_module module_return(Module *module, plait_status status);

void module_release(Module *module);

/* struct_take(), for options that are passed on later. */
plait_status options_keep(void *ours, size_t size, const void *theirs);

static inline Module *call_module(plait_module module) {
    return handle_find(HANDLE_MODULE, module.id);
}

#endif
