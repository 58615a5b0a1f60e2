/* Running source in the kernel language on the CPU back end, over the test's own arrays. */
#ifndef PLAIT_TESTS_CPU_KERNELS_H
#define PLAIT_TESTS_CPU_KERNELS_H

#include "support.h"

typedef struct {
    Cpu *cpu;
    Target target;
} Bench;

typedef struct {
    void *buffers[MAX_BINDINGS];
    uint32_t params[8];
    uint32_t groups[3]; /* 0 means 1. */
} Arguments;

void run_ir(const Bench *bench, const Ir *ir, Arguments arguments);
void run_kernel(const Bench *bench, const char *source, Arguments arguments);

/* Calls `check` for the CPU's own target and for the portable floor. */
void on_each_target(Cpu *cpu, void (*check)(const Bench *bench));

/* Defines `name`, a check for BUILD_TEST() whose body is run for each target. */
#define KERNEL_CHECK(name)                                                                         \
    static void name##_on(const Bench *bench);                                                     \
    static void name(Cpu *cpu) {                                                                   \
        on_each_target(cpu, name##_on);                                                            \
    }                                                                                              \
    static void name##_on(const Bench *bench)

#endif
