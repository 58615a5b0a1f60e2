#include "backend/cpu/cpu.h"

#include "core/error.h"
#include "core/system.h"

#include <omp.h>
#include <string.h>

enum {
    /* Some ten microseconds, against one or two to start and join a waiting team. */
    WORK_PER_THREAD = 1 << 16,
    /* Some milliseconds: about a time slice of the operating system. */
    LONG_WORK = 1 << 25,
    RUNS_PER_THREAD = 16,
    MAX_SAVED_NANOSECONDS = 10000000,
    MAX_ALONE_NANOSECONDS = 500000000,
    ALONE_PER_LOST = 16,
};

Team cpu_team(Cpu *cpu, double work) {
    Team team = {cpu, 1, work >= LONG_WORK};
    /* A child of fork() would wait for ever on its parent's OpenMP threads. */
    if (work < 2 * WORK_PER_THREAD || system_fork_count() > 0) return team;
    if (!team.has_long_work && system_nanoseconds() < cpu->alone_until) return team;
    int most = omp_get_max_threads();
    team.threads = work < (double)most * WORK_PER_THREAD ? (int)(work / WORK_PER_THREAD) : most;
    return team;
}

/* On a busy machine, a thread that has no processor holds up its team for a whole time slice, which
 * makes short work a hundred times slower. Once that has cost more than threads have saved, they
 * are left alone for long enough that trying them again is a small part of the time. */
static void settle(Cpu *cpu, int64_t saved, uint64_t now) {
    int64_t balance = min_i64(cpu->saved_nanoseconds + saved, MAX_SAVED_NANOSECONDS);
    cpu->saved_nanoseconds = max_i64(balance, 0);
    if (balance >= 0) return;
    cpu->alone_until = now + (uint64_t)min_i64(-balance * ALONE_PER_LOST, MAX_ALONE_NANOSECONDS);
}

static void run_part(int64_t part, int64_t parts, int64_t task_count, Share share, void *context) {
    int64_t each = task_count / parts;
    int64_t spare = task_count % parts;
    int64_t first = part * each + min_i64(part, spare);
    share(context, omp_get_thread_num(), first, first + each + (part < spare));
}

/* Each thread gets the same part every time, and so finds its data in its own cache. */
static void share_short_work(Team team, int64_t task_count, Share share, void *context) {
    uint64_t start = system_nanoseconds();
    int64_t time_alone = 0;
#pragma omp parallel
    {
        int64_t parts = min_i64(min_i64(omp_get_num_threads(), team.threads), task_count);
        int thread = omp_get_thread_num();
        uint64_t begun = thread == 0 ? system_nanoseconds() : 0;
        if (thread < parts) run_part(thread, parts, task_count, share, context);
        if (thread == 0) time_alone = parts * (int64_t)(system_nanoseconds() - begun);
    }
    uint64_t now = system_nanoseconds();
    settle(team.cpu, time_alone - (int64_t)(now - start), now);
}

/* Threads come back for more, so that a slow or interrupted one does less. */
static void share_long_work(Team team, int64_t task_count, Share share, void *context) {
    int64_t parts = min_i64(task_count, team.threads * RUNS_PER_THREAD);
    int64_t next = 0;
#pragma omp parallel
    while (omp_get_thread_num() < team.threads) {
        int64_t part = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
        if (part >= parts) break;
        run_part(part, parts, task_count, share, context);
    }
}

/* libgomp ends and restarts threads when a team changes size, so spare ones just stand by. */
void cpu_share(Team team, int64_t task_count, Share share, void *context) {
    if (team.threads == 1 || task_count == 1) {
        share(context, 0, 0, task_count);
    } else if (team.has_long_work) {
        share_long_work(team, task_count, share, context);
    } else {
        share_short_work(team, task_count, share, context);
    }
}

plait_status cpu_reserve(Cpu *cpu, int64_t bytes) {
    if (bytes <= cpu->scratch_bytes) return PLAIT_OK;
    bytes += bytes / 4;
    char *scratch = system_allocate((size_t)bytes);
    if (!scratch) {
        return FAIL(PLAIT_ERROR_MEMORY, "out of host memory for %lld bytes of working space",
                    (long long)bytes);
    }
    /* Loops compute on the padding after a block, which must not be uninitialised. */
    memset(scratch, 0, (size_t)bytes);
    system_free(cpu->scratch);
    cpu->scratch = scratch;
    cpu->scratch_bytes = bytes;
    return PLAIT_OK;
}
