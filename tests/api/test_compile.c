/* Compiled programs: when they trace, what they replay, and what they do with state. */
#include "support/harness.h"

/* Counts a trace in `context`, and passes `x` on. */
static plait_tensor traced(void *context, plait_tensor x) {
    ++*(int *)context;
    return x;
}

FUNCTION(doubled, plait_mul(traced(context, x[0]), plait_int(2)))

static void outputs_are_fresh(void) {
    int traces = 0;
    plait_program program = plait_compile(doubled, &traces, 1, 0, 1);
    CHECK_EQUAL(traces, 0);
    plait_tensor p = run_on(program, VECTOR(PLAIT_F32, 1));
    plait_device_stats before = target_stats();
    plait_tensor q = run_on(program, VECTOR(PLAIT_F32, 4));
    plait_tensor r = run_on(program, run_on(program, q));
    plait_device_stats after = target_stats();
    CHECK_EQUAL(traces, 1);
    CHECK_EQUAL(after.replays - before.replays, 3);
    CHECK_EQUAL(after.kernel_launches - before.kernel_launches, 3);
    CHECK_EQUAL(after.kernels_built, before.kernels_built);
    CHECK_OK(plait_program_release(program));
    CHECK_VALUES(plait_sub(q, p), 6);
    CHECK_VALUES(r, 32);
}

static void keeps_sixteen_traces(void) {
    int traces = 0;
    plait_program program = plait_compile(doubled, &traces, 1, 0, 1);
    for (int turn = 0; turn < 32; turn++)
        CHECK_VALUES(run_on(program, ONES(PLAIT_F32, 2 * (turn % 16) + 1)), 2);
    CHECK_EQUAL(traces, 16);
    CHECK_VALUES(run_on(program, ONES(PLAIT_I32, 31)), 2);
    CHECK_EQUAL(traces, 17);
    CHECK_VALUES(run_on(program, ONES(PLAIT_F32, 1)), 2);
    CHECK_EQUAL(traces, 18);
    CHECK_EQUAL(plait_size_of(run_on(program, ONES(PLAIT_F32, 0))), 0);
    CHECK_OK(plait_program_release(program));
}

static void inputs_may_be_any_view(void) {
    int traces = 0;
    plait_program program = plait_compile(doubled, &traces, 1, 0, 1);
    plait_tensor data = evaluated(counting(PLAIT_F32, 64));
    for (int start = 0; start < 9; start++)
        CHECK_VALUES(run_on(program, part_of(data, start, start + 4)), 2 * start, 2 * start + 2,
                     2 * start + 4, 2 * start + 6);
    CHECK_VALUES(run_on(program, plait_slice_axis(data, 0, 9, 1, -2)), 18, 14, 10, 6);
    CHECK_VALUES(run_on(program, ONES(PLAIT_F32, 4)), 2, 2, 2, 2);
    CHECK_EQUAL(traces, 1);
    CHECK_OK(plait_program_release(program));
}

/* Takes a rate and a step number, and moves the state by arithmetic on both. */
FUNCTION(descends, plait_sub(traced(context, x[2]), plait_mul(x[0], plait_add(x[1], plait_int(1)))))

static void state_is_updated_in_place(void) {
    enum { SIZE = 1 << 16, STEPS = 40 };
    int traces = 0;
    plait_program program = plait_compile(descends, &traces, 2, 1, 0);
    plait_tensor state = NO_TENSOR, seen = NO_TENSOR;
    plait_assign(&state, ZEROS(PLAIT_F32, SIZE));
    plait_device_stats settled = {0};
    for (int step = 0; step < STEPS; step++) {
        if (step == 2) seen = plait_reshape(state, PLAIT_SHAPE(2, -1));
        if (step == 5) CHECK_OK(plait_device_trim(target.device));
        if (step == 5) settled = target_stats();
        CHECK_OK(
            plait_run(program, (plait_tensor[]){plait_float(0.5), plait_int(step)}, &state, NULL));
    }
    CHECK_RANGE(target_stats().peak_bytes_in_use, 0, settled.bytes_in_use + SIZE);
    CHECK_EQUAL(target_stats().replays - settled.replays, STEPS - 5);
    CHECK_EQUAL(traces, 1);
    CHECK_VALUES(state, -0.25 * STEPS * (STEPS + 1));
    CHECK_VALUES(seen, -1.5);
    CHECK_OK(plait_release(state));
    CHECK_OK(plait_program_release(program));
}

