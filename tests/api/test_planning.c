/* That gradients and compiled steps waste neither kernels nor memory. */
#include "support/harness.h"

enum { SIDE = 128, BYTES = 4 * SIDE * SIDE, LAYERS = 32 };

static uint64_t launches_of(plait_tensor x) {
    const uint64_t before = target_stats().kernel_launches;
    CHECK_OK(plait_eval(x));
    return target_stats().kernel_launches - before;
}

/* The sum of each slice of the rows, weighted by its place in the list, which ends with a step of
 * 0.
 */
static plait_status weighs_slices(void *context, const plait_tensor *x, plait_tensor *outputs) {
    const plait_range *ranges = context;
    outputs[0] = plait_int(0);
    for (int i = 0; ranges[i].step; i++) {
        plait_tensor part =
            plait_slice_axis(*x, 1, ranges[i].start, ranges[i].stop, ranges[i].step);
        outputs[0] = plait_add(outputs[0], sum_of(plait_mul(part, plait_int(i + 1))));
    }
    return PLAIT_OK;
}

static plait_tensor slope_of_slices(plait_range *ranges) {
    return gradient_of(weighs_slices, ranges, ONES(PLAIT_F32, 2, 4));
}

#define SLOPE(...) slope_of_slices((plait_range[]){__VA_ARGS__, {0, 0, 0}})

static void cotangents_of_slices_are_joined(void) {
    plait_tensor split = SLOPE({0, 1, 1}, {1, 3, 1}, {3, 4, 1});
    CHECK_EQUAL(launches_of(split), 3);
    CHECK_VALUES(split, 1, 2, 2, 3, 1, 2, 2, 3);
    CHECK_VALUES(SLOPE({2, 3, 1}, {1, 2, 1}), 0, 2, 1, 0, 0, 2, 1, 0);
    CHECK_VALUES(SLOPE({0, 1, 1}, {3, 4, 1}, {0, 3, 1}), 4, 3, 3, 2, 4, 3, 3, 2);
    CHECK_VALUES(SLOPE({0, 2, 1}, {3, 1, -1}, {0, 4, 2}, {2, 2, 1}), 4, 1, 5, 2, 4, 1, 5, 2);
}

static void transposes_that_cancel_cost_nothing(void) {
    const plait_axes swap = PLAIT_AXES(1, 0);
    plait_tensor x = evaluated(plait_reshape(counting(PLAIT_F32, 6), PLAIT_SHAPE(2, 3)));
    plait_tensor turned = plait_stop_gradient(plait_permute_dims(x, swap));
    plait_tensor flat = plait_reshape(plait_permute_dims(turned, swap), PLAIT_SHAPE(6));
    plait_tensor negated = plait_neg(flat);
    CHECK_EQUAL(launches_of(negated), 1);
    CHECK_VALUES(negated, 0, -1, -2, -3, -4, -5);

    /* The view between them may be stored for another user's sake. */
    plait_tensor both = plait_add(flat, plait_reshape(turned, PLAIT_SHAPE(6)));
    CHECK_VALUES(both, 0, 4, 3, 7, 6, 10);
}

static void a_long_softmax_stores_only_its_result(void) {
    enum { LENGTH = 1 << 15 };
    if (target_is_cpu()) skip();
    plait_tensor x = evaluated(ONES(PLAIT_F16, 2, LENGTH));
    CHECK_OK(plait_device_trim(target.device));
    const uint64_t before = target_stats().bytes_in_use;
    plait_tensor shares = evaluated(plait_softmax(x, 1));
    assert_true(target_stats().peak_bytes_in_use - before < 2 * 2 * LENGTH * 3 / 2);
    CHECK_VALUES(plait_sum(shares, PLAIT_AXES(1)), 1, 1);
}

static void a_softmax_of_short_columns_is_one_kernel(void) {
    if (target_is_cpu()) skip();
    plait_tensor shares = plait_softmax(evaluated(ONES(PLAIT_F32, 4, 2)), 0);
    CHECK_EQUAL(launches_of(shares), 1);
    CHECK_VALUES(shares, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25);
}

static plait_tensor turned_twice(plait_tensor x) {
    const plait_axes swap = PLAIT_AXES(1, 0);
    return plait_permute_dims(plait_permute_dims(x, swap), swap);
}

/* In the shape of the last output, `sum` could reach `roots` only by passing the stored view. */
static plait_status reads_a_stored_view(void *context, const plait_tensor *x,
                                        plait_tensor *outputs) {
    (void)context;
    plait_tensor roots = plait_exp(plait_mul(plait_log(*x), plait_float(0.5)));
    plait_tensor view = outputs[0] = turned_twice(roots);
    outputs[1] = plait_neg(roots);
    plait_tensor sorted = plait_sort(view, 1, false);
    plait_tensor sum = outputs[2] = plait_add(turned_twice(view), sorted);
    outputs[3] = plait_round(plait_reshape(sum, PLAIT_SHAPE(3, 2, 1)));
    return PLAIT_OK;
}

static void merged_kernels_read_only_what_is_stored(void) {
    plait_tensor x = plait_add(counting(PLAIT_F32, 6), plait_int(1)), outputs[4];
    x = plait_reshape(plait_mul(x, x), PLAIT_SHAPE(2, 3));
    plait_program program = plait_compile(reads_a_stored_view, NULL, 1, 0, 4);
    CHECK_OK(plait_run(program, &x, NULL, outputs));
    CHECK_VALUES(outputs[3], 2, 4, 6, 8, 10, 12);
    plait_program_release(program);
}

