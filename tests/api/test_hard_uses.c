/* Laziness, caches, transforms, images, groups and gradients, where other tensor libraries have
 * gone wrong. */
#include "support/inputs.h"
#include "support/signals.h"

#define LAST PLAIT_AXES(-1)
#define LENGTH(n) (&(plait_fft_options){sizeof(plait_fft_options), .lengths = (int64_t[]){n}})

enum { MEBIBYTE = 1 << 20, CHAIN_LENGTH = 500000 };

/* Empties the pool and restarts the peak. */
static plait_device_stats settled(void) {
    CHECK_OK(plait_device_trim(target.device));
    return target_stats();
}

static plait_tensor long_chain(plait_tensor start) {
    plait_tensor x = plait_keep(start);
    for (int turn = 0; turn < CHAIN_LENGTH; turn++) {
        plait_scope scope = plait_scope_begin();
        plait_assign(&x, plait_add(x, plait_int(1)));
        plait_scope_end(scope);
    }
    plait_tensor result = sum_of(x);
    plait_release(x);
    return result;
}

FUNCTION(chain_function, long_chain(x[0]))

static void a_long_chain_is_read(void) {
    CHECK_VALUES(long_chain(F32(0)), CHAIN_LENGTH);
}

/* These are mostly work for the host, so a quick run does them once. */
static void a_long_chain_is_freed_and_differentiated(void) {
    if (!target.full && (inputs_are_lazy || !target_is_cpu())) return;
    CHECK_OK(plait_release(long_chain(F32(0))));
    CHECK_VALUES(gradient_of(chain_function, NULL, F32(0)), 1);
}

static void a_sum_of_uploads_stays_small(void) {
    enum { COUNT = 1 << 24 };
    const int turns = target.full ? 200 : 10;
    float *ones = allocate_zeroed(COUNT * sizeof *ones);
    for (int i = 0; i < COUNT; i++) ones[i] = 1;
    const uint64_t base = settled().bytes_in_use;
    plait_tensor total = plait_keep(plait_int(0));
    for (int turn = 0; turn < turns; turn++) {
        plait_scope scope = plait_scope_begin();
        plait_tensor upload = plait_from_host(target.device, PLAIT_F32, PLAIT_SHAPE(COUNT), ones);
        plait_assign(&total, plait_add(total, given(upload)));
        plait_scope_end(scope);
    }
    free(ones);
    CHECK_OK(plait_eval(total));
    CHECK_VALUES(plait_slice_axis(total, 0, 0, PLAIT_OPEN, (COUNT - 1) / 3), turns);
    CHECK_RANGE(target_stats().peak_bytes_in_use - base, 0, 6 * COUNT * sizeof(float));
    plait_release(total);
}

static void a_decaying_rate_builds_nothing(void) {
    plait_tensor weights = NO_TENSOR, zeros = VECTOR(PLAIT_F32, 0, 0, 0);
    plait_assign(&weights, zeros);
    plait_release(zeros);
    plait_tensor slope = VECTOR(PLAIT_F32, 1, 2, -1);
    uint64_t built = 0;
    for (int step = 0; step < 1000; step++) {
        plait_scope scope = plait_scope_begin();
        plait_tensor rate = plait_float(0.1 * pow(0.99, step));
        plait_assign(&weights, plait_sub(weights, plait_mul(rate, given(slope))));
        plait_scope_end(scope);
        CHECK_OK(plait_eval(weights));
        if (step == 0) built = target_stats().kernels_built;
    }
    CHECK_EQUAL(target_stats().kernels_built, built);
    const double moved = 10 * (1 - pow(0.99, 1000));
    CHECK_NEAR(weights, 1e-3, -moved, -2 * moved, moved);
    plait_release(weights);
}

