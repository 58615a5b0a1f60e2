/* Tensors past 2^31 elements or bytes, and tables too long for every run. They need gigabytes or
 * minutes, so they run only in a full run. A device that cannot hold a tensor must say so. */
#include "support/inputs.h"
#include "support/signals.h"

#define TWO_TO(power) (INT64_C(1) << (power))
#define EVERY PLAIT_ALL_AXES

/* Their product is just past 2^31. */
static const int64_t ROWS = 46349, COLUMNS = 46351;

static plait_tensor last_of(plait_tensor x) {
    return part_of(plait_reshape(x, PLAIT_SHAPE(-1)), -1, PLAIT_OPEN);
}

/* Whether `x` can be an input: it is left lazy, or the device holds it. */
static bool is_ready(plait_tensor x) {
    return inputs_are_lazy || fits_the_device(x);
}

static void check_last_byte(int64_t count) {
    plait_tensor x = with_part(ZEROS(PLAIT_U8, count), -1, PLAIT_OPEN, plait_int(1));
    /* An update is always stored. */
    if ((uint64_t)count > target.info.max_tensor_bytes ? !fits_the_device(x) : !is_ready(x)) return;
    CHECK_VALUES(plait_argmax(x, EVERY), count - 1);
    CHECK_VALUES(sum_of(x), 1);
    CHECK_VALUES(plait_take(x, VECTOR(PLAIT_I64, -1, 8, count - 1), 0), 1, 0, 1);
    CHECK_VALUES(part_of(plait_flip(x, PLAIT_AXES(0)), 0, 2), 1, 0);
}

static void the_last_byte_past_2_gibibytes(void) {
    check_last_byte(TWO_TO(31) + 9);
}

static void the_last_byte_past_4_gibibytes(void) {
    check_last_byte(TWO_TO(32) + 9);
}

/* It takes no memory, so every device can do it. */
static void a_mask_that_is_never_stored(void) {
    const int64_t count = TWO_TO(31) + 9;
    plait_tensor x = plait_equal(counting(PLAIT_I64, count), plait_int(count - 1));
    if (!is_ready(x)) return;
    CHECK_VALUES(sum_of(x), 1);
}

static void check_doubling(int64_t bytes) {
    const int64_t count = bytes / 4;
    plait_tensor x = counting(PLAIT_I32, count), doubled = plait_add(x, x);
    if (!is_ready(x) || !fits_the_device(doubled)) return;
    CHECK_VALUES(last_of(doubled), (int32_t)(uint32_t)(2 * (count - 1)));
    CHECK_VALUES(sum_of(plait_not_equal(plait_sub(doubled, x), x)), 0);
}

static void doubling_past_2_gibibytes(void) {
    check_doubling(TWO_TO(31) + 4);
}

static void doubling_past_4_gibibytes(void) {
    check_doubling(TWO_TO(32) + 4);
}

/* Element (i, j) is (i + 3 j) mod 251. */
static void a_wide_transpose_and_its_columns(void) {
    plait_tensor i = input(plait_expand_dims(counting(PLAIT_I32, ROWS), 1));
    plait_tensor j = input(plait_mul(counting(PLAIT_I32, COLUMNS), plait_int(3)));
    plait_tensor x = plait_astype(plait_remainder(plait_add(i, j), plait_int(251)), PLAIT_U8);
    if (!fits_the_device(x)) return;
    plait_tensor turned = evaluated(plait_matrix_transpose(x));
    CHECK_VALUES(last_of(turned), (ROWS - 1 + 3 * (COLUMNS - 1)) % 251);
    double last_column = 0;
    for (int64_t row = 0; row < ROWS; row++)
        last_column += (double)((row + 3 * (COLUMNS - 1)) % 251);
    plait_tensor down = evaluated(plait_sum(x, PLAIT_AXES(0)));
    CHECK_VALUES(last_of(down), last_column);
    CHECK_VALUES(plait_all(plait_equal(down, plait_sum(turned, PLAIT_AXES(1))), EVERY), true);
}

