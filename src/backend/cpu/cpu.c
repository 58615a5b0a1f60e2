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
    ALWAYS_SHARED_WORK = 1 << 27,
    RUNS_PER_THREAD = 16,
    MAX_SAVED_NANOSECONDS = 10000000,
    MAX_ALONE_NANOSECONDS = 500000000,
    ALONE_PER_LOST = 16,
};

Team cpu_team(Cpu *cpu, double work) {
    Team team = {cpu, 1, work >= LONG_WORK};
    /* A child of fork() would wait for ever on its parent's OpenMP threads. */
    if (work < 2 * WORK_PER_THREAD || system_fork_count() > 0) return team;
    if (work < ALWAYS_SHARED_WORK && system_nanoseconds() < cpu->alone_until) return team;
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
    if (balance == MAX_SAVED_NANOSECONDS) cpu->has_lost = false;
    if (balance >= 0) return;
    /* One loss is forgiven. A thread that has slept can be slow to start, and leaving it alone for
     * that would only let it sleep again. */
    cpu->has_lost = !cpu->has_lost;
    if (cpu->has_lost) return;
    cpu->alone_until = now + (uint64_t)min_i64(-balance * ALONE_PER_LOST, MAX_ALONE_NANOSECONDS);
}

typedef struct {
    Share share;
    void *context;
    int64_t task_count;
    int64_t taken; /* Parts, beyond each thread's first. */
} Job;

static void run_part(const Job *job, int64_t part, int64_t parts) {
    int64_t each = job->task_count / parts;
    int64_t spare = job->task_count % parts;
    int64_t first = part * each + min_i64(part, spare);
    job->share(job->context, omp_get_thread_num(), first, first + each + (part < spare));
}

/* Returns the fraction of the work that this thread did. In short work each thread gets the same
 * part every time, and so finds its data in its own cache. In long work threads come back for more,
 * so that a slow or interrupted one does less. */
static double take_parts(Team team, Job *job) {
    int threads = (int)min_i64(omp_get_num_threads(), team.threads);
    int64_t parts = min_i64(job->task_count, threads * (team.has_long_work ? RUNS_PER_THREAD : 1));
    int64_t part = omp_get_thread_num();
    /* libgomp ends and restarts threads when a team changes size, so spare ones just stand by. */
    if (part >= threads) return 0;
    int64_t done = 0;
    for (; part < parts; done++) {
        run_part(job, part, parts);
        part = team.has_long_work ? threads + __atomic_fetch_add(&job->taken, 1, __ATOMIC_RELAXED)
                                  : parts;
    }
    return (double)done / (double)parts;
}

void cpu_share(Team team, int64_t task_count, Share share, void *context) {
    if (team.threads == 1 || task_count == 1) {
        share(context, 0, 0, task_count);
        return;
    }
    Job job = {share, context, task_count, 0};
    uint64_t start = system_nanoseconds();
    int64_t time_alone = 0;
#pragma omp parallel
    {
        bool keeps_time = omp_get_thread_num() == 0;
        uint64_t begun = keeps_time ? system_nanoseconds() : 0;
        double fraction = take_parts(team, &job);
        if (keeps_time) time_alone = (int64_t)((double)(system_nanoseconds() - begun) / fraction);
    }
    uint64_t now = system_nanoseconds();
    settle(team.cpu, time_alone - (int64_t)(now - start), now);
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
