/* A device that builds ever more kernels drops the idle ones, and no others. */
#include "injection.h"
#include "support/harness.h"

enum { MOST_IDLE = 4096, MOST_IDLE_BYTES = 128 << 20 };

/* The kernel differs for each `number`, which it writes at `index`. */
static plait_tensor launch_numbered(int number, int index, size_t padding) {
    char *source = allocate_zeroed(padding + 128);
    memset(source, ' ', padding);
    snprintf(source + padding, 128,
             "buffer i32 y; param u32 at; kernel(1) void number_%d() { y[at] = %d; }", number,
             number);
    plait_kernel kernel = plait_kernel_create(source, NULL);
    free(source);
    plait_tensor y = NO_TENSOR;
    CHECK_OK(plait_launch(kernel, (plait_grid){1, 1, 1},
                          (plait_tensor[]){ZEROS(PLAIT_I32, 1), plait_int(index)}, 2, &y, 1));
    plait_kernel_release(kernel);
    return y;
}

/* Kernel 0 is used all along. */
static void build_many(int first, int count, size_t padding) {
    for (int number = first; number < first + count; number++) {
        plait_scope scope = plait_scope_begin();
        launch_numbered(number, 0, padding);
        if (number % 16 == 0) CHECK_EQUAL(number_of(launch_numbered(0, 0, 0)), 0);
        plait_scope_end(scope);
    }
}

static plait_kernel_info latest_kernel(void) {
    plait_kernel_info info = {.size = sizeof info};
    CHECK_OK(plait_device_kernel(target.device, target_stats().kernels_built - 1, &info));
    return info;
}

FUNCTION(compiled, plait_add(launch_numbered(1, 0, 0), x[0]))

/* With long sources, a few dozen kernels pass the limit on bytes. */
static void what_is_in_use_stays(void) {
    enum { PADDING = 900 << 10, COUNT = 80 };
    plait_program program = plait_compile(compiled, NULL, 1, 0, 1);
    CHECK_VALUES(run_on(program, VECTOR(PLAIT_I32, 5)), 6);
    launch_numbered(2, 0, 0);
    const plait_kernel_info described = latest_kernel();
    CHECK_OK(plait_device_profile(target.device, true));
    launch_numbered(3, 0, 0);
    CHECK_OK(plait_device_profile(target.device, false));
    const size_t timed_index = target_stats().kernels_built - 1;
    plait_tensor faulty = launch_numbered(4, 1, 0);
    launch_numbered(0, 0, 0);

    const uint64_t built = target_stats().kernels_built;
    const int64_t bytes = holdings_now().host_bytes;
    build_many(100, COUNT, PADDING);
    CHECK_RANGE(holdings_now().host_bytes - bytes, 0.5 * MOST_IDLE_BYTES, 1.1 * MOST_IDLE_BYTES);
    CHECK_VALUES(run_on(program, VECTOR(PLAIT_I32, 6)), 7);
    CHECK_EQUAL(target_stats().kernels_built - built, COUNT);
    assert_string_equal(described.name, "number_2");
    plait_kernel_info info = {.size = sizeof info};
    CHECK_OK(plait_device_kernel(target.device, timed_index, &info));
    CHECK_EQUAL(info.timed_launches, 1);
    CHECK_READ(faulty, PLAIT_ERROR_INDEX);
    CHECK_MESSAGE("number_4");

    CHECK_OK(plait_device_kernel(target.device, timed_index + 1, &info));
    assert_string_equal(info.name, "dropped");
    CHECK_VALUES(launch_numbered(4, 0, 0), 4);
    CHECK_EQUAL(target_stats().kernels_built - built, COUNT + 1);
    plait_program_release(program);
}

static void their_number_is_limited(void) {
    if (!target_is_cpu()) skip();
    build_many(1000, MOST_IDLE + 1000, 0);
    CHECK_RANGE(holdings_now().executables, 0.5 * MOST_IDLE, MOST_IDLE + 16);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(what_is_in_use_stays), TEST(their_number_is_limited)};
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
