/* Tensors over a group: where they lie, what moves, and when. The group is the target, the CPU and
 * the target again. Random programs are in the Python tests. */
#include "support/harness.h"

#include <pthread.h>

enum { MEMBERS = 3 };

static plait_device members[MEMBERS];
static plait_device group;

/* The second member is never the target, so that values really move. */
static void open_group(void) {
    const plait_device_options other = {.size = sizeof other, .deterministic = true};
    plait_device_close(group);
    members[0] = members[2] = target.device;
    members[1] = plait_device_open_with("cpu", &other);
    group = plait_device_group(members, MEMBERS);
    plait_device_close(members[1]);
    members[1] = plait_group_member(group, 1);
}

static void close_group(void) {
    CHECK_OK(plait_device_sync(group));
    plait_device_close(members[1]);
    plait_device_close(group);
    group = (plait_device){0};
}

static uint64_t bytes_received(void) {
    plait_device_stats stats = {.size = sizeof stats};
    CHECK_OK(plait_device_sync(group));
    CHECK_OK(plait_device_measure(group, &stats));
    return stats.bytes_received;
}

/* The bytes that move to evaluate `x`. */
static uint64_t traffic_of(plait_tensor x) {
    const uint64_t before = bytes_received();
    CHECK_OK(plait_eval(x));
    return bytes_received() - before;
}

static plait_tensor spread(plait_tensor x, int axis, const double *weights) {
    x = plait_split_over(x, group, axis, weights);
    traffic_of(x);
    return x;
}

static void check_bounds(plait_tensor x, int axis, int64_t first, int64_t second, int64_t size) {
    plait_placement placement = {.size = sizeof placement};
    CHECK_OK(plait_placement_of(x, &placement));
    CHECK_EQUAL(placement.axis, axis);
    CHECK_EQUAL(placement.count, MEMBERS);
    CHECK_EQUAL(placement.bounds[1], first);
    CHECK_EQUAL(placement.bounds[2], second);
    CHECK_EQUAL(placement.bounds[3], size);
}

static void check_same(const char *what, plait_tensor got, plait_tensor expected, double slack) {
    Array *reference = array_download(expected);
    for (int64_t i = 0; i < reference->size; i++) reference->at[i].slack = slack;
    check_status(what, reference->status, PLAIT_OK);
    check_tensor(what, got, reference);
}

static plait_tensor small_numbers(plait_shape shape) {
    return array_upload(array_random(PLAIT_F32, shape, VALUES_SMALL), target.device);
}

static void weights_set_the_parts(void) {
    open_group();
    plait_tensor x = counting(PLAIT_I32, 10);
    check_bounds(plait_split_over(x, group, -1, NULL), 0, 3, 7, 10);
    check_bounds(plait_split_over(x, group, 0, NUMBERS(1, 0, 9)), 0, 1, 1, 10);
    check_bounds(plait_split_over(x, group, 0, NUMBERS(1e308, 1e308, 0)), 0, 5, 10, 10);
    check_bounds(plait_replicate(x, group), PLAIT_REPLICATED, 0, 0, 0);
    double speeds[MEMBERS] = {0};
    CHECK_OK(plait_group_bandwidths(group, speeds));
    CHECK_EQUAL(speeds[0], speeds[2]);
    CHECK_VALUES(sum_of(plait_split_over(x, group, 0, speeds)), 45);
    close_group();
}