static void many_shapes_leave_memory_level(void) {
    const plait_device_stats before = settled();
    for (int64_t shape = 0; shape < 5000; shape++) {
        plait_scope scope = plait_scope_begin();
        const int64_t rows = 1 + shape / 100;
        plait_tensor x = input(ONES(PLAIT_F32, rows, 1 + shape % 100));
        CHECK_OK(plait_eval(plait_add(x, x)));
        plait_scope_end(scope);
    }
    CHECK_RANGE(target_stats().bytes_reserved, 0, before.bytes_reserved + 8 * MEBIBYTE);
    CHECK_RANGE(target_stats().kernels_built, 0, before.kernels_built + 12);
    CHECK_EQUAL(target_stats().bytes_in_use, before.bytes_in_use);
}

FUNCTION(doubled, plait_mul(x[0], plait_int(2)))
FUNCTION(dropped, plait_dropout(ONES(PLAIT_F32, 256), 0.5, x[0]))

static void replays_keep_earlier_outputs(void) {
    plait_program program = plait_compile(doubled, NULL, 1, 0, 1);
    plait_tensor p = run_on(program, F32(1)), q = run_on(program, F32(4));
    CHECK_VALUES(plait_sub(q, p), 6);
    CHECK_OK(plait_program_release(program));
}

static void a_replayed_dropout_follows_its_key(void) {
    plait_program program = plait_compile(dropped, NULL, 1, 0, 1);
    static const double keys[] = {1, 2, 1};
    plait_tensor masks[COUNT_OF(keys)];
    const uint64_t replays = target_stats().replays;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        masks[i] = run_on(program, given(TENSOR(PLAIT_I32, PLAIT_SHAPE(), keys[i])));
    CHECK_EQUAL(target_stats().replays - replays, 3);
    CHECK_RANGE(number_of(sum_of(plait_not_equal(masks[0], masks[1]))), 80, 176);
    CHECK_VALUES(sum_of(plait_not_equal(masks[0], masks[2])), 0);
    CHECK_OK(plait_program_release(program));
}

static void padding_is_not_recycled_memory(void) {
    settled();
    plait_scope scope = plait_scope_begin();
    for (int64_t size = 1; size <= 2048; size *= 2) {
        for (int copy = 0; copy < 8; copy++)
            evaluated(plait_full(target.device, PLAIT_F32, PLAIT_SHAPE(size), plait_float(NAN)));
    }
    plait_scope_end(scope);
    plait_tensor y = evaluated(plait_fft(F32(1, 0, 0), LAST, LENGTH(8)));
    CHECK_VALUES(plait_real(y), 1, 1, 1, 1, 1, 1, 1, 1);
    CHECK_VALUES(plait_imag(y), 0);
}

/* A software driver takes seconds to build the kernels of a length with large factors. */
static void an_impulse_gives_the_roots_of_unity(void) {
    const bool is_quick = target_is_thorough() || target_is_cpu();
    check_impulse(is_quick ? 65537 : 15, inputs_are_lazy);
}

static void odd_real_lengths_round_trip(void) {
    static const int lengths[] = {15, 1, 3, 101, 4999};
    const size_t count = target.full || target_is_cpu() ? COUNT_OF(lengths) : 1;
    for (size_t i = 0; i < count; i++) {
        const Signal signal = signal_random(PLAIT_F32, PLAIT_SHAPE(lengths[i]));
        plait_tensor x = signal_upload(signal, PLAIT_F32);
        plait_tensor spectrum = input(plait_rfft(given(x), LAST, NULL));
        for (int turn = 0; turn < 2; turn++)
            check_signal("round trip", plait_irfft(spectrum, LAST, LENGTH(lengths[i])), PLAIT_F32,
                         signal);
        check_signal("input", x, PLAIT_F32, signal);
    }
}

static void sampling_keeps_small_fractions(void) {
    plait_tensor line = plait_reshape(F32(0, 1000), PLAIT_SHAPE(2, 1));
    CHECK_VALUES(plait_sample(line, F32(0.001), NULL), 1);
}

