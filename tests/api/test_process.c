/* The disk cache, threads, fork and exit. The program runs itself as the other processes. */
#include "support/inputs.h"

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/capability.h>
#include <sys/syscall.h>
#endif

extern char **environ;

enum { PATH_CAPACITY = 4096 };
typedef enum Outcome { RAN = 0, WRONG = 1, BUILT_SOME = 10, ALL_FROM_DISK = 11 } Outcome;

static char *own_path;

static bool sums_correctly(plait_device device, int64_t count) {
    plait_scope scope = plait_scope_begin();
    plait_tensor x = plait_copy(plait_arange(device, PLAIT_I32, 0, count, 1));
    double sum = 0;
    bool ran = plait_eval(x) == PLAIT_OK && plait_read_scalar(sum_of(x), &sum) == PLAIT_OK;
    plait_scope_end(scope);
    return ran && sum == (double)count * (double)(count - 1) / 2;
}

/* Root could otherwise write to a read-only folder. */
static void obey_permissions(void) {
#ifdef __linux__
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, held) != 0) return;
    held[0].effective &= ~(1U << CAP_DAC_OVERRIDE);
    syscall(SYS_capset, &header, held);
#endif
}

static Outcome child_computes(const char *selector) {
    obey_permissions();
    plait_device device = plait_device_open(selector);
    plait_device_stats stats = {.size = sizeof stats};
    bool right = sums_correctly(device, 100) && plait_device_measure(device, &stats) == PLAIT_OK;
    plait_device_close(device);
    if (!right) return WRONG;
    return stats.kernels_from_disk == stats.kernels_built ? ALL_FROM_DISK : BUILT_SOME;
}

static bool releases_nothing;

/* LeakSanitizer takes part of a live lavapipe pipeline for lost. */
int __lsan_is_turned_off(void) { // NOLINT(bugprone-reserved-identifier)
    return releases_nothing;
}

/* A driver is at its most fragile while it compiles, which a cache would spare it. */
static void prepare_to_leave(void) {
    releases_nothing = true;
    setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
    setenv("POCL_KERNEL_CACHE", "0", 1);
    setenv("PLAIT_CACHE_DIR", "", 1);
}

static Outcome child_leaves_work_queued(const char *selector) {
    prepare_to_leave();
    plait_tensor x = plait_ones(plait_device_open(selector), PLAIT_F32, PLAIT_SHAPE(1 << 16));
    for (int turn = 0; turn < 20; turn++) {
        x = plait_tanh(x);
        if (plait_eval(x) != PLAIT_OK) return WRONG;
    }
    return RAN;
}

static plait_device members[2];

static plait_device open_with_the_cpu(const char *selector) {
    members[0] = plait_device_open(selector);
    members[1] = plait_device_open("cpu");
    return plait_device_group(members, 2);
}

static Outcome child_leaves_exchanges_queued(const char *selector) {
    prepare_to_leave();
    plait_device group = open_with_the_cpu(selector);
    plait_tensor x =
        plait_split_over(plait_ones(group, PLAIT_F32, PLAIT_SHAPE(1 << 16)), group, 0, NULL);
    for (int turn = 0; turn < 20; turn++) {
        x = plait_div(x, sum_of(x));
        if (plait_eval(x) != PLAIT_OK) return WRONG;
    }
    return RAN;
}

static uint64_t launches_so_far(void) {
    plait_device_stats stats = {.size = sizeof stats};
    if (plait_device_measure(members[0], &stats) != PLAIT_OK) _exit(WRONG);
    return stats.kernel_launches;
}

/* Stands for the exit handlers that a driver's compiler registers as it goes. */
static void require_stillness(void) {
    const uint64_t before = launches_so_far();
    usleep(20000);
    if (launches_so_far() != before) _exit(WRONG);
}

/* The device's first kernel comes after an exchange, so it is built in the background. */
static Outcome child_leaves_a_kernel_building(const char *selector) {
    static const float zeros[1 << 12];
    prepare_to_leave();
    plait_device group = open_with_the_cpu(selector);
    plait_tensor parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] = plait_from_host(members[i], PLAIT_F32, PLAIT_SHAPE(COUNT_OF(zeros)), zeros);
    plait_tensor x = plait_replicate(plait_from_parts(group, parts, 2, 0), group);
    x = plait_split_over(plait_cos(x), group, 0, NULL);
    for (int turn = 0; turn < 20; turn++) x = plait_div(x, sum_of(x));
    if (plait_eval(x) != PLAIT_OK) return WRONG;
    usleep((useconds_t)(getpid() % 8 * 2000));
    return atexit(require_stillness) == 0 ? RAN : WRONG;
}

