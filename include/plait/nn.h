/* The layers and losses of neural networks as functions on tensors, with PyTorch's meaning and
 * layouts. <plait/module.h> gives them named weights.
 *
 * Tensors are real floats on one device, unless said. f16 and bf16 are computed as f32 and rounded
 * once. Every function has gradients of every order. `options` may be NULL: zero is the default of
 * every field, and `size` must be the struct's sizeof. Tensors in them are borrowed. For an
 * `epsilon`, a `momentum` or a `gain` of 0, give PLAIT_ZERO. */
#ifndef PLAIT_NN_H
#define PLAIT_NN_H

#include <plait/attention.h>

/** x weight^T + bias, for `x` of shape (..., in), `weight` of (out, in), and `bias` of (out) or
 *  "none". The product may be rounded to their common dtype before the bias is added. */
PLAIT_API plait_tensor plait_linear(plait_tensor x, plait_tensor weight, plait_tensor bias);

/** The rows of `table`, of shape (count, size), at integer `indices` of any shape. An index that is
 *  negative or too large makes the result PLAIT_ERROR_INDEX when it is read. */
PLAIT_API plait_tensor plait_embedding(plait_tensor indices, plait_tensor table);

/** Zeroes each element with `probability`, and divides the others by 1 - probability. Which ones
 *  depends only on the shape and on `key`, as in <plait/random.h>. */
PLAIT_API plait_tensor plait_dropout(plait_tensor x, double probability, plait_tensor key);

/* Activations, beside plait_relu(), plait_sigmoid(), plait_tanh() and plait_softmax(). Integers
 * give f32. */

/** x where it is positive, else slope * x. PyTorch's default slope is 0.01. */
PLAIT_API plait_tensor plait_leaky_relu(plait_tensor x, double slope);
/** x where it is positive, else alpha * (exp(x) - 1). PyTorch's default alpha is 1. */
PLAIT_API plait_tensor plait_elu(plait_tensor x, double alpha);
/** x times the normal distribution function of x. */
PLAIT_API plait_tensor plait_gelu(plait_tensor x);
/** The approximation of plait_gelu() by tanh, which GPT-2 uses. */
PLAIT_API plait_tensor plait_gelu_tanh(plait_tensor x);
/** x * sigmoid(x). */
PLAIT_API plait_tensor plait_silu(plait_tensor x);
/** x * tanh(softplus(x)). */
PLAIT_API plait_tensor plait_mish(plait_tensor x);
/** log(1 + exp(x)), without overflow. */
PLAIT_API plait_tensor plait_softplus(plait_tensor x);

/* Norms. The result has the dtype of `x`, so f32 weights can serve f16 or bf16 activations.
 * `weight` and `bias` may be "none". */

/** The options of plait_layer_norm() and plait_rms_norm(). */
typedef struct plait_norm_options {
    size_t size;
    /** Added to the variance. 0 stands for 1e-5, or in plait_rms_norm() for the machine epsilon of
     *  f32, or of f64 if `x` is that. */
    double epsilon;
    /** How many of the last axes are normalised. 0 stands for the rank of `weight`, or for 1. */
    int32_t axis_count;
} plait_norm_options;

/** (x - mean) / sqrt(variance + epsilon) * weight + bias over the last axes, whose shape `weight`
 *  and `bias` have. */
PLAIT_API plait_tensor plait_layer_norm(plait_tensor x, plait_tensor weight, plait_tensor bias,
                                        const plait_norm_options *options);

/** x / sqrt(mean(x^2) + epsilon) * weight, likewise. */
PLAIT_API plait_tensor plait_rms_norm(plait_tensor x, plait_tensor weight,
                                      const plait_norm_options *options);

/** The options of plait_batch_norm(). */
typedef struct plait_batch_norm_options {
    size_t size;
    double epsilon;  /**< 0 stands for 1e-5. */
    double momentum; /**< The batch's share in the new running statistics. 0 stands for 0.1. */
    bool training;   /**< Normalises by the batch's statistics, and not by the running ones. */
} plait_batch_norm_options;