/* (a, b) becomes (b, a + b), and the output is the old a. */
static plait_status fibonacci(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    outputs[0] = x[0];
    outputs[1] = x[1];
    outputs[2] = plait_add(x[0], x[1]);
    return PLAIT_OK;
}

static void states_may_share_and_swap(void) {
    plait_program program = plait_compile(fibonacci, NULL, 0, 2, 1);
    plait_tensor first = VECTOR(PLAIT_I32, 1, 2), state[] = {plait_keep(first), plait_keep(first)};
    plait_release(first);
    plait_tensor terms[8];
    for (int i = 0; i < 8; i++) CHECK_OK(plait_run(program, NULL, state, &terms[i]));
    for (int i = 0, a = 1, b = 1; i < 8; i++, b += a, a = b - a) CHECK_VALUES(terms[i], a, 2 * a);
    CHECK_VALUES(state[1], 55, 110);
    CHECK_OK(plait_release(state[0]));
    CHECK_OK(plait_release(state[1]));
    CHECK_OK(plait_program_release(program));
}

FUNCTION(adds_reversed, plait_add(x[1], plait_flip(x[0], PLAIT_ALL_AXES)))

static void state_may_also_be_an_input(void) {
    plait_program program = plait_compile(adds_reversed, NULL, 1, 1, 0);
    plait_tensor state = plait_keep(counting(PLAIT_I32, 5000));
    for (int i = 0; i < 3; i++) {
        plait_scope turn = plait_scope_begin();
        plait_assign(&state, plait_add(state, counting(PLAIT_I32, 5000)));
        CHECK_OK(plait_run(program, (plait_tensor[]){state}, &state, NULL));
        plait_scope_end(turn);
    }
    CHECK_VALUES(state, 11 * 4999);
    CHECK_OK(plait_release(state));
    CHECK_OK(plait_program_release(program));
}

/* Copies a window of the data, doubled, into the same window of the state. */
static plait_status fills_cache(void *context, const plait_tensor *x, plait_tensor *outputs) {
    outputs[0] = plait_window(*(plait_tensor *)context, 0, x[0], 2);
    outputs[1] = plait_window_update(x[1], 0, x[0], plait_add(outputs[0], outputs[0]));
    return PLAIT_OK;
}

static void windows_move_without_a_new_trace(void) {
    plait_tensor data = plait_add(counting(PLAIT_F32, 7), plait_int(1)), output;
    plait_tensor cache = plait_keep(ZEROS(PLAIT_F32, 7));
    plait_program program = plait_compile(fills_cache, &data, 1, 1, 1);
    CHECK_OK(plait_run(program, (plait_tensor[]){plait_int(0)}, &cache, &output));
    /* A trace would now fail, as the constant's handle is gone. */
    CHECK_OK(plait_release(data));
    for (int start = 3; start <= 5; start += 2) {
        CHECK_OK(plait_run(program, (plait_tensor[]){plait_int(start)}, &cache, &output));
        CHECK_VALUES(output, start + 1, start + 2);
    }
    CHECK_VALUES(cache, 2, 4, 0, 8, 10, 12, 14);
    plait_run(program, (plait_tensor[]){plait_int(6)}, &cache, &output);
    CHECK_READ(output, PLAIT_ERROR_INDEX);
    CHECK_OK(plait_release(cache));
    CHECK_OK(plait_program_release(program));
}

FUNCTION(adds_constant, plait_add(x[0], *(plait_tensor *)context))

static void a_constant_outlives_an_update_of_its_tensor(void) {
    plait_tensor constant = VECTOR(PLAIT_F32, 1, 2), x = VECTOR(PLAIT_F32, 10, 20);
    plait_program program = plait_compile(adds_constant, &constant, 1, 0, 1);
    CHECK_VALUES(run_on(program, x), 11, 22);
    plait_tensor updated = plait_neg(constant);
    CHECK_OK(plait_release(constant));
    CHECK_VALUES(updated, -1, -2);
    CHECK_VALUES(run_on(program, x), 11, 22);
    CHECK_OK(plait_program_release(program));
}

