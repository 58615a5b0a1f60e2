/* Your own kernels, written once in the kernel language (docs/kernel-language.md) and run on every
 * back end, also inside compiled programs. */
#ifndef PLAIT_KERNEL_H
#define PLAIT_KERNEL_H

#include <plait/transform.h>

/** Parsed source, which is compiled for each device when it first runs there. */
typedef struct plait_kernel {
    uint64_t id;
} plait_kernel;

/** Replaces the value of the file-level `const` or `typedef` called `name`. */
typedef struct plait_constant {
    const char *name;
    const char *value; /**< An expression or type in the kernel language, such as "64" or "f16". */
} plait_constant;

/** Zero is the default of every field. Set `size` to the struct's sizeof. */
typedef struct plait_kernel_options {
    size_t size;
    const plait_constant *constants;
    size_t constant_count;
    /** How to differentiate the kernel. It is given the arguments, then the results, then the
     *  cotangent of each result, and sets one gradient for each argument; it may leave any "none".
     *  Without it, a function is differentiated through its operations, and a gradient that reaches
     *  a launch is PLAIT_ERROR_UNSUPPORTED. */
    plait_function gradient;
    void *gradient_context; /**< Must last as long as the kernel and any differentiation of it. */
    /** Leaves out the check on each buffer index. One out of range may then corrupt other tensors
     *  or lose the device. A checked kernel takes one more of the device's bindings. */
    bool unchecked;
} plait_kernel_options;

/** How many groups to run along each axis. Each group has the threads that `kernel(N)` names. An
 *  axis that is not used is 1, as in {n, 1, 1}. With a 0 nothing runs, except that {n, 0, 0} is
 *  taken for a slip, and is PLAIT_ERROR_ARGUMENT. */
typedef struct plait_grid {
    int64_t x, y, z;
} plait_grid;

/** Parses `source`, which holds one `kernel` for plait_launch(), or else functions, of which the
 *  last is for plait_map(). Copies the source and the constants; `options` may be NULL. The caller
 *  owns the handle. An error in the source is PLAIT_ERROR_KERNEL, with its line and column; one
 *  that depends on the device or on the arguments' dtypes shows when the kernel is used. */
PLAIT_API plait_kernel plait_kernel_create(const char *source, const plait_kernel_options *options);

/** PLAIT_OK for a usable kernel, else the error that the handle carries. */
PLAIT_API plait_status plait_kernel_status(plait_kernel kernel);

/** Releases the handle. Tensors and programs that use the kernel go on working. Releasing "none" or
 *  an error is PLAIT_OK; releasing twice is PLAIT_ERROR_HANDLE. */
PLAIT_API plait_status plait_kernel_release(plait_kernel kernel);

/** Evaluates the arguments, starts the kernel and returns without waiting.
 *
 *  There is one argument for each `buffer`, `texture` and `param`, in their declared order.
 *  - A `const buffer` takes a tensor of its dtype, and sees the elements in row-major order.
 *  - Any other `buffer` takes such a tensor as its first contents, and its last contents become the
 *    next of `results`, of the same shape. The argument itself never changes. Pass plait_zeros(),
 *    or plait_empty() if the kernel writes every element.
 *  - A `texture` takes an image of its dtype, spatial axes and channels, that is not empty.
 *  - A `param` takes a scalar without a device, which is converted to its type.
 *
 *  At least one buffer must be writable, and all must be on one device. If the grid is empty, the
 *  results are the first contents. An index outside a buffer touches no memory, and makes reading
 *  the results fail with PLAIT_ERROR_INDEX. Results are owned like any returned tensor; on failure
 *  each is an error tensor. */
PLAIT_API plait_status plait_launch(plait_kernel kernel, plait_grid groups,
                                    const plait_tensor *arguments, size_t argument_count,
                                    plait_tensor *results, size_t result_count);

/** Applies a function such as "f32 softplus(f32 x) { return log1p(exp(x)); }" to each element of
 *  the arguments, which broadcast. It is lazy, and fuses as built-in operations do. An argument is
 *  converted to its parameter's type; an `auto` parameter takes the argument's value type. The
 *  function may branch and call others, but its loops must be `unroll for`. */
PLAIT_API plait_tensor plait_map(plait_kernel function, const plait_tensor *arguments,
                                 size_t argument_count);

#endif
