/* Plait's side of the benchmarks. run.py chooses the jobs, and times the peers in the same way. */
#ifndef PLAIT_BENCH_BENCH_H
#define PLAIT_BENCH_BENCH_H

#include <plait/plait.h>

/* One workload at one size: the fields of Job in workloads.py. */
typedef struct {
    const char *name;
    int64_t rows;
    int64_t columns;
    int64_t calls; /* Between syncs. */
    double relative_tolerance;
    double absolute_tolerance;
    /* A job is run twice: to check it, and then from the same start to time it. */
    bool is_checked;
} Job;

/* Starts one repetition of a workload, in a scope of its own. */
typedef plait_status (*Call)(void *context);

/* These print the job's outcome. Each job ends with one bench_fail(), bench_skip() or bench_time().
 */

void bench_fail(const Job *job, const char *message);
void bench_skip(const Job *job, const char *reason);
/* Whether `got` is within the job's tolerance. If not, the job has failed. */
bool bench_expect(const Job *job, int64_t position, double got, double expected);
/* Of a job that is not yet marked as checked, this only prints that it passed. */
void bench_time(const Job *job, plait_device device, Call call, void *context);

/* Prints how a training began: its first losses, and the time of its first step. */
void bench_note_start(const double *losses, size_t count, double seconds);
double bench_now(void);

/* Leaves what the device holds at present out of the job's peak memory. */
void bench_count_memory_from_now(plait_device device);

/* Each of these checks or times a job, or returns false if the name is not one of its own. */

bool arrays_run(const Job *job, plait_device device);
bool training_run(const Job *job, plait_device device);
bool cnn_run(const Job *job, plait_device device);
bool gpt2_run(const Job *job, plait_device device);
bool spectrum_run(const Job *job, plait_device device);

/* Called for every job before the first one runs. */
void arrays_reserve(const Job *job);
/* Frees the inputs that arrays_run() keeps for the next job. */
void arrays_release(void);

#endif