static pid_t start_child(char *task) {
    char *arguments[] = {own_path, task, target.info.selector, NULL};
    pid_t child = 0;
    assert_int_equal(posix_spawnp(&child, own_path, NULL, NULL, arguments, environ), 0);
    return child;
}

/* The exit status, or minus the signal that ended it. */
static int wait_for(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* Calls `visit` on everything under `path`, innermost first, and gives the number of files. */
static int for_each_entry(const char *path, void (*visit)(const char *, const struct stat *)) {
    struct stat status;
    if (lstat(path, &status) != 0) return 0;
    int files = S_ISREG(status.st_mode);
    DIR *folder = S_ISDIR(status.st_mode) ? opendir(path) : NULL;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char inner[PATH_CAPACITY];
        assert_true(snprintf(inner, sizeof inner, "%s/%s", path, entry->d_name) < PATH_CAPACITY);
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            files += for_each_entry(inner, visit);
    }
    if (folder) closedir(folder);
    if (visit) visit(path, &status);
    return files;
}

static void cut_in_half(const char *path, const struct stat *status) {
    if (S_ISREG(status->st_mode)) assert_int_equal(truncate(path, status->st_size / 2), 0);
}

static void spoil_the_middle(const char *path, const struct stat *status) {
    if (!S_ISREG(status->st_mode)) return;
    FILE *file = fopen(path, "r+b");
    assert_non_null(file);
    fseek(file, status->st_size / 2, SEEK_SET);
    fputs("spoilt", file);
    fclose(file);
}

static void erase(const char *path, const struct stat *status) {
    (void)status;
    assert_int_equal(remove(path), 0);
}

/* Several at once, of which any may find what another has just written. */
static void check_crowd(void) {
    pid_t children[16];
    int count = target.full || target_is_cpu() ? 16 : 2;
    for (int i = 0; i < count; i++) children[i] = start_child("--compute");
    for (int i = 0; i < count; i++) CHECK_RANGE(wait_for(children[i]), BUILT_SOME, ALL_FROM_DISK);
}

/* The CPU's kernels are native code, and wgpu-native cannot save a pipeline. */
static bool stores_kernels(void) {
    return !target_is_cpu() && strncmp(target.info.selector, "webgpu", 6) != 0;
}

static void check_child(Outcome expected) {
    int outcome = wait_for(start_child("--compute"));
    if (!stores_kernels())
        CHECK_RANGE(outcome, BUILT_SOME, ALL_FROM_DISK);
    else
        CHECK_EQUAL(outcome, expected);
}

static void forbid_writing(const char *path, const struct stat *status) {
    assert_int_equal(chmod(path, status->st_mode & 0555), 0);
}

static void allow_writing(const char *path, const struct stat *status) {
    assert_int_equal(chmod(path, status->st_mode | 0200), 0);
}

typedef struct Cache {
    char folder[64], usual[PATH_CAPACITY];
} Cache;

static void enter_empty_cache(Cache *cache) {
    char inner[PATH_CAPACITY];
    snprintf(cache->folder, sizeof cache->folder, "%s/plait-cache-test-XXXXXX", P_tmpdir);
    assert_non_null(mkdtemp(cache->folder));
    const char *setting = getenv("PLAIT_CACHE_DIR");
    snprintf(cache->usual, sizeof cache->usual, "%s", setting ? setting : "unset");
    snprintf(inner, sizeof inner, "%s/not/yet/made", cache->folder);
    setenv("PLAIT_CACHE_DIR", inner, 1);
}

static void leave_cache(const Cache *cache) {
    for_each_entry(cache->folder, erase);
    if (strcmp(cache->usual, "unset") != 0)
        setenv("PLAIT_CACHE_DIR", cache->usual, 1);
    else
        unsetenv("PLAIT_CACHE_DIR");
}

static void disk_cache(void) {
    if (!case_begin("crowds")) return;
    Cache cache;
    enter_empty_cache(&cache);
    const char *folder = cache.folder;
    check_crowd();
    assert_true(!stores_kernels() || for_each_entry(folder, NULL) > 0);
    check_child(ALL_FROM_DISK);
    for_each_entry(folder, cut_in_half);
    check_crowd();
    check_child(ALL_FROM_DISK);
    for_each_entry(folder, spoil_the_middle);
    check_child(BUILT_SOME);

    for_each_entry(folder, cut_in_half);
    for_each_entry(folder, forbid_writing);
    check_crowd();
    check_child(BUILT_SOME);
    for_each_entry(folder, allow_writing);
    /* Nobody can make a folder inside a file. */
    for_each_entry(folder, erase);
    FILE *in_the_way = fopen(folder, "wx");
    assert_non_null(in_the_way);
    fclose(in_the_way);
    check_child(BUILT_SOME);
    leave_cache(&cache);
}

