/* Convolution and pooling along 1 or 2 axes, with PyTorch's meaning and layouts: channels come
 * before the spatial axes, and a convolution does not flip its weights.
 *
 * Tensors are real floats. f16 and bf16 are summed in f32 and rounded once. Every function has
 * gradients of every order, which repeat bit for bit. `options` may be NULL. */
#ifndef PLAIT_CONVOLUTION_H
#define PLAIT_CONVOLUTION_H

#include <plait/base.h>

/** The room in the options' arrays. They have an element for each spatial axis, outermost first,
 *  and the rest are ignored. */
#define PLAIT_MAX_SPATIAL_RANK 3

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_conv_options {
    size_t size;
    int64_t stride[PLAIT_MAX_SPATIAL_RANK];   /**< 1 by default. */
    int64_t padding[PLAIT_MAX_SPATIAL_RANK];  /**< Zeros before and after. */
    int64_t dilation[PLAIT_MAX_SPATIAL_RANK]; /**< The distance between taps: 1 by default. */
    /** Added to the size of plait_conv_transpose()'s result, and less than the stride or the
     *  dilation. It must be 0 for plait_conv(). */
    int64_t output_padding[PLAIT_MAX_SPATIAL_RANK];
    int64_t groups; /**< Channels connect only within a group: 1 by default. */
} plait_conv_options;

/** Slides `weight`, of shape (out, in / groups, taps...), over `x`, of shape (batch, in, sizes...)
 *  or (in, sizes...), and adds `bias`, of shape (out), unless that is "none". The weight's rank, 3
 *  or 4, says how many axes are spatial. Along each, the result has size
 *  (size + 2 * padding - dilation * (taps - 1) - 1) / stride + 1.
 *
 *  Shapes that do not fit, or a window larger than the padded input, are PLAIT_ERROR_SHAPE.
 *  Negative options, and any above 2^24, are PLAIT_ERROR_ARGUMENT. */
PLAIT_API plait_tensor plait_conv(plait_tensor x, plait_tensor weight, plait_tensor bias,
                                  const plait_conv_options *options);

/** The gradient of plait_conv() for its input, plus `bias`. `weight` has shape (in, out / groups,
 *  taps...), and the result has size
 *  (size - 1) * stride - 2 * padding + dilation * (taps - 1) + output_padding + 1. */
PLAIT_API plait_tensor plait_conv_transpose(plait_tensor x, plait_tensor weight, plait_tensor bias,
                                            const plait_conv_options *options);

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_pool_options {
    size_t size;
    int64_t stride[PLAIT_MAX_SPATIAL_RANK];   /**< The window's size by default. */
    int64_t padding[PLAIT_MAX_SPATIAL_RANK];  /**< Before and after: at most half of the window. */
    int64_t dilation[PLAIT_MAX_SPATIAL_RANK]; /**< 1 by default. */
    /** Keeps a last window that runs past the padding, unless it starts past the input. */
    bool ceil_mode;
    /** An average leaves the padding out of its count: PyTorch's count_include_pad=False. */
    bool exclude_padding;
} plait_pool_options;

/** The largest element of each `window` along the last 1 or 2 axes of `x`, or NaN if there is one.
 *  The gradient goes to the first of equal elements, or to the last NaN. Fails as plait_conv()
 *  does. */
PLAIT_API plait_tensor plait_max_pool(plait_tensor x, plait_shape window,
                                      const plait_pool_options *options);

/** The mean of each `window` along the last 1 or 2 axes of `x`. */
PLAIT_API plait_tensor plait_avg_pool(plait_tensor x, plait_shape window,
                                      const plait_pool_options *options);

/** plait_max_pool() over the whole of each channel: from (batch, channels, sizes...), which must
 *  not be 0, to (batch, channels). */
PLAIT_API plait_tensor plait_global_max_pool(plait_tensor x);

/** plait_avg_pool() over the whole of each channel, likewise. */
PLAIT_API plait_tensor plait_global_avg_pool(plait_tensor x);

#endif