/* Sums the two halves of each row, so that every value is stored and is half as large as the last.
 */
static plait_status shrinks(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    *outputs = *x;
    for (int64_t width = SIDE; width > 1; width /= 2) {
        plait_tensor halves = plait_reshape(*outputs, PLAIT_SHAPE(2, width / 2, -1));
        *outputs = plait_sum(halves, PLAIT_AXES(0));
    }
    return PLAIT_OK;
}

/* The rows are long, because a recording leaves values of a few KiB their own buffers. */
static void small_values_lodge_in_large_buffers(void) {
    enum { LONGER = 32 };
    plait_tensor x = evaluated(ONES(PLAIT_F32, SIDE, LONGER * SIDE));
    const uint64_t before = target_stats().bytes_in_use;
    plait_program program = plait_compile(shrinks, NULL, 1, 0, 1);
    CHECK_VALUES(run_on(program, x), SIDE);
    CHECK_RANGE(target_stats().bytes_in_use - before, 0, (0.5 + 0.25 + 0.03) * LONGER * BYTES);
    plait_program_release(program);
}

static plait_status deep_loss(void *context, const plait_tensor *biases, plait_tensor *loss) {
    const plait_tensor *x = context;
    plait_tensor hidden = *x;
    for (int i = 0; i < LAYERS; i++)
        hidden = plait_silu(plait_add(plait_matmul(hidden, *x), biases[i]));
    *loss = sum_of(hidden);
    return PLAIT_OK;
}

static plait_status descends(void *context, const plait_tensor *x, plait_tensor *outputs) {
    (void)context;
    plait_status status = plait_value_and_grad(deep_loss, (void *)x, x + 1, LAYERS, NULL, outputs);
    for (int i = 0; i < LAYERS; i++) outputs[i] = plait_sub(x[1 + i], outputs[i]);
    return status;
}

static void a_step_keeps_one_activation_a_layer(void) {
    plait_tensor x = evaluated(ZEROS(PLAIT_F32, SIDE, SIDE)), biases[LAYERS];
    for (int i = 0; i < LAYERS; i++) biases[i] = plait_keep(ZEROS(PLAIT_F32, SIDE));
    const uint64_t before = target_stats().bytes_in_use;
    plait_program program = plait_compile(descends, NULL, 1, LAYERS, 0);
    CHECK_OK(plait_run(program, &x, biases, NULL));
    CHECK_RANGE(target_stats().bytes_in_use - before, 0, 1.5 * LAYERS * BYTES);
    CHECK_VALUES(biases[LAYERS - 1], -0.5 * SIDE);
    for (int i = 0; i < LAYERS; i++) plait_release(biases[i]);
    plait_program_release(program);
}

/* A graph's plan is kept the second time that it comes, and reused from the third. */
enum { REPEATS = 4 };

static void repeated_graphs_see_new_data_scalars_and_views(void) {
    for (int i = 0; i < 3 * REPEATS; i++) {
        const int scale = i / REPEATS == 1 ? 3 : 2, start = i / REPEATS == 2;
        plait_tensor x = plait_slice_axis(VECTOR(PLAIT_F32, i, 1, 5), 0, start, start + 2, 1);
        CHECK_VALUES(plait_mul(x, plait_int(scale)), scale * (start ? 1 : i),
                     scale * (start ? 5 : 1));
    }
}

static void repeated_graphs_overwrite_only_what_nothing_holds(void) {
    for (int i = 0; i < 2 * REPEATS; i++) {
        plait_tensor x = VECTOR(PLAIT_F32, i, 1);
        plait_tensor negated = plait_neg(x);
        if (i < REPEATS) plait_release(x);
        CHECK_VALUES(negated, -i, -1);
        if (i >= REPEATS) CHECK_VALUES(x, i, 1);
    }
}

static void repeated_graphs_fault_one_by_one(void) {
    plait_tensor taken[2 * REPEATS];
    for (int i = 0; i < 2 * REPEATS; i++) {
        plait_tensor indices = VECTOR(PLAIT_I32, i == REPEATS ? 2 : 0, 1);
        taken[i] = plait_take(VECTOR(PLAIT_F32, i, 7), indices, 0);
        plait_eval(taken[i]);
    }
    CHECK_READ(taken[REPEATS], PLAIT_ERROR_INDEX);
    for (int i = 0; i < 2 * REPEATS; i++) {
        if (i != REPEATS) CHECK_VALUES(taken[i], i, 7);
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(cotangents_of_slices_are_joined),
                                 TEST(transposes_that_cancel_cost_nothing),
                                 TEST(a_long_softmax_stores_only_its_result),
                                 TEST(a_softmax_of_short_columns_is_one_kernel),
                                 TEST(merged_kernels_read_only_what_is_stored),
                                 TEST(small_values_lodge_in_large_buffers),
                                 TEST(a_step_keeps_one_activation_a_layer),
                                 TEST(repeated_graphs_see_new_data_scalars_and_views),
                                 TEST(repeated_graphs_overwrite_only_what_nothing_holds),
                                 TEST(repeated_graphs_fault_one_by_one)};
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
