/* Checks jobs on one device and then times them, printing the lines of JSON that workers.py reads.
 */
#include "bench.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char USAGE[] =
    "usage: plait_bench [--profile] [--no-vendor-libraries] [--wait] DEVICE JOB...\n"
    "A job is NAME,ROWS,COLUMNS,CALLS,RELATIVE,ABSOLUTE. See bench/run.py.\n"
    "With --wait, a job is timed when its name comes as a line of input.\n";

/* The same as in peer.py. */
enum { WARM_UP_BATCHES = 2, MIN_BATCHES = 7, MAX_BATCHES = 2000 };
static const double WARM_UP_SECONDS = 0.05;
/* Outside CUDA, an H200's clock falls to a sixth when it has idled for a second or two, and takes
 * 0.4 s of work to recover. */
static const double IDLE_SECONDS = 0.2;
static const double CLOCK_WARM_UP_SECONDS = 1;
static const double TIMED_SECONDS = 0.2;

enum { MAX_JOBS = 256 };

static bool is_profiling;
static bool has_failed;
static bool has_passed; /* The job under way. */
static bool has_timed;
static double job_start;
static uint64_t uncounted_bytes;

static void print_string(const char *text) {
    putchar('"');
    for (; *text; text++) {
        unsigned char letter = (unsigned char)*text;
        printf(letter < ' ' || letter > '~' || letter == '"' || letter == '\\' ? "\\u%04x" : "%c",
               letter);
    }
    putchar('"');
}

/* Leaves the object open. */
static void print_field(const char *key, const char *text) {
    printf("{\"%s\": ", key);
    print_string(text);
}

static void end_line(void) {
    puts("}");
    fflush(stdout);
}

static void end_without_time(const Job *job, const char *outcome, const char *message) {
    print_field("end", job->name);
    printf(", \"%s\": ", outcome);
    print_string(message);
    end_line();
}

void bench_fail(const Job *job, const char *message) {
    has_failed = true;
    end_without_time(job, "error", message);
}

void bench_skip(const Job *job, const char *reason) {
    end_without_time(job, "skipped", reason);
}

#ifndef HAS_SPECTRUM
bool spectrum_run(const Job *job, plait_device device) {
    (void)device;
    bool is_spectrum = strncmp(job->name, "spectrum", strlen("spectrum")) == 0;
    if (is_spectrum) bench_skip(job, "this build has no plait-io");
    return is_spectrum;
}
#endif

bool bench_expect(const Job *job, int64_t position, double got, double expected) {
    double tolerance = job->absolute_tolerance + job->relative_tolerance * fabs(expected);
    if (fabs(got - expected) <= tolerance) return true;
    char message[128];
    snprintf(message, sizeof message, "wrong result at %lld: %.9g, not %.9g", (long long)position,
             got, expected);
    bench_fail(job, message);
    return false;
}

void bench_note_start(const double *losses, size_t count, double seconds) {
    printf("{\"first_seconds\": %.3f, \"losses\": ", seconds);
    for (size_t i = 0; i < count; i++) printf("%c%.9g", i ? ',' : '[', losses[i]);
    putchar(']');
    end_line();
}

double bench_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

typedef struct {
    plait_device device;
    Call call;
    void *context;
    int64_t calls;
} Batch;