/* Its input reaches the program only through the context. */
static plait_status runs_on_captured(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    plait_program program = plait_compile(adds_constant, (void *)x, 1, 0, 1);
    outputs[0] = sum_of(plait_square(run_on(program, VECTOR(PLAIT_F32, 10, 20))));
    return plait_program_release(program);
}

static void a_captured_tensor_has_its_gradient(void) {
    CHECK_VALUES(gradient_of(runs_on_captured, NULL, VECTOR(PLAIT_F32, 1, 2)), 22, 44);
}

/* Updates the state twice, and outputs what it was in between. */
static plait_status shows_its_working(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    outputs[0] = with_part(x[1], 0, 1, x[0]);
    outputs[1] = with_part(outputs[0], 2, 3, x[0]);
    return PLAIT_OK;
}

static void an_output_between_two_updates(void) {
    plait_program program = plait_compile(shows_its_working, NULL, 1, 1, 1);
    plait_tensor state = plait_keep(ZEROS(PLAIT_F32, 3)), outputs[4];
    for (int i = 0; i < 4; i++)
        CHECK_OK(plait_run(program, (plait_tensor[]){plait_int(i + 1)}, &state, &outputs[i]));
    for (int i = 0; i < 4; i++) CHECK_VALUES(outputs[i], i + 1, 0, i);
    CHECK_VALUES(state, 4, 0, 4);
    CHECK_OK(plait_release(state));
    CHECK_OK(plait_program_release(program));
}

static plait_tensor dropout_mask(plait_tensor step) {
    plait_tensor key = plait_random_fold(plait_int(7), step);
    return plait_less(plait_random_uniform(target.device, PLAIT_F32, PLAIT_SHAPE(256), key),
                      plait_float(0.5));
}

FUNCTION(draws_mask, dropout_mask(traced(context, x[0])))

static void a_new_key_gives_a_new_mask(void) {
    int traces = 0;
    plait_program program = plait_compile(draws_mask, &traces, 1, 0, 1);
    plait_tensor previous = ZEROS(PLAIT_BOOL, 256);
    for (int step = 0; step < 4; step++) {
        plait_tensor mask = run_on(program, plait_int(step));
        check_tensor("mask", mask, array_download(dropout_mask(plait_int(step))));
        CHECK_RANGE(number_of(sum_of(plait_not_equal(mask, previous))), 80, 176);
        previous = mask;
    }
    CHECK_EQUAL(traces, 1);
    CHECK_OK(plait_program_release(program));
}

FUNCTION(runs_twice, run_on(*(plait_program *)context, run_on(*(plait_program *)context, x[0])))

static void programs_nest(void) {
    int traces = 0;
    plait_program inner = plait_compile(doubled, &traces, 1, 0, 1);
    plait_program outer = plait_compile(runs_twice, &inner, 1, 0, 1);
    for (int i = 1; i <= 3; i++) CHECK_VALUES(run_on(outer, VECTOR(PLAIT_F32, i)), 4 * i);
    CHECK_EQUAL(traces, 2);
    CHECK_OK(plait_program_release(outer));
    CHECK_OK(plait_program_release(inner));
}

static plait_status reads(void *context, const plait_tensor *x, plait_tensor *outputs) {
    double number = 0;
    outputs[0] = x[0];
    return plait_read_scalar(context ? *(plait_tensor *)context : sum_of(x[0]), &number);
}

static void reading_while_tracing(void) {
    plait_tensor constant = plait_neg(VECTOR(PLAIT_F32, 3)), x = VECTOR(PLAIT_F32, 1, 2);
    plait_program of_input = plait_compile(reads, NULL, 1, 0, 1);
    plait_program of_constant = plait_compile(reads, &constant, 1, 0, 1);
    CHECK_ERROR(run_on(of_input, x), PLAIT_ERROR_TRACE);
    CHECK_VALUES(run_on(of_constant, x), 1, 2);
    CHECK_OK(plait_program_release(of_input));
    CHECK_OK(plait_program_release(of_constant));
}

