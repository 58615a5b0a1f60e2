/* Launches under differentiation and inside compiled programs. */
#include "test_user_support.h"

static plait_tensor axpy_of(void *kernel, plait_tensor a, plait_tensor x, plait_tensor y) {
    return LAUNCH(*(plait_kernel *)kernel, groups((plait_size_of(y) + 63) / 64), a, x, y);
}

/* Given a, x, y, the result and its cotangent. The rule launches the kernel too. */
static plait_status axpy_rule(void *kernel, const plait_tensor *given, plait_tensor *gradients) {
    gradients[1] = axpy_of(kernel, given[0], given[4], plait_mul(given[4], plait_int(0)));
    gradients[2] = given[4];
    return PLAIT_OK;
}

/* The sum of (3x + x^2)^2. */
FUNCTION(loss, sum_of(plait_square(axpy_of(context, plait_int(3), x[0], plait_square(x[0])))))
FUNCTION(slope, gradient_of(loss, context, x[0]))
FUNCTION(total_slope, sum_of(gradient_of(loss, context, x[0])))

static void a_rule_differentiates_a_launch(void) {
    plait_kernel axpy = {0};
    axpy = kernel_with_rule(AXPY_SOURCE, axpy_rule, &axpy);
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2, -1);
    CHECK_VALUES(gradient_of(loss, &axpy, x), 40, 140, -4);
    CHECK_VALUES(gradient_of(total_slope, &axpy, x), 66, 138, -6);
    plait_program program = plait_compile(slope, &axpy, 1, 0, 1);
    CHECK_VALUES(run_on(program, x), 40, 140, -4);
    CHECK_VALUES(run_on(program, plait_neg(x)), -4, 4, 40);
    CHECK_OK(plait_program_release(program));
    CHECK_OK(plait_kernel_release(axpy));
}

FUNCTION(beside_a_launch,
         sum_of(plait_mul(x[0], axpy_of(context, plait_int(1), plait_stop_gradient(x[0]),
                                        ONES(PLAIT_F32, 2)))))

static void without_a_rule_a_launch_has_no_gradient(void) {
    plait_kernel axpy = kernel_of(AXPY_SOURCE);
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2);
    CHECK_ERROR(gradient_of(loss, &axpy, x), PLAIT_ERROR_UNSUPPORTED);
    CHECK_VALUES(gradient_of(beside_a_launch, &axpy, x), 2, 3);
    CHECK_OK(plait_kernel_release(axpy));
}

static const char POWERS[] = "buffer f32 square; const buffer f32 x; buffer f32 cube;"
                             "kernel(2) void powers() {"
                             "    const f32 own = x[thread_id];"
                             "    square[thread_id] = own * own;"
                             "    cube[thread_id] = own * own * own;"
                             "}";

/* Given three arguments, two results and two cotangents. */
static plait_status powers_rule(void *context, const plait_tensor *given, plait_tensor *gradients) {
    (void)context;
    gradients[1] = plait_add(plait_mul(plait_mul(plait_int(2), given[1]), given[5]),
                             plait_mul(plait_mul(plait_int(3), given[3]), given[6]));
    return PLAIT_OK;
}

static plait_status powers(void *kernel, const plait_tensor *x, plait_tensor *outputs) {
    plait_tensor room = EMPTY(PLAIT_F32, 2);
    return plait_launch(*(plait_kernel *)kernel, groups(1), ARGUMENTS(room, x[0], room), outputs,
                        2);
}

static void a_rule_for_several_results(void) {
    plait_kernel kernel = kernel_with_rule(POWERS, powers_rule, NULL);
    plait_tensor x = VECTOR(PLAIT_F32, 2, 3);
    plait_tensor ten = VECTOR(PLAIT_F32, 10, 10), one = ONES(PLAIT_F32, 2), outputs[2], gradient;
    CHECK_OK(plait_vjp(powers, &kernel, &x, 1, (plait_tensor[]){ten, one}, 2, outputs, &gradient));
    CHECK_VALUES(gradient, 52, 87);
    CHECK_VALUES(outputs[1], 8, 27);
    CHECK_OK(
        plait_vjp(powers, &kernel, &x, 1, (plait_tensor[]){NO_TENSOR, one}, 2, NULL, &gradient));
    CHECK_VALUES(gradient, 12, 27);
    CHECK_OK(
        plait_vjp(powers, &kernel, &x, 1, (plait_tensor[]){ten, NO_TENSOR}, 2, NULL, &gradient));
    CHECK_VALUES(gradient, 40, 60);
    CHECK_OK(plait_kernel_release(kernel));
}

