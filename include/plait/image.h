/* Images: sampling, resizing, warping, blurring and colour. <plait/io.h> loads and saves them.
 *
 * An image is a tensor of integers or real floats with shape (batch..., sizes..., channels). It has
 * 1 to 3 spatial `sizes`, such as (height, width), each from 1 to 2^28, and any number of batch
 * axes and channels. Each function says which argument gives the number of spatial axes. Whatever
 * has an element for each of them is in their order: (row, column), and not (x, y). To flip an
 * image, use plait_flip().
 *
 * The arithmetic is in f32, or in f64 if an argument is. Every function but plait_sample() and
 * plait_spline_filter() returns the image's dtype, and rounds and saturates if that is an integer.
 * All are lazy and have gradients. `options` may be NULL. */
#ifndef PLAIT_IMAGE_H
#define PLAIT_IMAGE_H

#include <plait/base.h>

/** How a value between pixels is made from those around it. */
typedef enum plait_sample_filter {
    PLAIT_FILTER_LINEAR = 0,  /**< From 2 pixels along each axis. */
    PLAIT_FILTER_NEAREST = 1, /**< Halfway between two, the later. */
    /** The cubic B-spline of 4 along each axis. It smooths, unless the image is the result of
     *  plait_spline_filter(). */
    PLAIT_FILTER_CUBIC = 2
} plait_sample_filter;

/** What lies outside an image a b c. */
typedef enum plait_address_mode {
    PLAIT_ADDRESS_CLAMP = 0,  /**< a a | a b c | c c */
    PLAIT_ADDRESS_REPEAT = 1, /**< b c | a b c | a b */
    PLAIT_ADDRESS_MIRROR = 2, /**< b a | a b c | c b */
    PLAIT_ADDRESS_BORDER = 3  /**< v v | a b c | v v, where v is the option `border`. */
} plait_address_mode;

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_sample_options {
    size_t size;
    plait_sample_filter filter;
    plait_address_mode address;
    /** Each axis runs from 0 to 1 between the image's outer edges, so that the centre of pixel i is
     *  at (i + 0.5) / size. Otherwise that centre is at i. */
    bool normalized;
    /** Filters with the device's texture units, whose weights may have as few as 4 bits. Where they
     *  cannot do what is asked, it is PLAIT_ERROR_UNSUPPORTED. */
    bool texture_hardware;
    double border; /**< Of every channel, in the image's units. */
} plait_sample_options;

/** The values of `image` at `coordinates`, of shape (batch..., points..., n), where n is the number
 *  of spatial axes. A batch axis of the coordinates may have size 1. The result has shape
 *  (batch..., points..., channels). It is f32, or f64 if an argument is, and is not scaled: u8
 *  gives 0 to 255. It fuses with the expression around it, and has gradients for both arguments.
 *
 *  The image has fewer than 2^31 pixels. No coordinate is an error. NaN gives NaN, and one that is
 *  more than 2^30 pixels from 0, even an infinite one, counts as that far. A NaN or infinite pixel
 *  or border spoils every value whose filter covers it, even with a weight of 0. */
PLAIT_API plait_tensor plait_sample(plait_tensor image, plait_tensor coordinates,
                                    const plait_sample_options *options);

/** The coefficients with which PLAIT_FILTER_CUBIC passes through the pixels of `image`, when it is
 *  sampled with the same `address` and `border`. The other options are ignored. The result has the
 *  image's shape, and is f32 or f64. */
PLAIT_API plait_tensor plait_spline_filter(plait_tensor image, int spatial_rank,
                                           const plait_sample_options *options);

/** The coordinates matrix @ (p, 1) for each pixel p of an image of n `sizes`. `matrix` has shape
 *  (batch..., n, n + 1), and the result (batch..., sizes..., n). Of the options, only `normalized`
 *  counts, and applies to p. */
PLAIT_API plait_tensor plait_affine_grid(plait_tensor matrix, plait_shape sizes,
                                         const plait_sample_options *options);

