/* What the tests of the kernel language share. */
#ifndef PLAIT_TESTS_KERNEL_SUPPORT_H
#define PLAIT_TESTS_KERNEL_SUPPORT_H

#include "interpreter.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

enum { FULL, FLOOR, FLOOR_WITH_F64, MACHINE_COUNT };

/* FULL has every feature. FLOOR has none and is as rough as can be. FLOOR_WITH_F64 differs from it
 * in having f64 and subnormals. */
extern const Machine MACHINES[MACHINE_COUNT];

#define FOR_EACH_MACHINE(machine)                                                                  \
    for (const Machine *(machine) = MACHINES; (machine) < MACHINES + MACHINE_COUNT; (machine)++)

/* Formats into one of a few buffers that are used in turn. */
const char *text(const char *format, ...) PRINTF_LIKE(1, 2);

/* These fail the test if the source does not compile. */
Ir compile(const Machine *machine, const char *source);
void run(const Machine *machine, const char *source, Launch launch);
size_t count_ops(const Machine *machine, const char *source, IrOp op);

/* results[i] is `expression` of a[i] and b[i]. Each element is the bits of a value, zero-extended,
 * and goes through a buffer of its dtype. */
void evaluate(const Machine *machine, const char *expression, plait_dtype from, plait_dtype to,
              const uint64_t *a, const uint64_t *b, uint64_t *results, size_t count);

/* The same sequence in every run. */
uint64_t random_bits(void);

bool machine_has(const Machine *machine, plait_dtype dtype);

#endif
