/* An open CPU device: its loops, its threads and their working memory. */
#ifndef PLAIT_BACKEND_CPU_CPU_H
#define PLAIT_BACKEND_CPU_CPU_H

#include "backend/backend.h"
#include "backend/cpu/loops.h"

enum { CACHE_LINE = 64 };

/* What a Driver of this back end points to. */
typedef struct {
    const Loops *loops;
    bool allows_blas;
    char *scratch;
    int64_t scratch_bytes;
    uint64_t timestamps[TIMESTAMP_SLOTS];
} Cpu;

/* Does tasks [first, end) as thread `thread`, counted from 0. */
typedef void (*Share)(void *context, int thread, int64_t first, int64_t end);

/* How many threads are worth starting for `work`, counted in additions of f32 arrays' elements. */
int cpu_threads(double work);

/* Deals out the tasks, in one run to each of at most `threads` threads, and waits for them. */
void cpu_share(int threads, int64_t task_count, Share share, void *context);

/* Makes cpu->scratch hold at least `bytes`, aligned to a cache line. It only ever grows. */
plait_status cpu_reserve(Cpu *cpu, int64_t bytes);

/* A Memory of this back end is its own address. */
static inline char *span_data(Span span) {
    return (char *)span.memory + span.offset;
}

#endif
