/* Measuring, capping, trimming and reusing a device's memory. */
#include "support/harness.h"

enum { MEBIBYTE = 1 << 20, FLOATS = 1 << 20, BYTES = 4 * FLOATS };

/* Empties the pool and restarts the peak. Gives the bytes still in use. */
static uint64_t settle(void) {
    CHECK_OK(plait_device_trim(target.device));
    return target_stats().bytes_in_use;
}

/* 0, 1, 2, ... in memory whose only handle is the caller's. */
static plait_tensor owned_count(int64_t count) {
    plait_scope scope = plait_scope_begin();
    plait_tensor kept = plait_keep(evaluated(counting(PLAIT_F32, count)));
    plait_scope_end(scope);
    return kept;
}

static void measure_and_trim(void) {
    uint64_t base = settle(), reserved = target_stats().bytes_reserved;
    plait_tensor lazy = ONES(PLAIT_F32, 1 << 30);
    CHECK_ERROR(lazy, PLAIT_OK);
    CHECK_EQUAL(target_stats().bytes_in_use, base);

    plait_tensor x = owned_count(FLOATS);
    plait_device_stats holding = target_stats();
    CHECK_RANGE(holding.bytes_in_use - base, BYTES, 1.25 * BYTES);
    CHECK_RANGE(holding.bytes_in_use, 0, holding.bytes_reserved);
    plait_tensor view = plait_slice_axis(x, 0, -5, 5, -2);
    CHECK_OK(plait_eval(view));
    CHECK_EQUAL(target_stats().bytes_in_use, holding.bytes_in_use);
    CHECK_EQUAL(target_stats().kernel_launches, holding.kernel_launches);
    plait_release(x);
    CHECK_EQUAL(target_stats().bytes_in_use, holding.bytes_in_use);
    CHECK_OK(plait_release(view));

    plait_release(owned_count(FLOATS));
    plait_device_stats pooled = target_stats();
    CHECK_RANGE(pooled.peak_bytes_in_use, holding.bytes_in_use, 3 * BYTES + base);
    CHECK_EQUAL(settle(), base);
    CHECK_RANGE(target_stats().bytes_reserved, 0, reserved);
    CHECK_EQUAL(target_stats().peak_bytes_in_use, base);
}

static void freed_memory_is_reused(void) {
    plait_release(owned_count(FLOATS));
    uint64_t allocations = target_stats().allocations;
    for (int turn = 0; turn < 20; turn++) plait_release(owned_count(FLOATS));
    CHECK_EQUAL(target_stats().allocations, allocations);
}

static void a_cap_fails_cleanly(void) {
    settle();
    uint64_t cap = target_stats().bytes_reserved + 48 * MEBIBYTE;
    CHECK_OK(plait_device_limit_memory(target.device, cap));
    plait_tensor x = owned_count(8 * FLOATS), y = plait_add(x, plait_int(1));
    CHECK_STATUS(plait_eval(y), PLAIT_ERROR_MEMORY);
    CHECK_MESSAGE("memory");
    CHECK_RANGE(target_stats().bytes_reserved, 0, cap);
    CHECK_VALUES(sum_of(ONES(PLAIT_F32, 3)), 3);
    CHECK_OK(plait_device_limit_memory(target.device, 0));
    CHECK_OK(plait_eval(y));
    CHECK_VALUES(part_of(y, -1, PLAIT_OPEN), 8 * FLOATS);
    CHECK_VALUES(part_of(x, 0, 2), 0, 1);
    plait_release(x);
}

static void pooled_memory_yields_to_a_cap(void) {
    settle();
    CHECK_OK(
        plait_device_limit_memory(target.device, target_stats().bytes_reserved + 48 * MEBIBYTE));
    for (int64_t count = 5; count <= 9; count++) plait_release(owned_count(count * FLOATS));
    CHECK_OK(plait_device_limit_memory(target.device, 0));
}

/* The first result could be made in the memory of `x`, which a retry will need. */
static void a_failed_evaluation_changes_nothing(void) {
    plait_tensor x = owned_count(FLOATS), next = plait_add(x, plait_int(1));
    plait_tensor huge = plait_add(plait_max(next, PLAIT_ALL_AXES), ONES(PLAIT_F32, 16 * FLOATS));
    plait_release(x);
    settle();
    CHECK_OK(plait_device_limit_memory(target.device, target_stats().bytes_reserved + 4 * BYTES));
    for (int turn = 0; turn < 2; turn++)
        CHECK_STATUS(plait_eval_all((plait_tensor[]){next, huge}, 2), PLAIT_ERROR_MEMORY);
    CHECK_OK(plait_device_limit_memory(target.device, 0));
    CHECK_VALUES(part_of(next, 0, 2), 1, 2);
    CHECK_VALUES(part_of(huge, 0, 1), FLOATS + 1);
}

static void absurd_sizes_fail_cleanly(void) {
    for (int bits = 40; bits <= 60; bits += 10) {
        plait_status status = plait_eval(plait_copy(ONES(PLAIT_F32, 1LL << bits)));
        if (status != PLAIT_ERROR_UNSUPPORTED && bits < 60)
            CHECK_STATUS(status, PLAIT_ERROR_MEMORY);
        assert_int_not_equal(status, PLAIT_OK);
        CHECK_VALUES(sum_of(ONES(PLAIT_F32, 3)), 3);
    }
}

