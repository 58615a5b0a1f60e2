/* Many threads at once on shared devices, tensors, kernels, programs and groups. It is made to run
 * under ThreadSanitizer too. */
#include "support/harness.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 6, COUNT = 1000, SUM = COUNT * (COUNT - 1) / 2 };

/* The harness is for one thread, so a turn only tells whether all was well. */
typedef bool (*Turn)(int thread, int number);

typedef struct {
    pthread_t thread;
    Turn turn;
    int index, turn_count;
    char complaint[256];
} Worker;

static struct {
    plait_tensor counting; /* Lazy at first. */
    plait_device host, group;
    plait_kernel kernel;
    plait_program program;
    plait_module module;
    _Atomic uint64_t passed_on; /* A kept tensor. */
} shared;

static void *work(void *argument) {
    Worker *worker = argument;
    for (int number = 0; number < worker->turn_count && !*worker->complaint; number++) {
        plait_scope scope = plait_scope_begin();
        if (!worker->turn(worker->index, number))
            snprintf(worker->complaint, sizeof worker->complaint, "turn %d: %s", number,
                     plait_last_error());
        /* The last scope is left for the end of the thread to close. */
        if (number + 1 < worker->turn_count) plait_scope_end(scope);
    }
    return NULL;
}

static void run_threads(Turn turn, int turn_count) {
    Worker workers[THREADS];
    shared.counting = counting(PLAIT_I32, COUNT);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (Worker){.turn = turn, .index = i, .turn_count = turn_count};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        if (*workers[i].complaint) case_fail("thread %d, %s", i, workers[i].complaint);
}

static bool sums_to(plait_tensor x, double expected) {
    double sum = 0;
    return plait_read_scalar(sum_of(x), &sum) == PLAIT_OK && sum == expected;
}

static bool compute_or_manage(int thread, int number) {
    plait_device_stats stats = {.size = sizeof stats};
    plait_kernel_info info = {.size = sizeof info};
    if (!sums_to(plait_add(shared.counting, plait_int(thread)), SUM + COUNT * thread)) return false;
    switch ((thread + number) % 6) {
    case 0: return plait_eval(shared.counting) == PLAIT_OK;
    case 1: return plait_device_trim(target.device) == PLAIT_OK;
    case 2: return plait_device_sync(target.device) == PLAIT_OK;
    case 3: return plait_device_profile(target.device, number % 2) == PLAIT_OK;
    case 4: return plait_device_kernel(target.device, 0, &info) == PLAIT_OK && *info.name;
    default: return plait_device_measure(target.device, &stats) == PLAIT_OK;
    }
}

static void one_device(void) {
    run_threads(compute_or_manage, 30);
    CHECK_OK(plait_device_profile(target.device, false));
}

/* Each thread gets the verdict on its own index, and its own message. */
static bool take_in_or_out_of_range(int thread, int number) {
    const bool is_bad = (thread + number) % 3 == 0;
    const int32_t index = is_bad ? COUNT : thread;
    plait_tensor taken = plait_take(
        shared.counting, plait_from_host(target.device, PLAIT_I32, PLAIT_SHAPE(1), &index), 0);
    int32_t value = -1;
    const plait_status status = plait_read(taken, &value, sizeof value);
    if (is_bad ? status != PLAIT_ERROR_INDEX : status != PLAIT_OK || value != thread) return false;
    char text[16];
    snprintf(text, sizeof text, "(%d)", 2000 + thread);
    return plait_status_of(plait_reshape(taken, PLAIT_SHAPE(2000 + thread))) != PLAIT_OK &&
           strstr(plait_last_error(), text);
}

static void errors(void) {
    run_threads(take_in_or_out_of_range, 40);
}

/* A handle may go while another thread reads it, which then has the value or finds it stale. */
static bool pass_on_or_read(int thread, int number) {
    if (thread % 2 == 0) {
        const plait_tensor fresh = plait_keep(plait_add(shared.counting, plait_int(number)));
        return plait_release((plait_tensor){atomic_exchange(&shared.passed_on, fresh.id)}) ==
               PLAIT_OK;
    }
    int32_t values[COUNT];
    const plait_status status = plait_read((plait_tensor){shared.passed_on}, values, sizeof values);
    return status == PLAIT_OK ? values[COUNT - 1] - values[0] == COUNT - 1
                              : status == PLAIT_ERROR_HANDLE;
}

static void kept_tensors(void) {
    run_threads(pass_on_or_read, 100);
    CHECK_OK(plait_release((plait_tensor){atomic_exchange(&shared.passed_on, 0)}));
}