static void scans_and_sums_cross_the_parts(void) {
    open_group();
    plait_tensor ten = spread(ONES(PLAIT_I32, 10), 0, NULL);
    CHECK_VALUES(plait_cumulative_sum(ten, 0, false), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
    plait_tensor two = spread(VECTOR(PLAIT_F32, 3, -4), 0, NULL);
    CHECK_VALUES(plait_cumulative_sum(two, 0, false), 3, -1);
    CHECK_VALUES(plait_min(two, PLAIT_AXES(0)), -4);
    CHECK_VALUES(plait_argmin(two, PLAIT_AXES(0)), 1);
    /* Each part's sum is too large for f16, but the whole is not. */
    plait_tensor halves = spread(VECTOR(PLAIT_F16, 6e4, 6e4, -6e4, -6e4, 1, 2), 0, NULL);
    CHECK_VALUES(sum_of(halves), 3);
    CHECK_VALUES(sum_of(spread(ONES(PLAIT_F32, 0), 0, NULL)), 0);
    close_group();
}

static plait_tensor stencil(plait_tensor x) {
    plait_tensor sum = plait_add(part_of(x, 1, -1), part_of(x, 0, -2));
    return plait_add(sum, part_of(x, 2, PLAIT_OPEN));
}

static void only_what_must_move_moves(void) {
    enum { ROWS = 60, COLUMNS = 16, ROW_BYTES = 4 * COLUMNS };
    open_group();
    plait_tensor whole = small_numbers(PLAIT_SHAPE(ROWS, COLUMNS));
    plait_tensor square = small_numbers(PLAIT_SHAPE(COLUMNS, COLUMNS));
    plait_tensor x = spread(whole, 0, NULL);
    plait_tensor copies = plait_replicate(square, group);
    CHECK_EQUAL(traffic_of(copies), COLUMNS * ROW_BYTES);
    plait_tensor indices = plait_astype(plait_abs(x), PLAIT_I32);
    CHECK_EQUAL(traffic_of(plait_softmax(plait_matmul(x, copies), 1)), 0);
    CHECK_EQUAL(traffic_of(plait_take(copies, indices, 0)), 0);
    CHECK_EQUAL(traffic_of(plait_rfft(x, PLAIT_AXES(1), NULL)), 0);
    CHECK_EQUAL(traffic_of(plait_sum(x, PLAIT_AXES(0))), 2 * ROW_BYTES);
    CHECK_EQUAL(traffic_of(stencil(x)), 4 * ROW_BYTES);
    check_same("stencil", stencil(x), stencil(whole), 0);
    check_same("product", plait_matmul(plait_matrix_transpose(x), x),
               plait_matmul(plait_matrix_transpose(whole), whole), 0);
    close_group();
}

static uint64_t address_of(plait_tensor x) {
    plait_native_buffer buffer = {.size = sizeof buffer};
    CHECK_OK(plait_status_of(plait_to_native(x, &buffer)));
    return buffer.handle + buffer.offset;
}

static void parts_and_joins_share_memory(void) {
    open_group();
    plait_tensor parts[MEMBERS];
    for (int i = 0; i < MEMBERS; i++)
        parts[i] =
            evaluated(plait_full(members[i], PLAIT_I32, PLAIT_SHAPE(1, i + 1), plait_int(i)));
    plait_tensor joined = plait_from_parts(group, parts, MEMBERS, 1);
    check_bounds(joined, 1, 1, 3, 6);
    CHECK_EQUAL(traffic_of(joined), 0);
    CHECK_VALUES(joined, 0, 1, 1, 2, 2, 2);
    for (int i = 0; i < MEMBERS; i++)
        CHECK_EQUAL(address_of(plait_part(joined, (size_t)i)) == address_of(parts[i]), true);
    CHECK_VALUES(plait_add(plait_to_device(joined, target.device), parts[0]), 0, 1, 1, 2, 2, 2);
    close_group();
}

static void each_member_samples_its_own_image(void) {
    open_group();
    plait_tensor points =
        spread(TENSOR(PLAIT_F32, PLAIT_SHAPE(4, 1), 0.5, 0.25, 1, 0.5), 0, NUMBERS(1, 2, 1));
    plait_tensor ramp = TENSOR(PLAIT_F32, PLAIT_SHAPE(2, 1), 0, 8);
    CHECK_VALUES(plait_sample(plait_replicate(ramp, group), points, NULL), 4, 2, 8, 4);
    const plait_tensor images[] = {ramp, plait_to_device(plait_neg(ramp), members[1]),
                                   ONES(PLAIT_U8, 5, 1)};
    CHECK_VALUES(plait_sample_each(images, MEMBERS, points, NULL), 4, -2, -8, 1);
    CHECK_ERROR(plait_sample(ramp, points, NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("plait_replicate");
    close_group();
}

static plait_tensor weighted_parts(plait_tensor x) {
    plait_tensor parts[MEMBERS];
    x = plait_split_over(x, group, 0, NULL);
    for (int i = 0; i < MEMBERS; i++)
        parts[i] = plait_mul(plait_part(x, (size_t)i), plait_int(i + 1));
    return plait_from_parts(group, parts, MEMBERS, 0);
}

FUNCTION(through_parts, sum_of(plait_square(weighted_parts(x[0]))))
FUNCTION(through_stencil, sum_of(plait_square(stencil(x[0]))))
FUNCTION(total, sum_of(x[0]))

static void gradients_lie_as_their_inputs_do(void) {
    open_group();
    CHECK_VALUES(gradient_of(through_parts, NULL, VECTOR(PLAIT_F32, 1, 1, 1)), 2, 8, 18);
    plait_tensor whole = small_numbers(PLAIT_SHAPE(20));
    plait_tensor x = spread(whole, 0, NUMBERS(2, 0, 18));
    check_same("stencil", gradient_of(through_stencil, NULL, x),
               gradient_of(through_stencil, NULL, whole), 0);
    check_bounds(gradient_of(total, NULL, x), 0, 2, 2, 20);
    plait_program program = plait_compile(through_stencil, NULL, 1, 0, 1);
    check_same("program", run_on(program, x), run_on(program, whole), 0);
    plait_program_release(program);
    close_group();
}

/* A ring of n steps forward brings every element back. */
static bool turns_a_ring(int64_t length, int64_t rounds) {
    plait_tensor x = {0};
    plait_scope outer = plait_scope_begin();
    plait_tensor start =
        plait_split_over(plait_arange(group, PLAIT_I32, 0, length, 1), group, 0, NULL);
    plait_assign(&x, start);
    for (int64_t step = 0; step < rounds * length; step++) {
        plait_scope scope = plait_scope_begin();
        plait_tensor turned =
            plait_concat((plait_tensor[]){part_of(x, 1, length), part_of(x, 0, 1)}, 2, 0);
        plait_assign(&x, plait_add(turned, plait_int(1)));
        plait_eval(x);
        plait_scope_end(scope);
    }
    double wrong = 1;
    plait_read_scalar(sum_of(plait_not_equal(plait_sub(x, start), plait_int(rounds * length))),
                      &wrong);
    plait_release(x);
    plait_scope_end(outer);
    return wrong == 0;
}

static void *turn_in_thread(void *is_right) {
    *(bool *)is_right = turns_a_ring(12, 3);
    return NULL;
}

static void exchanges_queue_up_from_several_threads(void) {
    open_group();
    pthread_t threads[3];
    bool are_right[3] = {false};
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, turn_in_thread, &are_right[i]), 0);
    CHECK_EQUAL(turns_a_ring(12, target_is_cpu() ? 50 : 10), true);
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        CHECK_EQUAL(are_right[i], true);
    }
    close_group();
}

