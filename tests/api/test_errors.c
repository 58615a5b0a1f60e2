/* Errors that come from the device: indices out of range, and missing features. */
#include "support/harness.h"

static void indices_out_of_range(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 0, 1, 2, 3);
    const plait_tensor indices[] = {
        VECTOR(PLAIT_I32, 0, 4),        VECTOR(PLAIT_I32, -5, 0),
        VECTOR(PLAIT_I32, 2e9, -2e9),   VECTOR(PLAIT_I64, 0x1p32 + 1, 0),
        VECTOR(PLAIT_I64, -0x1p63, 0),  VECTOR(PLAIT_U32, 0x1p32 - 1, 0),
        VECTOR(PLAIT_U64, INFINITY, 0), VECTOR(PLAIT_U8, 255, 0)};
    for (size_t i = 0; i < COUNT_OF(indices); i++) {
        char what[32];
        snprintf(what, sizeof what, "indices %zu", i);
        check_status(what, array_download(plait_take(x, indices[i], 0))->status, PLAIT_ERROR_INDEX);
        if (i > 3 && !target_is_cpu() && !target.full) continue;
        CHECK_READ(plait_take_along_axis(x, indices[i], 0), PLAIT_ERROR_INDEX);
        CHECK_READ(plait_scatter(x, indices[i], plait_int(9), 0), PLAIT_ERROR_INDEX);
        CHECK_READ(plait_scatter_add(x, indices[i], plait_int(9), 0), PLAIT_ERROR_INDEX);
    }
    CHECK_READ(plait_take(ONES(PLAIT_F32, 0), VECTOR(PLAIT_I32, 0), 0), PLAIT_ERROR_INDEX);
    CHECK_READ(plait_scatter(ONES(PLAIT_F32, 0), VECTOR(PLAIT_I32, 0), plait_int(1), 0),
               PLAIT_ERROR_INDEX);
    CHECK_VALUES(plait_take(x, VECTOR(PLAIT_I32, -1, -4), 0), 3, 0);
    CHECK_VALUES(x, 0, 1, 2, 3);
}

static void windows_out_of_range(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 0, 1, 2, 3), pair = VECTOR(PLAIT_F32, 8, 9);
    const plait_tensor starts[] = {plait_int(3),
                                   plait_int(-1),
                                   plait_int(1LL << 32),
                                   plait_int(INT64_MAX),
                                   TENSOR(PLAIT_I32, PLAIT_SHAPE(), 3),
                                   TENSOR(PLAIT_I32, PLAIT_SHAPE(), -2)};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        CHECK_READ(plait_window(x, 0, starts[i], 2), PLAIT_ERROR_INDEX);
        CHECK_READ(plait_window_update(x, 0, starts[i], pair), PLAIT_ERROR_INDEX);
    }
    CHECK_VALUES(plait_window_update(x, 0, plait_int(2), pair), 0, 1, 8, 9);
}

static void index_errors_stick_to_descendants(void) {
    plait_tensor x = VECTOR(PLAIT_F32, 0, 1, 2, 3);
    plait_tensor bad = plait_take(x, VECTOR(PLAIT_I32, 1, 4), 0);
    plait_tensor good = plait_take(x, VECTOR(PLAIT_I32, 1, 3), 0),
                 plain = plait_neg(part_of(x, 0, 2));
    CHECK_ERROR(bad, PLAIT_OK);
    CHECK_OK(plait_eval_all((plait_tensor[]){good, bad, plain}, 3));
    plait_tensor child = evaluated(plait_add(bad, good));
    CHECK_OK(plait_device_sync(target.device));
    CHECK_VALUES(good, 1, 3);
    CHECK_VALUES(plain, 0, -1);
    for (int turn = 0; turn < 2; turn++) {
        CHECK_READ(child, PLAIT_ERROR_INDEX);
        CHECK_MESSAGE("plait_take");
        CHECK_READ(bad, PLAIT_ERROR_INDEX);
    }
    CHECK_READ(plait_flip(bad, PLAIT_ALL_AXES), PLAIT_ERROR_INDEX);
    CHECK_READ(plait_matmul(child, good), PLAIT_ERROR_INDEX);
    CHECK_READ(with_part(x, 0, 2, child), PLAIT_ERROR_INDEX);
    plait_device cpu = plait_device_open("cpu");
    CHECK_READ(plait_to_device(child, cpu), PLAIT_ERROR_INDEX);
    CHECK_OK(plait_device_close(cpu));
    /* The failed results' memory is reused, and their error is not. */
    plait_release(bad);
    plait_release(child);
    CHECK_VALUES(plait_take(x, VECTOR(PLAIT_I32, 2, 0), 0), 2, 0);
}

