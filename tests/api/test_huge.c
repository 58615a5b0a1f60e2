/* Tensors past 2^31 elements or bytes. They need gigabytes, so they run only in a full run, and not
 * on software GPU drivers. A device that cannot hold one must say so. */
#include "support/harness.h"

#define TWO_TO(power) (INT64_C(1) << (power))

static void needs_full_run(void) {
    if (!target.full || target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU ||
        target.info.memory_bytes < 16 * TWO_TO(30))
        skip();
}

/* Evaluates `x`, or checks that the device refuses it for its size. */
static bool fits(plait_tensor x) {
    if (plait_size_of(x) * plait_dtype_size(plait_dtype_of(x)) <= target.info.max_tensor_bytes)
        return CHECK_OK(plait_eval(x));
    CHECK_STATUS(plait_eval(x), PLAIT_ERROR_UNSUPPORTED);
    CHECK_MESSAGE("limit");
    return false;
}

static void the_last_byte(void) {
    needs_full_run();
    for (int power = 31; power <= 32; power++) {
        if (!case_begin("2^%d + 9 bytes", power)) continue;
        int64_t count = TWO_TO(power) + 9;
        plait_tensor x = with_part(ZEROS(PLAIT_U8, count), count - 1, count, plait_int(1));
        if (!fits(x)) continue;
        CHECK_VALUES(plait_argmax(x, PLAIT_ALL_AXES), count - 1);
        CHECK_VALUES(sum_of(x), 1);
        CHECK_VALUES(plait_take(x, VECTOR(PLAIT_I64, -1, 8, count - 1), 0), 1, 0, 1);
        CHECK_VALUES(part_of(plait_flip(x, PLAIT_AXES(0)), 0, 2), 1, 0);
    }
}

static void sums_around_the_limits_of_buffers(void) {
    needs_full_run();
    static const int powers[] = {27, 31, 32};
    for (size_t i = 0; i < COUNT_OF(powers); i++) {
        if (!case_begin("2^%d + 4 bytes", powers[i])) continue;
        int64_t count = TWO_TO(powers[i]) / 4 + 1;
        plait_tensor x = counting(PLAIT_I32, count);
        if (!fits(x)) continue;
        plait_tensor doubled = plait_add(x, x);
        CHECK_OK(plait_eval(doubled));
        CHECK_VALUES(part_of(doubled, count - 3, count - 1), 2 * (count - 3), 2 * (count - 2));
        CHECK_VALUES(sum_of(plait_not_equal(plait_sub(doubled, x), x)), 0);
    }
}

/* Element (i, j) is (i + 3 j) mod 251. */
static void a_wide_transpose_and_its_columns(void) {
    needs_full_run();
    const int64_t rows = 46349, columns = 46351;
    plait_tensor i = plait_expand_dims(counting(PLAIT_I32, rows), 1);
    plait_tensor j = plait_mul(counting(PLAIT_I32, columns), plait_int(3));
    plait_tensor x = plait_astype(plait_remainder(plait_add(i, j), plait_int(251)), PLAIT_U8);
    if (!fits(x)) return;
    plait_tensor turned = plait_copy(plait_matrix_transpose(x));
    CHECK_OK(plait_eval(turned));
    CHECK_VALUES(plait_slice_axis(part_of(turned, columns - 1, columns), 1, -1, PLAIT_OPEN, 1),
                 (rows - 1 + 3 * (columns - 1)) % 251);
    double last_column = 0;
    for (int64_t row = 0; row < rows; row++)
        last_column += (double)((row + 3 * (columns - 1)) % 251);
    plait_tensor down = evaluated(plait_sum(x, PLAIT_AXES(0)));
    CHECK_VALUES(part_of(down, columns - 1, columns), last_column);
    CHECK_VALUES(plait_all(plait_equal(down, plait_sum(turned, PLAIT_AXES(1))), PLAIT_ALL_AXES),
                 true);
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(the_last_byte), TEST(sums_around_the_limits_of_buffers),
                                 TEST(a_wide_transpose_and_its_columns)};
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
