/* What the tests of the CPU back end share. */
#ifndef PLAIT_TESTS_CPU_SUPPORT_H
#define PLAIT_TESTS_CPU_SUPPORT_H

#include "backend/cpu/cpu.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A seeded stream: any 64 bits, or a number in [0, limit). */
uint64_t random_bits(void);
int64_t random_below(int64_t limit);

/* Zeroed memory with no more slack than a Span must have, so that a sanitizer sees overruns. */
Span span_new(int64_t count, plait_dtype dtype);
void span_free(Span span);

/* Elements of any dtype but bool. A value must be one that an i64 or a float dtype can take. */
void span_set(Span span, plait_dtype dtype, int64_t index, double value);
double span_get(Span span, plait_dtype dtype, int64_t index);

/* `value` as an element of `dtype` would hold it. */
double rounded_to(plait_dtype dtype, double value);

typedef struct {
    void (*run)(Cpu *cpu);
} Check;

/* A test that runs `check` on a driver for each build of the loops that this processor can run. */
#define BUILD_TEST(check)                                                                          \
    {                                                                                              \
#check, on_each_build, NULL, NULL, &(Check) {                                              \
            check                                                                                  \
        }                                                                                          \
    }
void on_each_build(void **state);

#endif