/** Normalises each channel of `x`, of shape (batch, channels, ...). The other tensors have shape
 *  (channels). In training, a channel must have more than one element, and `running_mean` and
 *  `running_variance` may both be "none".
 *
 *  `new_statistics` is NULL, or receives two tensors: the running mean and the running unbiased
 *  variance after this batch. They are constants to differentiation, and unchanged or "none" where
 *  there is nothing to update. */
PLAIT_API plait_tensor plait_batch_norm(plait_tensor x, plait_tensor running_mean,
                                        plait_tensor running_variance, plait_tensor weight,
                                        plait_tensor bias, const plait_batch_norm_options *options,
                                        plait_tensor *new_statistics);

/* Sequences. */

/** The options of plait_lstm(). */
typedef struct plait_lstm_options {
    size_t size;
    bool batch_first; /**< The input and the result are (batch, time, ...). */
    /** The state before the first step: each (layers, batch, hidden size), or "none" for zeros. */
    plait_tensor hidden;
    plait_tensor cell;
} plait_lstm_options;

/** Runs `layer_count` LSTMs, one on top of another, over `x` of shape (time, batch, in), and gives
 *  the last one's hidden state at each of at least one steps: (time, batch, hidden size).
 *
 *  `weights` holds four tensors for each layer: weight_ih (4 * hidden size, the layer's input
 *  size), weight_hh (4 * hidden size, hidden size), bias_ih and bias_hh (4 * hidden size, or
 *  "none"). The gates are in the order input, forget, cell, output. Products and the hidden state
 *  are rounded to the common dtype at each step. `final_state` is NULL, or receives two tensors:
 *  the hidden and the cell state after the last step. Steps times layers may be at most 2^16. */
PLAIT_API plait_tensor plait_lstm(plait_tensor x, const plait_tensor *weights, size_t layer_count,
                                  const plait_lstm_options *options, plait_tensor *final_state);

/** Projects `query`, of shape (..., queries, size), and `key` and `value`, of (..., keys, size),
 *  applies plait_attention() to each of `head_count` heads, and projects the joined heads.
 *
 *  `weights` holds four tensors: in_proj_weight (3 * size, size), in_proj_bias (3 * size, or
 *  "none"), out_proj.weight (size, size) and out_proj.bias (size, or "none"). `mask` and `options`
 *  are those of plait_attention(): unlike in PyTorch's MultiheadAttention, a bool mask is true
 *  where a key is seen. If the three inputs are one tensor, they are projected by one product. */
PLAIT_API plait_tensor plait_multi_head_attention(plait_tensor query, plait_tensor key,
                                                  plait_tensor value, const plait_tensor *weights,
                                                  int64_t head_count, plait_tensor mask,
                                                  const plait_attention_options *options);

/** Of `size` features, pair i turns by the angle position * base^(-2 i / size). */
typedef struct plait_encoding_options {
    size_t size;
    double base; /**< 0 stands for 10000. */
    /** Pair i is features i and i + size / 2, as in Llama, rather than 2 i and 2 i + 1. */
    bool split_halves;
} plait_encoding_options;

/** The sine and cosine of each pair's angle, for `positions`, which are integers or floats on a
 *  device. The result has one more axis, of an even `size`, and a float `dtype`. */
PLAIT_API plait_tensor plait_sinusoidal_encoding(plait_tensor positions, int64_t size,
                                                 plait_dtype dtype,
                                                 const plait_encoding_options *options);

/** Turns each pair of features of `x`, of shape (..., time, an even size), by its angle.
 *  `positions` broadcasts to (..., time), or is "none" for 0, 1, 2, ... */
PLAIT_API plait_tensor plait_rotary_encoding(plait_tensor x, plait_tensor positions,
                                             const plait_encoding_options *options);

/* Losses. That of f16 or bf16 is f32, so that it can be summed and scaled safely. */

/** How the losses of elements become the result. */
typedef enum plait_loss_reduction {
    PLAIT_LOSS_MEAN = 0,
    PLAIT_LOSS_SUM = 1,
    PLAIT_LOSS_NONE = 2,      /**< The loss of each element. */
    PLAIT_LOSS_BATCH_MEAN = 3 /**< The sum, divided by the size of the first axis. */
} plait_loss_reduction;

