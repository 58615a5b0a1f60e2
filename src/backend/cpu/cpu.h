/* An open CPU device: its loops, its threads and their working memory. */
#ifndef PLAIT_BACKEND_CPU_CPU_H
#define PLAIT_BACKEND_CPU_CPU_H

#include "backend/backend.h"
#include "backend/cpu/loops.h"

enum { CACHE_LINE = 64 };

typedef struct FftPlan FftPlan;

/* What a Driver of this back end points to. */
typedef struct {
    const Loops *loops;
    bool allows_blas;
    FftPlan *fft_plans; /* The most recently used first. */
    char *scratch;
    int64_t scratch_bytes;
    int64_t saved_nanoseconds; /* What threads have lately gained over working alone. */
    bool has_lost;             /* They have cost more than that once, which is forgiven. */
    uint64_t alone_until;      /* Short work stays on the calling thread until this time. */
    uint64_t timestamps[TIMESTAMP_SLOTS];
} Cpu;

/* Does tasks [first, end) as thread `thread`, counted from 0. */
typedef void (*Share)(void *context, int thread, int64_t first, int64_t end);

typedef struct {
    Cpu *cpu;
    int threads;
    bool has_long_work;
} Team;

/* The threads worth starting for `work`, counted in additions of f32 arrays' elements. The answer
 * varies with the load on the machine, so no result may depend on it. */
Team cpu_team(Cpu *cpu, double work);

/* Deals out the tasks in runs, and waits for them. */
void cpu_share(Team team, int64_t task_count, Share share, void *context);

/* Makes cpu->scratch hold at least `bytes`, aligned to a cache line. It only ever grows. */
plait_status cpu_reserve(Cpu *cpu, int64_t bytes);

/* A Memory of this back end is its own address. */
static inline char *span_data(Span span) {
    return (char *)span.memory + span.offset;
}

#endif