static void failures_reach_the_read_and_lose_nothing(void) {
    open_group();
    plait_tensor table = plait_replicate(VECTOR(PLAIT_F32, 5, 6), group);
    plait_tensor picked = plait_take(table, spread(VECTOR(PLAIT_I32, 0, 2, 1), 0, NULL), 0);
    CHECK_OK(plait_eval(sum_of(picked)));
    CHECK_READ(sum_of(picked), PLAIT_ERROR_INDEX);
    CHECK_MESSAGE("plait_take");
    CHECK_VALUES(plait_part(picked, 2), 6);

    plait_tensor large = plait_split_over(evaluated(ONES(PLAIT_F32, 3 << 16)), group, 0, NULL);
    CHECK_OK(plait_device_limit_memory(members[1], 1 << 16));
    CHECK_READ(sum_of(large), PLAIT_ERROR_MEMORY);
    CHECK_OK(plait_device_limit_memory(group, 0));
    CHECK_VALUES(sum_of(large), 3 << 16);
    close_group();
}

static void misuse_is_named(void) {
    open_group();
    plait_tensor plain = ONES(PLAIT_F32, 4);
    plait_tensor x = plait_split_over(plain, group, 0, NULL);
    CHECK_ERROR(plait_split_over(plain, target.device, 0, NULL), PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("is not a group");
    CHECK_ERROR(plait_split_over(plain, group, 1, NULL), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_split_over(plain, group, 0, NUMBERS(1, NAN, 1)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_split_over(plain, group, 0, NUMBERS(0, 0, 0)), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_part(plain, 0), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_part(x, MEMBERS), PLAIT_ERROR_ARGUMENT);
    CHECK_ERROR(plait_place_like(ONES(PLAIT_F32, 5), x), PLAIT_ERROR_SHAPE);
    CHECK_ERROR(plait_from_parts(group, (plait_tensor[]){plain, plain, plain}, MEMBERS, 0),
                PLAIT_ERROR_ARGUMENT);
    CHECK_MESSAGE("not member 1");
    CHECK_ERROR(plait_to_native(x, &(plait_native_buffer){.size = sizeof(plait_native_buffer)}),
                PLAIT_ERROR_UNSUPPORTED);
    CHECK_STATUS(plait_device_status(plait_device_group(&group, 1)), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_device_status(plait_device_group(NULL, 0)), PLAIT_ERROR_ARGUMENT);
    CHECK_STATUS(plait_device_status(plait_device_open("cpu+nothing")), PLAIT_ERROR_NO_DEVICE);
    CHECK_STATUS(plait_device_status(plait_device_open("cpu+")), PLAIT_ERROR_NO_DEVICE);
    plait_device again = plait_device_group(members, MEMBERS);
    CHECK_EQUAL(plait_device_equal(again, group), true);
    CHECK_EQUAL(plait_group_size(again), MEMBERS);
    CHECK_EQUAL(plait_group_size(target.device), 0);
    plait_device_close(again);
    close_group();
}

int main(int argc, char **argv) {
    static const Test TESTS[] = {
        TEST(weights_set_the_parts),
        TEST(scans_and_sums_cross_the_parts),
        TEST(only_what_must_move_moves),
        TEST(parts_and_joins_share_memory),
        TEST(each_member_samples_its_own_image),
        TEST(gradients_lie_as_their_inputs_do),
        TEST(exchanges_queue_up_from_several_threads),
        TEST(failures_reach_the_read_and_lose_nothing),
        TEST(misuse_is_named),
    };
    return run_on_devices(argc, argv, VARIANT_PLAIN, TESTS, COUNT_OF(TESTS));
}