static plait_status accumulate(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    plait_launch(shared.kernel, (plait_grid){1, 1, 1}, (plait_tensor[]){x[0], x[1]}, 2, outputs, 1);
    return PLAIT_OK;
}

static plait_status apply_module(void *context, const plait_tensor *x, plait_tensor *outputs) {
    outputs[0] = sum_of(plait_module_forward(shared.module, x, *(plait_tensor *)context, NULL));
    return PLAIT_OK;
}

static bool run_user_code(int thread, int number) {
    const plait_tensor input = part_of(shared.counting, number, number + 1);
    plait_tensor state = plait_keep(ZEROS(PLAIT_I32, 1 + thread % 2));
    for (int run = 0; run < 3; run++) plait_run(shared.program, &input, &state, NULL);
    const bool has_run = sums_to(state, 3 * number);
    plait_release(state);
    plait_tensor x = plait_full(target.device, PLAIT_F32, PLAIT_SHAPE(1, 4), plait_int(thread));
    return has_run && sums_to(gradient_of(apply_module, &x, ONES(PLAIT_F32, 2, 4)), 8 * thread);
}

static void programs_kernels_and_gradients(void) {
    shared.kernel = plait_kernel_create(
        "const buffer i32 x; buffer i32 y; kernel(1) void add() { y[0] += x[0]; }", NULL);
    shared.program = plait_compile(accumulate, NULL, 1, 1, 0);
    shared.module = plait_module_linear(4, 2, false);
    run_threads(run_user_code, 10);
    CHECK_OK(plait_module_release(shared.module));
    CHECK_OK(plait_program_release(shared.program));
    CHECK_OK(plait_kernel_release(shared.kernel));
}

static bool exchange(int thread, int number) {
    plait_tensor x = plait_split_over(shared.counting, shared.group, 0, NULL);
    plait_tensor shifted = plait_add(x, plait_max(x, PLAIT_ALL_AXES));
    if (plait_eval(shifted) != PLAIT_OK) return false;
    switch ((thread + number) % 3) {
    case 0: return plait_device_sync(shared.group) == PLAIT_OK;
    case 1: return sums_to(plait_to_device(shared.counting, shared.host), SUM);
    default: return sums_to(shifted, 3 * SUM);
    }
}

static void groups(void) {
    shared.host = plait_device_open("cpu");
    shared.group =
        plait_device_group((plait_device[]){target.device, shared.host, target.device}, 3);
    run_threads(exchange, 12);
    CHECK_OK(plait_device_sync(shared.group));
    CHECK_OK(plait_device_close(shared.group));
    CHECK_OK(plait_device_close(shared.host));
}

/* Threads share each of these devices for a while, and the last to leave closes it. */
static bool open_use_and_close(int thread, int number) {
    const plait_device_options options = {
        .size = sizeof options, .deterministic = true, .allow_tf32 = (thread + number) % 2};
    plait_device device = plait_device_open_with(target.info.selector, &options);
    plait_tensor x = plait_arange(device, PLAIT_I32, 0, COUNT, 1);
    return plait_device_close(device) == PLAIT_OK && sums_to(x, SUM);
}

static void devices_come_and_go(void) {
    run_threads(open_use_and_close, target_is_cpu() ? 20 : 3);
}

/* Work that the CPU shares out among its own threads. */
static void large_work(void) {
    if (!target_is_cpu()) skip();
    enum { SIDE = 512 };
    plait_tensor x = evaluated(ONES(PLAIT_F32, SIDE, SIDE));
    CHECK_VALUES(sum_of(plait_add(x, plait_matrix_transpose(x))), 2 * SIDE * SIDE);
    CHECK_VALUES(plait_sum(plait_softmax(x, 1), PLAIT_AXES(0)), 1);
    plait_tensor steps = plait_cumulative_sum(plait_reshape(x, PLAIT_SHAPE(SIDE * SIDE)), 0, false);
    CHECK_VALUES(part_of(plait_sort(steps, 0, true), 0, 1), SIDE * SIDE);
    CHECK_VALUES(plait_max(plait_abs(plait_rfft(x, PLAIT_AXES(1), NULL)), PLAIT_ALL_AXES), SIDE);
    plait_tensor places = plait_astype(plait_reshape(x, PLAIT_SHAPE(SIDE * SIDE)), PLAIT_I32);
    CHECK_VALUES(plait_scatter_add(ZEROS(PLAIT_I32, 2), places, places, 0), 0, SIDE * SIDE);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(one_device),   TEST(errors),
                                 TEST(kept_tensors), TEST(programs_kernels_and_gradients),
                                 TEST(groups),       TEST(devices_come_and_go),
                                 TEST(large_work)};
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
