/* Networks with named weights. A module is an immutable description, and holds no tensors. Its
 * weights are a plain array that the user holds, in the order of PyTorch's state_dict, so they pass
 * straight to plait_value_and_grad() or as the state of a program.
 *
 * The caller owns each module that is returned, and scopes do not. A container takes over the
 * handles of its children, even if it fails, so constructors nest and one release frees a network.
 * Modules nest at most 64 deep, with at most 2^16 layers and 2^16 weights in all.
 *
 * `options` may be NULL: zero is the default of every field, and `size` must be the struct's
 * sizeof. They are copied. */
#ifndef PLAIT_MODULE_H
#define PLAIT_MODULE_H

#include <plait/convolution.h>
#include <plait/nn.h>

/** A layer, or a network of them. */
typedef struct plait_module {
    uint64_t id;
} plait_module;

/** PLAIT_OK, or the error that the handle carries. */
PLAIT_API plait_status plait_module_status(plait_module module);

/** Another handle to the same module, for the caller to release or to give to a container. */
PLAIT_API plait_module plait_module_keep(plait_module module);

/** Releasing "none" or an error is PLAIT_OK; releasing twice is PLAIT_ERROR_HANDLE. */
PLAIT_API plait_status plait_module_release(plait_module module);

/* Weights. */

/** The length of the module's array of weights, or 0 for an error. */
PLAIT_API size_t plait_module_weight_count(plait_module module);

/** What plait_module_weight_info() tells. */
typedef struct plait_weight_info {
    size_t size;      /**< Set by the caller to the struct's sizeof. */
    const char *name; /**< Such as "0.weight". It lasts as long as the handle that was asked. */
    plait_shape shape;
    bool trained; /**< False for running statistics, which an optimiser must leave alone. */
} plait_weight_info;

/** Describes weight number `index`. One past the last is PLAIT_ERROR_INDEX. */
PLAIT_API plait_status plait_module_weight_info(plait_module module, size_t index,
                                                plait_weight_info *info);

/** Fills `weights` with new tensors of a float `dtype`, drawn from `key` by PyTorch's default
 *  schemes. They are owned like any returned tensor. On failure each is an error tensor, unless
 *  `module` itself is invalid. */
PLAIT_API plait_status plait_module_initialize(plait_module module, plait_device device,
                                               plait_dtype dtype, plait_tensor key,
                                               plait_tensor *weights);

/* Running. */

/** How one call applies a module. */
typedef struct plait_forward_options {
    size_t size;
    bool training; /**< Dropout drops, and batch norm uses the statistics of the batch. */
    /** For mixed precision: what layers with products convert their input and their weights to,
     *  and embeddings their result. Norms keep their weights as they are. */
    plait_dtype dtype;
    /** The random key, which dropout needs in training. Each layer folds in its own place, so give
     *  a new key at each step. Borrowed. */
    plait_tensor key;
    /** NULL, or an array as long as the weights. In training, each new running statistic is put at
     *  its weight's index by plait_assign(), so it outlives the scope and the caller releases it.
     *  The other elements are left alone. It may be the array of weights itself. */
    plait_tensor *updated;
} plait_forward_options;

/** Applies the module to `x`. `weights` are borrowed, and must have the shapes described. */
PLAIT_API plait_tensor plait_module_forward(plait_module module, const plait_tensor *weights,
                                            plait_tensor x, const plait_forward_options *options);

/* Layers. Each applies its namesake in <plait/nn.h> or <plait/convolution.h>, and has the weights
 * of its namesake in torch.nn. Sizes must be positive. */

/** "weight" (out, in), and "bias" (out) if `has_bias`. */
PLAIT_API plait_module plait_module_linear(int64_t in, int64_t out, bool has_bias);

/** "weight" (out, in / groups, taps...) and "bias" (out). `taps` has 1 or 2 axes. */
PLAIT_API plait_module plait_module_conv(int64_t in, int64_t out, plait_shape taps, bool has_bias,
                                         const plait_conv_options *options);

/** "weight" (in, out / groups, taps...) and "bias" (out). */
PLAIT_API plait_module plait_module_conv_transpose(int64_t in, int64_t out, plait_shape taps,
                                                   bool has_bias,
                                                   const plait_conv_options *options);

/** Applies plait_max_pool(). It has no weights. */
PLAIT_API plait_module plait_module_max_pool(plait_shape window, const plait_pool_options *options);
/** Applies plait_avg_pool(). It has no weights. */
PLAIT_API plait_module plait_module_avg_pool(plait_shape window, const plait_pool_options *options);

