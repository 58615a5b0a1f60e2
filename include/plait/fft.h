/* Fourier transforms of any length along any axes, with NumPy's meaning. f64 and complex128 are
 * transformed in double precision, and everything else in single. */
#ifndef PLAIT_FFT_H
#define PLAIT_FFT_H

#include <plait/base.h>

/** Which direction is divided by the number of points. */
typedef enum plait_fft_norm {
    PLAIT_FFT_BACKWARD = 0, /**< The inverse. */
    PLAIT_FFT_ORTHO = 1,    /**< Both, by its square root. */
    PLAIT_FFT_FORWARD = 2
} plait_fft_norm;

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_fft_options {
    size_t size;
    /** The number of points along each of the axes, or -1 for the default. The input is cut, or
     *  padded with zeros, to fit. */
    const int64_t *lengths;
    plait_fft_norm norm;
} plait_fft_options;

/* In all of these `options` may be NULL, and a length below 1 is PLAIT_ERROR_SHAPE. They have
 * gradients of every order. */

/** The discrete Fourier transform. An axis that is named twice is transformed twice. With no axes,
 *  it is `x` as a complex tensor. */
PLAIT_API plait_tensor plait_fft(plait_tensor x, plait_axes axes, const plait_fft_options *options);

/** The inverse of plait_fft(). */
PLAIT_API plait_tensor plait_ifft(plait_tensor x, plait_axes axes,
                                  const plait_fft_options *options);

/** plait_fft() of real `x`, keeping the first n / 2 + 1 frequencies along the last of `axes`.
 *  Complex `x` is PLAIT_ERROR_DTYPE, and no axes is PLAIT_ERROR_SHAPE. */
PLAIT_API plait_tensor plait_rfft(plait_tensor x, plait_axes axes,
                                  const plait_fft_options *options);

/** The inverse of plait_rfft(). From m frequencies, the last length is 2 * (m - 1) by default.
 *  Imaginary parts that no real signal has, at frequencies 0 and n / 2, are ignored. */
PLAIT_API plait_tensor plait_irfft(plait_tensor x, plait_axes axes,
                                   const plait_fft_options *options);

/** The real transform of a signal with Hermitian symmetry, given by its first half. */
PLAIT_API plait_tensor plait_hfft(plait_tensor x, plait_axes axes,
                                  const plait_fft_options *options);

/** The inverse of plait_hfft(). */
PLAIT_API plait_tensor plait_ihfft(plait_tensor x, plait_axes axes,
                                   const plait_fft_options *options);

/** The discrete cosine transform of `type` 1 to 4, as SciPy defines it, of each part of `x`. No
 *  axis may be named twice, and type 1 needs two points along each. */
PLAIT_API plait_tensor plait_dct(plait_tensor x, int type, plait_axes axes,
                                 const plait_fft_options *options);

/** The inverse of plait_dct() of that `type`. */
PLAIT_API plait_tensor plait_idct(plait_tensor x, int type, plait_axes axes,
                                  const plait_fft_options *options);

/** How much of a convolution to keep. */
typedef enum plait_convolve_mode {
    PLAIT_CONVOLVE_FULL = 0,
    PLAIT_CONVOLVE_SAME = 1, /**< The middle, with the size of the first operand. */
    PLAIT_CONVOLVE_VALID = 2 /**< Where one operand covers the other. */
} plait_convolve_mode;

/** The linear convolution along `axes` of two tensors of one rank. The other axes broadcast, but
 *  PLAIT_CONVOLVE_SAME cuts those too to the size of `a`. The result is f32 or wider, and its error
 *  is relative to its largest element. It is PLAIT_ERROR_SHAPE if there are no axes, or for
 *  PLAIT_CONVOLVE_VALID if neither operand is the larger along all of them. Convolving an axis of
 *  size 0 leaves it empty, or zero for PLAIT_CONVOLVE_SAME. */
PLAIT_API plait_tensor plait_fft_convolve(plait_tensor a, plait_tensor b, plait_axes axes,
                                          plait_convolve_mode mode);

/** The frequency of each of the `n` results of plait_fft(), for samples `spacing` apart. `dtype`
 *  must be a real float, `n` positive and `spacing` not 0. */
PLAIT_API plait_tensor plait_fftfreq(plait_device device, plait_dtype dtype, int64_t n,
                                     double spacing);

/** The frequency of each of the n / 2 + 1 results of plait_rfft(). */
PLAIT_API plait_tensor plait_rfftfreq(plait_device device, plait_dtype dtype, int64_t n,
                                      double spacing);

/** Moves frequency 0 to the middle of `axes`. */
PLAIT_API plait_tensor plait_fftshift(plait_tensor x, plait_axes axes);

/** The inverse of plait_fftshift(). */
PLAIT_API plait_tensor plait_ifftshift(plait_tensor x, plait_axes axes);

/** The least length from `n` up that has no prime factor above 5, and so transforms fast. It is -1
 *  if `n` is below 1 or above 2^62. */
PLAIT_API int64_t plait_fft_fast_length(int64_t n);

#endif
