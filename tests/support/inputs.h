/* Runs each case twice: with lazy inputs, which fuse away, and with evaluated ones. */
#ifndef TESTS_SUPPORT_INPUTS_H
#define TESTS_SUPPORT_INPUTS_H

#include "harness.h"

/* Whether the running case is the one with lazy inputs. */
extern bool inputs_are_lazy;

/* Each of `cases` is a case of the running test, and starts none of its own. Unless the run is
 * full, a software GPU driver runs a sample of them, as does a real GPU at the portable floor. */
void run_lazy_and_evaluated(const Test *cases, size_t count);

/* `x`, which is lazy, as it is or evaluated. */
plait_tensor input(plait_tensor x);
/* `x`, which is in memory, as it is or as a lazy product with 1. */
plait_tensor given(plait_tensor x);

#define F32(...) given(VECTOR(PLAIT_F32, __VA_ARGS__))
#define I32(...) given(VECTOR(PLAIT_I32, __VA_ARGS__))

/* Whether there is time for kernels that take a CPU many seconds: in a full run, or on a real GPU.
 */
bool target_is_thorough(void);

/* Evaluates `x`, or checks that the device refuses it by naming a limit that it passes. */
bool fits_the_device(plait_tensor x);

#endif