static plait_status accumulates(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    outputs[0] = plait_neg(x[1]);
    outputs[1] = plait_add(x[1], x[0]);
    return PLAIT_OK;
}

static void a_failed_run_leaves_the_state(void) {
    plait_program program = plait_compile(accumulates, NULL, 1, 1, 1);
    plait_tensor state = plait_keep(VECTOR(PLAIT_I32, 1, 2)), output;
    const struct {
        plait_tensor input;
        plait_status status;
    } runs[] = {{ONES(PLAIT_I32, 3), PLAIT_ERROR_SHAPE},
                {ONES(PLAIT_I32, 2), PLAIT_OK},
                {ONES(PLAIT_I32, 3, 2), PLAIT_ERROR_SHAPE},
                {plait_reshape(state, PLAIT_SHAPE(5)), PLAIT_ERROR_SHAPE},
                {NO_TENSOR, PLAIT_ERROR_HANDLE},
                {plait_int(1), PLAIT_OK}};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        CHECK_STATUS(plait_run(program, &runs[i].input, &state, &output), runs[i].status);
        CHECK_ERROR(output, runs[i].status);
    }
    plait_tensor changes_dtype = ONES(PLAIT_F32, 2), does_not_fit = plait_int(1LL << 40);
    assert_int_not_equal(plait_run(program, &changes_dtype, &state, &output), PLAIT_OK);
    assert_int_not_equal(plait_run(program, &does_not_fit, &state, &output), PLAIT_OK);
    CHECK_VALUES(state, 3, 4);
    CHECK_OK(plait_program_release(program));
    CHECK_STATUS(plait_program_release(program), PLAIT_ERROR_HANDLE);
    CHECK_STATUS(plait_run(program, &state, &state, &output), PLAIT_ERROR_HANDLE);
    CHECK_OK(plait_program_release((plait_program){0}));
    CHECK_OK(plait_release(state));

    plait_program invalid = plait_compile(NULL, NULL, 1, 0, 1);
    CHECK_STATUS(plait_run(invalid, &runs[0].input, NULL, &output), PLAIT_ERROR_ARGUMENT);
    CHECK_OK(plait_program_release(invalid));
}

static plait_status looks_up(void *context, const plait_tensor *x, plait_tensor *outputs) {
    outputs[0] = plait_neg(plait_take(*(plait_tensor *)context, x[0], 0));
    return PLAIT_OK;
}

static void index_errors_belong_to_their_run(void) {
    plait_tensor table = VECTOR(PLAIT_F32, 10, 20, 30), results[6];
    int traces = 0;
    plait_program lookup = plait_compile(looks_up, &table, 1, 0, 1);
    plait_program twice = plait_compile(doubled, &traces, 1, 0, 1);
    for (int i = 0; i < 6; i++) results[i] = run_on(lookup, VECTOR(PLAIT_I32, i % 2 ? 3 : -1, 0));
    for (int i = 0; i < 6; i++) results[i] = i < 2 ? results[i] : run_on(twice, results[i]);
    for (int i = 5; i > 0; i -= 2) {
        CHECK_READ(results[i], PLAIT_ERROR_INDEX);
        CHECK_VALUES(results[i - 1], i > 1 ? -60 : -30, i > 1 ? -20 : -10);
    }
    CHECK_OK(plait_program_release(lookup));
    CHECK_OK(plait_program_release(twice));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(outputs_are_fresh),
                                 TEST(keeps_sixteen_traces),
                                 TEST(inputs_may_be_any_view),
                                 TEST(state_is_updated_in_place),
                                 TEST(states_may_share_and_swap),
                                 TEST(state_may_also_be_an_input),
                                 TEST(windows_move_without_a_new_trace),
                                 TEST(a_constant_outlives_an_update_of_its_tensor),
                                 TEST(a_captured_tensor_has_its_gradient),
                                 TEST(an_output_between_two_updates),
                                 TEST(a_new_key_gives_a_new_mask),
                                 TEST(programs_nest),
                                 TEST(reading_while_tracing),
                                 TEST(a_failed_run_leaves_the_state),
                                 TEST(index_errors_belong_to_their_run)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