static void exit_with_work_queued(void) {
    static char *const tasks[] = {"--leave", "--exchange", "--build"};
    enum { TASKS = COUNT_OF(tasks), MOST_AT_ONCE = 10 };
    const int runs = target.full ? 200 : target_is_cpu() ? 20 : TASKS;
    const int at_once =
        target.info.kind == PLAIT_DEVICE_DISCRETE_GPU && target.full ? MOST_AT_ONCE : TASKS;
    if (!case_begin("%d exits", runs)) return;
    for (int run = 0; run < runs; run += at_once) {
        pid_t children[MOST_AT_ONCE];
        for (int i = 0; i < at_once; i++) children[i] = start_child(tasks[i % TASKS]);
        for (int i = 0; i < at_once; i++) CHECK_EQUAL(wait_for(children[i]), RAN);
    }
}

static void *start_exchanges(void *tensor) {
    return plait_eval(*(plait_tensor *)tensor) == PLAIT_OK ? tensor : NULL;
}

static void exchanges_outlive_their_thread(void) {
    if (!case_begin("a short-lived thread")) return;
    plait_device group = open_with_the_cpu(target.info.selector);
    plait_tensor x = plait_split_over(plait_ones(group, PLAIT_I32, PLAIT_SHAPE(8)), group, 0, NULL);
    for (int turn = 0; turn < 5; turn++) x = plait_add(x, sum_of(x));
    pthread_t thread;
    void *started = NULL;
    assert_int_equal(pthread_create(&thread, NULL, start_exchanges, &x), 0);
    assert_int_equal(pthread_join(thread, &started), 0);
    assert_non_null(started);
    CHECK_VALUES(x, 9 * 9 * 9 * 9 * 9);
    plait_device_close(group);
    for (int i = 0; i < 2; i++) plait_device_close(members[i]);
}

typedef struct Holdings {
    int descriptors, threads;
    double heap_bytes;
} Holdings;

static int entries_in(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (folder && readdir(folder)) count++;
    if (folder) closedir(folder);
    return count;
}

static Holdings holdings_of_process(void) {
    Holdings holdings = {entries_in("/proc/self/fd"), entries_in("/proc/self/task"), 0};
#ifdef __GLIBC__
    const struct mallinfo2 heap = mallinfo2();
    holdings.heap_bytes = (double)(heap.uordblks + heap.hblkhd);
#endif
    return holdings;
}

/* The options make it a device of its own, which really opens and closes. */
static void open_multiply_and_close(bool is_lazy) {
    const plait_device_options options = {.size = sizeof options, .deterministic = true};
    plait_scope scope = plait_scope_begin();
    plait_device device = plait_device_open_with(target.info.selector, &options);
    plait_device_stats fresh = {.size = sizeof fresh};
    CHECK_OK(plait_device_measure(device, &fresh));
    CHECK_EQUAL(fresh.kernel_launches, 0);
    plait_tensor x = plait_ones(device, PLAIT_F32, PLAIT_SHAPE(4, 4));
    CHECK_OK(plait_device_close(device));
    if (!is_lazy) x = evaluated(x);
    CHECK_VALUES(plait_matmul(x, x), 4);
    plait_scope_end(scope);
    arrays_release();
}

static bool is_pocl(void) {
    return target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU &&
           strncmp(target.info.selector, "opencl", 6) == 0;
}

/* A real GPU takes up to half a second to open. The first turns fill the drivers' own caches. */
static void opening_again_and_again(void) {
    const int turns = target_is_cpu() || target.full ? 2000 : 2;
    if (!case_begin("%d openings", turns)) return;
    for (int turn = 0; turn < turns / 20 + 2; turn++) open_multiply_and_close(turn % 2);
    const Holdings before = holdings_of_process();
    for (int turn = 0; turn < turns; turn++) open_multiply_and_close(turn % 2);
    const Holdings after = holdings_of_process();
    CHECK_RANGE(after.descriptors, 0, before.descriptors);
    CHECK_RANGE(after.threads, 0, before.threads);
    if (is_pocl())
        printf("SKIPPED on %s: the heap, where PoCL's compiler keeps a part of each program\n",
               target.label);
    else
        CHECK_RANGE(after.heap_bytes, 0, before.heap_bytes + (1 << 18));
    printf("The heap grew by %g bytes\n", after.heap_bytes - before.heap_bytes);
}