/* Their options make the members three devices, even if the target is the CPU. */
static void three_devices_share_few_elements(void) {
    plait_device_options options = target.options;
    options.deterministic = true;
    const plait_device_options third = {.size = sizeof third, .no_vendor_libraries = true};
    const plait_device members[] = {target.device,
                                    plait_device_open_with(target.info.selector, &options),
                                    plait_device_open_with("cpu", &third)};
    plait_device group = plait_device_group(members, COUNT_OF(members));
    plait_tensor ten =
        input(plait_split_over(plait_ones(group, PLAIT_I32, PLAIT_SHAPE(10)), group, 0, NULL));
    CHECK_VALUES(plait_cumulative_sum(ten, 0, false), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
    plait_tensor two = input(plait_split_over(I32(3, -4), group, 0, NULL));
    CHECK_VALUES(plait_cumulative_sum(two, 0, false), 3, -1);
    CHECK_VALUES(plait_argmin(two, LAST), 1);
    plait_device_close(group);
    plait_device_close(members[1]);
    plait_device_close(members[2]);
}

FUNCTION(product, plait_prod(x[0], PLAIT_ALL_AXES))
FUNCTION(second_power, sum_of(plait_pow(x[0], plait_int(2))))
FUNCTION(sum_of_products, sum_of(plait_mul(x[0], x[1])))

static void gradients_at_zero_and_of_broadcasts(void) {
    CHECK_VALUES(gradient_of(product, NULL, F32(2, 0, 5)), 0, 10, 0);
    CHECK_VALUES(gradient_of(second_power, NULL, F32(0)), 0);
    plait_tensor inputs[] = {input(ONES(PLAIT_F32, 3, 1)), input(ONES(PLAIT_F32, 1, 5))};
    plait_tensor gradients[2];
    CHECK_OK(plait_value_and_grad(sum_of_products, NULL, inputs, 2, NULL, gradients));
    CHECK_VALUES(gradients[0], 5, 5, 5);
    CHECK_VALUES(gradients[1], 3, 3, 3, 3, 3);
}

/* Each turn needs the whole of the one before, so few can share a kernel. */
static plait_tensor many_launches(plait_tensor x) {
    for (int turn = 0; turn < 700; turn++)
        x = plait_add(plait_flip(x, LAST), plait_astype(plait_any(x, LAST), PLAIT_F32));
    return x;
}

FUNCTION(long_queue, many_launches(x[0]))

/* The back ends cut it into several submissions, between which order must hold. */
static void a_long_queue_keeps_its_order(void) {
    plait_program program = plait_compile(long_queue, NULL, 1, 0, 1);
    const uint64_t launches = target_stats().kernel_launches;
    CHECK_VALUES(run_on(program, run_on(program, many_launches(F32(1, 2)))), 2101, 2102);
    CHECK_RANGE(target_stats().kernel_launches - launches, 1000, 2 * 2100);
    CHECK_OK(plait_program_release(program));
}

static void long_graphs(void) {
    static const Test cases[] = {TEST(a_long_chain_is_read),
                                 TEST(a_long_chain_is_freed_and_differentiated),
                                 TEST(a_sum_of_uploads_stays_small)};
    if (target.variant != VARIANT_PLAIN && !target.full) skip();
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

static void laziness_and_caches(void) {
    static const Test cases[] = {
        TEST(a_decaying_rate_builds_nothing), TEST(many_shapes_leave_memory_level),
        TEST(replays_keep_earlier_outputs),   TEST(a_replayed_dropout_follows_its_key),
        TEST(padding_is_not_recycled_memory), TEST(a_long_queue_keeps_its_order)};
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

static void transforms_images_groups_and_gradients(void) {
    static const Test cases[] = {
        TEST(an_impulse_gives_the_roots_of_unity), TEST(odd_real_lengths_round_trip),
        TEST(sampling_keeps_small_fractions), TEST(three_devices_share_few_elements),
        TEST(gradients_at_zero_and_of_broadcasts)};
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(long_graphs), TEST(laziness_and_caches),
                                 TEST(transforms_images_groups_and_gradients)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
