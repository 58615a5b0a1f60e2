/* Long runs leave the host's and the device's memory level. */
#include "injection.h"
#include "support/harness.h"

/* A submission to a software driver, or to a GPU that other tests are using, is slow. */
static int64_t turns(int64_t full_count) {
    return target_is_cpu() || target.full ? full_count : full_count / 20;
}

typedef struct {
    Holdings holdings;
    plait_device_stats stats;
} Level;

static Level level_now(void) {
    CHECK_OK(plait_device_sync(target.device));
    await_library_threads();
    return (Level){holdings_now(), target_stats()};
}

/* Runs `turn` so many times. After the first fifth, nothing grows. */
static void check_level(void (*turn)(int64_t number), int64_t count) {
    Level before = {0};
    for (int64_t number = 0; number < count; number++) {
        if (number == count / 5) before = level_now();
        plait_scope scope = plait_scope_begin();
        turn(number);
        plait_scope_end(scope);
    }
    const Level after = level_now();
    CHECK_RANGE(after.holdings.host_blocks, 0, before.holdings.host_blocks);
    CHECK_RANGE(after.holdings.host_bytes, 0, before.holdings.host_bytes);
    CHECK_EQUAL(after.holdings.memories, before.holdings.memories);
    CHECK_EQUAL(after.holdings.executables, before.holdings.executables);
    CHECK_EQUAL(after.holdings.recordings, before.holdings.recordings);
    CHECK_EQUAL(after.stats.bytes_in_use, before.stats.bytes_in_use);
    CHECK_EQUAL(after.stats.bytes_reserved, before.stats.bytes_reserved);
}

static plait_tensor total, state;
static plait_program program;

enum { OPERATIONS_IN_TURN = 10 };

static void take_small_steps(int64_t number) {
    const int32_t order[] = {1, 2, 3, 0};
    plait_tensor x = total;
    if (number % 10 == 0)
        x = plait_take(x, plait_from_host(target.device, PLAIT_I32, PLAIT_SHAPE(4), order), 0);
    for (int i = 0; i < OPERATIONS_IN_TURN; i++) x = plait_add(x, plait_int(1));
    plait_assign(&total, x);
    CHECK_OK(plait_eval(total));
    if (number % 100 == 0) number_of(sum_of(total));
}

static void a_million_small_operations(void) {
    const int64_t count = turns(1000000 / OPERATIONS_IN_TURN);
    total = plait_keep(ZEROS(PLAIT_I32, 4));
    check_level(take_small_steps, count);
    CHECK_VALUES(total, (double)count * OPERATIONS_IN_TURN);
    plait_release(total);
}

static plait_status advance(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    outputs[1] = plait_add(x[2], x[1]);
    outputs[0] = sum_of(plait_take(outputs[1], x[0], 0));
    return PLAIT_OK;
}

static void replay(int64_t number) {
    const int32_t index = (int32_t)(number % 4);
    const plait_tensor inputs[] = {
        plait_from_host(target.device, PLAIT_I32, PLAIT_SHAPE(1), &index), plait_int(number % 2)};
    plait_tensor output;
    CHECK_OK(plait_run(program, inputs, &state, &output));
    if (number % 100 == 0) CHECK_EQUAL(2 * number_of(output), number);
}

static void ten_thousand_replays(void) {
    const int64_t count = turns(10000);
    const uint64_t replays = target_stats().replays;
    program = plait_compile(advance, NULL, 2, 1, 1);
    state = plait_keep(ZEROS(PLAIT_I32, 4));
    check_level(replay, count);
    CHECK_EQUAL(target_stats().replays - replays, count);
    CHECK_VALUES(state, (double)count / 2);
    plait_release(state);
    plait_program_release(program);
}

FUNCTION(squared, sum_of(plait_square(x[0])))

static void make_and_drop(int64_t number) {
    plait_program fresh = plait_compile(squared, NULL, 1, 0, 1);
    plait_tensor x = VECTOR(PLAIT_F32, 3);
    CHECK_VALUES(run_on(fresh, gradient_of(squared, NULL, x)), 36);
    CHECK_ERROR(plait_reshape(x, PLAIT_SHAPE(number + 2)), PLAIT_ERROR_SHAPE);
    plait_program_release(fresh);
    arrays_release();
}

static void programs_gradients_and_errors(void) {
    check_level(make_and_drop, turns(1000));
}

/* Each has a plan of its own. The stride spreads them, so that the first few build every kernel. */
static void add_in_a_new_shape(int64_t number) {
    const int64_t length = 21001 + 2 * (number * 3091 % 5000);
    plait_tensor x = plait_ones(target.device, PLAIT_F32, PLAIT_SHAPE(length));
    CHECK_EQUAL(number_of(sum_of(plait_add(x, x))), 2 * length);
    arrays_release();
}

static void five_thousand_shapes(void) {
    check_level(add_in_a_new_shape, turns(5000));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(a_million_small_operations), TEST(ten_thousand_replays),
                                 TEST(programs_gradients_and_errors), TEST(five_thousand_shapes)};
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
