/* WGSL as wgpu takes it.
 *
 * In group 0, binding i is buffer i, which is read-only unless the kernel writes it. The binding
 * after the last buffer is a uniform: WGSL_ZERO_WORDS words that must be zero, and then the
 * parameter words. If any buffer is a texture, a binding for each IrSampler follows. */
#ifndef PLAIT_CODEGEN_PRINTER_WGSL_H
#define PLAIT_CODEGEN_PRINTER_WGSL_H

#include "codegen/printer.h"

enum { WGSL_ZERO_WORDS = 2 };

/* Appends the source of a valid `ir`. Code for f64 uses u64 too, whatever the target says.
 *
 * WGSL lets a store to one component of a vector rewrite the others. `stores_components` promises
 * that it will not, so that memory with narrow stores can still be read in wide vectors. */
plait_status wgsl_print(const Ir *ir, const Target *target, bool stores_components, Bytes *source);

#endif