/** plait_sample() at plait_affine_grid(): `matrix` takes a place in the result to one in `image`.
 *  It has either the image's batch axes or none. */
PLAIT_API plait_tensor plait_warp_affine(plait_tensor image, plait_tensor matrix, plait_shape sizes,
                                         const plait_sample_options *options);

/** The weights of plait_resize(). */
typedef enum plait_resize_filter {
    PLAIT_RESIZE_LINEAR = 0,
    PLAIT_RESIZE_NEAREST = 1, /**< Never antialiased. */
    PLAIT_RESIZE_CUBIC = 2,   /**< Catmull-Rom, which is the "bicubic" of Pillow. */
    PLAIT_RESIZE_LANCZOS = 3, /**< With 3 lobes. */
    PLAIT_RESIZE_BOX = 4      /**< The mean of the pixels whose centres it covers. */
} plait_resize_filter;

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_resize_options {
    size_t size;
    plait_resize_filter filter;
    /** The filter is not widened along an axis that shrinks, so fine detail aliases. */
    bool no_antialias;
} plait_resize_options;

/** `image` stretched to the spatial `sizes`, edge to edge, as by Pillow and by PyTorch's
 *  interpolate(antialias=True). Each channel is treated alike, so premultiply any alpha first. A
 *  NaN or infinite pixel spoils only the results in which its weight is not 0. */
PLAIT_API plait_tensor plait_resize(plait_tensor image, plait_shape sizes,
                                    const plait_resize_options *options);

/** A view of the spatial `sizes` from the pixel `start`. One that does not lie within the image is
 *  PLAIT_ERROR_SHAPE. */
PLAIT_API plait_tensor plait_crop(plait_tensor image, plait_shape start, plait_shape sizes);

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_blur_options {
    size_t size;
    plait_address_mode address;
    double border;   /**< As for plait_sample(). */
    double truncate; /**< A Gaussian ends at this many deviations: 4 by default. */
} plait_blur_options;

/** Convolves with a Gaussian that has one of `sigmas` as its standard deviation in pixels along
 *  each spatial axis, where 0 leaves the axis alone. It may reach at most 4,096 pixels. */
PLAIT_API plait_tensor plait_gaussian_blur(plait_tensor image, const double *sigmas,
                                           size_t spatial_rank, const plait_blur_options *options);

/** The mean of the `window` around each pixel, whose sizes are from 1 to 8,193. An even size
 *  reaches one pixel further back than forward. */
PLAIT_API plait_tensor plait_box_blur(plait_tensor image, plait_shape window,
                                      const plait_blur_options *options);

/** What the channels mean. Each runs from 0 to 1 in floats, to 255 in u8 and to 65535 in u16. */
typedef enum plait_color_space {
    PLAIT_COLOR_RGB = 0, /**< sRGB, as files hold it. */
    PLAIT_COLOR_RGBA = 1,
    PLAIT_COLOR_BGR = 2,
    PLAIT_COLOR_BGRA = 3,
    PLAIT_COLOR_GRAY = 4, /**< 0.299 R + 0.587 G + 0.114 B. */
    PLAIT_COLOR_GRAY_ALPHA = 5,
    PLAIT_COLOR_HSV = 6,        /**< The whole range of hue is one turn, from red. */
    PLAIT_COLOR_YCBCR = 7,      /**< JPEG's. No colour is 0.5, 128 or 32768. */
    PLAIT_COLOR_LINEAR_RGB = 8, /**< In proportion to light. */
    PLAIT_COLOR_LINEAR_RGBA = 9
} plait_color_space;

/** Converts the last axis of `image`, which is u8, u16 or a real float. Alpha is kept, dropped, or
 *  added as opaque, and never multiplied in. */
PLAIT_API plait_tensor plait_convert_color(plait_tensor image, plait_color_space from,
                                           plait_color_space to);

#endif