/** Setting a field that the loss does not name is PLAIT_ERROR_ARGUMENT. All take `reduction`. */
typedef struct plait_loss_options {
    size_t size;
    plait_loss_reduction reduction;
    plait_tensor weight;          /**< Of each class or element, as the loss says. */
    plait_tensor positive_weight; /**< For the binary cross-entropy. */
    double delta;                 /**< For plait_huber_loss(). */
    double label_smoothing;       /**< The share of each target that is spread over all classes. */
    /** Targets of this class count for nothing. It is -100 unless `has_ignore_index` is set. */
    int64_t ignore_index;
    bool has_ignore_index;
    bool classes_last; /**< The classes are along the last axis, and not the second. */
    bool log_target;   /**< For plait_kl_divergence(). */
} plait_loss_options;

/** (x - target)^2, for tensors of one shape. */
PLAIT_API plait_tensor plait_mse_loss(plait_tensor x, plait_tensor target,
                                      const plait_loss_options *options);

/** Half of plait_mse_loss() for differences up to `delta`, 1 by default, and linear beyond. */
PLAIT_API plait_tensor plait_huber_loss(plait_tensor x, plait_tensor target,
                                        const plait_loss_options *options);

/** The cross-entropy between `target`, which holds probabilities or bools, and sigmoid(logits), of
 *  the same shape. `weight` scales each element's loss, and `positive_weight` the part of it that
 *  is due to the positive class. Both broadcast to that shape. */
PLAIT_API plait_tensor plait_binary_cross_entropy_with_logits(plait_tensor logits,
                                                              plait_tensor target,
                                                              const plait_loss_options *options);

/** The cross-entropy between `target` and the softmax of `logits`, of shape (batch, classes, ...)
 *  or (classes). `target` holds probabilities in the same shape, or integer classes in that shape
 *  without the axis of classes. A class that is out of range makes the result PLAIT_ERROR_INDEX
 *  when it is read.
 *
 *  It takes `weight`, of shape (classes), `label_smoothing`, `classes_last`, and for integers
 *  `ignore_index`. For integers, the mean divides by the total weight of the targets that count. */
PLAIT_API plait_tensor plait_cross_entropy(plait_tensor logits, plait_tensor target,
                                           const plait_loss_options *options);

/** plait_cross_entropy() for integer classes, from the result of plait_log_softmax(). It takes
 *  `weight`, `ignore_index` and `classes_last`. */
PLAIT_API plait_tensor plait_nll_loss(plait_tensor log_probabilities, plait_tensor target,
                                      const plait_loss_options *options);

/** target * (log(target) - log_probabilities), or 0 where the target is 0, for tensors of one
 *  shape. With `log_target`, it is given as logarithms too. The Kullback-Leibler divergence of each
 *  sample is averaged by PLAIT_LOSS_BATCH_MEAN. */
PLAIT_API plait_tensor plait_kl_divergence(plait_tensor log_probabilities, plait_tensor target,
                                           const plait_loss_options *options);

/* Initial weights, of shape (out, in, taps...). The fan in is in * taps, and the fan out is
 * out * taps. `key` is as in <plait/random.h>. */

/** The options of plait_kaiming() and plait_xavier(). */
typedef struct plait_init_options {
    size_t size;
    double gain;  /**< 0 stands for sqrt(2) in plait_kaiming(), and for 1 in plait_xavier(). */
    bool normal;  /**< The distribution is normal, and not uniform. */
    bool fan_out; /**< plait_kaiming() divides by the fan out. */
} plait_init_options;

/** Random numbers with mean 0 and standard deviation gain / sqrt(fan in). */
PLAIT_API plait_tensor plait_kaiming(plait_device device, plait_dtype dtype, plait_shape shape,
                                     plait_tensor key, const plait_init_options *options);

/** Random numbers with mean 0 and standard deviation gain * sqrt(2 / (fan in + fan out)). */
PLAIT_API plait_tensor plait_xavier(plait_device device, plait_dtype dtype, plait_shape shape,
                                    plait_tensor key, const plait_init_options *options);

#endif