/* `count` zeros but for a last 1. */
static plait_tensor ending_in_one(plait_dtype dtype, int64_t count) {
    return input(
        plait_astype(plait_equal(counting(PLAIT_I32, count), plait_int(count - 1)), dtype));
}

/* That `x`, the only huge tensor, has this many ones, and that its last element is one of them. */
static void check_output(plait_tensor x, int64_t ones) {
    if (!fits_the_device(x)) return;
    CHECK_VALUES(last_of(x), 1);
    CHECK_VALUES(plait_count_nonzero(x, EVERY), ones);
}

static void only_the_gather_is_huge(void) {
    plait_tensor table =
        plait_broadcast_to(ending_in_one(PLAIT_U8, COLUMNS), PLAIT_SHAPE(2, COLUMNS));
    check_output(plait_take(table, ending_in_one(PLAIT_I32, ROWS), 0), ROWS);
}

static void only_the_product_is_huge(void) {
    check_output(
        plait_matmul(plait_reshape(ending_in_one(PLAIT_F16, 2 * ROWS), PLAIT_SHAPE(ROWS, 2)),
                     plait_reshape(ending_in_one(PLAIT_F16, 2 * COLUMNS), PLAIT_SHAPE(2, COLUMNS))),
        1);
}

static void only_the_scan_is_huge(void) {
    plait_tensor column = plait_expand_dims(ending_in_one(PLAIT_U8, ROWS), 1);
    plait_tensor line =
        plait_reshape(plait_broadcast_to(column, PLAIT_SHAPE(ROWS, COLUMNS)), PLAIT_SHAPE(-1));
    check_output(plait_cumulative_max(line, 0), COLUMNS);
}

static void only_the_scatter_is_huge(void) {
    const int64_t count = TWO_TO(31) + 9;
    plait_tensor places = given(VECTOR(PLAIT_I64, 0, TWO_TO(31), -1));
    check_output(plait_scatter_add(ZEROS(PLAIT_U8, count), places, plait_int(1), 0), 3);
}

static void only_the_padding_is_huge(void) {
    const int64_t widths[] = {TWO_TO(31), 0};
    check_output(
        plait_pad(ending_in_one(PLAIT_U8, 9), widths, COUNT_OF(widths), PLAIT_PAD_EDGE, NO_TENSOR),
        1);
}

static void past_32_bits(void) {
    static const Test cases[] = {
        TEST(the_last_byte_past_2_gibibytes), TEST(the_last_byte_past_4_gibibytes),
        TEST(a_mask_that_is_never_stored),    TEST(doubling_past_2_gibibytes),
        TEST(doubling_past_4_gibibytes),      TEST(a_wide_transpose_and_its_columns),
        TEST(only_the_gather_is_huge),        TEST(only_the_product_is_huge),
        TEST(only_the_scan_is_huge),          TEST(only_the_scatter_is_huge),
        TEST(only_the_padding_is_huge)};
    /* The cases hold up to two of the largest tensors that the device takes. */
    const uint64_t largest = target.info.max_tensor_bytes;
    if (!target.full || (largest > TWO_TO(31) && target.info.memory_bytes < 12 * TWO_TO(30)))
        skip();
    run_lazy_and_evaluated(cases, COUNT_OF(cases));
}

/* A software driver would take an hour to build them all. */
static void an_impulse_of_every_length(void) {
    if (!target.full) skip();
    const bool is_software = target.info.kind == PLAIT_DEVICE_SOFTWARE_GPU;
    for (int n = 1; n <= 5000; n += is_software ? 251 : 1) {
        if (!case_begin("impulse of %d", n)) continue;
        check_impulse(n, false);
        check_impulse(n, true);
    }
}

int main(int argc, char **argv) {
    static const Test tests[] = {TEST(past_32_bits), TEST(an_impulse_of_every_length)};
    return run_on_devices(argc, argv, VARIANT_PLAIN, tests, COUNT_OF(tests));
}
