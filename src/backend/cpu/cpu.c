#include "backend/cpu/cpu.h"

#include "core/error.h"
#include "core/system.h"

#include <omp.h>
#include <string.h>

/* Some ten microseconds, against the one or two that it takes to start and join a waiting team. */
enum { WORK_PER_THREAD = 1 << 16 };

int cpu_threads(double work) {
    /* A child of fork() would wait for ever on its parent's OpenMP threads. */
    if (work < 2 * WORK_PER_THREAD || system_fork_count() > 0) return 1;
    int most = omp_get_max_threads();
    return work < (double)most * WORK_PER_THREAD ? (int)(work / WORK_PER_THREAD) : most;
}

void cpu_share(int threads, int64_t task_count, Share share, void *context) {
    if (threads == 1 || task_count == 1) {
        share(context, 0, 0, task_count);
        return;
    }
    /* libgomp ends and restarts threads when a team changes size, so spare ones just stand by. */
#pragma omp parallel
    {
        int64_t team = min_i64(omp_get_num_threads(), threads);
        int thread = omp_get_thread_num();
        int64_t each = task_count / team;
        int64_t spare = task_count % team;
        int64_t first = thread * each + min_i64(thread, spare);
        int64_t end = first + each + (thread < spare);
        if (thread < team && first < end) share(context, thread, first, end);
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
