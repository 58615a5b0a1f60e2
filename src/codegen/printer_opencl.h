/* The OpenCL C 1.2 dialect.
 *
 * The entry point takes one pointer for each buffer, to the start of its allocation, or an image
 * for a texture, and then one struct of words: a zero, each buffer's offset in units of
 * OPENCL_OFFSET_UNIT bytes, and the parameter words. These macros, defined when the source is
 * built, fit it to a device:
 *
 *   PLAIT_ARGUMENTS_IN_MEMORY  The struct comes in a buffer, as it is too large to pass by value.
 *   PLAIT_NO_FMA               The hardware has no fused multiply-add of f32.
 *   PLAIT_PTX                  The compiler is NVIDIA's. Needed for shuffles and f32 atomics. */
#ifndef PLAIT_CODEGEN_PRINTER_OPENCL_H
#define PLAIT_CODEGEN_PRINTER_OPENCL_H

#include "codegen/printer.h"

enum { OPENCL_OFFSET_UNIT = 256 };

extern const Dialect OPENCL_DIALECT;

static inline uint32_t opencl_argument_words(uint32_t buffer_count, uint32_t param_words) {
    return 1 + buffer_count + param_words;
}

#endif
