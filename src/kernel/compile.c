#include "kernel/compile.h"

#include "kernel/lower.h"

static void compile(Lowerer *lowerer, void *ir) {
    name_lay_out(lowerer, ir);
    compilation_lower_kernel(lowerer, ir);
}

plait_status kernel_compile(const char *source, const Target *target, Ir *ir) {
    *ir = (Ir){0};
    return compilation_conclude(compilation_run(source, target, MODE_TEMPLATE, compile, ir), target,
                                ir);
}
