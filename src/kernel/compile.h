/* The kernel language's front end. docs/kernel-language.md defines the language. */
#ifndef PLAIT_KERNEL_COMPILE_H
#define PLAIT_KERNEL_COMPILE_H

#include "kernel/ir.h"

/* Parses `source`, specialises its one kernel to `target`, simplifies and validates it. The caller
 * ends `ir` with ir_free(); on failure it is left empty. Errors in the source are
 * PLAIT_ERROR_KERNEL and begin "line:column: ". A feature or limit that the target lacks is
 * PLAIT_ERROR_UNSUPPORTED. Thread-safe. */
plait_status kernel_compile(const char *source, const Target *target, Ir *ir);

/* The text of the file `name` under kernels/, such as "map.pk", or NULL. Embedded at build time. */
const char *kernel_file(const char *name);

#endif
