/* Making, owning, evaluating and reading tensors. */
#ifndef PLAIT_TENSOR_H
#define PLAIT_TENSOR_H

#include <plait/base.h>

/** Owns the tensors that its thread makes while it is the innermost open scope. */
typedef struct plait_scope {
    uint64_t id;
} plait_scope;

/** Opens a scope on the calling thread. Only an inner one can fail to open, for lack of memory. Its
 *  tensors then go to the scope around it, and ending it reports the failure. */
PLAIT_API plait_scope plait_scope_begin(void);

/** Releases the tensors of `scope` and of any scope still open inside it. Fails with
 *  PLAIT_ERROR_HANDLE if it has ended already or is another thread's. */
PLAIT_API plait_status plait_scope_end(plait_scope scope);

/** Ends `scope`, and gives a handle to `result` that belongs to the scope around it, or to the
 *  caller if there is none. The scope ends even when `result` is an error. */
PLAIT_API plait_tensor plait_scope_return(plait_scope scope, plait_tensor result);

/** A new handle to `x` that the caller owns, whatever scopes are open. "None" gives "none". */
PLAIT_API plait_tensor plait_keep(plait_tensor x);

/** Drops a handle, also one that a scope owns. Releasing "none" or an error is PLAIT_OK; releasing
 *  twice is PLAIT_ERROR_HANDLE. */
PLAIT_API plait_status plait_release(plait_tensor x);

/** Keeps `value`, releases the handle in `*slot` (which may be "none") and puts the kept handle
 *  there, for the caller to release. If `value` is an error, the slot takes that error, so that one
 *  check after a loop is enough, and its status is returned. */
PLAIT_API plait_status plait_assign(plait_tensor *slot, plait_tensor value);

/** Copies row-major `data` to `device` before it returns. For bool, any non-zero byte is true.
 *  `data` may be NULL only if the shape is empty. */
PLAIT_API plait_tensor plait_from_host(plait_device device, plait_dtype dtype, plait_shape shape,
                                       const void *data);

/* Weak scalars have rank 0 and no device. Beside a tensor they take its device, and its dtype too
 * unless they are of a higher kind: a float with integers or bools gives f32, and an integer with
 * bools gives i64. An integer that does not fit the dtype is an error. Arithmetic among weak
 * scalars alone is done on the host in 64 bits and stays weak. They read as f64, i64 and bool. */

/** A weak floating-point scalar. */
PLAIT_API plait_tensor plait_float(double value);
/** A weak integer scalar. */
PLAIT_API plait_tensor plait_int(int64_t value);
/** A weak boolean scalar. */
PLAIT_API plait_tensor plait_bool(bool value);

/** A tensor filled with `value`: a weak scalar, or a tensor that broadcasts to `shape`. It takes no
 *  memory until it is evaluated. */
PLAIT_API plait_tensor plait_full(plait_device device, plait_dtype dtype, plait_shape shape,
                                  plait_tensor value);
/** A tensor whose contents are unspecified: the first contents of a buffer that a kernel fills. */
PLAIT_API plait_tensor plait_empty(plait_device device, plait_dtype dtype, plait_shape shape);
/** plait_full() with 0. */
PLAIT_API plait_tensor plait_zeros(plait_device device, plait_dtype dtype, plait_shape shape);
/** plait_full() with 1. */
PLAIT_API plait_tensor plait_ones(plait_device device, plait_dtype dtype, plait_shape shape);

/** start, start + step, ... up to but not including `stop`, converted to `dtype`. Fails if `step`
 *  is 0, or if an integer `dtype` cannot hold them all. */
PLAIT_API plait_tensor plait_arange(plait_device device, plait_dtype dtype, int64_t start,
                                    int64_t stop, int64_t step);

/** `x` on `device`. Between devices it evaluates `x`, waits, and copies through the host. To or
 *  from a group of devices it is lazy, and replicates or gathers. A weak scalar becomes a tensor of
 *  f32, i64 or bool. */
PLAIT_API plait_tensor plait_to_device(plait_tensor x, plait_device device);

/** PLAIT_OK for a usable tensor, else the error that it carries. Does not evaluate or wait, so an
 *  error that the device has yet to find is not seen. */
PLAIT_API plait_status plait_status_of(plait_tensor x);

/** An error tensor with a copy of `message`, which also becomes plait_last_error(). It lets a
 *  callback, a binding or a library built on Plait fail as Plait's own functions do. `status` must
 *  not be PLAIT_OK. */
PLAIT_API plait_tensor plait_error(plait_status status, const char *message);

/** The dtype that elementwise operations promote `count` tensors, at least one, to. Gives
 *  PLAIT_NO_DTYPE if they have none or one is an error. */
PLAIT_API plait_dtype plait_result_dtype(const plait_tensor *tensors, size_t count);

/** The element type, or PLAIT_NO_DTYPE for an error. */
PLAIT_API plait_dtype plait_dtype_of(plait_tensor x);

/** The shape, whose rank is -1 for an error. */
PLAIT_API plait_shape plait_shape_of(plait_tensor x);

/** The number of elements, or -1 for an error. */
PLAIT_API int64_t plait_size_of(plait_tensor x);

/** A new handle to the tensor's device, for the caller to close. "None" for a weak scalar. */
PLAIT_API plait_device plait_device_of(plait_tensor x);

/** Starts computing `x` and returns without waiting. A view shares the memory of its base. If
 *  memory runs out or a kernel does not build, nothing has changed and the call may be repeated. A
 *  failure after the work has begun, as when the device is lost, sticks to the results and to what
 *  is computed from them. */
PLAIT_API plait_status plait_eval(plait_tensor x);

/** plait_eval() of several tensors at once, so that they share work and kernels. */
PLAIT_API plait_status plait_eval_all(const plait_tensor *tensors, size_t count);

/** Evaluates `x`, waits, and copies its elements to `out` in row-major order. They are not
 *  converted, and `bytes` must be exactly their size. On failure the contents of `out` are
 *  unspecified. */
PLAIT_API plait_status plait_read(plait_tensor x, void *out, size_t bytes);

/** Reads a tensor of exactly one element, of any real dtype, as a double. */
PLAIT_API plait_status plait_read_scalar(plait_tensor x, double *out);

#endif