static plait_tensor update_by(int kind, plait_tensor x) {
    plait_tensor one = plait_int(1);
    switch (kind) {
    case 0: return plait_add(x, one);
    case 1: return with_part(x, 0, 1, plait_add(part_of(x, 0, 1), one));
    case 2: return plait_scatter_add(x, VECTOR(PLAIT_I32, 0), one, 0);
    default: return plait_window_update(x, 0, plait_int(5), VECTOR(PLAIT_F32, -1, -2));
    }
}

static void updates_are_in_place(void) {
    plait_tensor x = owned_count(FLOATS);
    for (int kind = 0; kind < 4; kind++) {
        uint64_t base = settle();
        for (int turn = 0; turn < 5; turn++) {
            plait_scope scope = plait_scope_begin();
            plait_assign(&x, update_by(kind, x));
            plait_scope_end(scope);
            CHECK_OK(plait_eval(x));
        }
        uint64_t growth = target_stats().peak_bytes_in_use - base;
        if (growth > BYTES / 2)
            case_fail("update %d took %llu bytes", kind, (unsigned long long)growth);
    }
    CHECK_VALUES(part_of(x, 0, 8), 15, 6, 7, 8, 9, -1, -2, 12);
    plait_release(x);
}

static void a_lazy_sum_of_uploads_stays_small(void) {
    enum { TURNS = 200, COUNT = 2 * FLOATS };
    float *ones = allocate_zeroed(COUNT * sizeof *ones);
    for (int i = 0; i < COUNT; i++) ones[i] = 1;
    uint64_t base = settle();
    plait_tensor total = plait_keep(plait_int(0));
    for (int turn = 0; turn < TURNS; turn++) {
        plait_scope scope = plait_scope_begin();
        plait_tensor upload = plait_from_host(target.device, PLAIT_F32, PLAIT_SHAPE(COUNT), ones);
        plait_assign(&total, plait_add(total, upload));
        plait_scope_end(scope);
    }
    free(ones);
    CHECK_VALUES(part_of(total, -3, PLAIT_OPEN), TURNS);
    CHECK_RANGE(target_stats().peak_bytes_in_use - base, 0, 400 * MEBIBYTE);
    plait_release(total);
}

static void many_shapes_leave_memory_level(void) {
    uint64_t base = settle(), reserved = target_stats().bytes_reserved;
    uint64_t built = target_stats().kernels_built;
    for (int64_t count = 1; count <= 5000; count++) plait_release(owned_count(7 * count));
    CHECK_RANGE(target_stats().bytes_reserved - reserved, 0, 32 * MEBIBYTE);
    CHECK_RANGE(target_stats().kernels_built - built, 0, 6);
    CHECK_EQUAL(settle(), base);
}

/* All the pairs would take 16 MiB, and are wanted by two sums that cannot share a kernel. */
static void what_cannot_be_stored_is_computed_twice(void) {
    enum { COUNT = 2048 };
    settle();
    CHECK_OK(
        plait_device_limit_memory(target.device, target_stats().bytes_reserved + 8 * MEBIBYTE));
    plait_tensor x = evaluated(counting(PLAIT_F32, COUNT));
    plait_tensor pairs = plait_sqrt(plait_square(plait_sub(plait_expand_dims(x, 1), x)));
    plait_tensor sums[] = {plait_sum(pairs, PLAIT_AXES(0)), plait_sum(pairs, PLAIT_AXES(1))};
    CHECK_OK(plait_eval_all(sums, 2));
    for (int i = 0; i < 2; i++) CHECK_VALUES(part_of(sums[i], 0, 1), COUNT * (COUNT - 1) / 2.0);
    CHECK_OK(plait_device_limit_memory(target.device, 0));
}

static void an_empty_view_holds_nothing(void) {
    uint64_t base = settle();
    plait_tensor x = owned_count(1 << 20);
    plait_tensor none = part_of(x, 3, 3);
    plait_release(x);
    CHECK_EQUAL(plait_size_of(none), 0);
    CHECK_EQUAL(settle(), base);
}

/* The view is asked for by way of its base, which is freed when the view is stored for the sum. */
static void an_evaluation_may_free_what_it_began_with(void) {
    plait_scope scope = plait_scope_begin();
    plait_tensor base =
        plait_mul(plait_reshape(counting(PLAIT_F32, 6), PLAIT_SHAPE(2, 3)), plait_int(2));
    plait_tensor view = plait_keep(plait_permute_dims(base, PLAIT_AXES(1, 0)));
    plait_tensor sum = plait_keep(
        plait_add(plait_flip(plait_reshape(view, PLAIT_SHAPE(6)), PLAIT_AXES(0)), plait_int(1)));
    plait_scope_end(scope);
    CHECK_OK(plait_eval_all((plait_tensor[]){view, sum}, 2));
    CHECK_VALUES(view, 0, 6, 2, 8, 4, 10);
    CHECK_VALUES(sum, 11, 5, 9, 3, 7, 1);
    plait_release(view);
    plait_release(sum);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(measure_and_trim),
                                 TEST(freed_memory_is_reused),
                                 TEST(a_cap_fails_cleanly),
                                 TEST(pooled_memory_yields_to_a_cap),
                                 TEST(a_failed_evaluation_changes_nothing),
                                 TEST(absurd_sizes_fail_cleanly),
                                 TEST(updates_are_in_place),
                                 TEST(a_lazy_sum_of_uploads_stays_small),
                                 TEST(what_cannot_be_stored_is_computed_twice),
                                 TEST(an_empty_view_holds_nothing),
                                 TEST(an_evaluation_may_free_what_it_began_with),
                                 TEST(many_shapes_leave_memory_level)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