/* On a GPU the sum takes two passes, the first of which writes `shifted` over its input. */
static void an_error_spares_the_sum_beside_it(void) {
    enum { COUNT = 1 << 18 };
    plait_tensor x = evaluated(ONES(PLAIT_F32, COUNT));
    plait_tensor bad = evaluated(plait_take(VECTOR(PLAIT_F32, 1), VECTOR(PLAIT_I32, 1), 0));
    plait_tensor shifted = plait_add(x, bad), sum = sum_of(x);
    plait_release(x);
    CHECK_OK(plait_eval_all((plait_tensor[]){shifted, sum}, 2));
    CHECK_VALUES(sum, COUNT);
    CHECK_READ(shifted, PLAIT_ERROR_INDEX);
}

static void one_bad_step_among_many(void) {
    enum { STEPS = 3000 };
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2), first = VECTOR(PLAIT_I32, 0);
    plait_tensor outside = VECTOR(PLAIT_I32, 2);
    plait_tensor totals[] = {plait_keep(ZEROS(PLAIT_F32, 1)), plait_keep(ZEROS(PLAIT_F32, 1))};
    for (int step = 0; step < 2 * STEPS; step++) {
        plait_scope turn = plait_scope_begin();
        plait_tensor *total = &totals[step % 2];
        plait_assign(total, plait_add(*total, plait_take(x, step == 7 ? outside : first, 0)));
        plait_eval(*total);
        plait_scope_end(turn);
    }
    CHECK_VALUES(totals[0], STEPS);
    CHECK_READ(totals[1], PLAIT_ERROR_INDEX);
    plait_release(totals[0]);
    plait_release(totals[1]);
}

/* More checks than the device's table has room for. Each length makes a kernel launch of its own.
 */
static void one_bad_result_among_many(void) {
    enum { COUNT = 530, BAD = 520 };
    static const int32_t ZEROS_THEN_BAD[COUNT + 1] = {[COUNT] = 9};
    plait_tensor x = VECTOR(PLAIT_I32, 7), results[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const int32_t *indices = ZEROS_THEN_BAD + (i == BAD ? COUNT - BAD : 0);
        results[i] = plait_take(
            x, plait_from_host(target.device, PLAIT_I32, PLAIT_SHAPE(i + 1), indices), 0);
    }
    CHECK_OK(plait_eval_all(results, COUNT));
    CHECK_READ(results[BAD], PLAIT_ERROR_INDEX);
    for (int i = 0; i < COUNT; i++)
        if (i != BAD) CHECK_VALUES(results[i], 7);
}

static void check_f64_refused(const char *what, plait_tensor x) {
    if (check_status(what, array_download(x)->status, PLAIT_ERROR_UNSUPPORTED))
        check_message(what, "f64");
}

static void f64_needs_the_feature(void) {
    if (target_has(PLAIT_F64)) {
        CHECK_VALUES(plait_add(ONES(PLAIT_F64, 1), plait_float(0x1p-50)), 1 + 0x1p-50);
        return;
    }
    plait_tensor x = VECTOR(PLAIT_F32, 1, 2);
    check_f64_refused("from_host", VECTOR(PLAIT_F64, 1));
    check_f64_refused("ones", ONES(PLAIT_F64, 2));
    check_f64_refused("arange", counting(PLAIT_F64, 2));
    check_f64_refused("astype", plait_astype(plait_astype(x, PLAIT_F64), PLAIT_F32));
    check_f64_refused("scalar", plait_add(x, plait_astype(plait_float(1), PLAIT_F64)));
    check_f64_refused("uniform",
                      plait_random_uniform(target.device, PLAIT_F64, PLAIT_SHAPE(2), plait_int(1)));
    CHECK_VALUES(plait_add(x, plait_float(1)), 2, 3);
}

static void f64_scatter_add_needs_no_atomics(void) {
    if (!target_has(PLAIT_F64)) skip();
    plait_tensor sums =
        plait_scatter_add(ONES(PLAIT_F64, 2), VECTOR(PLAIT_I32, 1, 1), plait_int(2), 0);
    CHECK_VALUES(sums, 1, 5);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(indices_out_of_range),
                                 TEST(windows_out_of_range),
                                 TEST(index_errors_stick_to_descendants),
                                 TEST(an_error_spares_the_sum_beside_it),
                                 TEST(one_bad_step_among_many),
                                 TEST(one_bad_result_among_many),
                                 TEST(f64_needs_the_feature),
                                 TEST(f64_scatter_add_needs_no_atomics)};
    return run_on_devices(argc, argv, VARIANTS_USUAL, tests, COUNT_OF(tests));
}
