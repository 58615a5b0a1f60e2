/* The workloads that are one expression of two random matrices, each with its f64 reference. */
#ifndef PLAIT_BENCH_EXPRESSIONS_H
#define PLAIT_BENCH_EXPRESSIONS_H

#include "bench.h"

/* The inputs, on the host. */
typedef struct {
    const float *a;
    const float *b;
    int64_t rows;
    int64_t columns;
} Inputs;

typedef struct {
    const char *name;
    plait_tensor (*expression)(plait_tensor a, plait_tensor b);
    double (*reference)(const Inputs *in, int64_t position);
    int64_t samples;
    bool reads_result; /* The time includes bringing the result to the host. */
    /* Checks the whole result, where one element's reference would cost as much. May be NULL. */
    bool (*verify)(const Job *job, const Inputs *in, const float *result);
    /* Makes the operands from the random matrices, outside the time. May be NULL. */
    void (*prepare)(plait_tensor *a, plait_tensor *b);
} Workload;

/* A name such as softmax:odd that has no entry of its own is a size of what precedes the colon.
 * NULL if there is neither. */
const Workload *workload_named(const char *name);

/* Laid out in `shape`, as a whole buffer and not a part of one. */
plait_tensor first_elements(plait_tensor x, plait_shape shape);

#endif
