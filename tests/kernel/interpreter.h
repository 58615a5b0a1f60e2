/* Runs IR on the host. Threads take turns one instruction at a time, so races show, and anything
 * that the IR leaves undefined fails the test. */
#ifndef PLAIT_TESTS_KERNEL_INTERPRETER_H
#define PLAIT_TESTS_KERNEL_INTERPRETER_H

#include "kernel/ir.h"

/* A target, and how badly it behaves within what the IR allows. */
typedef struct {
    const char *name;
    Target target;
    /* The fast functions are up to 1.5 ulp off. Unless the target has exact ones, f32 square roots
     * are 2.5 ulp off and a quotient is a product with the reciprocal. */
    bool approximates;
    bool splits_fma;
    bool flushes_subnormals;
} Machine;

typedef struct {
    void *data;
    size_t bytes;
} Memory;

typedef struct {
    Memory buffers[MAX_BINDINGS];
    uint32_t params[64];
    uint32_t groups; /* 0 means 1. */
} Launch;

#define MEMORY(array) ((Memory){(array), sizeof(array)})

void interpret(const Ir *ir, const Machine *machine, const Launch *launch);

#endif