static void a_program_runs_a_kernel_once_for_its_results(void) {
    plait_kernel kernel = kernel_of(POWERS);
    plait_program program = plait_compile(powers, &kernel, 1, 0, 2);
    plait_tensor x = VECTOR(PLAIT_F32, 2, 3), first[2], second[2];
    CHECK_OK(plait_run(program, &x, NULL, first));
    CHECK_OK(plait_kernel_release(kernel));
    uint64_t before = target_stats().kernel_launches;
    CHECK_OK(plait_run(program, &first[0], NULL, second));
    CHECK_EQUAL(target_stats().kernel_launches - before, 1);
    CHECK_OK(plait_program_release(program));
    CHECK_VALUES(second[0], 16, 81);
    CHECK_VALUES(second[1], 64, 729);
    CHECK_VALUES(first[1], 8, 27);
}

/* Takes a step number and x. The state grows by (step + 1) * x. */
FUNCTION(accumulates, axpy_of(context, plait_add(x[0], plait_int(1)), x[1], x[2]))

static void params_change_and_state_is_updated_in_place(void) {
    enum { SIZE = 1 << 14, STEPS = 12, SETTLED = 4 };
    plait_kernel axpy = kernel_of(AXPY_SOURCE);
    plait_program program = plait_compile(accumulates, &axpy, 2, 1, 0);
    plait_tensor x = evaluated(plait_copy(ONES(PLAIT_F32, SIZE)));
    plait_tensor state = plait_keep(ZEROS(PLAIT_F32, SIZE)), seen = NO_TENSOR;
    plait_device_stats settled = {0};
    for (int step = 0; step < STEPS; step++) {
        if (step == 2) seen = plait_reshape(state, PLAIT_SHAPE(2, -1));
        if (step == SETTLED) CHECK_OK(plait_device_trim(target.device));
        if (step == SETTLED) settled = target_stats();
        CHECK_OK(plait_run(program, (plait_tensor[]){plait_int(step), x}, &state, NULL));
    }
    plait_device_stats end = target_stats();
    CHECK_RANGE(end.peak_bytes_in_use, 0, settled.bytes_in_use + SIZE);
    CHECK_EQUAL(end.replays - settled.replays, STEPS - SETTLED);
    CHECK_EQUAL(end.kernel_launches - settled.kernel_launches, STEPS - SETTLED);
    CHECK_VALUES(state, 0.5 * STEPS * (STEPS + 1));
    CHECK_VALUES(seen, 3);
    CHECK_OK(plait_release(state));
    CHECK_OK(plait_program_release(program));
    CHECK_OK(plait_kernel_release(axpy));
}

/* The first contents come from a built-in operation, an input and a constant in turn. */
static plait_status chain(void *kernel, const plait_tensor *x, plait_tensor *outputs) {
    plait_tensor y = axpy_of(kernel, plait_int(2), x[0], plait_square(x[0]));
    y = axpy_of(kernel, plait_int(1), y, x[0]);
    outputs[0] = plait_neg(axpy_of(kernel, plait_int(1), y, VECTOR(PLAIT_F32, 100, 200)));
    return PLAIT_OK;
}

static void a_replay_starts_from_the_first_contents(void) {
    plait_kernel axpy = kernel_of(AXPY_SOURCE);
    plait_program program = plait_compile(chain, &axpy, 1, 0, 1);
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2);
    for (int turn = 0; turn < 3; turn++) CHECK_VALUES(run_on(program, x), -104, -210);
    CHECK_VALUES(x, 1, 2);
    CHECK_OK(plait_program_release(program));
    CHECK_OK(plait_kernel_release(axpy));
}

FUNCTION(marks, LAUNCH(*(plait_kernel *)context, groups(1), x[0], ZEROS(PLAIT_F32, 3)))

static void index_errors_belong_to_their_run(void) {
    plait_kernel kernel = kernel_of("param i32 i; buffer f32 y; kernel(1) void k() { y[i] += 1; }");
    plait_program program = plait_compile(marks, &kernel, 1, 0, 1);
    plait_tensor before = run_on(program, plait_int(0));
    plait_tensor bad = run_on(program, plait_int(3));
    CHECK_VALUES(run_on(program, plait_int(2)), 0, 0, 1);
    CHECK_READ(bad, PLAIT_ERROR_INDEX);
    CHECK_VALUES(before, 1, 0, 0);
    CHECK_OK(plait_program_release(program));
    CHECK_OK(plait_kernel_release(kernel));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(a_rule_differentiates_a_launch),
                                 TEST(without_a_rule_a_launch_has_no_gradient),
                                 TEST(a_rule_for_several_results),
                                 TEST(a_program_runs_a_kernel_once_for_its_results),
                                 TEST(params_change_and_state_is_updated_in_place),
                                 TEST(a_replay_starts_from_the_first_contents),
                                 TEST(index_errors_belong_to_their_run)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