static plait_status run_batch(const Batch *batch) {
    for (int64_t i = 0; i < batch->calls; i++) {
        plait_scope scope = plait_scope_begin();
        plait_status status = batch->call(batch->context);
        plait_scope_end(scope);
        if (status != PLAIT_OK) return status;
    }
    return plait_device_sync(batch->device);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median seconds of a call, over at least so many batches and seconds. NaN on failure. */
static double time_batches(const Batch *batch, size_t min_batches, double min_seconds) {
    static double seconds[MAX_BATCHES];
    size_t count = 0;
    double end = bench_now() + min_seconds;
    while (count < min_batches || (count < MAX_BATCHES && bench_now() < end)) {
        double start = bench_now();
        if (run_batch(batch) != PLAIT_OK) return NAN;
        seconds[count++] = (bench_now() - start) / (double)batch->calls;
    }
    qsort(seconds, count, sizeof seconds[0], compare_doubles);
    return (seconds[(count - 1) / 2] + seconds[count / 2]) / 2;
}

static plait_status print_kernels(const Batch *batch) {
    plait_device_stats stats = {.size = sizeof stats};
    plait_status status = plait_device_profile(batch->device, true);
    if (status == PLAIT_OK) status = run_batch(batch);
    if (status == PLAIT_OK) status = plait_device_measure(batch->device, &stats);
    for (size_t i = 0; i < stats.kernels_built && status == PLAIT_OK; i++) {
        plait_kernel_info kernel = {.size = sizeof kernel};
        status = plait_device_kernel(batch->device, i, &kernel);
        if (status != PLAIT_OK || !kernel.timed_launches) continue;
        print_field("kernel", kernel.name);
        printf(", \"launches\": %g, \"ms\": %.6g",
               (double)kernel.timed_launches / (double)batch->calls,
               1e3 * kernel.timed_seconds / (double)batch->calls);
        end_line();
    }
    plait_device_profile(batch->device, false);
    return status;
}

static plait_device_stats stats_of(plait_device device) {
    plait_device_stats stats = {.size = sizeof stats};
    plait_device_measure(device, &stats);
    return stats;
}

void bench_count_memory_from_now(plait_device device) {
    plait_device_sync(device);
    uncounted_bytes = stats_of(device).bytes_in_use;
}

static double warm_up_seconds(plait_device device) {
    plait_device_info info = {.size = sizeof info};
    plait_device_describe(device, &info);
    bool has_clock =
        info.kind == PLAIT_DEVICE_DISCRETE_GPU || info.kind == PLAIT_DEVICE_INTEGRATED_GPU;
    bool was_idle = !has_timed || bench_now() - job_start > IDLE_SECONDS;
    has_timed = true;
    return has_clock && was_idle && strncmp(info.selector, "cuda", 4) != 0 ? CLOCK_WARM_UP_SECONDS
                                                                           : WARM_UP_SECONDS;
}

void bench_time(const Job *job, plait_device device, Call call, void *context) {
    has_passed = true;
    if (!job->is_checked) {
        print_field("checked", job->name);
        end_line();
        return;
    }
    const Batch batch = {device, call, context, job->calls};
    plait_device_trim(device); /* Forgets the peak that the check reached. */
    double seconds = time_batches(&batch, WARM_UP_BATCHES, warm_up_seconds(device));
    if (!isnan(seconds)) seconds = time_batches(&batch, MIN_BATCHES, TIMED_SECONDS);
    if (isnan(seconds) || (is_profiling && print_kernels(&batch) != PLAIT_OK)) {
        bench_fail(job, plait_last_error());
        return;
    }
    print_field("end", job->name);
    printf(", \"ms\": %.6g, \"peak_bytes\": %.0f", 1e3 * seconds,
           (double)stats_of(device).peak_bytes_in_use - (double)uncounted_bytes);
    end_line();
}

/* Cuts `text` off after the name. */
static bool parse_job(char *text, Job *job) {
    char *cursor = strchr(text, ',');
    if (!cursor) return false;
    char *name_end = cursor;
    double fields[5] = {0};
    for (size_t i = 0; i < 5; i++) {
        if (*cursor != ',') return false;
        fields[i] = strtod(cursor + 1, &cursor);
        if (!(fields[i] >= (i < 3 ? 1 : 0) && fields[i] <= INT32_MAX)) return false;
    }
    *name_end = '\0';
    *job = (Job){
        text, (int64_t)fields[0], (int64_t)fields[1], (int64_t)fields[2], fields[3], fields[4],
        false};
    return *cursor == '\0';
}

typedef struct {
    const char *selector;
    plait_device_options options;
    plait_device devices[2]; /* The second allows TF32. */
    bool waits;
    Job jobs[MAX_JOBS];
    int job_count;
} Run;

static plait_device device_for(Run *run, bool allows_tf32) {
    plait_device *device = &run->devices[allows_tf32];
    run->options.allow_tf32 = allows_tf32;
    if (!device->id) *device = plait_device_open_with(run->selector, &run->options);
    return *device;
}

static void run_job(Run *run, Job *job) {
    print_field("begin", job->name);
    end_line();
    job_start = bench_now();
    has_passed = false;
    plait_device device = device_for(run, strcmp(job->name, "cnn-step") == 0);
    bench_count_memory_from_now(device);
    plait_scope scope = plait_scope_begin();
    if (plait_device_status(device) != PLAIT_OK) {
        bench_fail(job, plait_last_error());
    } else if (!arrays_run(job, device) && !training_run(job, device) && !cnn_run(job, device) &&
               !gpt2_run(job, device) && !spectrum_run(job, device)) {
        bench_fail(job, "no such workload");
    }
    plait_scope_end(scope);
    plait_device_trim(device); /* Other processes share the device. */
    /* Only this job should pay for having a second device open. */
    plait_device_close(run->devices[true]);
    run->devices[true] = (plait_device){0};
    job->is_checked = has_passed;
}

/* NULL names them all. */
static void time_jobs(Run *run, const char *name) {
    for (Job *job = run->jobs; job < run->jobs + run->job_count; job++) {
        if (job->is_checked && (!name || strcmp(name, job->name) == 0)) run_job(run, job);
    }
}

static bool next_order(char *name, int size) {
    puts("{\"ready\": true}");
    fflush(stdout);
    if (!fgets(name, size, stdin)) return false;
    name[strcspn(name, "\n")] = '\0';
    return true;
}

static bool parse_arguments(int count, char **arguments, Run *run) {
    int next = 1;
    for (; next < count; next++) {
        if (strcmp(arguments[next], "--profile") == 0) {
            is_profiling = true;
        } else if (strcmp(arguments[next], "--no-vendor-libraries") == 0) {
            run->options.no_vendor_libraries = true;
        } else if (strcmp(arguments[next], "--wait") == 0) {
            run->waits = true;
        } else {
            break;
        }
    }
    run->selector = arguments[next];
    while (++next < count) {
        Job *job = &run->jobs[run->job_count];
        if (run->job_count++ == MAX_JOBS || !parse_job(arguments[next], job)) return false;
        arrays_reserve(job);
    }
    return run->job_count > 0;
}

int main(int count, char **arguments) {
    Run run = {.options = {.size = sizeof run.options}};
    if (!parse_arguments(count, arguments, &run)) {
        fputs(USAGE, stderr);
        return EXIT_FAILURE;
    }
    plait_device_info info = {.size = sizeof info};
    if (plait_device_describe(device_for(&run, false), &info) == PLAIT_OK) {
        print_field("about", info.name);
        end_line();
    }
    for (int i = 0; i < run.job_count; i++) run_job(&run, &run.jobs[i]);
    char name[64];
    while (run.waits && next_order(name, sizeof name)) time_jobs(&run, name);
    if (!run.waits) time_jobs(&run, NULL);
    arrays_release();
    plait_device_close(run.devices[0]);
    return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
