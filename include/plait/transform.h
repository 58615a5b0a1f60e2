/* Gradients and compiled programs. Both take a function from tensors to tensors, and they nest in
 * each other and in themselves. */
#ifndef PLAIT_TRANSFORM_H
#define PLAIT_TRANSFORM_H

#include <plait/base.h>

/** A function from tensors to tensors. It runs on the calling thread in a scope of its own, borrows
 *  `inputs` and sets every one of `outputs`, which the library then keeps for itself. An error
 *  tensor among the outputs, or a status other than PLAIT_OK, fails the call that ran it. */
typedef plait_status (*plait_function)(void *context, const plait_tensor *inputs,
                                       plait_tensor *outputs);

/** Runs `function`, whose one output must be a float with one element, and differentiates it.
 *  `gradients[i]` has the shape and dtype of `inputs[i]`. It is "none" for an input that is not a
 *  float or has no device, and tensors reached through `context` are constants. `value` may be
 *  NULL. Results are owned like any returned tensor; on failure each is an error tensor. At most 64
 *  differentiations can be under way in a process at once. */
PLAIT_API plait_status plait_value_and_grad(plait_function function, void *context,
                                            const plait_tensor *inputs, size_t input_count,
                                            plait_tensor *value, plait_tensor *gradients);

/** The vector-Jacobian product: plait_value_and_grad() for `output_count` outputs of any shape,
 *  where `cotangents[i]`, which broadcasts, weighs output i. A "none" cotangent leaves that output
 *  out. `outputs` may be NULL. */
PLAIT_API plait_status plait_vjp(plait_function function, void *context, const plait_tensor *inputs,
                                 size_t input_count, const plait_tensor *cotangents,
                                 size_t output_count, plait_tensor *outputs,
                                 plait_tensor *gradients);

/** `x`, as a constant to every differentiation. */
PLAIT_API plait_tensor plait_stop_gradient(plait_tensor x);

/** `value`, differentiated by `rule` instead of through the operations that made it. The rule is
 *  given `inputs`, then `value`, then the cotangent of `value`, and sets one gradient for each of
 *  `inputs`; it may leave a gradient "none". `context` must last until the differentiations under
 *  way have returned. */
PLAIT_API plait_tensor plait_custom_gradient(plait_tensor value, const plait_tensor *inputs,
                                             size_t input_count, plait_function rule,
                                             void *context);

/** A function that is traced once and then replayed. */
typedef struct plait_program {
    uint64_t id;
} plait_program;

/** Makes a program of `function`, which receives `input_count` inputs followed by `state_count`
 *  states, and sets `output_count` outputs followed by the new states. Nothing is traced until
 *  plait_run(). The caller owns the program, and `context` must last as long as it does. */
PLAIT_API plait_program plait_compile(plait_function function, void *context, size_t input_count,
                                      size_t state_count, size_t output_count);

/** PLAIT_OK for a usable program, else the error that the handle carries. */
PLAIT_API plait_status plait_program_status(plait_program program);

/** Starts one run of `program` and returns without waiting.
 *
 *  The first run with given shapes, dtypes and device calls the function to trace it; later ones
 *  replay a recorded command list. The values of tensors and of weak scalars may change freely. A
 *  program keeps its 16 latest traces. Tensors that the function reaches through its context are
 *  constants. Evaluating or reading what depends on the arguments while tracing is
 *  PLAIT_ERROR_TRACE. All tensors must be on one device.
 *
 *  `inputs` are borrowed. Each of `state` is replaced as by plait_assign(), so the caller releases
 *  the last ones, whatever scopes are open. The new value has the same shape and dtype, and the
 *  same memory if nothing else can see it. An array of no tensors may be NULL. `outputs` are owned
 *  like any returned tensor, and later runs never change them. On failure `state` is left as it
 *  was, and each output is an error tensor, unless `program` itself is invalid. If the device fails
 *  once the run has begun, reading the state gives that error.
 *
 *  Inside another trace, on tensors being differentiated (also those that a new trace reaches
 *  through its context), or if an argument is on a group of devices, it simply calls the
 *  function. */
PLAIT_API plait_status plait_run(plait_program program, const plait_tensor *inputs,
                                 plait_tensor *state, plait_tensor *outputs);

/** Releases a program and its memory. Releasing "none" or an error is PLAIT_OK; releasing twice is
 *  PLAIT_ERROR_HANDLE. */
PLAIT_API plait_status plait_program_release(plait_program program);

#endif
