/* Plait: tensor computing on CPUs and GPUs. This header includes the whole of the core library.
 *
 * These rules hold for every function, and the other headers state only the exceptions.
 *
 * Ownership. Arguments are borrowed. A returned tensor belongs to the calling thread's innermost
 * scope, or to the caller when no scope is open. So does one that is returned through a pointer,
 * which is an error tensor on failure. Scopes own only tensors: a device, kernel, program or any
 * other handle is the caller's to close or release.
 *
 * Failure. A function that returns a handle returns an error handle when it fails, and passes on
 * any error handle that it is given. A function that returns plait_status returns the cause.
 * plait_last_error() describes the first call that failed. Nothing aborts, exits or prints.
 *
 * Shapes. Where a result's shape depends on the data, the call evaluates its arguments and waits,
 * so a compiled program refuses it with PLAIT_ERROR_TRACE.
 *
 * Threads. Any thread may use any device, tensor or program. A scope belongs to one thread.
 *
 * Structs. One that begins with `size` may gain fields in later versions. Whether the library reads
 * it or fills it, start from `{.size = sizeof name}`: zero is the default of every field. A later
 * library gives its new fields their defaults. An earlier one leaves alone the fields that it does
 * not know, and fails with PLAIT_ERROR_UNSUPPORTED if it is given one that is set.
 *
 * Versions. A program that is built with these headers builds and runs with every later version.
 * Those may add functions and the values of enums, and raise limits. Names that begin with plait_
 * or PLAIT_ are reserved, and those that end in an underscore are not for programs. */
#ifndef PLAIT_PLAIT_H
#define PLAIT_PLAIT_H

#include <plait/attention.h>
#include <plait/base.h>
#include <plait/complex.h>
#include <plait/convolution.h>
#include <plait/creation.h>
#include <plait/device.h>
#include <plait/elementwise.h>
#include <plait/fft.h>
#include <plait/format.h>
#include <plait/image.h>
#include <plait/indexing.h>
#include <plait/kernel.h>
#include <plait/linalg.h>
#include <plait/manipulation.h>
#include <plait/module.h>
#include <plait/native.h>
#include <plait/nn.h>
#include <plait/random.h>
#include <plait/reduction.h>
#include <plait/scan.h>
#include <plait/sorting.h>
#include <plait/sparse.h>
#include <plait/split.h>
#include <plait/statistics.h>
#include <plait/tensor.h>
#include <plait/training.h>
#include <plait/transform.h>

#endif