static void sum_in_a_forked_child(void) {
    plait_device cpu = plait_device_open("cpu");
    assert_true(sums_correctly(cpu, 1 << 22));
    plait_tensor ones = input(plait_ones(cpu, PLAIT_I32, PLAIT_SHAPE(1 << 22)));
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(60);
        double sum = 0;
        plait_status status = plait_read_scalar(sum_of(ones), &sum);
        _exit(status != PLAIT_OK || sum == 1 << 22 ? RAN : WRONG);
    }
    CHECK_EQUAL(wait_for(child), RAN);
    plait_device_close(cpu);
}

/* The sum is the CPU's, whatever other driver is at work in the process. */
static void fork_after_parallel_work(void) {
    static const Test cases[] = {TEST(sum_in_a_forked_child)};
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

static bool is_refused_for_the_fork(plait_device device) {
    return plait_device_status(device) == PLAIT_ERROR_DEVICE && strstr(plait_last_error(), "fork");
}

/* With other options it would be a new device, on a driver whose threads are gone. */
static void a_forked_child_is_refused_a_gpu(void) {
    if (target_is_cpu() || !case_begin("fork")) return;
    const plait_device_options other = {.size = sizeof other, .no_fusion = true};
    assert_true(sums_correctly(target.device, 100));
    const pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        alarm(60);
        const char *selector = target.info.selector;
        const bool is_refused = is_refused_for_the_fork(plait_device_open(selector)) &&
                                is_refused_for_the_fork(plait_device_open_with(selector, &other));
        _exit(is_refused && !sums_correctly(target.device, 100) ? RAN : WRONG);
    }
    CHECK_EQUAL(wait_for(child), RAN);
}

typedef struct Worker {
    pthread_t thread;
    plait_tensor shared;
    plait_program program;
    int number, wrong;
} Worker;

FUNCTION(total, sum_of(x[0]))

enum { WORKERS = 8 };
static atomic_int workers_ready;

static void *work(void *argument) {
    Worker *worker = argument;
    workers_ready++;
    while (workers_ready < WORKERS) sched_yield();
    for (int turn = 0; turn < 30; turn++) {
        plait_scope scope = plait_scope_begin();
        int offset = worker->number + WORKERS * turn;
        if (turn == 3 + worker->number) plait_eval(worker->shared);
        plait_tensor x = plait_add(worker->shared, plait_int(offset));
        plait_tensor result = turn % 3 == 2 ? run_on(worker->program, x) : sum_of(x);
        double sum = 0, expected = 499500 + 1000 * offset;
        if (turn % 3 == 1) result = sum_of(plait_mul(gradient_of(total, NULL, x), x));
        worker->wrong += plait_read_scalar(result, &sum) != PLAIT_OK || sum != expected;
        plait_scope_end(scope);
    }
    return NULL;
}

/* Nothing has been built on a device with new options, or saved in a new folder. */
static void eight_threads_on_a_cold_cache(void) {
    Cache cache;
    enter_empty_cache(&cache);
    const plait_device_options options = {.size = sizeof options, .deterministic = true};
    plait_device cold = plait_device_open_with(target.info.selector, &options);
    Worker workers[WORKERS];
    workers_ready = 0;
    plait_tensor shared = input(plait_arange(cold, PLAIT_F32, 0, 1000, 1));
    plait_program program = plait_compile(total, NULL, 1, 0, 1);
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (Worker){.shared = shared, .program = program, .number = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < WORKERS; i++) {
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
        CHECK_EQUAL(workers[i].wrong, 0);
    }
    CHECK_OK(plait_program_release(program));
    plait_device_close(cold);
    leave_cache(&cache);
}

static void threads_share_a_tensor(void) {
    for (int turn = 0; turn < (target.full || target_is_cpu() ? 2 : 1); turn++) {
        inputs_are_lazy = turn == 0;
        if (case_begin("threads, %s", inputs_are_lazy ? "lazy" : "evaluated"))
            eight_threads_on_a_cold_cache();
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {
        TEST(threads_share_a_tensor),        TEST(disk_cache),
        TEST(exit_with_work_queued),         TEST(opening_again_and_again),
        TEST(fork_after_parallel_work),      TEST(a_forked_child_is_refused_a_gpu),
        TEST(exchanges_outlive_their_thread)};
    if (argc == 3 && strcmp(argv[1], "--compute") == 0) return child_computes(argv[2]);
    if (argc == 3 && strcmp(argv[1], "--leave") == 0) return child_leaves_work_queued(argv[2]);
    if (argc == 3 && strcmp(argv[1], "--exchange") == 0)
        return child_leaves_exchanges_queued(argv[2]);
    if (argc == 3 && strcmp(argv[1], "--build") == 0)
        return child_leaves_a_kernel_building(argv[2]);
    own_path = argv[0];
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