/** "weight", "bias", "running_mean" and "running_var", each (channels). PyTorch's count of batches
 *  is not kept, and it loads weights without one. `training` is taken from each forward call. */
PLAIT_API plait_module plait_module_batch_norm(int64_t channels,
                                               const plait_batch_norm_options *options);

/** "weight" and "bias", with the `shape` of the last axes. `axis_count` is ignored. */
PLAIT_API plait_module plait_module_layer_norm(plait_shape shape, bool has_bias,
                                               const plait_norm_options *options);

/** "weight", likewise. */
PLAIT_API plait_module plait_module_rms_norm(plait_shape shape, const plait_norm_options *options);

/** Does nothing except in training. */
PLAIT_API plait_module plait_module_dropout(double probability);

/** "weight" (count, size). Its input is integers. */
PLAIT_API plait_module plait_module_embedding(int64_t count, int64_t size);

/** "weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0", and so on for each layer. It gives
 *  the hidden state at every step, and starts from zeros: `options` must hold no tensors. */
PLAIT_API plait_module plait_module_lstm(int64_t in, int64_t hidden_size, size_t layer_count,
                                         bool has_bias, const plait_lstm_options *options);

/** Self-attention over (..., time, size): "in_proj_weight", "in_proj_bias", "out_proj.weight" and
 *  "out_proj.bias". `options` must hold no tensors. */
PLAIT_API plait_module plait_module_attention(int64_t size, int64_t head_count, bool has_bias,
                                              const plait_attention_options *options);

/** Adds plait_sinusoidal_encoding() of 0, 1, 2, ... to (..., time, size). */
PLAIT_API plait_module plait_module_sinusoidal_encoding(const plait_encoding_options *options);

/** Joins every axis after the first. */
PLAIT_API plait_module plait_module_flatten(void);

/** A layer without weights, such as plait_relu, plait_gelu or plait_global_avg_pool. For one that
 *  needs a context, use plait_module_custom() with no children. */
PLAIT_API plait_module plait_module_function(plait_tensor (*function)(plait_tensor x));

/** Applies plait_leaky_relu(). It has no weights. */
PLAIT_API plait_module plait_module_leaky_relu(double slope);
/** Applies plait_elu(). It has no weights. */
PLAIT_API plait_module plait_module_elu(double alpha);
/** Applies plait_softmax(). It has no weights. */
PLAIT_API plait_module plait_module_softmax(int axis);
/** Applies plait_log_softmax(). It has no weights. */
PLAIT_API plait_module plait_module_log_softmax(int axis);

/* Containers. Their weights are those of each child in turn, with the child's name and a dot in
 * front, unless that name is "". `names` may be NULL for "0", "1", ... A name of more than 255
 * bytes in all, or two weights of one name, is PLAIT_ERROR_ARGUMENT. A child that is given twice
 * has weights of its own each time. */

/** Applies each child to the result of the one before. */
PLAIT_API plait_module plait_module_sequential(const plait_module *children,
                                               const char *const *names, size_t count);

/** The body of a user's module. It runs on the calling thread in a scope of its own, and borrows
 *  its arguments, which are as plait_module_forward()'s. `options` is never NULL. */
typedef plait_tensor (*plait_forward_function)(void *context, plait_module module,
                                               const plait_tensor *weights, plait_tensor x,
                                               const plait_forward_options *options);

/** A module that `function` computes from its children. `context` must last as long as the module
 *  or any container of it. */
PLAIT_API plait_module plait_module_custom(plait_forward_function function, void *context,
                                           const plait_module *children, const char *const *names,
                                           size_t count);

/** Applies child number `index` of a container, given the weights and options of the container.
 *  With the same options a child drops the same elements, so to apply one again, give it another
 *  `key`. Its running statistics start from `weights` each time. */
PLAIT_API plait_tensor plait_module_forward_child(plait_module module, size_t index,
                                                  const plait_tensor *weights, plait_tensor x,
                                                  const plait_forward_options *options);

/** The options of plait_module_weight(). */
typedef struct plait_weight_options {
    size_t size;
    double mean;      /**< Of the initial values. */
    double deviation; /**< Their standard deviation: with 0, all are the mean. */
    bool uniform;     /**< Their distribution is uniform, and not normal. */
    bool untrained;   /**< An optimiser must leave it alone. */
} plait_weight_options;

/** Declares a bare weight, as a child of plait_module_custom(). It has the child's name. Applying
 *  it gives the weight, whatever `x` is. */
PLAIT_API plait_module plait_module_weight(plait_shape shape, const plait_weight_options *options);

#endif
