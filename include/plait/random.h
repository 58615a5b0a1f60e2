/* Counter-based random numbers. There is no hidden state: one key gives one stream.
 *
 * A key is a weak integer, such as plait_int(42), or an integer tensor of rank 0. A compiled
 * program can take it as an input. Word i of a key's stream is word i % 4 of Philox4x32-10 with the
 * counter {i / 4 (low half), i / 4 (high half), 0, 0} and the key {low half, high half}. */
#ifndef PLAIT_RANDOM_H
#define PLAIT_RANDOM_H

#include <plait/base.h>

/** A new key from `key` and an integer `data`, such as a step number. Its stream is independent of
 *  the stream of `key` and of every other `data`. It is weak if both arguments are, else i64. */
PLAIT_API plait_tensor plait_random_fold(plait_tensor key, plait_tensor data);

/** The first words of the key's stream as u32, in row-major order. The same on every device. */
PLAIT_API plait_tensor plait_random_bits(plait_device device, plait_shape shape, plait_tensor key);

/** Uniform in [0, 1), in a floating-point `dtype`. The same bits on every device. */
PLAIT_API plait_tensor plait_random_uniform(plait_device device, plait_dtype dtype,
                                            plait_shape shape, plait_tensor key);

/** Normal with mean 0 and variance 1, in a floating-point `dtype`, and always finite. Devices agree
 *  up to the rounding of log and cos. */
PLAIT_API plait_tensor plait_random_normal(plait_device device, plait_dtype dtype,
                                           plait_shape shape, plait_tensor key);

/* A parameter below is a scalar, or a tensor that broadcasts to `shape`. A scalar that is out of
 * range is an error. Nothing waits to check a tensor, or the input of a compiled program. */

/** Uniform integers in [low, high), with a bias below 2^-64. The same on every device. Unchecked
 *  bounds give `low` if they are out of order, and must fit `dtype`. */
PLAIT_API plait_tensor plait_random_integers(plait_device device, plait_dtype dtype,
                                             plait_shape shape, plait_tensor key, plait_tensor low,
                                             plait_tensor high);

/** Bools that are true with `probability`, rounded down to a multiple of 2^-32. The same on every
 *  device. An unchecked one is clipped to [0, 1], and NaN counts as 0. */
PLAIT_API plait_tensor plait_random_bernoulli(plait_device device, plait_shape shape,
                                              plait_tensor key, plait_tensor probability);

/** How many of `trials` succeed, each with `probability`, in an integer or float `dtype`. It is
 *  exact in distribution, up to f32 rounding of each outcome's chance, and takes the same time for
 *  up to 2^63 - 1 trials. Devices agree but for rare elements. Unchecked parameters are clipped. It
 *  has no gradient. */
PLAIT_API plait_tensor plait_random_binomial(plait_device device, plait_dtype dtype,
                                             plait_shape shape, plait_tensor key,
                                             plait_tensor trials, plait_tensor probability);

/** Exponential with mean 1, in a floating-point `dtype`, and always finite. */
PLAIT_API plait_tensor plait_random_exponential(plait_device device, plait_dtype dtype,
                                                plait_shape shape, plait_tensor key);

/** The i64 from 0 to count - 1, fewer than 2^31, in random order: that which sorts the key's
 *  stream, read as u64. The same on every device. */
PLAIT_API plait_tensor plait_random_permutation(plait_device device, int64_t count,
                                                plait_tensor key);

#endif
